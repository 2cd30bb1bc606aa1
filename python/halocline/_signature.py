"""Turns a call's arguments into the parameters and stand-ins of a trace.

The extension flattens the arguments of every call, in the order that `Binder` does
here for the first call of each signature.
"""

from __future__ import annotations

import enum
import functools
import itertools
import math
import types
from collections.abc import Container
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _native, _trees
from ._errors import ArgumentError
from ._field import Field, axes_number
from ._field_type import FieldType, is_stand_in
from ._grid import Grid
from ._interop import as_array, bare_axes, remedy_for
from ._memory import Array, device_of
from ._placeholders import refuse_placeholder
from ._trace.graph import Kind, Parameter, Trace, current
from ._trace.statements import Reference
from ._trace.values import Expression, Value
from ._types import (
    BOOL,
    DEEPEST_NESTING,
    ELEMENT_NAMES,
    ELEMENTS,
    F64,
    I64,
    DType,
    Layout,
    Static,
    Unknown,
)

if TYPE_CHECKING:
    from ._native import Facts


_CONSTANTS = (Static, str, enum.Enum, type(None), types.FunctionType, functools.partial)
_NUMBERS = (np.generic, int, float)


def _constant_identity(argument: object) -> object:
    value = argument.value if isinstance(argument, Static) else argument
    identity = _trees.identity(value)
    try:
        hash(identity)
    except TypeError:
        refuse_placeholder(value)
        raise ArgumentError(
            f"a static argument must be hashable, and this {type(value).__name__} "
            "is not; pass arrays as ordinary arguments"
        ) from None
    return identity


def _as_number(argument: np.generic | float) -> tuple[float, DType, bool]:
    """A number's value, its type, and whether that type is weak."""
    if isinstance(argument, np.generic):
        if argument.dtype not in ELEMENTS:
            raise ArgumentError(
                f"numbers are {ELEMENT_NAMES}, not {argument.dtype}; convert it with "
                "float() or int()"
            )
        return argument.item(), argument.dtype, False
    if isinstance(argument, bool):
        return argument, BOOL, True
    if isinstance(argument, float):
        return float(argument), F64, True
    if not -(2**63) <= argument < 2**63:
        raise ArgumentError(f"{argument} does not fit in int64; pass it as a float")
    return int(argument), I64, True


def _as_array(argument: object) -> Array:
    if is_stand_in(argument):
        raise ArgumentError(
            "a type stands in for a field or a number only in lower() and in "
            "hc.Library; a call needs the field or the number itself"
        )
    if (array := as_array(argument)) is not None:
        bare_axes(array)
        return array
    if isinstance(argument, Grid):
        remedy = "name it in static=, or pass an ocean.Domain made from it"
    elif argument is FieldType:
        remedy = "call it, as in hc.FieldType()"
    elif hasattr(argument, "shape"):
        remedy = remedy_for(argument)
    else:
        remedy = "name it in static="
    raise ArgumentError(
        "a stencil takes fields, arrays and numbers, and tuples, lists, dicts and "
        f"dataclasses of those, but not a {type(argument).__name__}; {remedy}"
    )


def layout_of(facts: tuple[list[int], int, int, int, bool], rank: int) -> Layout:
    order, step, group, *_ = facts
    return Layout(tuple(order[:rank]), step, group if group >= 0 else None)


def _exported_layout(array: Array) -> Layout:
    """What other callers are held to: only which dimension is contiguous, if any."""
    forwards = tuple(range(array.ndim))

    def ordered(direction: int) -> tuple[int, ...]:
        # Where two strides are equal, that of a dimension of one point comes first.
        def key(i: int) -> tuple[bool, int, bool]:
            return not array.strides[i], abs(array.strides[i]), array.shape[i] > 1

        return tuple(sorted(forwards[::direction], key=key))

    if array.ndim < 2 and math.prod(array.shape) < 2:
        return Layout(forwards, 1, None)
    if math.prod(array.shape) < 2:
        # Such an array is in both orders at once.
        return Layout(forwards, 0, None)
    order = forwards if ordered(1) == forwards else ordered(-1)
    return Layout(order, int(array.strides[order[0]] == array.dtype.itemsize), None)


class Bare(Field):
    """As much of a field as the extension reads, which is quick to make."""

    def __init__(self, array: Array, axes: str) -> None:
        self._memory = array
        self._operand = _native.Operand(
            array.ndim, axes_number(axes), self._native_array(), (), None
        )


class Expander:
    """Takes apart, for the extension, the arguments that it does not know."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._unused = itertools.count()

    def __call__(self, argument: object) -> tuple[int, tuple[Any, ...]]:
        kind: object
        parts: tuple[Any, ...]
        if isinstance(argument, _CONSTANTS):
            kind, parts = _constant_identity(argument), ()
        elif isinstance(argument, _NUMBERS):
            kind, parts = type(argument), _as_number(argument)[:1]
        elif isinstance(argument, Unknown):
            kind, parts = (argument.dtype, argument.weak), (0,)
        elif container := _trees.split(argument):
            kind, parts = (type(argument), container[0]), container[1]
        else:
            array = _as_array(argument)
            on_host = isinstance(array, np.ndarray)
            bare = array if on_host else Bare(array, "xyz"[: array.ndim])
            kind, parts = Field, (bare,)
        return self._numbers.setdefault(kind, next(self._unused)), parts


class _Undeclared(Value):
    """Stands for an attribute that a dataclass has, but does not declare."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _read(self, *_: object, **__: object) -> NoReturn:
        raise current().error(
            f"{self._name} is not a declared member of its dataclass, so a stencil "
            "cannot see it; declare it, if need be with dataclasses.field(init=False)"
        )

    __getattr__ = __call__ = __bool__ = __index__ = __float__ = __iter__ = _read


class Binder:
    """Declares a trace's parameters. Without `facts`, it only checks the arguments.

    Identical views of one form are one field. So are those that `joined` names by
    their first position, where the form of one covers the other's.
    """

    def __init__(
        self, trace: Trace, facts: Facts | None, joined: Container[int] = ()
    ) -> None:
        self._trace = trace
        self._facts = facts
        self._joined = joined
        # The parameters that are identical views, by the position of the first.
        self._views: dict[int, list[Parameter]] = {}
        # The copy of each container, with its name and the parts that it was given.
        self._copies: list[tuple[object, str, dict[Any, object]]] = []
        # By name: the arguments that are compiled in, and the containers' classes.
        self.constants: dict[str, object] = {}
        self.read_only: list[Parameter] = []
        # The first field on each device.
        self.devices: dict[str, str] = {}

    def bind(self, argument: Any, name: str, depth: int = 0) -> Any:
        """What the traced function receives in place of `argument`."""
        if depth > DEEPEST_NESTING:
            raise ArgumentError(
                f"{self._trace.body.location}: the arguments are nested past the "
                f"limit of {DEEPEST_NESTING}; does a container hold itself?"
            )
        try:
            if isinstance(argument, _CONSTANTS):
                _constant_identity(argument)
                value = argument.value if isinstance(argument, Static) else argument
                self.constants[name] = value
                return value
            if isinstance(argument, _NUMBERS):
                _, dtype, weak = _as_number(argument)
                return self._bind_number(Parameter(name, dtype), weak)
            if isinstance(argument, Unknown):
                parameter = Parameter(name, argument.dtype, is_known=False)
                return self._bind_number(parameter, argument.weak)
            if isinstance(argument, Field):
                return self._bind_field(argument, name)
            container = _trees.split(argument)
            if container is None:
                reference = self._bind_field(Field(_as_array(argument)), name)
                reference._parameter.is_bare = True
                return reference
        except ArgumentError as error:
            raise ArgumentError(
                f"{self._trace.body.location}: argument {name!r}: {error}"
            ) from None
        keys, parts = container
        self.constants[name] = type(argument)
        bound = [
            self.bind(part, _trees.label(name, argument, key), depth + 1)
            for key, part in zip(keys, parts, strict=True)
        ]
        result = _trees.rebuild(argument, keys, bound)
        for key in _trees.undeclared(argument):
            object.__setattr__(result, key, _Undeclared(f"{name}.{key}"))
        self._copies.append((result, name, dict(zip(keys, bound, strict=True))))
        return result

    def reassigned(self, returned: object) -> list[str]:
        """The members that the function replaced, in copies that it did not return."""
        return [
            _trees.label(name, copy, key)
            for copy, name, given in self._copies
            if copy is not returned and (now := _trees.split(copy))
            for key, part in zip(*now, strict=True)
            if given.get(key, part) is not part
        ]

    def clashing_views(self) -> set[int]:
        """The views that are written, and are more than one field."""
        return {
            position
            for position, views in self._views.items()
            if len({view.storage for view in views}) > 1
            and any(view.first_write for view in views)
        }

    def _unite(self, parameter: Parameter, first: int) -> None:
        views = self._views.setdefault(first, [])
        for earlier in views:
            old, new = earlier.form, parameter.form
            assert old and new
            if old == new or (
                first in self._joined and (old.covers(new) or new.covers(old))
            ):
                parameter.same_as = earlier.storage
                for view in (*views, parameter):
                    if view.storage is earlier.storage:
                        view.form = old if old.covers(new) else new
                break
        views.append(parameter)

    def _declare(self, parameter: Parameter) -> Parameter:
        self._trace.parameters.append(parameter)
        return parameter

    def _bind_number(self, parameter: Parameter, weak: bool) -> Expression:
        self._declare(parameter)
        node = self._trace.add(Kind.NUMBER, "argument", (), parameter.dtype, parameter)
        return Expression(node, weak)

    def _bind_field(self, field: Field, name: str) -> Reference:
        parameters = self._trace.parameters
        parameter = Parameter(name, field.dtype, field._form)
        if self._facts and (facts := self._facts[len(parameters)]):
            *_, same_as, read_only = facts
            parameter.layout = layout_of(facts, len(field.axes))
            parameter.exported_layout = _exported_layout(field._memory)
            self._unite(parameter, same_as if same_as >= 0 else len(parameters))
            if read_only:
                self.read_only.append(parameter)
        self._declare(parameter)
        self.devices.setdefault(device_of(field._memory), name)
        data = tuple(
            self._bind_field(datum, f"{name}.{what}")._parameter
            if isinstance(datum, Field)
            else self._declare(Parameter(f"{name}.{what}", field.dtype))
            for what, datum in field._rule_data.items()
        )
        return Reference(parameter, field._form, data)
