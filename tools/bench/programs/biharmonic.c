/* Biharmonic viscosity, a level at a time through work planes of each thread's
 * own. */

#include <omp.h>

enum { H = 2 };

/* What a Laplacian needs over the interior and `rim` more points. */
static inline void
derivatives(double *restrict divergence, double *restrict curl, const double *u,
            const double *v, const double *mask, const double *dx,
            const double *dy, const double *rarea, long rim, long nx, long ny) {
  long sy = nx + 2 * H;
  for (long j = H - rim; j <= ny + H + rim; j++)
#pragma omp simd
    for (long n = j * sy + H - rim; n <= j * sy + nx + H + rim; n++) {
      divergence[n] = rarea[n] * (u[n] * dy[n] - u[n - 1] * dy[n - 1] +
                                  v[n] * dx[n] - v[n - sy] * dx[n - sy]);
      long m = n - sy - 1;
      curl[m] = mask[m] * rarea[m] *
                (v[m + 1] * dy[m + 1] - v[m] * dy[m] - u[m + sy] * dx[m + sy] +
                 u[m] * dx[m]);
    }
}

#define EAST                                                                   \
  ((divergence[n + 1] - divergence[n]) / dx[n] -                               \
   (curl[n] - curl[n - sy]) / dy[n])
#define NORTH                                                                  \
  ((divergence[n + sy] - divergence[n]) / dy[n] +                              \
   (curl[n] - curl[n - 1]) / dx[n])

void run(double *restrict du, double *restrict dv, const double *restrict u,
         const double *restrict v, const double *restrict mask,
         const double *restrict nu, const double *restrict dx,
         const double *restrict dy, const double *restrict rarea,
         double *restrict lu, double *restrict lv, long nx, long ny, long nz) {
  long sy = nx + 2 * H, sz = sy * (ny + 2 * H);
#pragma omp parallel
  {
    double divergence[sz], curl[sz];
    double *east = lu + omp_get_thread_num() * sz;
    double *north = lv + omp_get_thread_num() * sz;
#pragma omp for schedule(static, 1)
    for (long k = 0; k < nz; k++) {
      long level = k * sz;
      derivatives(divergence, curl, u + level, v + level, mask + level, dx, dy,
                  rarea, 1, nx, ny);
      for (long j = H - 1; j <= ny + H; j++)
#pragma omp simd
        for (long n = j * sy + H - 1; n <= j * sy + nx + H; n++) {
          east[n] = nu[n] * EAST;
          north[n] = nu[n] * NORTH;
        }
      derivatives(divergence, curl, east, north, mask + level, dx, dy, rarea, 0,
                  nx, ny);
      for (long j = H; j < ny + H; j++)
#pragma omp simd
        for (long n = j * sy + H; n < j * sy + nx + H; n++) {
          du[level + n] -= EAST;
          dv[level + n] -= NORTH;
        }
    }
  }
}
