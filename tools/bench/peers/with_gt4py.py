"""GT4Py: GTScript on the GridTools back end that keeps x contiguous."""

# GTScript reads its annotations and intermediates from the source.
# ruff: noqa: F821, F841

import os
from functools import partial

import gt4py.storage
import numpy as np
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import BACKWARD, FORWARD, PARALLEL, computation, interval

from . import Program, fill_periodic
from .schedule import in_turn, sweeps

BACKEND = "gt:cpu_ifirst"
Field = gtscript.Field["real"]


def sweep_wave(old: Field, now: Field, vsq: Field):
    with computation(PARALLEL), interval(...):
        r1 = now[1, 0, 0] + now[-1, 0, 0] + now[0, 1, 0] + now[0, -1, 0]
        r2 = now[2, 0, 0] + now[-2, 0, 0] + now[0, 2, 0] + now[0, -2, 0]
        r3 = now[3, 0, 0] + now[-3, 0, 0] + now[0, 3, 0] + now[0, -3, 0]
        laplacian = (
            -49.0 / 6.0 * now
            + 1.5 * (r1 + now[0, 0, 1] + now[0, 0, -1])
            - 0.15 * (r2 + now[0, 0, 2] + now[0, 0, -2])
            + 1.0 / 90.0 * (r3 + now[0, 0, 3] + now[0, 0, -3])
        )
        old = 2.0 * now - old + vsq * laplacian


def sweep_hdiff(out: Field, a: Field):
    with computation(PARALLEL), interval(...):
        lap = 4.0 * a - (a[1, 0, 0] + a[-1, 0, 0] + a[0, 1, 0] + a[0, -1, 0])
        slope = lap[1, 0, 0] - lap
        f = 0.0 if slope * (a[1, 0, 0] - a) > 0.0 else slope
        slope = lap[0, 1, 0] - lap
        g = 0.0 if slope * (a[0, 1, 0] - a) > 0.0 else slope
        out = a - 0.025 * (f - f[-1, 0, 0] + g - g[0, -1, 0])


@gtscript.function
def square(x):
    return x * x


@gtscript.function
def weno_flux(speed, q0, q1, q2, q3, q4, q5):
    a = q0 if speed > 0.0 else q5
    b = q1 if speed > 0.0 else q4
    c = q2 if speed > 0.0 else q3
    d = q3 if speed > 0.0 else q2
    e = q4 if speed > 0.0 else q1
    b0 = 13.0 / 12.0 * square(a - 2.0 * b + c) + 0.25 * square(a - 4.0 * b + 3.0 * c)
    b1 = 13.0 / 12.0 * square(b - 2.0 * c + d) + 0.25 * square(b - d)
    b2 = 13.0 / 12.0 * square(c - 2.0 * d + e) + 0.25 * square(3.0 * c - 4.0 * d + e)
    w0 = 0.1 / square(1e-6 + b0)
    w1 = 0.6 / square(1e-6 + b1)
    w2 = 0.3 / square(1e-6 + b2)
    weighted = (
        w0 * (2.0 * a - 7.0 * b + 11.0 * c)
        + w1 * (5.0 * c - b + 2.0 * d)
        + w2 * (2.0 * c + 5.0 * d - e)
    )
    return speed * (weighted / (6.0 * (w0 + w1 + w2)))


def sweep_weno(out: Field, q: Field, u: Field, v: Field, w: Field):
    with computation(PARALLEL), interval(...):
        f = weno_flux(
            u, q[-3, 0, 0], q[-2, 0, 0], q[-1, 0, 0], q, q[1, 0, 0], q[2, 0, 0]
        )
        g = weno_flux(
            v, q[0, -3, 0], q[0, -2, 0], q[0, -1, 0], q, q[0, 1, 0], q[0, 2, 0]
        )
        # A temporary does not reach past the top level, so both faces are computed.
        low = weno_flux(
            w, q[0, 0, -3], q[0, 0, -2], q[0, 0, -1], q, q[0, 0, 1], q[0, 0, 2]
        )
        high = weno_flux(
            w[0, 0, 1], q[0, 0, -2], q[0, 0, -1], q, q[0, 0, 1], q[0, 0, 2], q[0, 0, 3]
        )
        out = (f[1, 0, 0] - f) + (g[0, 1, 0] - g) + (high - low)


def sweep_implicit(out: Field, t: Field, kappa: Field):
    with computation(FORWARD):
        with interval(0, 1):
            scale = 1.0 / (1.0 + kappa + kappa[0, 0, 1])
            ratio = kappa[0, 0, 1] * scale
            part = t * scale
        with interval(1, None):
            scale = 1.0 / (1.0 + kappa + kappa[0, 0, 1] - kappa * ratio[0, 0, -1])
            ratio = kappa[0, 0, 1] * scale
            part = (t + kappa * part[0, 0, -1]) * scale
    with computation(BACKWARD):
        with interval(-1, None):
            out = part
        with interval(0, -1):
            out = part + ratio * out[0, 0, 1]


def sweep_shallow_water(
    u: Field,
    v: Field,
    p: Field,
    ub: Field,
    vb: Field,
    pb: Field,
    u2: Field,
    v2: Field,
    p2: Field,
):
    with computation(PARALLEL), interval(...):
        fu = 0.5 * (p + p[-1, 0, 0]) * u
        fv = 0.5 * (p + p[0, -1, 0]) * v
        z = (4e-5 * (v - v[-1, 0, 0]) - 4e-5 * (u - u[0, -1, 0])) / (
            p[-1, -1, 0] + p[0, -1, 0] + p + p[-1, 0, 0]
        )
        b = p + 0.25 * (
            u[1, 0, 0] * u[1, 0, 0] + u * u + v[0, 1, 0] * v[0, 1, 0] + v * v
        )
        u2 = (
            ub
            + 22.5 * (z[0, 1, 0] + z) * (fv[0, 1, 0] + fv[-1, 1, 0] + fv[-1, 0, 0] + fv)
            - 180e-5 * (b - b[-1, 0, 0])
        )
        v2 = (
            vb
            - 22.5 * (z[1, 0, 0] + z) * (fu[1, 0, 0] + fu + fu[0, -1, 0] + fu[1, -1, 0])
            - 180e-5 * (b - b[0, -1, 0])
        )
        p2 = pb - 180e-5 * (fu[1, 0, 0] - fu) - 180e-5 * (fv[0, 1, 0] - fv)
        ub = u + 1e-3 * (u2 - 2.0 * u + ub)
        vb = v + 1e-3 * (v2 - 2.0 * v + vb)
        pb = p + 1e-3 * (p2 - 2.0 * p + pb)


def program(case, variant, **arrays):
    halo, flat = case.workload.halo, len(case.points) == 2
    origin = (halo, halo, 0 if flat else halo)
    storages = {
        name: gt4py.storage.from_array(
            np.atleast_3d(array.T), array.dtype, backend=BACKEND, aligned_index=origin
        )
        for name, array in arrays.items()
    }
    turns = sweeps(case, storages)
    stencil = gtscript.stencil(
        BACKEND,
        globals()[f"sweep_{turns[0][0]}"],
        dtypes={"real": np.dtype(case.dtype).type},
        literal_float_precision=8 * np.dtype(case.dtype).itemsize,
        extra_opt_flags="-march=native",
        cache_settings={"root_path": os.environ["XDG_CACHE_HOME"]},
    ).freeze(origin=dict.fromkeys(arrays, origin), domain=(*case.points, 1)[:3])
    calls = []
    for _, operands in turns:
        if flat:
            calls += [partial(fill_periodic, a[:, :, 0], halo) for a in operands[:3]]
        calls.append(partial(stencil, **dict(zip(arrays, operands, strict=True))))
    return Program(
        in_turn(calls),
        lambda: [storages[name].T.squeeze() for name in case.workload.outputs],
    )


wave = wave10 = hdiff = weno = implicit = shallow_water = program
