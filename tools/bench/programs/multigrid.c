/* Restriction, smoothing and prolongation, a nest each. */

static const double JACOBI = 0.8 / 6;

void run(double *restrict u, const double *restrict residual,
         double *restrict coarse, double *restrict error, long nx, long ny,
         long nz) {
  long sy = nx + 2, sz = sy * (ny + 2), fy = 2 * nx, fz = fy * 2 * ny;
#pragma omp parallel
  {
#pragma omp for
    for (long k = 0; k < nz; k++)
      for (long j = 0; j < ny; j++) {
        const double *r = residual + 2 * k * fz + 2 * j * fy;
        double *out = coarse + (k + 1) * sz + (j + 1) * sy + 1;
#pragma omp simd
        for (long i = 0; i < nx; i++) {
          const double *p = r + 2 * i;
          out[i] = 0.125 * (p[0] + p[1] + p[fy] + p[fy + 1] + p[fz] +
                            p[fz + 1] + p[fz + fy] + p[fz + fy + 1]);
        }
      }
#pragma omp for
    for (long k = 1; k <= nz; k++)
      for (long j = 1; j <= ny; j++) {
        long row = k * sz + j * sy;
#pragma omp simd
        for (long n = row + 1; n <= row + nx; n++) {
          const double *c = coarse + n;
          double around = c[-1] + c[1] + c[-sy] + c[sy] + c[-sz] + c[sz];
          error[n] = JACOBI * (2 * c[0] + JACOBI * (around - 6 * c[0]));
        }
      }
#pragma omp for
    for (long k = 0; k < 2 * nz; k++)
      for (long j = 0; j < 2 * ny; j++) {
        const double *e = error + (k / 2 + 1) * sz + (j / 2 + 1) * sy;
        long dy = j % 2 ? sy : -sy, dz = k % 2 ? sz : -sz;
        double line[nx + 2], *out = u + k * fz + j * fy;
#pragma omp simd
        for (long i = 0; i < nx + 2; i++)
          line[i] = 0.5625 * e[i] + 0.1875 * (e[i + dy] + e[i + dz]) +
                    0.0625 * e[i + dy + dz];
#pragma omp simd
        for (long i = 0; i < nx; i++) {
          out[2 * i] += 0.75 * line[i + 1] + 0.25 * line[i];
          out[2 * i + 1] += 0.75 * line[i + 1] + 0.25 * line[i + 2];
        }
      }
  }
}
