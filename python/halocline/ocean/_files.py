"""Writes files so that a kill or a full disk leaves the old contents or the new."""

import contextlib
import errno
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray


def _sync_folder(path: Path) -> None:
    """Makes a new name outlast a power cut, on file systems that offer it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Adds the file's name to an error that lacks one, as a full disk's does."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(path)
        raise


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `target` if the block ends well."""
    # Renaming would take away a device or a pipe.
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise OSError(errno.EINVAL, "Not a regular file", str(target))
    # One name for every attempt, so that killed runs leave no pile of files.
    partial = target.with_name(target.name + ".partial")
    with naming(target):
        try:
            with open(partial, "w+b") as file:
                with contextlib.suppress(OSError):
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    _sync_folder(target.parent)


def write_block(
    file: BinaryIO,
    start: int,
    shape: Sequence[int],
    where: Sequence[slice],
    values: NDArray[Any],
) -> None:
    """Writes `values` at `where` in an array that has its first axis fastest."""
    partial = (i for i, size in enumerate(shape) if values.shape[i] < size)
    # The axes before this one make the longest runs that the block has.
    inner = next(partial, values.ndim) + 1
    strides = [math.prod(shape[:i]) * values.itemsize for i in range(values.ndim)]
    start += sum(w.start * step for w, step in zip(where, strides, strict=True))
    for outer in np.ndindex(values.shape[inner:]):
        file.seek(start + sum(map(int.__mul__, outer, strides[inner:])))
        file.write(values[(..., *outer)].tobytes("F"))
