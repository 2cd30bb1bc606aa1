"""What a trace says about derivatives: where they stop, and which are wanted."""

from collections.abc import Sequence
from typing import Any

from .._types import I64, Form, Layout
from .graph import Node, Parameter, Trace, active
from .scalars import instruction
from .values import Expression, Pending, Value, read

# A field of one number, which holds the gradient by a number.
_ONE_NUMBER = Form("", "", (), ())


def stop_gradient(e: Any) -> Any:
    """`e`, with no derivative.

    So `cheap + stop_gradient(exact - cheap)` has the value of `exact`, to rounding,
    and the derivative of `cheap`.
    """
    if active.get() is None or isinstance(e, Pending | int | float):
        return e
    value = read(e)
    if not isinstance(e, Value):
        return e
    if value.dtype.kind != "f" or value.node.op == "constant":
        return value
    return Expression(instruction("stencil.stop_gradient", value.node), value.weak)


def _add_partner(
    trace: Trace, position: int, layout: Layout | None, role: str, *attributes: str
) -> None:
    primal = trace.parameters[position]
    form = primal.form or (_ONE_NUMBER if layout else None)
    link = f"stencil.{role}_of = {trace.parameters.index(primal.storage)}"
    is_taken = any(link in each.attributes for each in trace.parameters)
    listed = () if is_taken else (link, *attributes)
    name = f"{primal.name}_{role}"
    partner = Parameter(name, primal.dtype, form, layout, attributes=listed)
    partner.exported_layout, partner.is_bare = primal.exported_layout, primal.is_bare
    trace.parameters.append(partner)


def add_cotangent(
    trace: Trace, position: int, layout: Layout, seeded: bool = False
) -> None:
    """Appends the field that ends with the gradient by the parameter at `position`.

    For a number it has no axes. If `seeded`, it starts with the cotangent of what the
    function would leave in that parameter. Of the cotangents of several names of one
    field, the program uses only the first.
    """
    _add_partner(trace, position, layout, "cotangent", *["stencil.seeded"] * seeded)


def ask_for_reverse(trace: Trace, results: Sequence[Node]) -> None:
    """Appends a seed for each float result, and then the bytes for saved states."""
    for number, result in enumerate(results):
        if result.dtype.kind == "f":
            role = (f"stencil.seed_of = {number}",)
            trace.parameters.append(
                Parameter(f"seed_{number}", result.dtype, attributes=role)
            )
    trace.parameters.append(Parameter("memory", I64, attributes=("stencil.memory",)))
    trace.attributes.append("stencil.reverse")


def add_tangent(trace: Trace, position: int, layout: Layout | None) -> None:
    """Appends the direction of the parameter at `position`. A number has no layout."""
    _add_partner(trace, position, layout, "tangent")


def ask_for_forward(trace: Trace) -> None:
    """The program is to return its results' derivatives, and write only tangents."""
    trace.attributes += "stencil.forward", "stencil.keeps_arguments"
