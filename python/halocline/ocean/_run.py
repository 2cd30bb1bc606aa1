"""`run`: the loop round a model's step, with output, checkpoints and a progress bar."""

import contextlib
import math
import os
import sys
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

import halocline as hc

from .. import _xarray
from .._options import check_seconds, is_count
from ._checkpoint import Clock, load_checkpoint, save_checkpoint
from ._domain import Value
from ._output import Output
from ._ranks import comm_of, is_first
from ._state import named_fields

_UNITS = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))


class BlowUpError(hc.Error):
    """A run made a NaN or an infinity in `fields`, which was found after `step`."""

    __module__ = "halocline.ocean"

    fields: tuple[str, ...]
    step: int


def _duration(seconds: float) -> str:
    for name, length in _UNITS:
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {name}"
    return f"{seconds:.3g} s"


@hc.stencil
def _peaks(fields: list[Value]) -> list[Value]:
    return [hc.max(abs(field)) for field in fields]


def _check_finite(fields: dict[str, hc.Field], clock: Clock) -> None:
    floats = {
        name: field
        for name, field in fields.items()
        if field.dtype.kind == "f" and 0 not in field.shape
    }
    peaks = _peaks(list(floats.values())) if floats else []
    names = [
        n for n, peak in zip(floats, peaks, strict=True) if not math.isfinite(peak)
    ]
    if names:
        remedy = "try a shorter dt" if clock.step else "check the initial state"
        error = BlowUpError(
            f"{', '.join(map(repr, names))} {'are' if names[1:] else 'is'} not finite "
            f"at step {clock.step} (model time {_duration(clock.time)}); {remedy}"
        )
        error.fields, error.step = tuple(names), clock.step
        raise error


@contextlib.contextmanager
def _progress(
    shown: bool, start: Clock, steps: int
) -> Iterator[Callable[[Clock], None]]:
    """Gives a function to call after each step."""
    if not shown:
        yield lambda clock: None
        return
    # A log file keeps every redrawing, so it gets few.
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    bar = _xarray.require("tqdm").tqdm(
        total=steps,
        initial=start.step,
        unit="step",
        mininterval=0.2 if watched else 10,
        dynamic_ncols=True,
    )
    # The first step compiles, so the speed is measured from its end.
    first: list[tuple[float, float]] = []

    def advance(clock: Clock) -> None:
        text, now = _duration(clock.time), monotonic()
        if not first:
            first.append((clock.time, now))
        elif now > first[0][1]:
            speed = (clock.time - first[0][0]) / (now - first[0][1])
            text += f", {_duration(speed)} a second"
        bar.set_postfix_str(text, refresh=False)
        bar.update()

    with bar:
        yield advance


def _resume(
    checkpoint: str | os.PathLike[str] | None,
    state: Any,
    output: Output | None,
    steps: int,
) -> Clock | None:
    if checkpoint is None or not os.path.exists(checkpoint):
        return None
    clock = load_checkpoint(checkpoint, state)
    if clock.step > steps:
        raise hc.ArgumentError(
            f"{checkpoint} is at step {clock.step}, past the {steps} steps asked for, "
            "which count from the start of the first run"
        )
    if output is not None:
        output.resume(clock.time)
    return clock


def run(
    step: Callable[[int], object],
    state: Any,
    *,
    dt: float,
    steps: int,
    output: Output | None = None,
    output_every: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: int | None = None,
    check_every: int = 1,
    progress: bool = True,
) -> Clock:
    """Calls `step(n)` for n from 0 until `steps` steps are done.

    Args:
        state: A dict or a dataclass of every field that one step hands to the next.
        dt: The seconds of model time in a step.
        output: Gets the first state, the last, and one each `output_every` steps.
        checkpoint: A path, saved to at the start, at the end and each
            `checkpoint_every` steps. If it exists, the run continues from it.
        check_every: The steps between searches for NaN and infinity, which raise
            `BlowUpError`. The state is also searched before it is written anywhere.
        progress: Whether to show a bar on standard error.
    """
    intervals = dict(
        output_every=output_every,
        checkpoint_every=checkpoint_every,
        check_every=check_every,
    )
    for name, count in intervals.items():
        if count is not None and not (is_count(count) and count):
            raise hc.ArgumentError(f"{name} is an integer from 1 up, not {count!r}")
    if not is_count(steps):
        raise hc.ArgumentError(f"steps is an integer from 0 up, not {steps!r}")
    if isinstance(output, str | os.PathLike):
        raise hc.ArgumentError("output takes ocean.Output(path, fields), not a path")
    check_seconds("dt", dt)
    if not 0 < dt < math.inf:
        raise hc.ArgumentError(f"dt is a positive number of seconds, not {dt!r}")
    fields = named_fields(state)
    resumed = _resume(checkpoint, state, output, steps)
    clock = start = resumed or Clock(0, 0.0)
    # This is exactly 0 unless dt has changed, so a restart keeps the bits of time too.
    offset = start.time - start.step * float(dt)

    def due(every: int | None) -> bool:
        return clock.step in (0, steps) or bool(every and clock.step % every == 0)

    def attend() -> None:
        writes = output is not None and due(output_every)
        saves = checkpoint is not None and due(checkpoint_every)
        if writes or saves or due(check_every):
            _check_finite(fields, clock)
        # Output goes first, so that no checkpoint is ahead of it.
        if output is not None and writes:
            output.write(clock.time)
        if checkpoint is not None and saves:
            save_checkpoint(checkpoint, state, *clock)

    if resumed is None:
        attend()
    elif output is not None and not output.times:
        output.write(clock.time)
    shown = progress and is_first(comm_of(fields.values()))
    with _progress(shown, start, steps) as advance:
        for n in range(start.step, steps):
            step(n)
            clock = Clock(n + 1, offset + (n + 1) * float(dt))
            attend()
            advance(clock)
    return clock
