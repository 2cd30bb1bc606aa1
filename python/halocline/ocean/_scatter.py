"""The weights that carry data from parallels and meridians onto a curvilinear grid.

Each cell takes the mean of the data's linear interpolant, at about as many points as
the data have in it. So coarser data are only interpolated, to the cell's own point.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._optional import require
from . import _sphere
from ._lengths import DEGREES
from ._mesh import Mesh
from ._sphere import Floats
from ._weights import Line

# The most points along each side of a cell, and the most that are in hand at once.
_MOST_POINTS, _BATCH = 16, 2**18
# East turns through a cell that lies within this many of its own widths of the North
# or the South Pole, so a mean of a vector's components there would be too short.
_NEAR_POLE = 2.5


@functools.cache
def globe() -> hc.Grid:
    """A grid of one cell, against which a `Line` reads longitudes or latitudes."""
    faces = {"x": [0, 360], "y": [-90, 90]}
    return hc.Grid((1, 1), topology=("periodic", "bounded"), faces=faces, units=DEGREES)


def _blend(columns: int, rows: int) -> Floats:
    """The weights of a cell's four corners, in points that are spread evenly in it."""
    s, t = np.meshgrid(
        *((np.arange(n) + 0.5) / n for n in (columns, rows)), indexing="ij"
    )
    blend = [(1 - s) * (1 - t), s * (1 - t), s * t, (1 - s) * t]
    return np.stack(blend, -1).reshape(-1, 4)


class _Axis:
    """The data's longitudes or latitudes. Without a `line`, they lack that axis."""

    def __init__(self, line: Line | None) -> None:
        self._line, self.count, self.step = line, 1, np.inf
        if line is not None:
            self._indices, self._positions, self._edges = line.unrolled()
            self.count = len(line.order)
            self.step = float(np.median(np.diff(line.positions)))

    def _turned(self, values: Floats) -> Floats:
        assert self._line
        if self._line.axis == "y":
            return values
        return _sphere.near(values, self._line.edges[[0, -1]].mean())

    def outside(self, values: Floats) -> Floats:
        """How far beyond the data's cells each value lies, in their widths."""
        if self._line is None:
            return np.zeros_like(values)
        values = self._turned(values)
        beyond = np.maximum(self._edges[0] - values, values - self._edges[-1])
        return np.asarray(beyond / self.step)

    def neighbours(self, values: Floats) -> list[tuple[NDArray[np.intp], Floats]]:
        """The places in the data's order that each value lies between, and weights."""
        if self._line is None:
            return [(np.zeros(values.shape, np.intp), np.ones_like(values))]
        last = len(self._positions) - 1
        place = np.interp(self._turned(values), self._positions, np.arange(last + 1))
        first = np.minimum(place.astype(np.intp), last - 1)
        return [
            (self._indices[first], first + 1 - place),
            (self._indices[first + 1], place - first),
        ]


class Scatter:
    """The weights of the data in the points at one location.

    Attributes:
        places: By axis, the places in each line's order that have any weight.
        is_beyond: By x and y, which points lie more than a data's cell outside them.
    """

    def __init__(
        self,
        mesh: Mesh,
        at: str,
        lines: Mapping[str, Line],
        subject: str,
        means_at_poles: bool,
    ) -> None:
        self._mesh, self._at = mesh, at
        self._x, self._y = _Axis(lines.get("x")), _Axis(lines.get("y"))
        longitude, latitude = mesh.positions(at)
        self.is_beyond = self._outside(longitude, latitude) > 1
        self._batches = list(self._weigh(means_at_poles))
        is_used = np.zeros((self._y.count, self._x.count), bool)
        for _, matrix in self._batches:
            is_used.flat[matrix.indices] = True
        if not is_used.any():
            raise hc.ArgumentError(
                f"no value of {subject} lies on the grid, whose longitudes run from "
                f"{longitude.min():g} to {longitude.max():g}, and latitudes from "
                f"{latitude.min():g} to {latitude.max():g}"
            )
        # Only the rows and columns of the data that count are ever read.
        rows, columns = (np.flatnonzero(is_used.any(axis=other)) for other in (1, 0))
        self._used = {"x": columns, "y": rows}
        self.places = {axis: self._used[axis] for axis in "xy" if axis in lines}
        for n, (cells, matrix) in enumerate(self._batches):
            row, column = np.divmod(matrix.indices, self._x.count)
            places = rows.searchsorted(row) * len(columns) + columns.searchsorted(
                column
            )
            shape = len(cells), len(rows) * len(columns)
            parts = matrix.data.copy(), places, matrix.indptr
            self._batches[n] = cells, require("scipy.sparse").csr_array(parts, shape)

    def _outside(self, longitude: Floats, latitude: Floats) -> Floats:
        return np.maximum(self._x.outside(longitude), self._y.outside(latitude))

    def _counts(self, di: int, dj: int) -> NDArray[np.intp]:
        """How many of the data's cells lie across each cell, in one direction."""
        i, j = self._mesh.indices(self._at)
        low, high = (self._mesh.degrees_at(i + n * di, j + n * dj) for n in (-1, 1))
        cells = np.maximum(
            np.abs(_sphere.near(high[0] - low[0], 0)) / self._x.step,
            np.abs(high[1] - low[1]) / self._y.step,
        )
        return np.ceil(cells - 0.05).clip(1, _MOST_POINTS).astype(np.intp)

    def _samples(self, cells: Any, columns: int, rows: int) -> tuple[Floats, ...]:
        """By cell, the longitudes and latitudes of points in it, and their areas."""
        mesh, shape = self._mesh, self.is_beyond.shape
        i, j = (
            each.ravel()[own]
            for each, own in zip(
                mesh.indices(self._at), np.unravel_index(cells, shape), strict=True
            )
        )
        if columns == rows == 1:
            return *mesh.degrees_at(i[:, None], j[:, None]), np.ones((len(i), 1))
        corners, blend = _sphere.vectors(*mesh.corners_at(i, j)), _blend(columns, rows)
        ahead, behind = (np.roll(corners, n, 1) - corners for n in (-1, 1))
        areas = _sphere.size(np.cross(ahead, behind)) + np.finfo(float).tiny ** 0.5
        return *_sphere.degrees(blend @ corners), areas @ blend.T

    def _weigh(self, means_at_poles: bool) -> Iterator[tuple[Any, Any]]:
        """Batches of cells, each with its rows of the matrix."""
        counts = np.stack([self._counts(1, 0), self._counts(0, 1)], -1)
        if not means_at_poles:
            to_pole = 90 - np.abs(self._mesh.positions(self._at)[1])
            counts[to_pole < _NEAR_POLE * self._mesh.widths(self._at)] = 1
        kinds = (counts @ [_MOST_POINTS + 1, 1]).ravel()
        for kind in np.unique(kinds):
            (alike,) = np.nonzero(kinds == kind)
            columns, rows = divmod(int(kind), _MOST_POINTS + 1)
            for cells in np.array_split(
                alike, 1 + len(alike) * columns * rows // _BATCH
            ):
                yield cells, self._rows(*self._samples(cells, columns, rows))

    def _rows(self, longitude: Floats, latitude: Floats, areas: Floats) -> Any:
        areas = areas * (self._outside(longitude, latitude) <= 0)
        areas /= np.maximum(areas.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        along_x = self._x.neighbours(longitude)
        terms = [
            (row * self._x.count + column, on_row * on_column)
            for row, on_row in self._y.neighbours(latitude)
            for column, on_column in along_x
        ]
        places, shares = (np.stack(each, -1) for each in zip(*terms, strict=True))
        weights = shares * areas[..., None]
        # Rounding must not make a neighbour count where it alone has a value.
        counts = (shares > 1e-9) & (weights > 0)
        return require("scipy.sparse").csr_array(
            (weights[counts], (np.nonzero(counts)[0], places[counts])),
            (len(areas), self._y.count * self._x.count),
        )

    def spread(self, level: Floats) -> Floats:
        """From values by y and x at `places`, their weighted sums by y and x."""
        result, values = np.empty(self.is_beyond.shape), level.ravel()
        for cells, matrix in self._batches:
            result.flat[cells] = matrix @ values
        return result.T

    def picture(self, values: NDArray[Any]) -> tuple[NDArray[Any], int]:
        """The nearest of `values`, by x and y, at n by n points in each cell; and n.

        Its rows go on for two cells beyond a fold.
        """
        mesh, step = self._mesh, min(self._x.step, self._y.step)
        count = int(np.clip(1.5 * np.median(mesh.widths("cc")) / step, 1, _MOST_POINTS))
        blend, i, strips = _blend(count, count), mesh.indices("cc")[0][:, 0], []
        for row in range(mesh.size[1] + 2 * mesh.is_folded):
            corners = _sphere.vectors(*mesh.corners_at(i, np.array(2 * row + 1)))
            places = []
            for name, axis, where in zip(
                "xy", (self._x, self._y), _sphere.degrees(blend @ corners), strict=True
            ):
                (low, weight), (high, _) = axis.neighbours(where)
                used, nearest = self._used[name], np.where(weight > 0.5, low, high)
                places.append(np.searchsorted(used, nearest).clip(max=len(used) - 1))
            strips.append(values[tuple(places)].reshape(-1, count))
        return np.concatenate(strips, axis=1), count
