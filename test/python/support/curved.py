"""Curvilinear grids, and a model with every part that runs on any of them."""

import os

import numpy as np
import pytest

import halocline as hc
from halocline import ocean

DAY = 86400.0
RING = ("periodic", "bounded", "bounded")
POLE_IS_A_WALL = "ignore:there is water at a pole"
IS_THOROUGH = "HALOCLINE_TEST_GRIDS" in os.environ
slow = pytest.mark.skipif(not IS_THOROUGH, reason="a check for releases")


def vectors(longitude, latitude):
    """With their three components first."""
    x, y = np.broadcast_arrays(np.radians(longitude), np.radians(latitude))
    return np.stack([np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y)])


def away(longitude, latitude, centre):
    """The distance from a place, in degrees."""
    cosine = np.tensordot(vectors(*centre), vectors(longitude, latitude), 1)
    return np.degrees(np.arccos(cosine.clip(-1, 1)))


def rotated(x, y, tilt=50.0):
    """The corners of the meridians `x` and the parallels `y`, tilted about 90 E."""
    a, b, c = vectors(*np.meshgrid(x, y, indexing="ij"))
    cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    a, c = cos * a - sin * c, sin * a + cos * c
    return np.degrees(np.arctan2(b, a)), np.degrees(np.arctan2(c, np.hypot(a, b)))


def two_islands(longitude, latitude, radius=25.0):
    """A depth with land round the poles that `ocean.tripolar` has by default."""
    nearer = np.minimum(*(away(longitude, latitude, (x, 65)) for x in (80, 260)))
    return 1000.0 * (nearer > radius)


def _bumps(longitude, latitude, count):
    a, b, c = vectors(longitude, latitude)
    return np.sin(count * a + 1) * np.cos(count * (b + c))


def with_every_part(domain, **settings):
    """Its state and its forcing depend only on the position on the sphere."""

    def flat(scale, count):
        return lambda x, y: scale * _bumps(x, y, count)

    def deep(mean, scale, count):
        return lambda x, y, z: mean + (scale + _bumps(x, y, count)) * np.exp(z / 500)

    gusts = ocean.Series(domain, [flat(8, 5), flat(5, 9)], period=DAY)
    parts = dict(
        momentum_dt=900,
        advection="monotone",
        mixing=[
            ocean.HorizontalMixing(
                viscosity=deep(1e5, 2, 9), diffusivity=100, no_slip=True
            ),
            ocean.Smagorinsky(),
            ocean.VerticalMixing(),
            ocean.EddyMixing(gm=800, redi=deep(1000, 1, 7)),
            ocean.TKE(),
            ocean.BottomDrag(),
        ],
        forcing=[
            ocean.Wind(flat(0.1, 6), 0.03),
            ocean.BulkWind(3, gusts),
            ocean.Heat(flat(100, 4)),
            ocean.FreshWater(flat(1e-7, 8)),
        ],
        tracers=1,
    )
    model = ocean.Model(domain, 3600, **parts | settings)
    domain.set(model.T, deep(2, 12, 11))
    domain.set(model.S, deep(35, 0, 6))
    domain.set(model.passive, deep(0, 1, 14))
    return model


def small_globe(grid_of=hc.Grid, **settings):
    """`with_every_part` on a tripolar grid, with water across the fold."""
    grid = grid_of(
        (16, 10, 3), halo=2, topology=RING, faces={"z": [-900, -300, -60, 0]}
    )

    def depth(x, y):
        return (two_islands(x, y, 18) > 0) * (650 + 250 * _bumps(x, y, 5))

    corners = ocean.tripolar(grid, 20)
    domain = ocean.Domain(grid, depth, corners=corners, partial_cells=True)
    return with_every_part(domain, **settings)
