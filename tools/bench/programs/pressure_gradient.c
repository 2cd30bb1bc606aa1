/* The hydrostatic pressure in one nest, and its gradient in another. */

static const double GRAVITY = 9.81;

void run(double *restrict du, double *restrict dv, const double *restrict rho,
         const double *restrict dz, const double *restrict depth,
         const double *restrict rdx, const double *restrict rdy,
         double *restrict p, long nx, long ny, long nz) {
  long sy = nx + 2, sz = sy * (ny + 2);
#pragma omp parallel
  {
    /* Each thread integrates a band of rows, a level at a time. */
    for (long k = 0; k < nz; k++)
#pragma omp for schedule(static) nowait
      for (long j = 1; j <= ny + 1; j++) {
        long row = k * sz + j * sy;
        if (k == 0) {
#pragma omp simd
          for (long n = row + 1; n <= row + nx + 1; n++)
            p[n] = 0.5 * GRAVITY * rho[n] * dz[n];
          continue;
        }
#pragma omp simd
        for (long n = row + 1; n <= row + nx + 1; n++)
          p[n] = p[n - sz] +
                 0.5 * GRAVITY * (rho[n] * dz[n] + rho[n - sz] * dz[n - sz]);
      }
#pragma omp barrier
    for (long k = 0; k < nz; k++)
#pragma omp for schedule(static) nowait
      for (long j = 1; j <= ny; j++)
#pragma omp simd
        for (long m = j * sy + 1; m <= j * sy + nx; m++) {
          long n = k * sz + m;
#define GRADIENT(s)                                                            \
  (p[n + s] - p[n] -                                                           \
   0.5 * GRAVITY * (rho[n] + rho[n + s]) * (depth[n + s] - depth[n]))
          double east = GRADIENT(1), north = GRADIENT(sy);
          du[n] -= rdx[m] * east;
          dv[n] -= rdy[m] * north;
        }
  }
}
