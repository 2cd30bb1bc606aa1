"""The weights that carry cell means to faces, on axes whose cells differ in width."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._memory import copy


class Weights(NamedTuple):
    """For a flow through the cells a, b, c, d and e, at the face between c and d.

    Three parabolas give the face's value as c plus a pair of weights times two
    neighbouring ones of the differences p = b - a, q, r and s. Blended in the ratio
    `behind` : 1 : `ahead`, they are of fifth order. The outer pairs include that ratio.
    """

    behind: Any
    behind_p: Any
    behind_q: Any
    middle_q: Any
    middle_r: Any
    ahead: Any
    ahead_r: Any
    ahead_s: Any


def _weights(a: Any, b: Any, c: Any, d: Any, e: Any) -> Weights:
    """From the five cells' widths."""
    total = a + b + c + d + e
    first = d * (d + e) / (total * (total - e))
    last = (a + b + c) * (b + c) / (total * (total - a))
    behind, ahead = first / (1 - first - last), last / (1 - first - last)
    return Weights(
        behind,
        -behind * c * (b + c) / ((a + b) * (a + b + c)),
        behind * c * (1 / (b + c) + 1 / (a + b + c)),
        c * d / ((b + c) * (b + c + d)),
        c * (b + c) / ((c + d) * (b + c + d)),
        ahead,
        ahead * c / (c + d) * (1 + d / (c + d + e)),
        -ahead * c * d / ((d + e) * (c + d + e)),
    )


EVEN = _weights(1, 1, 1, 1, 1)
_COUNT = len(EVEN)


def _across(axis: str) -> str:
    """The axis along which a table holds the numbers of one face."""
    return "y" if axis == "x" else "x"


def make_table(grid: hc.Grid, axis: str) -> hc.Field:
    """For each face: the `Weights` of a flow up the axis, those down it, and the skew.

    It is one field, which every rank holds whole, so it costs a kernel one address.
    """
    dimension = grid.axes.index(axis)
    periodic = grid.topology[dimension] == "periodic"
    halo, points = grid.halo[dimension], grid.size[dimension] + (not periodic)
    widths = np.pad(
        np.diff(grid.coordinates(axis, "f")),
        (halo[0] + 3, halo[1] + 3),
        "wrap" if periodic else "symmetric",
    )
    cells = [widths[n : n + points + sum(halo)] for n in range(6)]
    skew = (cells[2] - cells[3]) / (2 * (cells[2] + cells[3]))
    rows: NDArray[Any] = np.stack(
        [*_weights(*cells[:5]), *_weights(*cells[:0:-1]), skew], 1, dtype=grid.dtype
    )

    axes = axis + _across(axis)
    sizes, halos = {axis: points, axes[1]: rows.shape[1]}, {axis: halo}
    whole = hc.Grid(
        [sizes.get(name, 1) for name in "xyz"],
        [halos.get(name, 0) for name in "xyz"],
        dtype=grid.dtype,
        device=grid.device,
    )
    table = whole.field("f-", axes, boundary=dict.fromkeys(axes))
    copy(table._memory, rows)
    return table


def _entry(table: Any, axis: str, position: int) -> Any:
    return hc.take(table, **{_across(axis): position})


def upwind_weights(table: Any, axis: str, forward: Any) -> Weights:
    """The weights for a flow up the axis where `forward` holds, and else down it."""
    if table is None:
        return EVEN
    return Weights._make(
        hc.where(forward, _entry(table, axis, n), _entry(table, axis, _COUNT + n))
        for n in range(_COUNT)
    )


def interpolate(table: Any, value: Any, axis: str) -> Any:
    """A value at centres on the faces across `axis`, exactly if it is linear."""
    mean = hc.mean(value, axis)
    if table is None:
        return mean
    return mean + _entry(table, axis, 2 * _COUNT) * hc.delta(value, axis)
