"""Shares a grid out between the ranks of an mpi4py communicator."""

from __future__ import annotations

import contextlib
import functools
import itertools
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _trees
from ._errors import ArgumentError, CompileError, Error
from ._options import entries, is_count
from ._split import Holes, Split

# The edges of the shares along x and along y, from 0 to the number of cells.
Cuts = tuple[tuple[int, ...], ...]

# Before MPI 4, a message holds fewer than 2**31 elements.
_MOST_ELEMENTS = 2**30

# The private communicators that this rank has done with, by a name that all know.
_retired: dict[uuid.UUID, Any] = {}


def _duplicate(comm: Any, owner: object) -> Any:
    """Collective. A copy of `comm`, whose messages never meet the user's.

    Freeing is collective and garbage collection is not, so a copy that has outlived
    its owner on all its ranks is freed when they make their next.
    """
    held = {n: _retired.pop(n, None) for n in list(_retired)}
    alike = {n for n, old in held.items() if old and old.size == comm.size}
    names, offers = zip(*comm.allgather((uuid.uuid4(), alike)), strict=True)
    for name in sorted(set.intersection(*offers)):
        held.pop(name).Free()
    _retired.update({n: old for n, old in held.items() if old})
    copy = comm.Dup()
    weakref.finalize(owner, _retired.__setitem__, names[0], copy)
    return copy


def _require_mpi() -> None:
    """Refuses what MPI would answer by ending the process, or not notice at all."""
    from mpi4py import MPI

    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise Error("MPI is not running; call MPI.Init first and MPI.Finalize last")
    if MPI.Query_thread() < MPI.THREAD_SERIALIZED and not MPI.Is_thread_main():
        raise Error(
            "only the thread that started MPI may use it; call from that thread, or "
            "set mpi4py.rc.thread_level to 'serialized'"
        )


@functools.cache
def _try_plugin() -> None:
    """Loads the plug-in alone, while no other rank waits inside it for this one."""
    from mpi4py import MPI

    try:
        _native.Decomposition(MPI.COMM_SELF.py2f(), [0, 0], [1, 1])
    except ArgumentError as error:
        # mpi4py keeps its MPI where the runtime cannot ask for the version.
        used = " ".join(MPI.Get_library_version().splitlines()[0].split()[:3])
        raise ArgumentError(
            f"the MPI plug-in does not work with mpi4py's {used.rstrip(',')}: {error}"
        ) from None


def messages(block: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views of a C-ordered array, each small enough for one message."""
    for first in range(0, block.size, _MOST_ELEMENTS):
        yield block.ravel()[first : first + _MOST_ELEMENTS]


class Partition:
    """One way of cutting a grid. Ranks count along x first, and skip the holes."""

    def __init__(self, comm: Any, cuts: Cuts, holes: Holes = ()) -> None:
        self.cuts, self.holes = dict(zip("xy", cuts, strict=True)), holes
        self.split = "".join(a for a, edges in self.cuts.items() if len(edges) > 2)
        columns, rows = (range(len(edges) - 1) for edges in cuts)
        skipped = set(holes)
        self._places = [(i, j) for j in rows for i in columns if (i, j) not in skipped]
        self.place = self.place_of(comm.rank)
        with together(comm):
            _try_plugin()
        self.comm = _duplicate(comm, self)
        low, high = (
            [self.cuts[axis][self.place[axis] + side] for axis in "xy"]
            for side in (0, 1)
        )
        size = [edges[-1] for edges in cuts] if holes else None
        self.native = _native.Decomposition(comm.py2f(), low, high, size)

    def place_of(self, rank: int) -> dict[str, int]:
        return dict(zip("xy", self._places[rank], strict=True))

    def _part(self, axis: str, points: int, place: Mapping[str, int]) -> slice:
        if axis not in self.split:
            return slice(0, points)
        edges = (*self.cuts[axis][:-1], points)
        return slice(edges[place[axis]], edges[place[axis] + 1])

    def share(self, axis: str, points: int, rank: int | None = None) -> slice:
        """A rank's part of `points`. The last rank has the final face, if any."""
        place = self.place if rank is None else self.place_of(rank)
        return self._part(axis, points, place)

    def holders(self, axes: str) -> list[int]:
        """One rank for each share of a field; the others hold repeats."""
        firsts: dict[tuple[int, ...], int] = {}
        for rank, (i, j) in enumerate(self._places):
            firsts.setdefault((i * ("x" in axes), j * ("y" in axes)), rank)
        return list(firsts.values())

    def gaps(self, axes: str, shape: Sequence[int]) -> list[tuple[slice, ...]]:
        """The parts of a field that no rank holds."""
        return [
            tuple(
                self._part(axis, points, {"x": i, "y": j})
                for axis, points in zip(axes, shape, strict=True)
            )
            for i, j in self.holes
            if "x" in axes and "y" in axes
        ]

    def where(self, rank: int, axes: str, shape: Sequence[int]) -> tuple[slice, ...]:
        return tuple(self.share(a, n, rank) for a, n in zip(axes, shape, strict=True))

    def gather(
        self, own: NDArray[Any], axes: str, shape: Sequence[int]
    ) -> NDArray[Any]:
        """The whole array, on every rank."""
        with together(self.comm):
            whole = np.zeros(shape, own.dtype)
        for rank in self.holders(axes):
            target = whole[self.where(rank, axes, shape)]
            block = np.array(own if rank == self.comm.rank else target, order="C")
            for piece in messages(block):
                self.comm.Bcast(piece, rank)
            target[...] = block
        return whole


class Alarm:
    """If any rank raises it in a `together` block, all find it raised afterwards."""

    is_raised = False


@contextlib.contextmanager
def together(comm: Any) -> Iterator[Alarm]:
    """Makes an error in the block, on any rank, an error on all of them.

    Blocks may nest. Any other collective call in one must be its first action, or
    come straight after a nested block, since a rank that has failed skips it.
    """
    alarm = Alarm()
    if comm is None:
        yield alarm
        return
    _require_mpi()
    try:
        yield alarm
    except Exception as error:
        if getattr(error, "_shared_by", None) != comm.py2f():
            kind = type(error) if isinstance(error, Error | OSError) else ArgumentError
            comm.allgather((kind, str(error) or type(error).__name__))
            vars(error)["_shared_by"] = comm.py2f()
        raise
    outcomes = comm.allgather(alarm.is_raised)
    alarm.is_raised = True in outcomes
    for rank, failure in enumerate(outcomes):
        if isinstance(failure, tuple):
            echo = failure[0](f"{failure[1]} (on rank {rank})")
            echo._shared_by = comm.py2f()
            raise echo


def share_failure(arguments: object, error: Exception) -> None:
    """Hands the failure of a call to the ranks that wait for this one to join it."""
    waiting, seen = [arguments], {}
    while waiting:
        argument = waiting.pop()
        if isinstance(partition := getattr(argument, "_partition", None), Partition):
            text = (str(error) or type(error).__name__).encode(errors="replace")
            partition.native.refuse(isinstance(error, CompileError), text)
            return
        if id(argument) not in seen and (container := _trees.split(argument)):
            seen[id(argument)] = argument
            waiting += reversed(container[1])


def _parse_cuts(axis: str, given: object, cells: int) -> tuple[int, ...]:
    counts = entries(given)
    if counts is None and is_count(given) and (parts := int(given)):  # type: ignore[call-overload]
        if parts == 1:
            return (0, max(cells, 1))
        if parts > cells:
            raise ArgumentError(
                f"{parts} ranks cannot share the {cells} cells along {axis}"
            )
        return tuple(part * cells // parts for part in range(parts + 1))
    if not counts or not all(is_count(n) and n for n in counts) or sum(counts) != cells:
        raise ArgumentError(
            f"the split of {axis} is a number of ranks, or each rank's cells, which "
            f"add up to {cells}; it cannot be {given!r}"
        )
    return (0, *itertools.accumulate(map(int, counts)))


def least_traffic(
    ranks: int,
    size: Mapping[str, int],
    halo: Mapping[str, tuple[int, int]],
    topology: Mapping[str, str],
) -> tuple[int, int]:
    """The ranks along x and y that send the fewest cells; a tie keeps rows long."""
    cells = [size.get(axis, 1) for axis in "xy"]

    def traffic(parts: tuple[int, int]) -> int:
        return sum(
            (count - (topology[axis] != "periodic")) * max(sum(halo[axis]), 1) * across
            for axis, count, across in zip("xy", parts, cells[::-1], strict=True)
            if count > 1
        )

    options = [
        (along_x, ranks // along_x)
        for along_x in range(1, min(ranks, cells[0]) + 1)
        if ranks % along_x == 0 and ranks // along_x <= cells[1]
    ]
    if not options:
        raise ArgumentError(
            f"{ranks} ranks cannot share {cells[0]} x {cells[1]} cells so that each "
            "has some"
        )
    return min(options, key=traffic)


@functools.cache
def _cache_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval()


def check_comm(comm: Any) -> None:
    if hasattr(comm, "py2f"):
        _require_mpi()
    if comm is not None and (
        not hasattr(comm, "Is_inter") or not comm or comm.Is_inter()
    ):
        raise ArgumentError(
            f"comm is an mpi4py communicator, such as MPI.COMM_WORLD, not {comm!r}"
        )


def partition_grid(
    comm: Any,
    split: object,
    size: Mapping[str, int],
    halo: Mapping[str, tuple[int, int]],
    topology: Mapping[str, str],
) -> Partition | None:
    """Collective. Grids that are cut alike get one partition; one rank gets none."""
    if comm is None:
        if split is not None:
            raise ArgumentError("split says how ranks share a grid, so it needs comm")
        return None
    with together(comm):
        if split is None:
            split = (
                least_traffic(comm.size, size, halo, topology) if comm.size > 1 else 1
            )
        parts = entries(split) or [split]
        if len(parts) > 2:
            raise ArgumentError(f"split has entries for x and y alone, not {split!r}")
        cuts = tuple(
            _parse_cuts(axis, given, size.get(axis, 1))
            for axis, given in zip("xy", [*parts, 1], strict=False)
        )
        along_x, along_y = (len(edges) - 1 for edges in cuts)
        holes = split.holes if isinstance(split, Split) else ()
        if along_x * along_y - len(holes) != comm.size:
            less = f", of which {len(holes)} are left out" if holes else ""
            raise ArgumentError(
                f"split makes {along_x} x {along_y} shares{less}, but comm has "
                f"{comm.size} ranks"
            )
    key = cuts, holes
    if len(set(comm.allgather((*size.values(), *halo.values(), key)))) > 1:
        raise ArgumentError("all ranks must give a grid the same size, halo and split")
    if comm.size == 1:
        return None
    known: dict[tuple[Cuts, Holes], Partition] | None = comm.Get_attr(_cache_key())
    if known is None:
        comm.Set_attr(_cache_key(), known := {})
    if key not in known:
        known[key] = Partition(comm, cuts, holes)
    return known[key]
