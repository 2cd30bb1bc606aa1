"""A pentadiagonal system in each column, solved by elimination without pivots.

Row k is a x[k-2] + b x[k-1] + c x[k] + d x[k+1] + e x[k+2] = rhs. Elimination turns it
into x[k] + p x[k+1] + q x[k+2] = r.
"""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands


def eliminate(rows: Any, a: Any, b: Any, c: Any, d: Any, e: Any, rhs: Any) -> Any:
    p1, q1, r1, p2, q2, r2 = rows
    lower = b - a * p2
    scale = 1 / (c - a * q2 - lower * p1)
    p, q, r = (d - lower * q1) * scale, e * scale, (rhs - a * r2 - lower * r1) * scale
    return p, q, r, p1, q1, r1


def substitute(above: Any, p: Any, q: Any, r: Any) -> Any:
    return r - p * above[0] - q * above[1], above[0]


def factors(diagonals: list[Any], rhs: Any) -> Any:
    return hc.scan(eliminate, (0.0,) * 6, *diagonals, rhs)[:3]


def backward(x: Any, work: Any) -> None:
    x[...] = hc.scan(substitute, (0.0, 0.0), *work, reverse=True)[0]


def forward(work: list[Any], diagonals: list[Any], rhs: Any) -> None:
    for field, value in zip(work, factors(diagonals, rhs), strict=True):
        field[...] = value


def step(x: Any, diagonals: list[Any], rhs: Any) -> None:
    backward(x, factors(diagonals, rhs))


def operands(data: Data) -> Operands:
    ranges = ((0, 1), (-2, 0), (7, 8), (-2, 0), (0, 1))
    return {
        "x": data.zeros("zyx"),
        "diagonals": [data.uniform(low, high, "zyx") for low, high in ranges],
        "rhs": data.uniform(-1, 1, "zyx"),
        "work": [data.zeros("zyx") for _ in range(3)],
    }


DEFINITION = Definition(
    sizes={"cache": (40, 20, 30), "usual": (250, 200, 60)},
    operands=operands,
    step=step,
    outputs=("x",),
    statements=(forward, backward),
)
