"""Which points of a domain have water, worked out on the host from its depths."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._options import BATCH, in_space
from ._floor import PartialCells, depth_of_faces, thinnest_cells
from ._mesh import Mesh
from ._sphere import Floats
from ._supergrid import POLE


def is_periodic(grid: hc.Grid, axis: str) -> bool:
    return grid.topology[grid.axes.index(axis)] == "periodic"


def on_sides(
    grid: hc.Grid, cells: NDArray[Any], axis: str, dimension: int, combine: np.ufunc
) -> Any:
    """Combines the two cells beside each face. A cell beyond a wall holds 0."""
    if is_periodic(grid, axis):
        return combine(cells, np.roll(cells, 1, dimension))
    edge = np.zeros_like(cells.take([0], dimension))
    return combine(
        np.concatenate([cells, edge], dimension),
        np.concatenate([edge, cells], dimension),
    )


def _round_points(
    grid: hc.Grid,
    mesh: Mesh | None,
    columns: Floats,
    at: str,
    where: Sequence[slice],
    combine: np.ufunc,
) -> Floats:
    """Combines the columns that touch each of the points `where`, at `at`.

    A column beyond a wall holds 0. Nothing larger than the result is made.
    """
    spans = (
        np.arange(part.start - (letter == "f"), part.stop)
        for part, letter in zip(where, at, strict=True)
    )
    (i, j), (width, height) = np.ix_(*spans), columns.shape
    if mesh is not None and mesh.is_folded:
        i, j = np.where(j < height, i, width - 1 - i), np.minimum(j, height - 1)
    found = columns[i % width, j % height]
    for axis, index, count in ("x", i, width), ("y", j, height):
        if not is_periodic(grid, axis):
            found *= (index >= 0) & (index < count)
    if at[0] == "f":
        found = combine(found[1:], found[:-1])
    return np.asarray(combine(found[:, 1:], found[:, :-1]) if at[1] == "f" else found)


def depths(grid: hc.Grid, mesh: Mesh | None, columns: Floats) -> dict[str, Floats]:
    """By location: the least of the columns round each point, and 0 at a pole."""
    found = {"cc": columns}
    for at in "fc", "cf", "ff":
        where = [
            slice(0, count + (letter == "f" and not is_periodic(grid, axis)))
            for axis, letter, count in zip("xy", at, columns.shape, strict=True)
        ]
        found[at] = _round_points(grid, mesh, columns, at, where, np.minimum)
    for at, is_pole in ({} if mesh is None else mesh.poles()).items():
        found[at][is_pole] = 0
    return found


def host_copy(grid: hc.Grid, **sharing: Any) -> hc.Grid:
    """The same points, in float64 and on the host; whole without `sharing`."""
    faces = {axis: grid.coordinates(axis, "f") for axis in grid.axes}
    return hc.Grid(
        grid.size, topology=grid.topology, faces=faces, units=grid.units, **sharing
    )


def read_depth(grid: hc.Grid, mesh: Mesh | None, depth: Any) -> Floats:
    """The depth of every column, with 0 on land."""
    if isinstance(depth, str | os.PathLike):
        raise hc.ArgumentError("to read a depth from a file, use ocean.bathymetry")
    field = host_copy(grid).field(axes="xy")
    field.attrs["units"], field._mesh = "m", mesh
    field._set(depth, allow_gaps=True)
    values = np.where(np.isnan(field.interior), 0.0, field.interior)
    if values.min() < 0 or values.max() == np.inf:
        raise hc.ArgumentError(
            f"depth is finite and positive down, but it runs from {values.min():g} to "
            f"{values.max():g}; for an elevation, pass (-elevation).clip(min=0)"
        )
    return values


def losses(
    grid: hc.Grid, depth: Any, columns: Any, partial: PartialCells | None
) -> Iterator[str]:
    """Describes the water that the levels cannot hold."""
    faces = depth_of_faces(grid)
    # Depths often come in float32.
    if deep := np.count_nonzero(depth > faces[0] * (1 + 1e-6)):
        yield (
            f"the depth reaches {depth.max():g} m, but the grid only {faces[0]:g} m, "
            f"so {deep} columns are cut short; deepen the grid, or clip the depth"
        )
    # Every sloping coast loses a fringe, as any floor moves to the nearest face.
    wet, kept = np.count_nonzero(depth), np.count_nonzero(columns)
    if wet - kept > kept:
        least = thinnest_cells(grid, partial)[-1]
        yield (
            f"{wet - kept} of {wet} columns are shallower than half of the top cell, "
            f"{least / 2:g} m, and become land; use thinner levels"
        )


def water_at_poles(grid: hc.Grid, mesh: Mesh | None, columns: Floats) -> str | None:
    """The warning, for a grid on the sphere whose lines meet in the water."""
    if mesh is not None:
        cells = np.argwhere(mesh.beside_poles() & (columns > 0))
        if not len(cells):
            return None
        place = f"in the cell {mesh.describe_cell(cells[0])}"
    else:
        edges, rows = (grid.coordinates("y", at)[[0, -1]] for at in "fc")
        is_pole = np.cos(np.radians(edges)) <= POLE * np.cos(np.radians(rows))
        if not (is_wet := is_pole & columns[:, [0, -1]].any(axis=0)).any():
            return None
        place = f"at latitude {edges[is_wet][-1]:g}"
    return (
        f"there is water at a pole of the grid, {place}, and the pole is a wall that "
        "no flow crosses; make it land, or use a grid whose poles are on land, as "
        "those of ocean.tripolar can be"
    )


def wet_shares(
    field: hc.Field, mesh: Mesh | None, columns: Floats, sides: np.ufunc, measure: bool
) -> NDArray[Any]:
    """The shares, or else truth values; `sides` combines the cells beside a face."""
    grid, axes = field.grid, sorted(in_space(field.axes))
    at = dict(zip(field.axes, field.at, strict=True))
    share = dict(zip(field.axes, field.share, strict=True))
    lacking = tuple(i for i, axis in enumerate("xy") if axis not in axes)
    columns = columns.max(lacking, keepdims=True) if lacking else columns
    place = "".join(at.get(axis, "c") for axis in "xy")
    where = [share.get(axis, slice(0, 1)) for axis in "xy"]
    depth: Any = _round_points(grid, mesh, columns, place, where, sides)
    depth = depth.squeeze(lacking)
    if "z" in axes:
        faces, floor = depth_of_faces(grid), depth[..., None]
        depth = faces[1:] < floor
        if measure:
            depth = ((floor - faces[1:]) / -np.diff(faces)).clip(0, 1)
        if at["z"] == "f":
            depth = on_sides(grid, depth, "z", depth.ndim - 1, sides)
    else:
        depth = (depth > 0).astype(float)
    if field._batch is not None:
        depth = np.broadcast_to(depth[..., None], (*depth.shape, field._batch))
        axes.append(BATCH)
    return np.asarray(depth).transpose([axes.index(axis) for axis in field.axes])
