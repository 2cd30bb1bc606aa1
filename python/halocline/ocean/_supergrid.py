"""The points of a curvilinear grid, as one array with twice its cells along each axis.

That array is the *supergrid*, as in MOM6. Corners have even indices along both axes,
centres have odd ones, and the middles of faces have one of each.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _placing, _units, _xarray
from . import _sphere
from ._sphere import Floats

# Two points are one if they are nearer than this share of their cell's width.
SAME = 0.05
# A face is at a pole if it is shorter than this share of the cell beside it.
POLE = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class GridFile:
    """Another model's grid, with its metrics. `Domain` takes it as `corners`.

    Attributes:
        topology: Of x and y, for `hc.Grid`.
        depth: Of the sea floor by x and y, in metres; None if the file has none.
        z: The heights of the levels' faces from the bottom up, with the surface at 0;
            None if the file has no flat levels.
    """

    __module__ = "halocline.ocean"

    _longitude: Floats
    _latitude: Floats
    # The lengths "x" and "y" and the "area" of the cell around each point, in metres.
    _metrics: Mapping[str, Floats] = field(default_factory=dict)
    topology: tuple[str, str] = ("bounded", "bounded")
    depth: Floats | None = None
    z: Floats | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The number of cells along x and y."""
        return self._latitude.shape[0] // 2, self._latitude.shape[1] // 2

    @property
    def corners(self) -> tuple[Floats, Floats]:
        """The longitudes and the latitudes of the corners, by x and y."""
        return self._longitude[::2, ::2].copy(), self._latitude[::2, ::2].copy()

    def __repr__(self) -> str:
        return f"<grid of {self.size[0]} x {self.size[1]} cells from a file>"


def check_degrees(longitude: Floats, latitude: Floats, subject: str) -> None:
    if not (is_known := np.isfinite(longitude) & np.isfinite(latitude)).all():
        raise hc.ArgumentError(
            f"{subject} must be finite, on land too, but {np.sum(~is_known)} are not"
        )
    if np.abs(latitude).max() > 90 + 1e-4:
        raise hc.ArgumentError(
            f"{subject} are longitudes and then latitudes in degrees, but the "
            f"latitudes run from {latitude.min():g} to {latitude.max():g}"
        )


def _by_x_and_y(array: Any) -> Floats:
    """A DataArray's dimensions are known by their names, as in `Field.set`."""
    if _xarray.is_labelled(array):
        if [_placing._axis_of(array[name]) for name in array.dims] == ["y", "x"]:
            array = array.T
    return np.asarray(np.ma.filled(np.ma.asarray(array, np.float64), np.nan))


def _check_units(longitude: Any, latitude: Any) -> None:
    """A small region in radians would pass for a far smaller one in degrees."""
    for array, other in (longitude, "degrees_north"), (latitude, "degrees_east"):
        units = _units.spelling(getattr(array, "units", None))
        if units == other or _units.scale(units, "m") or units.lower()[:3] == "rad":
            raise hc.ArgumentError(
                "the corners are longitudes and then latitudes in degrees, but the "
                f"{'first' if array is longitude else 'second'} array is in {units}"
            )


def _read_corners(corners: Any, size: tuple[int, ...]) -> tuple[Floats, Floats]:
    try:
        given = [*corners]
        longitude, latitude = map(_by_x_and_y, given)
    except (TypeError, ValueError):
        raise hc.ArgumentError(
            "corners is a pair of arrays, (longitude, latitude), or what "
            f"ocean.read_nemo or ocean.read_mom6 gives, not a {type(corners).__name__}"
        ) from None
    _check_units(*given)
    shape = size[0] + 1, size[1] + 1
    for values in longitude, latitude:
        if values.shape != shape:
            hint = "; .T reverses their dimensions" * (values.T.shape == shape)
            raise hc.ArgumentError(
                f"{size[0]} x {size[1]} cells have corners of the shape {shape}, but "
                f"these have {values.shape}{hint}"
            )
    check_degrees(longitude, latitude, "the corners")
    return longitude, latitude


def from_corners(corners: Any, size: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The supergrid's longitudes and latitudes, with points halfway between corners."""
    given = _read_corners(corners, size)
    points = np.empty((2 * size[0] + 1, 2 * size[1] + 1, 3))
    points[::2, ::2] = _sphere.vectors(*given)
    points[1::2, ::2] = points[:-1:2, ::2] + points[2::2, ::2]
    points[:, 1::2] = points[:, :-1:2] + points[:, 2::2]
    longitude, latitude = _sphere.degrees(points)
    # Longitudes keep to the corners' own range, such as -180 to 180.
    beside = given[0].repeat(2, 0).repeat(2, 1)[:-1, :-1]
    longitude, middle = (
        _sphere.near(longitude, beside),
        np.ptp(beside) / 2 + beside.min(),
    )
    is_outside = np.abs(longitude - middle) > 180 + 1e-9
    longitude = np.where(is_outside, _sphere.near(longitude, middle), longitude)
    longitude[::2, ::2], latitude[::2, ::2] = given
    return longitude, latitude


def _gaps(edge: Floats, other: Floats, widths: Floats) -> Floats:
    return _sphere.size(edge[1::2] - other[1::2]) / np.maximum(widths, 1e-12)


def seam_gaps(points: Floats) -> Floats:
    """How far each of the last faces across x lies from the first, in cells."""
    widths = 2 * _sphere.size(points[1, 1::2] - points[0, 1::2])
    return _gaps(points[0], points[-1], widths)


def fold_gaps(points: Floats) -> Floats:
    """How far each of the last faces across y lies from its image, in its lengths."""
    edge = points[:, -1]
    return _gaps(edge, edge[::-1], _sphere.size(np.diff(edge[::2], axis=0)))


def closes(points: Floats) -> bool:
    """Whether the grid goes round along x. Files have odd points on land."""
    return bool(np.median(seam_gaps(points)) < SAME)


def folds(points: Floats) -> bool:
    """Whether the last row of corners is its own reverse, and is not one point."""
    edge = _sphere.size(np.diff(points[:, -1], axis=0)).sum()
    inner = _sphere.size(np.diff(points[:, -2], axis=0)).sum()
    return bool(edge > SAME * inner and np.median(fold_gaps(points)) < SAME)


def shrunken(points: Floats) -> NDArray[np.bool]:
    """Marks the middle and both ends of each face that has shrunk to a point."""
    found = np.zeros(points.shape[:2], bool)
    for marks, own in (found, points), (found.T, points.swapaxes(0, 1)):
        lengths = _sphere.size(np.diff(own[:, ::2], axis=1))
        cells = np.pad(lengths[1::2], ((1, 1), (0, 0)), "edge")
        is_short = lengths[::2] < POLE * np.maximum(cells[:-1], cells[1:])
        for rows in slice(0, -1, 2), slice(1, None, 2), slice(2, None, 2):
            marks[::2, rows] |= is_short
    return found


def _around(halves: Floats, axis: int, low: Floats, high: Floats) -> Floats:
    """The sums of two neighbours, with `low` and `high` beyond the ends."""
    return np.asarray(
        np.concatenate([low, halves], axis) + np.concatenate([halves, high], axis)
    )


def add_halves(
    along_x: Floats, along_y: Floats, areas: Floats, points: Floats
) -> dict[str, Floats]:
    """The metrics of the cell around each point, from those of the supergrid's cells.

    A wall mirrors the cells beside it.
    """
    is_closed, is_folded = closes(points), folds(points)

    def across_x(halves: Floats) -> Floats:
        first, last = halves[:1], halves[-1:]
        return _around(halves, 0, *((last, first) if is_closed else (first, last)))

    def across_y(halves: Floats) -> Floats:
        last = halves[::-1, -1:] if is_folded else halves[:, -1:]
        return _around(halves, 1, halves[:, :1], last)

    return {
        "x": across_x(along_x),
        "y": across_y(along_y),
        "area": across_x(across_y(areas)),
    }


def measure(points: Floats, radius: float) -> dict[str, Floats]:
    """The metrics of the cell around each point, with great circles between points."""
    a, b, c, d = points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]
    return add_halves(
        radius * _sphere.arc(points[:-1], points[1:]),
        radius * _sphere.arc(points[:, :-1], points[:, 1:]),
        radius**2 * (_sphere.triangle(a, b, c) + _sphere.triangle(a, c, d)),
        points,
    )
