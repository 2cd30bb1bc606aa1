"""Writes files so that a kill or a full disk leaves the old contents or the new."""

import contextlib
import errno
import fcntl
import math
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._mpi import together
from ._ranks import from_each, is_first
from ._spread import Block, relayed, word_sum
from ._writer import Job, on_each, on_first

# Values change their type and byte order in pieces that fit in a cache.
_VALUES_AT_ONCE = 1 << 16

# Given an open file, gives the function that writes a block there and sums its words.
Placing = Callable[[BinaryIO], Callable[[Block], int]]


def stamp(path: Path) -> tuple[int, ...] | None:
    """Changes when anything moves, replaces or writes the file."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def sync(path: Path) -> None:
    """Makes what this machine wrote outlast a power cut."""
    with naming(path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_folder(path: Path) -> None:
    """Makes a new name outlast a power cut, on file systems that offer it."""
    with contextlib.suppress(OSError):
        sync(path)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Adds the file's name to an error that lacks one, as a full disk's does."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(path)
        raise


def partial_of(target: Path) -> Path:
    """One name for every attempt, so that killed runs leave no pile of files."""
    return target.with_name(target.name + ".partial")


def all_see(comm: Any, probe: Path) -> bool:
    """Collective. Whether all ranks find a file that the first one makes."""
    if comm is None:
        return True
    token, found = from_each(comm, uuid.uuid4().bytes)[0], None
    try:
        with together(comm), naming(probe):
            if is_first(comm):
                probe.write_bytes(token)
        with contextlib.suppress(OSError), open(probe, "rb") as file:
            found = file.read(len(token))
        return all(from_each(comm, found == token))
    finally:
        if is_first(comm):
            with contextlib.suppress(OSError):
                probe.unlink()


def replacing(
    comm: Any,
    target: Path,
    head: Callable[[], bytes],
    body: Callable[[Path, int], Job[None]],
) -> Job[None]:
    """Makes a new file, which takes the place of `target` if all goes well.

    The first rank begins it with `head`. `body` gets its path and the head's length.
    """
    partial = partial_of(target)

    def begin() -> int:
        # Renaming would take away a device or a pipe.
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise OSError(errno.EINVAL, "Not a regular file", str(target))
        with naming(target), open(partial, "wb") as file:
            with contextlib.suppress(OSError):
                os.chmod(partial, target.stat().st_mode | 0o600)
            return file.write(head())

    def end() -> None:
        with contextlib.suppress(OSError):
            shutil.copymode(target, partial)
        sync(partial)
        os.replace(partial, target)
        sync_folder(target.parent)

    try:
        yield from body(partial, (yield from on_first(comm, begin)))
        yield from on_first(comm, end)
    finally:
        if is_first(comm):
            with contextlib.suppress(OSError):
                partial.unlink()


def write_blocks(
    comm: Any,
    is_seen: bool,
    path: Path,
    blocks: list[Block],
    placing: Placing,
    syncs: bool = False,
) -> Job[dict[str, int]]:
    """Writes all ranks' blocks into one file, and gives each array's sum of words.

    They all write at once if the file `is_seen` by all; otherwise the first does.
    """

    def write(blocks: Iterable[Block]) -> Counter[str]:
        sums: Counter[str] = Counter()
        with naming(path), open(path, "r+b") as file:
            if comm is not None:
                # Without a lock, an NFS client may write back a whole page, with old
                # bytes where another machine has put new ones.
                with contextlib.suppress(OSError):
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, comm.rank)
            place = placing(file)
            for block in blocks:
                sums[block.name] += place(block)
            if syncs:
                file.flush()
                os.fsync(file.fileno())
        return sums

    def relay() -> list[Counter[str]]:
        arriving = relayed(comm, blocks)
        with together(comm):
            try:
                sums = write(arriving) if is_first(comm) else Counter()
            finally:
                # Senders wait until they are heard, even if the file has failed.
                for _ in arriving:
                    pass
        return from_each(comm, sums)

    parts = (
        (yield from on_each(comm, lambda: write(blocks))) if is_seen else (yield relay)
    )
    return {name: total % 2**64 for name, total in sum(parts, Counter()).items()}


def write_block(
    file: BinaryIO, start: int, shape: Sequence[int], dtype: np.dtype[Any], block: Block
) -> int:
    """Writes into an array in C order, and gives the sum of the words written."""
    _, box, values = block
    cut = [i for i, size in enumerate(shape) if values.shape[i] < size]
    # The axes from this one on make the longest runs that the block has.
    inner = max(cut, default=0)
    strides = [math.prod(shape[i + 1 :]) * dtype.itemsize for i in range(len(shape))]
    start += sum(side.start * step for side, step in zip(box, strides, strict=True))
    native, total = dtype.newbyteorder("="), 0
    for outer in np.ndindex(values.shape[:inner]):
        file.seek(start + sum(map(int.__mul__, outer, strides)))
        run = values[(*outer, ...)].reshape(-1)
        for first in range(0, run.size, _VALUES_AT_ONCE):
            piece = np.ascontiguousarray(run[first : first + _VALUES_AT_ONCE], native)
            total += word_sum(piece)
            file.write(piece.astype(dtype, copy=False).data)
    return total
