"""Lays a DataArray on a field's points, by its dimensions' names and coordinates."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _units
from ._errors import ArgumentError
from ._options import BATCH, in_space
from ._protocols import FieldLike, GridLike
from ._warn import warn

INDEX_ALONG = "index along"
# The names that models and data sets give to dimensions, without regard to case.
_INTERPOLATE = "interpolate with .interp or ocean.regrid"
_ANGLES = {
    "x": r"([nituvx]|nav_|geo)?lon(g|gitude)?([hq]|_.*)?",
    "y": r"([njtuvx]|nav_|geo)?lat(itude)?([hq]|_.*)?",
}
_NAMES = {
    "x": r"x([cfghqtux]|_.*)?|eastings?|" + _ANGLES["x"],
    "y": r"y([cfghqtuvy]|_.*)?|northings?|" + _ANGLES["y"],
    "z": r"z([cfiltw]|_.*)?|depth.*|lev(el)?|height",
}
_BATCHES = (
    r"n(_[0-9]+)?|batch|(ensemble_?)?members?|ens(emble)?|reali[sz]ations?|number"
    r"|tracers?|records?|months?|time.*"
)
_BEARING = r"degrees?_?([enw]|s(?=outh)|(?<=_)s$)"
# Vertical names that mean a height. Files use the others for depths too.
_HEIGHTS = r"z([cf]|_face)?|height"
_STANDARD_NAMES = {
    "longitude": "x",
    "latitude": "y",
    "projection_x_coordinate": "x",
    "projection_y_coordinate": "y",
    "depth": "z",
}
# How far a coordinate may lie from its point, in widths of the narrowest cell.
_SLACK, _MOST_ROUNDING = 0.02, 0.2


def _axis_of(coordinate: Any) -> str | None:
    attrs = coordinate.attrs
    declared = str(attrs.get("axis", attrs.get("cartesian_axis", ""))).lower()
    if declared in _NAMES:
        return declared
    if "positive" in attrs:
        return "z"
    if str(attrs.get("standard_name")).startswith("sea_floor_depth"):
        return None
    if match := re.match(_BEARING, _units.spelling(attrs.get("units")), re.I):
        return "x" if match[1] in "eEwW" else "y"
    name = str(coordinate.name)
    named = (a for a, form in _NAMES.items() if re.fullmatch(form, name, re.I))
    return next(named, _STANDARD_NAMES.get(str(attrs.get("standard_name"))))


def _is_angle(units: object) -> bool:
    return _units.spelling(units).lower().startswith(("deg", "rad"))


def _is_geographic(coordinate: Any) -> bool:
    if units := _units.spelling(coordinate.attrs.get("units")):
        return _is_angle(units)
    return any(re.fullmatch(f, str(coordinate.name), re.I) for f in _ANGLES.values())


def _is_depth(coordinate: Any) -> bool:
    return (
        "depth" in f"{coordinate.name} {coordinate.attrs.get('standard_name')}".lower()
    )


def _readings(coordinate: Any, axis: str, top: float, scale: float = 1) -> list[Any]:
    """What a coordinate's numbers may mean as positions, the likeliest first."""
    values = coordinate.values.astype(np.float64) * scale
    if axis != "z":
        return [values]
    positive = str(coordinate.attrs.get("positive", "")).strip().lower()
    if not positive and _is_depth(coordinate):
        return [top - np.abs(values)]
    return {"up": [values], "down": [top - values]}.get(
        positive, [values, top - values]
    )


def _rounding(values: NDArray[Any], cell: float) -> float:
    """How far storing the values as float32 may have moved them."""
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    if values.dtype.kind != "f" or not np.array_equal(narrow, values):
        return 0
    step = float(np.spacing(np.abs(narrow).max(initial=0)))
    # Doubles may have been float32 once, or may be round numbers.
    if values.dtype.itemsize > 4:
        return min(step / 2, _MOST_ROUNDING * cell)
    return max(step / 2, min(3 * step, _MOST_ROUNDING * cell))


class _Ruler:
    """One axis of a field that has a grid, against which coordinates are read."""

    def __init__(self, field: FieldLike, grid: GridLike, axis: str) -> None:
        self.name = axis
        self.points = field._coordinates(field.axes.index(axis))
        self.faces = grid.coordinates(axis, "f")
        self.units = grid.units[grid.axes.index(axis)]
        self.where = _where(field, axis)

    def scale(self, coordinate: Any) -> float | None:
        """The factor to the grid's units, or None if they measure something else."""
        units = coordinate.attrs.get("units")
        if _is_angle(units) and _is_angle(self.units):
            bearing = re.match(_BEARING, _units.spelling(units), re.I)
            if bearing and bearing[1] in "wWsS":
                return -1
            return _units.scale(units, self.units) or 1
        if _units.spelling(units):
            return _units.scale(units, self.units)
        return None if _is_geographic(coordinate) and not _is_angle(self.units) else 1

    def read(self, coordinate: Any) -> tuple[list[NDArray[np.float64]], float]:
        """The positions that it may mean, and how closely they must fit."""
        scale, cell = self.scale(coordinate) or 1, np.diff(self.faces).min()
        rounding = abs(scale) * _rounding(coordinate.values, cell / abs(scale))
        tolerance = _SLACK * cell + rounding
        readings = _readings(coordinate, self.name, self.faces[-1], scale)
        if _units.spelling(self.units) == "degrees_east":
            # The first and the last of a closed circle are told apart as they stand.
            if not np.ptp(readings[0]) >= 360 - tolerance:
                west = self.faces[0] - tolerance
                readings = [west + (readings[0] - west) % 360]
        return readings, tolerance

    def misfit(self, coordinate: Any) -> ArgumentError:
        first, last = coordinate.values.flat[[0, -1]]
        upward = f", upward to the surface at {self.faces[-1]:g}"
        return ArgumentError(
            f"the coordinate {coordinate.name!r} ({first:.8g} to {last:.8g}) does not "
            f"lie on the field's {self.where} along {self.name} ({self.points[0]:.8g} "
            f"to {self.points[-1]:.8g} {self.units}{upward * (self.name == 'z')}); "
            f"{_INTERPOLATE}, or drop it with .drop_vars to go by index"
        )

    def order(self, line: Any) -> NDArray[np.intp]:
        """The indices that put a coordinate in the order of the points."""
        readings, tolerance = self.read(line)
        orders = [
            np.argsort(values)
            for values in readings
            if np.allclose(np.sort(values), self.points, rtol=0, atol=tolerance)
        ]
        if not orders:
            raise self.misfit(line)
        if (orders[0] != orders[-1]).any() and not re.fullmatch(
            _HEIGHTS, str(line.name), re.I
        ):
            first, last = line.values[[0, -1]]
            raise ArgumentError(
                f"the coordinate {line.name!r} ({first:g} to {last:g}) fits the grid "
                "both as heights and as depths; set its attribute 'positive' to 'up' "
                "or 'down'"
            )
        if self.scale(line) is None:
            units = line.attrs.get("units", "degrees")
            warn(
                f"the coordinate {line.name!r} is in {units}, but the grid's "
                f"{self.name} is in {self.units}; their numbers agree, and are taken "
                "to mean the same"
            )
        return orders[0]

    def fits(self, line: Any) -> bool:
        readings, tolerance = self.read(line)
        return any(
            np.allclose(np.sort(values), self.points, rtol=0, atol=tolerance)
            for values in readings
        )

    def _lies_on(self, points: NDArray[Any], coordinate: Any, dimension: Any) -> bool:
        readings, tolerance = self.read(coordinate)
        shape = [-1 if name == dimension else 1 for name in coordinate.dims]
        for values in readings:
            errors = values - points.reshape(shape)
            if _units.spelling(self.units) == "degrees_east":
                errors = (errors + 180) % 360 - 180
            if not (np.abs(errors) > tolerance).any():
                return True
        return False

    def check(self, coordinate: Any, dimension: Any) -> None:
        """Refuses a further coordinate, already in order, that is off the points."""
        if self._lies_on(self.points, coordinate, dimension):
            return
        # Files carry the positions of their staggered variables on the same dimension.
        size = len(self.points)
        others = self.faces
        if self.where == "faces":
            padded = np.pad(self.faces, 1, "reflect", reflect_type="odd")
            others = (padded[:-1] + padded[1:]) / 2
        if not any(
            self._lies_on(others[side : side + size], coordinate, dimension)
            for side in (0, 1)
        ):
            raise self.misfit(coordinate)
        warn(
            f"the coordinate {coordinate.name!r} lies half a cell from the field's "
            f"{self.where}, and another that fits them is used; drop it with "
            ".drop_vars if it is not these data's"
        )

    def check_single(self, coordinate: Any) -> None:
        """Warns of data from one place that lies outside the grid."""
        readings, tolerance = self.read(coordinate)
        low, high = self.faces[0] - tolerance, self.faces[-1] + tolerance
        if all(((values < low) | (values > high)).any() for values in readings):
            warn(
                f"the data are from {coordinate.name} = {coordinate.values.flat[0]:g}, "
                f"outside the grid's {self.name} ({self.faces[0]:g} to "
                f"{self.faces[-1]:g} {self.units}), and are used all along it; drop "
                "that coordinate with .drop_vars if this is meant"
            )


def _where(field: FieldLike, axis: str) -> str:
    if axis == BATCH:
        return "members"
    return "faces" if field.at[field.axes.index(axis)] == "f" else "centres"


def _batch_dimension(field: FieldLike, array: Any) -> Any:
    """The dimension that holds the members, known by its name or as the one left."""
    axes = {name: _axis_of(array[name]) for name in array.dims}
    others = [n for n, axis in axes.items() if axis is None and array.sizes[n] != 1]
    named = [n for n in others if re.fullmatch(_BATCHES, str(n), re.I)]
    has_space = set(in_space(field.axes)) <= set(axes.values())
    return next(iter(named or (others if has_space else [])), None)


def _dimensions(field: FieldLike, array: Any) -> dict[str, Any]:
    """The array's dimension for each axis of the field that it has."""
    found: dict[str, Any] = {}
    batch = _batch_dimension(field, array) if BATCH in field.axes else None
    for dimension, size in array.sizes.items():
        axis = BATCH if dimension == batch else _axis_of(array[dimension])
        if axis is not None and axis in field.axes and axis not in found:
            found[axis] = dimension
        elif size != 1:
            raise ArgumentError(
                f"the dimension {dimension!r} of {size} points is not one of the "
                f"field's axes {field.axes!r}; pick one index with .isel, or name its "
                "axis with .rename"
            )
    for axis, dimension in found.items():
        if array.sizes[dimension] != (points := field.shape[field.axes.index(axis)]):
            remedy = "pick with .isel" if axis == BATCH else _INTERPOLATE
            raise ArgumentError(
                f"the dimension {dimension!r} has {array.sizes[dimension]} points, but "
                f"the field has {points} {_where(field, axis)} along {axis}; {remedy}"
            )
    return found


def _is_numbering(coordinate: Any) -> bool:
    """Whether it counts points from 0 or 1, as model output numbers its levels."""
    # The output of a curvilinear domain may be a region, whose indices start anywhere.
    if str(coordinate.attrs.get("long_name")).startswith(INDEX_ALONG):
        return True
    values = np.sort(coordinate.values, axis=None)
    return bool(
        "positive" not in coordinate.attrs
        and coordinate.attrs.get("units", "1") == "1"
        and not (_is_depth(coordinate) or _is_geographic(coordinate))
        and (coordinate.dtype.kind in "iu" or "lev" in str(coordinate.name).lower())
        and values.size
        and np.array_equal(values, np.arange(values.size) + (values[0] == 1))
    )


def _further(array: Any, axis: str, dimension: Any) -> list[Any]:
    """The coordinates that tell of an axis, other than its dimension's own."""
    return [
        coordinate
        for name, coordinate in array.coords.items()
        if name != dimension
        and coordinate.dtype.kind in "iuf"
        and _axis_of(coordinate) == axis
        # A depth that does not vary along z is that of the sea floor.
        and (axis != "z" or dimension in coordinate.dims or coordinate.size == 1)
        and not _is_numbering(coordinate)
    ]


def _unnamed(array: Any, dimension: Any) -> list[Any]:
    """The coordinates that rise or fall along `dimension`, but name no axis."""
    return [
        coordinate
        for coordinate in array.coords.values()
        if coordinate.dims == (dimension,)
        and coordinate.dtype.kind in "iuf"
        and _axis_of(coordinate) is None
        and not _is_numbering(coordinate)
        and set(np.sign(np.diff(coordinate.values.astype(np.float64)))) in ({1}, {-1})
    ]


def _along(coordinate: Any, dimension: Any) -> Any:
    """One value for each index of `dimension`, where there are any."""
    others = [name for name in coordinate.dims if name != dimension]
    return coordinate.max(others, keep_attrs=True) if others else coordinate


def _is_comparable(coordinate: Any, ruler: _Ruler | None) -> bool:
    if ruler is None:
        return not _is_geographic(coordinate)
    units = coordinate.attrs.get("units")
    if _units.spelling(units) and _is_angle(units) != _is_angle(ruler.units):
        return False
    return ruler.scale(coordinate) is not None


def _order(array: Any, axis: str, dimension: Any, ruler: _Ruler | None) -> Any:
    """The indices that put `dimension` in the order of the field's points."""
    spanning = [c for c in _further(array, axis, dimension) if dimension in c.dims]
    usable = [c for c in spanning if _is_comparable(c, ruler)]
    unnamed = _unnamed(array, dimension)
    if dimension in array.coords:
        line = array[dimension]
    elif usable or (spanning and axis == "z"):
        lines = [_along(c, dimension) for c in sorted(usable or spanning, key=np.ndim)]
        line = next((c for c in lines if ruler and ruler.fits(c)), lines[0])
    elif fitting := [c for c in unnamed if axis != "z" and ruler and ruler.fits(c)]:
        line = fitting[0]
    else:
        if (
            array.sizes[dimension] > 1
            and axis == "z"
            and dimension not in ("z", "z_face")
        ):
            raise ArgumentError(
                f"the dimension {dimension!r} has no coordinate to say which way is "
                "up; give it one, or order it from the bottom up and rename it 'z'"
            )
        for coordinate in spanning:
            steps = np.diff(_along(coordinate, dimension).values.astype(np.float64))
            if len(steps) and (steps < 0).all():
                warn(
                    f"the dimension {dimension!r} is taken by index, though "
                    f"{coordinate.name!r} falls along it; use .sortby if it should rise"
                )
        for coordinate in unnamed:
            warn(
                f"the dimension {dimension!r} is taken by index, since "
                f"{coordinate.name!r} along it is not known to hold the field's "
                "positions; drop it with .drop_vars if that order is right"
            )
        return np.arange(array.sizes[dimension])
    if line.dtype.kind not in "iuf":
        raise ArgumentError(
            f"the coordinate {dimension!r} holds {line.dtype}, not positions"
        )
    return ruler.order(line) if ruler else np.argsort(_readings(line, axis, 0)[0])


def _picked(array: Any, picks: dict[Any, NDArray[np.intp]]) -> Any:
    """Reads little more than the indices that are picked along each dimension."""
    read: dict[Any, Any] = {}
    rest = {}
    for dimension, indices in picks.items():
        wanted, rest[dimension] = np.unique(indices, return_inverse=True)
        read[dimension] = wanted
        # A file gives a slice much faster than a list of indices.
        if len(wanted) and np.ptp(wanted) < 2 * len(wanted):
            read[dimension] = slice(wanted[0], wanted[-1] + 1)
            rest[dimension] = indices - wanted[0]
    return array.variable.isel(read).compute().isel(rest)


def placed(field: FieldLike, array: Any) -> NDArray[Any]:
    """This rank's share of the values, with one point along an axis that they lack."""
    found, grid = _dimensions(field, array), field.grid
    rulers = {
        axis: _Ruler(field, grid, axis)
        for axis in in_space(field.axes)
        if grid is not None and grid.size[grid.axes.index(axis)]
    }
    # Members have no positions, and are taken as they come.
    orders = {
        d: np.arange(array.sizes[d])
        if axis == BATCH
        else _order(array, axis, d, rulers.get(axis))
        for axis, d in found.items()
    }
    array = array.squeeze([name for name in array.dims if name not in orders])
    labels = array.coords.to_dataset().isel(orders, missing_dims="ignore")
    for axis, ruler in rulers.items():
        for coordinate in _further(labels, axis, found.get(axis)):
            if not _is_comparable(coordinate, ruler) or not coordinate.size:
                continue
            if axis in found and found[axis] in coordinate.dims:
                ruler.check(coordinate, found[axis])
            elif axis in found and coordinate.size > 1 < len(ruler.points):
                raise ruler.misfit(coordinate)
            else:
                ruler.check_single(coordinate)
    share = dict(zip(field.axes, field.share, strict=True))
    array = _picked(array, {d: orders[d][share[axis]] for axis, d in found.items()})
    values = array.transpose(*(found[a] for a in field.axes if a in found)).values
    return np.asarray(
        values[tuple(slice(None) if a in found else None for a in field.axes)]
    )
