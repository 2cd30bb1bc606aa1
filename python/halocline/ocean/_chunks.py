"""Cuts the arrays of a Zarr store into chunks, and has `zarr` write and read them."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._optional import require
from ._spread import Box, Spread

COMPRESSOR = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1, "blocksize": 0}
# A rank takes over at most half a chunk from each neighbour, so this bounds its memory
# on any number of ranks.
_MOST_COLUMNS = 128**2
_MOST_BYTES = 1 << 22
_BLOSC_HEADER = 16


def _even(size: int, most: int) -> int:
    """The width of the fewest equal pieces that are no wider than `most`."""
    return -(-size // -(-size // max(most, 1)))


def choose(dimensions: Sequence[str], spread: Spread, itemsize: int) -> list[int]:
    """The shape of a chunk. Equal shares of the ranks are whole numbers of chunks."""
    chunk = list(spread.shape)
    flat = [
        i for i, name in enumerate(dimensions) if name in ("x", "y", "x_face", "y_face")
    ]
    for i in flat:
        parts = len({share.box[i].start for share in spread.shares})
        chunk[i] = _even(-(-chunk[i] // parts), int(_MOST_COLUMNS ** (1 / len(flat))))
    room = _MOST_BYTES // itemsize
    for i in [*flat, *(i for i in reversed(range(len(chunk))) if i not in flat)]:
        chunk[i] = _even(chunk[i], room)
        room //= chunk[i]
    return chunk


def snap(box: Box, shape: Sequence[int], chunk: Sequence[int]) -> Box:
    """Moves each side of a share to the nearest edge of a chunk."""

    def edge(place: int, size: int, width: int) -> int:
        return (
            size if place == size else min((place + width // 2) // width * width, size)
        )

    return tuple(
        slice(edge(side.start, size, width), edge(side.stop, size, width))
        for side, size, width in zip(box, shape, chunk, strict=True)
    )


def chunks_in(box: Box, chunk: Sequence[int]) -> Iterator[Box]:
    """Those of a box that `snap` gave."""
    return itertools.product(
        *(
            [
                slice(i, min(i + width, side.stop))
                for i in range(side.start, side.stop, width)
            ]
            for side, width in zip(box, chunk, strict=True)
        )
    )


def file_of(folder: Path, box: Box, chunk: Sequence[int]) -> str:
    keys = (str(side.start // width) for side, width in zip(box, chunk, strict=True))
    return os.path.join(folder, *keys)


def is_whole(path: str) -> bool:
    """Whether a chunk is there, and as long as its header says."""
    try:
        with open(path, "rb") as file:
            size = int.from_bytes(file.read(_BLOSC_HEADER)[12:], "little")
            return _BLOSC_HEADER <= size == os.fstat(file.fileno()).st_size
    except (FileNotFoundError, NotADirectoryError):
        return False


def open_array(folder: Path) -> Any:
    """It writes even a chunk that is all land, so a missing one is known to be lost."""
    zarr = require("zarr")
    if zarr.__version__.startswith("2."):
        return zarr.open_array(str(folder), mode="r+", write_empty_chunks=True)
    with zarr.config.set({"array.write_empty_chunks": True}):
        return zarr.open_array(folder, mode="r+", zarr_format=2)
