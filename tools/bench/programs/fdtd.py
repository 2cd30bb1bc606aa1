"""Maxwell's equations in a lossy medium, by finite differences on Yee's grid (1966)."""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands

STEPS = 4


def update_hx(hx: Any, ey: Any, ez: Any, ch: Any) -> None:
    hx[...] -= ch * (ez[0, 1, 0] - ez - ey[0, 0, 1] + ey)


def update_hy(hy: Any, ez: Any, ex: Any, ch: Any) -> None:
    hy[...] -= ch * (ex[0, 0, 1] - ex - ez[1, 0, 0] + ez)


def update_hz(hz: Any, ex: Any, ey: Any, ch: Any) -> None:
    hz[...] -= ch * (ey[1, 0, 0] - ey - ex[0, 1, 0] + ex)


def update_ex(ex: Any, hy: Any, hz: Any, ca: Any, cb: Any) -> None:
    ex[...] = ca * ex + cb * (hz - hz[0, -1, 0] - hy + hy[0, 0, -1])


def update_ey(ey: Any, hz: Any, hx: Any, ca: Any, cb: Any) -> None:
    ey[...] = ca * ey + cb * (hx - hx[0, 0, -1] - hz + hz[-1, 0, 0])


def update_ez(ez: Any, hx: Any, hy: Any, ca: Any, cb: Any) -> None:
    ez[...] = ca * ez + cb * (hy - hy[-1, 0, 0] - hx + hx[0, -1, 0])


def step(
    ex: Any,
    ey: Any,
    ez: Any,
    hx: Any,
    hy: Any,
    hz: Any,
    ca: Any,
    cb: Any,
    ch: Any,
    steps: Any,
) -> None:
    for _ in hc.loop(steps):
        update_hx(hx, ey, ez, ch)
        update_hy(hy, ez, ex, ch)
        update_hz(hz, ex, ey, ch)
        update_ex(ex, hy, hz, ca, cb)
        update_ey(ey, hz, hx, ca, cb)
        update_ez(ez, hx, hy, ca, cb)


FIELDS = ("ex", "ey", "ez", "hx", "hy", "hz")


def operands(data: Data) -> Operands:
    return {
        **{name: data.uniform(-1, 1, "zyx", 1) for name in FIELDS},
        "ca": data.uniform(0.9999, 1, "zyx", 1),
        "cb": data.uniform(0.3, 0.5, "zyx", 1),
        "ch": 0.5,
        "steps": STEPS,
    }


DEFINITION = Definition(
    sizes={"cache": (40, 32, 24), "usual": (160, 160, 120)},
    operands=operands,
    step=step,
    outputs=FIELDS,
    statements=(update_hx, update_hy, update_hz, update_ex, update_ey, update_ez)
    * STEPS,
)
