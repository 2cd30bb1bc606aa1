"""Converts fields to and from xarray, by the names and coordinates of dimensions."""

from __future__ import annotations

import importlib
import re
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError

if TYPE_CHECKING:
    from ._field import Field

# The names that models and data sets give to dimensions, without regard to case.
_NAMES = {
    "x": r"x([cfghqtu]|_.*)?|[ni]?lon(gitude)?([hq]|_.*)?",
    "y": r"y([cfghqtuv]|_.*)?|[nj]?lat(itude)?([hq]|_.*)?",
    "z": r"z([cfiltw]|_.*)?|depth.*|lev(el)?|height",
}
_METRES = {"m": 1.0, "cm": 0.01, "km": 1000.0}
# Spellings of the units that are easily taken for one another.
_UNITS = {
    "m": r"m|met(er|re)s?",
    "cm": r"cm|centimet(er|re)s?",
    "km": r"km|kilomet(er|re)s?",
    "m/s": r"(m|met(er|re)s?)[ ./]s(ec(ond)?)?(\^?-1)?",
    "cm/s": r"(cm|centimet(er|re)s?)[ ./]s(ec(ond)?)?(\^?-1)?",
    "K": r"k|kelvin|deg(rees?)?[ _]?k",
    "degC": r"celsius|(°|deg(rees?)?)[ _]?c(elsius)?",
}
# Vertical names that mean a height. Files use the others for depths too.
_HEIGHTS = r"z([cf]|_face)?|height"
# What netCDF stores where nothing was written, if the file names no fill value.
_DEFAULT_FILL = 9.969209968386869e36


def require(name: str) -> Any:
    """Imports one of the optional libraries."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}; install Halocline with its extra, "
            "halocline[ocean]",
            name=error.name,
        ) from None


def is_labelled(source: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(source, xarray.DataArray | xarray.Dataset)


def coordinates(field: Field) -> dict[str, tuple[NDArray[np.float64], dict[str, str]]]:
    """The positions and CF attributes of each of the field's dimensions, by name."""
    result = {}
    for dimension, (axis, at) in enumerate(zip(field.axes, field.at, strict=True)):
        attrs = {"axis": axis.upper()}
        attrs["long_name"] = f"{axis} of the cell {'faces' if at == 'f' else 'centres'}"
        if field.grid is not None:
            attrs["units"] = field.grid.units[field.grid.axes.index(axis)]
        if axis == "z":
            attrs["positive"] = "up"
        if attrs.get("units") in ("degrees_east", "degrees_north"):
            attrs["standard_name"] = "longitude" if axis == "x" else "latitude"
        name = f"{axis}_face" if at == "f" else axis
        result[name] = field._coordinates(dimension), attrs
    return result


def attributes(field: Field) -> dict[str, Any]:
    """`attrs`, less those that would have a reader unpack floats a second time."""
    packing = ("scale_factor", "add_offset") if field.dtype.kind == "f" else ()
    return {name: value for name, value in field.attrs.items() if name not in packing}


def to_data_array(field: Field, name: str | None) -> Any:
    points = coordinates(field)
    array = require("xarray").DataArray(
        field.numpy(),
        coords={key: (key, *value) for key, value in points.items()},
        dims=list(points),
        name=name,
        attrs=attributes(field),
    )
    return array.transpose(*sorted(points, reverse=True))


def _units(attrs: Any) -> str | None:
    given = str(attrs.get("units", "")).strip()
    known = (name for name, form in _UNITS.items() if re.fullmatch(form, given, re.I))
    return next(known, None)


def _axis_of(array: Any, dimension: Any) -> str | None:
    attrs = array[dimension].attrs
    declared = str(attrs.get("axis", attrs.get("cartesian_axis", ""))).lower()
    if declared in _NAMES:
        return declared
    if "positive" in attrs:
        return "z"
    if match := re.fullmatch(r"degrees?_?([en]).*", str(attrs.get("units")), re.I):
        return "x" if match[1] in "eE" else "y"
    named = (
        a for a, form in _NAMES.items() if re.fullmatch(form, str(dimension), re.I)
    )
    return next(named, None)


def _with_positions(field: Field, array: Any) -> Any:
    """Gives a bare dimension the coordinate along it, as `y` takes `lat(y)`."""
    grid = field.grid
    on_sphere = grid is not None and any(u.startswith("degree") for u in grid.units)
    renamed = {}
    for name, coordinate in array.coords.items():
        if coordinate.ndim == 1 and (bare := coordinate.dims[0]) not in array.coords:
            axis = _axis_of(array, name)
            is_vertical = "positive" in coordinate.attrs or "depth" in str(name).lower()
            useful = is_vertical if axis == "z" else on_sphere
            if axis and useful and _axis_of(array, bare) == axis:
                renamed[bare] = name
    return array.swap_dims(renamed)


def _dimensions(field: Field, array: Any) -> dict[str, Any]:
    """The array's dimension for each axis of the field that it has."""
    found: dict[str, Any] = {}
    for dimension, size in array.sizes.items():
        axis = _axis_of(array, dimension)
        if axis is not None and axis in field.axes and axis not in found:
            found[axis] = dimension
        elif size != 1:
            raise ArgumentError(
                f"the dimension {dimension!r} of {size} points is not one of the "
                f"field's axes {field.axes!r}; pick one index with .isel, or name its "
                "axis with .rename"
            )
    return found


def _readings(coordinate: Any, axis: str, top: float) -> list[NDArray[np.float64]]:
    """What a coordinate's numbers may mean as positions, the likeliest first."""
    values = coordinate.values.astype(np.float64)
    if axis != "z":
        return [values]
    positive = str(coordinate.attrs.get("positive", "")).lower()
    if not positive and "depth" in str(coordinate.name).lower():
        return [top - np.abs(values)]
    return {"up": [values], "down": [top - values]}.get(
        positive, [values, top - values]
    )


def _order(field: Field, axis: str, array: Any, dimension: Any) -> NDArray[np.intp]:
    """The indices that put `dimension` in the order of the field's points."""
    points = field._coordinates(field.axes.index(axis))
    where = "faces" if field.at[field.axes.index(axis)] == "f" else "centres"
    if array.sizes[dimension] != len(points):
        raise ArgumentError(
            f"the dimension {dimension!r} has {array.sizes[dimension]} points, but the "
            f"field has {len(points)} {where} along {axis}; interpolate with .interp"
        )
    if dimension not in array.coords:
        if len(points) > 1 and axis == "z" and dimension not in ("z", "z_face"):
            raise ArgumentError(
                f"the dimension {dimension!r} has no coordinate to say which way is "
                "up; give it one, or order it from the bottom up and rename it 'z'"
            )
        return np.arange(len(points))
    coordinate = array[dimension]
    if coordinate.dtype.kind not in "iuf":
        raise ArgumentError(
            f"the coordinate {dimension!r} holds {coordinate.dtype}, not positions"
        )
    grid = field.grid
    if grid is None or not len(points):
        return np.argsort(_readings(coordinate, axis, 0)[0])

    faces, units = grid.coordinates(axis, "f"), grid.units[grid.axes.index(axis)]
    if (given := _units(coordinate.attrs)) in _METRES and units in _METRES:
        scale = _METRES[given] / _METRES[units]
        coordinate = coordinate.copy(data=coordinate.values * scale)
    # Files round their coordinates, often to float32.
    tolerance = 0.02 * np.diff(faces).min() + 2e-7 * np.abs(faces).max()
    orders = []
    for values in _readings(coordinate, axis, faces[-1]):
        if units == "degrees_east" and np.ptp(values) < 360 - tolerance:
            west = faces[0] - tolerance
            values = west + (values - west) % 360
        order = np.argsort(values)
        if np.allclose(values[order], points, rtol=0, atol=tolerance):
            orders.append(order)
    first, last = array[dimension].values[[0, -1]]
    if orders:
        if (orders[0] == orders[-1]).all() or re.fullmatch(_HEIGHTS, dimension, re.I):
            return orders[0]
        raise ArgumentError(
            f"the coordinate {dimension!r} ({first:g} to {last:g}) fits the grid both "
            "as heights and as depths; set its attribute 'positive' to 'up' or 'down'"
        )
    upward = f", upward to the surface at {faces[-1]:g}" if axis == "z" else ""
    raise ArgumentError(
        f"the coordinate {dimension!r} ({first:g} to {last:g}) does not lie on the "
        f"field's {where} along {axis} ({points[0]:g} to {points[-1]:g} {units}"
        f"{upward}); interpolate with .interp, or drop it with .drop_vars to go by "
        "index"
    )


def aligned(field: Field, array: Any) -> NDArray[Any]:
    """The values of a DataArray in the field's order, with NaN for missing ones."""
    xarray = require("xarray")
    if isinstance(array, xarray.Dataset):
        raise ArgumentError(
            f"a field is set from one variable of a Dataset: {list(array.data_vars)}"
        )
    # This unpacks and masks an array that was opened with mask_and_scale=False.
    array = xarray.decode_cf(
        array.to_dataset(name="_values"), decode_times=False, decode_timedelta=False
    )["_values"]
    given, wanted = _units(array.attrs), _units(field.attrs)
    if given and wanted and given != wanted:
        raise ArgumentError(
            f"the data are in {array.attrs['units']}, but the field is in "
            f"{field.attrs['units']}; convert them, and change their units attribute"
        )
    array = _with_positions(field, array)
    found = _dimensions(field, array)
    orders = {name: _order(field, axis, array, name) for axis, name in found.items()}
    array = array.squeeze([name for name in array.dims if name not in orders])
    array = array.compute().isel(orders)
    values = array.transpose(*(found[a] for a in field.axes if a in found)).values
    values = values[tuple(slice(None) if a in found else None for a in field.axes)]
    if values.dtype.kind == "f":
        values = np.where(values == _DEFAULT_FILL, np.nan, values)
    return np.asarray(values)


def describe_gaps(field: Field, missing: NDArray[np.bool]) -> str:
    """`missing` spans the whole field, or this rank's share of it."""
    first = np.array(np.unravel_index(missing.argmax(), missing.shape), int)
    if missing.shape != field.shape:
        first += [part.start for part in field.share]
    place = ", ".join(
        f"{axis} = {field._coordinates(dimension)[index]:g}"
        for dimension, (axis, index) in enumerate(zip(field.axes, first, strict=True))
    )
    return f"{missing.sum()} values are missing, the first at {place or 'the point'}"


def complete(field: Field, array: Any) -> NDArray[Any]:
    """As `aligned`, for a field that has no land to excuse a missing value."""
    values = aligned(field, array)
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        raise ArgumentError(
            f"{describe_gaps(field, missing)}; if they are over land, use "
            "ocean.Domain.set, and otherwise fill them with .fillna"
        )
    return values
