/* Yee's scheme: a nest for the magnetic field and one for the electric. */

void run(double *restrict ex, double *restrict ey, double *restrict ez,
         double *restrict hx, double *restrict hy, double *restrict hz,
         const double *restrict ca, const double *restrict cb, double ch,
         long steps, long nx, long ny, long nz) {
  long sy = nx + 2, sz = sy * (ny + 2);
#pragma omp parallel firstprivate(ch)
  for (long step = 0; step < steps; step++) {
#pragma omp for
    for (long k = 1; k <= nz; k++)
      for (long j = 1; j <= ny; j++) {
        long row = k * sz + j * sy;
#pragma omp simd
        for (long n = row + 1; n <= row + nx; n++) {
          hx[n] -= ch * (ez[n + sy] - ez[n] - ey[n + sz] + ey[n]);
          hy[n] -= ch * (ex[n + sz] - ex[n] - ez[n + 1] + ez[n]);
          hz[n] -= ch * (ey[n + 1] - ey[n] - ex[n + sy] + ex[n]);
        }
      }
#pragma omp for
    for (long k = 1; k <= nz; k++)
      for (long j = 1; j <= ny; j++) {
        long row = k * sz + j * sy;
#pragma omp simd
        for (long n = row + 1; n <= row + nx; n++) {
          double a = ca[n], b = cb[n];
          ex[n] = a * ex[n] + b * (hz[n] - hz[n - sy] - hy[n] + hy[n - sz]);
          ey[n] = a * ey[n] + b * (hx[n] - hx[n - sz] - hz[n] + hz[n - 1]);
          ez[n] = a * ez[n] + b * (hy[n] - hy[n - 1] - hx[n] + hx[n - sy]);
        }
      }
  }
}
