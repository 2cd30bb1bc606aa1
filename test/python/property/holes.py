"""Shares that no rank holds, as the interpreter sees them."""

import contextvars
from typing import NamedTuple

import numpy as np

from support import halo_reference


class Holes(NamedTuple):
    """The cells of the shares along x and y, and the column and row of each hole."""

    x: tuple
    y: tuple
    places: tuple

    def has(self, x, y):
        """Whether points lie in a hole. One beyond the grid is the nearest share's."""
        table = np.zeros((len(self.x), len(self.y)), bool)
        table[tuple(np.transpose(self.places))] = True
        return table[
            np.searchsorted(np.cumsum(self.x)[:-1], x, "right"),
            np.searchsorted(np.cumsum(self.y)[:-1], y, "right"),
        ]

    def cells(self, shape, halo, axes):
        """The same for each cell of a padded array."""
        if "x" not in axes or "y" not in axes:
            return np.zeros(shape, bool)
        index = np.indices(shape, sparse=True)
        x, y = (index[d] - halo[d][0] for d in map(axes.index, "xy"))
        return np.broadcast_to(self.has(x, y), shape)

    def fill(self, array, halo, axes, at, rules):
        """A fill, which leaves 0 in the holes and in their images."""
        inside = self.cells(array.shape, halo, axes)
        halo_reference.fill(array, halo, axes, at, rules)
        images = inside.copy()
        crossing = {
            axis: [_if_crossing(rule) for rule in pair] for axis, pair in rules.items()
        }
        halo_reference.fill(images, halo, axes, at, crossing)
        array[inside | images] = 0


def _if_crossing(rule):
    if rule and rule[0] == "fold":
        return (*rule[:2], 1)
    return rule if rule and rule[0] == "periodic" else None


def draw_holes(ranks, size, rng):
    """More uneven shares than there are ranks, or None if they do not fit."""
    options = [
        (columns, rows)
        for columns in range(2, min(ranks, size[0], 4) + 1)
        for rows in range(2, min(ranks, size[1], 4) + 1)
        if ranks < columns * rows <= 3 * ranks
    ]
    if not options:
        return None
    parts = options[rng.integers(len(options))]
    while True:
        held = (rng.permutation(np.prod(parts)) < ranks).reshape(parts)
        if held.any(0).all() and held.any(1).all():
            break
    x, y = (
        np.diff([0, *np.sort(rng.permutation(cells - 1)[: count - 1]) + 1, cells])
        for count, cells in zip(parts, size, strict=True)
    )
    places = map(tuple, np.argwhere(~held).tolist())
    return Holes(tuple(x.tolist()), tuple(y.tolist()), tuple(places))


# Those of the run that is being interpreted.
present = contextvars.ContextVar("holes", default=None)


def outside_holes(numbers, axes, points, otherwise=0):
    """`numbers` at `points`, with `otherwise` in the holes if `axes` has x and y."""
    if (holes := present.get()) is None or not {0, 1} <= set(axes):
        return numbers
    numbers = np.asarray(numbers)
    return np.where(holes.has(*points[:2]), numbers.dtype.type(otherwise), numbers)
