"""Traces `hc.loop` and its breaks, and refuses a Python value that it would carry."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from types import FrameType, SimpleNamespace
from typing import Any, cast

import numpy as np

from .. import _trees
from .._errors import FAILURES, CompileError, Error
from .._types import BOOL, F64, I64
from .columns import as_number
from .graph import NESTING, Kind, Node, Scope, Trace, current
from .statements import Reference, bound, statement
from .values import Expression, read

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


def break_if(condition: Any) -> None:
    """Leaves the innermost `hc.loop` here, if one truth value holds.

    The loop's count stays the bound on its passes. On many ranks, all leave together.
    """
    statement("break_if", None, _break_condition(condition))


def fail_if(condition: Any, kind: type[Error], message: str, *numbers: Any) -> None:
    """`hc.break_if(condition)`, at which a derivative raises an error of this `kind`.

    Its `message` has a "{}" for each of `numbers`.
    """
    text = tuple(message.split("{}"))
    FAILURES[text[0]] = kind
    values = (x.astype(F64 if x.dtype.kind == "f" else I64) for x in map(read, numbers))
    nodes = [as_number(read(value).node) for value in values]
    statement("break_if", text, _break_condition(condition), *nodes)


def _break_condition(condition: Any) -> Node:
    trace = current("hc.break_if")
    if not (trace.scope.nodes and trace.scope.nodes[0].op == "counter"):
        raise trace.error(
            "hc.break_if is outside any hc.loop; it cannot leave a Python loop, "
            "which is unrolled as the stencil is compiled"
        )
    node = read(condition).node
    if node.dtype != BOOL:
        raise trace.error(
            f"hc.break_if takes a truth value, such as a comparison, not {node.dtype}"
        )
    return as_number(node)


def _passes(trace: Trace, count: Node, caller: FrameType) -> Iterator[Expression]:
    outer, location, rehearsing = trace.scope, trace.locator.here(), trace.rehearsing
    passes: list[Scope] = []
    variables = []
    locals_met = trace.locals_met
    # A loop inside a second pass was checked in the first; checking it again
    # would double the work at every depth.
    for second in (False,) if rehearsing else (False, True):
        scope = Scope(location)
        trace.enter(scope)
        trace.rehearsing = rehearsing or second
        trace.locals_met = locals_met
        yield Expression(trace.add(Kind.NUMBER, "counter", (), I64), weak=True)
        trace.check_in(scope)
        scope.closed = True
        passes.append(scope)
        variables.append(_plain_variables(caller))
    trace.rehearsing = rehearsing
    trace.enter(outer)

    varying = [k for k, v in variables[0].items() if variables[-1].get(k, v) != v]
    changed = None if rehearsing else _first_difference(passes[0], passes[1], {})
    # A variable's own name is the best clue, and then the line that differs.
    if varying and (varying[0].isidentifier() or not changed):
        raise CompileError(
            f"{location}: the Python variable {varying[0]!r} changes from one pass of "
            f"this hc.loop to the next; {_REMEDY}"
        )
    if changed:
        raise CompileError(
            f"{changed.location}: this differs from one pass of the hc.loop at "
            f"{location} to the next, through a Python value; {_REMEDY}"
        )
    statement("loop", passes[0], count)


def _plain_variables(frame: FrameType) -> dict[str, object]:
    """What the frame's variables and containers hold that outlives a pass."""
    found: dict[str, object] = {}
    waiting, seen = deque(frame.f_locals.items()), set()
    while waiting:
        name, value = waiting.popleft()
        if isinstance(value, int | float | np.number | np.bool):
            found[name] = repr(value)
        elif isinstance(value, Reference):
            if not (value._made_by and value._made_by.scope.closed):
                found[name] = id(value)
        elif isinstance(value, Expression):
            if not value.node.scope.closed:
                found[name] = value.node
        elif id(value) not in seen:
            seen.add(id(value))
            waiting += ((_trees.label(name, value, k), v) for k, v in _parts(value))
    return found


def _parts(value: object) -> Iterable[tuple[Any, Any]]:
    """Looks only into containers where that runs none of the user's code."""
    if type(value) in (list, tuple):
        return enumerate(cast(Iterable[Any], value))
    if type(value) is dict:
        return value.items()
    if is_dataclass(type(value)) or type(value) is SimpleNamespace:
        return getattr(value, "__dict__", {}).items()
    return ()


def _first_difference(a: Scope, b: Scope, twins: dict[Node, Node]) -> Node | None:
    for first, second in zip(a.nodes, b.nodes, strict=False):
        operands = [twins.get(operand, operand) for operand in first.operands]
        if (first.op, first.dtype) != (second.op, second.dtype):
            return second
        if operands != list(second.operands):
            return second
        if first.op in NESTING:
            if inner := _first_difference(first.detail, second.detail, twins):
                return inner
        elif first.detail != second.detail and first.op != "carry":
            return second
        twins[first] = second
    surplus = a.nodes[len(b.nodes) :] + b.nodes[len(a.nodes) :]
    return surplus[0] if surplus else None
