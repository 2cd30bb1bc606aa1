"""Finds the shares of a domain that need no rank, and a split that leaves them out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._options import is_count

Parts = tuple[int, int]


class Coast:
    """Counts the water in and around the shares of a grid.

    Values on land, such as the stress at a coast's corner, reach the water from as far
    as the halo is wide. So a share needs a rank if there is water that near.
    """

    def __init__(self, grid: hc.Grid, water: NDArray[np.bool], is_folded: bool) -> None:
        self._grid, self._size = grid, water.shape
        self._margins = across, along = [max(pair) for pair in grid.halo[:2]]
        self._wet = int(np.count_nonzero(water))
        self._wraps = [kind == "periodic" for kind in grid.topology[:2]]
        modes: Any = ["wrap" if wraps else "constant" for wraps in self._wraps]
        padded = np.pad(water, ((0, 0), (along, along)), modes[1])
        if is_folded:
            padded[:, -along:] = water[::-1, ::-1][:, :along]
        padded = np.pad(padded, ((across, across), (0, 0)), modes[0])
        # The water south and west of each corner.
        self._sums = np.pad(padded.cumsum(0).cumsum(1), ((1, 0), (1, 0)))

    def water_near(self, x: Any, y: Any) -> NDArray[Any]:
        """The wet columns in each share and its margin, for shares of these cells."""
        (west, east), (south, north) = (
            (np.cumsum(cells) - cells, np.cumsum(cells) + 2 * margin)
            for cells, margin in zip((x, y), self._margins, strict=True)
        )
        west, east, sums = west[:, None], east[:, None], self._sums
        between = sums[east, north] - sums[west, north]
        return np.asarray(between - sums[east, south] + sums[west, south])

    def _options(self, ranks: int) -> Iterator[Parts]:
        """The even cuts that might do, from the smallest shares to the largest."""
        counts, widths = [], []
        for cells, margin, wraps in zip(
            self._size, self._margins, self._wraps, strict=True
        ):
            # A wall's rule takes its points from one rank.
            most = cells if wraps else max(cells // (margin + 1), 1)
            counts.append(np.arange(1, min(most, ranks) + 1))
            widths.append(-(-cells // counts[-1]))
        fits = (np.outer(*counts) >= ranks) & (np.outer(*widths) * ranks >= self._wet)
        x, y = np.nonzero(fits)
        across, along = self._margins
        cost = (widths[0][x] + 2 * across) * (widths[1][y] + 2 * along)
        # A tie keeps rows long.
        for option in np.argsort(cost, kind="stable"):
            yield int(counts[0][x[option]]), int(counts[1][y[option]])

    def split(self, ranks: int) -> hc.Split:
        if not is_count(ranks) or not ranks:
            raise hc.ArgumentError(
                f"ranks is a count from 1 up, such as comm.size, and not {ranks!r}"
            )
        for parts in self._options(ranks):
            x, y = (
                np.diff(np.arange(count + 1) * cells // count)
                for count, cells in zip(parts, self._size, strict=True)
            )
            held = self.water_near(x, y) > 0
            _keep_every_line(held)
            if (spare := ranks - np.count_nonzero(held)) >= 0:
                return hc.Split(x.tolist(), y.tolist(), np.argwhere(~held)[spare:])
        raise hc.ArgumentError(
            f"{ranks} ranks cannot share {self._size[0]} x {self._size[1]} cells so "
            "that the shares at walls are wider than the halo; use fewer"
        )

    def check_holes(self) -> None:
        split = self._grid.split
        assert split is not None
        near = self.water_near(*split)
        for hole in split.holes:
            if near[hole]:
                raise hc.ArgumentError(
                    f"the grid's split leaves out the share {hole}, but {near[hole]} "
                    "columns in it, or within a halo's width of it, have water; take "
                    "the split from domain.balanced_split"
                )


def _keep_every_line(held: NDArray[np.bool]) -> None:
    """Adds the fewest shares that give one to each column and row that has none."""
    columns, rows = (np.flatnonzero(~held.any(axis)) for axis in (1, 0))
    count = max(len(columns), len(rows))
    # An array of none is resized to zeros.
    held[np.resize(columns, count), np.resize(rows, count)] = True
