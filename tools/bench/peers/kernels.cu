// The CUDA peer: one thread a point, or a column. Extents include the halos.
// It uses clang's own intrinsics, so that it compiles without a CUDA toolkit.

#include "points.h"

#include <__clang_cuda_builtin_vars.h>

#define KERNEL extern "C" __attribute__((global, launch_bounds(256))) void
#define RESTRICT *__restrict__

enum { H = 3 };

// The thread's offset in a padded array, or -1 if it is past the interior.
POINT long locate(int halo, int nx, int ny, int k) {
  int i = halo + blockIdx.x * blockDim.x + threadIdx.x;
  int j = halo + blockIdx.y * blockDim.y + threadIdx.y;
  return i < nx - halo && j < ny - halo ? (long(k) * ny + j) * nx + i : -1;
}

// One axis of one field. The array is `outer` by `extent` by `inner`.
KERNEL fill(real *f, int outer, int extent, int inner, int halo) {
  unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned within = n % inner, h = n / inner % halo, slab = n / inner / halo;
  if (slab >= outer)
    return;
  f += (long(slab) * extent + h) * inner + within;
  f[0] = f[long(extent - 2 * halo) * inner];
  f[long(extent - halo) * inner] = f[long(halo) * inner];
}

KERNEL wave(real RESTRICT old, const real RESTRICT now, const real RESTRICT vsq,
            int nx, int ny, int) {
  if (long n = locate(H, nx, ny, H + blockIdx.z); n >= 0)
    old[n] = waveAt(old[n], now + n, vsq[n], nx, nx * ny);
}

KERNEL hdiff(real RESTRICT out, const real RESTRICT a, int nx, int ny, int) {
  if (long n = locate(H, nx, ny, H + blockIdx.z); n >= 0)
    out[n] = hdiffAt(a + n, nx);
}

KERNEL weno(real RESTRICT out, const real RESTRICT q, const real RESTRICT u,
            const real RESTRICT v, const real RESTRICT w, int nx, int ny, int) {
  if (long n = locate(H, nx, ny, H + blockIdx.z); n >= 0)
    out[n] = wenoChange(q + n, u + n, 1) + wenoChange(q + n, v + n, nx) +
             wenoChange(q + n, w + n, nx * ny);
}

KERNEL implicit(real RESTRICT out, const real RESTRICT t,
                const real RESTRICT kappa, real RESTRICT ratios, int nx, int ny,
                int nz) {
  long n = locate(H, nx, ny, H), sz = nx * ny;
  if (n < 0)
    return;
  real ratio = 0, partial = 0, solution = 0;
  for (int k = H; k < nz - H; k++, n += sz) {
    real below = kappa[n], above = kappa[n + sz];
    real scale = 1 / (1 + below + above - below * ratio);
    ratios[n] = ratio = above * scale;
    out[n] = partial = (t[n] + below * partial) * scale;
  }
  for (int k = H; k < nz - H; k++) {
    n -= sz;
    out[n] = solution = out[n] + ratios[n] * solution;
  }
}

KERNEL shallow_water(const real RESTRICT u, const real RESTRICT v,
                     const real RESTRICT p, real RESTRICT ub, real RESTRICT vb,
                     real RESTRICT pb, real RESTRICT u2, real RESTRICT v2,
                     real RESTRICT p2, int nx, int ny) {
  if (long n = locate(1, nx, ny, 0); n >= 0)
    shallowWaterAt(u + n, v + n, p + n, ub + n, vb + n, pb + n, u2 + n, v2 + n,
                   p2 + n, nx);
}
