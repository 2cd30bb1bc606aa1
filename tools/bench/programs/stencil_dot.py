"""A five-point stencil and a dot product of its result, as in conjugate gradients.

Halocline's sum is exact, and the peer's is not.
"""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands


def apply(q: Any, p: Any) -> None:
    q[...] = 4 * p - p[-1, 0] - p[1, 0] - p[0, -1] - p[0, 1]


def dot(q: Any, p: Any) -> Any:
    return hc.sum(p * q)


def step(q: Any, p: Any) -> Any:
    apply(q, p)
    return dot(q, p)


def operands(data: Data) -> Operands:
    return {"q": data.zeros("yx", 1), "p": data.uniform(-1, 1, "yx", 1)}


DEFINITION = Definition(
    sizes={"cache": (256, 256), "usual": (3000, 3000)},
    operands=operands,
    step=step,
    outputs=("q",),
    statements=(apply, dot),
    returns=True,
)
