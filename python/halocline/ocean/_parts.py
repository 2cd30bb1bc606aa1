"""What a part of a `Model` is, and the terms that it adds to each step."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import halocline as hc

from .. import _trees
from ._domain import Value
from ._inspection import varies
from ._series import Series

if TYPE_CHECKING:
    from ._model import Model

# From a tracer, its fluxes through the x, y and z faces; the last may be None. The
# first two are weighted by the faces' thickness, as the transports h u and h v are.
Flux: TypeAlias = Callable[[Value], tuple[Value, ...]]

TRACERS = ("T", "S", "passive")
CAUSES = ("surface", "fresh_water", "restoring", "sources", "freezing")


def check_tracer(tracers: Any, name: object) -> None:
    """Refuses a name that a model with these passive `tracers` lacks."""
    known = ("T", "S") if tracers is None else (*TRACERS, *tracers.named)
    if not isinstance(name, str) or name not in known:
        hint = "; this model has no passive tracers" * (tracers is None)
        raise hc.ArgumentError(f"tracer is one of {known}, not {name!r}{hint}")


@dataclasses.dataclass
class Terms:
    """What the parts of a model add up in one step. Units are SI.

    A part reads the first four members, and adds to the others with `+=`.
    Boundaries and forcing come before mixing, so a closure sees the whole stress.

    Attributes:
        time: The middle of the step, in seconds and in float64.
        buoyancy: At centres, at the start of the step.
        stratification: N^2 on the z faces, at the start of the step.
        tracers: The model's `Tracers`, if it has any.
        du, dv: Accelerations, which are stepped forward.
        stress_x, stress_y: On the surface, at the points of u and v, in N/m^2.
        fresh_water: What enters through the surface, in m/s.
        viscosity, diffusivity: Across the levels, on the z faces of the cells, in
            m^2/s. They are stepped implicitly.
        no_slip: Whether `viscosity` also holds the water at rest on the floor.
        fluxes: Functions that give the fluxes of any tracer, which are stepped forward.
        opening: The `Opening` of all open sides, or None. Parts add to it with `|=`.
    """

    __module__ = "halocline.ocean"

    time: Value
    buoyancy: Value
    stratification: Value
    tracers: Any = None
    du: Value = 0
    dv: Value = 0
    stress_x: Value = 0
    stress_y: Value = 0
    fresh_water: Value = 0
    viscosity: Value = 0
    diffusivity: Value = 0
    no_slip: bool = False
    fluxes: list[Flux] = dataclasses.field(default_factory=list)
    gains: list[tuple[str, str, Value]] = dataclasses.field(default_factory=list)
    stores: list[tuple[Value, Value]] = dataclasses.field(default_factory=list)
    opening: Any = None

    def gain(self, tracer: str, rate: Value, cause: str = "sources") -> None:
        """Adds to the content of each cell: `rate` is d(h c)/dt, with the thickness h.

        `tracer` is "T", "S", "passive" for all passive tracers, or the name of one. The
        budgets count the gain under `cause`: "surface", "restoring" or "sources".
        """
        check_tracer(self.tracers, tracer)
        if cause not in CAUSES:
            raise hc.ArgumentError(f"cause is one of {CAUSES}, not {cause!r}")
        if tracer not in TRACERS:
            is_own = hc.index("n") == self.tracers.index(tracer)
            tracer, rate = "passive", hc.where(is_own, rate, 0)
        self.gains.append((tracer, cause, rate))

    def store(self, field: Value, value: Value) -> None:
        """Stores `value` in a field of the part's own, once the step cannot fail."""
        self.stores.append((field, value))


class Part:
    """The base of a model's parts, which are dataclasses. Each method is optional."""

    __module__ = "halocline.ocean"

    def bind(self, model: Model) -> Part:
        """The part that `model` is to keep: this one, or a copy with its own fields.

        It is called once, outside a stencil, and leaves this part as it is.
        """
        return self

    def state(self) -> dict[str, hc.Field]:
        """The fields that one step hands to the next, which a checkpoint keeps."""
        return {}

    def ready(self, time: float) -> float:
        """Gets ready for steps from `time` on, and gives the last time it can serve.

        It is called outside a stencil, with the `Terms.time` of the next step. By
        default it prepares every `Series` that the part holds.
        """
        return min((x.prepare(time) for x in series_in(self)), default=math.inf)

    def add(self, model: Model, terms: Terms) -> None:
        """Adds this part's share to `terms`, inside the step.

        The halos of the model's fields are filled, but not those of the part's own.
        """

    def check(self, model: Model) -> None:
        """Raises the reason, if this part has ended a call with `hc.break_if`."""


def series_in(tree: Any) -> Iterator[Series]:
    if isinstance(tree, Series):
        yield tree
    elif container := _trees.split(tree):
        for member in container[1]:
            yield from series_in(member)


def starting(tree: Any, date: str) -> Any:
    """`tree`, or a copy whose series count their times from `date`."""
    if isinstance(tree, Series):
        return tree._starting(date)
    keys, members = _trees.split(tree) or ((), ())
    moved = [starting(member, date) for member in members]
    is_same = all(new is old for new, old in zip(moved, members, strict=True))
    return tree if is_same else _trees.rebuild(tree, keys, moved)


def moved(value: Value, *axes: str) -> Value:
    """`hc.mean` along each of the axes in turn, but for those that `value` lacks."""
    for axis in axes:
        if varies(value, axis):
            value = hc.mean(value, axis)
    return value


def in_top_cell(value: Value) -> Value:
    """`value` in the top level, and 0 below it."""
    return hc.where(hc.index("z") == hc.end - 1, value, 0)
