/* One point of each workload, for the C and the CUDA peer. Pointers are at the
 * point, x is contiguous, and sy and sz are the other strides. */

#ifdef __CUDA__
#define POINT static __attribute__((device, always_inline)) inline
#else
#define POINT static __attribute__((always_inline)) inline
#endif

typedef REAL real;

POINT real square(real x) { return x * x; }

POINT real ring(const real *f, long r, long sy, long sz) {
  return f[r] + f[-r] + f[r * sy] + f[-r * sy] + f[r * sz] + f[-r * sz];
}

POINT real waveAt(real old, const real *now, real vsq, long sy, long sz) {
  return 2 * now[0] - old +
         vsq * ((real)(-49.0 / 6) * now[0] + (real)1.5 * ring(now, 1, sy, sz) +
                (real)-0.15 * ring(now, 2, sy, sz) +
                (real)(1.0 / 90) * ring(now, 3, sy, sz));
}

POINT real laplacian(const real *a, long sy) {
  return 4 * a[0] - (a[1] + a[-1] + a[sy] + a[-sy]);
}

POINT real limitedFlux(const real *a, long step, long sy) {
  real slope = laplacian(a + step, sy) - laplacian(a, sy);
  return slope * (a[step] - a[0]) > 0 ? 0 : slope;
}

POINT real hdiffAt(const real *a, long sy) {
  return a[0] -
         (real)0.025 * (limitedFlux(a, 1, sy) - limitedFlux(a - 1, 1, sy) +
                        limitedFlux(a, sy, sy) - limitedFlux(a - sy, sy, sy));
}

POINT real wenoFlux(const real *q, real speed, long s) {
  /* Loading before selecting keeps the loads out of gathers. */
  real q0 = q[-3 * s], q1 = q[-2 * s], q2 = q[-s];
  real q3 = q[0], q4 = q[s], q5 = q[2 * s];
  int forward = speed > 0;
  real a = forward ? q0 : q5, b = forward ? q1 : q4, c = forward ? q2 : q3;
  real d = forward ? q3 : q2, e = forward ? q4 : q1;
  const real k = (real)(13.0 / 12), quarter = 0.25, tiny = (real)1e-6;
  real b0 = k * square(a - 2 * b + c) + quarter * square(a - 4 * b + 3 * c);
  real b1 = k * square(b - 2 * c + d) + quarter * square(b - d);
  real b2 = k * square(c - 2 * d + e) + quarter * square(3 * c - 4 * d + e);
  real w0 = (real)0.1 / square(tiny + b0);
  real w1 = (real)0.6 / square(tiny + b1);
  real w2 = (real)0.3 / square(tiny + b2);
  return speed * ((w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) +
                   w2 * (2 * c + 5 * d - e)) /
                  (6 * (w0 + w1 + w2)));
}

POINT real wenoChange(const real *q, const real *speed, long s) {
  return wenoFlux(q + s, speed[s], s) - wenoFlux(q, speed[0], s);
}

POINT real massFlux(const real *speed, const real *p, long s) {
  return (real)0.5 * (p[0] + p[-s]) * speed[0];
}

POINT real vorticity(const real *u, const real *v, const real *p, long sy) {
  const real k = (real)4e-5;
  return (k * (v[0] - v[-1]) - k * (u[0] - u[-sy])) /
         (p[-1 - sy] + p[-sy] + p[0] + p[-1]);
}

POINT real bernoulli(const real *u, const real *v, const real *p, long sy) {
  return p[0] + (real)0.25 * (square(u[1]) + square(u[0]) + square(v[sy]) +
                              square(v[0]));
}

POINT void advance(real after, real now, real *base, real *next) {
  *base = now + (real)1e-3 * (after - 2 * now + *base);
  *next = after;
}

POINT void shallowWaterAt(const real *u, const real *v, const real *p, real *ub,
                          real *vb, real *pb, real *u2, real *v2, real *p2,
                          long sy) {
  const real rate = (real)180e-5, eighth = 22.5;
  real z = vorticity(u, v, p, sy), b = bernoulli(u, v, p, sy);
  real west = massFlux(u, p, 1), east = massFlux(u + 1, p + 1, 1);
  real south = massFlux(v, p, sy), north = massFlux(v + sy, p + sy, sy);
  real un = *ub +
            eighth * (vorticity(u + sy, v + sy, p + sy, sy) + z) *
                (north + massFlux(v + sy - 1, p + sy - 1, sy) +
                 massFlux(v - 1, p - 1, sy) + south) -
            rate * (b - bernoulli(u - 1, v - 1, p - 1, sy));
  real vn = *vb -
            eighth * (vorticity(u + 1, v + 1, p + 1, sy) + z) *
                (east + west + massFlux(u - sy, p - sy, 1) +
                 massFlux(u + 1 - sy, p + 1 - sy, 1)) -
            rate * (b - bernoulli(u - sy, v - sy, p - sy, sy));
  real pn = *pb - rate * (east - west) - rate * (north - south);
  advance(un, *u, ub, u2);
  advance(vn, *v, vb, v2);
  advance(pn, *p, pb, p2);
}
