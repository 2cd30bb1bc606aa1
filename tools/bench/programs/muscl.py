"""MUSCL tracer advection (van Leer, 1979), arranged as Fortran ocean models have it.

The arrays have no halos, so every difference is guarded at the edges. A horizontal
sweep and then a vertical one update the tracer in place.
"""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands

ITERATIONS = 3


def shift(value: Any, axis: str, by: int) -> Any:
    return value[tuple(by if a == axis else 0 for a in "xyz")]


def inside(axis: str) -> Any:
    return (hc.index(axis) > 0) & (hc.index(axis) < hc.end - 1)


def slope_weight(sst: Any, freezing: Any, river: Any, depth: Any, tmask: Any) -> Any:
    """Zero where the scheme falls back on upstream values: at rivers and under ice."""
    ice = hc.where(sst <= freezing + 0.1, 1.0, 0.0)
    return 1 - hc.maximum(river * depth, ice) * tmask


def gradient(t: Any, mask: Any, axis: str) -> Any:
    return hc.where(hc.index(axis) < hc.end - 1, mask * (shift(t, axis, 1) - t), 0.0)


def slope(g: Any, axis: str) -> Any:
    before = shift(g, axis, -1)
    centred = (g + before) * (0.25 + hc.copysign(0.25, g * before))
    return hc.where(hc.index(axis) > 0, centred, 0.0)


def limited(s: Any, g: Any, axis: str) -> Any:
    least = hc.minimum(hc.minimum(abs(s), 2 * abs(shift(g, axis, -1))), 2 * abs(g))
    return hc.where(hc.index(axis) > 0, hc.copysign(1.0, s) * least, 0.0)


def flux(t: Any, s: Any, speed: Any, weight: Any, dt: Any, axis: str) -> Any:
    half = hc.copysign(0.5, speed)
    alpha = 0.5 - half
    reach = weight * (half - 0.5 * speed * dt)
    ahead = shift(t, axis, 1) + reach * shift(s, axis, 1)
    value = speed * (alpha * ahead + (1 - alpha) * (t + reach * s))
    return hc.where(hc.index(axis) < hc.end - 1, value, 0.0)


def horizontal_update(t: Any, fx: Any, fy: Any, dt: Any) -> None:
    outflow = fx - fx[-1, 0, 0] + fy - fy[0, -1, 0]
    t[...] = hc.where(inside("x") & inside("y"), t - dt * outflow, t)


def vertical_update(t: Any, fx: Any, dt: Any) -> None:
    wet = inside("x") & inside("y") & inside("z")
    t[...] = hc.where(wet, t - dt * (fx - fx[0, 0, -1]), t)


def step(
    t: Any,
    u: Any,
    v: Any,
    w: Any,
    umask: Any,
    vmask: Any,
    tmask: Any,
    sst: Any,
    freezing: Any,
    river: Any,
    depth: Any,
    dt: Any,
    iterations: Any,
) -> None:
    def sweep(speed: Any, mask: Any, weight: Any, axis: str) -> Any:
        g = gradient(t, mask, axis)
        return flux(t, limited(slope(g, axis), g, axis), speed, weight, dt, axis)

    for _ in hc.loop(iterations):
        weight = slope_weight(sst, freezing, river, depth, tmask)
        fx, fy = sweep(u, umask, weight, "x"), sweep(v, vmask, weight, "y")
        horizontal_update(t, fx, fy, dt)
        vertical_update(t, sweep(w, tmask, weight, "z"), dt)


# The peer's nests, one a function. As there, fx and fy hold gradients and then fluxes.


def weights(
    weight: Any, sst: Any, freezing: Any, river: Any, depth: Any, tmask: Any
) -> None:
    weight[...] = slope_weight(sst, freezing, river, depth, tmask)


def horizontal_gradients(fx: Any, fy: Any, t: Any, umask: Any, vmask: Any) -> None:
    fx[...], fy[...] = gradient(t, umask, "x"), gradient(t, vmask, "y")


def horizontal_slopes(sx: Any, sy: Any, fx: Any, fy: Any) -> None:
    sx[...], sy[...] = slope(fx, "x"), slope(fy, "y")


def horizontal_limits(sx: Any, sy: Any, fx: Any, fy: Any) -> None:
    sx[...], sy[...] = limited(sx, fx, "x"), limited(sy, fy, "y")


def horizontal_fluxes(
    fx: Any, fy: Any, t: Any, sx: Any, sy: Any, u: Any, v: Any, weight: Any, dt: Any
) -> None:
    fx[...] = flux(t, sx, u, weight, dt, "x")
    fy[...] = flux(t, sy, v, weight, dt, "y")


def vertical_gradients(fx: Any, t: Any, tmask: Any) -> None:
    fx[...] = gradient(t, tmask, "z")


def vertical_slopes(sx: Any, fx: Any) -> None:
    sx[...] = slope(fx, "z")


def vertical_limits(sx: Any, fx: Any) -> None:
    sx[...] = limited(sx, fx, "z")


def vertical_fluxes(fx: Any, t: Any, sx: Any, w: Any, weight: Any, dt: Any) -> None:
    fx[...] = flux(t, sx, w, weight, dt, "z")


NESTS = (
    weights,
    horizontal_gradients,
    horizontal_slopes,
    horizontal_limits,
    horizontal_fluxes,
    horizontal_update,
    vertical_gradients,
    vertical_slopes,
    vertical_limits,
    vertical_fluxes,
    vertical_update,
)


def operands(data: Data) -> Operands:
    return {
        "t": data.uniform(1, 2, "zyx"),
        **{name: data.uniform(-1, 1, "zyx") for name in "uvw"},
        **{name: data.mask("zyx") for name in ("umask", "vmask", "tmask")},
        "sst": data.uniform(-2, 20, "zyx"),
        "freezing": data.uniform(-2, -1, "yx"),
        "river": data.uniform(0, 0.5, "yx"),
        "depth": data.uniform(0, 1, "z"),
        **{name: data.zeros("zyx") for name in ("weight", "fx", "fy", "sx", "sy")},
        "dt": 1e-3,
        "iterations": ITERATIONS,
    }


DEFINITION = Definition(
    sizes={"cache": (32, 32, 75), "medium": (64, 64, 75), "usual": (256, 256, 40)},
    operands=operands,
    step=step,
    outputs=("t",),
    statements=NESTS * ITERATIONS,
    one_thread=True,
)
