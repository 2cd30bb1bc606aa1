"""Checks the settings of a model and of its parts, and brings them onto the grid."""

from __future__ import annotations

import contextlib
import enum
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import halocline as hc

from .._rules import is_number
from .._warn import warn
from ._domain import Domain, Pair, Value, with_wall_values
from ._geometry import summarise_mesh
from ._inspection import is_field
from ._lateral import greatest_stable
from ._series import Series

if TYPE_CHECKING:
    from ._model import Model


@contextlib.contextmanager
def naming(part: object, name: str) -> Iterator[None]:
    """Says in a refusal which member it is about."""
    try:
        yield
    except hc.ArgumentError as error:
        raise hc.ArgumentError(f"{name} of {type(part).__name__}: {error}") from None


def is_quantity(value: object) -> bool:
    """Whether `value` is a finite number, and not a truth value."""
    number: Any = value
    is_switch = isinstance(value, bool | np.bool)
    return is_number(value) and not is_switch and math.isfinite(number)


def positive(name: str, value: Any, or_zero: bool = False) -> float:
    """As a Python number, since a NumPy float64 would widen a float32 model."""
    if not is_quantity(value) or value < 0 or (value == 0 and not or_zero):
        kind = "a number of 0 or more" if or_zero else "a positive number"
        raise hc.ArgumentError(f"{name} is {kind}, not {value!r}")
    return float(value)


class _Switch(enum.Enum):
    OFF = False
    ON = True

    def __bool__(self) -> bool:
        return bool(self.value)


def switches(part: object, *names: str) -> dict[str, Any]:
    """These truth values of `part`, as what is compiled in. A bool would be traced."""
    found = {name: getattr(part, name) for name in names}
    for name, value in found.items():
        if not isinstance(value, bool | np.bool | _Switch):
            raise hc.ArgumentError(f"{name} is True or False, not {value!r}")
    return {name: _Switch(bool(value)) for name, value in found.items()}


def check_place(
    model: Model, source: hc.Field | Series, at: str, or_centres: bool = False
) -> None:
    """Refuses what does not lie at `at`. It may lack any of the axes."""
    if isinstance(source, Series):
        grid, found = source._domain.grid, dict(zip("xyz", source.at, strict=False))
    else:
        grid, found = source.grid, dict(zip(source.axes, source.at, strict=True))
        found.pop("n", None)
    if grid not in (model.domain.grid, None):
        raise hc.ArgumentError("it lies on another grid than the model's")
    mesh = source._domain._mesh if isinstance(source, Series) else source._mesh
    is_placed = mesh is not None or isinstance(source, Series)
    if is_placed and summarise_mesh(mesh) != summarise_mesh(model.domain._mesh):
        raise hc.ArgumentError("it lies on other corners than the model's domain")
    wanted, others = dict(zip("xyz", at, strict=False)), "-" + "c" * or_centres
    if any(a not in wanted or found[a] not in wanted[a] + others for a in found):
        raise hc.ArgumentError(
            f"it must lie at {at!r}{' or at centres' * or_centres}, but it lies at "
            f"{''.join(found.values())!r} along {''.join(found)!r}"
        )


def as_field(model: Model, source: Any, at: str) -> Value:
    """A number or a field as it is, and what `Domain.set` takes as a field at `at`."""
    if source is None:
        return None
    if isinstance(source, Series):
        raise hc.ArgumentError(
            "only forcing takes a series; give a field, and change it between calls"
        )
    if isinstance(source, hc.Field):
        check_place(model, source, at)
        return source
    if is_number(source):
        if not is_quantity(source):
            raise hc.ArgumentError(f"it needs a finite value, not {source!r}")
        return float(source)
    field = with_wall_values(model.domain, at)
    model.domain.set(field, source)
    hc.fill_halo(field)
    return field


def filled(member: Value) -> Value:
    """Inside a step. A field may have been changed since the last call."""
    if is_field(member):
        hc.fill_halo(member)
    return member


@hc.stencil
def _range(domain: Domain, value: Value, at: str, dt: Value, biharmonic: Any) -> Pair:
    """Over the water. With `dt`, in shares of what a forward step can take."""
    if dt is not None:
        value = value / greatest_stable(domain, dt, biharmonic)
    value = domain.mask(value, at)
    return hc.min(value), hc.max(value)


def coefficient(model: Model, part: object, name: str, at: str) -> Value:
    """A member of `part` as a number or a field, unless it would unmix."""
    with naming(part, name):
        value = as_field(model, getattr(part, name), at)
        least = most = value
        if isinstance(value, hc.Field):
            least, most = _range(model.domain, value, at, None, None)
        if value is None or not (least >= 0 and most < math.inf):
            found = "is None" if value is None else f"runs from {least:g} to {most:g}"
            raise hc.ArgumentError(
                f"it must be finite and 0 or more wherever there is water, but {found}"
            )
    return value


def warn_if_unstable(
    model: Model, name: str, value: Value, dt: float, biharmonic: Any = None
) -> None:
    """For a coefficient of mixing along the levels, which is stepped forward."""
    _, most = _range(model.domain, value, "ccc", dt, biharmonic)
    if most > 1:
        warn(
            RuntimeWarning(
                f"the {name} reaches {most:.3g} times what a step of {dt:g} s can "
                "take, so short waves may grow; lessen either"
            )
        )
