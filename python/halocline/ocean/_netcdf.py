"""Output as one NetCDF file of a classic format, in which each rank has its places."""

import contextlib
import io
import math
import os
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import halocline as hc

from .._classic import Layout
from .._mpi import together
from .._optional import require
from .._warn import warn
from . import _files
from ._header import Header, Variable
from ._ranks import from_each, is_first
from ._records import Records
from ._spread import Block
from ._store import Record, Remains, cannot_continue, count_until
from ._writer import Job, on_each, on_first

# The classic formats keep their header at a fixed place, so a file opens while it
# grows and after its writer is killed. Only the second has 64-bit integers.
_WIDELY_READ, _LARGE = "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"
_LARGEST_WIDELY_READ_RECORD = 2**32 - 4


def _stored(name: str) -> str:
    return unicodedata.normalize("NFC", name)


class NetCDF:
    """A `Store`. netCDF4 is not safe on two threads, so no job calls it."""

    def __init__(self, path: Path, header: Header) -> None:
        self._netcdf = require("netCDF4")
        self.witness = self._path = path
        self._header = header
        self._is_seen_by_all = True

    def _head(self) -> tuple[bytes, int]:
        """The file's header, and where its records start."""
        header, variables = self._header, self._header.variables()
        is_wide = header.has_wide_types() or any(
            math.prod(header.spreads[name].shape) * variable.dtype.itemsize
            > _LARGEST_WIDELY_READ_RECORD
            for name, variable in variables.items()
        )
        try:
            form = _LARGE if is_wide else _WIDELY_READ
            file = self._netcdf.Dataset("header", "w", format=form, memory=1)
            try:
                file.setncatts(header.attributes(is_wide))
                file.createDimension("time", None)
                # With their true lengths, netCDF4 would hold whole arrays in memory.
                for name in header.sizes:
                    file.createDimension(name, 1)
                for name, (dimensions, dtype, attrs, fill) in variables.items():
                    made = file.createVariable(name, dtype, dimensions, fill_value=fill)
                    made.setncatts(attrs)
            finally:
                contents = file.close()
        except (AttributeError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise hc.ArgumentError(f"cannot create {self._path}: {error}") from None
        return Layout(io.BytesIO(contents)).resized(header.sizes)

    def _look_round(self, comm: Any) -> None:
        self._is_seen_by_all = _files.all_see(comm, _files.partial_of(self._path))

    def create(self, comm: Any) -> Job[None]:
        with together(comm):
            head, end = self._head()
            blocks = self._header.known_blocks(
                lambda name: [s.box for s in self._header.spreads[name].of_rank(comm)]
            )
        self._look_round(comm)
        blocks += sum(self._header.measured_blocks(comm).values(), [])
        fixed = Layout(io.BytesIO(head)).fixed

        def placing(file: BinaryIO) -> Callable[[Block], int]:
            def place(block: Block) -> int:
                start, dtype, shape = fixed[_stored(block.name)]
                return _files.write_block(file, start, shape, dtype, block)

            if is_first(comm):
                file.truncate(end)
            return place

        def body(partial: Path, _: int) -> Job[None]:
            yield from _files.write_blocks(
                comm, self._is_seen_by_all, partial, blocks, placing, syncs=True
            )
            blocks.clear()

        return _files.replacing(comm, self._path, lambda: head, body)

    def _keep(self, count: int) -> None:
        with _files.naming(self._path), open(self._path, "r+b") as file:
            Records(file).keep(count)

    def append(self, comm: Any, count: int, record: Record) -> Job[int]:
        def placing(file: BinaryIO) -> Callable[[Block], int]:
            records = Records(file)
            return lambda block: records.write(_stored(block.name), count, block)

        blocks = sum(record().values(), [])
        try:
            sums = yield from _files.write_blocks(
                comm, self._is_seen_by_all, self._path, blocks, placing
            )
            yield from on_first(comm, lambda: self._keep(count + 1))
        except BaseException:
            # A full disk gets back the room that the unfinished record took.
            if is_first(comm):
                with contextlib.suppress(OSError, EOFError, ValueError):
                    self._keep(count)
            raise
        return sum(sums.values()) % 2**64

    def cut_after(self, comm: Any, time: float, expected: float | None) -> Remains:
        with together(comm):
            found = self._cut_after(time, expected) if is_first(comm) else None
        remains: Remains = from_each(comm, found)[0]
        if remains.times:
            self._look_round(comm)
        return remains

    def _check(self) -> None:
        with self._netcdf.Dataset(self._path) as file:
            found = {
                name: Variable(v.dimensions, v.dtype, v.__dict__)
                for name, v in file.variables.items()
            }
            self._header.check(found, lambda name: file[name][:])
        self._header.warn_of_types(self._path, found)

    def _cut_after(self, time: float, expected: float | None) -> Remains:
        try:
            with _files.naming(self._path), open(self._path, "r+b") as file:
                records = Records(file)
                self._check()
                times = records.read_numbers("time")
                count, fault = count_until(times, time), ""
                if time not in times[:count]:
                    if count == records.whole < records.counted:
                        fault = "is cut short"
                    elif 0 < count < len(times) and (
                        times[count] == 0 <= times[count - 1] < (expected or 0)
                    ):
                        fault = "ends in zeros"
                        # They may begin anywhere after the last time that is left.
                        count -= records.ends_in_zeros(count - 1)
                times = times[:count]
                records.keep(count)
        except FileNotFoundError:
            return Remains([], "is missing")
        except (EOFError, KeyError, ValueError) as error:
            # A longer file than this may hold records behind a damaged header.
            if isinstance(error, EOFError):
                if os.path.getsize(self._path) <= self._head()[1]:
                    return Remains([], "is cut short")
            raise cannot_continue(self._path, error) from None
        if len(fallen := np.flatnonzero(~(np.diff(times) > 0))):
            warn(
                f"{self._path} is damaged: its record {fallen[0] + 1} has the time "
                f"{times[fallen[0] + 1]:g} s, after {times[fallen[0]]:g} s; it is "
                "continued, but leave out the records whose times fall back"
            )
        return Remains(times.tolist(), fault)

    def _read_last(self, comm: Any, read: Callable[[Records], int]) -> int:
        found = 0
        with together(comm), _files.naming(self._path):
            if is_first(comm):
                with open(self._path, "rb") as file:
                    found = read(Records(file))
        return int(from_each(comm, found)[0])

    def sum_of_last(self, comm: Any) -> int:
        return self._read_last(comm, Records.sum_of_last)

    def crc_of_last(self, comm: Any) -> int:
        return self._read_last(comm, Records.crc_of_last)

    def sync(self, comm: Any) -> Job[None]:
        def sync() -> None:
            if self._is_seen_by_all or is_first(comm):
                _files.sync(self._path)

        yield from on_each(comm, sync)

    def tidy(self, comm: Any) -> None:
        pass
