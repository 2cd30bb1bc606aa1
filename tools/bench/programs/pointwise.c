/* The stress of a nonlinear eddy viscosity, in one loop over all points. */

#include <math.h>

void run(const double *const *gradient, double *const *stress, double length,
         long nx, long ny, long nz) {
#pragma omp parallel
  {
    /* Local copies, which no store can change. */
    const double *in[9];
    double *out[9];
    for (int m = 0; m < 9; m++)
      in[m] = gradient[m], out[m] = stress[m];
#pragma omp for simd
    for (long n = 0; n < nx * ny * nz; n++) {
#define G(i, j) in[3 * (i) + (j)][n]
      const double xx = G(0, 0), xy = G(0, 1), xz = G(0, 2);
      const double yx = G(1, 0), yy = G(1, 1), yz = G(1, 2);
      const double zx = G(2, 0), zy = G(2, 1), zz = G(2, 2);
      double sxy = 0.5 * (xy + yx), sxz = 0.5 * (xz + zx);
      double syz = 0.5 * (yz + zy);
      double rate = sqrt(2 * (xx * xx + yy * yy + zz * zz +
                              2 * (sxy * sxy + sxz * sxz + syz * syz)));
      double twice = 2 * length * rate / (1 + length * rate);
#define STRESS(i, j, strain)                                                   \
  (length * (i##x * x##j + i##y * y##j + i##z * z##j +                         \
             0.5 * (i##x * j##x + i##y * j##y + i##z * j##z)) -                \
   twice * (strain))
      out[0][n] = STRESS(x, x, xx);
      out[1][n] = STRESS(x, y, sxy);
      out[2][n] = STRESS(x, z, sxz);
      out[3][n] = STRESS(y, x, sxy);
      out[4][n] = STRESS(y, y, yy);
      out[5][n] = STRESS(y, z, syz);
      out[6][n] = STRESS(z, x, sxz);
      out[7][n] = STRESS(z, y, syz);
      out[8][n] = STRESS(z, z, zz);
    }
  }
}
