"""Twelve tracers in one flow, advected by a third-order scheme with an upwind bias."""

from collections.abc import Callable
from typing import Any

from . import Data, Definition, Operand, Operands

COUNT = 12


def advected(c: Any, u: Any, v: Any, w: Any, dt: Any) -> Any:
    outflow = 0
    for speed, (x, y, z) in ((u, (1, 0, 0)), (v, (0, 1, 0)), (w, (0, 0, 1))):
        far, near, next_ = (c[n * x, n * y, n * z] for n in (-2, -1, 1))
        centred = 7 * (c + near) - (next_ + far)
        damping = (next_ - far) - 3 * (c - near)
        flux = speed * centred + abs(speed) * damping
        outflow += flux[x, y, z] - flux
    return c - dt / 12 * outflow


def step(new: list[Any], old: list[Any], u: Any, v: Any, w: Any, dt: Any) -> None:
    for out, c in zip(new, old, strict=True):
        out[...] = advected(c, u, v, w, dt)


def statement(n: int) -> Callable[..., None]:
    def one(new: list[Any], old: list[Any], u: Any, v: Any, w: Any, dt: Any) -> None:
        new[n][...] = advected(old[n], u, v, w, dt)

    return one


def operands(data: Data) -> Operands:
    def tracers() -> Operand:
        values = data.random.random((COUNT, *data.shape("zyx", 2)))
        return Operand(values, "zyx", 2, range(COUNT))

    return {
        "new": tracers(),
        "old": tracers(),
        **{name: data.uniform(-1, 1, "zyx", 2) for name in "uvw"},
        "dt": 0.1,
        "count": COUNT,
    }


DEFINITION = Definition(
    sizes={"cache": (32, 24, 12), "usual": (180, 120, 40)},
    operands=operands,
    step=step,
    outputs=("new",),
    statements=[statement(n) for n in range(COUNT)],
)
