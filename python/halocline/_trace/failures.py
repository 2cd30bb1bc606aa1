"""Breaks that mean a failure, which a derivative raises as an error.

A plain call shows such a failure in its fields. A derivative works on copies of those,
so its program notes the failure in local fields, and returns them after its value.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import Error
from .columns import as_number
from .derivatives import stop_gradient
from .graph import Node, Parameter, current
from .loops import break_if
from .source import Location
from .statements import Reference, statement
from .values import read, where

# Makes the error from the numbers that were noted.
Explain = Callable[..., Error]


class Failure(NamedTuple):
    location: Location
    # 1 once it has happened, and the numbers as they were the first time.
    happened: Reference
    numbers: Sequence[Reference]


def _lasting_local(like: Reference) -> Reference:
    """A field of zeros that is made before the loops that are being traced."""
    trace, model = current(), like._storage()
    local = Parameter("failure", model.dtype, model.form, model.layout)
    local.model = model.model or model
    inner, trace.scope = trace.scope, trace.body
    try:
        statement("zeros_like", (local, model))
    finally:
        trace.scope = inner
    return Reference(local, like._form, like._rule_data)


def fail_if(condition: Any, explain: Explain, like: Reference, *numbers: Any) -> None:
    """`hc.break_if(condition)`, for which a derivative raises `explain(*numbers)`.

    `like` is a field of one number, whose type can hold each of `numbers`.
    """
    trace = current()
    failures = trace.failures
    if failures is not None:
        if explain not in failures:
            happened, *kept = (_lasting_local(like) for _ in range(1 + len(numbers)))
            failures[explain] = Failure(trace.locator.here(), happened, kept)
        _, happened, noted = failures[explain]
        is_first = condition & (happened == 0)
        for field, number in zip(noted, numbers, strict=True):
            field[...] = where(is_first, stop_gradient(number), field)
        happened[...] = where(condition, 1, happened)
    break_if(condition)


def noted_numbers(failures: Mapping[Explain, Failure]) -> list[Node]:
    """What a program must return for `first_error`."""
    return [
        as_number(read(field).node)
        for failure in failures.values()
        for field in (failure.happened, *failure.numbers)
    ]


def first_error(
    kinds: Sequence[tuple[Explain, Location, int]], noted: Sequence[float]
) -> Error | None:
    """`kinds` has the count of numbers for each of a program's failures."""
    for explain, location, count in kinds:
        (happened, *numbers), noted = noted[: count + 1], noted[count + 1 :]
        if happened:
            error = explain(*numbers)
            error.args = (f"{location}: {error}",)
            return error
    return None
