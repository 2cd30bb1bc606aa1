"""Prints a trace as a function of the stencil dialect."""

import functools
import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .._types import BOOL, ELEMENTS, STORED, Layout
from .formulas import READS, Formulas
from .graph import Kind, Node, Parameter, Scope, Trace
from .source import Location


@dataclass(frozen=True)
class Entry:
    """A trace as a function for other languages to call."""

    trace: Trace
    results: Sequence[Node]
    name: str
    math: str
    # Whether bare arrays are marked as whole even on one rank.
    has_whole_arrays: bool = False
    # A name that it shares with other entries in Fortran.
    generic: str = ""


def _quote(text: str) -> str:
    """A string literal, in ASCII whatever the text."""
    plain = re.sub(
        rb'[^ -~]|["\\]',
        lambda match: b"\\%02X" % match[0][0],
        text.encode(errors="backslashreplace"),
    )
    return f'"{plain.decode()}"'


def _sides(pairs: Sequence[tuple[Any, Any]]) -> str:
    if len({side for pair in pairs for side in pair}) == 1:
        return str(pairs[0][0])
    return f"[{', '.join(f'{a}' if a == b else f'[{a}, {b}]' for a, b in pairs)}]"


def _field_type(parameter: Parameter, layout: Layout | None, is_batched: bool) -> str:
    form = parameter.form
    assert form and layout
    if is_batched:
        form, layout = form.with_batch(), layout.with_batch()
    rank = len(form.axes)
    parts = ["?x" * rank + STORED[parameter.dtype]]
    if not "xyz".startswith(form.axes):
        parts.append(f'axes = "{form.axes}"')
    if any(pair != (0, 0) for pair in form.halo):
        parts.append(f"halo = {_sides(form.halo)}")
    if form.at.strip("-"):
        parts.append(f'at = "{form.at}"')
    if any(pair != ("none", "none") for pair in form.rules):
        parts.append(f"boundary = {_sides(form.rules)}")
    if rank and not (layout.step == 1 and layout.order == tuple(range(rank))):
        unit = layout.order[0] if layout.step else None
        strides = ", ".join(str(layout.step) if i == unit else "?" for i in range(rank))
        order = "".join(form.axes[i] for i in layout.order)
        parts += [f"strides = [{strides}]", f'order = "{order}"']
    if layout.group is not None:
        parts.append(f'layout = "g{layout.group}"')
    return f"!stencil.field<{', '.join(parts)}>"


def _element(node: Node) -> str:
    return ELEMENTS[node.dtype]


def _instruction(node: Node, operands: list[str]) -> str:
    listed = ", ".join(operands)
    if not node.detail:
        return f"{node.op} {listed} : {_element(node)}"
    source = _element(node.operands[0])
    if node.detail == "convert":
        return f"{node.op} {listed} : {source} to {_element(node)}"
    if node.detail == "classify":
        return f"{node.op} {listed} : {source}"
    return f"{node.op} {node.detail}, {listed} : {source}"


class _Aliases:
    """The short names of types and locations, which a file's functions share."""

    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        self.locations: dict[Location, str] = {}

    def around(self, body: list[str]) -> str:
        lines = [f"{alias} = {text}" for text, alias in self.types.items()]
        lines += body
        lines += [
            f"{alias} = loc({_quote(file)}:{line}:{column})"
            for (file, line, column), alias in self.locations.items()
        ]
        return "\n".join(lines) + "\n"


class _Printer:
    def __init__(
        self,
        trace: Trace,
        results: Sequence[Node],
        aliases: _Aliases,
        batched: Container[Parameter] = (),
        entry: Entry | None = None,
    ) -> None:
        self._trace = trace
        self._entry = entry
        self._batched = batched
        self._results = results
        self._formulas = Formulas(trace.body, results)
        self._lines: list[str] = []
        self._depth = 1
        self._count = 0
        # The names of numbers, and of values on the grid.
        self._numbers: dict[Node, str] = {}
        self._temps: dict[Node, str] = {}
        self._constants: dict[str, str] = {}
        self._aliases = aliases.types
        self._types: dict[Parameter, str] = {}
        self._locations = aliases.locations
        self._arguments = {
            parameter: f"%{re.sub('[^A-Za-z]+', '_', parameter.name)}.{i}"
            for i, parameter in enumerate(trace.parameters)
        }
        for dtype, zero in trace.zeros.items():
            self._arguments[zero] = self._constant(f"0.0 : {ELEMENTS[dtype]}")

    def function(self, name: str, math: str) -> list[str]:
        arguments = ",\n".join(map(self._argument, self._trace.parameters))
        self._scope(self._trace.body)
        types = ", ".join(map(_element, self._results))
        values = ", ".join(self._numbers[node] for node in self._results)
        where = self._trace.body.location
        self._emit(f"return {values} : {types}" if values else "return", where)
        header = f"func.func @{_quote(name)}(\n{arguments})"
        if types:
            header += f" -> ({types})"
        options = {"math": "" if math == "strict" else math, "split": self._split}
        listed = [f'stencil.{k} = "{v}"' for k, v in options.items() if v]
        if self._trace.has_holes:
            listed.append("stencil.holes")
        if (debug := self._trace.debug) is not None:
            listed.append("stencil.debug" if debug else "stencil.debug = false")
        if self._entry and self._entry.generic:
            listed.append(f"stencil.generic = {_quote(self._entry.generic)}")
        if listed := listed + self._trace.attributes:
            header += f" attributes {{{', '.join(listed)}}}"
        lines = [header + " {"]
        lines += [f"  {n} = arith.constant {c}" for c, n in self._constants.items()]
        return [*lines, *self._lines, f"}} {self._locate(where)}"]

    @functools.cached_property
    def _split(self) -> str:
        return max((p.form.split for p in self._trace.parameters if p.form), default="")

    def _argument(self, parameter: Parameter) -> str:
        name = f"stencil.name = {_quote(parameter.name)}"
        attributes = ", ".join((name, *parameter.attributes))
        if (self._split and parameter.form and not parameter.form.split) or (
            self._entry and self._entry.has_whole_arrays and parameter.is_bare
        ):
            attributes += ", stencil.whole"
        if parameter.same_as:
            first = self._trace.parameters.index(parameter.same_as)
            attributes += f", stencil.same_as = {first}"
        return (
            f"    {self._arguments[parameter]}: {self._type(parameter)} "
            f"{{{attributes}}} {self._locate(self._trace.body.location)}"
        )

    def _type(self, parameter: Parameter) -> str:
        if parameter.form is None:
            return ELEMENTS[parameter.dtype]
        if parameter not in self._types:
            alias = f"!field{len(self._aliases)}"
            storage = (parameter.model or parameter).storage
            layout = (self._entry and storage.exported_layout) or parameter.layout
            text = _field_type(parameter, layout, storage in self._batched)
            self._types[parameter] = self._aliases.setdefault(text, alias)
        return self._types[parameter]

    def _locate(self, location: Location) -> str:
        if location not in self._locations:
            self._locations[location] = f"#at{len(self._locations)}"
        return f"loc({self._locations[location]})"

    def _fresh(self) -> str:
        self._count += 1
        return f"%{self._count}"

    def _emit(self, text: str, location: Location) -> None:
        self._lines.append(f"{'  ' * self._depth}{text} {self._locate(location)}")

    def _define(self, text: str, location: Location) -> str:
        self._count += 1
        name = f"%{self._count}"
        self._lines.append(
            f"{'  ' * self._depth}{name} = {text} {self._locate(location)}"
        )
        return name

    def _constant(self, text: str) -> str:
        return self._constants.setdefault(text, f"%c{len(self._constants)}")

    @contextmanager
    def _block(self, opening: str, location: Location) -> Iterator[None]:
        self._lines.append(f"{'  ' * self._depth}{opening} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self._emit("}", location)

    def _scope(self, scope: Scope) -> None:
        for node in scope.nodes:
            if node not in self._formulas.live:
                continue
            if node.kind is Kind.NUMBER:
                self._numbers[node] = self._number(node)
            elif node.kind is Kind.GRID:
                self._temps[node] = self._temp(node)
            elif node.kind is Kind.STATEMENT:
                self._statement(node)
            if node in self._formulas.applied:
                name = self._fresh()
                opening = f"{name} = stencil.apply -> {_element(node)}"
                with self._block(opening, node.location):
                    self._body(node, [node])
                self._temps[node] = name

    def _number(self, node: Node) -> str:
        if node.op == "constant":
            suffix = "" if node.dtype == BOOL else f" : {_element(node)}"
            return self._constant(node.detail + suffix)
        if node.op == "argument":
            return self._arguments[node.detail]
        if node.op == "counter":
            return self._numbers[node]
        if node.op == "checked":
            return self._check(node)
        if node.op == "outcome":
            return f"{self._numbers[node.operands[0]]}#{node.detail}"
        if node.op == "end":
            text = f"stencil.end {node.detail}"
        elif node.op == "span":
            source = node.operands[0]
            text = f"stencil.span {self._temps[source]} {node.detail}"
            text += f" : {_element(source)}"
        elif node.op == "number":
            text = f"stencil.number {self._temps[node.operands[0]]} : {_element(node)}"
        else:
            text = _instruction(node, [self._numbers[x] for x in node.operands])
        return self._define(text, node.location)

    def _check(self, node: Node) -> str:
        value, where = self._numbers[node.operands[0]], node.location
        least, most, *text = node.detail

        def in_order(low: str, high: str) -> str:
            return self._define(f"arith.cmpi sle, {low}, {high} : i64", where)

        holds = in_order(self._constant(f"{least} : i64"), value)
        if most is not None:
            below = in_order(value, self._constant(f"{most} : i64"))
            holds = self._define(f"arith.andi {holds}, {below} : i1", where)
        pieces = ", ".join(map(_quote, text))
        self._emit(f"stencil.require {holds} [{pieces}] ({value})", where)
        return value

    def _temp(self, node: Node) -> str:
        if node.op == "scan":
            return self._scan(node)
        if node.op == "load":
            field = node.detail
            text = f"stencil.load {self._arguments[field]} : {self._type(field)}"
            return self._define(text, node.location)
        source = self._temps[node.operands[0]]
        if node.op == "part":
            return f"{source}#{node.detail}"
        if node.op == "position":
            kind, axis = node.detail
            text = f"stencil.position {kind} {source} along {axis}"
            return self._define(f"{text} : {_element(node.operands[0])}", node.location)
        if node.op == "take":
            text = f"take {source} {node.detail}({self._numbers[node.operands[1]]})"
        else:
            kind, axes, in_order = node.detail
            text = f"reduce {kind} {source}"
            if axes:
                text += f" along {axes}" if in_order else f' across "{axes}"'
        return self._define(f"stencil.{text} : {_element(node)}", node.location)

    def _scan(self, node: Node) -> str:
        axis, reverse, count = node.detail
        name = self._fresh()
        carries = [self._fresh() for _ in range(count)]
        starts = ", ".join(
            f"{carry} = {self._numbers[start]} : {_element(start)}"
            if start.kind is Kind.NUMBER
            else f"{carry} = {self._temps[start]} : !stencil.temp<{_element(start)}>"
            for carry, start in zip(carries, node.operands, strict=False)
        )
        direction = f"{axis} reverse" if reverse else axis
        opening = f"{name}:{count} = stencil.scan {direction} ({starts})"
        with self._block(opening, node.location):
            for ignored in node.operands[2 * count :]:
                text = f"stencil.access {self._temps[ignored]} : {_element(ignored)}"
                self._define(text, node.location)
            self._body(node, node.operands[count : 2 * count], carries)
        return name

    def _body(
        self, root: Node, results: Sequence[Node], carries: Sequence[str] = ()
    ) -> None:
        names: dict[Node, str] = {}

        def use(node: Node, user: Node) -> str:
            if node.kind is Kind.NUMBER:
                return self._numbers[node]
            if node not in names:
                text = f"stencil.access {self._temps[node]} : {_element(node)}"
                names[node] = self._define(text, user.location)
            return names[node]

        for node in self._formulas.formula(results, root):
            if node.op == "carry":
                names[node] = carries[node.detail[1]]
            else:
                names[node] = self._define(self._point(node, use), node.location)
        values = [use(node, root) for node in results]
        types = ", ".join(map(_element, results))
        self._emit(f"stencil.yield {', '.join(values)} : {types}", root.location)

    def _point(self, node: Node, use: Callable[[Node, Node], str]) -> str:
        if node.op == "index":
            return f"stencil.index {node.detail}"
        if node.op == "lookup":
            table, *indices = node.operands
            pairs = zip(node.detail, indices, strict=True)
            places = " ".join(f"{axis}({use(index, node)})" for axis, index in pairs)
            return f"stencil.lookup {self._temps[table]} {places} : {_element(node)}"
        if node.op not in READS:
            return _instruction(node, [use(x, node) for x in node.operands])
        source = self._temps[node.operands[0]]
        if node.op == "shift":
            return f"stencil.access {source}{list(node.detail)} : {_element(node)}"
        return f"stencil.{node.op} {source} along {node.detail} : {_element(node)}"

    def _break(self, node: Node) -> None:
        text, *values = (self._numbers[x] for x in node.operands)
        if node.detail:
            text += f" fails [{', '.join(map(_quote, node.detail))}]"
        if values:
            types = ", ".join(map(_element, node.operands[1:]))
            text += f"({', '.join(values)} : {types})"
        self._emit(f"stencil.break_if {text}", node.location)

    def _statement(self, node: Node) -> None:
        if node.op == "loop":
            self._loop(node)
            return
        if node.op == "break_if":
            self._break(node)
            return
        if node.op in ("map", "receive", "image"):
            # These are printed with their solve.
            return
        if node.op == "solve":
            self._solve(node)
            return
        field, rest = node.detail
        if node.op == "zeros_like":
            self._arguments[field] = self._define(
                f"stencil.zeros_like {self._arguments[rest]} "
                f"{{label = {_quote(field.name)}}} : {self._type(rest)}",
                node.location,
            )
            return
        target = self._arguments[field]
        if node.op == "store":
            text = f"{self._temps[node.operands[0]]} to {target}"
            bounds = (self._numbers[x] for x in node.operands[1:])
            text += "".join(f" {axis}({next(bounds)}, {next(bounds)})" for axis in rest)
        elif node.op == "swap":
            text = f"{target}, {self._arguments[rest]}"
        else:
            text = self._with_data(field, rest)
        self._emit(f"stencil.{node.op} {text} : {self._type(field)}", node.location)

    def _with_data(self, field: Parameter, data: Sequence[Parameter]) -> str:
        target = self._arguments[field]
        names = ", ".join(self._arguments[datum] for datum in data)
        types = ", ".join(map(self._type, data))
        return f"{target} ({names} : {types})" if data else target

    def _solve(self, node: Node) -> None:
        field, data = node.detail
        b, tolerance, limit, *maps = node.operands
        name = self._numbers[node] = self._fresh()
        indent = "  " * self._depth
        self._lines.append(
            f"{indent}{name}:2 = stencil.solve {self._with_data(field, data)} for "
            f"{self._temps[b]} tolerance {self._numbers[tolerance]} limit "
            f"{self._numbers[limit]} : {self._type(field)}"
        )
        for role, each in zip(("operator", "preconditioner"), maps, strict=False):
            first, *_, last = each.detail.nodes
            argument = self._arguments[first.detail] = self._fresh()
            self._lines.append(f"{indent}{role} {{")
            self._lines.append(f"{indent}^bb0({argument}: {self._type(field)}):")
            self._depth += 1
            self._scope(each.detail)
            image = self._temps[last.operands[0]]
            self._emit(
                f"stencil.image {image} : {ELEMENTS[field.dtype]}", last.location
            )
            self._depth -= 1
            self._lines.append(f"{indent}}}")
        self._lines[-1] += f" {self._locate(node.location)}"

    def _loop(self, node: Node) -> None:
        body: Scope = node.detail
        counter = self._numbers[body.nodes[0]] = self._fresh()
        zero, one = self._constant("0 : i64"), self._constant("1 : i64")
        count = self._numbers[node.operands[0]]
        opening = f"scf.for {counter} = {zero} to {count} step {one} : i64"
        with self._block(opening, body.location):
            self._scope(body)


def print_function(
    trace: Trace,
    results: Sequence[Node],
    name: str,
    math: str,
    batched: Container[Parameter] = (),
) -> str:
    """The fields in `batched` gain a batch, and so do the local ones like them."""
    aliases = _Aliases()
    printer = _Printer(trace, results, aliases, batched)
    return aliases.around(printer.function(name, math))


def print_entries(entries: Sequence[Entry], library: str = "") -> str:
    """A program for callers whose arrays are not those that were traced."""
    aliases, lines = _Aliases(), []
    for entry in entries:
        printer = _Printer(entry.trace, entry.results, aliases, entry=entry)
        lines += printer.function(entry.name, entry.math)
    if library:
        opening = f"module attributes {{stencil.library = {_quote(library)}}} {{"
        lines = [opening, *lines, "}"]
    return aliases.around(lines)
