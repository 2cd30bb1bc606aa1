"""Biharmonic viscosity on a C grid: the vector Laplacian, applied twice."""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands

HALO = (0, 2, 2)


def laplacian(u: Any, v: Any, mask: Any, dx: Any, dy: Any, rarea: Any) -> Any:
    across_x, across_y, along_x, along_y = u * dy, v * dx, u * dx, v * dy
    divergence = rarea * (across_x - across_x[-1] + across_y - across_y[0, -1])
    curl = mask * rarea * (along_y[1] - along_y - along_x[0, 1] + along_x)
    return (
        (divergence[1] - divergence) / dx - (curl - curl[0, -1]) / dy,
        (divergence[0, 1] - divergence) / dy + (curl - curl[-1]) / dx,
    )


def first(
    lu: Any, lv: Any, u: Any, v: Any, mask: Any, nu: Any, dx: Any, dy: Any, rarea: Any
) -> None:
    with hc.region(x=(-1, hc.end + 1), y=(-1, hc.end + 1)):
        lu[...], lv[...] = (nu * e for e in laplacian(u, v, mask, dx, dy, rarea))


def second(
    du: Any, dv: Any, lu: Any, lv: Any, mask: Any, dx: Any, dy: Any, rarea: Any
) -> None:
    east, north = laplacian(lu, lv, mask, dx, dy, rarea)
    du[...] -= east
    dv[...] -= north


def step(
    du: Any, dv: Any, u: Any, v: Any, mask: Any, nu: Any, dx: Any, dy: Any, rarea: Any
) -> None:
    lu, lv = (nu * e for e in laplacian(u, v, mask, dx, dy, rarea))
    second(du, dv, lu, lv, mask, dx, dy, rarea)


def operands(data: Data) -> Operands:
    return {
        **{name: data.uniform(-1, 1, "zyx", HALO) for name in ("du", "dv", "u", "v")},
        "mask": data.mask("zyx", HALO),
        **{name: data.uniform(1, 2, "yx", 2) for name in ("nu", "dx", "dy", "rarea")},
        **{name: data.zeros("zyx", HALO) for name in ("lu", "lv")},
    }


DEFINITION = Definition(
    sizes={"cache": (60, 40, 12), "usual": (300, 200, 50)},
    operands=operands,
    step=step,
    outputs=("du", "dv"),
    statements=(first, second),
)
