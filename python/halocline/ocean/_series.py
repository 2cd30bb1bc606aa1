"""`Series`: records that a stencil interpolates in time, held whole or streamed."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import halocline as hc

from .. import _memory
from .._mpi import together
from .._options import is_count
from .._rules import is_number
from .._trace.preconditions import before_each_call
from ._data_sets import is_data
from ._domain import Domain, Value, grid_of, location, with_wall_values
from ._ranks import check_alike, comm_of_grid
from ._regrid import Source
from ._times import own_times, read_times

# By default, the records of a longer series are streamed.
_MOST_BYTES = 2**28
# A clock's rounding may carry it past an end by this share of its reading.
_ROUNDING = 1e-13


class _Records(NamedTuple):
    """Where a series gets its records: `read` gives what `Domain.set` takes."""

    length: int
    read: Callable[[int], Any]
    at: str
    times: Any = None
    data: Any = None


def times_of(data: Source) -> Any:
    """The coordinate of the data's records, if they have one."""
    along = [c for c in data.array.coords.values() if c.dims == (data.records,)]
    return min(along, key=lambda c: c.name != data.records, default=None)


def _from_data(domain: Domain, source: Any, variable: Any, at: str | None) -> _Records:
    data = Source(domain, source, variable, at)
    if data.records is None:
        raise hc.ArgumentError(
            f"a series needs two records or more, but {data.subject} has no dimension "
            f"of records among {data.array.dims}"
        )
    data.warn_if_short()
    return _Records(data.count, data.for_set, data.at, times_of(data), data.array)


def _from_sequence(records: Any, variable: Any, at: str | None) -> _Records:
    if variable is not None:
        raise hc.ArgumentError(
            "only a data set has a variable; join several files with "
            "xarray.open_mfdataset, and pass the records' times as times="
        )
    try:
        count = len(records)
    except TypeError:
        raise hc.ArgumentError(
            "records is a data set, a list, or an array with the records along its "
            f"first dimension, and not a {type(records).__name__}"
        ) from None
    if count < 2:
        raise hc.ArgumentError(f"a series needs two records or more, not {count}")
    first = records[0]
    if all(is_number(records[i]) for i in range(count)):
        at = ""
    elif at is None:
        is_deep = not callable(first) and len(getattr(first, "shape", ())) > 2
        at = first.at if isinstance(first, hc.Field) else "ccc" if is_deep else "cc"
    return _Records(count, records.__getitem__, at)


def _is_ready(time: float, earliest: float, latest: float) -> Exception | None:
    if earliest <= time <= latest:
        return None
    held = f"from {earliest:.12g} to {latest:.12g} s" if earliest <= latest else "none"
    return hc.ArgumentError(
        f"a series is asked for the time {time:.12g} s, but the records that it holds "
        f"are {held}; if it streams them, call its prepare(time) first"
    )


@hc.stencil
def _interpolate(out: Value, series: Series, time: Value) -> None:
    out[...] = series(time)


@dataclass(init=False, repr=False, eq=False)
class Series:
    """Values that change in time. In a stencil, `series(time)` interpolates them.

    Args:
        records: What `regrid` takes, with a dimension of records; or a list of what
            `Domain.set` takes; or an array with the records along its first dimension.
        variable: Its name, in a file or a Dataset.
        times: When the records hold: seconds, dates or timedeltas. By default, the
            data's own, or else the middles of equal parts of `period`.
        period: After which the records repeat. A climatology has its own, and is
            stretched to fit another.
        start: The date at the time 0. By default, the model's.
        at: The location; by default centres, with z if the records have it.
        window: The most records that are held at once. By default, 256 MiB of them.
    """

    __module__ = "halocline.ocean"

    # Each member of its batch is a slot that holds one record.
    _records: hc.Field
    _slots: int
    # Each slot's record is the earlier one from `_begin` until just before `_end`,
    # and the next record holds `_span` after it. A cycle counts from `_origin`.
    _begin: hc.Field
    _end: hc.Field
    _span: hc.Field
    _origin: float
    _period: float | None
    # The times that the records at hand are known to serve.
    _earliest: float
    _latest: float
    _at: str

    def __init__(
        self,
        domain: Domain,
        records: Any,
        variable: str | None = None,
        *,
        times: Any = None,
        period: Any = None,
        start: Any = None,
        at: str | None = None,
        window: int | None = None,
    ) -> None:
        grid = grid_of(domain, "Series")
        with together(comm := comm_of_grid(grid)):
            if at is not None and location(at) and not 2 <= len(at) <= len(domain.axes):
                raise hc.ArgumentError(
                    f"at has a letter for x, for y and for any z of the domain, unlike "
                    f"{at!r}"
                )
            if window is not None and not (is_count(window) and window >= 2):
                raise hc.ArgumentError(f"window is two records or more, not {window!r}")
            if is_data(records):
                source = _from_data(domain, records, variable, at)
            else:
                source = _from_sequence(records, variable, at)
            self._domain, self._source, self._at = domain, source, source.at
            if times is None and source.times is not None:
                times = own_times(source.times, period)
            self._given = times, period, start
            self._times = read_times(times, source.length, period, start)
            if window is None:
                size = math.prod(grid.size[: len(self._at)]) * grid.dtype.itemsize
                window = max(_MOST_BYTES // size, 2)
            self._slots = min(int(window), source.length)
        ends = self._times.seconds[[0, -1]].tolist()
        check_alike(comm, records=source.length, window=self._slots, times=ends)
        self._records = self._field(self._slots)
        self._load(range(1 if self.streams else self._slots))
        self._start_clock()

    @property
    def at(self) -> str:
        """The location of the values; "" if they are numbers."""
        return self._at

    @property
    def times(self) -> np.ndarray[Any, np.dtype[np.float64]]:
        """When each record holds, in seconds."""
        return self._times.seconds.copy()

    @property
    def period(self) -> float | None:
        """The seconds after which the records repeat, or None."""
        return self._period

    @property
    def streams(self) -> bool:
        """Whether only a window of the records is held."""
        return self._slots < self._source.length

    def __repr__(self) -> str:
        if self._slots is None:
            return "<gradient by a series>"
        if not isinstance(self._slots, int):
            return "<traced series>"
        first, last = map(self._times.describe, self._times.seconds[[0, -1]])
        cycle = "" if self._period is None else f", every {self._period:.12g} s"
        window = f", {self._slots} at a time" * self.streams
        count = self._source.length
        return f"<series of {count} records from {first} to {last}{cycle}{window}>"

    def _field(self, batch: int | None = None) -> hc.Field:
        return with_wall_values(self._domain, self._at, batch=batch)

    def _load(self, records: Any) -> None:
        """Reads these records into the first slots."""
        staged, comm = self._field(), comm_of_grid(self._domain.grid)
        for slot, record in enumerate(records):
            try:
                with together(comm):
                    values = self._source.read(record)
                    if is_number(values) and not np.isfinite(values):
                        raise hc.ArgumentError(f"{values} is not finite")
                if self._at:
                    self._domain.set(staged, values)
                else:
                    staged.set(values)
            except hc.ArgumentError as error:
                raise hc.ArgumentError(
                    f"record {record} of a series: {error}"
                ) from None
            _memory.copy(self._records.interior[..., slot], staged.interior)
        if self._at:
            hc.fill_halo(self._records)

    def _start_clock(self) -> None:
        """Lays out the intervals between all the records, and the tables of slots."""
        seconds, self._period = self._times.seconds, self._times.period
        if self._period is None:
            self._origin, self._marks = 0.0, seconds
        else:
            self._origin = float(seconds[0])
            self._marks = np.append(seconds - seconds[0], self._period)
        self._slack = _ROUNDING * float(np.abs(self._marks).max())
        self._begin, self._end, self._span = (
            self._domain.grid.field("", "", np.float64, batch=self._slots)
            for _ in range(3)
        )
        self._held, self._earliest, self._latest = range(0), math.inf, -math.inf
        if not self.streams:
            self._tabulate(range(len(self._marks) - 1))
            self.prepare(float(seconds[0]))

    def _tabulate(self, intervals: range) -> None:
        """Says that the slots begin these intervals, which may run past a cycle."""
        marks, last = self._marks, len(self._marks) - 1
        numbers = np.array(intervals, int) % last
        begin, end, span = np.zeros((3, self._slots))
        used = slice(len(numbers))
        begin[used], end[used] = marks[numbers], marks[numbers + 1]
        span[used] = end[used] - begin[used]
        end[used][numbers == last - 1] += 2 * self._slack
        for table, values in (self._begin, begin), (self._end, end), (self._span, span):
            table.set(values)
        self._held = intervals

    def _starting(self, date: Any) -> Series:
        """This series for a model whose time 0 is `date`, unless it has its own."""
        times, period, start = self._given
        if start is not None or not self._times.has_dates:
            return self
        moved = copy.copy(self)
        moved._times = read_times(times, self._source.length, period, date)
        if np.array_equal(moved._times.seconds, self._times.seconds):
            return self
        if self.streams:
            moved._records = self._field(self._slots)
        moved._start_clock()
        return moved

    def prepare(self, time: float) -> float:
        """Gets the records for `time` ready, and gives the last time that they serve.

        Call it outside a stencil. A series that streams needs it before each call.
        """
        if not isinstance(self._slots, int):
            raise hc.ArgumentError("a series is prepared outside a stencil")
        if not is_number(time) or not math.isfinite(time):
            raise hc.ArgumentError(f"time is a number of seconds, not {time!r}")
        time, marks, period = float(time), self._marks, self._period
        last = len(marks) - 1
        if period is None and not marks[0] <= time <= marks[-1] + self._slack:
            first, final, asked = map(self._times.describe, (marks[0], marks[-1], time))
            hint = "; start= says which date the time 0 is" * self._times.has_dates
            raise hc.ArgumentError(
                f"the time {asked} lies outside the series, whose records run from "
                f"{first} to {final}{hint}"
            )
        phase = time if period is None else (time - self._origin) % period
        interval = min(int(np.searchsorted(marks, phase, "right")), last) - 1
        if period is not None and interval + last in self._held:
            interval, phase = interval + last, phase + period
        if interval not in self._held:
            stop = interval + self._slots - 1
            stop = min(stop, last) if period is None else stop
            # A record that cannot be read leaves the slots half changed.
            self._tabulate(range(0))
            self._earliest, self._latest = math.inf, -math.inf
            self._load(i % self._source.length for i in range(interval, stop + 1))
            self._tabulate(range(interval, stop))
        start, stop = self._held.start, self._held.stop
        if period is None:
            end = marks[-1] + self._slack
            ends = (
                marks[start],
                end if stop == last else np.nextafter(marks[stop], -np.inf),
            )
        elif self.streams:
            ahead = marks[stop % last] + stop // last * period - phase
            slack = self._slack + _ROUNDING * abs(time)
            behind = max(phase - marks[start] - slack, 0)
            ends = time - behind, time + max(ahead - slack, 0)
        else:
            ends = -math.inf, math.inf
        self._earliest, self._latest = map(float, ends)
        return self._latest

    def __call__(self, time: Value) -> Value:
        """The values at a time in seconds. Outside a stencil, a new field of them.

        A time that the records at hand do not serve is refused if it is known before
        the call, and otherwise gives NaN.
        """
        if isinstance(self._slots, int):
            self.prepare(time)
            _interpolate(out := self._field(), self, float(time))
            return out
        before_each_call(_is_ready, time, self._earliest, self._latest)
        phase = (time - self._origin).astype(np.float64)
        if self._period is not None:
            phase = phase % self._period
        holds = (self._begin <= phase) & (phase < self._end)
        slot = hc.max(hc.where(holds, hc.index("n"), -1))
        begin, span = (hc.lookup(table, n=slot) for table in (self._begin, self._span))
        weight = hc.where(slot < 0, np.nan, (phase - begin) / span)
        earlier = hc.lookup(self._records, n=slot)
        later = hc.lookup(self._records, n=(slot + 1) % self._slots)
        return earlier + weight.astype(earlier.dtype) * (later - earlier)
