"""`Forcing`: the base of parts that take data, which may change in space and time."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

import halocline as hc

from .. import _units, _xarray
from .._memory import to_host
from .._mpi import together
from .._warn import warn
from ._data_sets import is_data
from ._domain import Value
from ._members import as_field, check_place, naming
from ._parts import Part, Terms, starting
from ._ranks import comm_of, comm_of_grid, from_each
from ._regrid import Source
from ._series import Series

if TYPE_CHECKING:
    from ._model import Model


def convert(model: Model, source: Any, at: str, units: str | None) -> Any:
    domain = model.domain
    with together(comm_of_grid(domain.grid)):
        if source is None:
            raise hc.ArgumentError("it needs a value, not None")
        data = Source(domain, source, None, at) if is_data(source) else None
    if data is not None:
        _xarray.check_units(data.array, units)
        if data.records is None:
            with together(comm_of_grid(domain.grid)):
                data.warn_if_short()
                values = data.for_set()
            return as_field(model, values, at)
        source = Series(domain, source, at=at)
    elif isinstance(source, Series) and source._source.data is not None:
        _xarray.check_units(source._source.data, units)
    elif isinstance(source, hc.Field):
        _units.check(source.attrs.get("units"), units)
    if not isinstance(source, hc.Field | Series):
        return as_field(model, source, at)
    # A stress at centres is interpolated to the faces.
    check_place(model, source, at, or_centres="f" in at)
    return starting(source, model.start)


class Forcing(Part):
    """The base of parts whose members may change in space and in time.

    Such a member is a number, an array, a function of position, a DataArray, a field
    or a `Series`.
    """

    __module__ = "halocline.ocean"

    def converted(self, model: Model, **members: tuple[str, str | None]) -> Any:
        """For `bind`: a copy whose `members` are numbers, fields or series.

        Each is named with its location, and with its units or None.
        """
        changes = {}
        for name, (at, units) in members.items():
            with naming(self, name):
                changes[name] = convert(model, getattr(self, name), at, units)
        part: Any = self
        return dataclasses.replace(part, **changes)

    @staticmethod
    def value(member: Any, terms: Terms) -> Value:
        """For `add`: what a converted member is in this step."""
        return member(terms.time) if isinstance(member, Series) else member


def check_sign(part: Part, name: str) -> None:
    member = getattr(part, name)
    member = member._records if isinstance(member, Series) else member
    if member is None:
        return
    values, comm = member, None
    if isinstance(member, hc.Field):
        values, comm = to_host(member.interior), comm_of([member])
    least = min(from_each(comm, np.nanmin(values, initial=0)))
    if least < 0:
        raise hc.ArgumentError(
            f"{name} of {type(part).__name__} cannot be negative, but it reaches "
            f"{least:g}"
        )


def check_downward(part: Part, name: str) -> None:
    member = getattr(part, name)
    data = member._source.data if isinstance(member, Series) else member
    attrs = getattr(data, "attrs", {})
    words = str(attrs.get("standard_name")).split("_")
    if attrs.get("positive") == "up" or {"upward", "upwelling"} & set(words):
        warn(
            f"{name} of {type(part).__name__} counts what enters the ocean, but the "
            "data's attributes say that they point upward; negate them, and drop their "
            "attributes positive and standard_name"
        )
