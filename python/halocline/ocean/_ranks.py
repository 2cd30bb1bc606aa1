"""Small questions that the ranks of a grid settle together."""

from collections.abc import Iterable
from typing import Any

import halocline as hc


def comm_of_grid(grid: object) -> Any:
    """The private communicator of a grid that ranks share, and otherwise None."""
    partition = getattr(grid, "_partition", None)
    return partition.comm if partition else None


def comm_of(fields: Iterable[hc.Field]) -> Any:
    """The private communicator of the fields' grid, or None on one rank."""
    comms = (comm_of_grid(field.grid) for field in fields)
    return next((comm for comm in comms if comm is not None), None)


def is_first(comm: Any) -> bool:
    return comm is None or comm.rank == 0


def from_each(comm: Any, value: Any) -> list[Any]:
    """Collective. Every rank's `value`, in their order."""
    return [value] if comm is None else list(comm.allgather(value))


def check_alike(comm: Any, **values: object) -> None:
    """Collective. Refuses values that differ between ranks, and would part them."""
    first, *others = from_each(comm, values)
    for rank, theirs in enumerate(others, start=1):
        for name, value in first.items():
            if theirs[name] != value:
                raise hc.ArgumentError(
                    f"all ranks must agree on {name}, but rank 0 has {value!r} and "
                    f"rank {rank} has {theirs[name]!r}"
                )
