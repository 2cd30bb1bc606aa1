"""A tracer's step on arrays a[x, y, z, level] in C order, as Veros lays them out.

The three time levels of a point lie side by side, so no axis has a stride of one.
Centred advection and diffusion give a tendency, and Adams-Bashforth takes the step.
"""

from typing import Any

import halocline as hc

from . import Data, Definition, Operand, Operands

BEFORE, NOW, NEXT = range(3)
HALO = (2, 2, 0)


def tendency(
    change: Any, t: Any, u: Any, v: Any, w: Any, mask: Any, dz: Any, kappa: Any
) -> None:
    c, k = t[NOW], hc.index("z")
    east = 0.5 * u[NOW] * (c + c[1, 0, 0]) - kappa * (c[1, 0, 0] - c)
    north = 0.5 * v[NOW] * (c + c[0, 1, 0]) - kappa * (c[0, 1, 0] - c)
    top = hc.where((k >= 0) & (k < hc.end - 1), 0.5 * w[NOW] * (c + c[0, 0, 1]), 0.0)
    sideways = east[-1, 0, 0] - east + north[0, -1, 0] - north
    change[NOW][...] = mask * (sideways + (top[0, 0, -1] - top) / dz)


def advance(t: Any, change: Any, mask: Any, dt: Any) -> None:
    t[NEXT][...] = t[NOW] + dt * mask * (1.6 * change[NOW] - 0.6 * change[BEFORE])


def step(
    change: Any, t: Any, u: Any, v: Any, w: Any, mask: Any, dz: Any, kappa: Any, dt: Any
) -> None:
    tendency(change, t, u, v, w, mask, dz, kappa)
    advance(t, change, mask, dt)


def operands(data: Data) -> Operands:
    def levels() -> Operand:
        values = data.random.uniform(-1, 1, (*data.shape("xyz", HALO), 3))
        return Operand(values, "xyz", HALO, [(..., level) for level in range(3)])

    return {
        **{name: levels() for name in ("change", "t", "u", "v", "w")},
        "mask": data.mask("xyz", HALO),
        "dz": data.uniform(1, 2, "z"),
        "kappa": 0.1,
        "dt": 0.1,
    }


DEFINITION = Definition(
    sizes={"cache": (30, 42, 15), "usual": (180, 160, 60)},
    operands=operands,
    step=step,
    outputs=("change", "t"),
    statements=(tendency, advance),
    also_transposed=True,
)
