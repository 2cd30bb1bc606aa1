"""What an operator can learn about its operand from the operand's traced formula."""

from collections.abc import Collection
from typing import Any

from .._trace.graph import Kind, Node, Parameter, current
from .._trace.statements import Reference
from .._trace.values import Expression, read


def is_field(value: object) -> bool:
    return isinstance(value, Reference)


def is_number(value: object) -> bool:
    """Whether `value` is the same at every point."""
    return read(value).node.kind is Kind.NUMBER


def fields_in(value: object, *, anywhere: bool = False) -> list[Parameter]:
    """The fields whose values at a point, or `anywhere`, make up `value` there."""
    waiting, seen = [read(value).node], {}
    while waiting:
        node = waiting.pop()
        if node in seen:
            continue
        seen[node] = node.op == "load"
        moves = node.op in ("delta", "mean") or node.op == "shift" and any(node.detail)
        if node.kind is Kind.POINT and (anywhere or not moves):
            waiting += node.operands[node.op == "arith.select" :]
    return [node.detail for node, loads in seen.items() if loads]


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
