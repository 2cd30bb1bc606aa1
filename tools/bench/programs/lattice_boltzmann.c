/* Lattice Boltzmann steps that stream and collide in one nest. */

#include <string.h>

/* All threads of a parallel region call this. */
static void step(double *restrict new, double *restrict old, double omega,
                 long nx, long ny) {
  long sy = nx + 2, size = sy * (ny + 2);
#pragma omp for
  for (int q = 0; q < 9; q++) {
    double *f = old + q * size;
    for (long j = 1; j <= ny; j++) {
      f[j * sy] = f[j * sy + nx];
      f[j * sy + nx + 1] = f[j * sy + 1];
    }
    memcpy(f, f + ny * sy, sy * sizeof(double));
    memcpy(f + (ny + 1) * sy, f + sy, sy * sizeof(double));
  }
#pragma omp for
  for (long j = 1; j <= ny; j++)
#pragma omp simd
    for (long n = j * sy + 1; n <= j * sy + nx; n++) {
#define ARRIVED(q) old[q * size + n - (q % 3 - 1) - (q / 3 - 1) * sy]
      double f0 = ARRIVED(0), f1 = ARRIVED(1), f2 = ARRIVED(2);
      double f3 = ARRIVED(3), f4 = ARRIVED(4), f5 = ARRIVED(5);
      double f6 = ARRIVED(6), f7 = ARRIVED(7), f8 = ARRIVED(8);
      double rho = f0 + f1 + f2 + f3 + f4 + f5 + f6 + f7 + f8, scale = 1 / rho;
      double u = (f2 + f5 + f8 - (f0 + f3 + f6)) * scale;
      double v = (f6 + f7 + f8 - (f0 + f1 + f2)) * scale;
      double rest = 1 - 1.5 * (u * u + v * v);
#define COLLIDE(q, weight, along)                                              \
  new[q * size + n] =                                                          \
      f##q +                                                                   \
      omega * (weight * rho * (rest + (along) * (3 + 4.5 * (along))) - f##q)
      COLLIDE(0, 1.0 / 36, -u - v);
      COLLIDE(1, 1.0 / 9, -v);
      COLLIDE(2, 1.0 / 36, u - v);
      COLLIDE(3, 1.0 / 9, -u);
      COLLIDE(4, 4.0 / 9, 0);
      COLLIDE(5, 1.0 / 9, u);
      COLLIDE(6, 1.0 / 36, v - u);
      COLLIDE(7, 1.0 / 9, v);
      COLLIDE(8, 1.0 / 36, u + v);
    }
}

void run(double *f, double *g, double omega, long pairs, long nx, long ny) {
#pragma omp parallel
  for (long pair = 0; pair < pairs; pair++) {
    step(g, f, omega, nx, ny);
    step(f, g, omega, nx, ny);
  }
}
