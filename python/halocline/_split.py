"""`Split`: the cuts that divide a grid into shares, and the shares left out."""

from collections.abc import Iterable, Sequence
from typing import Any

from ._errors import ArgumentError
from ._options import entries, is_count

# The column and the row of each share that has no rank.
Holes = tuple[tuple[int, int], ...]
# A number of even shares along an axis, or the cells of each.
Parts = int | tuple[int, ...]


def _parse_parts(axis: str, given: Any) -> Parts:
    cells = entries(given)
    counts = [given] if cells is None else cells
    if not counts or not all(is_count(n) and n for n in counts):
        raise ArgumentError(
            f"the split of {axis} is a number of shares, or each share's cells; it "
            f"cannot be {given!r}"
        )
    return int(given) if cells is None else tuple(map(int, cells))


def _parse_holes(given: Any, counts: Sequence[int]) -> Holes:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ArgumentError(f"holes lists pairs, as in [(0, 1)], and is not {given!r}")
    holes = set()
    for hole in given:
        pair = entries(hole) or []
        if len(pair) != 2 or not all(
            is_count(n) and n < count for n, count in zip(pair, counts, strict=True)
        ):
            raise ArgumentError(
                f"a hole is the column and the row of one of the {counts[0]} x "
                f"{counts[1]} shares, counted from 0, and is not {hole!r}"
            )
        holes.add((int(pair[0]), int(pair[1])))
    for axis, name in enumerate(("column", "row")):
        lines = [hole[axis] for hole in holes]
        for line in sorted(set(lines)):
            if lines.count(line) == counts[1 - axis]:
                raise ArgumentError(
                    f"all the shares of {name} {line} are holes, but every row and "
                    "every column of shares must keep a rank"
                )
    return tuple(sorted(holes))


class Split(tuple[Parts, Parts]):
    """The pair `(x, y)` that a grid takes as its `split`, with shares left out.

    Args:
        x, y: A number of shares along the axis, or a list of each one's cells.
        holes: The column and the row, counted from 0, of each share that gets no
            rank. Every row and every column of shares must keep one.
    """

    __module__ = "halocline"

    _holes: Holes

    def __new__(
        cls,
        x: int | Sequence[int],
        y: int | Sequence[int],
        holes: Iterable[Sequence[int]] = (),
    ) -> "Split":
        split = super().__new__(cls, (_parse_parts("x", x), _parse_parts("y", y)))
        counts = [n if isinstance(n, int) else len(n) for n in split]
        split._holes = _parse_holes(holes, counts)
        return split

    @property
    def holes(self) -> Holes:
        return self._holes

    def __getnewargs__(self) -> tuple[Any, ...]:
        return *self, self._holes

    def __eq__(self, other: object) -> bool:
        holes = other.holes if isinstance(other, Split) else ()
        return super().__eq__(other) is True and self._holes == holes

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()

    def __repr__(self) -> str:
        if not self._holes:
            return super().__repr__()
        return f"Split({self[0]}, {self[1]}, holes={list(self._holes)})"
