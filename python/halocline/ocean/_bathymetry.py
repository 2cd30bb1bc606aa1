"""Makes a sea floor that a model can run over from a data set of relief."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _units
from .._mpi import together
from .._optional import require
from .._rules import is_number
from . import _sphere
from ._land import read_depth
from ._mesh import Mesh
from ._ranks import comm_of_grid
from ._regrid import Source
from ._sphere import Floats
from ._weights import Line


def _mesh_of(grid: hc.Grid, corners: Any, user: str) -> Mesh | None:
    if not isinstance(grid, hc.Grid) or len(grid.axes) < 2:
        raise hc.ArgumentError(f"{user} takes an hc.Grid with x and y, not {grid!r}")
    return None if corners is None else Mesh(grid, corners)


def _neighbours(grid: hc.Grid, mesh: Mesh | None) -> NDArray[np.intp]:
    """The flat indices of every two columns that share a face, in two rows."""
    numbers = np.arange(grid.size[0] * grid.size[1]).reshape(grid.size[:2])
    pairs = []
    for dimension, topology in enumerate(grid.topology[:2]):
        both = np.stack([numbers, np.roll(numbers, -1, dimension)])
        is_face = np.ones(numbers.shape, bool)
        if mesh is not None:
            is_pole = np.roll(mesh.poles()[("fc", "cf")[dimension]], -1, dimension)
            is_face = ~is_pole[: len(numbers), : numbers.shape[1]]
        if topology != "periodic":
            is_face[(slice(None),) * dimension + (-1,)] = False
        pairs.append(both[:, is_face])
    if mesh is not None and mesh.is_folded:
        last = numbers[:, -1]
        pairs.append(np.stack([last, last[::-1]])[:, : len(last) // 2])
    return np.concatenate(pairs, axis=1)


def _cell_at(grid: hc.Grid, axis: str, position: float) -> int:
    faces = grid.coordinates(axis, "f")
    if grid.units[grid.axes.index(axis)] == "degrees_east":
        position = faces[0] + (position - faces[0]) % 360
    if not faces[0] <= position <= faces[-1]:
        raise hc.ArgumentError(
            f"{axis} = {position:g} lies outside the grid, which runs from "
            f"{faces[0]:g} to {faces[-1]:g}"
        )
    return min(int(np.searchsorted(faces, position, "right")), len(faces) - 1) - 1


def _column_at(grid: hc.Grid, mesh: Mesh | None, x: float, y: float) -> tuple[Any, ...]:
    if mesh is None:
        return _cell_at(grid, "x", x), _cell_at(grid, "y", y)
    away = _sphere.arc(_sphere.vectors(*mesh.positions("cc")), _sphere.vectors(x, y))
    cell = np.unravel_index(away.argmin(), away.shape)
    if not np.degrees(away[cell]) <= mesh.widths("cc")[cell]:
        raise hc.ArgumentError(f"the point ({x:g}, {y:g}) lies outside the grid")
    return cell


def close_lakes(
    grid: hc.Grid,
    depth: Any,
    *,
    keep: Sequence[tuple[float, float]] = (),
    corners: Any = None,
) -> NDArray[np.float64]:
    """`depth` by x and y, with land for lakes, and with no one-cell holes.

    A lake is water that no face joins to the sea with the most columns, nor to one
    of the points (x, y) in `keep`. A hole is a column that is deeper than its four
    neighbours, and it rises to the deepest of them. `corners` is as for `Domain`.
    """
    return _close_lakes(grid, _mesh_of(grid, corners, "close_lakes"), depth, keep)


def _close_lakes(grid: hc.Grid, mesh: Mesh | None, depth: Any, keep: Any) -> Floats:
    depth = read_depth(grid, mesh, depth)
    columns, pairs = depth.ravel(), _neighbours(grid, mesh)
    pairs = pairs[:, (columns[pairs] > 0).all(axis=0)]
    if not pairs.size:
        raise hc.ArgumentError("there is no sea: no two wet columns share a face")
    links = require("scipy.sparse").coo_array(
        (np.ones(pairs.shape[1]), tuple(pairs)), (columns.size,) * 2
    )
    _, seas = require("scipy.sparse.csgraph").connected_components(links, False)
    kept = [np.bincount(seas[columns > 0]).argmax()]
    if np.size(keep) and np.shape(keep)[1:] != (2,):
        raise hc.ArgumentError(f"keep is a list of points (x, y), not {keep!r}")
    for x, y in keep:
        cell = _column_at(grid, mesh, x, y)
        if not depth[cell]:
            raise hc.ArgumentError(f"the point ({x:g}, {y:g}) in keep is on land")
        kept.append(seas.reshape(depth.shape)[cell])
    deepest = np.zeros_like(columns)
    np.maximum.at(deepest, pairs.ravel(), columns[pairs[::-1].ravel()])
    columns = np.where(np.isin(seas, kept), np.minimum(columns, deepest), 0)
    return columns.reshape(depth.shape)


def _points_down(array: Any, values: NDArray[Any], positive: str | None) -> bool:
    if positive not in (None, "up", "down"):
        raise hc.ArgumentError(f"positive is 'up', 'down' or None, not {positive!r}")
    stated = positive or str(array.attrs.get("positive", "")).strip().lower()
    if stated in ("up", "down"):
        return stated == "down"
    names = array.name, array.attrs.get("standard_name"), array.attrs.get("long_name")
    words = " ".join(map(str, names)).lower()
    # Arithmetic keeps the names, so the values have the first word.
    if not (values > 0).any() or not (values < 0).any():
        is_land = re.search("elevation|height|altitude|relief", words) and values.all()
        return bool((values > 0).any() and not is_land)
    return "depth" in words


def _spans(line: Line, places: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """For each cell of the grid, which of the data's `places` lie in it."""
    indices, positions, _ = line.unrolled()
    ends = np.searchsorted(positions, [line.low, line.high]).T
    return [np.searchsorted(places, indices[low:high]) for low, high in ends]


def _dam_isthmuses(
    grid: hc.Grid,
    mesh: Mesh | None,
    data: Source,
    water: NDArray[np.bool],
    share: Floats,
) -> None:
    """Clears the `share` of water in a cell wherever finer data part two neighbours.

    Most of the water in one cell must join most of that in the other, within the
    cells that touch either. Otherwise an isthmus would become a strait.
    """
    label = require("scipy.ndimage").label
    if mesh is None:
        spans = [_spans(data.lines[axis], data.used()[axis]) for axis in "xy"]
    elif data.scatter is None:
        return
    else:
        water, count = data.scatter.picture(water)
        spans = [list(np.arange(n).reshape(-1, count)) for n in water.shape]
    pairs, flat = _neighbours(grid, mesh), share.reshape(-1)
    is_coast = (flat[pairs] >= 0.5).all(axis=0) & (flat[pairs] < 1 - 1e-9).any(axis=0)
    for pair in pairs[:, is_coast].T:
        if flat[pair].min() < 0.5:
            continue
        cells: Any = np.unravel_index(pair, share.shape)
        (left, right), (row, other_row) = cells
        if row == other_row and (right - left) % len(share) != 1:
            # The picture goes on beyond a fold.
            cells = (left, left), (row, row + 1)
        box, parts = [], []
        for span, (one, other), topology in zip(
            spans, cells, grid.topology, strict=False
        ):
            around = np.arange(one - 1, one + 2 + (one != other))
            if topology != "periodic":
                around = around[(around >= 0) & (around < len(span))]
            pieces = [span[cell % len(span)] for cell in around]
            owners = np.repeat(around, [len(piece) for piece in pieces])
            box.append(np.concatenate(pieces))
            parts.append([owners == one, owners == one + (one != other)])
        bodies, _ = label(water[np.ix_(*box)])
        held = [bodies[np.ix_(*part)].ravel() for part in zip(*parts, strict=True)]
        held = [body[body > 0] for body in held]
        if all(map(len, held)) and len({np.bincount(x).argmax() for x in held}) > 1:
            flat[pair[flat[pair].argmin()]] = 0


def bathymetry(
    grid: hc.Grid,
    source: Any,
    variable: str | None = None,
    *,
    positive: str | None = None,
    shallowest: float | None = None,
    keep: Sequence[tuple[float, float]] = (),
    corners: Any = None,
) -> Any:
    """The depth of each column of `grid` for a `Domain`, as a DataArray; 0 on land.

    A column is wet if half of it is, and has the mean depth of its water, down to
    the grid's floor. Isthmuses stay closed, and `close_lakes` has been applied.

    Args:
        source, variable: Elevations or depths, as for `regrid`. Missing values are
            land.
        positive: "up" for elevations and "down" for depths. By default, the data's
            attributes and signs decide.
        shallowest: A shallower column is deepened to this, or becomes land if it is
            less than half as deep. By default, the height of the top cell.
        keep: Points (x, y) in lakes that are to stay.
        corners: Those of a curvilinear `Domain`.
    """
    with together(comm_of_grid(grid)):
        mesh = _mesh_of(grid, corners, "bathymetry")
        heights = grid.coordinates("z", "f") if "z" in grid.axes else None
        floor = np.inf if heights is None else heights[-1] - heights[0]
        if shallowest is None:
            shallowest = 0 if heights is None else heights[-1] - heights[-2]
        if not is_number(shallowest) or not 0 <= shallowest <= floor:
            raise hc.ArgumentError(
                f"shallowest is a depth from 0 to the grid's floor, not {shallowest!r}"
            )
        data = Source(grid, source, variable, "cc", means_on=mesh)
        if set(data.lines) != {"x", "y"} or data.records is not None:
            raise hc.ArgumentError(
                f"a relief has the axes x and y alone, but {data.subject} has "
                f"{data.array.dims}"
            )
        if mesh is not None and data.scatter and data.scatter.is_beyond.any():
            cell = mesh.describe_cell(np.argwhere(data.scatter.is_beyond)[0])
            raise hc.ArgumentError(
                f"the relief does not cover the grid: it has no data in the cell {cell}"
            )
        for axis, line in data.lines.items():
            if line.is_beyond.any():
                raise hc.ArgumentError(
                    f"the relief does not cover the grid: it has no data at {axis} = "
                    f"{line.points[line.is_beyond][0]:g}"
                )
        units = data.array.attrs.get("units") or "m"
        if (metres := _units.scale(units, "m")) is None:
            raise hc.ArgumentError(f"a relief is a length, but this one is in {units}")
        places = data.used()
        relief = np.nan_to_num(data.read(0, places)[0].astype(np.float64))
        relief *= metres if _points_down(data.array, relief, positive) else -metres
        water = relief > 0
        share = np.ascontiguousarray(data.spread(water, places).T)
        depth = data.spread(np.where(water, relief, 0), places).T / share.clip(0.5)
        share[depth < shallowest / 2] = 0
        _dam_isthmuses(grid, mesh, data, water.T, share)
        depth = np.where(share >= 0.5, np.clip(depth, shallowest, floor), 0)
        if not depth.any():
            raise hc.ArgumentError(
                f"{data.subject} leaves no water on the grid; if it holds depths, pass "
                "positive='down'"
            )
        result = data.labelled(_close_lakes(grid, mesh, depth, keep)).rename("depth")
        result.attrs = {"long_name": "depth of the sea floor", "units": "m"}
        return result
