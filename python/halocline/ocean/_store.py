"""What `Output` asks of a file format."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from ._spread import Block
from ._writer import Job

# Finishes the blocks that this rank writes of a record, and gives them by variable.
Record = Callable[[], Mapping[str, list[Block]]]


class Remains(NamedTuple):
    """The times of the records that a file keeps, and what was wrong with it."""

    times: list[float]
    fault: str = ""


class Store(Protocol):
    """Every method is collective. One that gives a job does its own part at once."""

    # The first rank compares this file with how it was left.
    witness: Path

    def create(self, comm: Any) -> Job[None]:
        """Replaces whatever is at the path by a file without records."""

    def append(self, comm: Any, count: int, record: Record) -> Job[int]:
        """Adds a record after `count` others, and gives the sum of its words."""

    def cut_after(self, comm: Any, time: float, expected: float | None) -> Remains:
        """Drops later records. `expected` is the time that they should reach."""

    def sum_of_last(self, comm: Any) -> int | None:
        """Reads the last record back, after `cut_after`."""

    def sync(self, comm: Any) -> Job[None]:
        """Makes the records outlast a power cut."""

    def tidy(self, comm: Any) -> None:
        """Removes what only writing needs. No rank waits for another."""


def count_until(times: NDArray[np.float64], last: float) -> int:
    """How many records lead up to `last`. One whose time falls back is unfinished."""
    before = np.fmax.accumulate([-np.inf, *times])[:-1]
    finished = np.flatnonzero((times > before) & (times <= last))
    return int(finished[-1]) + 1 if len(finished) else 0


def cannot_continue(path: Path, reason: object) -> hc.ArgumentError:
    return hc.ArgumentError(
        f"cannot continue {path}: {reason}; move it away, or choose another path"
    )
