"""`Section`: the faces that a line across the ocean runs along."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import halocline as hc

from .._rules import is_number
from ._crossings import crossed_faces
from ._domain import Domain, grid_of

_Corner = tuple[int, int]


class _Faces:
    """Numbers the faces across one axis, and goes on counting round a periodic one."""

    def __init__(self, grid: hc.Grid, axis: str) -> None:
        index = grid.axes.index(axis)
        self.axis, self.cells = axis, grid.size[index]
        self.faces = grid.coordinates(axis, "f")
        self.wraps = grid.topology[index] == "periodic"
        self._is_longitude = grid.units[index] == "degrees_east"

    def nearest(self, position: Any, clip: bool = False) -> int:
        if not is_number(position) or not math.isfinite(position):
            raise hc.ArgumentError(f"{self.axis} is a position, not {position!r}")
        low, high = self.faces[[0, -1]]
        place = position
        if self._is_longitude and not low <= place <= high:
            place -= 360 * round((place - (low + high) / 2) / 360)
        if self.wraps and not low <= place <= high:
            place = low + (place - low) % (high - low)
        slack = 1e-9 * (high - low)
        if not clip and not low - slack <= place <= high + slack:
            raise hc.ArgumentError(
                f"{self.axis} = {position:g} lies outside the grid, which runs from "
                f"{low:g} to {high:g}"
            )
        return int(np.abs(self.faces - place).argmin())

    def span(self, ends: Any) -> tuple[int, int]:
        """From the first end to the second, in the direction of the axis."""
        if ends is None:
            return 0, self.cells
        if np.shape(ends) != (2,):
            raise hc.ArgumentError(f"{self.axis} is a pair of ends, not {ends!r}")
        first, last = (self.nearest(end, clip=True) for end in ends)
        if not self.wraps:
            return min(first, last), max(first, last)
        if ends[1] - ends[0] >= np.ptp(self.faces) * (1 - 1e-9):
            return 0, self.cells
        return first, first + (last - first) % self.cells

    def path(self, positions: Any) -> list[int]:
        """Each leg takes the shorter way round."""
        numbers = [self.nearest(position) for position in positions]
        if self.wraps:
            return list(np.unwrap(numbers, period=self.cells).astype(int))
        return numbers


def _check_line(x: Any, y: Any, path: Any) -> None:
    if path is not None and x is None and y is None:
        if np.ndim(path) != 2 or np.shape(path)[1] != 2 or len(path) < 2:
            raise hc.ArgumentError(f"path is two points (x, y) or more, not {path!r}")
    elif path is not None or is_number(x) == is_number(y):
        raise hc.ArgumentError(
            "a section is given as x=position with y=(south, north), as y=position "
            "with x=(west, east), or as path=[(x, y), ...]"
        )


def _corners(grid: hc.Grid, x: Any, y: Any, path: Any) -> list[_Corner]:
    """The corners that the section passes, with the positive side on its right."""
    along_x, along_y = _Faces(grid, "x"), _Faces(grid, "y")
    if path is not None:
        xs, ys = zip(*path, strict=True)
        return list(zip(along_x.path(xs), along_y.path(ys), strict=True))
    if is_number(x):
        return [(along_x.nearest(x), j) for j in along_y.span(y)]
    return [(i, along_y.nearest(y)) for i in reversed(along_x.span(x))]


def _mark_staircase(on_x: Any, on_y: Any, corners: list[_Corner]) -> None:
    """Adds the sign of a flow through each face between the corners."""
    if len(set(corners)) < 2:
        raise hc.ArgumentError(
            "the section has no length: its ends are at one corner of the grid"
        )
    for (i, j), end in itertools.pairwise(corners):
        east, north = end[0] - i, end[1] - j
        # A staircase: each step is taken when the straight line is halfway there.
        steps = [((n + 0.5) / abs(east), "x") for n in range(abs(east))]
        steps += [((n + 0.5) / abs(north), "y") for n in range(abs(north))]
        # The way back takes the same faces.
        steps.sort(key=lambda step: (step[0], (step[1] == "x") == (east > 0)))
        for _, axis in steps:
            if axis == "x":
                cell, i = i - (east < 0), i + np.sign(east)
                on_y[cell % len(on_y), j % on_y.shape[1]] -= np.sign(east)
            else:
                cell, j = j - (north < 0), j + np.sign(north)
                on_x[i % len(on_x), cell % on_x.shape[1]] += np.sign(north)


@dataclass(init=False, repr=False, eq=False)
class Section:
    """A line along the nearest faces of the cells, for `transport`.

    Make it outside a stencil, and pass it as an argument. On a curvilinear domain, x
    and y are a longitude and a latitude, and a path's legs are arcs of great circles.

    Args:
        x, y: A position along one, and along the other a pair of ends or None for the
            whole grid. A flow towards the east or the north counts as positive.
        path: Instead, points (x, y). A flow to the right of the way from the first to
            the last counts as positive.
        depths: Only the levels whose centres lie from the first to the second count.
    """

    __module__ = "halocline.ocean"

    # 1 or -1 on the faces of the section, and 0 elsewhere.
    _across_x: hc.Field
    _across_y: hc.Field
    _depths: tuple[float, float] | None

    def __init__(
        self,
        domain: Domain,
        *,
        x: Any = None,
        y: Any = None,
        path: Any = None,
        depths: tuple[float, float] | None = None,
    ) -> None:
        grid = grid_of(domain, "Section")
        self._depths = None
        if depths is not None:
            is_pair = np.shape(depths) == (2,) and all(map(is_number, depths))
            if not is_pair or not 0 <= depths[0] < depths[1] or "z" not in domain.axes:
                raise hc.ArgumentError(
                    "depths is an upper and a lower depth, positive down, on a domain "
                    f"with z; it is not {depths!r}"
                )
            self._depths = float(depths[0]), float(depths[1])
        self._across_x, self._across_y = domain.field("fc"), domain.field("cf")
        _check_line(x, y, path)
        if domain._mesh is None:
            on_x, on_y = np.zeros(self._across_x.shape), np.zeros(self._across_y.shape)
            _mark_staircase(on_x, on_y, _corners(grid, x, y, path))
        else:
            on_x, on_y = crossed_faces(domain._mesh, x, y, path)
        self._across_x.set(on_x)
        self._across_y.set(on_y)
