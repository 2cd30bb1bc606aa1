/* The C peer: one fused loop nest a workload, with OpenMP. Extents include the
 * halos. */

#include "points.h"

#include <stdlib.h>
#include <string.h>

enum { H = 3, WAVE_ROWS = 32 };

void fill(real *f, long nx, long ny, long nz) {
  long sz = nx * ny;
#pragma omp parallel
  {
#pragma omp for
    for (long k = H; k < nz - H; k++) {
      real *plane = f + k * sz;
      for (long j = H; j < ny - H; j++)
        for (long h = 0; h < H; h++) {
          plane[j * nx + h] = plane[j * nx + nx - 2 * H + h];
          plane[j * nx + nx - H + h] = plane[j * nx + H + h];
        }
      memcpy(plane, plane + (ny - 2 * H) * nx, H * nx * sizeof(real));
      memcpy(plane + (ny - H) * nx, plane + H * nx, H * nx * sizeof(real));
    }
#pragma omp for
    for (long h = 0; h < 2 * H; h++) {
      long to = h < H ? h : nz - 2 * H + h, from = h < H ? nz - 2 * H + h : h;
      memcpy(f + to * sz, f + from * sz, sz * sizeof(real));
    }
  }
}

void wave(real *restrict old, const real *restrict now,
          const real *restrict vsq, long nx, long ny, long nz) {
#pragma omp parallel for collapse(2)
  for (long first = H; first < ny - H; first += WAVE_ROWS)
    for (long k = H; k < nz - H; k++)
      for (long j = first; j < first + WAVE_ROWS && j < ny - H; j++) {
        long row = (k * ny + j) * nx;
#pragma omp simd
        for (long n = row + H; n < row + nx - H; n++)
          old[n] = waveAt(old[n], now + n, vsq[n], nx, nx * ny);
      }
}

void hdiff(real *restrict out, const real *restrict a, long nx, long ny,
           long nz) {
#pragma omp parallel for collapse(2)
  for (long k = H; k < nz - H; k++)
    for (long j = H; j < ny - H; j++) {
      long row = (k * ny + j) * nx;
#pragma omp simd
      for (long n = row + H; n < row + nx - H; n++)
        out[n] = hdiffAt(a + n, nx);
    }
}

void weno(real *restrict out, const real *restrict q, const real *restrict u,
          const real *restrict v, const real *restrict w, long nx, long ny,
          long nz) {
#pragma omp parallel for collapse(2)
  for (long k = H; k < nz - H; k++)
    for (long j = H; j < ny - H; j++) {
      long row = (k * ny + j) * nx;
#pragma omp simd
      for (long n = row + H; n < row + nx - H; n++)
        out[n] = wenoChange(q + n, u + n, 1) + wenoChange(q + n, v + n, nx) +
                 wenoChange(q + n, w + n, nx * ny);
    }
}

void implicit(real *restrict out, const real *restrict t,
              const real *restrict kappa, long nx, long ny, long nz) {
  long sz = nx * ny;
#pragma omp parallel
  {
    /* One row of columns. The levels outside the interior stay zero. */
    real *restrict ratio = calloc(nx * nz, sizeof(real));
    real *restrict partial = calloc(nx * nz, sizeof(real));
#pragma omp for
    for (long j = H; j < ny - H; j++) {
      for (long k = H; k < nz - H; k++)
#pragma omp simd
        for (long i = H; i < nx - H; i++) {
          long n = k * sz + j * nx + i, m = k * nx + i;
          real below = kappa[n], above = kappa[n + sz];
          real scale = 1 / (1 + below + above - below * ratio[m - nx]);
          ratio[m] = above * scale;
          partial[m] = (t[n] + below * partial[m - nx]) * scale;
        }
      for (long k = nz - H - 1; k >= H; k--)
#pragma omp simd
        for (long i = H; i < nx - H; i++) {
          long m = k * nx + i;
          out[k * sz + j * nx + i] = partial[m] += ratio[m] * partial[m + nx];
        }
    }
    free(ratio);
    free(partial);
  }
}

static void fillPlane(real *f, long nx, long ny) {
  for (long j = 1; j < ny - 1; j++) {
    f[j * nx] = f[j * nx + nx - 2];
    f[j * nx + nx - 1] = f[j * nx + 1];
  }
  memcpy(f, f + (ny - 2) * nx, nx * sizeof(real));
  memcpy(f + (ny - 1) * nx, f + nx, nx * sizeof(real));
}

void shallow_water(real *restrict u, real *restrict v, real *restrict p,
                   real *restrict ub, real *restrict vb, real *restrict pb,
                   real *restrict u2, real *restrict v2, real *restrict p2,
                   long nx, long ny) {
  fillPlane(u, nx, ny);
  fillPlane(v, nx, ny);
  fillPlane(p, nx, ny);
#pragma omp parallel for
  for (long j = 1; j < ny - 1; j++)
#pragma omp simd
    for (long n = j * nx + 1; n < j * nx + nx - 1; n++)
      shallowWaterAt(u + n, v + n, p + n, ub + n, vb + n, pb + n, u2 + n,
                     v2 + n, p2 + n, nx);
}

/* The yardstick for memory bandwidth. It streams its stores, which memcpy does
 * on some processors only. NumPy aligns its arrays to 16 bytes. */
typedef char Chunk __attribute__((vector_size(16)));

void copy(Chunk *to, const Chunk *from, long bytes) {
#pragma omp parallel for
  for (size_t n = 0; n < bytes / sizeof(Chunk); n++)
    __builtin_nontemporal_store(from[n], to + n);
}
