"""The weights that carry a data set's values along one axis onto a grid's points."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _placing, _units, _xarray
from .._optional import require
from ._sphere import Floats

# Positions closer than this share of a cell are one point, rounded differently.
_SAME = 2e-3


def _edges_between(points: Floats) -> Floats:
    padded = np.pad(points, 1, "reflect", reflect_type="odd")
    return (padded[:-1] + padded[1:]) / 2


def _inside(positions: Floats, faces: Floats) -> float:
    """How much of the grid's length the positions span; negative if they miss it."""
    return float(min(positions.max(), faces[-1]) - max(positions.min(), faces[0]))


def _vertical(coordinate: Any, values: Floats, faces: Floats) -> tuple[float, float]:
    """The sign and the offset that make heights of a vertical coordinate."""
    top = faces[-1]
    positive = str(coordinate.attrs.get("positive", "")).strip().lower()
    if positive == "down":
        return -1, top
    if values.max() <= 0 and (_placing._is_depth(coordinate) or faces[0] >= 0):
        return 1, top
    if positive == "up":
        return 1, 0
    if _placing._is_depth(coordinate):
        return -1, top
    as_heights, as_depths = _inside(values, faces), _inside(top - values, faces)
    if min(as_heights, as_depths) <= 0:
        return (1, 0) if as_heights > as_depths else (-1, top)
    if re.fullmatch(_placing._HEIGHTS, str(coordinate.name), re.I):
        return 1, 0
    raise hc.ArgumentError(
        f"the coordinate {coordinate.name!r} fits the grid both as heights and as "
        "depths; set its attribute 'positive' to 'up' or 'down'"
    )


class Line:
    """One axis of a grid at one location, and the same axis of a data set.

    Attributes:
        name, attrs, points: The grid's dimension, as `Field.to_xarray` gives it.
        low, high: The sides of the cell around each of `points`.
        order: The data's indices from the lowest position to the highest.
        positions, edges: Of the data's points and cells, in that order.
        period: The length after which the data repeat, or None.
        matrix: The weight of each of `positions` in each of `points`.
        is_beyond: Which of `points` lie more than a cell of the data outside them.
    """

    edges: Floats

    def __init__(
        self, grid: hc.Grid, axis: str, at: str, coordinate: Any, bounds: Any = None
    ) -> None:
        field = grid.field(at, axis)
        ((self.name, (self.points, self.attrs)),) = _xarray.coordinates(field).items()
        self.axis, self._units = axis, _units.spelling(self.attrs["units"])
        faces = grid.coordinates(axis, "f")
        widths = np.diff(faces)
        if at == "f":
            widths = np.convolve(np.pad(widths, 1, "edge"), [0.5, 0.5], "valid")
        half = widths[: len(self.points)] / 2
        self.low, self.high = self.points - half, self.points + half

        scale = _placing._Ruler(field, grid, axis).scale(coordinate)
        values = np.asarray(coordinate.values)
        if scale is None:
            raise hc.ArgumentError(
                f"the coordinate {coordinate.name!r} is in "
                f"{coordinate.attrs.get('units', 'degrees')}, but the grid's {axis} is "
                f"in {self._units}"
            )
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise hc.ArgumentError(
                f"the coordinate {coordinate.name!r} must hold finite positions"
            )
        values = values.astype(np.float64)
        sign, offset = 1.0, 0.0
        if axis == "z":
            sign, offset = _vertical(coordinate, scale * values, faces)
        self._arrange(offset + sign * scale * values, coordinate.name)
        if bounds is not None:
            self._take_edges(sign * scale * (bounds - values[:, None]))
        if self._units == "degrees_north":
            self.edges = np.clip(self.edges, -90, 90)
        if self._units == "degrees_east":
            # Each of the grid's points is taken on the turn that is nearest the data.
            turns = np.round((self.points - self.edges[[0, -1]].mean()) / 360)
            self.low, self.high = self.low - 360 * turns, self.high - 360 * turns
        elif grid.topology[grid.axes.index(axis)] == "periodic":
            self._close(faces[-1] - faces[0])
        self._weigh(coordinate)

    def _arrange(self, values: Floats, name: object) -> None:
        self.period: float | None = None
        if len(np.unique(values)) < len(values):
            raise hc.ArgumentError(f"the coordinate {name!r} repeats a position")
        self.order = np.argsort(values)
        self.positions = values[self.order]
        if self._units == "degrees_east":
            # A meridian may be there twice, and a region may straddle the date line.
            once = np.ptp(self.positions) * _SAME / len(values)
            self.order = self.order[self.positions < self.positions[0] + 360 - once]
            east = values[self.order]
            gaps = np.diff(east, append=east[0] + 360)
            if len(east) > 2 and gaps.max() > 1.5 * np.sort(gaps)[-2]:
                first = (gaps.argmax() + 1) % len(east)
                east = np.append(east[first:], east[:first] + 360)
                self.order = np.roll(self.order, -first)
            self.positions = east
        self.edges = _edges_between(self.positions)
        if self._units == "degrees_east":
            self._close(360)

    def _close(self, period: float) -> None:
        """Joins the data's ends, if they go all the way round."""
        gap = self.positions[0] + period - self.positions[-1]
        if 0 < gap <= 1.5 * np.diff(self.positions).max(initial=0):
            self.period = period
            self.edges[[0, -1]] = self.positions[[0, -1]] + [-gap / 2, gap / 2]

    def _take_edges(self, offsets: Floats) -> None:
        """Takes the file's own cell sides, given as offsets from the points."""
        sides = np.sort(offsets[self.order], axis=1) + self.positions[:, None]
        edges = np.append(sides[:, 0], sides[-1, 1])
        if (np.diff(edges) > 0).all() and np.abs(offsets).max() < 2 * np.ptp(
            self.edges
        ):
            self.edges = edges

    def unrolled(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Indices, positions and edges, with a turn more on each side if they wrap."""
        indices = np.arange(len(self.order))
        if self.period is None:
            return indices, self.positions, self.edges
        turns = self.period * np.array([[-1], [0], [1]])
        edges = np.append(self.edges[:-1] + turns, self.edges[-1] + self.period)
        return np.tile(indices, 3), (self.positions + turns).ravel(), edges

    def _weigh(self, coordinate: Any) -> None:
        indices, positions, edges = self.unrolled()
        widths, middles = np.diff(edges), (self.low + self.high) / 2
        self.is_beyond = (self.high < edges[0] - widths[0]) | (
            self.low > edges[-1] + widths[-1]
        )
        if ((self.high <= edges[0]) | (self.low >= edges[-1])).all():
            first, last = coordinate.values[[0, -1]]
            raise hc.ArgumentError(
                f"the coordinate {coordinate.name!r} ({first:g} to {last:g}) lies "
                f"outside the grid's {self.axis} ({self.points[0]:g} to "
                f"{self.points[-1]:g} {self._units})"
            )
        places = np.interp(middles, positions, np.arange(len(positions)))
        nearest = np.rint(places).astype(np.intp)
        are_the_same = (np.diff(nearest) % len(self.order) == 1).all() and (
            np.abs(positions[nearest] - middles) < _SAME * (self.high - self.low)
        ).all()
        are_the_same &= len(middles) > 1
        # Equal steps of the sine of latitude hold equal areas.
        is_latitude = self._units == "degrees_north"

        rows: list[Any] = []
        columns: list[Any] = []
        weights: list[Any] = []
        for row, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            first = max(np.searchsorted(edges, low, "right") - 1, 0)
            sides = np.clip(edges[first : np.searchsorted(edges, high) + 1], low, high)
            if are_the_same:
                first, shares = nearest[row], np.ones(1)
            elif np.ptp(sides) == 0 and self.axis != "z":
                continue
            elif high - low > (1 + _SAME) * widths[nearest[row]] and np.ptp(sides):
                shares = np.diff(np.sin(np.radians(sides)) if is_latitude else sides)
            else:
                first = min(int(places[row]), len(positions) - 2)
                shares = np.array([first + 1 - places[row], places[row] - first])
            # Rounding must not make a neighbour count where it alone has a value.
            (used,) = np.nonzero(shares > 1e-9 * shares.sum())
            rows += [row] * len(used)
            columns += [*indices[first + used]]
            weights += [*shares[used] / shares[used].sum()]
        shape = len(self.points), len(self.order)
        self.matrix = require("scipy.sparse").csr_array(
            (weights, (rows, columns)), shape
        )
