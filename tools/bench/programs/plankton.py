"""Sources of nutrient, phytoplankton, zooplankton and detritus, under fading light.

Levels are counted from the top.
"""

from typing import Any

import halocline as hc

from . import Data, Definition, Operands


def light_at(p: Any, surface: Any, dz: Any) -> Any:
    opacity = (0.04 + 0.03 * p) * dz
    above = hc.scan(lambda total, layer: total + layer, 0.0, opacity)
    return surface * hc.exp(0.5 * opacity - above)


def react(sources: list[Any], state: list[Any], t: Any, light: Any) -> None:
    n, p, z, d = state
    warmth = hc.exp(0.063 * t)
    growth = 0.6 * warmth * (1 - hc.exp(-0.02 * light)) * n / (0.5 + n) * p
    grazing = 2 * p * p / (2 + p * p) * z
    decay, death, predation = 0.05 * warmth * d, 0.03 * p, 0.2 * z * z
    sinking = 5 * (hc.where(hc.index("z") > 0, d[0, 0, -1], 0.0) - d)
    sources[0][...] = decay - growth
    sources[1][...] = growth - grazing - death
    sources[2][...] = 0.75 * grazing - predation
    sources[3][...] = 0.25 * grazing + death + predation - decay + sinking


def illuminate(light: Any, state: list[Any], surface: Any, dz: Any) -> None:
    light[...] = light_at(state[1], surface, dz)


def step(sources: list[Any], state: list[Any], t: Any, surface: Any, dz: Any) -> None:
    react(sources, state, t, light_at(state[1], surface, dz))


def operands(data: Data) -> Operands:
    return {
        "sources": [data.zeros("zyx") for _ in range(4)],
        "state": [data.uniform(0.1, 2, "zyx") for _ in range(4)],
        "t": data.uniform(0, 28, "zyx"),
        "surface": data.uniform(20, 200, "yx"),
        "dz": data.uniform(1, 4, "z"),
        "light": data.zeros("zyx"),
    }


DEFINITION = Definition(
    sizes={"cache": (40, 25, 20), "usual": (240, 180, 50)},
    operands=operands,
    step=step,
    outputs=("sources",),
    statements=(illuminate, react),
)
