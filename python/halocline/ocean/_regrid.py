"""Brings a data set onto a grid's points, and fills its gaps."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _curved, _missing, _placing, _xarray
from .._mpi import together
from .._optional import require
from .._warn import warn
from . import _sphere
from ._data_sets import axis_and_positions, cell_sides, has_lines, open_variable
from ._domain import Domain, grid_of, location
from ._lengths import DEGREES
from ._mesh import Mesh
from ._ranks import comm_of_grid
from ._scatter import Scatter, globe
from ._sphere import Floats
from ._weights import Line


def grid_or_domain(target: hc.Grid | Domain, user: str) -> hc.Grid:
    if not isinstance(target, hc.Grid | Domain):
        raise hc.ArgumentError(
            f"{user} takes an hc.Grid or an ocean.Domain, not a {type(target).__name__}"
        )
    return target if isinstance(target, hc.Grid) else grid_of(target, user)


class Source:
    """A variable of a data set, whose records are read and regridded one at a time.

    Attributes:
        array: The variable, less its dimensions of one point.
        at: The location, with a letter for each axis that a field of it has.
        lines: By axis, for those that the variable has.
        records: Its dimension that is not one of space, or None.
        scatter: The weights that replace those of the lines x and y, on a curvilinear
            grid; None if the data lie on its points already.
    """

    def __init__(
        self,
        target: hc.Grid | Domain,
        source: Any,
        variable: str | None,
        at: str | None,
        *,
        means_on: Mesh | None = None,
    ) -> None:
        """`means_on` is the mesh of a bare grid, whose cells all take their means."""
        grid = grid_or_domain(target, "regrid")
        self._mesh = mesh = target._mesh if isinstance(target, Domain) else means_on
        array, dataset = open_variable(source, variable)
        self.subject = "the data" if array.name is None else repr(array.name)
        if array.dtype.kind not in "biuf" or not array.size:
            raise hc.ArgumentError(
                f"there are no numbers in {self.subject}, of type {array.dtype} and "
                f"shape {array.shape}"
            )
        array = array.squeeze()
        scatters = mesh is not None and has_lines(array) and not _curved.is_bent(array)
        if mesh is not None and not scatters:
            array = _curved.by_index(mesh, location(at or "cc"), array)
        self.array = array
        self._grid = grid
        self._dimensions: dict[str, Any] = {}
        self.records: Any = None
        coordinates = self._sort_dimensions()
        if at is None:
            at = "c" * (3 if "z" in coordinates else min(len(grid.axes), 2))
        letters = dict(zip("xyz", location(at), strict=True))
        if not min(len(grid.axes), 2) <= len(at) <= len(grid.axes):
            raise hc.ArgumentError(
                f"at has a letter for x, for y and for any z of the grid, unlike {at!r}"
            )
        self.at = at
        self.lines: dict[str, Line] = {}
        for axis, coordinate in coordinates.items():
            onto, where = (
                (globe(), "c") if scatters and axis != "z" else (grid, letters[axis])
            )
            if coordinate is None:
                coordinate = self._by_index(onto, axis, where)
            bounds = cell_sides(coordinate, dataset)
            self.lines[axis] = Line(onto, axis, where, coordinate, bounds)
        self.scatter = None
        if mesh is not None and scatters:
            self.scatter = Scatter(
                mesh, at, self.lines, self.subject, means_on is not None
            )
        # For each level, a digest of the last gaps and the points that fill them.
        self._donors: dict[int, tuple[bytes, Any]] = {}

    def _sort_dimensions(self) -> dict[str, Any]:
        """Tells those of space from that of records, and gives their coordinates."""
        array, coordinates = self.array, {}
        for name, spread in array.coords.items():
            axis = _placing._axis_of(spread)
            lines = (axis_and_positions(array, dimension) for dimension in spread.dims)
            if axis in ("x", "y") and spread.ndim > 1:
                if not any(
                    found == axis and not (c is None or _placing._is_numbering(c))
                    for found, c in lines
                ):
                    raise hc.ArgumentError(
                        f"the coordinate {name!r} varies along {spread.dims}, but only "
                        "data on straight rows and columns can be regridded"
                    )
        for dimension in array.dims:
            axis, coordinate = axis_and_positions(array, dimension)
            if axis is None and self.records is None:
                self.records = dimension
            elif axis is None or axis in coordinates or axis not in self._grid.axes:
                named = [self.records, dimension] if axis is None else [dimension]
                raise hc.ArgumentError(
                    f"{self.subject} may have the axes {self._grid.axes!r} and one "
                    f"dimension of records, which leaves no place for "
                    f"{' and '.join(map(repr, named))}; pick one index with .isel, or "
                    "name an axis with .rename"
                )
            else:
                self._dimensions[axis], coordinates[axis] = dimension, coordinate
        return coordinates

    def _by_index(self, grid: hc.Grid, axis: str, at: str) -> Any:
        """The grid's own points, for a dimension that has as many and no positions."""
        ((name, line),) = _xarray.coordinates(grid.field(at, axis)).items()
        dimension = self._dimensions[axis]
        if self.array.sizes[dimension] != len(line[0]) or axis == "z" != dimension[0]:
            raise hc.ArgumentError(
                f"the dimension {dimension!r} has no coordinate to say where its "
                "points are; give it one with .assign_coords"
            )
        return require("xarray").DataArray(line[0], name=name, attrs=line[1])

    @property
    def count(self) -> int:
        return 1 if self.records is None else int(self.array.sizes[self.records])

    def warn_if_short(self) -> None:
        if self.scatter is not None and (beyond := self.scatter.is_beyond).any():
            warn(
                f"{beyond.sum()} of the grid's {beyond.size} columns lie beyond the "
                f"end of {self.subject}, and take the nearest values"
            )
        for axis, line in self.lines.items():
            beyond = line.is_beyond[-1:] if axis not in self.axes else line.is_beyond
            if beyond.any():
                warn(
                    f"{beyond.sum()} of the grid's {len(line.points)} points along "
                    f"{axis} lie beyond the end of {self.subject}, and take the "
                    "nearest values"
                )

    @property
    def axes(self) -> str:
        """Those that the result has. Two letters in `at` take the top level."""
        own = {*self.lines, *("" if self.scatter is None else "xy")}
        return "".join(axis for axis in "xyz"[: len(self.at)] if axis in own)

    def _matrix(self, axis: str) -> Any:
        matrix = self.lines[axis].matrix
        return matrix if axis in self.axes else matrix[[-1]]

    def used(self) -> dict[str, NDArray[np.intp]]:
        """The places in each line's order that are worth reading."""
        places = {}
        for axis, line in self.lines.items():
            weighed = np.unique(self._matrix(axis).indices)
            is_most = 2 * len(weighed) > len(line.order)
            places[axis] = np.arange(len(line.order)) if is_most else weighed
        return places if self.scatter is None else places | self.scatter.places

    def read(self, record: int, places: dict[str, NDArray[np.intp]]) -> NDArray[Any]:
        """Values by z, y and x, at `places` or all along each line; NaN if missing."""
        spans: dict[Any, Any] = {} if self.records is None else {self.records: record}
        picks = []
        for axis in "zyx":
            indices = np.zeros(1, np.intp)
            if axis in self.lines:
                indices = self.lines[axis].order[places.get(axis, slice(None))]
                # A file gives a slice much faster than a list of indices.
                spans[self._dimensions[axis]] = slice(indices.min(), indices.max() + 1)
            picks.append(indices - indices.min())
        order = [self._dimensions[axis] for axis in "zyx" if axis in self.lines]
        values = _xarray.decoded(
            self.array,
            lambda array: array.variable.isel(spans).compute().transpose(*order).values,
        )
        values = values[tuple(slice(None) if a in self.lines else None for a in "zyx")]
        if np.isinf(values).any():
            raise hc.ArgumentError(
                f"there are infinite values in {self.subject}; mask them with .where"
            )
        return np.asarray(values[np.ix_(*picks)])

    def spread(
        self, level: NDArray[Any], places: dict[str, NDArray[np.intp]]
    ) -> Floats:
        """The weighted sums of values by y and x, at the grid's points."""
        level = level.astype(np.float64)
        if self.scatter is not None:
            return self.scatter.spread(level)
        if "y" in self.lines:
            level = self.lines["y"].matrix[:, places["y"]] @ level
        if "x" in self.lines:
            level = (self.lines["x"].matrix[:, places["x"]] @ level.T).T
        return level

    def _in_space(self, which: str, rows: Any, columns: Any) -> Floats:
        """Cartesian coordinates, in which the nearest point is nearest on a sphere."""
        is_mapped = self.scatter is None or which == "points"
        if self._mesh is not None and is_mapped:
            return _sphere.vectors(
                *(each[columns, rows] for each in self._mesh.positions(self.at))
            )
        x, y = (
            getattr(self.lines[axis], which)[i] if axis in self.lines else 0.0 * i
            for axis, i in (("x", columns), ("y", rows))
        )
        if self._mesh is not None or self._grid.units[:2] == DEGREES:
            return _sphere.vectors(x, y)
        parts = []
        for axis, position in (("x", x), ("y", y)):
            if axis in self.lines and (period := self.lines[axis].period):
                radius = period / (2 * np.pi)
                parts += [radius * f(position / radius) for f in (np.cos, np.sin)]
            else:
                parts.append(position)
        return np.stack(parts, 1)

    def _nearest(self, level: int, known: Any, gaps: Any) -> tuple[Any, ...]:
        """The indices of the `known` point that is nearest to each of the `gaps`."""
        masks = (np.packbits(mask).tobytes() for mask in (known, gaps))
        pattern = hashlib.sha256(b"".join(masks)).digest()
        if self._donors.get(level, (None,))[0] != pattern:
            # Only a point beside a gap or an edge can be the nearest.
            shore = np.nonzero(known & ~require("scipy.ndimage").binary_erosion(known))
            tree = require("scipy.spatial").KDTree(self._in_space("positions", *shore))
            _, found = tree.query(self._in_space("points", *np.nonzero(gaps)))
            self._donors[level] = pattern, tuple(indices[found] for indices in shore)
        return tuple(self._donors[level][1])

    def _own(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """This rank's share of a level that `spread` gives."""
        partition = self._grid._partition
        assert partition
        return tuple(
            partition.share(axis, count) if axis in self.axes else slice(None)
            for axis, count in zip("yx", shape, strict=True)
        )

    def _batches(
        self, places: dict[str, NDArray[np.intp]], own: bool
    ) -> Iterator[dict[str, NDArray[np.intp]]]:
        """The places of each read. A rank reads one level of the data at a time."""
        if not own or "z" not in places:
            yield places
            return
        for level in places["z"]:
            yield places | {"z": np.array([level])}

    def _levels(
        self, record: int, places: dict[str, NDArray[np.intp]], fill: bool, own: bool
    ) -> Floats:
        """The data's own levels at the grid's points; an empty one stays NaN."""
        levels: list[Floats] = []
        across = [axis for axis in places if axis != "z"]
        is_whole = all(len(places[a]) == len(self.lines[a].order) for a in across)
        for batch in self._batches(places, own):
            data = self.read(record, batch)
            whole = data if is_whole else None
            for k, level in enumerate(data):
                known = ~np.isnan(level)
                cover = self.spread(known, places)
                with np.errstate(invalid="ignore"):
                    result = self.spread(np.where(known, level, 0), places) / cover
                share: Any = self._own(result.shape) if own else ...
                gaps = np.zeros(result.shape, bool)
                gaps[share] = cover[share] == 0
                if fill and gaps.any():
                    if whole is None:
                        whole = self.read(
                            record, {a: batch[a] for a in batch if a == "z"}
                        )
                    if (known := ~np.isnan(whole[k])).any():
                        donors = self._nearest(len(levels), known, gaps)
                        result[gaps] = whole[k][donors]
                levels.append(result[share].copy() if own else result)
        return np.array(levels)

    def for_set(self, record: int = 0, fill: bool = True) -> Callable[..., Floats]:
        """One record as `set` takes it. A function gives only this rank's share."""
        values = self.values(record, fill, own=True)
        return lambda *_: values

    def values(self, record: int = 0, fill: bool = True, own: bool = False) -> Floats:
        """One record on the grid, by x, y and z; of one point along a missing axis.

        With `own`, it spans only this rank's share.
        """
        places, own = self.used(), own and self._grid._partition is not None
        stack = self._levels(record, places, fill, own)
        if fill and np.isnan(stack).any():
            if "z" in places and len(places["z"]) < len(self.lines["z"].order):
                places["z"] = np.arange(len(self.lines["z"].order))
                stack = self._levels(record, places, fill, own)
            (held,) = np.nonzero(~np.isnan(stack[:, 0, 0]))
            if not held.size:
                which = "" if self.records is None else f"record {record} of "
                raise hc.ArgumentError(
                    f"every value of {which}{self.subject} is missing"
                )
            stack = stack[held[np.abs(held - np.c_[: len(stack)]).argmin(axis=1)]]
        if "z" in places:
            matrix = self._matrix("z")[:, places["z"]]
            columns = stack.reshape(len(stack), -1)
            known = ~np.isnan(columns)
            with np.errstate(invalid="ignore"):
                columns = (matrix @ np.where(known, columns, 0)) / (matrix @ known)
            stack = columns.reshape(-1, *stack.shape[1:])
        return stack.T[(slice(None),) * len(self.at) + (0,) * (3 - len(self.at))]

    def _labels(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The result's dimensions, and its coordinates that vary along x and y."""
        lines, maps = {}, {}
        if self._mesh is not None and self.axes[:2] == "xy":
            maps = _curved.labels_at(self._mesh, self.at)
            shape = self._mesh.positions(self.at)[0].shape
            for axis, at, count in zip("xy", self.at, shape, strict=False):
                lines[_curved.dimension(axis, at)] = _curved.numbering(axis, at, count)
        for line in (self.lines[axis] for axis in self.axes[len(lines) :]):
            lines[line.name] = line.points, line.attrs
        return lines, maps

    def labelled(self, values: Floats) -> Any:
        """A DataArray of records that are stacked in front of what `values` gives."""
        lines, maps = self._labels()
        dims, shape = list(lines), [len(points) for points, _ in lines.values()]
        coords = {name: (name, *line) for name, line in lines.items()}
        if self.records is not None:
            dims, shape = [self.records, *dims], [self.count, *shape]
            for name, coordinate in self.array.coords.items():
                if coordinate.dims == (self.records,):
                    coords[name] = coordinate.variable
        dropped = (*_missing.MARKERS, *_missing.RANGES, *_missing.PACKING, "_Unsigned")
        array = require("xarray").DataArray(
            values.reshape(shape),
            coords,
            dims,
            self.array.name,
            {k: v for k, v in self.array.attrs.items() if k not in dropped},
        )
        return array.transpose(..., *reversed(lines)).assign_coords(maps)


def _regrid_into(
    out: hc.Field,
    target: hc.Grid | Domain,
    source: Any,
    variable: str | None,
    at: str | None,
    fill: bool,
) -> hc.Field:
    grid = grid_or_domain(target, "regrid")
    with together(comm_of_grid(grid)):
        if not isinstance(out, hc.Field) or out.grid is not grid:
            raise hc.ArgumentError(f"out is a field of the target's grid, not {out!r}")
        place = out.at.replace("-", "c")
        if out.axes not in ("xy", "xyz") or at not in (None, place):
            raise hc.ArgumentError(
                f"out has the axes 'xy' or 'xyz', and gives the location; but it lies "
                f"at {out.at!r} along {out.axes!r}, and at is {at!r}"
            )
        data = Source(target, source, variable, place)
        if data.records is not None:
            raise hc.ArgumentError(
                f"out takes one record, but {data.subject} has {data.count} along "
                f"{data.records!r}; pick one with .isel, or make a Series"
            )
        _xarray.check_units(data.array, out.attrs.get("units"))
        if fill:
            data.warn_if_short()
        values = data.for_set(fill=fill)
    if isinstance(target, Domain):
        target.set(out, values)
    else:
        out.set(values)
    return out


def regrid(
    target: hc.Grid | Domain,
    source: Any,
    variable: str | None = None,
    *,
    at: str | None = None,
    fill: bool = True,
    out: hc.Field | None = None,
) -> Any:
    """A data set's values at the points of a grid or a domain, as a DataArray.

    They are averaged where the data are finer than the grid, and interpolated linearly
    elsewhere. A dimension of records, such as time, is kept. The components of a
    vector are not turned; `along_grid` does that.

    Args:
        source: A file's name or a Dataset, with the name of a `variable`; or a
            DataArray.
        at: The location; by default centres, with z if the data have it. With two
            letters, data that have z give the top level.
        fill: Whether a point with no data takes the nearest value on its level, or is
            NaN.
        out: A field to set and return instead, as `target.set` would for a domain.
            Each rank then works out its own share, and none holds the whole array.
    """
    grid = grid_or_domain(target, "regrid")
    if out is not None:
        return _regrid_into(out, target, source, variable, at, fill)
    with together(comm_of_grid(grid)):
        data = Source(target, source, variable, at)
        if fill:
            data.warn_if_short()
        records = [data.values(record, fill) for record in range(data.count)]
        return data.labelled(np.array(records))
