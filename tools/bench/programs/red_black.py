"""Red-black over-relaxation of Poisson's equation, in place."""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands

SWEEPS = 4


def relax(p: Any, rhs: Any, omega: Any, colour: int) -> None:
    around = p[-1] + p[1] + p[0, -1] + p[0, 1] + p[0, 0, -1] + p[0, 0, 1]
    parity = (hc.index("x") + hc.index("y") + hc.index("z")) % 2
    relaxed = (1 - omega) * p + omega / 6 * (around - rhs)
    p[...] = hc.where(parity == colour, relaxed, p)


def red(p: Any, rhs: Any, omega: Any) -> None:
    relax(p, rhs, omega, 0)


def black(p: Any, rhs: Any, omega: Any) -> None:
    relax(p, rhs, omega, 1)


def step(p: Any, rhs: Any, omega: Any, sweeps: Any) -> None:
    for _ in hc.loop(sweeps):
        red(p, rhs, omega)
        black(p, rhs, omega)


def operands(data: Data) -> Operands:
    return {
        "p": data.uniform(-1, 1, "zyx", 1),
        "rhs": data.uniform(-1, 1, "zyx", 1),
        "omega": 1.5,
        "sweeps": SWEEPS,
    }


DEFINITION = Definition(
    sizes={"cache": (48, 48, 32), "usual": (256, 256, 120)},
    operands=operands,
    step=step,
    outputs=("p",),
    statements=(red, black) * SWEEPS,
)
