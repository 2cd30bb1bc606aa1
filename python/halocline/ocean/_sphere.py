"""Geometry on the unit sphere. A vector's three components lie along its last axis."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]


def vectors(longitude: Any, latitude: Any) -> Floats:
    x, y = np.broadcast_arrays(np.radians(longitude), np.radians(latitude))
    return np.stack([np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y)], -1)


def degrees(points: Floats) -> tuple[Floats, Floats]:
    """The longitudes and latitudes of vectors of any length."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def near(longitude: Any, other: Any) -> Floats:
    """`longitude`, on the turn that is nearest to `other`."""
    return np.asarray(longitude - 360 * np.round((longitude - other) / 360))


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", a, b))


def size(a: Floats) -> Floats:
    return np.sqrt(dot(a, a))


def unit(a: Floats) -> Floats:
    return np.asarray(a / np.maximum(size(a), np.finfo(float).tiny)[..., None])


def arc(a: Floats, b: Floats) -> Floats:
    """The distance along a great circle."""
    return 2 * np.arctan2(size(a - b), size(a + b))


def triangle(a: Floats, b: Floats, c: Floats) -> Floats:
    """The area, which is negative if the corners go round clockwise."""
    volume = dot(a, np.cross(b - a, c - a))
    return 2 * np.arctan2(volume, 1 + dot(a, b) + dot(b, c) + dot(c, a))


def bearing(direction: Floats, longitude: Floats, latitude: Floats) -> Floats:
    """The angle from the east to `direction`, anticlockwise and in radians."""
    east, north = vectors(longitude + 90, 0), vectors(longitude, latitude + 90)
    return np.arctan2(dot(direction, north), dot(direction, east))
