"""Generates a tripolar grid, which has no pole in the Arctic Ocean (Murray 1996)."""

from typing import Any

import numpy as np

import halocline as hc

from .._rules import is_number
from ._sphere import Floats


def _rows(count: int, south: Any, cap: float) -> tuple[Floats, int]:
    """The latitudes of the rows midway between the poles, and the cap's first row."""
    if is_number(south):
        if not -90 <= south < cap:
            raise hc.ArgumentError(
                f"south is a latitude from -90 up to the cap's {cap:g}, not {south!r}"
            )
        first = int(np.clip(round(count * (cap - south) / (90 - south)), 1, count - 1))
        return np.interp(range(count + 1), [0, first, count], [south, cap, 90]), first
    rows = np.asarray(south)
    is_sound = rows.shape == (count + 1,) and rows.dtype.kind in "iuf"
    is_sound = is_sound and rows[0] >= -90 and abs(rows[-1] - 90) < 1e-9
    if not (is_sound and all(np.diff(rows) > 0)):
        raise hc.ArgumentError(
            f"south is a latitude, or {count + 1} of them that increase and end at 90"
        )
    return np.append(rows[:-1], 90.0), 1 + int(np.abs(rows[1:-1] - cap).argmin())


def tripolar(
    grid: hc.Grid, south: Any = -80.0, *, cap: float = 65.0, meridian: float = 80.0
) -> tuple[Floats, Floats]:
    """The `corners` of a tripolar grid, for a `Domain` on `grid`.

    Up to the latitude `cap`, its lines are parallels and meridians. Its two northern
    poles lie on that parallel, at `meridian` and opposite; by default, in Siberia and
    Canada. The fold joins them across the North Pole.

    Args:
        grid: Periodic along x, with an even number of cells, and bounded along y.
        south: The latitude of the southern edge. Or, for uneven rows, that of every
            row of corners midway between the poles; `cap` moves to the nearest.
    """
    if not isinstance(grid, hc.Grid) or len(grid.axes) < 2:
        raise hc.ArgumentError(f"tripolar takes an hc.Grid with x and y, not {grid!r}")
    columns, count = grid.size[:2]
    if grid.topology[:2] != ("periodic", "bounded"):
        raise hc.ArgumentError(
            "a tripolar grid is 'periodic' along x and 'bounded' along y, but this one "
            f"is {grid.topology[:2]}"
        )
    if columns < 4 or columns % 2 or count < 2:
        raise hc.ArgumentError(
            "a tripolar grid has an even number of cells along x, from 4 up, and 2 or "
            f"more along y, but this one has {columns} x {count}"
        )
    if not is_number(cap) or not -90 < cap < 90:
        raise hc.ArgumentError(f"cap is a latitude between the poles, not {cap!r}")
    if not is_number(meridian) or not np.isfinite(meridian):
        raise hc.ArgumentError(f"meridian is a longitude, not {meridian!r}")
    rows, first = _rows(count, south, cap)
    east = np.linspace(0, 360, columns + 1)
    longitude, latitude = np.meshgrid(east, rows, indexing="ij")

    # In the stereographic plane, scaled to make the cap the unit disc, the rows are
    # arcs from the pole at 1 to that at -1, and the columns are circles across them.
    distances = np.tan(np.radians(90 - rows[first:]) / 2)
    turn = np.exp(2j * np.arctan(distances[1:] / distances[0]))
    half = np.radians(east[: columns // 2 + 1, None]) / 2
    plane = (np.cos(half) * turn - np.sin(half)) / (np.cos(half) * turn + np.sin(half))
    angle = np.degrees(np.abs(np.angle(plane)))
    north = 90 - 2 * np.degrees(np.arctan(distances[0] * np.abs(plane)))
    angle[[0, -1]], north[[0, -1]] = [[0], [180]], rows[first]
    longitude[:, first + 1 :] = np.concatenate([angle, 360 - angle[-2::-1]])
    latitude[:, first + 1 :] = np.concatenate([north, north[-2::-1]])
    return meridian + longitude, latitude
