"""Converts fields to and from xarray, with CF's attributes."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _classic, _curved, _missing, _placing, _units
from ._errors import ArgumentError
from ._optional import require
from ._options import BATCH
from ._protocols import FieldLike


def is_labelled(source: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(source, xarray.DataArray | xarray.Dataset)


def coordinates(
    field: FieldLike,
) -> dict[str, tuple[NDArray[Any], dict[str, str]]]:
    """The positions and CF attributes of each of the field's dimensions, by name."""
    result = {}
    for dimension, (axis, at) in enumerate(zip(field.axes, field.at, strict=True)):
        if axis == BATCH:
            attrs = {"long_name": "member of the batch"}
            result[axis] = field._coordinates(dimension), attrs
            continue
        name = _curved.dimension(axis, at)
        if field._mesh is not None and axis != "z":
            result[name] = _curved.numbering(axis, at, field.shape[dimension])
            continue
        attrs = {"axis": axis.upper()}
        attrs["long_name"] = f"{axis} of the cell {'faces' if at == 'f' else 'centres'}"
        if field.grid is not None:
            attrs["units"] = field.grid.units[field.grid.axes.index(axis)]
        if axis == "z":
            attrs["positive"] = "up"
        if attrs.get("units") in ("degrees_east", "degrees_north"):
            attrs["standard_name"] = "longitude" if axis == "x" else "latitude"
        result[name] = field._coordinates(dimension), attrs
    return result


def in_file_order(dimensions: Iterable[str]) -> list[str]:
    """The names of a field's dimensions as CF has them: n, z, y and x."""
    return sorted(dimensions, key=lambda name: "nzyx".index(name[0]))


def attributes(field: FieldLike) -> dict[str, Any]:
    """`attrs`, less those that would have a reader unpack or mask good floats."""
    is_float = field.dtype.kind == "f"
    return _missing.for_unpacked(field.attrs) if is_float else dict(field.attrs)


def to_data_array(field: FieldLike, name: str | None) -> Any:
    points = coordinates(field)
    array = require("xarray").DataArray(
        field.numpy(),
        coords={key: (key, *value) for key, value in points.items()},
        dims=list(points),
        name=name,
        attrs=attributes(field),
    )
    return array.transpose(*in_file_order(points)).assign_coords(_curved.labels(field))


def aligned(field: FieldLike, array: Any) -> NDArray[Any]:
    """This rank's share of a DataArray, in the field's order; NaN where missing."""
    xarray = require("xarray")
    if isinstance(array, xarray.Dataset):
        raise ArgumentError(
            f"a field is set from one variable of a Dataset: {list(array.data_vars)}"
        )
    check_units(array, field.attrs.get("units"))

    def placed(array: Any) -> NDArray[Any]:
        if field._mesh is not None:
            array = _curved.by_index(field._mesh, _curved.place_of(field), array)
        return _placing.placed(field, array)

    return decoded(array, placed)


def _sources(array: Any) -> set[str]:
    # Arithmetic forgets the array's own encoding, but not its coordinates'.
    origins = (part.encoding.get("source") for part in (array, *array.coords.values()))
    return {source for source in origins if isinstance(source, str)}


def _is_computed(array: Any) -> bool:
    return bool(_sources(array)) and array.encoding.get("dtype") is None


def check_units(array: Any, wanted: object) -> None:
    _units.check(array.attrs.get("units"), wanted, _is_computed(array))


def decoded(array: Any, pick: Callable[[Any], NDArray[Any]]) -> NDArray[Any]:
    """The values that `pick` takes from the unpacked array, NaN where missing."""
    attrs, stored_type = array.encoding | array.attrs, array.encoding.get("dtype")
    is_computed = _is_computed(array)
    for source in _sources(array):
        _classic.warn_if_cut(source)
    # This unpacks an array that was opened with mask_and_scale=False.
    array = array.copy(deep=False)
    if not any(name in array.attrs for name in _missing.PACKING):
        array.attrs = {
            n: v for n, v in array.attrs.items() if n not in _missing.MARKERS
        }
    elif stored_type is None:
        stored_type = array.dtype
    array = require("xarray").decode_cf(
        array.to_dataset(name="_values"), decode_times=False, decode_timedelta=False
    )["_values"]
    values = _missing.marked(pick(array), attrs, stored_type)
    if is_computed and values.dtype.kind == "f":
        _missing.warn_of_lost_markers(values)
    return values


def describe_gaps(field: FieldLike, missing: NDArray[np.bool]) -> str:
    """`missing` spans the whole field, or this rank's share of it."""
    first = np.array(np.unravel_index(missing.argmax(), missing.shape), int)
    if missing.shape != field.shape:
        first += [part.start for part in field.share]
    indices = dict(zip(field.axes, first, strict=True))
    places = {
        axis: f"{axis} = {field._coordinates(dimension)[index]:g}"
        for dimension, (axis, index) in enumerate(indices.items())
    }
    place = ", ".join((places | _curved.describe_point(field, indices)).values())
    return f"{missing.sum()} values are missing, the first at {place or 'the point'}"


def complete(field: FieldLike, array: Any) -> NDArray[Any]:
    """As `aligned`, for a field that has no land to excuse a missing value."""
    values = aligned(field, array)
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        raise ArgumentError(
            f"{describe_gaps(field, missing)}; if they are over land, use "
            "ocean.Domain.set, and otherwise fill them with .fillna"
        )
    return values
