"""Traces `hc.loop`, and refuses a Python value that it would have to carry."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from .._errors import CompileError
from .._types import I64
from .graph import Kind, Node, Scope, Trace, current
from .statements import Reference, bound, statement
from .values import Expression

_REMEDY = (
    "only fields carry values between passes, so compute it from the loop's "
    "counter, keep it in a field, or exchange fields with hc.swap"
)


def loop(count: Any) -> Iterator[Any]:
    """A loop inside the compiled program: `for n in hc.loop(count)`.

    Python runs the body twice while tracing, to prove that all passes are alike.
    """
    trace = current("hc.loop")
    return _passes(trace, bound(count, None, "a loop's count"), sys._getframe(1))


def _passes(trace: Trace, count: Node, caller: FrameType) -> Iterator[Expression]:
    outer, location, rehearsing = trace.scope, trace.locator.here(), trace.rehearsing
    passes: list[Scope] = []
    variables = []
    # A loop inside a second pass was checked in the first; checking it again
    # would double the work at every depth.
    for second in (False,) if rehearsing else (False, True):
        scope = Scope(location)
        trace.enter(scope)
        trace.rehearsing = rehearsing or second
        yield Expression(trace.add(Kind.NUMBER, "counter", (), I64), weak=True)
        trace.check_in(scope)
        scope.closed = True
        passes.append(scope)
        variables.append(_plain_variables(caller))
    trace.rehearsing = rehearsing
    trace.enter(outer)

    for name, value in variables[0].items():
        if variables[-1].get(name, value) != value:
            raise CompileError(
                f"{location}: the Python variable {name!r} changes from one pass of "
                f"this hc.loop to the next; {_REMEDY}"
            )
    if not rehearsing and (changed := _first_difference(passes[0], passes[1], {})):
        raise CompileError(
            f"{changed.location}: this differs from one pass of the hc.loop at "
            f"{location} to the next, through a Python value; {_REMEDY}"
        )
    statement("loop", passes[0], count)


def _plain_variables(frame: FrameType) -> dict[str, object]:
    """The frame's numbers and fields, in a form that can be compared."""
    return {
        name: id(value) if isinstance(value, Reference) else repr(value)
        for name, value in frame.f_locals.items()
        if isinstance(value, int | float | np.number | np.bool | Reference)
    }


def _first_difference(a: Scope, b: Scope, twins: dict[Node, Node]) -> Node | None:
    for first, second in zip(a.nodes, b.nodes, strict=False):
        operands = [twins.get(operand, operand) for operand in first.operands]
        if (first.op, first.dtype) != (second.op, second.dtype):
            return second
        if operands != list(second.operands):
            return second
        if first.op == "loop":
            if inner := _first_difference(first.detail, second.detail, twins):
                return inner
        elif first.detail != second.detail and first.op != "carry":
            return second
        twins[first] = second
    surplus = a.nodes[len(b.nodes) :] + b.nodes[len(a.nodes) :]
    return surplus[0] if surplus else None
