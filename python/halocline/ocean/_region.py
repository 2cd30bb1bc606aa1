"""The `region` of an output: the cells that it takes along each axis."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import halocline as hc

from .._options import BATCH


def _is_index(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _cells(axis: str, given: Any, count: int) -> slice:
    side = slice(given, given + 1 or None) if _is_index(given) else given
    if (
        not isinstance(side, slice)
        or side.step not in (None, 1)
        or not all(end is None or _is_index(end) for end in (side.start, side.stop))
    ):
        raise hc.ArgumentError(
            f"the region along {axis} is a cell's index or a slice of them, with no "
            f"step, such as slice(10, 20), not {given!r}"
        )
    start, stop, _ = side.indices(count)
    ends = (end for end in (side.start, side.stop) if end is not None)
    if start >= stop or any(abs(end) > count for end in ends):
        raise hc.ArgumentError(
            f"the region along {axis} is {given!r}, which is empty or reaches past "
            f"the {count} cells there; one that runs round a periodic axis needs an "
            "output for each side"
        )
    return slice(start, stop)


class Region:
    def __init__(self, given: Any, fields: Mapping[str, hc.Field]) -> None:
        axes = {axis for field in fields.values() for axis in field.axes}
        if given is not None and not (isinstance(given, Mapping) and {*given} <= axes):
            raise hc.ArgumentError(
                f"region maps some of the fields' axes, {sorted(axes)}, to cells, as "
                f"in {{'x': slice(10, 20), 'z': -1}}, and is not {given!r}"
            )
        self._given = dict(given or {})

    def side(self, axis: str, at: str, cells: int, points: int) -> slice:
        """The points of an axis that are taken: the cells, or all their faces."""
        if axis not in self._given:
            return slice(0, points)
        side = _cells(axis, self._given[axis], cells)
        return slice(side.start, min(side.stop + (at == "f"), points))

    def window(self, field: hc.Field) -> dict[str, slice]:
        window = {}
        for axis, at, points in zip(field.axes, field.at, field.shape, strict=True):
            if field.grid is None or axis == BATCH:
                window[axis] = self.side(axis, "c", points, points)
            else:
                cells = field.grid.size[field.grid.axes.index(axis)]
                window[axis] = self.side(axis, at, cells, points)
        return window
