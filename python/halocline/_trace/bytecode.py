"""Finds the names that a piece of code reads, and the parts of their values."""

import dis
import functools
import re
from collections.abc import Hashable, Sequence
from types import CodeType
from typing import NamedTuple

# Among the keys that are read of a value: it may be read in any way.
WHOLE = object()
# Among them too: its `len` is taken.
LENGTH = object()

_CONSTANT = ("LOAD_CONST", "LOAD_SMALL_INT")
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_CALL = ("CALL", "CALL_FUNCTION", "CALL_METHOD")
_UNSEEN = ("EXTENDED_ARG", "PRECALL", "PUSH_NULL")
_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
# These attributes of a container or an array tell nothing of its elements.
_BLIND = {"append", "extend", "add", "shape", "ndim", "dtype", "size"}


class Names(NamedTuple):
    """Each name maps to the constant subscripts that follow it, or holds `WHOLE`."""

    globals: dict[str, set[Hashable]]
    # Local and free variables.
    variables: dict[str, set[Hashable]]
    attributes: dict[str, set[Hashable]]
    imports: set[str]


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or (
        step.opname == "BINARY_OP" and step.argrepr == "[]"
    )


def _is_in_place(step: dis.Instruction) -> bool:
    return step.opname.startswith("INPLACE_") or (
        step.opname == "BINARY_OP" and step.argrepr.endswith("=")
    )


def _simple_arguments(
    steps: Sequence[dis.Instruction], start: int
) -> list[dis.Instruction]:
    """The last step of each argument, if only names and constants precede a call."""
    arguments: list[dis.Instruction] = []
    for step in steps[start:]:
        if step.opname in _CALL and step.arg == len(arguments):
            return arguments
        if step.opname == "LOAD_ATTR" and arguments:
            arguments[-1] = step
        elif step.opname.startswith("LOAD_") and step.opname.count("LOAD_") == 1:
            arguments.append(step)
        else:
            break
    return []


def _names_its_attribute(steps: Sequence[dis.Instruction], at: int) -> bool:
    """Whether this load begins a call like `getattr(x, "name")`."""
    if steps[at].argval not in ("getattr", "hasattr"):
        return False
    arguments = _simple_arguments(steps, at + 1)
    return len(arguments) > 1 and arguments[1].opname in _CONSTANT


def _keys(steps: Sequence[dis.Instruction], at: int) -> set[Hashable]:
    """What the instructions around a load read of its value."""
    first, second = steps[at + 1], steps[min(at + 2, len(steps) - 1)]
    if first.opname in _ATTRIBUTE and first.argval in _BLIND:
        return set()
    if first.opname in _ATTRIBUTE and first.argval == "get":
        if second.opname in _CONSTANT and _simple_arguments(steps, at + 2):
            return {second.argval}
    if first.opname in _CALL and first.arg == 1:
        while steps[at].opname == "LOAD_ATTR":
            at -= 1
        callee = steps[at - 1]
        is_length = callee.opname in _GLOBAL and callee.argval == "len"
        return {LENGTH if is_length and _simple_arguments(steps, at) else WHOLE}
    if first.opname in _CONSTANT and _is_subscript(second):
        # From Python 3.14 a slice may be a constant too.
        return {WHOLE if isinstance(first.argval, slice) else first.argval}
    stores = second.opname in ("STORE_SUBSCR", "DUP_TOP_TWO") or (
        (second.opname, second.arg) == ("COPY", 2)
    )
    return set() if first.opname in _CONSTANT and stores else {WHOLE}


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """A name that is only counted up, as in `calls += 1`, is not read."""
    names = Names({}, {}, {}, set())
    steps = [s for s in dis.get_instructions(code) if s.opname not in _UNSEEN]
    loads: list[tuple[dict[str, set[Hashable]], str, set[Hashable]]] = []
    updating = False
    for i, step in enumerate(steps):
        operation, name = step.opname, step.argval
        if operation in _GLOBAL and _names_its_attribute(steps, i):
            # That reads what `x.name` does in a `try` statement.
            loads.append((names.globals, "AttributeError", set()))
        elif operation in _ATTRIBUTE or operation in _GLOBAL:
            table = names.attributes if operation in _ATTRIBUTE else names.globals
            loads.append((table, name, _keys(steps, i)))
        elif "LOAD_FAST" in operation and isinstance(name, tuple):
            loads += [(names.variables, each, {WHOLE}) for each in name]
        elif operation.startswith("LOAD_") and (
            "FAST" in operation or "DEREF" in operation
        ):
            loads.append((names.variables, name, _keys(steps, i)))
        elif operation == "LOAD_CONST":
            # Text may name an attribute, for `getattr`, `format` or `match`.
            for text in name if isinstance(name, tuple) else (name,):
                words = re.split(r"[.}:![]", text) if isinstance(text, str) else ()
                loads += [
                    (names.attributes, w, {WHOLE}) for w in words if w.isidentifier()
                ]
        elif operation == "IMPORT_NAME":
            names.imports.add(name)
        elif updating and operation in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
            del loads[max(n for n, load in enumerate(loads) if load[1] == name)]
        updating = _is_in_place(step) or (updating and operation in ("SWAP", "ROT_TWO"))
    for table, name, keys in loads:
        table.setdefault(name, set()).update(keys)
    return names
