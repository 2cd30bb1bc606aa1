"""`Output`: appends records of fields to a NetCDF file or a Zarr store."""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._mpi import together
from .._options import check_seconds
from .._warn import warn
from . import _files
from ._domain import Domain, grid_of
from ._header import Header
from ._means import Sums
from ._netcdf import NetCDF
from ._ranks import check_alike, is_first
from ._region import Region
from ._schedule import Schedule
from ._spread import Block
from ._state import Selection, comm_of_state
from ._store import Record, Store
from ._writer import Job, Writer, complete
from ._zarr import Zarr


class Output:
    """A file that gains records of some fields: snapshots, or means over time.

    It replaces any file at `path`, unless `resume` or a checkpoint continues that.

    Args:
        path: A NetCDF file, or a compressed Zarr store if it ends in ".zarr".
        fields: A dict or a dataclass of fields; each one's `attrs` are written too.
            A member that is given another field is written from that one.
        domain: If given, the points that touch no water are marked as missing, and
            the file has the cells' bounds, lengths, areas and thicknesses.
        start: The date at time 0.
        attrs: The file's own attributes, such as a title.
        calendar: One of CF's, such as "noleap" or "360_day". By default that of
            `start` if it is a date of cftime, and otherwise "proleptic_gregorian".
        interval: Between the records of a run: seconds, a timedelta, "month" or
            "year". By default, the run's `output_every` steps.
        mean: True for the mean of the states after all the steps since the last
            record, or a length of time for those at the end of each interval.
        region: The cells to write, as in `{"x": slice(10, 20), "z": -1}`.
        during: The first and last time of a run to write: seconds, dates or None.
    """

    __module__ = "halocline.ocean"

    def __init__(
        self,
        path: str | os.PathLike[str],
        fields: Any,
        *,
        domain: Domain | None = None,
        start: Any = "2000-01-01 00:00:00",
        attrs: Mapping[str, Any] | None = None,
        calendar: str | None = None,
        interval: Any = None,
        mean: Any = False,
        region: Mapping[str, int | slice] | None = None,
        during: tuple[Any, Any] | None = None,
    ) -> None:
        self._comm = comm_of_state(fields)
        with together(self._comm):
            self._path = Path(path).resolve()
            self._selection = Selection(fields)
            first = self._selection.fields()
            if domain is not None:
                grid_of(domain, "Output")
            self._schedule = Schedule(start, calendar, interval, mean, during)
            self._header = Header(
                first, domain, self._schedule, Region(region, first), attrs or {}
            )
            self._spreads = self._header.field_spreads
            self._land = {} if domain is None else self._find_land(domain, first)
            kind = Zarr if Path(path).suffix == ".zarr" else NetCDF
            self._store: Store = kind(self._path, self._header)
            is_mean = self._schedule.span is not None
            self._sums = Sums(first, self._spreads) if is_mean else None
        self._times: list[float] = []
        # Whether the file at the path is this output's.
        self._is_open = False
        # The file as this object left it, which only the first rank knows.
        self._stamp: tuple[int, ...] | None = ()
        # The sum of the last record's words, where it is known.
        self._checksum: int | None = None
        # During a run, its writer, and the time of the record that it was last given.
        self._writer: Writer | None = None
        self._latest = -math.inf
        # New memory for each record would cost more than the copy into it.
        self._buffers: dict[str, NDArray[Any]] = {}

    def _find_land(
        self, domain: Domain, fields: Mapping[str, hc.Field]
    ) -> dict[str, NDArray[np.bool]]:
        masks: dict[object, NDArray[np.bool]] = {}
        land = {}
        for name, field in fields.items():
            if self._header.is_masked(name):
                place = id(field.grid), field.axes, field.at, field.shape
                if place not in masks:
                    spread = self._spreads[name]
                    masks[place] = spread.fetch(spread.view(domain.land(field)))
                land[name] = masks[place]
        return land

    def __repr__(self) -> str:
        what = "output" if self._sums is None else "means"
        names = ", ".join(self._spreads)
        return f"<{what} of {names} to {self._path}, {len(self.times)} records>"

    @property
    def times(self) -> tuple[float, ...]:
        """The time of each record so far. That of a mean is the middle of its span."""
        times = tuple(self._times)
        is_under_way = self._latest > (times[-1] if times else -math.inf)
        return (*times, self._latest) if is_under_way else times

    def write(self, time: float) -> None:
        """Appends the fields' present values, and waits until they are in the file."""
        with together(self._comm):
            if self._sums is not None:
                raise hc.ArgumentError(
                    "a mean needs the state after every step, so it has no write; give "
                    "it to ocean.run or Model.run as their output"
                )
        with self._by_hand():
            complete(self._comm, self._writing(time))

    def resume(self, time: float) -> None:
        """Continues the file of an earlier run, less its records after `time`."""
        with together(self._comm):
            check_seconds("time", time)
            if math.isnan(time):
                raise hc.ArgumentError("time is a number of seconds, not nan")
        with self._by_hand():
            self._continue(time, None)

    @contextlib.contextmanager
    def _by_hand(self) -> Iterator[None]:
        """A step may call the public methods too, while a record is being written."""
        if self._writer is not None:
            self._writer.finish()
        check_alike(self._comm, fields=tuple(self._spreads), output=self._describe())
        try:
            yield
        finally:
            self._release()

    def _release(self) -> None:
        self._store.tidy(self._comm)
        self._buffers, self._latest = {}, -math.inf

    def _describe(self) -> tuple[Any, ...]:
        """What is written and when, but not where to."""
        windows = [(name, self._spreads[name].window) for name in sorted(self._spreads)]
        return windows, self._schedule.describe()

    def _continue(self, time: float, expected: float | None) -> None:
        """`expected` is the time that the records should reach, if anyone can tell."""
        self._latest, self._stamp = -math.inf, ()
        times, fault = self._store.cut_after(self._comm, time, expected)
        with together(self._comm):
            if is_first(self._comm):
                if expected is None:
                    is_lost = bool(fault) and (time > 0 or self._path.exists())
                else:
                    is_lost = not times or times[-1] < expected
                    is_lost &= expected > -math.inf
                if is_lost:
                    self._warn_of_loss(fault, times, time)
        self._checksum = self._store.sum_of_last(self._comm) if times else None
        self._times, self._is_open = times, bool(times)
        self._stamp = _files.stamp(self._store.witness)

    def _warn_of_loss(self, fault: str, times: list[float], time: float) -> None:
        outcome = "it starts again from there, without the earlier records"
        if times:
            outcome = f"its records end at {times[-1]:g} s, so it will have a gap"
        warn(
            f"{self._path} {fault or 'is an older copy'}: the run has reached "
            f"{time:g} s, and {outcome}"
        )

    def _notice_changes(self) -> None:
        with together(self._comm) as alarm:
            if self._is_open and is_first(self._comm):
                alarm.is_raised = self._stamp != _files.stamp(self._store.witness)
        if alarm.is_raised and self._times:
            self._continue(self._times[-1], self._times[-1])
        elif alarm.is_raised:
            self._is_open = False

    def _take(self, time: float) -> Record:
        """Copies the fields, or the sums, and leaves the rest of the work for later."""
        comm, sums, header = self._comm, self._sums, self._header
        fields, weight = self._selection.fields(), None
        small = {"time": np.array(time, np.float64)}
        if sums is not None and header.bounds is not None:
            small[header.bounds], weight = np.array([sums.begin, sums.end]), sums.weight
        for name, spread in self._spreads.items():
            if spread.of_rank(comm):
                view = sums.arrays[name] if sums else spread.view(fields[name].interior)
                self._buffers[name] = spread.fetch(view, self._buffers.get(name))
        buffers = dict(self._buffers)

        def record() -> dict[str, list[Block]]:
            blocks = {n: header.spreads[n].blocks(comm, n, v) for n, v in small.items()}
            for name, values in buffers.items():
                if weight is not None:
                    values /= weight
                if name in self._land:
                    np.copyto(values, np.nan, where=self._land[name])
                fill = np.nan if name in self._land else 0
                blocks[name] = self._spreads[name].blocks(comm, name, values, fill)
            return blocks

        return record

    def _writing(self, time: float | None) -> Job[None]:
        """Collective. A job that makes the file if need be, and adds any record."""
        record = None
        with together(self._comm):
            if time is not None:
                check_seconds("time", time)
                if not math.isfinite(time) or (self._times and time <= self._times[-1]):
                    raise hc.ArgumentError(
                        f"the times in {self._path} must be finite and increase, but "
                        f"{time:g} follows {self._times[-1:]}"
                    )
                record = self._take(time)
        self._notice_changes()
        creating = None if self._is_open else self._store.create(self._comm)
        appending = record and self._store.append(self._comm, len(self._times), record)
        if time is not None:
            self._latest = float(time)
        return self._job(creating, appending, self._latest)

    def _job(
        self, creating: Job[None] | None, appending: Job[int] | None, time: float
    ) -> Job[None]:
        # Until the record is counted here too, the file is not known to match.
        self._stamp = ()
        if creating is not None:
            yield from creating
            self._is_open, self._checksum = True, None
        if appending is not None:
            self._checksum = yield from appending
            self._times.append(time)
        self._stamp = _files.stamp(self._store.witness)
