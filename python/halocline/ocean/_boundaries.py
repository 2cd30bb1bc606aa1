"""`OpenBoundary`: the part that joins some sides of a model to the sea beyond."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import halocline as hc

from .._mpi import together
from .._rules import is_number
from ._data_sets import is_data
from ._domain import Pair, Value, is_curvilinear
from ._flather import flather
from ._forcing import restoring
from ._forcing_data import Forcing
from ._members import as_field, filled, naming, positive, switches
from ._outer_sea import Need, outer_value
from ._parts import Part, Terms, moved, series_in
from ._radiation import (
    INFLOW,
    OUTFLOW,
    internal_wave_speed,
    radiate,
    radiate_shear,
    shear,
)
from ._ranks import comm_of_grid
from ._sides import OpenSides, sponge
from ._tides import Tide, bound_tide
from ._times import DAY, duration
from ._vectors import along_grid

if TYPE_CHECKING:
    from ._model import Model

# The quantities of the outer sea that are named as a model's fields are.
_FLOW, _WATER = ("eta", "u", "v"), ("T", "S")
# Flather's condition reads the cell inside the rim, and radiation the face beyond it.
_CELLS_READ = 3


@dataclasses.dataclass(kw_only=True)
class OpenBoundary(Part):
    """Opens sides of a model with `flather`, `radiate_shear` and `radiate`.

    The outer sea's values take all that a member of a `Forcing` does.

    Attributes:
        sides: "west", "east", "south" or "north", or a list of them.
        parent: A larger model's output, as a file's name or a Dataset. It gives those
            of `eta`, `u`, `v`, `T` and `S` that are not given here.
        eta, u, v: In m, and in m/s towards the east and the north. By default the
            outer sea is at rest.
        T, S, passive: By default, water that enters is like that on the rim. `passive`
            is one value for all such tracers, or a dict by their names or indices.
        tides: One `Tide` or several, which are added to `eta`, `u` and `v`.
        ramp: The seconds after the model's time 0 over which the tides grow.
        inflow, outflow: The times of nudging, in seconds. `math.inf` turns one off.
        speed: Of internal waves, in m/s. By default it is `internal_wave_speed`.
        sponge: In so many cells from the sides, the shear and the tracers that have
            values are restored to them, at the side itself in `sponge_time` seconds.
        fill: Whether the sides may have water where a data set has land.
    """

    __module__ = "halocline.ocean"

    sides: Any = dataclasses.field(kw_only=False)
    parent: Any = dataclasses.field(default=None, kw_only=False)
    eta: Any = None
    u: Any = None
    v: Any = None
    T: Any = None
    S: Any = None
    passive: Any = None
    tides: Any = ()
    ramp: Any = None
    inflow: Any = INFLOW
    outflow: Any = OUTFLOW
    speed: Any = None
    sponge: Any = 0
    sponge_time: Any = DAY
    fill: Any = False
    _open: Any = dataclasses.field(default=None, init=False, repr=False)
    # The `ocean.sponge`, as a field.
    _profile: Any = dataclasses.field(default=None, init=False, repr=False)

    def bind(self, model: Model) -> OpenBoundary:
        bound = copy.copy(self)
        bound._open = OpenSides(model.domain, self.sides)
        bound.sides = bound._open.names
        with together(comm_of_grid(model.domain.grid)):
            bound._check_settings()
            cells = bound.sponge = 0 if self.sponge is None else self.sponge
            is_bare = is_number(cells) and cells == 0
            profile = None if is_bare else sponge(model.domain, self.sides, cells)
        bound._profile = as_field(model, profile, "cc")
        need = Need(bound.sides, max(cells, _CELLS_READ), bool(self.fill))
        for name in (*_FLOW, *_WATER):
            with naming(self, name):
                setattr(bound, name, self._convert(model, name, need))
        with naming(self, "passive"):
            bound.passive = self._convert_passive(model, need)
        tides = () if self.tides is None else self.tides
        tides = tides if isinstance(tides, list | tuple) else [tides]
        bound.tides = tuple(bound_tide(model, tide, need) for tide in tides)
        bound.parent = None
        return bound

    def _check_settings(self) -> None:
        if self.parent is not None and not is_data(self.parent):
            raise hc.ArgumentError(
                "parent is a model's output, as a file's name or a Dataset, and not a "
                f"{type(self.parent).__name__}"
            )
        for name in ("inflow", "outflow", "sponge_time", "ramp"):
            value = getattr(self, name)
            is_endless = is_number(value) and value == math.inf
            if not (value is None if name == "ramp" else is_endless):
                setattr(self, name, duration(value, f"{name} of OpenBoundary"))
        if self.speed is not None:
            self.speed = positive("speed of OpenBoundary", self.speed)
        self.fill = switches(self, "fill")["fill"]

    def _convert(self, model: Model, name: str, need: Need) -> Any:
        field, source = model.fields[name], getattr(self, name)
        form = field.at, field.attrs["units"], need
        if source is not None:
            return outer_value(model, source, *form)
        if self.parent is not None:
            return outer_value(model, self.parent, *form, variable=name)
        return 0.0 if name in _FLOW else None

    def _convert_passive(self, model: Model, need: Need) -> Any:
        if self.passive is None:
            return None
        if model.tracers is None:
            raise hc.ArgumentError("this model has no passive tracers")
        if isinstance(self.passive, list | tuple):
            raise hc.ArgumentError(
                "a list would be taken for levels, not for tracers; give a dict by the "
                "tracers' names or indices, or one value for all"
            )
        if not isinstance(self.passive, Mapping) or hasattr(self.passive, "data_vars"):
            return outer_value(model, self.passive, "ccc", None, need)
        return {
            model.tracers.index(name): outer_value(model, source, "ccc", None, need)
            for name, source in self.passive.items()
        }

    def ready(self, time: float) -> float:
        until = math.inf
        for name in (*_FLOW, *_WATER, "passive"):
            with naming(self, name):
                for series in series_in(getattr(self, name)):
                    until = min(until, series.prepare(time))
        return until

    def _outside(self, terms: Terms, name: str, own: Value = None) -> Value:
        """The outer sea's value now. A passive tracer that has none gets its `own`."""
        member = getattr(self, name)
        if not isinstance(member, dict):
            return Forcing.value(member, terms)
        for index, each in member.items():
            own = hc.where(hc.index("n") == index, Forcing.value(each, terms), own)
        return own

    def _flow(self, model: Model, terms: Terms, tides: Sequence[Tide] = ()) -> Any:
        """The outer sea's eta, and its (u, v) along the grid, with these `tides`."""
        flow = [self._outside(terms, name) for name in _FLOW]
        share, dtype = 1, model.eta.dtype
        if self.ramp is not None:
            grown = hc.minimum(terms.time / self.ramp, 1)
            share = (hc.sin(math.pi / 2 * grown) ** 2).astype(dtype)
        for tide in tides:
            waves = tide(terms.time, dtype)
            flow = [x + share * wave for x, wave in zip(flow, waves, strict=True)]
        eta, u, v = flow
        if is_curvilinear(model.domain):
            u, v = along_grid(model.domain, u, v)
        return eta, (u, v)

    def add(self, model: Model, terms: Terms) -> None:
        for name in _FLOW:
            filled(getattr(self, name))
        eta, velocity = self._flow(model, terms, self.tides)
        # A shorter step for momentum is a long one under weaker forces.
        gravity = model.momentum_dt / model.dt * model.gravity
        terms.opening |= flather(
            model.domain, self._open, model.eta, eta, velocity, gravity=gravity
        )
        if self._profile is not None:
            self._absorb(model, terms)

    def _absorb(self, model: Model, terms: Terms) -> None:
        domain, dt = model.domain, model.dt
        rate = hc.minimum(self._profile / self.sponge_time, 1 / dt)
        for name, c in model.carried().items():
            if (target := self._outside(terms, name, c)) is not None:
                gain = restoring(domain, c, target, rate, dt, model.eta)
                terms.gain(name, gain, "restoring")
        _, (u, v) = self._flow(model, terms)
        terms.du += moved(rate, "x") * shear(domain, u - model.u, "fc")
        terms.dv += moved(rate, "y") * shear(domain, v - model.v, "cf")

    def set_faces(self, model: Model, terms: Terms, predicted: Pair) -> None:
        """Stores the open faces of the `predicted` fields, before the surface moves."""
        _, outside = self._flow(model, terms)
        if (speed := self.speed) is None:
            speed = internal_wave_speed(model.domain, terms.stratification)
        speed = speed * (model.momentum_dt / model.dt) ** 0.5
        radiate_shear(
            model.domain,
            self._open,
            predicted,
            (model.u, model.v),
            speed,
            model.dt,
            outside,
            inflow=self.inflow,
            outflow=self.outflow,
        )

    def set_rim(self, model: Model, terms: Terms, before: Mapping[str, Value]) -> None:
        """Stores the rim, once the tracers are advected. It counts what they gain."""
        _, (u, v) = self._flow(model, terms, self.tides)
        outside = {"u": u, "v": v}
        for name in model.carried():
            outside[name] = self._outside(terms, name, before[name])
        for name, value in outside.items():
            radiate(
                model.domain,
                self._open,
                model.fields[name],
                before[name],
                (before["u"], before["v"]),
                model.dt,
                value,
                inflow=self.inflow,
                outflow=self.outflow,
                eta=model.eta,
                gained=model.accounts.get(name, {}).get("boundaries"),
            )


def check_boundaries(boundaries: Sequence[Part], free_surface: Any) -> None:
    """Refuses bound parts that cannot serve one model together."""
    if not boundaries:
        return
    sides = [s for x in boundaries if isinstance(x, OpenBoundary) for s in x.sides]
    if twice := [side for side in sides if sides.count(side) > 1]:
        raise hc.ArgumentError(f"two of the boundaries open the {twice[0]} side")
    if "opening" not in inspect.signature(free_surface.advance).parameters:
        raise hc.ArgumentError(
            f"{type(free_surface).__name__} cannot serve open boundaries, since its "
            "method advance lacks the argument opening"
        )
