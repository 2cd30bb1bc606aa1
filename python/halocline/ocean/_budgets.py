"""What a model holds of heat, salt, water and tracers, and what has changed that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import halocline as hc

from ._domain import Domain, Value
from ._parts import CAUSES

if TYPE_CHECKING:
    from ._model import Model


@dataclass(frozen=True)
class Budget:
    """The `content` of the ocean, and its `gains` since the first step, by cause.

    `content - gained` stays what it was, but for rounding. For the passive tracers,
    each figure is an array.
    """

    __module__ = "halocline.ocean"

    content: Any
    gains: Mapping[str, Any]
    units: str

    @property
    def gained(self) -> Any:
        return sum(self.gains.values())


def make_accounts(model: Model) -> dict[str, dict[str, hc.Field]]:
    """For each quantity and cause, what a column has gained for each square metre.

    The model keeps those that it has. Only one that was ever open has "boundaries".
    """
    grid, kept = model.domain.grid, model.accounts or {}
    batch = {"passive": len(model.tracers)} if model.tracers else {}
    causes = dict.fromkeys(model.carried(), CAUSES) | {"volume": ("fresh_water",)}
    accounts = {name: dict(kept.get(name, {})) for name in causes}
    for name, own in causes.items():
        for cause in own + ("boundaries",) * bool(model.boundaries):
            if cause not in accounts[name]:
                accounts[name][cause] = grid.field(
                    axes="xy", dtype="float64", batch=batch.get(name)
                )
    return accounts


@hc.stencil
def _total(out: Value, domain: Domain, c: Value, eta: Value) -> None:
    """The integral of `c` over the water, or over its surface if there is no `eta`."""
    amount = c * domain.area().astype("float64")
    if eta is None:
        out[...] = hc.sum(domain.surface.mask(amount), "xy")
    else:
        height = domain.thickness("cc").astype("float64")
        height *= 1 + eta.astype("float64") / domain.depth()
        out[...] = hc.sum(domain.mask(amount * height), "xyz")


def budgets(model: Model) -> dict[str, Budget]:
    domain, rho = model.domain, model.reference_density

    def budget(name: str, c: Value, factor: float, units: str) -> Budget:
        batch = c.shape[-1] if name == "passive" else None
        out = domain.grid.field(axes="", dtype="float64", batch=batch)

        def total(c: Value, eta: Value = None) -> Any:
            _total(out, domain, c, eta)
            return (factor * np.asarray(out.numpy()))[()]

        gains = {cause: total(each) for cause, each in model.accounts[name].items()}
        return Budget(total(c, model.eta), gains, units)

    result = {
        "volume": budget("volume", 1.0, 1.0, "m3"),
        "heat": budget("T", model.T, rho * model.heat_capacity, "J"),
        "salt": budget("S", model.S, rho / 1000, "kg"),
    }
    if model.passive is not None:
        result["passive"] = budget("passive", model.passive, 1.0, "m3")
    return result
