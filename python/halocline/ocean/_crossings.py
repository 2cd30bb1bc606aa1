"""The faces of a curvilinear grid that make up a line on the sphere.

A face is one of them if the line passes between the centres of its two cells. Such
faces join up without a gap, also across a fold.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import halocline as hc

from .._rules import is_number
from . import _sphere
from ._mesh import Mesh
from ._sphere import Floats

# In degrees east and north. A line is moved by this, so that it meets no centre.
_NUDGE = np.array([1.414e-7, 1e-7])


class _Leg(NamedTuple):
    """A part of a circle. Both functions take vectors."""

    # Positive on the side that a positive flow goes to.
    side: Callable[[Floats], Floats]
    # Whether a point of the circle is on the leg.
    holds: Callable[[Floats], Any]


def _arc(start: Floats, end: Floats) -> _Leg:
    left = np.cross(start, end)
    ahead, behind = np.cross(left, start), np.cross(end, left)
    return _Leg(lambda p: -p @ left, lambda p: (p @ ahead >= 0) & (p @ behind > 0))


def _parallel(latitude: float, ends: Any) -> _Leg:
    west, east = (0, 360) if ends is None else ends
    span = 360 if east - west >= 360 else (east - west) % 360
    height = np.sin(np.radians(latitude + _NUDGE[1]))
    return _Leg(
        lambda p: p[..., 2] - height,
        lambda p: (_sphere.degrees(p)[0] - west - _NUDGE[0]) % 360 <= span,
    )


def _check_positions(name: str, values: Any, most: float) -> None:
    if not all(is_number(each) and abs(each) <= most for each in values):
        kind = "latitude from -90 to 90" if most == 90 else "longitude"
        raise hc.ArgumentError(f"{name} takes a {kind} here, not {values!r}")


def _legs(x: Any, y: Any, path: Any) -> Iterator[_Leg]:
    if path is None:
        name, ends = ("y", y) if is_number(x) else ("x", x)
        if ends is not None and np.shape(ends) != (2,):
            raise hc.ArgumentError(f"{name} is a pair of ends, not {ends!r}")
        x, y = ([] if each is None else np.ravel(each).tolist() for each in (x, y))
    else:
        name, (x, y) = "", zip(*path, strict=True)
    _check_positions("x", x, np.finfo(float).max)
    _check_positions("y", y, 90)
    if name == "x":
        yield _parallel(y[0], x or None)
        return
    if name == "y":
        south, north = sorted(y or (-90, 90))
        path = [(x[0], each) for each in (south, (south + north) / 2, north)]
    points = _sphere.vectors(*(np.array(path, np.float64) + _NUDGE).T)
    for start, end in itertools.pairwise(points):
        if _sphere.size(start + end) < 1e-6:
            raise hc.ArgumentError(
                "two neighbours on the path are opposite on the sphere, so no one arc "
                "joins them; put a point between them"
            )
        yield _arc(start, end)


def crossed_faces(mesh: Mesh, x: Any, y: Any, path: Any) -> tuple[Floats, Floats]:
    """On the faces across x and across y: 1 or -1 along a `Section`, and else 0."""
    legs, signs = list(_legs(x, y, path)), []
    for at, (di, dj) in ("fc", (1, 0)), ("cf", (0, 1)):
        i, j = mesh.indices(at)
        low, high = mesh.vectors_at(i - di, j - dj), mesh.vectors_at(i + di, j + dj)
        signs.append(sign := np.zeros(low.shape[:2]))
        for leg in legs:
            before, after = leg.side(low), leg.side(high)
            crosses = (before > 0) != (after > 0)
            before, after = before[crosses, None], after[crosses, None]
            point = (after * low[crosses] - before * high[crosses]) / (after - before)
            sign[crosses] += np.sign(after - before)[:, 0] * leg.holds(point)
    if mesh.is_folded:
        signs[1][mesh.size[0] // 2 :, -1] = 0
    if not any(map(np.any, signs)):
        raise hc.ArgumentError(
            "the section passes between no two cells: it lies outside the grid, or is "
            "shorter than a cell"
        )
    return signs[0], signs[1]
