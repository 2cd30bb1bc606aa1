"""Describes where a field's points lie, so that a checkpoint knows its own grid."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _units
from .._options import in_space
from . import _sphere
from ._mesh import Mesh

# Two machines may round the same formula differently, in a few last bits.
_ROUNDING = 1e-12
_SHARE_OF_A_CELL = 1e-6
_PRIME = 10007
_POINTS_AT_ONCE = 4096


def _describe_axis(grid: hc.Grid, axis: str) -> dict[str, Any]:
    index, faces = grid.axes.index(axis), grid.coordinates(axis, "f")
    is_even = np.array_equal(faces, np.linspace(faces[0], faces[-1], len(faces)))
    return {
        "topology": grid.topology[index],
        "units": grid.units[index],
        "faces": (faces[[0, -1]] if is_even else faces).tolist(),
    }


def _weighted_sums(
    values: Callable[[slice], Any], shape: tuple[int, ...]
) -> list[float]:
    """Uneven weights tell an array from its mirrored and shifted copies.

    `values` gives some of its rows, as one array or several. Few are held at once.
    """
    rows, length = shape
    step, sums = max(_POINTS_AT_ONCE // max(length, 1), 1), []
    for row in range(0, rows, step):
        stop = min(row + step, rows)
        places = np.arange(row * length, stop * length)
        weights = 1 + (places % _PRIME + 1) ** 3 % _PRIME / _PRIME
        own = np.reshape(values(slice(row, stop)), (-1, len(places)))
        sums.append((weights * own).sum(axis=1))
    return [math.fsum(each) for each in np.transpose(sums)]


def _describe_mesh(mesh: Mesh) -> dict[str, Any]:
    longitude, latitude = mesh.positions("ff")

    def components(rows: slice) -> Any:
        # Each is kept above 0, so that its sum has a relative rounding.
        return np.moveaxis(2 + _sphere.vectors(longitude[rows], latitude[rows]), -1, 0)

    return {"weighted": _weighted_sums(components, latitude.shape)}


def summarise_mesh(mesh: Mesh | None) -> str | None:
    """A text that tells corners apart, but not by their last bits."""
    if mesh is None:
        return None
    sums = ", ".join(f"{each:.9g}" for each in _describe_mesh(mesh)["weighted"])
    return f"corners of the weighted sums {sums}"


def _describe_floor(depth: NDArray[np.float64]) -> dict[str, Any]:
    return {
        "wet": int(np.count_nonzero(depth)),
        "deepest": float(depth.max()),
        "weighted": _weighted_sums(depth.__getitem__, depth.shape)[0],
    }


def summarise_floor(depth: NDArray[np.float64]) -> str:
    """A text that tells floors apart, but not by their last bits."""
    form = "{wet} wet columns down to {deepest:.9g} m, of weighted sum {weighted:.9g}"
    return form.format(**_describe_floor(depth))


def describe(fields: dict[str, hc.Field]) -> tuple[list[Any], dict[str, int]]:
    """The geometries of the fields that have a grid, and which is each field's."""
    geometries: list[Any] = []
    numbers, known = {}, {}
    for name, field in fields.items():
        if (grid := field.grid) is None:
            continue
        key = id(grid), id(field._floor), id(field._mesh)
        if key not in known:
            geometry = {axis: _describe_axis(grid, axis) for axis in grid.axes}
            if field._floor is not None:
                geometry["floor"] = _describe_floor(field._floor)
            if field._mesh is not None:
                geometry["corners"] = _describe_mesh(field._mesh)
            if geometry not in geometries:
                geometries.append(geometry)
            known[key] = geometries.index(geometry)
        numbers[name] = known[key]
    return geometries, numbers


def _axis_difference(
    saved: Any, grid: hc.Grid, axis: str, is_curved: bool
) -> str | None:
    own, faces = _describe_axis(grid, axis), grid.coordinates(axis, "f")
    if saved["topology"] != own["topology"]:
        return f"{axis} was {saved['topology']}, and is {own['topology']}"
    if is_curved and axis != "z":
        return None
    if _units.scale(saved["units"], own["units"]) != 1:
        return f"{axis} was in {saved['units']}, and is in {own['units']}"
    before = np.array(saved["faces"])
    if len(before) == 2:
        before = np.linspace(before[0], before[1], len(faces))
    if len(before) != len(faces):
        return f"{axis} had {len(before) - 1} cells, and has {len(faces) - 1}"
    narrowest = np.diff(faces).min(initial=np.inf)
    slack = _SHARE_OF_A_CELL * narrowest + _ROUNDING * np.abs(faces).max()
    if (errors := np.abs(before - faces)).max() > slack:
        face = errors.argmax()
        return (
            f"face {face} along {axis} was at {before[face]:.12g}, and is at "
            f"{faces[face]:.12g}"
        )
    return None


def _floor_difference(saved: Any, own: Any) -> str | None:
    if np.allclose([saved[k] for k in own], [*own.values()], rtol=_ROUNDING, atol=0):
        return None
    before, now = (
        f"{floor['wet']} wet columns down to {floor['deepest']:g} m"
        for floor in (saved, own)
    )
    return f"the depth of the sea floor differs: it had {before}, and has {now}"


def _mesh_difference(saved: Any, own: Any) -> str | None:
    if saved is None or own is None:
        kinds = ["regular" if each is None else "curvilinear" for each in (saved, own)]
        return None if saved is own else f"the grid was {kinds[0]}, and is {kinds[1]}"
    if np.allclose(saved["weighted"], own["weighted"], rtol=_ROUNDING, atol=0):
        return None
    return "the corners of the cells lay elsewhere on the sphere"


def difference(saved: Any, own: Any, field: hc.Field) -> str | None:
    """How the `saved` geometry differs from the field's `own`, if it does."""
    assert field.grid is not None
    if found := _mesh_difference(saved.get("corners"), own.get("corners")):
        return found
    for axis in in_space(field.axes):
        if found := _axis_difference(saved[axis], field.grid, axis, "corners" in own):
            return found
    if "floor" in saved and "floor" in own:
        return _floor_difference(saved["floor"], own["floor"])
    return None
