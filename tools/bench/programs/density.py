"""A polynomial equation of state: density and its derivative by temperature.

The polynomial has the form of Roquet et al. (2015), with 50 made-up coefficients.
"""

from collections.abc import Iterable
from typing import Any

import halocline as hc

from . import Data, Definition, Operands

DEGREE = 6


def horner(x: Any, coefficients: Iterable[Any]) -> Any:
    *rest, total = coefficients
    for coefficient in reversed(rest):
        total = total * x + coefficient
    return total


def polynomial(t: Any, s: Any, depth: Any, derivative: bool) -> Any:
    x, y, z = hc.sqrt((s + 32) * 0.025), t * 0.025, depth * 1e-4

    def in_x(j: int, k: int) -> Any:
        factor = j * 0.025 if derivative else 1
        terms = range(DEGREE - 2 * k - j + 1)
        return horner(
            x, (factor * (-1) ** (i + j) / (1 + i + 2 * j + 3 * k) for i in terms)
        )

    def in_y(k: int) -> Any:
        return horner(y, (in_x(j, k) for j in range(derivative, DEGREE - 2 * k + 1)))

    return horner(z, (in_y(k) for k in range(DEGREE // 2 + 1 - derivative)))


def density(rho: Any, t: Any, s: Any, depth: Any, mask: Any) -> None:
    rho[...] = mask * polynomial(t, s, depth, False)


def expansion(alpha: Any, t: Any, s: Any, depth: Any, mask: Any) -> None:
    alpha[...] = -mask * polynomial(t, s, depth, True)


def step(rho: Any, alpha: Any, t: Any, s: Any, depth: Any, mask: Any) -> None:
    density(rho, t, s, depth, mask)
    expansion(alpha, t, s, depth, mask)


def operands(data: Data) -> Operands:
    return {
        "rho": data.zeros("zyx"),
        "alpha": data.zeros("zyx"),
        "t": data.uniform(-2, 30, "zyx"),
        "s": data.uniform(30, 38, "zyx"),
        "depth": data.uniform(0, 5000, "z"),
        "mask": data.mask("zyx"),
    }


DEFINITION = Definition(
    sizes={"cache": (45, 40, 15), "usual": (360, 180, 60)},
    operands=operands,
    step=step,
    outputs=("rho", "alpha"),
    statements=(density, expansion),
)
