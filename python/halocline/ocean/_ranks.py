"""Brings the shares of fields to the rank that writes files, one share at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._memory import to_host
from .._mpi import messages, together


class Part(NamedTuple):
    """The `values` that lie at `where` in the field `name`."""

    name: str
    where: tuple[slice, ...]
    values: NDArray[Any]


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


def _parts(
    fields: Mapping[str, hc.Field], missing: Mapping[str, NDArray[np.bool]], comm: Any
) -> Iterator[Part]:
    """Yields on the first rank; the others send as they go through it."""
    for name, field in fields.items():
        values, partition = to_host(field.interior), field._partition
        if name in missing:
            values[missing[name]] = np.nan
        if is_first(comm):
            yield Part(name, field.share, values)
        for rank in partition.holders(field.axes)[1:] if partition else ():
            assert partition
            if comm.rank == rank:
                for piece in messages(np.ascontiguousarray(values)):
                    comm.Send(piece, 0)
            elif comm.rank == 0:
                where = partition.where(rank, field.axes, field.shape)
                values = np.empty([s.stop - s.start for s in where], field.dtype)
                for piece in messages(values):
                    comm.Recv(piece, rank)
                yield Part(name, where, values)


def write_parts(
    comm: Any,
    fields: Mapping[str, hc.Field],
    write: Callable[[Iterator[Part]], None],
    missing: Mapping[str, NDArray[np.bool]] | None = None,
) -> None:
    """Calls `write` on the first rank, with the parts of each field in turn.

    `missing` marks the points of this rank's shares that are to be NaN.
    """
    parts = _parts(fields, missing or {}, comm)
    with together(comm):
        try:
            if is_first(comm):
                write(parts)
        finally:
            # Senders wait until they are heard, even if the file has failed.
            for _ in parts if comm else ():
                pass
