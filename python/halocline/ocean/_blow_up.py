"""`BlowUpError`: where a state stopped being finite, and what probably did it."""

from collections.abc import Callable, Mapping

import halocline as hc

from .. import _curved
from ._checkpoint import Clock
from ._progress import duration
from ._ranks import comm_of
from ._watch import Fault, Watch, are_finite

# A field that is this many times its first size, and than 1, has been growing.
_GROWTH = 1e6
_UNSTABLE = "an unstable step, which needs a shorter dt or more viscosity"
_INPUT = "a NaN in the forcing or other input data"
_DIVISION = "a division by zero, as in a dry cell"


class BlowUpError(hc.Error):
    """A run made a NaN or an infinity in `fields`, which was found after `step`.

    `position` has the indices of the first such point of the first of those fields,
    in the order x, y, z, n of its axes.
    """

    __module__ = "halocline.ocean"

    fields: tuple[str, ...]
    step: int
    position: tuple[int, ...]


def _place(fault: Fault, field: hc.Field) -> str:
    if not fault.indices:
        return ""
    axes, indices = ", ".join(fault.indices), map(str, fault.indices.values())
    text = f", first in {fault.name!r} at ({axes}) = ({', '.join(indices)})"
    if field.grid is None:
        return text
    units = dict(zip(field.grid.axes, field.grid.units, strict=True))
    places = {
        a: f"{a} = {field._coordinates(field.axes.index(a))[index]:g} {units[a]}"
        for a, index in fault.indices.items()
        if a in units
    }
    places |= _curved.describe_point(field, fault.indices)
    return text + f", where {', '.join(places.values())}" * bool(places)


def _causes(faults: list[Fault]) -> str:
    grown = max(faults, key=lambda each: each.good_size / max(each.first_size, 1))
    if grown.step == 0:
        return "Nothing had run yet, so check the initial state."
    if grown.good_size > _GROWTH * max(grown.first_size, 1):
        return (
            f"{grown.name!r} had grown to {grown.good_size:.3g} by step "
            f"{grown.good_step}, so the likeliest cause is {_UNSTABLE}."
        )
    if grown.good_step == grown.step - 1:
        causes = (
            f"Nothing had grown by the step before, so the likelier causes are "
            f"{_INPUT}, or {_DIVISION}; a less likely one is {_UNSTABLE}."
        )
    else:
        causes = f"The likelier causes are {_UNSTABLE}; {_INPUT}; or {_DIVISION}."
    return f"{causes} HALOCLINE_DEBUG=1 finds the statement that first stores it."


def blow_up(watch: Watch, clock: Callable[[int], Clock]) -> BlowUpError | None:
    """Collective. The error for what `watch` has found, if it has found anything."""
    if not (faults := watch.first_faults()):
        return None
    first, names = faults[0], tuple(fault.name for fault in faults)
    error = BlowUpError(
        f"{', '.join(map(repr, names))} {'are' if names[1:] else 'is'} not finite at "
        f"step {first.step} (model time {duration(clock(first.step).time)})"
        f"{_place(first, watch.fields[first.name])}. {_causes(faults)}"
    )
    error.fields, error.step = names, first.step
    error.position = tuple(first.indices.values())
    return error


def check_finite(fields: Mapping[str, hc.Field], clock: Callable[[], Clock]) -> None:
    """Collective. Raises `BlowUpError` at once if a field is not finite."""
    comm = comm_of(fields.values())
    if are_finite(fields, comm):
        return
    now, watch = clock(), Watch(comm)
    watch.look(fields, now.step)
    if error := blow_up(watch, lambda _: now):
        raise error
