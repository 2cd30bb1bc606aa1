/* A tracer's step on arrays a[x][y][z][level], in one nest. */

enum { BEFORE, NOW, NEXT, LEVELS, H = 2 };
typedef double Levels[LEVELS];

static inline double sideways(double speed, double here, double next,
                              double kappa) {
  return 0.5 * speed * (here + next) - kappa * (next - here);
}

void run(Levels *restrict change, Levels *restrict t, Levels *restrict u,
         Levels *restrict v, Levels *restrict w, const double *restrict mask,
         const double *restrict dz, double kappa, double dt, long nx, long ny,
         long nz) {
  long sy = nz, sx = (ny + 2 * H) * nz;
#pragma omp parallel for
  for (long i = H; i < nx + H; i++) {
    double top[nz + 1];
    top[0] = top[nz] = 0;
    for (long j = H; j < ny + H; j++) {
      long column = i * sx + j * sy;
#pragma omp simd
      for (long k = 0; k < nz - 1; k++) {
        long n = column + k;
        top[k + 1] = 0.5 * w[n][NOW] * (t[n][NOW] + t[n + 1][NOW]);
      }
#pragma omp simd
      for (long k = 0; k < nz; k++) {
        long n = column + k;
        double c = t[n][NOW];
        double inflow = sideways(u[n - sx][NOW], t[n - sx][NOW], c, kappa) -
                        sideways(u[n][NOW], c, t[n + sx][NOW], kappa) +
                        sideways(v[n - sy][NOW], t[n - sy][NOW], c, kappa) -
                        sideways(v[n][NOW], c, t[n + sy][NOW], kappa);
        double now = mask[n] * (inflow + (top[k] - top[k + 1]) / dz[k]);
        change[n][NOW] = now;
        t[n][NEXT] = c + dt * mask[n] * (1.6 * now - 0.6 * change[n][BEFORE]);
      }
    }
  }
}
