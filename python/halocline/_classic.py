"""Reads where the values lie in a NetCDF file of a classic format.

netCDF4 does not say, and takes whatever a file lacks at its end for zeros.
"""

import math
import os
from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ._warn import warn

# The bytes of a count and of an offset, by the file's signature.
_WIDTHS = {b"CDF\x01": (4, 4), b"CDF\x02": (4, 8), b"CDF\x05": (8, 8)}
_TYPES = dict(enumerate("i1 S1 i2 i4 f4 f8 u1 u2 u4 i8 u8".split(), start=1))
_TOO_SHORT = "its header is damaged or cut short"
SIGNATURE_BYTES = 4


class Variable(NamedTuple):
    """Where a variable starts, and its type and shape; in one record, if it has any."""

    start: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _padded(size: int) -> int:
    return size + -size % 4


class Layout:
    """What the header of an open file says.

    Raises `EOFError` if the file ends within it, and `ValueError` for another format.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.file_size = file.seek(0, os.SEEK_END)
        file.seek(0)
        signature = file.read(SIGNATURE_BYTES)
        if b"CDF".startswith(signature):
            raise EOFError(_TOO_SHORT)
        if signature not in _WIDTHS:
            raise ValueError("its format is not NetCDF-3")
        self.count_bytes, self._offset_bytes = _WIDTHS[signature]
        self.records = self._number()
        self.fixed: dict[str, Variable] = {}
        self.recorded: dict[str, Variable] = {}
        # Where the header has each dimension's length, and each variable's size and
        # start; for a variable, also the names of its dimensions.
        self._length_places: dict[str, int] = {}
        self._size_places: dict[str, tuple[int, list[str]]] = {}
        try:
            self._read_variables()
        except (IndexError, KeyError):
            raise ValueError("its header is damaged") from None
        self._header_size = file.tell()
        sizes = [variable.size for variable in self.recorded.values()]
        self.record_size = sum(map(_padded, sizes)) if sizes[1:] else sum(sizes)

    def end(self) -> int:
        """Where the last value ends."""
        ends = [variable.start + variable.size for variable in self.fixed.values()]
        if self.records:
            last = (self.records - 1) * self.record_size
            ends += [last + v.start + v.size for v in self.recorded.values()]
        return max(ends, default=0)

    def resized(self, lengths: Mapping[str, int]) -> tuple[bytes, int]:
        """The header with other lengths of dimensions, and where its records start."""
        self._file.seek(0)
        header = bytearray(self._file.read(self._header_size))

        def put(place: int, number: int, width: int) -> None:
            header[place : place + width] = number.to_bytes(width, "big")

        for name, length in lengths.items():
            put(self._length_places[name], length, self.count_bytes)
        starts = [len(header)]
        for name, variable in (self.fixed | self.recorded).items():
            place, dimensions = self._size_places[name]
            count = math.prod(lengths.get(dimension, 1) for dimension in dimensions)
            size = _padded(count * variable.dtype.itemsize)
            put(place, size, self.count_bytes)
            put(place + self.count_bytes, starts[-1], self._offset_bytes)
            starts.append(starts[-1] + size)
        return bytes(header), starts[len(self.fixed)]

    def _bytes(self, size: int) -> bytes:
        if self._file.tell() + size > self.file_size:
            raise EOFError(_TOO_SHORT)
        return self._file.read(size)

    def _number(self, width: int = 0) -> int:
        return int.from_bytes(self._bytes(width or self.count_bytes), "big")

    def _name(self) -> str:
        size = self._number()
        return self._bytes(_padded(size))[:size].decode()

    def _entries(self) -> range:
        self._number(4)
        return range(self._number())

    def _dtype(self) -> np.dtype[Any]:
        return np.dtype(">" + _TYPES[self._number(4)])

    def _skip_attributes(self) -> None:
        for _ in self._entries():
            self._name()
            self._bytes(_padded(self._dtype().itemsize * self._number()))

    def _read_variables(self) -> None:
        dimensions = []
        for _ in self._entries():
            name = self._name()
            self._length_places[name] = self._file.tell()
            dimensions.append((name, self._number()))
        self._skip_attributes()
        for _ in self._entries():
            name = self._name()
            own = [dimensions[self._number()] for _ in range(self._number())]
            shape = tuple(length for _, length in own)
            self._skip_attributes()
            dtype = self._dtype()
            self._size_places[name] = self._file.tell(), [n for n, _ in own]
            self._number()
            start = self._number(self._offset_bytes)
            # The unlimited dimension has the length 0.
            if shape[:1] == (0,):
                self.recorded[name] = Variable(start, dtype, shape[1:])
            else:
                self.fixed[name] = Variable(start, dtype, shape)


def warn_if_cut(path: str) -> None:
    """Says nothing of a source that is no classic file, or is no longer there."""
    try:
        with open(path, "rb") as file:
            layout = Layout(file)
    except (OSError, EOFError, ValueError):
        return
    if layout.file_size < layout.end():
        warn(
            f"{path} is cut short, at {layout.file_size} of {layout.end()} bytes, and "
            "netCDF reads the rest as zeros; copy or download it again"
        )
