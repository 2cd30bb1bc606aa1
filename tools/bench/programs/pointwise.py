"""A pointwise kernel that reads nine plain NumPy arrays and writes nine.

From a velocity gradient it computes the stress of a nonlinear eddy viscosity, which is
quadratic in the gradient.
"""

from typing import Any

import halocline as hc

from . import Data, Definition, Operand, Operands

PAIRS = [(i, j) for i in range(3) for j in range(3)]


def step(gradient: list[Any], stress: list[Any], length: Any) -> None:
    g = dict(zip(PAIRS, gradient, strict=True))
    strain = {(i, j): 0.5 * (g[i, j] + g[j, i]) for i, j in PAIRS}
    rate = hc.sqrt(2 * sum(s * s for s in strain.values()))
    viscosity = length * rate / (1 + length * rate)
    for out, (i, j) in zip(stress, PAIRS, strict=True):
        square = sum(g[i, k] * g[k, j] for k in range(3))
        outer = sum(g[i, k] * g[j, k] for k in range(3))
        out[...] = length * (square + 0.5 * outer) - 2 * viscosity * strain[i, j]


def operands(data: Data) -> Operands:
    return {
        "gradient": [Operand(data.uniform(-1, 1, "xyz").array) for _ in PAIRS],
        "stress": [Operand(data.zeros("xyz").array) for _ in PAIRS],
        "length": 0.1,
    }


DEFINITION = Definition(
    sizes={"cache": (24, 24, 32), "usual": (160, 160, 64)},
    operands=operands,
    step=step,
    outputs=("stress",),
)
