"""Warns of a boundary rule that an operator overrides, since it keeps walls closed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import halocline as hc

from .._options import Sides
from .._rules import Rule, is_number
from .._trace.graph import Node, Parameter, current
from .._trace.preconditions import before_each_call
from .._trace.source import Location
from .._trace.values import read
from ._inspection import (
    Closed,
    differenced_in,
    fields_in,
    fields_in_flux,
    is_field,
    new_fields_in,
    open_fields,
    open_sources,
    stored_multiples,
)

if TYPE_CHECKING:
    from ._domain import Domain, Value

_KINDS = {"value": hc.Value, "gradient": hc.Gradient}
_SIDES = ("low", "high")
# For an operator that has no use for a value or a slope beside a wall.
ANY = tuple(_KINDS)
_CLOSED = "the ocean library lets nothing cross a wall"


def is_zero(rule: Rule | None, *kinds: type[Rule]) -> bool:
    """Whether `rule` is of one of the `kinds`, with the number 0."""
    datum = getattr(rule, "gradient", getattr(rule, "value", None))
    return isinstance(rule, kinds) and is_number(datum) and bool(datum == 0)


@dataclass(frozen=True)
class _Wall:
    """The test of one field's rules along one bounded axis."""

    name: str
    axis: str
    # The kinds of rule that the operator keeps to: with any data, and with 0 alone.
    always: tuple[type[Rule], ...]
    at_zero: tuple[type[Rule], ...]
    instead: str
    # Whether the high side is the domain's fold, and so no wall.
    is_folded: bool

    def __call__(self, boundary: Mapping[str, Sides] | None) -> Warning | None:
        # A bare array may stand for a field that another argument describes.
        rules = (boundary or {}).get(self.axis, (None, None))
        for side, rule in zip(_SIDES, rules[: 2 - self.is_folded], strict=False):
            if rule is None or isinstance(rule, self.always):
                continue
            if is_zero(rule, *self.at_zero):
                continue
            return UserWarning(
                f"the rule hc.{type(rule).__name__} on the {side} side of {self.axis} "
                f"of {self.name!r} is ignored here: {self.instead}"
            )
        return None


def _is_folded(domain: Domain, axis: str) -> bool:
    return axis == "y" and domain._north == "fold"


@dataclass(frozen=True)
class _Component:
    """The test that a field changes its sign across the fold."""

    name: str

    def __call__(self, boundary: Mapping[str, Sides] | None) -> Exception | None:
        fold = (boundary or {}).get("y", (None, None))[1]
        if not isinstance(fold, hc.Fold) or fold.sign == -1:
            return None
        return hc.ArgumentError(
            f"{self.name!r} is a component of a vector here, so it must change its "
            "sign across the fold; make it with domain.field, and not with vector=False"
        )


def check_fold(domain: Domain, value: Value, at: str = "cc") -> None:
    """Refuses a `value` whose fields would see a wall where the domain has its fold.

    At "fc" and "cf", `value` is a component of a vector.
    """
    if domain._north != "fold" or value is None:
        return
    trace = current()
    if is_field(value) and "x" in value.axes and "y" not in value.axes:
        raise trace.error(
            f"{value._storage().name!r} varies along x alone, so it has no one value "
            "on the fold, where x meets its own reverse; give it the axis y too"
        )
    for field in new_fields_in(value, trace.answers.setdefault(check_fold, set())):
        assert field.form
        rules = dict(zip(field.form.axes, field.form.rules, strict=True))
        if "x" in rules and rules.get("y", ("none",))[-1] not in ("fold_f", "none"):
            raise trace.error(
                f"the domain has a fold on the high side of y, but {field.name!r} has "
                "another rule there; make it with domain.field, and keep its rules "
                "along y when you assign its boundary"
            )
    if is_field(value) and at[0] != at[1]:
        before_each_call(_Component(value._storage().name), value._storage())


def _rules(field: Parameter, at: str, axis: str) -> set[str]:
    """The kinds of rule along `axis`, for a field that could be the value at `at`."""
    form = field.form
    assert form
    places = dict(zip("xyz", at.ljust(3, "c"), strict=True))
    found = dict(zip(form.axes, form.at, strict=True))
    # The others are coefficients, such as a metric term.
    if not {"x", "y", axis} <= set(found):
        return set()
    if any(letter not in ("-", places.get(each)) for each, letter in found.items()):
        return set()
    return set(form.rules[form.axes.index(axis)]) - {"none"}


def _check_inflows(
    flux: Node, at: str, axis: str, folds: bool, where: Location
) -> None:
    """Tests the fields in `flux`, and in whatever the stencil stores in those."""
    waiting, seen = [open_fields(flux, axis)], set()
    while waiting:
        for field in waiting.pop():
            if field in seen:
                continue
            seen.add(field)
            waiting.append(open_sources(field, axis))
            if _rules(field, at, axis) - {"gradient"}:
                test = _Wall(
                    field.name, axis, (hc.Gradient,), (hc.Value,), _CLOSED, folds
                )
                before_each_call(test, field, where=where)


def _check_flux(flux: Node, at: str, axis: str, folds: bool) -> None:
    trace = current()
    where = trace.locator.here()
    # A store after this point may feed the next pass of a loop, or the next call.
    trace.afterwards.setdefault(
        (_check_inflows, flux, at, axis),
        lambda: _check_inflows(flux, at, axis, folds, where),
    )
    for field, multiplier in fields_in_flux(flux, axis).items():
        if multiplier is Closed.NO and "gradient" in _rules(field, at, axis):
            test = _Wall(field.name, axis, (hc.Value,), (), _CLOSED, folds)
            before_each_call(test, field)


def check_transports(domain: Domain, thickness: Value, at: str) -> None:
    """Tests what the stencil stores as a multiple of `thickness`, which is 0 on walls.

    Another stencil may take the divergence, and cannot see where a field came from.
    """
    trace, node = current(), read(thickness).node
    where = trace.locator.here()

    def check() -> None:
        for value in stored_multiples(node):
            for axis in axes:
                _check_inflows(value, at, axis, _is_folded(domain, axis), where)

    places = zip("xy", at, strict=False)
    if axes := [a for a, place in places if place == "f" and a in domain._bounded]:
        trace.afterwards.setdefault((check_transports, node), check)


def check_walls(
    domain: Domain,
    value: Value,
    at: str,
    axes: str = "xy",
    *,
    always: tuple[str, ...] = (),
    at_zero: tuple[str, ...] = ("gradient",),
    instead: str = _CLOSED,
) -> None:
    """Tests, at each call, the rules along `axes` of the fields that make up `value`.

    A value on the walls themselves must be 0 there. A field at centres may have the
    kinds of rule in `always`, and those in `at_zero` if their datum is 0.
    """
    types = [tuple(_KINDS[kind] for kind in each) for each in (always, at_zero)]
    for axis, place in zip("xyz", at.ljust(3, "c"), strict=True):
        if axis not in axes or axis not in domain._bounded:
            continue
        if folds := _is_folded(domain, axis):
            check_fold(domain, value, at)
        if place == "f":
            _check_flux(read(value).node, at, axis, folds)
            for centred in differenced_in(value, axis) if axis != "z" else ():
                check_walls(domain, centred, "cc", axis)
            continue
        for field in fields_in(value):
            if _rules(field, at, axis) - set(always):
                test = _Wall(field.name, axis, types[0], types[1], instead, folds)
                before_each_call(test, field)


def check_flow(domain: Domain, u: Value, v: Value, w: Value = None) -> None:
    """Tests that a velocity's rules send nothing through a wall."""
    check_walls(domain, u, "fc", always=ANY)
    check_walls(domain, v, "cf", always=ANY)
    if w is not None:
        check_walls(domain, w, "ccf", "z")
