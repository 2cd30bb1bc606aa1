"""The hydrostatic pressure gradient on sloping levels, counted from the top."""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands

GRAVITY = 9.81
HALO = (0, 1, 1)


def pressure(rho: Any, dz: Any) -> Any:
    weight = GRAVITY * rho * dz
    return hc.scan(lambda total, w: total + w, 0.0, weight) - 0.5 * weight


def accelerate(
    du: Any, dv: Any, p: Any, rho: Any, depth: Any, rdx: Any, rdy: Any
) -> None:
    for out, inverse, next_ in ((du, rdx, (1, 0)), (dv, rdy, (0, 1))):
        tilt = 0.5 * GRAVITY * (rho + rho[next_]) * (depth[next_] - depth)
        out[...] -= inverse * (p[next_] - p - tilt)


def integrate(p: Any, rho: Any, dz: Any) -> None:
    with hc.region(x=(0, hc.end + 1), y=(0, hc.end + 1)):
        p[...] = pressure(rho, dz)


def step(du: Any, dv: Any, rho: Any, dz: Any, depth: Any, rdx: Any, rdy: Any) -> None:
    accelerate(du, dv, pressure(rho, dz), rho, depth, rdx, rdy)


def operands(data: Data) -> Operands:
    return {
        **{name: data.uniform(-1, 1, "zyx", HALO) for name in ("du", "dv", "rho")},
        **{name: data.uniform(1, 2, "zyx", HALO) for name in ("dz", "depth")},
        **{name: data.uniform(0.5, 1, "yx", 1) for name in ("rdx", "rdy")},
        "p": data.zeros("zyx", HALO),
    }


DEFINITION = Definition(
    sizes={"cache": (44, 36, 20), "usual": (360, 180, 50)},
    operands=operands,
    step=step,
    outputs=("du", "dv"),
    statements=(integrate, accelerate),
)
