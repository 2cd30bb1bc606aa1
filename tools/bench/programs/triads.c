/* Isoneutral diffusion: nests for the stratification, the fluxes and their
 * convergence. */

enum { H = 2 };

typedef struct {
  double slope, flux;
} Triad;

/* `side` and `top` are the cells below the triad's two faces, `cell` is its
 * own, and `along` is the stride across the side face. */
static inline Triad triad(const double *t, const double *rho,
                          const double *kappa, const double *inverse, long cell,
                          long side, long top, long along, long sz) {
  double slope = (rho[side] - rho[side + along]) * inverse[top];
  slope = slope < -0.5 ? -0.5 : slope;
  slope = slope > 0.5 ? 0.5 : slope;
  double gradient = t[side + along] - t[side] + slope * (t[top + sz] - t[top]);
  return (Triad){slope, 0.25 * kappa[cell] * gradient};
}

#define TRIAD(cell, side, top, s)                                              \
  triad(t, rho, kappa, inverse, cell, side, top, s, sz)
#define SIDE(s)                                                                \
  (TRIAD(n, n, n - sz, s).flux + TRIAD(n, n, n, s).flux +                      \
   TRIAD(n + s, n, n + s - sz, s).flux + TRIAD(n + s, n, n + s, s).flux)
#define TOP(s)                                                                 \
  (upward(TRIAD(n, n, n, s)) + upward(TRIAD(n, n - s, n, s)) +                 \
   upward(TRIAD(n + sz, n + sz, n, s)) +                                       \
   upward(TRIAD(n + sz, n + sz - s, n, s)))

static inline double upward(Triad one) { return one.slope * one.flux; }

void run(double *restrict out, const double *restrict t,
         const double *restrict rho, const double *restrict kappa,
         const double *restrict mask, double *restrict inverse,
         double *restrict fx, double *restrict fy, double *restrict fz, long nx,
         long ny, long nz) {
  long sy = nx + 2 * H, sz = sy * (ny + 2 * H);
#pragma omp parallel
  {
#pragma omp for simd
    for (long n = 0; n < (nz + H + 1) * sz; n++) {
      double change = rho[n + sz] - rho[n];
      inverse[n] = 1 / (change < -1e-3 ? change : -1e-3);
    }
#pragma omp for collapse(2)
    for (long k = H - 1; k < nz + H; k++)
      for (long j = H - 1; j < ny + H; j++) {
        long row = k * sz + j * sy;
#pragma omp simd
        for (long n = row + H - 1; n < row + nx + H; n++) {
          double east = SIDE(1), north = SIDE(sy), top = TOP(1) + TOP(sy);
          fx[n] = east, fy[n] = north, fz[n] = top;
        }
      }
#pragma omp for collapse(2)
    for (long k = H; k < nz + H; k++)
      for (long j = H; j < ny + H; j++) {
        long row = k * sz + j * sy;
#pragma omp simd
        for (long n = row + H; n < row + nx + H; n++)
          out[n] = mask[n] * (fx[n] - fx[n - 1] + fy[n] - fy[n - sy] + fz[n] -
                              fz[n - sz]);
      }
  }
}
