"""Takes a pure function's arguments apart, in the order in which `Binder` does."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _signature, _trees
from .._errors import ArgumentError
from .._field import Field
from .._memory import address_of
from .._types import DEEPEST_NESTING, I64, Static, Unknown
from .fields import Order, PureField, c_order, order_of

if TYPE_CHECKING:
    from .._native import Facts

# Makes an argument again, or a part of one, around other operands.
Build = Callable[[Sequence[Any]], Any]


class Part(NamedTuple):
    build: Build
    # The parameters of the compiled function that it has become.
    parameters: range


class Arguments:
    """The library's arrays become *operands*, and plain numbers *constants*."""

    def __init__(self, kind: type[PureField]) -> None:
        self._kind = kind
        self.operands: list[Any] = []
        self.constants: list[float] = []
        # For each parameter, its operand, or None for the next constant.
        self.sources: list[int | None] = []
        self.facts: Facts = []
        # All that a trace depends on.
        self.signature: list[object] = []
        self.parts: dict[str, Part] = {}
        # Pairs of parameters that are one view of real memory, but differ in form.
        self.twins: list[tuple[int, int]] = []
        # The first parameter with each layout, and with each view of real memory.
        self._groups: dict[Hashable, int] = {}
        self._views: dict[Hashable, int] = {}

    def add(self, argument: Any, name: str, depth: int = 0) -> Any:
        """Gives what the tracer is to get in place of `argument`."""
        if depth > DEEPEST_NESTING:
            raise ArgumentError(
                "the arguments are nested past the limit of "
                f"{DEEPEST_NESTING}; does a container hold itself?"
            )
        first = len(self.sources)
        is_constant = isinstance(argument, _signature._CONSTANTS)
        if not is_constant and (container := _trees.split(argument)):
            stand_in, build = self._container(argument, *container, name, depth)
        else:
            try:
                stand_in, build = self._leaf(argument)
            except ArgumentError as error:
                raise ArgumentError(f"argument {name!r}: {error}") from None
        self.parts[name] = Part(build, range(first, len(self.sources)))
        return stand_in

    def _container(
        self,
        tree: Any,
        keys: Sequence[Hashable],
        parts: Sequence[Any],
        name: str,
        depth: int,
    ) -> tuple[Any, Build]:
        self.signature.append((type(tree), keys))
        names = [_trees.label(name, tree, key) for key in keys]
        stand_ins = [
            self.add(*each, depth + 1) for each in zip(parts, names, strict=True)
        ]
        builds = [self.parts[each].build for each in names]

        def rebuild(members: Sequence[Any]) -> Any:
            result = _trees.rebuild(tree, keys, members)
            for key in _trees.undeclared(tree):
                object.__setattr__(result, key, getattr(tree, key))
            return result

        return rebuild(stand_ins), lambda arrays: rebuild([b(arrays) for b in builds])

    def _leaf(self, argument: Any) -> tuple[Any, Build]:
        if isinstance(argument, _signature._CONSTANTS):
            self.signature.append(_signature._constant_identity(argument))
            if isinstance(argument, Static):
                return argument, lambda _: argument.value
            return argument, lambda _: argument
        if isinstance(argument, _signature._NUMBERS):
            self.signature.append(type(argument))
            return argument, self._constant(argument)
        if isinstance(argument, Field):
            return argument, self._field(argument, argument)
        if isinstance(argument, self._kind):
            model = argument._stand_in()
            return model, self._field(argument, model)
        array, operand = self._kind._adopt(argument), len(self.operands)
        dtype, weak = self._kind._dtype(array), getattr(array, "weak_type", False)
        if array.ndim == 0 and (weak or dtype.kind != "f"):
            self.signature.append((dtype, weak))
            self.operands.append(array)
            self.sources.append(operand)
            self.facts.append(None)
            dtype = I64 if weak and dtype.kind == "i" else dtype
            return Unknown(dtype, weak), operator.itemgetter(operand)
        model = Field(self._kind._blank(array))
        self._array(model, c_order(array.ndim), lambda: array)
        return model, operator.itemgetter(operand)

    def _constant(self, number: Any) -> Build:
        self.constants.append(_signature._as_number(number)[0])
        self.sources.append(None)
        self.facts.append(None)
        return lambda _: number

    def _field(self, field: Any, model: Field) -> Build:
        kind = self._kind
        if field is model:
            order, memory = order_of(field), field._memory
            view = address_of(memory), memory.shape, memory.strides, memory.dtype
            operand = self._array(model, order, lambda: kind._copy_of(field), view)
        else:
            order = field._order
            operand = self._array(model, order, lambda: kind._adopt(field._array))
        data = {
            name: self._field(field._rule_data[name], datum)
            if isinstance(datum, Field)
            else self._constant(datum)
            for name, datum in model._rule_data.items()
        }
        return lambda arrays: kind._assemble(
            arrays[operand], model._form, order, {k: b(arrays) for k, b in data.items()}
        )

    def _array(
        self, model: Field, order: Order, get: Callable[[], Any], view: Hashable = None
    ) -> int:
        """Identical views are one field, as in a direct call. Values never are."""
        position, shape = len(self.sources), model._memory.shape
        layout = model.axes, order, shape, model.dtype.itemsize
        group = self._groups.setdefault(layout, position)
        first = twin = position
        if view is not None and 0 not in shape:
            first = self._views.setdefault((view, model._form), position)
            if (twin := self._views.setdefault(view, position)) != first:
                self.twins.append((twin, position))
        operand = len(self.operands) if first == position else self.sources[first]
        assert operand is not None
        if first == position:
            self.operands.append(get())
        self.sources.append(operand)
        self.facts.append(
            (list(order), 1, group if len(order) > 1 else -1, first, False)
        )
        self.signature.append((model._form, model.dtype, order, group, first, twin))
        return operand
