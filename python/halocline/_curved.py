"""The positions of a field on a curvilinear domain, which vary along both x and y."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _placing
from ._errors import ArgumentError
from ._protocols import FieldLike, MeshLike

_NAMES = {"x": ("longitude", "degrees_east"), "y": ("latitude", "degrees_north")}
# How far a coordinate may lie from its point, in widths of the cell and in degrees.
# The second allows for float32.
_SLACK, _ROUNDING = 0.1, 5e-5
# A meridian or a parallel wanders by less than this many degrees.
_STRAIGHT = 1e-3


def place_of(field: FieldLike) -> str:
    """The letters of the field's location along x and y."""
    return "".join(field.at[field.axes.index(a)] for a in "xy").replace("-", "c")


def own_positions(field: FieldLike) -> dict[str, NDArray[np.float64]]:
    """By axis, the longitudes and latitudes of this rank's share, to broadcast."""
    if field._mesh is None:
        return {}
    x, y = (field.axes.index(axis) for axis in "xy")
    others = [i for i in range(len(field.axes)) if i not in (x, y)]
    own = (
        a[field.share[x], field.share[y]]
        for a in field._mesh.positions(place_of(field))
    )
    return {
        axis: np.expand_dims(values if x < y else values.T, others).copy()
        for axis, values in zip("xy", own, strict=True)
    }


def describe_point(field: FieldLike, indices: Mapping[str, int]) -> dict[str, str]:
    """By axis, the longitude and the latitude of a point, if the field has those."""
    if field._mesh is None:
        return {}
    both = zip("xy", field._mesh.positions(place_of(field)), strict=True)
    cell = indices["x"], indices["y"]
    return {axis: f"{_NAMES[axis][0]} = {values[cell]:g}" for axis, values in both}


def dimension(axis: str, at: str) -> str:
    return f"{axis}_face" if at == "f" else axis


def numbering(axis: str, at: str, count: int) -> tuple[NDArray[Any], dict[str, str]]:
    """The coordinate of a horizontal dimension, which only counts its points."""
    points = "faces" if at == "f" else "centres"
    name = f"{_placing.INDEX_ALONG} {axis} of the cell {points}"
    attrs = {"axis": axis.upper(), "long_name": name, "units": "1"}
    return np.arange(count, dtype=np.int32), attrs


def labels_at(mesh: MeshLike, at: str) -> dict[str, tuple[Any, ...]]:
    """The dimensions, values and CF attributes of the longitudes and latitudes."""
    dims = dimension("y", at[1]), dimension("x", at[0])
    suffix = "" if at[:2] == "cc" else f"_{at[:2]}"
    return {
        name + suffix: (dims, values.T, {"standard_name": name, "units": units})
        for (name, units), values in zip(
            _NAMES.values(), mesh.positions(at), strict=True
        )
    }


def labels(field: FieldLike) -> dict[str, tuple[Any, ...]]:
    """As `labels_at`; there are none on a regular grid."""
    return {} if field._mesh is None else labels_at(field._mesh, place_of(field))


def _misfit(mesh: MeshLike, at: str, axis: str, coordinate: Any) -> str | None:
    """How a longitude or a latitude by x and y is off the points, if it is."""
    longitude, latitude = mesh.positions(at)
    order = [name for name in "xy" if name in coordinate.dims]
    values = coordinate.transpose(*order).values.astype(np.float64)
    values = values[tuple(slice(None) if name in order else None for name in "xy")]
    if not all(n in (1, m) for n, m in zip(values.shape, latitude.shape, strict=True)):
        return f"has the shape {values.shape}, and they have {latitude.shape}"
    errors = values - latitude
    if axis == "x":
        errors = ((values - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
    # Files leave out the positions on land.
    is_off = np.abs(errors) > _SLACK * mesh.widths(at) + _ROUNDING
    if not is_off.any():
        return None
    i, j = np.argwhere(is_off)[0]
    given, own = np.broadcast_to(values, is_off.shape), (longitude, latitude)
    return f"is {given[i, j]:g} at ({i}, {j}), and not {own[axis == 'y'][i, j]:g}"


def _geographic(array: Any) -> dict[Any, str]:
    """The axis of each coordinate that is a longitude or a latitude."""
    return {
        name: axis
        for name, coordinate in array.coords.items()
        if (axis := _placing._axis_of(coordinate)) in ("x", "y")
        and _placing._is_geographic(coordinate)
    }


def is_bent(array: Any) -> bool:
    """Whether a longitude or a latitude of the data varies along two dimensions."""
    maps = (array[name] for name in _geographic(array) if array[name].ndim > 1)
    return any(
        all((each.max(d) - each.min(d)).max() > _STRAIGHT for d in each.dims)
        for each in maps
    )


def by_index(mesh: MeshLike, at: str, array: Any) -> Any:
    """A DataArray that lies on the points, less its horizontal coordinates."""
    names = {_placing._axis_of(array[name]): name for name in array.dims}
    renamed = {name: axis for axis, name in names.items() if axis in ("x", "y")}
    # Beside the true positions, models write nominal ones for their rows and columns.
    least = 2 if is_bent(array) else 1
    for name, axis in _geographic(array).items():
        positions = array[name].variable.to_base_variable()
        if positions.ndim >= least and set(positions.dims) <= set(renamed):
            positions.dims = tuple(renamed[each] for each in positions.dims)
            if fault := _misfit(mesh, at, axis, positions):
                raise ArgumentError(
                    f"the coordinate {name!r} does not lie on the points at {at[:2]!r} "
                    f"of this curvilinear domain: it {fault}; ocean.regrid brings data "
                    "there from rows of latitude and columns of longitude, or drop it "
                    "with .drop_vars to go by index"
                )
    placed = [n for n, c in array.coords.items() if _placing._axis_of(c) in ("x", "y")]
    changes = {name: axis for name, axis in renamed.items() if name != axis}
    return array.drop_vars(placed).rename(changes)
