/* A five-point stencil and a rounded dot product, in one nest. */

double run(double *restrict q, const double *restrict p, long nx, long ny) {
  long sy = nx + 2;
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (long j = 1; j <= ny; j++) {
#pragma omp simd reduction(+ : sum)
    for (long n = j * sy + 1; n <= j * sy + nx; n++) {
      q[n] = 4 * p[n] - p[n - 1] - p[n + 1] - p[n - sy] - p[n + sy];
      sum += p[n] * q[n];
    }
  }
  return sum;
}
