"""`Mesh`: where the points of a curvilinear grid lie, and how large its cells are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from . import _sphere, _supergrid
from ._constants import EARTH_RADIUS
from ._sphere import Floats
from ._supergrid import GridFile

# From a point to the corners of its cell, anticlockwise, on the supergrid.
_TO_CORNERS = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
_WHOLE = slice(None), slice(None)


class Mesh:
    """A grid's cells, laid on the sphere. It is on the host, and whole on every rank.

    Arrays are by x and y, in the shape of a field at `at`. Lengths are in metres.

    Attributes:
        is_periodic: Whether x is.
        is_folded: Whether the last cell of column i adjoins that of column Nx - 1 - i.
            The last row of faces across y then holds each face twice.
    """

    def __init__(
        self, grid: hc.Grid, corners: Any, radius: float = EARTH_RADIUS
    ) -> None:
        if grid.topology[1] == "periodic":
            raise hc.ArgumentError(
                "with corners, only x can be periodic; give the grid the topology "
                "'bounded' along y, also if it has a fold"
            )
        self.size, self.radius = grid.size[:2], radius
        self.is_periodic = grid.topology[0] == "periodic"
        metrics = None
        if not isinstance(corners, GridFile):
            self._degrees = _supergrid.from_corners(corners, self.size)
        elif corners.size == self.size:
            self._degrees = corners._longitude, corners._latitude
            metrics = corners._metrics
        else:
            raise hc.ArgumentError(
                f"the file has {corners.size} cells along x and y, but the grid has "
                f"{self.size}"
            )
        points = _sphere.vectors(*self._degrees)
        self._metrics = metrics or _supergrid.measure(points, radius)
        can_fold = self.is_periodic and self.size[0] % 2 == 0
        self.is_folded = can_fold and _supergrid.folds(points)
        self._is_pole = _supergrid.shrunken(points)
        if self.is_folded:
            self._is_pole[:: self.size[0], -1] = True
        if self.is_periodic:
            self._is_pole[0] |= self._is_pole[-1]

    def _slices(self, at: str) -> tuple[slice, slice]:
        x, y = (int(letter != "f") for letter in at[:2])
        return slice(x, -1 if self.is_periodic else None, 2), slice(y, None, 2)

    def indices(self, at: str, where: Any = _WHOLE) -> tuple[NDArray[np.intp], ...]:
        """On the supergrid, as a column and a row that broadcast."""
        parts = zip(self.size, self._slices(at), where, strict=True)
        return np.ix_(*(np.arange(2 * n + 1)[own][part] for n, own, part in parts))

    def degrees_at(self, i: Any, j: Any) -> tuple[Floats, Floats]:
        """At indices of the supergrid. These go on round x and over a fold."""
        width, height = 2 * self.size[0], 2 * self.size[1]
        if self.is_folded:
            i, j = np.where(j > height, width - i, i), height - np.abs(height - j)
        if self.is_periodic:
            i = np.where(i == width, i, i % width)
        cell = np.clip(i, 0, width), np.clip(j, 0, height)
        return self._degrees[0][cell], self._degrees[1][cell]

    def vectors_at(self, i: Any, j: Any) -> Floats:
        return _sphere.vectors(*self.degrees_at(i, j))

    def positions(self, at: str) -> tuple[Floats, Floats]:
        """The longitudes and the latitudes, in degrees."""
        return self._degrees[0][self._slices(at)], self._degrees[1][self._slices(at)]

    def corners_at(self, i: Any, j: Any) -> tuple[Floats, Floats]:
        """Those of the cells round these points, anticlockwise along a last axis."""
        return self.degrees_at(
            i[..., None] + _TO_CORNERS[0], j[..., None] + _TO_CORNERS[1]
        )

    def bounds(self, at: str, where: Any = _WHOLE) -> tuple[Floats, Floats]:
        """As `corners_at`, with longitudes near those of the points themselves."""
        longitude, latitude = self.corners_at(*self.indices(at, where))
        own = self.positions(at)[0][tuple(where)]
        return _sphere.near(longitude, own[..., None]), latitude

    def length(self, axis: str, at: str) -> Floats:
        return self._metrics[axis][self._slices(at)]

    def area(self, at: str) -> Floats:
        """On faces it is the product of the lengths, so that energy is conserved."""
        if at[0] != at[1]:
            return self.length("x", at) * self.length("y", at)
        return self._metrics["area"][self._slices(at)]

    def widths(self, at: str) -> Floats:
        """The greater of each cell's two lengths, in degrees of a great circle."""
        longer = np.maximum(self.length("x", at), self.length("y", at))
        return np.degrees(longer / self.radius)

    def sides(self, at: str) -> tuple[Floats, Floats]:
        """The vectors across each cell, along x and along y."""
        i, j = self.indices(at)
        return (
            self.vectors_at(i + 1, j) - self.vectors_at(i - 1, j),
            self.vectors_at(i, j + 1) - self.vectors_at(i, j - 1),
        )

    def angle(self, at: str) -> Floats:
        """From the east to the direction of x, anticlockwise and in radians."""
        along_x, along_y = map(_sphere.unit, self.sides(at))
        up = _sphere.vectors(*self.positions(at))
        return _sphere.bearing(along_x + np.cross(along_y, up), *self.positions(at))

    def poles(self) -> dict[str, NDArray[np.bool]]:
        """By location, the faces that have shrunk to a point, and the corners there.

        The two ends of a fold are poles too.
        """
        return {at: self._is_pole[self._slices(at)] for at in ("fc", "cf", "ff")}

    def beside_poles(self) -> NDArray[np.bool]:
        """Which cells have a pole at a corner."""
        corners = self.poles()["ff"]
        if self.is_periodic:
            corners = np.concatenate([corners, corners[:1]])
        corners = corners[:-1] | corners[1:]
        return np.asarray(corners[:, :-1] | corners[:, 1:])

    def describe_cell(self, cell: Any) -> str:
        longitude, latitude = (each[tuple(cell)] for each in self.positions("cc"))
        return (
            f"({cell[0]}, {cell[1]}), at longitude {longitude:g} and latitude "
            f"{latitude:g}"
        )
