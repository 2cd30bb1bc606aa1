/* The plankton's sources, in one nest down each row of columns. */

#include <math.h>

/* Light is used where it is computed, so `stored` is unused. */
void run(double *const *sources, const double *const *state,
         const double *restrict t, const double *restrict surface,
         const double *restrict dz, double *stored, long nx, long ny, long nz) {
#pragma omp parallel for
  for (long j = 0; j < ny; j++) {
    const double *ns = state[0], *ps = state[1], *zs = state[2], *ds = state[3];
    double *dn = sources[0], *dp = sources[1], *dzoo = sources[2],
           *dd = sources[3];
    double above[nx], fallen[nx];
    for (long i = 0; i < nx; i++)
      above[i] = fallen[i] = 0;
    for (long k = 0; k < nz; k++) {
      double thickness = dz[k];
#pragma omp simd
      for (long i = 0; i < nx; i++) {
        long m = (k * ny + j) * nx + i;
        double n = ns[m], p = ps[m], z = zs[m], d = ds[m];
        double opacity = (0.04 + 0.03 * p) * thickness;
        above[i] += opacity;
        double light = surface[j * nx + i] * exp(0.5 * opacity - above[i]);
        double warmth = exp(0.063 * t[m]);
        double growth =
            0.6 * warmth * (1 - exp(-0.02 * light)) * n / (0.5 + n) * p;
        double grazing = 2 * p * p / (2 + p * p) * z;
        double decay = 0.05 * warmth * d, death = 0.03 * p,
               predation = 0.2 * z * z;
        dn[m] = decay - growth;
        dp[m] = growth - grazing - death;
        dzoo[m] = 0.75 * grazing - predation;
        dd[m] =
            0.25 * grazing + death + predation - decay + 5 * (fallen[i] - d);
        fallen[i] = d;
      }
    }
  }
}
