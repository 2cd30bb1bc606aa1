"""A coarse-grid correction on cell centres: restriction, smoothing and prolongation.

The sizes are the coarse grid's. A fine array is passed as eight views, one for each of
a coarse cell's children.
"""

import itertools
from typing import Any

from . import Data, Definition, Operand, Operands

CHILDREN = list(itertools.product((0, 1), repeat=3))
JACOBI = 0.8 / 6


def restrict(coarse: Any, residual: list[Any]) -> None:
    coarse[...] = 0.125 * sum(residual)


def smooth(error: Any, coarse: Any) -> None:
    """Two passes of damped Jacobi from a guess of zero."""
    e = JACOBI * coarse
    around = e[-1] + e[1] + e[0, -1] + e[0, 1] + e[0, 0, -1] + e[0, 0, 1]
    error[...] = e + JACOBI * (coarse + around - 6 * e)


def prolong(u: list[Any], error: Any) -> None:
    for child, (k, j, i) in zip(u, CHILDREN, strict=True):
        e = 0.75 * error + 0.25 * error[0, 0, 2 * k - 1]
        e = 0.75 * e + 0.25 * e[0, 2 * j - 1]
        child[...] += 0.75 * e + 0.25 * e[2 * i - 1]


def step(u: list[Any], residual: list[Any], coarse: Any, error: Any) -> None:
    restrict(coarse, residual)
    smooth(error, coarse)
    prolong(u, error)


def operands(data: Data) -> Operands:
    def fine() -> Operand:
        values = data.random.uniform(-1, 1, [2 * n for n in data.shape("zyx")])
        views = [tuple(slice(first, None, 2) for first in child) for child in CHILDREN]
        return Operand(values, "zyx", views=views)

    return {
        "u": fine(),
        "residual": fine(),
        "coarse": data.zeros("zyx", 1),
        "error": data.zeros("zyx", 1),
    }


DEFINITION = Definition(
    sizes={"cache": (32, 16, 16), "usual": (128, 128, 64)},
    operands=operands,
    step=step,
    outputs=("u", "coarse", "error"),
    statements=(restrict, smooth, prolong),
)
