"""The standard workloads as stencils, each with a reference in plain NumPy.

A reference takes arrays that include their halos and returns the new interior. It
evaluates in the stencil's order, so the two have the same bits.
"""

import numpy as np

import halocline as hc

HALO = 3


def shifted(array, offset=(), halo=HALO):
    """The interior of a padded array, moved by `offset`."""
    offset = (*offset, 0, 0, 0)
    spans = zip(array.shape, offset, strict=False)
    return array[tuple(slice(halo + d, n - halo + d) for n, d in spans)]


def along(axis, distance):
    return tuple(distance if i == axis else 0 for i in range(3))


# ---- An acoustic wave, to sixth order in space ----


def _wave(at, old, vsq, coef):
    total = coef[0] * at((0, 0, 0))
    for r in (1, 2, 3):
        ring = [at(along(axis, sign * r)) for axis in range(3) for sign in (1, -1)]
        total = total + coef[r] * sum(ring[1:], ring[0])
    return 2 * at((0, 0, 0)) - old + vsq * total


@hc.stencil
def wave(old, now, vsq, coef):
    """`coef` is a tuple of four numbers. `old` becomes the next time level."""
    old[...] = _wave(now.__getitem__, old, vsq, coef)


def wave_reference(old, now, vsq, coef):
    return _wave(lambda offset: shifted(now, offset), shifted(old), shifted(vsq), coef)


@hc.stencil
def wave_steps(old, now, vsq, coef, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(now)
        wave(old, now, vsq, coef)
        hc.swap(old, now)


# ---- Fourth-order horizontal diffusion with a flux limiter ----


@hc.stencil
def hdiff(out, a, c):
    laplacian = 4 * a - (a[1, 0] + a[-1, 0] + a[0, 1] + a[0, -1])
    F = laplacian[1, 0] - laplacian
    F = hc.where(F * (a[1, 0] - a) > 0, 0, F)
    G = laplacian[0, 1] - laplacian
    G = hc.where(G * (a[0, 1] - a) > 0, 0, G)
    out[...] = a - c * (F - F[-1, 0] + G - G[0, -1])


def hdiff_reference(a, c):
    def at(i, j):
        return shifted(a, (i, j))

    def laplacian(i, j):
        return 4 * at(i, j) - (
            at(i + 1, j) + at(i - 1, j) + at(i, j + 1) + at(i, j - 1)
        )

    def flux(start, stop):
        raw = laplacian(*stop) - laplacian(*start)
        return np.where(raw * (at(*stop) - at(*start)) > 0, 0, raw)

    here = 0, 0
    change = flux(here, (1, 0)) - flux((-1, 0), here)
    change = change + flux(here, (0, 1)) - flux((0, -1), here)
    return at(0, 0) - (shifted(c) if np.ndim(c) else c) * change


# ---- Fifth-order WENO advection ----


def _weno_flux(velocity, at):
    """The flux through a cell's low face; `at(d)` is the tracer d cells further."""
    a, b, c, d, e = (np.where(velocity > 0, at(i - 3), at(2 - i)) for i in range(5))
    smoothness = (
        13 / 12 * (a - 2 * b + c) ** 2 + 0.25 * (a - 4 * b + 3 * c) ** 2,
        13 / 12 * (b - 2 * c + d) ** 2 + 0.25 * (b - d) ** 2,
        13 / 12 * (c - 2 * d + e) ** 2 + 0.25 * (3 * c - 4 * d + e) ** 2,
    )
    w0, w1, w2 = (
        ideal / (1e-6 + beta) ** 2
        for ideal, beta in zip((0.1, 0.6, 0.3), smoothness, strict=True)
    )
    total = (
        w0 * (2 * a - 7 * b + 11 * c)
        + w1 * (5 * c - b + 2 * d)
        + w2 * (2 * c + 5 * d - e)
    )
    return velocity * (total / (6 * (w0 + w1 + w2)))


@hc.stencil
def weno(out, q, u, v, w):
    """The divergence of the flux of `q`, with each velocity on its low face."""
    terms = []
    for axis, velocity in enumerate((u, v, w)):
        flux = _weno_flux(velocity, lambda d, axis=axis: q[along(axis, d)])
        terms.append(flux[along(axis, 1)] - flux)
    out[...] = terms[0] + terms[1] + terms[2]


def weno_reference(q, u, v, w):
    def flux(axis, face):
        velocity = shifted((u, v, w)[axis], along(axis, face))
        return _weno_flux(velocity, lambda d: shifted(q, along(axis, face + d)))

    x, y, z = (flux(axis, 1) - flux(axis, 0) for axis in range(3))
    return x + y + z


# ---- Implicit vertical diffusion, by the Thomas algorithm ----


def solve_tridiagonal(below, diagonal, above, right, axis="z"):
    def eliminate(carry, below, diagonal, above, right):
        ratio, partial = carry
        pivot = diagonal - below * ratio
        return above / pivot, (right - below * partial) / pivot

    def substitute(later, ratio, partial):
        return partial - ratio * later

    upper = hc.scan(eliminate, (0.0, 0.0), below, diagonal, above, right, axis=axis)
    return hc.scan(substitute, 0.0, *upper, axis=axis, reverse=True)


@hc.stencil
def diffuse_vertically(T, kappa, dt):
    """One backward Euler step with no flux at either end.

    `kappa` has the shape of `T`, and belongs to the face below each cell.
    """
    k = hc.index("z")
    below = hc.where(k > 0, -dt * kappa, 0)
    above = hc.where(k < hc.end - 1, -dt * kappa[0, 0, 1], 0)
    T[...] = solve_tridiagonal(below, 1 - below - above, above, T)


def diffuse_vertically_reference(T, kappa, dt):
    """By SciPy's banded solver, which agrees to rounding. There are no halos."""
    from scipy.linalg import solve_banded

    result = np.empty_like(T)
    for column in np.ndindex(T.shape[:2]):
        coupling = -dt * kappa[column][1:]
        above, below = np.append(0, coupling), np.append(coupling, 0)
        bands = np.array([above, 1 - above - below, below])
        result[column] = solve_banded((1, 1), bands, T[column])
    return result


# ---- Shallow water on a doubly periodic C grid (Sadourny 1975) ----

SPACING = 1e5
FILTER = 1e-3


def _advance(state, base, T, shift):
    """The state `T` after `base`; `shift(e, i, j)` reads e at an offset."""
    (u, v, p), (ub, vb, pb), s = state, base, shift
    dx = dy = SPACING
    U = 0.5 * (p + s(p, -1, 0)) * u
    V = 0.5 * (p + s(p, 0, -1)) * v
    curl = (4 / dx) * (v - s(v, -1, 0)) - (4 / dy) * (u - s(u, 0, -1))
    Z = curl / (s(p, -1, -1) + s(p, 0, -1) + p + s(p, -1, 0))
    B = p + 0.25 * (s(u, 1, 0) ** 2 + u**2 + s(v, 0, 1) ** 2 + v**2)
    around_u = s(V, 0, 1) + s(V, -1, 1) + s(V, -1, 0) + V
    around_v = s(U, 1, 0) + U + s(U, 0, -1) + s(U, 1, -1)
    return (
        ub + (T / 8) * (s(Z, 0, 1) + Z) * around_u - (T / dx) * (B - s(B, -1, 0)),
        vb - (T / 8) * (s(Z, 1, 0) + Z) * around_v - (T / dy) * (B - s(B, 0, -1)),
        pb - (T / dx) * (s(U, 1, 0) - U) - (T / dy) * (s(V, 0, 1) - V),
    )


@hc.stencil
def shallow_water(state, base, dt, steps):
    """Takes `steps` >= 1 steps from `state` = (u, v, p); `base` is working storage."""

    def advance(T):
        hc.fill_halo(*state)
        return _advance(state, base, T, lambda e, i, j: e[i, j])

    for qb, q in zip(base, state, strict=True):
        qb[...] = q
    for q, new in zip(state, advance(dt), strict=True):
        q[...] = new
    for _ in hc.loop(steps - 1):
        for q, qb, new in zip(state, base, advance(2 * dt), strict=True):
            qb[...] = q + FILTER * (new - 2 * q + qb)
            q[...] = new


def shallow_water_fields(state, device="cpu"):
    """The arguments `state` and `base`, from three arrays without halos."""
    grid = hc.Grid(state[0].shape, halo=1, device=device)
    fields = [grid.field(at="--") for _ in range(6)]
    for field, values in zip(fields, state, strict=False):
        field.set(values)
    return tuple(fields[:3]), tuple(fields[3:])


def shallow_water_start(m, n):
    i, j = np.ogrid[: m + 1, : n + 1]
    psi = 1e6 * np.sin(2 * np.pi * (i + 0.5) / m) * np.sin(2 * np.pi * (j + 0.5) / n)
    waves = np.cos(4 * np.pi * i / m) + np.cos(4 * np.pi * j / n)
    return (
        -np.diff(psi, axis=1)[:m] / SPACING,
        np.diff(psi, axis=0)[:, :n] / SPACING,
        (1e6 * np.pi / (n * SPACING)) ** 2 * waves[:m, :n] + 5e4,
    )


def shallow_water_reference(state, dt, steps):
    def roll(e, i, j):
        return np.roll(e, (-i, -j), (0, 1))

    base, state = state, _advance(state, state, dt, roll)
    for _ in range(steps - 1):
        new = _advance(state, base, 2 * dt, roll)
        base = [
            q + FILTER * (n - 2 * q + qb)
            for q, qb, n in zip(state, base, new, strict=True)
        ]
        state = new
    return state
