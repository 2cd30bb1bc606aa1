"""Says which rank has which box of an array in a file, and moves boxes between ranks.

Arrays and boxes here have their slowest axis first, as in the file.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._memory import Array, copy
from .._mpi import messages

Box = tuple[slice, ...]


class Block(NamedTuple):
    """The `values` that lie in `box` of the array `name`."""

    name: str
    box: Box
    values: NDArray[Any]


class Share(NamedTuple):
    """A box that `rank` answers for. One that no rank holds is all land."""

    rank: int
    box: Box
    is_held: bool = True


def box_of(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def overlap(one: Box, other: Box) -> Box:
    starts = (max(a.start, b.start) for a, b in zip(one, other, strict=True))
    return tuple(
        slice(start, max(start, min(a.stop, b.stop)))
        for start, a, b in zip(starts, one, other, strict=True)
    )


def is_empty(box: Box) -> bool:
    return 0 in shape_of(box)


def within(inner: Box, outer: Box) -> Box:
    """`inner`, counted from the corner of `outer`."""
    return tuple(
        slice(a.start - b.start, a.stop - b.start)
        for a, b in zip(inner, outer, strict=True)
    )


def part(array: Any, box: Box) -> Any:
    """A view, even of an array without axes."""
    return array[(*box, ...)]


def word_sum(values: NDArray[Any]) -> int:
    """A checksum, whose values for the parts of an array add up to the whole's."""
    words = np.dtype(f"u{values.itemsize}").newbyteorder(values.dtype.byteorder)
    return int(values.view(words).sum(dtype=np.uint64))


def _shares(field: hc.Field) -> Iterator[Share]:
    if (partition := field._partition) is None:
        yield Share(0, box_of(field.shape))
        return
    for rank in partition.holders(field.axes):
        yield Share(rank, partition.where(rank, field.axes, field.shape))
    for number, box in enumerate(partition.gaps(field.axes, field.shape)):
        yield Share(number % partition.comm.size, box, is_held=False)


class Spread:
    """An array of `shape`, which is the first rank's unless `shares` cut it up."""

    def __init__(self, shape: Sequence[int], shares: list[Share] | None = None) -> None:
        self.shape = tuple(shape)
        given = [Share(0, box_of(shape))] if shares is None else shares
        self.shares = [share for share in given if not is_empty(share.box)]

    def of_rank(self, comm: Any) -> list[Share]:
        return [
            share for share in self.shares if share.rank == (comm.rank if comm else 0)
        ]

    def with_axis(self, size: int) -> "Spread":
        """The same with a further, fastest axis that no share cuts."""
        shares = [s._replace(box=(*s.box, slice(0, size))) for s in self.shares]
        return Spread((*self.shape, size), shares)

    def blocks(self, comm: Any, name: str, values: Any, fill: Any = 0) -> list[Block]:
        """What this rank writes: its own `values`, and `fill` where no rank has any."""
        blocks = []
        for _, box, is_held in self.of_rank(comm):
            land = np.broadcast_to(np.array(fill, values.dtype), shape_of(box))
            blocks.append(Block(name, box, values if is_held else land))
        return blocks


class FieldSpread(Spread):
    """The `window` of a field, with its axes in `order`.

    Attributes:
        own: The box that this rank holds, even if it repeats another rank's.
    """

    def __init__(
        self, field: hc.Field, order: str, window: Mapping[str, slice] | None = None
    ) -> None:
        self.axes = "".join(axis for axis in order if axis in field.axes)
        self.is_split = field._partition is not None
        self._order = [field.axes.index(axis) for axis in self.axes]
        self._inverse = [self.axes.index(axis) for axis in field.axes]
        whole = zip(field.axes, box_of(field.shape), strict=True)
        cut = tuple((window or {}).get(axis, side) for axis, side in whole)
        self._local = within(overlap(field.share, cut), field.share)

        def placed(box: Box) -> Box:
            inside = within(overlap(box, cut), cut)
            return tuple(inside[i] for i in self._order)

        self.window, self.own = tuple(cut[i] for i in self._order), placed(field.share)
        shares = [share._replace(box=placed(share.box)) for share in _shares(field)]
        super().__init__(shape_of(self.window), shares)

    def along(self, axes: str) -> Spread:
        """That of an array with only these axes, which include x and y."""
        kept = [i for i, axis in enumerate(self.axes) if axis in axes]
        shares = [s._replace(box=tuple(s.box[i] for i in kept)) for s in self.shares]
        return Spread([self.shape[i] for i in kept], shares)

    def view(self, interior: Array) -> Array:
        """This rank's part of the window, still in the field's order."""
        view: Array = part(interior, self._local)
        return view

    def in_file_order(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.transpose(self._order)

    def in_field_order(self, values: Sequence[int]) -> list[int]:
        return [values[i] for i in self._inverse]

    def fetch(self, view: Array, buffer: NDArray[Any] | None = None) -> NDArray[Any]:
        """A copy of a `view` on the host, in `buffer` if there is one."""
        if buffer is None:
            buffer = np.empty(shape_of(self.own), view.dtype)
        copy(buffer.transpose(self._inverse), view)
        return buffer

    def put(self, view: Array, whole: NDArray[Any]) -> None:
        """Fills a `view` from the array that all ranks share."""
        own = np.array(part(whole, self.own), view.dtype, order="C")
        copy(view, own.transpose(self._inverse))


class Regrouping:
    """Turns each share into the box `widen(share.box)`. Those tile the array too."""

    def __init__(self, comm: Any, spread: Spread, widen: Callable[[Box], Box]) -> None:
        self._comm = comm
        rank = comm.rank if comm else 0
        held = [share for share in spread.shares if share.is_held]
        wanted = [Share(share.rank, widen(share.box)) for share in spread.shares]
        wanted = [share for share in wanted if not is_empty(share.box)]

        def pieces(box: Box, shares: list[Share]) -> list[Share]:
            common = (Share(other.rank, overlap(box, other.box)) for other in shares)
            return [piece for piece in common if not is_empty(piece.box)]

        self._own = next((share.box for share in held if share.rank == rank), None)
        sent = [] if self._own is None else pieces(self._own, wanted)
        self._sent = [piece for piece in sent if piece.rank != rank]
        self.boxes = [share.box for share in wanted if share.rank == rank]
        self._sources = [pieces(box, held) for box in self.boxes]
        self._rank = rank

    def apply(self, name: str, blocks: list[Block], fill: Any) -> list[Block]:
        """Collective, among neighbours. A share that stays as it is costs no copy."""
        if not blocks:
            return []
        dtype = blocks[0].values.dtype
        own = next((block for block in blocks if block.box == self._own), None)

        def cut(box: Box) -> NDArray[Any]:
            assert own is not None
            return np.asarray(part(own.values, within(box, own.box)))

        outgoing = [
            (rank, np.ascontiguousarray(cut(box))) for rank, box, _ in self._sent
        ]
        requests = [
            self._comm.Isend(piece, rank)
            for rank, values in outgoing
            for piece in messages(values)
        ]
        result = []
        for box, sources in zip(self.boxes, self._sources, strict=True):
            if sources == [Share(self._rank, box)]:
                result.append(Block(name, box, cut(box)))
                continue
            values = np.broadcast_to(np.array(fill, dtype), shape_of(box))
            values = values.copy() if sources else values
            for rank, piece, _ in sources:
                values[within(piece, box)] = (
                    cut(piece)
                    if rank == self._rank
                    else _receive(self._comm, rank, piece, dtype)
                )
            result.append(Block(name, box, values))
        for request in requests:
            request.Wait()
        return result


def _receive(comm: Any, rank: int, box: Box, dtype: np.dtype[Any]) -> NDArray[Any]:
    values = np.empty(shape_of(box), dtype)
    for piece in messages(values):
        comm.Recv(piece, rank)
    return values


def relayed(comm: Any, blocks: list[Block]) -> Iterator[Block]:
    """Collective. Yields all ranks' blocks on the first, which holds one at a time."""
    if comm.rank:
        comm.send([(name, box, values.dtype) for name, box, values in blocks], 0)
        for block in blocks:
            for piece in messages(np.ascontiguousarray(block.values)):
                comm.Send(piece, 0)
        return
    yield from blocks
    for rank in range(1, comm.size):
        for name, box, dtype in comm.recv(source=rank):
            yield Block(name, box, _receive(comm, rank, box, dtype))
