"""Lists the Python values that a trace may have read, for later calls to compare.

The search starts from the function and its static arguments. It follows the globals,
cells and defaults of the functions that ran, the attributes whose names are in their
code, and the elements of containers and arrays. It calls no property or method.
"""

import functools
import gc
import inspect
import operator
import os
import sys
import types
import weakref
from collections import OrderedDict, deque
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterator,
    Mapping,
    MappingView,
    Sequence,
    Set,
)
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .. import _trees
from .bytecode import LENGTH, WHOLE, Names, names_in
from .owners import Owner, owner_of, package_of

_MISSING = object()
_EVERYTHING = frozenset([WHOLE])
_PLAIN = (bool, int, float, complex, str, bytes, type(None), types.CodeType)
# With one of these, code can read an attribute that it does not name.
_REFLECTION = frozenset(
    "getattr hasattr vars dir eval attrgetter __dict__ asdict astuple".split()
)


class Reading(NamedTuple):
    """A trace holds while `reader(*arguments)` gives `value`."""

    reader: Callable[..., Any]
    # None stands for the arguments of the stencil's call.
    arguments: tuple[Any, ...] | None
    value: object
    # How the user would write the value.
    label: str
    # Otherwise it belongs to an argument.
    is_captured: bool


def _is_code(value: object) -> bool:
    kind = type(value)
    return (
        issubclass(kind, type | types.ModuleType | types.BuiltinFunctionType)
        or hasattr(kind, "__get__")
        or kind is np.ufunc
    )


def _is_writable_buffer(value: Any) -> bool:
    try:
        with memoryview(value) as view:
            return not view.readonly or type(value) is np.void
    except (BufferError, TypeError, ValueError):
        return False


def _has_entries(value: Any, keys: Set[Hashable]) -> bool:
    """Whether the keys pick single entries, which can be watched without the rest."""
    if type(value) is list:
        return all(type(k) is int and -len(value) <= k < len(value) for k in keys)
    return type(value) is dict and WHOLE not in keys


def _cell_contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _member(descriptor: Any, value: object) -> object:
    try:
        return descriptor.__get__(value)
    except Exception:
        return _MISSING


def _own_attributes(value: object) -> dict[str, Any] | None:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        # A `threading.local` gives its dictionary through its own lookup alone.
        is_local = any(base.__module__ == "_thread" for base in type(value).__mro__)
        found = getattr(value, "__dict__", None) if is_local else None
    return found if isinstance(found, dict) else None


def _classes(kind: type) -> list[type]:
    """Those among a class and its bases whose attributes may matter."""
    closed = Owner.PYTHON, Owner.TRACER
    return [base for base in kind.__mro__ if owner_of(base.__module__) not in closed]


class _Search:
    """One walk over the values, with the names of the code that earlier ones met."""

    def __init__(
        self, ran: Collection[int], codes: Mapping[int, tuple[str, Names]]
    ) -> None:
        self._ran = ran
        # The module and the names of each code object, by its `id`.
        self.codes = dict(codes)
        self.attributes: dict[str, set[Hashable]] = {}
        # The packages that use reflection; all of the user's modules count as "".
        self._reflecting = set()
        for module, names in codes.values():
            for name, keys in names.attributes.items():
                self.attributes.setdefault(name, set()).update(keys)
            if not _REFLECTION.isdisjoint({*names.globals, *names.attributes}):
                is_users = owner_of(module) is Owner.USER
                self._reflecting.add("" if is_users else package_of(module))
        # Whether the code may have found an attribute to be absent.
        self._probes = any("AttributeError" in n.globals for _, n in codes.values())
        self.readings: dict[Hashable, Reading] = {}
        # Holds each value, so that its `id` stays its own.
        self._seen: dict[Hashable, object] = {}
        self._waiting: deque[tuple[object, str, Set[Hashable], bool]] = deque()
        self._is_captured = False

    def run(self, function: object, constants: Mapping[str, object]) -> None:
        for name, value in constants.items():
            self._follow(value, name)
        self._is_captured = True
        self._follow(function, getattr(function, "__name__", "function"))
        while self._waiting:
            value, label, keys, self._is_captured = self._waiting.popleft()
            if (mark := (id(value), frozenset(keys))) not in self._seen:
                self._seen[mark] = value
                self._visit(value, label, keys)

    def _follow(
        self, value: object, label: str, keys: Set[Hashable] = _EVERYTHING
    ) -> None:
        if type(value) in _PLAIN or value is _MISSING:
            return
        # What belongs to an argument goes first, and so counts as the argument's.
        add = self._waiting.append if self._is_captured else self._waiting.appendleft
        add((value, label, keys, self._is_captured))

    def _read(self, label: str, reader: Callable[..., Any], *arguments: Any) -> Any:
        value = reader(*arguments)
        parts = getattr(reader, "__self__", None), *arguments
        self.readings.setdefault(
            (reader.__name__, *map(id, parts)),
            Reading(reader, arguments, value, label, self._is_captured),
        )
        return value

    def _entry(
        self,
        table: Any,
        key: Hashable,
        label: str,
        keys: Set[Hashable] = _EVERYTHING,
        owner: Owner = Owner.USER,
    ) -> None:
        get: Any = dict.get if isinstance(table, dict) else types.MappingProxyType.get
        value = get(table, key, _MISSING)
        if owner is Owner.USER or not _is_code(value):
            self._read(label, get, table, key, _MISSING)
        self._follow(value, label, keys)

    def _is_open(self, module: object) -> bool:
        """Whether reflection may read any attribute of a module's objects."""
        if owner_of(module) is Owner.PACKAGE:
            return package_of(module) in self._reflecting
        return "" in self._reflecting

    def _visit(self, value: Any, label: str, keys: Set[Hashable]) -> None:
        kind = type(value)
        owner = owner_of(kind.__module__)
        if issubclass(kind, type):
            self._visit_class(value, label)
            self._visit_class(kind, label)
        elif issubclass(kind, types.ModuleType):
            owner = owner_of(value.__name__)
            opens = owner is Owner.USER and self._is_open(value.__name__)
            self._visit_table(vars(value), label, opens, owner)
        elif kind is types.FunctionType:
            self._visit_function(value, label)
            self._visit_table(vars(value), label, False)
            self._follow(vars(value).get("__wrapped__"), label)
        elif kind in weakref.ProxyTypes or kind is weakref.ref:
            self._follow(_referent(value), label)
        elif kind is operator.attrgetter:
            self.codes[id(value)] = "__main__", Names({"getattr": set()}, {}, {}, set())
        elif (
            issubclass(kind, functools.partial | property)
            or (owner is Owner.PYTHON and callable(value))
            or (owner in (Owner.PYTHON, Owner.PACKAGE) and hasattr(kind, "__get__"))
        ):
            # Methods, partial functions, properties and caches wrap other values.
            for part in gc.get_referents(value):
                if not isinstance(part, types.ModuleType):
                    self._follow(part, label)
        elif owner is Owner.TRACER:
            self._visit_ours(value, label)
        else:
            self._visit_elements(value, label, keys)
            self._visit_instance(value, label)

    def _visit_ours(self, value: Any, label: str) -> None:
        """A stencil, a grid or a field, whose insides are not for the user."""
        own = _own_attributes(value) or {}
        self._follow(own.get("_function"), label)
        if not self.attributes.keys().isdisjoint(("array", "interior", "numpy")):
            self._follow(own.get("_memory"), label)
        for name in self.attributes.keys() & {"attrs", "boundary"}:
            self._entry(own, "_" + name, f"{label}.{name}")

    def _visit_table(
        self, table: Any, label: str, opens: bool, owner: Owner = Owner.USER
    ) -> None:
        """Watches the attributes that are named, and with `opens` all other data."""
        for name, value in list(table.items()):
            if name in self.attributes:
                keys = _EVERYTHING if opens else self.attributes[name]
                self._entry(table, name, f"{label}.{name}", keys, owner)
            elif opens and not str(name).startswith("__") and not _is_code(value):
                self._entry(table, name, f"{label}.{name}")
        if opens or (self._probes and owner is Owner.USER):
            self._read(label, len, table)

    def _visit_instance(self, value: object, label: str) -> None:
        kind = type(value)
        # The methods of Python's own containers read attributes of their own.
        opens = self._is_open(kind.__module__) or any(
            issubclass(base, Mapping | Sequence | Set)
            and owner_of(base.__module__) is Owner.PYTHON
            and "__init__" in vars(base)
            for base in kind.__mro__
        )
        self._visit_class(kind, label)
        if owner_of(kind.__module__) is Owner.USER:
            self._read(label, type, value)
        if kind is not np.ndarray:
            self._visit_members(value, label)
        if (attributes := _own_attributes(value)) is None:
            return
        self._read(label, getattr, value, "__dict__")
        self._visit_table(attributes, label, opens)
        self._follow(attributes.get("__wrapped__"), label)
        # An attribute that is set later would hide the class's.
        for base in _classes(kind):
            is_users = owner_of(base.__module__) is Owner.USER
            for name in self.attributes.keys() & vars(base).keys():
                if is_users or not _is_code(vars(base)[name]):
                    self._entry(attributes, name, f"{label}.{name}")

    def _visit_class(self, kind: type, label: str) -> None:
        if (kind, "visited") in self._seen:
            return
        self._seen[kind, "visited"] = kind
        passed: list[Any] = []
        for base in _classes(kind):
            table: Any = self._seen.setdefault((base, "table"), vars(base))
            owner = owner_of(base.__module__)
            opens = owner is Owner.USER and self._is_open(base.__module__)
            self._visit_table(table, label, opens, owner)
            for name, member in list(table.items()):
                # Python calls special methods without naming them.
                is_wrapped = type(member) in (classmethod, staticmethod)
                method = member.__func__ if is_wrapped else member
                if (
                    type(method) is types.FunctionType
                    and id(method.__code__) in self._ran
                ):
                    self._entry(table, name, f"{label}.{name}", owner=owner)
                if name in self.attributes:
                    for subclass in passed:
                        self._entry(subclass, name, f"{label}.{name}")
            if owner is Owner.USER:
                passed.append(table)

    def _visit_members(self, value: object, label: str) -> None:
        """Slots, and what an extension's object holds."""
        for base in type(value).__mro__:
            opens = owner_of(base.__module__) is not Owner.PYTHON and self._is_open(
                base.__module__
            )
            for name, member in list(vars(base).items()):
                is_slot = inspect.ismemberdescriptor(member)
                is_read = name in self.attributes or (opens and is_slot)
                if not is_read or name.startswith("__"):
                    continue
                if not is_slot and not inspect.isgetsetdescriptor(member):
                    continue
                found, again = _member(member, value), _member(member, value)
                # What is made anew at each access would always seem to have changed.
                if found is again or (type(found) in _PLAIN and found == again):
                    self._read(f"{label}.{name}", _member, member, value)
                    self._follow(found, f"{label}.{name}")

    def _visit_elements(self, value: Any, label: str, keys: Set[Hashable]) -> None:
        kind = type(value)
        if kind is types.MappingProxyType:
            self._follow(gc.get_referents(value)[0], label, keys)
        elif issubclass(kind, MappingView):
            for part in gc.get_referents(value):
                self._follow(part, label)
        elif kind is ContextVar:
            self._follow(self._read(label, value.get, _MISSING), label)
        elif issubclass(kind, np.ndarray):
            self._visit_array(value, label, keys - {LENGTH})
        elif _has_entries(value, keys - {LENGTH}):
            for key in keys:
                if key is LENGTH:
                    self._read(label, len, value)
                elif kind is dict:
                    self._entry(value, key, f"{label}[{key!r}]")
                else:
                    entry = f"{label}[{key}]"
                    self._follow(self._read(entry, operator.getitem, value, key), entry)
        elif issubclass(kind, dict):
            for key, part in list(dict.items(value)):
                if type(part) not in _PLAIN:
                    shown = repr(key) if type(key) in _PLAIN else "..."
                    self._follow(part, f"{label}[{shown}]")
            ordered: Any = OrderedDict if issubclass(kind, OrderedDict) else dict
            self._read(label, tuple, ordered.keys(value))
            self._read(label, tuple, dict.values(value))
        elif keys and issubclass(kind, list | tuple | set | frozenset | deque):
            is_fixed = issubclass(kind, tuple | frozenset)
            parts = value if is_fixed else self._read(label, tuple, value)
            for position, part in enumerate(parts):
                if type(part) not in _PLAIN:
                    self._follow(part, f"{label}[{position}]")
        elif keys and _is_writable_buffer(value):
            self._read(label, bytes, value)

    def _visit_array(self, array: Any, label: str, keys: Set[Hashable]) -> None:
        plain = np.ndarray.view(array, np.ndarray)
        self._read(label, getattr, array, "shape")
        for key in [WHOLE] if WHOLE in keys else keys:
            index: Any = (*key, ...) if isinstance(key, tuple) else (key, ...)
            try:
                part = plain if key is WHOLE else plain[index]
            except (IndexError, ValueError):
                part = plain
            # An index that is not basic gives a copy, which would never change.
            part = part if np.may_share_memory(part, plain) else plain
            part = part.T if part.flags.f_contiguous else part
            if part.flags.c_contiguous:
                # This compares in place, and copying would take ten times as long.
                self._read(label, bytearray.__eq__, bytearray(part.tobytes()), part)
            else:
                self._read(label, np.ndarray.tobytes, part)
            for element in part.flat if part.dtype == object else ():
                self._follow(element, label)
        if np.ma.isMaskedArray(array):
            self._entry(vars(array), "_mask", label)

    def _visit_function(self, function: types.FunctionType, label: str) -> None:
        code, table = function.__code__, function.__globals__
        module = table.get("__name__", "")
        owner = owner_of(module)
        if id(code) not in self._ran or owner is Owner.TRACER:
            return
        is_captured, self._is_captured = self._is_captured, True
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if owner is Owner.USER:
            self._read(f"the code of {label}", getattr, function, "__code__")
        for name in ("__defaults__", "__kwdefaults__"):
            if owner is Owner.USER and getattr(function, name):
                default = f"a default of {label}"
                self._follow(self._read(default, getattr, function, name), default)
        if function is os.getenv:
            self._follow(os.environ, "os.environ")
        elif owner is Owner.PYTHON:
            for cell in cells.values():
                self._follow(_cell_contents(cell), label)
        else:
            for names in self._note(code, module):
                self._visit_scope(names, table, cells, owner)
        self._is_captured = is_captured

    def _note(self, code: types.CodeType, module: str) -> Iterator[Names]:
        """The names in `code`, and in those of its inner functions that ran."""
        if id(code) not in self.codes:
            self.codes[id(code)] = module, names_in(code)
        yield self.codes[id(code)][1]
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType) and id(inner) in self._ran:
                yield from self._note(inner, module)

    def _visit_scope(
        self,
        names: Names,
        table: dict[str, Any],
        cells: dict[str, types.CellType],
        owner: Owner,
    ) -> None:
        read = dict(names.globals)
        if owner is Owner.USER and ("globals" in read or "eval" in read):
            for name, value in list(table.items()):
                if name in names.attributes or type(value) in (bool, int, float):
                    read[name] = {WHOLE}
        for name in filter(table.__contains__, read):
            if owner is Owner.OCEAN:
                self._follow(table[name] if _is_code(table[name]) else None, name)
            else:
                self._entry(table, name, name, read[name], owner)
        for name in names.variables.keys() & cells.keys():
            if (value := _cell_contents(cells[name])) is not _MISSING:
                if owner is not Owner.OCEAN:
                    self._read(name, getattr, cells[name], "cell_contents")
                self._follow(value, name, names.variables[name])
        for name in names.imports:
            package = table.get("__package__")
            for module in (name, package_of(name), f"{package}.{name}".rstrip(".")):
                self._follow(sys.modules.get(module), module)


def _referent(reference: Any) -> object:
    try:
        is_proxy = type(reference) in weakref.ProxyTypes
        return reference.__repr__.__self__ if is_proxy else reference()
    except (AttributeError, ReferenceError):
        return None


def _hidden(value: object, names: Collection[str]) -> Iterator[object]:
    """The attributes of a static argument that do not count towards its signature."""
    own = _own_attributes(value) or {}
    if parts := _trees.split(value):
        yield from (own[name] for name in _trees.undeclared(value) if name in names)
        for part in parts[1]:
            yield from _hidden(part, names)
    elif type(value) not in _PLAIN and type(value).__eq__ is not object.__eq__:
        for name in names:
            member = getattr(type(value), name, None)
            if name in own or inspect.ismemberdescriptor(member):
                yield getattr(value, name, _MISSING)


def _read_hidden(
    positions: Sequence[int], names: Collection[str], *arguments: Any
) -> tuple[object, ...]:
    return tuple(x for n in positions for x in _hidden(arguments[n].value, names))


def readings(
    function: object,
    constants: Mapping[str, object],
    ran: Collection[int],
    static: Mapping[int, object],
) -> list[Reading]:
    """What a trace may have read, with the readings of its arguments first.

    Args:
        constants: By name, what the arguments hold besides fields and numbers.
        ran: The `id` of each code object that ran.
        static: The static arguments, by position.
    """
    codes: dict[int, tuple[str, Names]] = {}
    while True:
        search = _Search(ran, codes)
        search.run(function, constants)
        if len(search.codes) == len(codes):
            break
        codes = search.codes
    found = list(search.readings.values())
    # Another object may equal the one that was traced, and still differ from it.
    names = dict.fromkeys(search.attributes)
    hidden = {n: tuple(_hidden(value, names)) for n, value in static.items()}
    if positions := [n for n in hidden if hidden[n]]:
        reader = functools.partial(_read_hidden, positions, names)
        value = tuple(x for n in positions for x in hidden[n])
        found.append(Reading(reader, None, value, "a static argument", False))
    return sorted(found, key=lambda reading: reading.is_captured)


def defaults_of(function: object) -> tuple[Reading, ...]:
    """The readings that change along with the defaults of a function."""
    if not isinstance(function, types.FunctionType):
        return ()
    readers: list[tuple[Any, ...]] = [(getattr, function, "__defaults__")]
    if keywords := function.__kwdefaults__:
        readers += [(getattr, function, "__kwdefaults__"), (tuple, keywords.values())]
    return tuple(
        Reading(reader, tuple(given), reader(*given), "a default", False)
        for reader, *given in readers
    )
