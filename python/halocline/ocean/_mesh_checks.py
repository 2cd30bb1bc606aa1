"""Refuses a curvilinear grid on which the operators would be wrong.

Only the cells with water count, since real grids are distorted on land.
"""

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from . import _sphere, _supergrid
from ._mesh import Mesh
from ._sphere import Floats
from ._supergrid import SAME

# In degrees. The operators take a cell's sides to meet at a right angle, and a
# gradient is wrong by the sine of what they miss it by.
_MOST_SKEW = 10
# How far most of a file's lengths may be from the distances between its points.
_MOST_MISFIT = 0.05
_PROBES = 8
_CLOSE_IT = "or make that row of cells land, which closes it with a wall"


def _check_seam(mesh: Mesh, points: Floats, wet: NDArray[np.bool]) -> None:
    is_open = (_supergrid.seam_gaps(points) > SAME) & wet[0] & wet[-1]
    if mesh.is_periodic and is_open.any():
        raise hc.ArgumentError(
            "x is periodic, so the last column of corners must repeat the first, but "
            f"they differ in row {is_open.argmax()}; a region's topology is 'bounded'"
        )


def _doubled_row(points: Floats, wet: NDArray[np.bool]) -> str | None:
    """Whether the last row's wet "faces" or "cells" lie on others of that row."""
    edge, centres, inner = (points[1::2, -n] for n in (1, 2, 3))
    lengths = _sphere.size(points[2::2, -1] - points[:-1:2, -1])
    widths = np.minimum(lengths, _sphere.size(edge - inner))
    (columns,) = np.nonzero(wet[:, -1] & (lengths > SAME * _sphere.size(edge - inner)))
    for column in columns[:: 1 + len(columns) // _PROBES]:
        for name, line in ("faces", edge), ("cells", centres):
            if np.sum(_sphere.size(line - line[column]) < SAME * widths[column]) > 1:
                return name
    return None


def _check_fold(mesh: Mesh, points: Floats, wet: NDArray[np.bool]) -> None:
    if _doubled_row(points[:, ::-1], wet[:, ::-1]):
        raise hc.ArgumentError(
            "the first row of corners folds onto itself, but only the last one can; "
            f"reverse both axes, {_CLOSE_IT}"
        )
    if mesh.is_folded:
        is_open = (_supergrid.fold_gaps(points) > SAME) & wet[:, -1] & wet[::-1, -1]
        if (is_open & ~mesh.beside_poles()[:, -1]).any():
            raise hc.ArgumentError(
                "most of the last row of corners folds onto itself, but its two halves "
                f"do not meet above column {is_open.argmax()}"
            )
    elif (doubled := _doubled_row(points, wet)) == "cells":
        raise hc.ArgumentError(
            "this grid's fold runs through the centres of its last row of cells, as "
            "with NEMO's T pivot, but a domain's fold must run along their faces, as "
            f"with its F pivot and in MOM6; use such a grid, {_CLOSE_IT}"
        )
    elif doubled:
        raise hc.ArgumentError(
            "the last row of corners folds onto itself, so x must be periodic, with an "
            "even number Nx of cells, and the fold must end at the corners 0 and Nx / "
            f"2; change the topology or roll the columns, {_CLOSE_IT}"
        )


def _check_angles(mesh: Mesh, wet: NDArray[np.bool]) -> None:
    along_x, along_y = map(_sphere.unit, mesh.sides("cc"))
    up = _sphere.vectors(*mesh.positions("cc"))
    sine = _sphere.dot(np.cross(along_x, along_y), up)
    if (sine[wet] < 0).all():
        raise hc.ArgumentError(
            "seen from above, y must point to the left of x, as north does of east, "
            "but here it points to the right; reverse one axis of the corners, or if "
            "they are by y and x, transpose them; longitudes come before latitudes"
        )
    angles = np.degrees(np.arctan2(sine, _sphere.dot(along_x, along_y)))
    skew = np.where(wet & ~mesh.beside_poles(), np.abs(angles - 90), 0)
    if count := np.count_nonzero(skew > _MOST_SKEW):
        worst = np.unravel_index(skew.argmax(), skew.shape)
        raise hc.ArgumentError(
            f"the grid must be orthogonal within {_MOST_SKEW} degrees, but {count} of "
            f"its wet cells are not; x and y meet at {angles[worst]:.0f} degrees in "
            f"the cell {mesh.describe_cell(worst)}"
        )


def _check_lengths(mesh: Mesh, wet: NDArray[np.bool]) -> None:
    sizes = mesh.length("x", "cc"), mesh.length("y", "cc"), mesh.area("cc")
    is_sound = np.all([(each > 0) & (each < np.inf) for each in sizes], axis=0)
    for axis, at in ("x", "fc"), ("y", "cf"):
        # The distance from each wet cell's centre to the one before it.
        is_sound &= mesh.length(axis, at)[: len(wet), : wet.shape[1]] > 0
    if (wet & ~is_sound).any():
        cell = np.argwhere(wet & ~is_sound)[0]
        raise hc.ArgumentError(
            "a wet cell needs lengths and an area above 0, unlike the cell "
            + mesh.describe_cell(cell)
        )
    i, j = mesh.indices("cc")
    centres = mesh.vectors_at(i, j)
    for axis, (di, dj) in ("x", (1, 0)), ("y", (0, 1)):
        ends = (mesh.vectors_at(i + n * di, j + n * dj) for n in (-1, 1))
        distance = mesh.radius * sum(_sphere.arc(centres, end) for end in ends)
        ratio = np.median((distance / np.where(wet, mesh.length(axis, "cc"), 1))[wet])
        if abs(ratio - 1) > _MOST_MISFIT:
            raise hc.ArgumentError(
                f"along {axis}, the file's points lie {ratio:.3g} times as far apart "
                f"as its lengths say, on a sphere of radius {mesh.radius:g} m; give "
                "its own radius, or if it is a plane, use a grid in metres"
            )


def check_mesh(mesh: Mesh, wet: NDArray[np.bool]) -> None:
    points = _sphere.vectors(*mesh._degrees)
    _check_seam(mesh, points, wet)
    _check_angles(mesh, wet)
    _check_fold(mesh, points, wet)
    _check_lengths(mesh, wet)
