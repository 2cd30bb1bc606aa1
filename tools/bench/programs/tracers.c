/* Third-order advection of many tracers. They take turns on each level, whose
 * velocities then stay in the cache. */

#include <math.h>

enum { H = 2 };

static inline double flux(const double *c, double speed, long s) {
  double centred = 7 * (c[0] + c[-s]) - (c[s] + c[-2 * s]);
  double damping = (c[s] - c[-2 * s]) - 3 * (c[0] - c[-s]);
  return speed * centred + fabs(speed) * damping;
}

static inline double outflow(const double *c, const double *speed, long s) {
  return flux(c + s, speed[s], s) - flux(c, speed[0], s);
}

void run(double *restrict new, const double *restrict old,
         const double *restrict u, const double *restrict v,
         const double *restrict w, double dt, long count, long nx, long ny,
         long nz) {
  long sy = nx + 2 * H, sz = sy * (ny + 2 * H), size = sz * (nz + 2 * H);
#pragma omp parallel for
  for (long k = H; k < nz + H; k++)
    for (long tracer = 0; tracer < count; tracer++)
      for (long j = H; j < ny + H; j++) {
        long row = k * sz + j * sy;
        double factor = dt / 12;
#pragma omp simd
        for (long n = row + H; n < row + nx + H; n++) {
          const double *c = old + tracer * size + n;
          new[tracer * size + n] =
              *c - factor * (outflow(c, u + n, 1) + outflow(c, v + n, sy) +
                             outflow(c, w + n, sz));
        }
      }
}
