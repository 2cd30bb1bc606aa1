"""Warns of a boundary rule that an operator overrides, since it keeps walls closed."""

from collections.abc import Mapping
from dataclasses import dataclass

import halocline as hc

from .._options import Sides
from .._rules import Rule, is_number
from .._trace.preconditions import before_each_call
from ._domain import Domain, Value, location
from ._inspection import fields_in

_KINDS = {"value": hc.Value, "gradient": hc.Gradient}
_SIDES = ("low", "high")
# For an operator that has no use for a value or a slope beside a wall.
ANY = tuple(_KINDS)


@dataclass(frozen=True)
class _Wall:
    """The test of one field's rules along one bounded axis."""

    name: str
    axis: str
    # The kinds of rule that the operator keeps to: with any data, and with 0 alone.
    always: tuple[type[Rule], ...]
    at_zero: tuple[type[Rule], ...]
    instead: str

    def __call__(self, boundary: Mapping[str, Sides] | None) -> Warning | None:
        # A bare array may stand for a field that another argument describes.
        rules = (boundary or {}).get(self.axis, (None, None))
        for side, rule in zip(_SIDES, rules, strict=True):
            if rule is None or isinstance(rule, self.always):
                continue
            if isinstance(rule, self.at_zero):
                datum = getattr(rule, "gradient", getattr(rule, "value", None))
                if is_number(datum) and datum == 0:
                    continue
            return UserWarning(
                f"the rule hc.{type(rule).__name__} on the {side} side of {self.axis} "
                f"of {self.name!r} is ignored here: {self.instead}"
            )
        return None


def check_walls(
    domain: Domain,
    value: Value,
    at: str,
    axes: str = "xy",
    *,
    always: tuple[str, ...] = (),
    at_zero: tuple[str, ...] = ("gradient",),
    instead: str = "the ocean library lets nothing cross a wall",
) -> None:
    """Tests, at each call, the rules along `axes` of the fields that make up `value`.

    A field on the walls themselves must be 0 there. One at centres may have the kinds
    of rule in `always`, and those in `at_zero` if their datum is 0.
    """
    places = dict(zip("xyz", location(at), strict=True))
    for parameter in fields_in(value):
        form = parameter.form
        assert form
        found = dict(zip(form.axes, form.at, strict=True))
        # The others are coefficients, such as a metric term.
        if not {"x", "y"} <= set(found):
            continue
        if any(letter not in ("-", places[axis]) for axis, letter in found.items()):
            continue
        for axis, rules in zip(form.axes, form.rules, strict=True):
            kinds = ((), ("value",)) if places[axis] == "f" else (always, at_zero)
            harmless = set(rules) <= {"none", *kinds[0]}
            if axis in axes and axis in domain._bounded and not harmless:
                types = [tuple(_KINDS[kind] for kind in each) for each in kinds]
                test = _Wall(parameter.name, axis, types[0], types[1], instead)
                before_each_call(test, parameter)


def check_flow(domain: Domain, u: Value, v: Value, w: Value = None) -> None:
    """Tests that a velocity's rules send nothing through a wall."""
    check_walls(domain, u, "fc", always=ANY)
    check_walls(domain, v, "cf", always=ANY)
    if w is not None:
        check_walls(domain, w, "ccf", "z")
