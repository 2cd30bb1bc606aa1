"""Checks what a `Model` is given, and makes its own copies of the parts."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import halocline as hc

from .._options import check_seconds
from ._dynamics import Advection, Rotation
from ._members import is_quantity, positive
from ._parts import Part, starting
from ._times import date_text
from ._tracers import Tracers

if TYPE_CHECKING:
    from ._model import Model

# For each member that holds one part: the class that wraps a plain value, and the
# methods that the model calls.
SLOTS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "rotation": (Rotation, ("force",)),
    "advection": (Advection, ("force", "outflow")),
    "free_surface": (None, ("advance",)),
    "tracers": (Tracers, ("index",)),
}
# The members that hold several, in the order in which they add their terms.
LISTS = ("boundaries", "forcing", "mixing")
_OF_A_BOUNDARY = ("set_faces", "set_rim")


def _check_part(name: str, part: Any, methods: Sequence[str] = ()) -> None:
    if not isinstance(part, Part) or not dataclasses.is_dataclass(part):
        raise hc.ArgumentError(
            f"{name} takes an instance of a dataclass that derives from ocean.Part, "
            f"and not {part!r}"
        )
    for method in methods:
        if not hasattr(part, method):
            raise hc.ArgumentError(
                f"{name} takes a part with the method {method}, which "
                f"{type(part).__name__} lacks"
            )


def _check_listed(name: str, part: Any) -> None:
    """Refuses a part that a list would leave without effect."""
    if name == "boundaries":
        return _check_part(name, part, _OF_A_BOUNDARY)
    _check_part(name, part)
    kind = type(part)
    if all(hasattr(part, method) for method in _OF_A_BOUNDARY):
        raise hc.ArgumentError(
            f"in {name}, {kind.__name__} would open nothing; give it as boundaries="
        )
    is_idle = kind.add is Part.add and kind.ready is Part.ready
    if not is_idle and not isinstance(part, Tracers):
        return
    fits = [s for s, (_, own) in SLOTS.items() if all(hasattr(part, m) for m in own)]
    remedy = f"give it as {fits[-1]}=" if fits else "it has no method add"
    raise hc.ArgumentError(f"in {name}, {kind.__name__} would do nothing; {remedy}")


def _checked_parts(name: str, value: Any) -> Any:
    if name in LISTS:
        parts = value if isinstance(value, list | tuple) else [value]
        parts = () if value is None else tuple(parts)
        for part in parts:
            _check_listed(name, part)
        return parts
    if name == "tracers" and value is None:
        return None
    wrapper, methods = SLOTS[name]
    part = wrapper(value) if wrapper and not isinstance(value, Part) else value
    _check_part(name, part, methods)
    return part


def checked(model: Model, name: str, value: Any) -> Any:
    """The value that `model` is to hold for one of its settings."""
    if name in (*SLOTS, *LISTS):
        return _checked_parts(name, value)
    if name == "start":
        return date_text(value, name)
    if name == "density":
        if callable(value) and not isinstance(value, type):
            return value
        raise hc.ArgumentError(
            "density is a function of T, S and pressure, such as "
            f"ocean.LinearDensity(), and not {value!r}"
        )
    if name == "freezing":
        if value is None or callable(value):
            return value
        if is_quantity(value):
            return float(value)
        raise hc.ArgumentError(
            f"freezing is a temperature, a function of S or None, not {value!r}"
        )
    if name in ("dt", "momentum_dt"):
        value = model.dt if name != "dt" and value is None else value
        check_seconds(name, value)
        value = float(value)
    if name == "momentum_dt" and value > model.dt:
        raise hc.ArgumentError(
            f"momentum_dt cannot be longer than dt, but they are {value:g} s and "
            f"{model.dt:g} s"
        )
    return positive(name, value)


def bind(model: Model, parts: Any, kept: Collection[Part] = ()) -> Any:
    """The model's copy of one part or of a tuple. Those in `kept` are that already."""
    if isinstance(parts, tuple):
        return tuple(bind(model, part, kept) for part in parts)
    if parts is None or any(parts is other for other in kept):
        return parts
    bound = parts.bind(model)
    if not isinstance(bound, Part):
        raise hc.ArgumentError(
            f"bind of {type(parts).__name__} must return the part that the model is "
            f"to keep, and not {bound!r}"
        )
    return starting(bound, model.start)
