"""`Domain`: the lengths, areas and land mask of a C grid."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _xarray
from .._mpi import together
from .._trace.graph import current
from .._warn import warn
from . import _land, _lengths, _stretching
from ._constants import EARTH_RADIUS
from ._floor import PartialCells, depth_of_faces, fit_to_levels, read_partial_cells
from ._geometry import summarise_floor, summarise_mesh
from ._holes import Coast
from ._land import is_periodic
from ._lengths import constant_field
from ._mesh import Mesh
from ._mesh_checks import check_mesh
from ._ranks import check_alike, comm_of_grid
from ._walls import check_fold, check_transports

# A field, a traced expression or a number.
Value: TypeAlias = Any
# The x and y components of a vector, on x faces and y faces.
Pair: TypeAlias = tuple[Value, Value]


def _adopt(domain: Domain, field: hc.Field, vector: bool | None) -> hc.Field:
    """Gives a new field the domain's positions, and its fold in place of a wall."""
    if not {"x", "y"} <= set(field.axes):
        return field
    field._mesh = domain._mesh
    low, high = field.boundary["y"]
    if domain._north == "fold" and isinstance(high, hc.Value | hc.Gradient):
        if vector is None:
            vector = [field.at[field.axes.index(a)] for a in "xy"].count("f") == 1
        fold = hc.Fold("F", -1 if vector else 1)
        field.boundary = {**field.boundary, "y": (low, fold)}
    return field


def with_wall_values(
    domain: Domain, at: str, axes: str | None = None, batch: int | None = None
) -> hc.Field:
    """A new field whose fill leaves the faces on walls, floor and surface alone."""
    axes = axes or domain.axes[: len(at)]
    rules = {axis: hc.Gradient(0) for axis in axes if axis in domain._bounded}
    field = domain.grid.field(at, axes, boundary=rules, batch=batch)
    return _adopt(domain, field, None)


def location(at: str) -> str:
    """`at` with a letter for each of x, y and z."""
    if not isinstance(at, str) or not re.fullmatch("[cf]{0,3}", at):
        raise hc.ArgumentError(
            "a location has a letter c (centres) or f (faces) for each axis, such as "
            f"'fcc' for u, and is not {at!r}"
        )
    return at.ljust(3, "c")


def check_axis(domain: Domain, axis: str) -> None:
    if not isinstance(axis, str) or axis not in domain._spacing:
        raise hc.ArgumentError(
            f"the domain has the axes {', '.join(domain._spacing)}, but not {axis!r}"
        )


def grid_of(domain: Domain, user: str) -> hc.Grid:
    """The grid, for a part of the library that runs outside a stencil."""
    if not isinstance(domain, Domain):
        raise hc.ArgumentError(
            f"{user} takes an ocean.Domain, not a {type(domain).__name__}"
        )
    if not isinstance(domain._grid, hc.Grid):
        raise current().error(
            f"{user} works only outside a stencil; pass what it gives as an argument"
        )
    return domain._grid


def is_outside(domain: Domain, user: str) -> bool:
    """For a function that works both inside a stencil and outside one."""
    if not isinstance(domain, Domain):
        raise hc.ArgumentError(
            f"{user} takes an ocean.Domain first, not a {type(domain).__name__}"
        )
    return isinstance(domain._grid, hc.Grid)


def is_curvilinear(domain: Domain) -> bool:
    return domain._areas is not None


def is_spherical(domain: Domain) -> bool:
    return domain._cosine is not None or is_curvilinear(domain)


def is_stretched(domain: Domain) -> bool:
    """Whether neighbours along x or y may differ in their width along that axis."""
    return is_curvilinear(domain) or bool(set("xy") & set(domain._tables))


def on_faces(domain: Domain, value: Value, axis: str) -> Value:
    """A value at centres, interpolated to the faces across `axis`."""
    if axis == "y":
        check_fold(domain, value)
    return _stretching.interpolate(domain._tables.get(axis), value, axis)


def has_partial_cells(domain: Domain) -> bool:
    return domain._top is not None


def thickness_varies(domain: Domain, eta: Value) -> bool:
    """Whether the wet cells of one level can differ in thickness."""
    if eta is not None or has_partial_cells(domain):
        return True
    return domain._relief == "uneven" and "z" not in domain.axes


def stretched(domain: Domain, height: Value, at: str, eta: Value) -> Value:
    """A `height` at rest, under the free surface `eta`."""
    if eta is None:
        return height
    for axis, where in zip("xy", at, strict=False):
        eta = on_faces(domain, eta, axis) if where == "f" else eta
    return height * (1 + eta / domain.depth(at))


@dataclass(init=False, repr=False, eq=False)
class Domain:
    """The geometry that the operators need. Pass it to a stencil as an argument.

    A location `at` has a letter for x, y and z, such as "fcc" for u; the one for z
    may be left out, and is then "c".

    Args:
        grid: In metres, or with `units=("degrees_east", "degrees_north", "m")` on
            the sphere. The surface at rest is its last face along z.
        depth: Of the water at rest, in metres: anything that `Field.set` takes. 0 or
            a missing value is land. With a z axis, each column keeps the whole cells
            whose centres are above its floor.
        corners: The longitudes and the latitudes of the cells' corners, as two arrays
            of Nx + 1 by Ny + 1 degrees; or a `GridFile`. They must make an orthogonal
            grid, and replace the positions and units of x and y in `grid`. If their
            last row is its own reverse, as on a tripolar grid, the water crosses it.
        radius: Of the sphere.
        partial_cells: True, or a `PartialCells` with settings, to let the lowest cell
            of a column end at the floor. Its point stays at the centre of its level.
    """

    __module__ = "halocline.ocean"

    # By the axis's own letter of a location; with corners, by those of x and y.
    _spacing: dict[str, dict[str, Value]]
    _cosine: dict[str, hc.Field] | None
    # Both are 0 outside the grid, so that `0 < level < depth` is the land mask, and
    # no mask with three axes has to be read from memory.
    _depth: dict[str, hc.Field]
    _level: dict[str, hc.Field] | None
    # With partial cells, the depth of the top of each level.
    _top: hc.Field | None
    # The weights of each stretched axis.
    _tables: dict[str, hc.Field]
    _bounded: str
    _relief: Literal["flat", "uneven"]
    _layers: Literal["one", "many"]
    _fastest_wave: float
    # With corners: the areas at centres and at corners, and the cosine and the sine
    # of the angle from the east to x, at centres.
    _areas: dict[str, hc.Field] | None = None
    _turn: Pair | None = None
    _north: Literal["plain", "fold"] = "plain"
    # Like the grid, it stays outside stencils, and so is no member.
    _mesh = cast("Mesh | None", None)

    def __init__(
        self,
        grid: hc.Grid,
        depth: Any = None,
        *,
        corners: Any = None,
        radius: float = EARTH_RADIUS,
        partial_cells: PartialCells | bool = False,
    ) -> None:
        with together(comm := comm_of_grid(grid)):
            self._measure(grid, depth, corners, radius, partial_cells)
        if comm is not None:
            check_alike(
                comm,
                depth=summarise_floor(self._columns),
                corners=summarise_mesh(self._mesh),
                radius=radius,
                partial_cells=has_partial_cells(self),
            )

    def _measure(
        self, grid: hc.Grid, depth: Any, corners: Any, radius: float, cells: Any
    ) -> None:
        _lengths.check_grid(grid, corners is not None)
        partial = read_partial_cells(cells, grid)
        if not 0 < radius < np.inf:
            raise hc.ArgumentError(f"radius is a positive length, not {radius!r}")
        self._grid = grid
        self._mesh = mesh = None if corners is None else Mesh(grid, corners, radius)
        self._bounded = "".join(a for a in grid.axes if not is_periodic(grid, a))
        self._north = "fold" if mesh is not None and mesh.is_folded else "plain"
        columns = self._fit_floor(depth, partial)
        if mesh is not None:
            check_mesh(mesh, columns > 0)
        self._measure_cells(columns, radius)
        if is_spherical(self) and (text := _land.water_at_poles(grid, mesh, columns)):
            warn(text)
        self._relief = "uneven" if np.ptp(columns[columns > 0]) else "flat"
        self._layers = "many" if self._level and grid.size[2] > 1 else "one"
        self._columns = columns
        if grid.split and grid.split.holes:
            self._coast().check_holes()
        grid._floor = columns
        self._depth = {
            at: constant_field(grid, values, "xy", at, None, self._north == "fold")
            for at, values in _land.depths(grid, mesh, columns).items()
        }

    def _fit_floor(self, depth: Any, partial: PartialCells | None) -> Any:
        """Lays out the levels, and gives the depth of each column on them."""
        grid, self._level, self._top = self._grid, None, None
        if depth is None:
            depth = grid.extent[2] if "z" in grid.axes else 1.0
        columns = depth = _land.read_depth(grid, self._mesh, depth)
        if "z" in grid.axes:
            faces = depth_of_faces(grid)
            centres = (faces[:-1] + faces[1:]) / 2
            columns = fit_to_levels(grid, depth, partial)
            self._level = {
                at: constant_field(grid, values, "z", at, None)
                for at, values in (("c", centres), ("f", faces))
            }
            if partial:
                self._top = constant_field(grid, faces[1:], "z", "c", None)
        if not columns.any():
            raise hc.ArgumentError("the domain has no water: depth leaves no wet cell")
        for loss in _land.losses(grid, depth, columns, partial) if self._level else ():
            warn(loss)
        return columns

    def _measure_cells(self, columns: Any, radius: float) -> None:
        grid, mesh = self._grid, self._mesh
        in_degrees = mesh is None and grid.units[:2] == _lengths.DEGREES
        metres = np.radians(radius) if in_degrees else 1.0
        self._spacing, self._tables, self._cosine = {}, {}, None
        for axis in grid.axes:
            if mesh is not None and axis != "z":
                self._spacing[axis] = _lengths.curved_spacings(grid, mesh, axis)
                continue
            lengths = _lengths.spacings(grid, axis, 1.0 if axis == "z" else metres)
            self._spacing[axis] = lengths
            if not isinstance(lengths["c"], float):
                self._tables[axis] = _stretching.make_table(grid, axis)
        if in_degrees:
            self._cosine = {
                at: constant_field(
                    grid, lambda y: np.cos(np.radians(y)), "y", at, hc.Gradient(0)
                )
                for at in "cf"
            }
        if mesh is not None:
            self._areas, angle = _lengths.curved_areas(grid, mesh), mesh.angle("cc")
            self._turn = (
                _lengths.map_field(grid, mesh, np.cos(angle), "cc", -1),
                _lengths.map_field(grid, mesh, np.sin(angle), "cc", -1),
            )
        self._fastest_wave = _lengths.fastest_wave(grid, mesh, columns, metres)

    def __repr__(self) -> str:
        if self._grid is None:
            return "<gradient by a domain>"
        if not isinstance(self._grid, hc.Grid):
            return "<traced domain>"
        size = " x ".join(map(str, self._grid.size[: len(self.axes)]))
        kind = "latitude-longitude" if self._cosine else "Cartesian"
        if is_curvilinear(self):
            kind = "tripolar" if self._north == "fold" else "curvilinear"
        return (
            f"<{kind} domain of {size} cells, "
            f"{np.mean(self._columns == 0):.0%} land, down to "
            f"{self._columns.max():g} m, on {self._grid.device}>"
        )

    @property
    def grid(self) -> hc.Grid:
        """The grid, outside a stencil."""
        return grid_of(self, "domain.grid")

    @property
    def axes(self) -> str:
        return "xyz" if self._level else "xy"

    @property
    def surface(self) -> Domain:
        """The same domain without z, for the free surface and for depth integrals."""
        flat = copy.copy(self)
        flat._level = flat._top = None
        return flat

    def spacing(self, axis: str, at: str = "cc") -> Value:
        """The length along `axis` of the cell around `at`, in metres, at rest."""
        check_axis(self, axis)
        at = location(at)
        if is_curvilinear(self) and axis != "z":
            return self._spacing[axis][at[:2]]
        length = self._spacing[axis][at["xyz".index(axis)]]
        return length * self._cosine[at[1]] if axis == "x" and self._cosine else length

    def area(self, at: str = "cc") -> Value:
        """The horizontal area of the cell around `at`."""
        if self._areas is not None and location(at)[:2] in self._areas:
            return self._areas[location(at)[:2]]
        return self.spacing("x", at) * self.spacing("y", at)

    def depth(self, at: str = "cc") -> Value:
        """The depth of the column at rest. On a face it is the shallower side's."""
        return self._depth[location(at)[:2]]

    def level(self, at: str = "ccc") -> Value:
        """How far the point is below the surface, at rest; alike along a level."""
        if self._level is None:
            raise hc.ArgumentError("this needs a domain with a z axis")
        return self._level[location(at)[2]]

    def wet(self, at: str = "cc") -> Value:
        """Whether there is water on every side: false on walls, floor and surface."""
        if self._level is None:
            return self.depth(at) > 0
        highest = self._top if self._ends_at_floor(at) else self.level(at)
        return (self.level(at) > 0) & (highest < self.depth(at))

    def _ends_at_floor(self, at: str) -> bool:
        return has_partial_cells(self) and location(at)[2] == "c"

    def mask(self, value: Value, at: str = "cc") -> Value:
        """`value` where `at` is wet, and 0 elsewhere, even in place of a NaN."""
        return hc.where(self.wet(at), value, 0)

    def thickness(self, at: str = "cc", eta: Value = None) -> Value:
        """The height of the water in a cell, with the free surface `eta` at centres.

        The levels are z*: every cell of a column stretches by the same factor.
        """
        height = self.spacing("z", at) if self._level else self.depth(at)
        if self._ends_at_floor(at):
            room = self.depth(at) - self._top
            height = hc.where(room < height, room, height)
        height = self.mask(stretched(self, height, at, eta), at)
        check_transports(self, height, at)
        return height

    def field(
        self,
        at: str | None = None,
        *,
        boundary: Mapping[str, Any] | None = None,
        batch: int | None = None,
        vector: bool | None = None,
        **attrs: Any,
    ) -> hc.Field:
        """A field of zeros with an axis for each letter of `at`, and CF attributes.

        With `batch`, it has that many members along the further axis "n".
        `vector` says whether it is a component along x or y, whose sign changes across
        a fold. By default, a field at the points of u or v is one.
        """
        axes = self.axes[: len(at or "xyz")]
        grid = grid_of(self, "domain.field")
        field = grid.field(at, axes, boundary=boundary, batch=batch)
        field.attrs.update(attrs)
        field._floor = self._columns
        return _adopt(self, field, vector)

    def land(self, field: hc.Field) -> NDArray[np.bool]:
        """Which points of `field` touch no water, as an array like its `interior`."""
        return ~self._water(field, np.maximum)

    def wet_share(self, field: hc.Field) -> NDArray[np.float64]:
        """How much of its level's thickness is water, at each point of `field`.

        On a side face it is the lesser of the two cells' shares.
        """
        return self._share(field, np.minimum)

    def set(self, field: hc.Field, source: Any) -> None:
        """As `field.set`, but values may be missing over land, which is set to 0."""
        comm = comm_of_grid(self._grid)
        with together(comm):
            land = self.land(field)
            if field.dtype.kind != "f":
                raise hc.ArgumentError(
                    f"domain.set takes a field of floats, not {field.dtype}; use "
                    "field.set"
                )
        host = _land.host_copy(self._grid, comm=self._grid.comm, split=self._grid.split)
        staged = host.field(field.at, field.axes, batch=field._batch)
        staged.attrs.update(field.attrs)
        staged._mesh = self._mesh if {"x", "y"} <= set(field.axes) else None
        with together(comm):
            staged._set(source, allow_gaps=True)
            gaps = np.isnan(staged.interior)
            # Files leave out the faces along a coast too.
            if (missing := gaps & self._water(field, np.minimum)).any():
                raise hc.ArgumentError(
                    f"{_xarray.describe_gaps(staged, missing)}, where the domain has "
                    "water; fill them, or make the domain's depth agree with the "
                    "data's coast"
                )
        staged.interior[land | gaps] = 0
        field.set(staged)

    def balanced_split(self, ranks: int) -> hc.Split:
        """A `split` for a grid like this one, which leaves out shares of land.

        Of all even cuts whose water needs at most `ranks` shares, it has the smallest.
        """
        return self._coast().split(ranks)

    def _coast(self) -> Coast:
        return Coast(self.grid, self._columns > 0, self._north == "fold")

    def _water(self, field: hc.Field, sides: np.ufunc) -> NDArray[np.bool]:
        return self._share(field, sides, measure=False) > 0

    def _share(
        self, field: hc.Field, sides: np.ufunc, measure: bool = True
    ) -> NDArray[Any]:
        grid = self.grid
        if not isinstance(field, hc.Field) or field.grid is not grid:
            raise hc.ArgumentError(f"{field!r} is not a field of this domain's grid")
        return _land.wet_shares(field, self._mesh, self._columns, sides, measure)
