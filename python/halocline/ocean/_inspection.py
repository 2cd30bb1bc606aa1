"""What an operator can learn about its operand from the operand's traced formula."""

import functools
from collections.abc import Callable, Collection
from enum import IntEnum
from typing import Any, TypeVar

from .._trace.axes import axes_of
from .._trace.graph import Kind, Node, Parameter, current
from .._trace.statements import Reference
from .._trace.values import Expression, read

_Answer = TypeVar("_Answer")
_KEEP_ZERO = ("arith.negf", "arith.extf", "arith.truncf", "shift")
_SUMS = ("arith.addf", "arith.subf", "arith.select")


class Closed(IntEnum):
    """How sure it is that a value on faces is meant to be 0 on the walls."""

    NO = 0
    # It is in proportion to a field that has `Value` rules there.
    BY_RULE = 1
    # It is in proportion to a difference across the wall.
    YES = 2


def _once(function: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """Works out each answer once in a trace, so that long traces take linear time."""

    @functools.wraps(function)
    def recall(*arguments: object) -> _Answer:
        answers: dict[Any, _Answer] = current().answers
        if (key := (function, *arguments)) not in answers:
            answers[key] = function(*arguments)
        return answers[key]

    return recall


def is_field(value: object) -> bool:
    return isinstance(value, Reference)


def is_number(value: object) -> bool:
    """Whether `value` is the same at every point."""
    return read(value).node.kind is Kind.NUMBER


def varies(value: object, axis: str) -> bool:
    """Whether `value` has `axis`."""
    return axis in axes_of(read(value).node)


def _inputs(node: Node, anywhere: bool = False) -> tuple[Node, ...]:
    moves = node.op in ("delta", "mean") or node.op == "shift" and any(node.detail)
    if node.kind is Kind.POINT and (anywhere or not moves):
        return node.operands[node.op == "arith.select" :]
    return ()


def _formula(root: Node, anywhere: bool = False) -> list[Node]:
    """The nodes that make up `root`, each after its operands."""
    waiting, seen = [root], set()
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += _inputs(node, anywhere)
    return sorted(seen, key=lambda node: node.serial)


def fields_in(value: object, *, anywhere: bool = False) -> list[Parameter]:
    """The fields whose values at a point, or `anywhere`, make up `value` there."""
    return [x.detail for x in _formula(read(value).node, anywhere) if x.op == "load"]


def new_fields_in(value: object, seen: set[Node]) -> list[Parameter]:
    """As `fields_in` with `anywhere`, but it passes over and adds to `seen` nodes."""
    waiting, found = [read(value).node], []
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += node.operands if node.kind is not Kind.NUMBER else ()
            found += [node.detail] * (node.op == "load")
    return found


def _closed(node: Node, axis: str, inputs: list[Closed]) -> Closed:
    if node.op == "load":
        form = node.detail.form
        along = zip(form.axes, form.at, form.rules, strict=True)
        ruled = any(
            (own, at, low) == (axis, "f", "value") and high in ("value", "fold_f")
            for own, at, (low, high) in along
        )
        return Closed.BY_RULE if ruled else Closed.NO
    if node.op == "delta" and node.detail == axis:
        return Closed.YES
    if node.op == "constant" and node.detail.value == 0:
        return Closed.YES
    if inputs and node.op == "arith.mulf":
        return max(inputs)
    if inputs and node.op in _SUMS:
        return min(inputs)
    return inputs[0] if inputs and node.op in (*_KEEP_ZERO, "arith.divf") else Closed.NO


@_once
def fields_in_flux(root: Node, axis: str) -> dict[Parameter, Closed]:
    """The fields in a flux across `axis`, with how closed their multipliers are."""
    nodes = _formula(root)
    own: dict[Node, Closed] = {}
    for node in nodes:
        own[node] = _closed(node, axis, [own[x] for x in _inputs(node)])
    multiplier = {root: Closed.NO}
    for node in reversed(nodes):
        for i, operand in enumerate(_inputs(node)):
            here = multiplier[node]
            if node.op == "arith.mulf":
                here = max(here, own[node.operands[1 - i]])
            elif node.op == "arith.divf" and i == 1:
                here = Closed.YES
            multiplier[operand] = min(here, multiplier.get(operand, here))
    fields: dict[Parameter, Closed] = {}
    for node in nodes:
        if node.op == "load":
            here = multiplier[node]
            fields[node.detail] = min(here, fields.get(node.detail, here))
    return fields


def differenced_in(flux: object, axis: str) -> list[Expression]:
    """The values whose differences along `axis` make up `flux`."""
    nodes = _formula(read(flux).node)
    deltas = [x for x in nodes if x.op == "delta" and x.detail == axis]
    return [Expression(x.operands[0]) for x in deltas]


def _factors(product: Node) -> set[Node]:
    waiting, seen = [product], set()
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            if node.op in ("arith.mulf", "arith.select", *_KEEP_ZERO):
                waiting += _inputs(node)
    return seen


@_once
def _stores() -> dict[Parameter | Node, list[Node]]:
    """The values that are stored, by their field and by each of their factors."""
    values: dict[Parameter | Node, list[Node]] = {}
    for node in current().body.walk():
        if node.op == "store":
            for key in (node.detail[0], *_factors(node.operands[0])):
                values.setdefault(key, []).append(node.operands[0])
    return values


def stored_multiples(factor: Node) -> list[Node]:
    """The multiples of `factor` that a finished trace stores."""
    return _stores().get(factor, [])


def open_fields(flux: Node, axis: str) -> list[Parameter]:
    """The fields in a flux across `axis` whose multipliers may not be 0 on walls."""
    return [x for x, by in fields_in_flux(flux, axis).items() if by is not Closed.YES]


@_once
def open_sources(field: Parameter, axis: str) -> list[Parameter]:
    """The `open_fields` of all that a finished trace stores in `field`."""
    values = _stores().get(field, [])
    return list({x: None for value in values for x in open_fields(value, axis)})


def rule_datum(field: Any, name: str) -> Any:
    """A number or a field of one of the field's rules, such as "z_high_value"."""
    for datum in field._rule_data if is_field(field) else ():
        if datum.name.endswith("." + name):
            if datum.form:
                return Reference(datum, datum.form, ())[0]
            node = current().add(Kind.NUMBER, "argument", (), datum.dtype, datum)
            return Expression(node)
    return None


def maps_in(value: object) -> set[Parameter]:
    """The fields with the axes x and y that `value` is computed from."""
    return {
        field.storage
        for field in fields_in(value, anywhere=True)
        if field.form and {"x", "y"} <= set(field.form.axes)
    }


def degree(value: object, fields: Collection[Any]) -> int:
    """The power of `fields` in `value`: 1 in their product with another value."""
    storage = {field._storage() for field in fields}

    def of(node: Node, levels: int) -> int:
        if node.op == "load":
            return int(node.detail in storage)
        if node.kind is not Kind.POINT or levels == 0:
            return 0
        if node.op == "arith.select":
            branches = [x for x in node.operands[1:] if x.op != "constant"]
            return max((of(x, levels - 1) for x in branches), default=0)
        powers = [of(operand, levels - 1) for operand in node.operands]
        if node.op == "arith.divf":
            return powers[0] - powers[1]
        return sum(powers) if node.op == "arith.mulf" else max(powers, default=0)

    return of(read(value).node, 12)
