/* A polynomial equation of state and its derivative, in one nest. */

#include <math.h>

enum { DEGREE = 6 };

/* The loops unroll, which leaves Horner's rule with constant coefficients. */
__attribute__((always_inline)) static inline double
polynomial(double x, double y, double z, int derivative) {
  double inZ = 0;
  int lastK = DEGREE / 2 - derivative;
#pragma unroll
  for (int k = lastK; k >= 0; k--) {
    double inY = 0;
#pragma unroll
    for (int j = DEGREE; j >= derivative; j--) {
      double inX = 0, factor = derivative ? j * 0.025 : 1;
      int lastI = DEGREE - 2 * k - j;
#pragma unroll
      for (int i = DEGREE; i >= 0; i--) {
        double c = factor * ((i + j) % 2 ? -1 : 1) / (1 + i + 2 * j + 3 * k);
        inX = i >= lastI ? c : inX * x + c;
      }
      inY = lastI <= 0 ? inX : inY * y + inX;
    }
    inZ = k == lastK ? inY : inZ * z + inY;
  }
  return inZ;
}

void run(double *restrict rho, double *restrict alpha, const double *restrict t,
         const double *restrict s, const double *restrict depth,
         const double *restrict mask, long nx, long ny, long nz) {
#pragma omp parallel for collapse(2)
  for (long k = 0; k < nz; k++)
    for (long j = 0; j < ny; j++) {
      long row = (k * ny + j) * nx;
      double z = depth[k] * 1e-4;
#pragma omp simd
      for (long n = row; n < row + nx; n++) {
        double x = sqrt((s[n] + 32) * 0.025), y = t[n] * 0.025;
        rho[n] = mask[n] * polynomial(x, y, z, 0);
        alpha[n] = -mask[n] * polynomial(x, y, z, 1);
      }
    }
}
