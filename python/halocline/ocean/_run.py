"""`run`: the loop round a model's step, with output, checkpoints and a progress bar."""

import contextlib
import itertools
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import halocline as hc

from .._mpi import together
from .._options import check_seconds, is_count
from .._warn import warn
from . import _checkpoint, _files
from ._blow_up import BlowUpError, blow_up
from ._checkpoint import CheckpointError, Clock, Extras, Notes
from ._output import Output
from ._progress import progress_bar
from ._ranks import check_alike, from_each, is_first
from ._state import comm_of_state, holds_other_fields, named_fields
from ._streams import Steps, Stream, sort_outputs
from ._watch import Watch
from ._writer import Job, Writer, side_by_side

# A GPU is asked for blow-ups after this many steps, so that its queue stays full.
_STEPS_BETWEEN_WAITS = 16


def listed(output: Any) -> list[Any]:
    """The outputs in the argument `output` of a run."""
    is_several = isinstance(output, list | tuple) and not hasattr(output, "write")
    return [each for each in (output if is_several else [output]) if each is not None]


@dataclass
class Run:
    """Attends to a state between its steps."""

    state: Any
    dt: float
    steps: int
    output: Any
    output_every: int | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: int | None
    check_every: int
    # Whether steps are taken while files are written. None leaves it to the outputs.
    overlap: bool | None
    # The time at step 0, unless a checkpoint says otherwise.
    origin: float = 0.0

    def __post_init__(self) -> None:
        outputs = listed(self.output)
        comms = comm_of_state(self.state), *(getattr(o, "_comm", None) for o in outputs)
        self.comm = next((comm for comm in comms if comm is not None), None)
        with together(self.comm):
            self._check_arguments(outputs)
        self._steps = Steps(float(self.dt), self.steps, self.output_every, self.origin)
        self._streams, self._others = sort_outputs(self.comm, outputs, self._steps)
        with together(self.comm):
            for stream in self._streams:
                stream.output._selection.follow(self.state)
        self._has_others = any(from_each(self.comm, bool(self._others)))
        check_alike(
            self.comm,
            dt=self.dt,
            steps=self.steps,
            output=[(each._path.suffix, each._describe()) for each in self._outputs()],
            output_every=self.output_every,
            checkpoint=self.checkpoint is not None,
            checkpoint_every=self.checkpoint_every,
            check_every=self.check_every,
            overlap=self.overlap,
        )
        if self.overlap is None:
            # Release 0.1.0 had one such file, and its steps may read or copy that.
            self.overlap = len(self._streams) > 1 or not all(
                stream.is_plain_netcdf for stream in self._streams
            )
        self._watch, self._writer = Watch(self.comm), Writer(self.comm)
        self._names = set(named_fields(self.state))
        # The last step up to which the state is known to have been finite.
        self._cleared = 0

    def _outputs(self) -> list[Output]:
        return [stream.output for stream in self._streams]

    def _check_arguments(self, outputs: list[Any]) -> None:
        for name in ("output_every", "checkpoint_every", "check_every"):
            count = getattr(self, name)
            if count is not None and not (is_count(count) and count):
                raise hc.ArgumentError(f"{name} is an integer from 1 up, not {count!r}")
        if not is_count(self.steps):
            raise hc.ArgumentError(f"steps is an integer from 0 up, not {self.steps!r}")
        if self.overlap not in (None, True, False):
            raise hc.ArgumentError(
                f"overlap is True, False or None, not {self.overlap!r}"
            )
        for output in outputs:
            if isinstance(output, str | os.PathLike):
                raise hc.ArgumentError(
                    "output takes ocean.Output(path, fields), not a path"
                )
            if not hasattr(output, "write"):
                raise hc.ArgumentError(
                    "output takes an ocean.Output or a list of them, not a "
                    f"{type(output).__name__}"
                )
        check_seconds("dt", self.dt)
        if not 0 < self.dt < math.inf:
            raise hc.ArgumentError(
                f"dt is a positive number of seconds, not {self.dt!r}"
            )
        named_fields(self.state)
        taken = {}
        if self.checkpoint:
            taken[Path(self.checkpoint).resolve()] = "the output and the checkpoint"
        for path in (output._path for output in outputs if isinstance(output, Output)):
            if path in taken:
                raise hc.ArgumentError(
                    f"{taken[path]} are both {os.path.relpath(path)}; give each a file "
                    "of its own"
                )
            taken[path] = "two outputs"
        for inner, store in itertools.permutations(taken, 2):
            folders = store, _files.partial_of(store)
            if store.suffix == ".zarr" and any(map(inner.is_relative_to, folders)):
                raise hc.ArgumentError(
                    f"{inner} lies inside the store {store}, which is replaced as a "
                    "whole; keep it elsewhere"
                )

    def _next_duty(self, step: int) -> int:
        if self._writer.awaits_ranks:
            return step + 1
        intervals = self.output_every, self.checkpoint_every, self.check_every
        duties = [self._steps.next_multiple(step, every) for every in intervals]
        duties += [stream.next_duty(step) for stream in self._streams]
        return int(min(self.steps, *duties))

    def go(
        self, take: Callable[[Clock, int], None], progress: bool, at_once: bool = False
    ) -> Clock:
        """Calls `take(clock, count)` for one step, or `at_once` for several."""
        with contextlib.ExitStack() as stack:
            for output in self._outputs():
                stack.callback(output._release)
                stack.callback(setattr, output, "_writer", None)
                output._writer = self._writer
            stack.enter_context(self._writer)
            clock = self._begin()
            # No step may change the state until a checkpoint can bring it back.
            self._writer.finish()
            with together(self.comm):
                shown = progress and is_first(self.comm)
                advance = stack.enter_context(progress_bar(shown, clock, self.steps))
            while clock.step < self.steps:
                until = self._next_duty(clock.step) if at_once else clock.step + 1
                try:
                    take(clock, until - clock.step)
                except Exception as error:
                    # A step can fail on a blow-up that the GPU has yet to report. There
                    # is no asking other ranks, or a device that has itself failed.
                    earlier = None
                    with contextlib.suppress(hc.Error):
                        earlier = self._blow_up() if self.comm is None else None
                    if earlier:
                        raise earlier from error
                    raise
                clock = self._attend(until)
                advance(clock)
            # An unfinished mean follows the last checkpoint, so a restart drops it.
            self._writer.finish()
            unfinished = [stream for stream in self._streams if stream.has_sums]
            self._write(s.writing(clock, True, ends=False) for s in unfinished)
        return clock

    def _begin(self) -> Clock:
        """Continues from the checkpoint if there is one, and else starts afresh."""
        if not self._finds_checkpoint():
            for stream in self._streams:
                stream.start_afresh()
            return self._attend(0)
        assert self.checkpoint is not None
        start, notes, sums = _checkpoint.load(
            self.comm, self.checkpoint, self.state, self._extras(self._streams)
        )
        if start.step > self.steps:
            raise hc.ArgumentError(
                f"{self.checkpoint} is at step {start.step}, past the {self.steps} "
                "steps asked for, which count from the start of the first run"
            )
        self._cleared = start.step
        self._steps.origin = start.time - start.step * self._steps.dt
        if notes.get("dt") == self._steps.dt:
            self._steps.origin = notes["origin"]
        self._warn_of_lost_sums(notes)
        due = []
        for stream in self._streams:
            own: Notes = notes.get("outputs", {}).get(stream.key, {})
            if "outputs" not in notes and stream is self._streams[0]:
                own = stream.released_notes(start, notes)
            due.append(stream.resume(start, own, sums, self.state))
        if any(due):
            self._watch.look(named_fields(self.state), start.step)
            self._raise_any_blow_up()
        pairs = zip(self._streams, due, strict=True)
        self._write(stream.writing(start, is_due) for stream, is_due in pairs)
        with together(self.comm):
            for output in self._others:
                output.resume(start.time)
                if not output.times:
                    output.write(start.time)
        return start

    def _warn_of_lost_sums(self, notes: Notes) -> None:
        keys = {stream.key for stream in self._streams}
        with together(self.comm):
            for key, own in notes.get("outputs", {}).items():
                if "mean" in own and key not in keys and is_first(self.comm):
                    warn(
                        f"{self.checkpoint} holds an unfinished mean from "
                        f"{own['mean'][0]:g} s to {own['mean'][1]:g} s, which ends "
                        "there, since no output now has its fields and options"
                    )

    def _finds_checkpoint(self) -> bool:
        with together(self.comm):
            found = self.checkpoint is not None and _exists(self.checkpoint)
            # A folder that is not mounted must not cost the output.
            if self.checkpoint is not None and is_first(self.comm):
                os.stat(Path(self.checkpoint).resolve().parent)
        everywhere = from_each(self.comm, found)
        if any(everywhere) and not all(everywhere):
            raise CheckpointError(
                f"rank {everywhere.index(True)} sees the checkpoint {self.checkpoint}, "
                f"but rank {everywhere.index(False)} does not; keep it in a folder "
                "that all of them share"
            )
        return found

    def _attend(self, step: int) -> Clock:
        """Checks, writes and saves the state after `step` steps, as each is due."""
        steps, clock = self._steps, self._steps.clock(step)
        self._writer.poll()
        if any(stream.is_mean for stream in self._streams):
            with together(self.comm):
                for stream in self._streams:
                    stream.sample(step)
        due = [
            s.is_due(step) and not (step == 0 and s.has_start()) for s in self._streams
        ]
        others = self._has_others and steps.is_due(step, self.output_every)
        saves = self.checkpoint is not None and steps.is_due(
            step, self.checkpoint_every
        )
        creates = step == 0 and bool(self._streams)
        writes = any(due) or others or saves or creates
        if writes or steps.is_due(step, self.check_every):
            with together(self.comm) as alarm:
                self._watch.look(named_fields(self.state, self._names), step)
                alarm.is_raised = self._watch.has_fault_on_host()
            is_late = step >= min(self._cleared + _STEPS_BETWEEN_WAITS, self.steps)
            if writes or is_late or alarm.is_raised:
                self._raise_any_blow_up()
                self._cleared = step
        if writes:
            self._writer.finish()
            if others:
                with together(self.comm):
                    for output in self._others:
                        output.write(clock.time)
            for output in self._outputs() if saves else ():
                output._notice_changes()
            pairs = zip(self._streams, due, strict=True)
            jobs = (stream.writing(clock, is_due) for stream, is_due in pairs)
            self._write(jobs, clock if saves else None)
        return clock

    def _write(
        self, jobs: Iterable[Job[None] | None], saved: Clock | None = None
    ) -> None:
        """Starts the streams' jobs, and after them any checkpoint at `saved`."""
        turns = [[job for job in jobs if job is not None]]
        if saved is not None:
            # Output goes first, so that no checkpoint is ahead of it.
            turns.append([each._store.sync(each._comm) for each in self._outputs()])
            turns.append([self._saving(saved)])
        if any(turns):
            self._writer.start(_in_turn(turns))
        if not self.overlap:
            self._writer.finish()

    def _extras(self, streams: Iterable[Stream]) -> Extras:
        return {name: each for s in streams for name, each in s.extras().items()}

    def _saving(self, clock: Clock) -> Job[None]:
        assert self.checkpoint is not None
        own = {"dt": self._steps.dt, "origin": self._steps.origin}
        noted = {stream.key: stream.noting() for stream in self._streams}

        def notes() -> Notes:
            return own | {"outputs": {key: note() for key, note in noted.items()}}

        extras = self._extras(stream for stream in self._streams if stream.has_sums)
        copies = bool(self.overlap)
        return _checkpoint.saving(
            self.comm, self.checkpoint, self.state, clock, notes, extras, copies
        )

    def _raise_any_blow_up(self) -> None:
        if error := self._blow_up():
            self._writer.finish()
            raise error

    def _blow_up(self) -> BlowUpError | None:
        return blow_up(self._watch, self._steps.clock)


def _in_turn(turns: list[list[Job[None]]]) -> Job[None]:
    for jobs in turns:
        yield from side_by_side(jobs)


def _exists(path: str | os.PathLike[str]) -> bool:
    """Raises if it cannot tell, since starting afresh would replace the output."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


def run(
    step: Callable[[Any], object],
    state: Any,
    *,
    dt: float,
    steps: int,
    output: Output | Sequence[Output] | None = None,
    output_every: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: int | None = None,
    check_every: int = 1,
    progress: bool = True,
    with_clock: bool = False,
    overlap: bool | None = None,
) -> Clock:
    """Calls `step(n)` for n from 0 until `steps` steps are done.

    Args:
        state: A dict or a dataclass of every field that one step hands to the next.
            A step may put other fields in it.
        dt: The seconds of model time in a step.
        output: One `Output` or several. Those without an `interval` of their own get
            the first state, the last, and one each `output_every` steps.
        checkpoint: A path, saved to at the start, at the end and each
            `checkpoint_every` steps. If it exists, the run continues from it.
        check_every: The steps between searches for NaN and infinity, which raise
            `BlowUpError`. The state is also searched before it is written anywhere.
        progress: Whether to show a bar on standard error.
        with_clock: Whether `step` gets the `Clock` at its start, in place of n. Its
            time is right even after a restart with another `dt`.
        overlap: Whether steps are taken while files are written, so that a step must
            not read or copy those. By default they are, unless the only files are
            the checkpoint and one NetCDF file with no interval, mean or `during`.
    """
    this = Run(
        state,
        dt,
        steps,
        output,
        output_every,
        checkpoint,
        checkpoint_every,
        check_every,
        overlap,
    )
    is_first_step = True

    def take(clock: Clock, _: int) -> None:
        nonlocal is_first_step
        result = step(clock if with_clock else clock.step)
        if is_first_step and holds_other_fields(result, state):
            warn(
                "the step returns a new state, which is ignored; put its fields "
                "in the state that `run` was given"
            )
        is_first_step = False

    return this.go(take, progress)
