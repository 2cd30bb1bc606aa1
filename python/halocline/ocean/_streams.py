"""`Stream`: an output in a run, with the steps at which it is due and its restart."""

import math
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import halocline as hc

from .._mpi import together
from .._warn import warn
from ._checkpoint import Clock, Extras, Notes
from ._netcdf import NetCDF
from ._output import Output
from ._ranks import from_each, is_first
from ._writer import Job

# A step that ends this share of itself before a time has reached it, but for rounding.
_SLACK = 1e-6


@dataclass
class Steps:
    """The steps of a run, which ends after `last` of them."""

    dt: float
    last: int
    output_every: int | None
    # The time that step 0 would have had with this dt, which keeps a restart's times
    # to the last bit.
    origin: float

    def clock(self, step: int) -> Clock:
        return Clock(step, self.origin + step * self.dt)

    def reaching(self, time: float) -> float:
        """The first step that ends at `time` or after it."""
        steps = (time - self.origin) / self.dt - _SLACK
        return math.ceil(steps) if math.isfinite(steps) else steps

    def is_due(self, step: int, every: int | None) -> bool:
        return step in (0, self.last) or bool(every and step % every == 0)

    def next_multiple(self, step: int, every: int | None) -> float:
        return step + every - step % every if every else math.inf


class Stream:
    """`key` names it in a checkpoint."""

    def __init__(self, output: Output, steps: Steps, key: str) -> None:
        self.output, self.key = output, key
        self._steps, self._schedule, self._sums = steps, output._schedule, output._sums

    def _mark_after(self, step: int) -> float:
        return self._schedule.mark_after(
            self._steps.clock(step).time + _SLACK * self._steps.dt
        )

    def _next_mark(self, step: int) -> float:
        """The next step that ends an interval."""
        if self._schedule.interval is None:
            return self._steps.next_multiple(step, self._steps.output_every)
        return max(step + 1, self._steps.reaching(self._mark_after(step)))

    def _ends(self) -> tuple[float, float]:
        schedule = self._schedule
        return self._steps.reaching(schedule.first), self._steps.reaching(schedule.last)

    def _next_sample(self, step: int) -> float:
        first, last = self._ends()
        step, span = int(max(step, first)), self._schedule.span
        if span is None or step >= last:
            return math.inf
        if span == math.inf:
            return step + 1
        before = self._steps.reaching(self._mark_after(step) - span)
        sample = min(max(step, before) + 1, self._next_mark(step))
        return sample if sample <= last else math.inf

    def next_duty(self, step: int) -> float:
        """Nothing is asked of it between `step` and this one."""
        first, last = self._ends()
        later = [end for end in (first, last) if end > step]
        if first <= step < last:
            later.append(self._next_mark(step))
        return min([self._next_sample(step), *later])

    def sample(self, step: int) -> None:
        """Adds the state after `step` steps to a mean that covers it."""
        if self._sums is not None and step and self._next_sample(step - 1) == step:
            begin, end = (self._steps.clock(n).time for n in (step - 1, step))
            self._sums.add(self.output._selection.fields(), begin, end, self._steps.dt)

    @property
    def is_mean(self) -> bool:
        return self._sums is not None

    @property
    def is_plain_netcdf(self) -> bool:
        return self._schedule.is_plain and isinstance(self.output._store, NetCDF)

    @property
    def has_sums(self) -> bool:
        return self._sums is not None and self._sums.weight > 0

    def is_due(self, step: int) -> bool:
        first, last = self._ends()
        if not first <= step <= last:
            return False
        is_mark = self._next_mark(step - 1) == step
        if self.is_mean:
            return self.has_sums and step > 0 and (is_mark or step == last)
        if self._schedule.interval is not None:
            return is_mark
        return is_mark or step in (0, first, last, self._steps.last)

    def _is_at_start(self, time: float) -> bool:
        return abs(time - self._steps.origin) <= _SLACK * self._steps.dt

    def start_afresh(self) -> None:
        """A model's next run goes on from where its last one left this output."""
        output, sums = self.output, self._sums
        now = self._steps.origin + _SLACK * self._steps.dt
        # Its first record may be far off, and would come too late to tell.
        if not self._schedule.is_plain and output.times and output.times[-1] > now:
            raise hc.ArgumentError(
                f"{output._path} has records up to {output.times[-1]:g} s, but this "
                f"run starts at {self._steps.origin:g} s; make a new Output to replace "
                "them, or continue from a checkpoint"
            )
        if sums is not None and self.has_sums:
            if self._is_at_start(sums.end):
                output._continue(sums.begin, -math.inf)
            else:
                sums.weight = 0
        # A run that was stopped before its first checkpoint has left this record.
        elif sums is None and output.times == (self._steps.origin,):
            output._times, output._is_open = [], False

    def has_start(self) -> bool:
        return any(map(self._is_at_start, self.output.times[-1:]))

    def writing(
        self, clock: Clock, is_due: bool, ends: bool = True
    ) -> Job[None] | None:
        """Collective. Unless the record `ends` its mean, the sums are kept."""
        output, sums = self.output, self._sums
        if not is_due:
            return None if output._is_open else output._writing(None)
        if sums is not None:
            job = output._writing((sums.begin + sums.end) / 2)
            if ends:
                sums.weight = 0
            return job
        if type(output).write is Output.write:
            return output._writing(clock.time)
        with together(output._comm):
            output.write(clock.time)
        return None

    def extras(self) -> Extras:
        arrays = {} if self._sums is None else self._sums.arrays
        spreads = self.output._spreads
        return {f"{self.key}/{n}": (spreads[n], array) for n, array in arrays.items()}

    def noting(self) -> Callable[[], Notes]:
        """Gives the notes of a checkpoint, once the records before it are written."""
        output = self.output
        mean = {"mean": self._sums.notes()} if self._sums and self.has_sums else {}
        return lambda: {"records": output._times[-2:], "sum": output._checksum} | mean

    def released_notes(self, start: Clock, run: Notes) -> Notes:
        """What a checkpoint of release 0.1.0 tells of the one output that it had."""
        if not self._schedule.is_plain:
            return {}
        if "records" in run or not start.step:
            return run
        # The last one that was due, less half a step for rounding.
        every = self._steps.output_every or start.step + 1
        return {"records": [start.time - (start.step % every + 0.5) * self._steps.dt]}

    def resume(
        self, start: Clock, notes: Notes, sums: Mapping[str, Any], state: Any
    ) -> bool:
        """Cuts the file back to a checkpoint. Says whether its own record is due."""
        output, written = self.output, notes.get("records", [])
        until, due = start.time, False
        if self._sums is None:
            due = start.time in written
            if self._schedule.interval is None or not notes:
                due = due or self.is_due(start.step)
        elif "mean" in notes:
            own = {name: sums[f"{self.key}/{name}"] for name in self._sums.arrays}
            with together(output._comm):
                self._sums.restore(notes["mean"], own)
            until = self._sums.begin
        else:
            self._sums.weight = 0
        outside = output._selection.outside(state)
        restorable = [start.time] if due and not outside else []
        needed = [time for time in written if time not in restorable]
        output._continue(until, max(needed, default=-math.inf))
        if output.times and list(output.times[-1:]) == written[-1:]:
            self._compare_last_record(notes)
        if output.times:
            return bool(restorable) and output.times[-1] != start.time
        if self._sums is None and self._schedule.interval is None:
            first, last = self._ends()
            due = first <= start.step <= last
        if due and outside:
            self._warn(
                f"the first record of {output._path} has "
                f"{', '.join(map(repr, outside))} as the script set them up, "
                "since a checkpoint holds only the state"
            )
        return due

    def _compare_last_record(self, notes: Notes) -> None:
        output, store = self.output, self.output._store
        then, now = notes.get("sum"), output._checksum
        if notes.get("checksum") is not None and isinstance(store, NetCDF):
            then, now = notes["checksum"], store.crc_of_last(output._comm)
        if then not in (None, now):
            self._warn(
                f"{output._path} holds other values at {output.times[-1]:g} s than "
                "this run wrote; its records so far may be another run's"
            )

    def _warn(self, message: str) -> None:
        with together(comm := self.output._comm):
            if is_first(comm):
                warn(message)


def sort_outputs(
    comm: Any, outputs: list[Any], steps: Steps
) -> tuple[list[Stream], list[Any]]:
    """Collective. The streams, and the outputs that only get `write` and `resume`.

    Those are of the user's own making, or have no grid and are one rank's own.
    """
    ours = [getattr(type(each), "resume", None) is Output.resume for each in outputs]
    paths = [
        each._path if own else None for each, own in zip(outputs, ours, strict=True)
    ]
    everywhere = from_each(comm, paths)
    streams: list[Stream] = []
    others, seen = [], Counter[int]()
    with together(comm):
        for number, (output, path) in enumerate(zip(outputs, paths, strict=True)):
            is_common = all(
                theirs[number : number + 1] == [path] for theirs in everywhere
            )
            if path is not None and (output._comm is not None or is_common):
                output._comm = output._comm or comm
                # A mean goes on in a file of another name, and streams may be added.
                what = zlib.crc32(repr(output._describe()).encode())
                seen[what] += 1
                streams.append(Stream(output, steps, f"{what:08x}.{seen[what]}"))
            elif isinstance(output, Output) and not output._schedule.is_plain:
                raise hc.ArgumentError(
                    f"{output._path} cannot have an interval, a mean or `during`, "
                    "since it is one rank's own file, or its class has its own resume"
                )
            else:
                others.append(output)
    return streams, others
