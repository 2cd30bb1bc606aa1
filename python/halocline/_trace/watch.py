"""Lists the Python values that a trace may have read, for later calls to compare.

The search starts from the function and its static arguments. It follows the globals,
cells and defaults of the functions that ran, the attributes whose names are in their
code, and the elements of containers and arrays. It runs none of the user's code.
"""

import functools
import gc
import inspect
import sys
import types
from collections import deque
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterator,
    Mapping,
    Sequence,
    Set,
)
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .. import _trees
from .bytecode import WHOLE, Names, names_in

_MISSING = object()
_EVERYTHING = frozenset([WHOLE])
_PLAIN = (bool, int, float, complex, str, bytes, type(None), types.CodeType)
# With one of these, code can read an attribute that it does not name.
_REFLECTION = frozenset(
    "getattr hasattr vars dir globals eval __dict__ asdict astuple replace copy "
    "deepcopy".split()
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


def _package(name: object) -> str:
    return str(name).partition(".")[0]


def _is_library(module: object) -> bool:
    """Whether a module is Python's own or NumPy, whose globals are no settings."""
    if _package(module) == "numpy":
        return True
    # A user's file may have the name of a standard module that it hides.
    file = getattr(sys.modules.get(str(module)), "__file__", None)
    return _package(module) in sys.stdlib_module_names and (
        file is None or file.startswith(sys.base_prefix)
    )


def _is_ours(module: object) -> bool:
    """The ocean library is left out, since it holds and reads the user's values."""
    return _package(module) == "halocline" and "ocean" not in str(module)


def _cell_contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _own_attributes(value: object) -> dict[str, Any] | None:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        # A `threading.local` gives its dictionary through its own lookup alone.
        is_local = any(base.__module__ == "_thread" for base in type(value).__mro__)
        found = getattr(value, "__dict__", None) if is_local else None
    return found if isinstance(found, dict) else None


class _Search:
    """One walk over the values. A later one knows the names that this one met."""

    def __init__(self, ran: Collection[int], earlier: "_Search | None") -> None:
        self._ran = ran
        self.codes: dict[int, Names] = {}
        self.attributes: dict[str, set[Hashable]] = {}
        self._reflects = False
        for names in earlier.codes.values() if earlier else ():
            for name, keys in names.attributes.items():
                self.attributes.setdefault(name, set()).update(keys)
            self._reflects |= not _REFLECTION.isdisjoint(
                {*names.globals, *names.attributes}
            )
        self.readings: dict[Hashable, Reading] = {}
        # Holds each value, so that its `id` stays its own.
        self._seen: dict[Hashable, object] = {}
        self._waiting: deque[tuple[object, str, Set[Hashable], bool]] = deque()
        self._is_captured = False

    def run(self, function: object, constants: Mapping[str, object]) -> None:
        for name, value in constants.items():
            self._follow(value, name)
        self._follow(function, getattr(function, "__name__", "it"), is_captured=True)
        while self._waiting:
            value, label, keys, self._is_captured = self._waiting.popleft()
            if (mark := (id(value), frozenset(keys))) not in self._seen:
                self._seen[mark] = value
                self._visit(value, label, keys)

    def _follow(
        self,
        value: object,
        label: str,
        keys: Set[Hashable] = _EVERYTHING,
        is_captured: bool = False,
    ) -> None:
        if type(value) in _PLAIN or value is _MISSING:
            return
        # What belongs to an argument goes first, and so counts as the argument's.
        if is_captured or self._is_captured:
            self._waiting.append((value, label, keys, True))
        else:
            self._waiting.appendleft((value, label, keys, False))

    def _read(self, label: str, reader: Callable[..., Any], *arguments: Any) -> Any:
        value = reader(*arguments)
        self.readings.setdefault(
            (
                id(getattr(reader, "__self__", None)),
                reader.__name__,
                *map(id, arguments),
            ),
            Reading(reader, arguments, value, label, self._is_captured),
        )
        return value

    def _entry(
        self, table: Any, key: Hashable, label: str, keys: Set[Hashable] = _EVERYTHING
    ) -> None:
        get = dict.get if isinstance(table, dict) else types.MappingProxyType.get
        self._follow(self._read(label, get, table, key, _MISSING), label, keys)

    def _visit(self, value: Any, label: str, keys: Set[Hashable]) -> None:
        kind = type(value)
        if issubclass(kind, type):
            return self._visit_class(value, label)
        if issubclass(kind, types.ModuleType):
            is_ours = _package(value.__name__) == "halocline"
            opens = self._reflects and not (is_ours or _is_library(value.__name__))
            return self._visit_table(vars(value), label, opens)
        is_library = _is_library(kind.__module__)
        attributes = _own_attributes(value)
        if kind is types.FunctionType:
            self._visit_function(value, label)
        elif issubclass(kind, functools.partial | property) or (
            is_library and (callable(value) or hasattr(kind, "__get__"))
        ):
            # Methods, partial functions, properties and caches wrap other values.
            for part in gc.get_referents(value):
                if not isinstance(part, types.ModuleType):
                    self._follow(part, label)
        elif _is_ours(kind.__module__):
            return self._visit_ours(value, label)
        else:
            self._visit_elements(value, label, keys)
        self._visit_members(value, label)
        self._visit_class(kind, label)
        if attributes is None or (kind is types.FunctionType and not attributes):
            return None
        if kind is not types.FunctionType:
            self._read(label, getattr, value, "__dict__")
        # The methods of the library's containers read attributes of their own.
        is_container = issubclass(kind, Mapping | Sequence | Set)
        self._visit_table(attributes, label, self._reflects or is_container)
        # An attribute that is set later would hide the class's.
        for name in self.attributes.keys() - attributes.keys():
            if any(name in vars(base) for base in self._users_classes(kind)):
                self._entry(attributes, name, f"{label}.{name}")
        return self._follow(attributes.get("__wrapped__"), label)

    def _visit_ours(self, value: Any, label: str) -> None:
        """A stencil, a grid or a field, whose insides are not for the user."""
        own = _own_attributes(value) or {}
        self._follow(own.get("_function"), label)
        if not self.attributes.keys().isdisjoint(("array", "interior", "numpy")):
            self._follow(own.get("_memory"), label)
        for name in self.attributes.keys() & {"attrs", "boundary"}:
            self._entry(own, "_" + name, f"{label}.{name}")

    def _visit_table(self, table: Any, label: str, opens: bool) -> None:
        """Watches the attributes that are named, or with `opens` all of them."""
        for name in list(table):
            if name in self.attributes:
                keys = _EVERYTHING if opens else self.attributes[name]
                self._entry(table, name, f"{label}.{name}", keys)
            elif opens and not str(name).startswith("__"):
                self._entry(table, name, f"{label}.{name}")
        if opens:
            self._read(label, len, table)

    @staticmethod
    def _users_classes(kind: type) -> list[type]:
        return [
            base
            for base in kind.__mro__
            if not _is_library(base.__module__) and not _is_ours(base.__module__)
        ]

    def _visit_class(self, kind: type, label: str) -> None:
        passed: list[Any] = []
        for base in self._users_classes(kind):
            if (base, None) not in self._seen:
                self._seen[base, None] = vars(base)
            table: Any = self._seen[base, None]
            self._visit_table(table, label, self._reflects)
            for name, member in list(table.items()):
                # Python calls special methods without naming them.
                if (
                    type(member) is types.FunctionType
                    and id(member.__code__) in self._ran
                ):
                    self._entry(table, name, f"{label}.{name}")
                if name in self.attributes:
                    for subclass in passed:
                        self._entry(subclass, name, f"{label}.{name}")
            passed.append(table)

    def _visit_members(self, value: object, label: str) -> None:
        """Slots, and the numbers that an extension's object holds."""
        for base in type(value).__mro__:
            is_users = not _is_library(base.__module__)
            for name, member in list(vars(base).items()):
                is_slot = inspect.ismemberdescriptor(member)
                if not is_slot and not inspect.isgetsetdescriptor(member):
                    continue
                is_read = name in self.attributes or (self._reflects and is_users)
                if not is_read or name.startswith("__"):
                    continue
                try:
                    found = member.__get__(value)
                except Exception:
                    continue
                if is_slot or type(found) in _PLAIN:
                    self._read(f"{label}.{name}", member.__get__, value)
                    self._follow(found, f"{label}.{name}")

    def _visit_elements(self, value: Any, label: str, keys: Set[Hashable]) -> None:
        kind = type(value)
        if kind is types.MappingProxyType:
            self._follow(gc.get_referents(value)[0], label, keys)
        elif kind is ContextVar:
            self._follow(self._read(label, value.get, _MISSING), label)
        elif issubclass(kind, np.ndarray):
            self._visit_array(value, label, keys)
        elif kind is dict and WHOLE not in keys:
            for key in keys:
                self._entry(value, key, f"{label}[{key!r}]")
        elif issubclass(kind, dict):
            for key, part in list(dict.items(value)):
                self._follow(part, f"{label}[{key!r}]")
            self._read(label, tuple, dict.keys(value))
            self._read(label, tuple, dict.values(value))
        elif keys and issubclass(kind, list | tuple | set | frozenset | deque):
            is_fixed = issubclass(kind, tuple | frozenset)
            parts = value if is_fixed else self._read(label, tuple, value)
            for position, part in enumerate(parts):
                if type(part) not in _PLAIN:
                    self._follow(part, f"{label}[{position}]")
        elif keys and kind.__module__ in ("array", "builtins") and _has_buffer(value):
            self._read(label, bytes, value)

    def _visit_array(self, array: Any, label: str, keys: Set[Hashable]) -> None:
        plain = np.ndarray.view(array, np.ndarray)
        for key in [WHOLE] if WHOLE in keys else keys:
            try:
                index = key if isinstance(key, tuple) else (key,)
                part = plain if key is WHOLE else plain[(*index, ...)]
            except (IndexError, ValueError):
                part = plain
            # An index that is not basic gives a copy, which would never change.
            part = part if np.may_share_memory(part, plain) else plain
            self._read(label, np.ndarray.tobytes, part)
            for element in part.flat if part.dtype == object else ():
                self._follow(element, label)
        if np.ma.isMaskedArray(array):
            self._entry(vars(array), "_mask", label)

    def _visit_function(self, function: types.FunctionType, label: str) -> None:
        code, table = function.__code__, function.__globals__
        if id(code) not in self._ran:
            return
        is_captured, self._is_captured = self._is_captured, True
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if _is_library(table.get("__name__")):
            for cell in cells.values():
                self._follow(_cell_contents(cell), label)
        elif _package(table.get("__name__")) != "halocline":
            self._read(f"the code of {label}", getattr, function, "__code__")
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(function, name):
                    default = f"a default of {label}"
                    self._follow(self._read(default, getattr, function, name), default)
            for names in self._note(code):
                self._visit_scope(names, table, cells)
        elif not _is_ours(table["__name__"]):
            # Its own globals do not change, but it reads the user's objects.
            for names in self._note(code):
                for name in names.globals:
                    self._follow(table.get(name), name)
            for name, cell in cells.items():
                self._follow(_cell_contents(cell), name)
        self._is_captured = is_captured

    def _note(self, code: types.CodeType) -> Iterator[Names]:
        """The names in `code`, and in those of its inner functions that ran."""
        yield self.codes.setdefault(id(code), names_in(code))
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType) and id(inner) in self._ran:
                yield from self._note(inner)

    def _visit_scope(
        self, names: Names, table: dict[str, Any], cells: dict[str, types.CellType]
    ) -> None:
        read = dict(names.globals)
        if "globals" in read or "eval" in read:
            read |= {name: {WHOLE} for name in table if not name.startswith("_")}
        for name, keys in read.items():
            if name in table:
                self._entry(table, name, name, keys)
        for name in names.variables.keys() & cells.keys():
            if _cell_contents(cells[name]) is not _MISSING:
                value = self._read(name, getattr, cells[name], "cell_contents")
                self._follow(value, name, names.variables[name])
        for name in names.imports:
            package = table.get("__package__")
            for module in (name, _package(name), f"{package}.{name}".rstrip(".")):
                self._follow(sys.modules.get(module), module)


def _has_buffer(value: Any) -> bool:
    try:
        memoryview(value).release()
    except TypeError:
        return False
    return True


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
    earlier = None
    while True:
        search = _Search(ran, earlier)
        search.run(function, constants)
        if earlier and search.codes.keys() <= earlier.codes.keys():
            break
        search.codes |= earlier.codes if earlier else {}
        earlier = search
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
