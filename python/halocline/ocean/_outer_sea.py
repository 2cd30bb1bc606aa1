"""Brings the outer sea's data onto the grid, and checks that they cover the sides."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _xarray
from .._mpi import together
from ._data_sets import is_data
from ._domain import Domain, is_curvilinear
from ._forcing_data import convert
from ._members import as_field, check_place
from ._ranks import comm_of_grid
from ._regrid import Source
from ._series import Series, times_of
from ._sides import distance

if TYPE_CHECKING:
    from ._model import Model


class Need(NamedTuple):
    """Data are read in the outermost `cells` of the `sides`.

    With `fill`, water there may lie where the data have land.
    """

    sides: tuple[str, ...]
    cells: int
    fill: bool


class _Checked:
    """The records of a data set on the grid, each checked as it is read."""

    def __init__(self, domain: Domain, data: Source, need: Need, is_flow: bool) -> None:
        self._data, self._need, self._is_flow = data, need, is_flow
        self._field = field = domain.field(data.at)
        self._shape, self._share = field.shape, field.share
        self._wet = domain.wet_share(field) > 0
        self._check_extent(domain)

    def _own(self, values: NDArray[Any]) -> NDArray[Any]:
        """This rank's share of values by x, y and any z."""
        values = values.reshape(values.shape + (1,) * (len(self._shape) - values.ndim))
        return np.broadcast_to(values, self._shape)[self._share]

    def _refuse(self, faulty: NDArray[np.bool], message: str) -> None:
        for name in self._need.sides:
            near = self._own(distance(self._shape, [name]) < self._need.cells)
            if (found := faulty & near & self._wet).any():
                gaps = _xarray.describe_gaps(self._field, found)
                raise hc.ArgumentError(message.format(side=name, gaps=gaps))

    def _check_extent(self, domain: Domain) -> None:
        data = self._data
        others = data.records, data._dimensions.get("z")
        level = data.array.isel({name: 0 for name in others if name}, drop=True)
        ones = level.copy(data=np.ones(level.shape))
        ones.attrs, ones.encoding = {}, {}
        reached = Source(domain, ones, None, data.at[:2]).values(fill=False)
        self._refuse(
            self._own(np.isnan(reached)),
            "the data do not cover the {side} side: {gaps}",
        )
        if "z" in data.axes and not self._need.fill:
            self._refuse(
                self._own(data.lines["z"].is_beyond[None, None]),
                "the data's levels do not cover the {side} side: {gaps}; fill=True "
                "takes the nearest level",
            )

    def __len__(self) -> int:
        return self._data.count

    def __getitem__(self, record: int) -> Callable[..., NDArray[np.float64]]:
        """A function, since `set` takes one to give this rank's share alone."""
        values = self._data.values(record, fill=False, own=True)
        gaps = np.isnan(values)
        if not self._need.fill:
            holes = gaps
            if gaps.ndim > 2:
                # Two floors never agree, so a column of the data may end early.
                known_below = np.logical_or.accumulate(~gaps, axis=2)
                holes = gaps & (known_below | gaps.all(axis=2, keepdims=True))
            self._refuse(
                holes,
                "in the water of the {side} side, {gaps}; if the data have land there, "
                "pass fill=True",
            )
        if self._is_flow:
            # Nothing flows through the data's land.
            values = np.where(gaps, 0, values)
        elif gaps.any():
            values = self._data.values(record, own=True)
        return lambda *_: values


def place(domain: Domain, at: str) -> str:
    """Where data for `at` lie. A vector that is to be turned lies at centres."""
    return at.replace("f", "c") if is_curvilinear(domain) else at


def outer_value(
    model: Model,
    source: Any,
    at: str,
    units: str | None,
    need: Need,
    variable: str | None = None,
) -> Any:
    """What `Forcing.converted` makes of a member, with the checks that a side needs."""
    domain, at = model.domain, place(model.domain, at)
    if not is_data(source):
        value = convert(model, source, at, units)
        if isinstance(value, hc.Field | Series):
            check_place(model, value, at)
        return value
    with together(comm_of_grid(domain.grid)):
        data = Source(domain, source, variable, at)
        _xarray.check_units(data.array, units)
        records = _Checked(domain, data, need, is_flow=units == "m s-1")
        steady = records[0] if data.records is None else None
    if steady is not None:
        return as_field(model, steady, at)
    return Series(domain, records, times=times_of(data), at=at)
