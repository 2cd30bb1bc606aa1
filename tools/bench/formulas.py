"""The workloads' equations, for every peer whose expressions can be traced.

`f[i, j, k]` is `f` shifted along x, y and z, and `where` is the peer's own.
"""

# The sixth-order Laplacian.
WAVE = (-49 / 6, 3 / 2, -3 / 20, 1 / 90)
HDIFF = 0.025
SPACING, TIME_STEP, FILTER = 1e5, 180.0, 1e-3


def shift(f, axis, distance):
    return f[tuple(distance * (a == axis) for a in range(3))]


def wave(old, now, vsq):
    laplacian = WAVE[0] * now
    for r in (1, 2, 3):
        first, *rest = (shift(now, axis, d) for axis in range(3) for d in (r, -r))
        laplacian = laplacian + WAVE[r] * sum(rest, first)
    return 2 * now - old + vsq * laplacian


def hdiff(a, where):
    lap = 4 * a - (a[1, 0, 0] + a[-1, 0, 0] + a[0, 1, 0] + a[0, -1, 0])

    def flux(axis):
        slope = shift(lap, axis, 1) - lap
        return where(slope * (shift(a, axis, 1) - a) > 0, 0.0, slope)

    f, g = flux(0), flux(1)
    return a - HDIFF * (f - f[-1, 0, 0] + g - g[0, -1, 0])


def square(x):
    return x * x


def weno5(a, b, c, d, e):
    """The value between `c` and `d`, for a flow from `a` towards `e`."""
    beta0 = 13 / 12 * square(a - 2 * b + c) + 0.25 * square(a - 4 * b + 3 * c)
    beta1 = 13 / 12 * square(b - 2 * c + d) + 0.25 * square(b - d)
    beta2 = 13 / 12 * square(c - 2 * d + e) + 0.25 * square(3 * c - 4 * d + e)
    w0 = 0.1 / square(1e-6 + beta0)
    w1 = 0.6 / square(1e-6 + beta1)
    w2 = 0.3 / square(1e-6 + beta2)
    weighted = (
        w0 * (2 * a - 7 * b + 11 * c)
        + w1 * (5 * c - b + 2 * d)
        + w2 * (2 * c + 5 * d - e)
    )
    return weighted / (6 * (w0 + w1 + w2))


def weno(q, u, v, w, where):
    def change(speed, axis):
        forward = speed > 0
        upwind = [
            where(forward, shift(q, axis, n - 3), shift(q, axis, 2 - n))
            for n in range(5)
        ]
        flux = speed * weno5(*upwind)
        return shift(flux, axis, 1) - flux

    return change(u, 0) + change(v, 1) + change(w, 2)


def eliminate(carry, below, above, value):
    """A level of the Thomas algorithm, given the diffusivities of its two faces."""
    ratio, partial = carry
    scale = 1 / (1 + below + above - below * ratio)
    return above * scale, (value + below * partial) * scale


def substitute(solution_above, ratio, partial):
    return partial + ratio * solution_above


def shallow_water(u, v, p, ub, vb, pb):
    """A leapfrog step: the new u, v and p, then the filtered base."""
    east, west, north, south = (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)
    rate, eighth = TIME_STEP / SPACING, TIME_STEP / 8
    fu = 0.5 * (p + p[west]) * u
    fv = 0.5 * (p + p[south]) * v
    z = (4 / SPACING * (v - v[west]) - 4 / SPACING * (u - u[south])) / (
        p[-1, -1, 0] + p[south] + p + p[west]
    )
    b = p + 0.25 * (square(u[east]) + square(u) + square(v[north]) + square(v))
    new = (
        ub
        + eighth * (z[north] + z) * (fv[north] + fv[-1, 1, 0] + fv[west] + fv)
        - rate * (b - b[west]),
        vb
        - eighth * (z[east] + z) * (fu[east] + fu + fu[south] + fu[1, -1, 0])
        - rate * (b - b[south]),
        pb - rate * (fu[east] - fu) - rate * (fv[north] - fv),
    )
    base = (
        now + FILTER * (after - 2 * now + before)
        for after, now, before in zip(new, (u, v, p), (ub, vb, pb), strict=True)
    )
    return (*new, *base)
