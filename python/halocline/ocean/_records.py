"""Appends records to a NetCDF file of a classic format, each whole or not at all.

netCDF4 counts a record at the first write to it, cannot drop one, and crashes once it
has met a full disk. So it only makes the header, in memory. The records follow at
equal steps, and count once the number in the header says so.
"""

import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._classic import SIGNATURE_BYTES, Layout
from ._files import write_block
from ._spread import Block, word_sum

_BYTES_AT_ONCE = 1 << 18


class Records:
    """The records of an open file.

    Raises `EOFError` for a file that ends before its first record would begin, and
    `ValueError` for one of another format.
    """

    def __init__(self, file: BinaryIO) -> None:
        layout = Layout(file)
        if not layout.recorded:
            raise ValueError("it has no unlimited dimension")
        self._file, self._variables = file, layout.recorded
        self._step, self._count_bytes = layout.record_size, layout.count_bytes
        self.start = min(variable.start for variable in self._variables.values())
        if layout.file_size < self.start:
            raise EOFError("it ends before its first record")
        self.counted = layout.records
        # The records that are both counted and there.
        self.whole = min(self.counted, (layout.file_size - self.start) // self._step)

    def _start_of(self, name: str, record: int) -> int:
        return self._variables[name].start + record * self._step

    def write(self, name: str, record: int, block: Block) -> int:
        """Gives the sum of the words written."""
        _, dtype, shape = self._variables[name]
        start = self._start_of(name, record)
        return write_block(self._file, start, shape, dtype, block)

    def read_numbers(self, name: str) -> NDArray[np.float64]:
        """The values in all whole records of a variable that has one in each."""
        dtype, words = self._variables[name].dtype, []
        for record in range(self.whole):
            self._file.seek(self._start_of(name, record))
            words.append(self._file.read(dtype.itemsize))
        return np.frombuffer(b"".join(words), dtype).astype(np.float64)

    def ends_in_zeros(self, record: int) -> bool:
        self._file.seek(self.start + (record + 1) * self._step - 8)
        return not any(self._file.read(8))

    def _last(self) -> Iterator[NDArray[Any]]:
        for name, variable in sorted(self._variables.items()):
            self._file.seek(self._start_of(name, self.whole - 1))
            for left in range(variable.size, 0, -_BYTES_AT_ONCE):
                piece = self._file.read(min(left, _BYTES_AT_ONCE))
                yield np.frombuffer(piece, variable.dtype)

    def sum_of_last(self) -> int:
        return sum(map(word_sum, self._last())) % 2**64

    def crc_of_last(self) -> int:
        """What the checkpoints of release 0.1.0 know of their output."""
        total = 0
        for piece in self._last():
            total = zlib.crc32(piece.data, total)
        return total

    def keep(self, count: int) -> None:
        """Makes the first `count` records, which are written, the file's only ones."""
        end = self.start + count * self._step
        # The header must never count more than the file holds.
        if count > self.counted:
            self._file.truncate(end)
        self._file.seek(SIGNATURE_BYTES)
        self._file.write(count.to_bytes(self._count_bytes, "big"))
        self._file.truncate(end)
        self.counted = self.whole = count
