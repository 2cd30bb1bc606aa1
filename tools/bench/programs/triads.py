"""Diffusion along neutral surfaces, by the triads of Griffies et al. (1998).

A triad is a cell with one of its side faces and its top or bottom face. It has a slope
of its own, and adds to the fluxes through both faces.
"""

import itertools
from typing import Any

import numpy as np

import halocline as hc

from . import Data, Definition, Operands

STEEPEST = 0.5


def inverse_stratification(rho: Any) -> Any:
    return 1 / hc.minimum(rho[0, 0, 1] - rho, -1e-3)


def fluxes(t: Any, rho: Any, kappa: Any, inverse: Any) -> tuple[Any, Any, Any]:
    """Through the east, north and top faces."""
    gz = t[0, 0, 1] - t
    sides, top = [], 0
    for x, y in ((1, 0), (0, 1)):
        g, r = t[x, y] - t, rho[x, y] - rho
        side = 0
        for cell, face in itertools.product((0, 1), (-1, 0)):
            i, j = cell * x, cell * y
            slope = hc.clip(-r * inverse[i, j, face], -STEEPEST, STEEPEST)
            flux = 0.25 * kappa[i, j] * (g + slope * gz[i, j, face])
            side += flux
            top += (slope * flux)[-i, -j, -face]
        sides.append(side)
    return sides[0], sides[1], top


def converge(out: Any, fx: Any, fy: Any, fz: Any, mask: Any) -> None:
    out[...] = mask * (fx - fx[-1] + fy - fy[0, -1] + fz - fz[0, 0, -1])


def step(out: Any, t: Any, rho: Any, kappa: Any, mask: Any) -> None:
    converge(out, *fluxes(t, rho, kappa, inverse_stratification(rho)), mask)


def store_inverse(inverse: Any, rho: Any) -> None:
    with hc.region(**dict.fromkeys("xyz", (-2, hc.end + 1))):
        inverse[...] = inverse_stratification(rho)


def store_fluxes(
    fx: Any, fy: Any, fz: Any, t: Any, rho: Any, kappa: Any, inverse: Any
) -> None:
    with hc.region(**dict.fromkeys("xyz", (-1, hc.end))):
        fx[...], fy[...], fz[...] = fluxes(t, rho, kappa, inverse)


def operands(data: Data) -> Operands:
    rho = data.uniform(0, 1, "zyx", 2)
    rho.array[...] -= np.arange(len(rho.array))[:, None, None]
    return {
        "out": data.zeros("zyx", 2),
        "t": data.uniform(0, 1, "zyx", 2),
        "rho": rho,
        "kappa": data.uniform(0.5, 1, "zyx", 2),
        "mask": data.mask("zyx", 2),
        **{name: data.zeros("zyx", 2) for name in ("inverse", "fx", "fy", "fz")},
    }


DEFINITION = Definition(
    sizes={"cache": (48, 32, 15), "usual": (256, 192, 50)},
    operands=operands,
    step=step,
    outputs=("out",),
    statements=(store_inverse, store_fluxes, converge),
)
