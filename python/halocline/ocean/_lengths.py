"""The lengths of a domain's cells as fields, from its grid or from its corners."""

from typing import Any

import numpy as np

import halocline as hc

from ._constants import GRAVITY
from ._land import is_periodic, on_sides
from ._mesh import Mesh
from ._sphere import Floats

DEGREES = ("degrees_east", "degrees_north")
PLACES = ("cc", "fc", "cf", "ff")
# What stands for a length of 0, at a pole or on land, as a share of a usual one.
_LEAST = 1e-6


def constant_field(
    grid: hc.Grid, values: Any, axes: str, at: str, wall: Any, fold: int = 0
) -> hc.Field:
    """A field with its halos filled; beyond a wall they hold 0 if `wall` is None.

    `fold` is the sign of a fold on the high side of y, or 0 for none.
    """
    rules = {axis: wall for axis in axes if not is_periodic(grid, axis)}
    if fold:
        rules["y"] = wall, hc.Fold("F", int(fold))
    field = grid.field(at, axes, boundary=rules)
    field.set(values)
    hc.fill_halo(field)
    return field


def map_field(
    grid: hc.Grid, mesh: Mesh, values: Any, at: str, sign: int = 1
) -> hc.Field:
    """A `constant_field` by x and y, which a wall mirrors."""
    field = constant_field(
        grid, values, "xy", at, hc.Gradient(0), sign * mesh.is_folded
    )
    field._mesh = mesh
    return field


def spacings(grid: hc.Grid, axis: str, metres: float) -> dict[str, Any]:
    """Cell widths ("c"), and distances between centres ("f"): numbers if even."""
    widths = metres * np.diff(grid.coordinates(axis, "f"))
    if np.allclose(widths, widths[0], rtol=1e-11, atol=0):
        return dict.fromkeys("cf", float(widths.mean()))
    between = on_sides(grid, widths, axis, 0, np.add) / 2
    if not is_periodic(grid, axis):
        between[[0, -1]] = widths[[0, -1]]
    return {
        at: constant_field(grid, values, axis, at, hc.Gradient(0))
        for at, values in (("c", widths), ("f", between))
    }


def _divisor(values: Floats) -> Floats:
    """Formulas divide by these also where they then mask the result."""
    is_sound = np.isfinite(values) & (values > 0)
    least = _LEAST * np.median(values[is_sound]) if is_sound.any() else _LEAST
    return np.where(is_sound, np.maximum(values, least), least)


def curved_spacings(grid: hc.Grid, mesh: Mesh, axis: str) -> dict[str, hc.Field]:
    """By location, the length of each cell along `axis`."""
    return {
        at: map_field(grid, mesh, _divisor(mesh.length(axis, at)), at) for at in PLACES
    }


def curved_areas(grid: hc.Grid, mesh: Mesh) -> dict[str, hc.Field]:
    return {
        at: map_field(grid, mesh, _divisor(mesh.area(at)), at) for at in ("cc", "ff")
    }


def fastest_wave(
    grid: hc.Grid, mesh: Mesh | None, columns: Any, metres: float
) -> float:
    """A bound on the frequency of gravity waves, halved."""
    if mesh is not None:
        dx, dy = (_divisor(mesh.length(axis, "cc")) for axis in "xy")
    else:
        dx, dy = (metres * np.diff(grid.coordinates(axis, "f")) for axis in "xy")
        dx = dx[:, None]
        if grid.units[:2] == DEGREES:
            dx = dx * np.cos(np.radians(grid.coordinates("y")))
    return float(np.sqrt((GRAVITY * columns * (dx**-2 + dy**-2)).max()))


def _check_units(grid: hc.Grid, is_curved: bool) -> None:
    is_known = is_curved or grid.units[:2] in (("m", "m"), DEGREES)
    if not is_known or set(grid.units[2:]) - {"m"}:
        raise hc.ArgumentError(
            f"a domain's grid is in 'm', or in {DEGREES} along x and y, but its "
            f"units are {grid.units}"
        )
    if grid.units[:2] == DEGREES and not is_curved:
        south, north = grid.coordinates("y", "f")[[0, -1]]
        if is_periodic(grid, "y") or south < -90 or north > 90:
            raise hc.ArgumentError(
                "latitude must be bounded and within -90 to 90, but it is "
                f"{grid.topology[1]} from {south:g} to {north:g}"
            )


def check_grid(grid: hc.Grid, is_curved: bool) -> None:
    if not isinstance(grid, hc.Grid):
        raise hc.ArgumentError(f"a domain needs an hc.Grid, not {type(grid).__name__}")
    if len(grid.axes) < 2 or 0 in grid.size or grid.dtype.kind != "f":
        raise hc.ArgumentError(
            "a domain needs a grid of floats with cells along x, y and any z, but "
            f"this one has the size {grid.size} and holds {grid.dtype}"
        )
    if min(map(min, grid.halo)) < 1:
        raise hc.ArgumentError(
            "a domain needs a halo of at least 1, and of 3 for WENO5, but the grid's "
            f"is {grid.halo}"
        )
    for axis, size, halo in zip(grid.axes, grid.size, grid.halo, strict=True):
        if size < max(halo) and not is_periodic(grid, axis):
            raise hc.ArgumentError(
                f"a halo of {max(halo)} mirrors as many cells at a wall, but the grid "
                f"has {size} along {axis}"
            )
    if "z" in grid.axes and is_periodic(grid, "z"):
        raise hc.ArgumentError(
            "an ocean has a surface and a floor, so the topology of z must be 'bounded'"
        )
    _check_units(grid, is_curved)
