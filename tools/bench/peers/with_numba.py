"""Numba: explicit loops with `prange` and fast math.

Loops count from 0 and indices only add to the counters, which lets Numba drop its
check for negative indices and vectorise. Constants take the arrays' own type.
"""

from functools import partial

import formulas
import numba
import numpy as np
from numba import prange

from . import Program, fill_periodic
from .schedule import in_turn, outputs, sweeps

kernel = numba.njit(parallel=True, fastmath=True, error_model="numpy")
helper = numba.njit(inline="always", fastmath=True, error_model="numpy")
WAVE, HDIFF, FILTER = formulas.WAVE, formulas.HDIFF, formulas.FILTER
SPACING, TIME_STEP = formulas.SPACING, formulas.TIME_STEP


@kernel
def sweep_fill(f):
    nz, ny, nx = f.shape
    for k in prange(3, nz - 3):
        for j in range(3, ny - 3):
            for h in range(3):
                f[k, j, h] = f[k, j, nx - 6 + h]
                f[k, j, nx - 3 + h] = f[k, j, 3 + h]
        for h in range(3):
            for i in range(nx):
                f[k, h, i] = f[k, ny - 6 + h, i]
                f[k, ny - 3 + h, i] = f[k, 3 + h, i]
    for j in prange(ny):
        for h in range(3):
            for i in range(nx):
                f[h, j, i] = f[nz - 6 + h, j, i]
                f[nz - 3 + h, j, i] = f[3 + h, j, i]


@helper
def ring(f, k, j, i, r):
    level = f[k, j, i + r] + f[k, j, i - r] + f[k, j + r, i] + f[k, j - r, i]
    return level + f[k + r, j, i] + f[k - r, j, i]


@kernel
def sweep_wave(old, now, vsq):
    real = old.dtype.type
    nz, ny, nx = old.shape
    for z in prange(nz - 6):
        for y in range(ny - 6):
            for x in range(nx - 6):
                k, j, i = np.int64(z) + 3, y + 3, x + 3
                here = now[k, j, i]
                laplacian = (
                    real(WAVE[0]) * here
                    + real(WAVE[1]) * ring(now, k, j, i, 1)
                    + real(WAVE[2]) * ring(now, k, j, i, 2)
                    + real(WAVE[3]) * ring(now, k, j, i, 3)
                )
                old[k, j, i] = here + here - old[k, j, i] + vsq[k, j, i] * laplacian


@helper
def laplacian(a, j, i):
    around = a[j, i + 1] + a[j, i - 1] + a[j + 1, i] + a[j - 1, i]
    return a.dtype.type(4) * a[j, i] - around


@helper
def limited_flux(a, j, i, dj, di):
    slope = laplacian(a, j + dj, i + di) - laplacian(a, j, i)
    zero = a.dtype.type(0)
    return zero if slope * (a[j + dj, i + di] - a[j, i]) > zero else slope


@kernel
def sweep_hdiff(out, field):
    nz, ny, nx = out.shape
    for k in prange(3, nz - 3):
        a = field[k]
        for y in range(ny - 6):
            for x in range(nx - 6):
                j, i = y + 3, x + 3
                change = limited_flux(a, j, i, 0, 1) - limited_flux(a, j, i - 1, 0, 1)
                change += limited_flux(a, j, i, 1, 0) - limited_flux(a, j - 1, i, 1, 0)
                out[k, j, i] = a[j, i] - a.dtype.type(HDIFF) * change


@numba.njit(forceinline=True, fastmath=True, error_model="numpy")
def weno_flux(q, speeds, k, j, i, dk, dj, di):
    r = q.dtype.type
    speed = speeds[k, j, i]
    q0 = q[k - 3 * dk, j - 3 * dj, i - 3 * di]
    q1 = q[k - 2 * dk, j - 2 * dj, i - 2 * di]
    q2, q3, q4 = q[k - dk, j - dj, i - di], q[k, j, i], q[k + dk, j + dj, i + di]
    q5 = q[k + 2 * dk, j + 2 * dj, i + 2 * di]
    a, b, c, d, e = (q0, q1, q2, q3, q4) if speed > r(0) else (q5, q4, q3, q2, q1)
    curved, quarter, tiny = r(13 / 12), r(0.25), r(1e-6)
    b0 = curved * (a - r(2) * b + c) ** 2 + quarter * (a - r(4) * b + r(3) * c) ** 2
    b1 = curved * (b - r(2) * c + d) ** 2 + quarter * (b - d) ** 2
    b2 = curved * (c - r(2) * d + e) ** 2 + quarter * (r(3) * c - r(4) * d + e) ** 2
    w0 = r(0.1) / (tiny + b0) ** 2
    w1 = r(0.6) / (tiny + b1) ** 2
    w2 = r(0.3) / (tiny + b2) ** 2
    weighted = (
        w0 * (r(2) * a - r(7) * b + r(11) * c)
        + w1 * (r(5) * c - b + r(2) * d)
        + w2 * (r(2) * c + r(5) * d - e)
    )
    return speed * weighted / (r(6) * (w0 + w1 + w2))


@helper
def weno_change(q, speeds, k, j, i, dk, dj, di):
    beyond = weno_flux(q, speeds, k + dk, j + dj, i + di, dk, dj, di)
    return beyond - weno_flux(q, speeds, k, j, i, dk, dj, di)


@kernel
def sweep_weno(out, q, u, v, w):
    nz, ny, nx = out.shape
    for z in prange(nz - 6):
        for y in range(ny - 6):
            for x in range(nx - 6):
                k, j, i = np.int64(z) + 3, y + 3, x + 3
                out[k, j, i] = (
                    weno_change(q, u, k, j, i, 0, 0, 1)
                    + weno_change(q, v, k, j, i, 0, 1, 0)
                    + weno_change(q, w, k, j, i, 1, 0, 0)
                )


@kernel
def sweep_implicit(out, t, kappa):
    one = out.dtype.type(1)
    nz, ny, nx = out.shape
    for j in prange(3, ny - 3):
        ratio, part = np.zeros((nz, nx), out.dtype), np.zeros((nz, nx), out.dtype)
        for k in range(3, nz - 3):
            for x in range(nx - 6):
                i = x + 3
                below, above = kappa[k, j, i], kappa[k + 1, j, i]
                scale = one / (one + below + above - below * ratio[k - 1, i])
                ratio[k, i] = above * scale
                part[k, i] = (t[k, j, i] + below * part[k - 1, i]) * scale
        for k in range(nz - 4, 2, -1):
            for x in range(nx - 6):
                i = x + 3
                part[k, i] += ratio[k, i] * part[k + 1, i]
                out[k, j, i] = part[k, i]


@helper
def mass_flux(speed, p, j, i, dj, di):
    return p.dtype.type(0.5) * (p[j, i] + p[j - dj, i - di]) * speed[j, i]


@helper
def vorticity(u, v, p, j, i):
    curl = (v[j, i] - v[j, i - 1]) - (u[j, i] - u[j - 1, i])
    depth = p[j - 1, i - 1] + p[j - 1, i] + p[j, i] + p[j, i - 1]
    return p.dtype.type(4 / SPACING) * curl / depth


@helper
def bernoulli(u, v, p, j, i):
    squares = u[j, i + 1] ** 2 + u[j, i] ** 2 + v[j + 1, i] ** 2 + v[j, i] ** 2
    return p[j, i] + p.dtype.type(0.25) * squares


@helper
def advance(after, now, base, following, j, i):
    curvature = after - now[j, i] - now[j, i] + base[j, i]
    base[j, i] = now[j, i] + now.dtype.type(FILTER) * curvature
    following[j, i] = after


@kernel
def shallow_water_interior(u, v, p, ub, vb, pb, u2, v2, p2):
    rate, eighth = p.dtype.type(TIME_STEP / SPACING), p.dtype.type(TIME_STEP / 8)
    for y in prange(p.shape[0] - 2):
        for x in range(p.shape[1] - 2):
            j, i = np.int64(y) + 1, x + 1
            z, b = vorticity(u, v, p, j, i), bernoulli(u, v, p, j, i)
            west, east = mass_flux(u, p, j, i, 0, 1), mass_flux(u, p, j, i + 1, 0, 1)
            south, north = mass_flux(v, p, j, i, 1, 0), mass_flux(v, p, j + 1, i, 1, 0)
            fv = mass_flux(v, p, j + 1, i - 1, 1, 0) + mass_flux(v, p, j, i - 1, 1, 0)
            fu = mass_flux(u, p, j - 1, i, 0, 1) + mass_flux(u, p, j - 1, i + 1, 0, 1)
            du = eighth * (vorticity(u, v, p, j + 1, i) + z) * (north + south + fv)
            dv = eighth * (vorticity(u, v, p, j, i + 1) + z) * (east + west + fu)
            un = ub[j, i] + du - rate * (b - bernoulli(u, v, p, j, i - 1))
            vn = vb[j, i] - dv - rate * (b - bernoulli(u, v, p, j - 1, i))
            pn = pb[j, i] - rate * (east - west) - rate * (north - south)
            advance(un, u, ub, u2, j, i)
            advance(vn, v, vb, v2, j, i)
            advance(pn, p, pb, p2, j, i)


def sweep_shallow_water(*arrays):
    for array in arrays[:3]:
        fill_periodic(array, 1)
    shallow_water_interior(*arrays)


def program(case, variant, **arrays):
    calls = [
        partial(globals()[f"sweep_{name}"], *operands)
        for name, operands in sweeps(case, arrays)
    ]
    return Program(in_turn(calls), outputs(case, arrays))


fill = wave = wave10 = hdiff = weno = implicit = shallow_water = program
