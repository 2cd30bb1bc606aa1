"""The record of one trace: its parameters, values and statements."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from .._errors import CompileError
from .._types import DType, Form, Layout
from .source import Location, Locator

# The statements whose detail is a scope.
NESTING = ("loop", "map")

_NO_AXES = frozenset[str]()


class Kind(Enum):
    NUMBER = auto()  # The same at every point.
    POINT = auto()  # Part of a formula, inside an `apply` or a `scan`.
    GRID = auto()  # A `!stencil.temp`.
    STATEMENT = auto()


@dataclass(eq=False)
class Parameter:
    """An argument of the compiled function, or a local field. Fields have a form."""

    name: str
    dtype: DType
    form: Form | None = None
    layout: Layout | None = None
    # An earlier parameter that is the same view, and has the same form.
    same_as: Parameter | None = None
    first_write: Location | None = None
    # For a local field, the argument whose rules it has.
    model: Parameter | None = None
    # Further attributes of the argument, as the dialect spells them.
    attributes: tuple[str, ...] = ()
    # False for a number whose value Python never sees, as under `jax.jit`.
    is_known: bool = True
    # The layout in a program that is exported, where it is not `layout`.
    exported_layout: Layout | None = None
    # Whether it was given as an array, and not as a field.
    is_bare: bool = False

    @property
    def storage(self) -> Parameter:
        return self.same_as or self


@dataclass(eq=False)
class Scope:
    """The function's body, one pass through a loop's, or a function of a solve."""

    location: Location
    nodes: list[Node] = field(default_factory=list)
    closed: bool = False
    # Equal operations from one place in the source are one node.
    known: dict[Hashable, Node] = field(default_factory=dict)

    def walk(self) -> Iterator[Node]:
        """Its nodes in order, with a loop's body before the loop."""
        for node in self.nodes:
            if node.op in NESTING:
                yield from node.detail.walk()
            yield node


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One operation. Its operands have smaller serial numbers."""

    kind: Kind
    op: str
    operands: tuple[Node, ...]
    detail: Any
    dtype: DType
    location: Location
    scope: Scope
    serial: int
    # The number of statements before it.
    epoch: int
    # The axes whose `hc.index` its formula holds.
    indices: frozenset[str]
    # The trace of a scan's function whose carry it depends on.
    sweep: object | None


class Trace:
    def __init__(self, locator: Locator, definition: Location) -> None:
        self.locator = locator
        self.parameters: list[Parameter] = []
        # The fields that `hc.zeros_like` has made, and how many of them came before
        # this point. A loop's second pass meets those of its first again.
        self.locals: list[Parameter] = []
        self.locals_met = 0
        # The constant 0 of each type, where it stands as a rule's datum.
        self.zeros: dict[DType, Parameter] = {}
        # The function's `stencil.debug`, if it has one.
        self.debug: bool | None = None
        # Its further attributes, as the dialect spells them.
        self.attributes: list[str] = []
        self.body = Scope(definition)
        self.scope = self.body
        # The bounds of each enclosing `hc.region`, by axis.
        self.regions: list[dict[str, tuple[Node, Node]]] = []
        # Set while a scan's function runs.
        self.sweep: object | None = None
        # Set during a loop's second pass, which is compared and thrown away.
        self.rehearsing = False
        # The present value of each field that has been read.
        self.loads: dict[Parameter, Node] = {}
        # The first `hc.region` that was called as a statement, without `with`.
        self.dropped_region: Location | None = None
        # What a library wants tested at each call, and where it first asked.
        self.preconditions: dict[Hashable, Location] = {}
        # What it wants to do once every statement is known.
        self.afterwards: dict[Hashable, Callable[[], None]] = {}
        # What it has worked out about this trace, and may ask again.
        self.answers: dict[Hashable, Any] = {}
        self._serial = 0
        self._epoch = 0

    @property
    def has_holes(self) -> bool:
        return any(p.form.has_holes for p in self.parameters if p.form)

    def error(self, message: str) -> CompileError:
        return CompileError(f"{self.locator.here()}: {message}")

    def add(
        self,
        kind: Kind,
        op: str,
        operands: tuple[Node, ...],
        dtype: DType,
        detail: Hashable = None,
    ) -> Node:
        """Records an operation, or finds that it is recorded already."""
        sweep, indices = None, _NO_AXES
        for operand in operands:
            if operand.sweep or operand.scope.closed:
                self.check_usable(operand)
                sweep = operand.sweep
            if operand.indices and kind is Kind.POINT and op != "lookup":
                indices |= operand.indices
        if not operands:
            if op == "index":
                indices = frozenset([str(detail)])
            elif op == "carry" and isinstance(detail, tuple):
                sweep = detail[0]
        elif op == "scan":
            sweep = None
        location, scope = self.locator.here(), self.scope
        key = op, operands, dtype, detail, location
        if node := scope.known.get(key):
            return node
        self._serial += 1
        node = Node(
            kind,
            op,
            operands,
            detail,
            dtype,
            location,
            scope,
            self._serial,
            self._epoch,
            indices,
            sweep,
        )
        scope.nodes.append(node)
        if kind is Kind.STATEMENT:
            self._epoch += 1
        elif op != "load":
            scope.known[key] = node
        return node

    def enter(self, scope: Scope) -> None:
        """Continues in `scope`, where any field may have changed."""
        self.scope = scope
        self.loads.clear()
        self._epoch += 1

    def check_usable(self, node: Node) -> None:
        if node.scope.closed:
            raise self.error(
                f"the value from {node.location} is carried out of its stencil, or "
                "out of its pass through an hc.loop or an hc.solve; only fields carry "
                'values, so store it in one (axes="" holds one number)'
            )
        if node.sweep is not None and node.sweep is not self.sweep:
            raise self.error(
                f"the value from {node.location} depends on the carry of a scan, "
                "and is used outside that scan's function; return it as a carry"
            )

    def check_in(self, scope: Scope) -> None:
        """Refuses a loop inside `scope` that did not run to its end."""
        if self.scope is not scope:
            raise CompileError(
                f"{self.scope.location}: this hc.loop is left early, by break or "
                "return; leave a compiled loop with hc.break_if(condition)"
            )

    def check_finished(self) -> None:
        self.check_in(self.body)
        if self.dropped_region:
            raise CompileError(
                f"{self.dropped_region}: this hc.region limits nothing; write "
                "`with hc.region(...):` and indent the stores under it"
            )


active: ContextVar[Trace | None] = ContextVar("halocline_trace", default=None)


def current(what: str = "a traced value") -> Trace:
    trace = active.get()
    if trace is None:
        raise CompileError(f"{what} works only inside a function under @hc.stencil")
    return trace
