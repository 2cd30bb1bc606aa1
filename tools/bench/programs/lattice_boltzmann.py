"""Lattice Boltzmann flow in a periodic square: nine velocities and BGK collisions."""

from typing import Any

import numpy as np

import halocline as hc

from . import Data, Definition, Operand, Operands

VELOCITIES = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]
WEIGHTS = [(4 / 9, 1 / 9, 1 / 36)[abs(x) + abs(y)] for x, y in VELOCITIES]
PAIRS = 2


def stream_and_collide(new: list[Any], old: list[Any], omega: Any) -> None:
    hc.fill_halo(*old)
    arrived = [f[-x, -y] for f, (x, y) in zip(old, VELOCITIES, strict=True)]
    rho = sum(arrived)
    u = (sum(arrived[2::3]) - sum(arrived[::3])) / rho
    v = (sum(arrived[6:]) - sum(arrived[:3])) / rho
    rest = 1 - 1.5 * (u * u + v * v)
    for out, f, (x, y), weight in zip(new, arrived, VELOCITIES, WEIGHTS, strict=True):
        along = sum(sign * speed for sign, speed in ((x, u), (y, v)) if sign)
        out[...] = f + omega * (weight * rho * (rest + along * (3 + 4.5 * along)) - f)


def there(f: list[Any], g: list[Any], omega: Any) -> None:
    stream_and_collide(g, f, omega)


def back(f: list[Any], g: list[Any], omega: Any) -> None:
    stream_and_collide(f, g, omega)


def step(f: list[Any], g: list[Any], omega: Any, pairs: Any) -> None:
    for _ in hc.loop(pairs):
        there(f, g, omega)
        back(f, g, omega)


def operands(data: Data) -> Operands:
    def populations() -> Operand:
        values = data.random.uniform(0.95, 1.05, (9, *data.shape("yx", 1)))
        values *= np.reshape(WEIGHTS, (9, 1, 1))
        return Operand(values, "yx", 1, range(9), periodic="xy")

    return {"f": populations(), "g": populations(), "omega": 1.2, "pairs": PAIRS}


DEFINITION = Definition(
    sizes={"cache": (128, 96), "usual": (1200, 1000)},
    operands=operands,
    step=step,
    outputs=("f",),
    statements=(there, back) * PAIRS,
)
