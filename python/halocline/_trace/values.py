"""Traced values: their operators, and NumPy's rules of promotion."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from .._native import call_unrecorded
from .._placeholders import refuse_placeholder
from .._types import (
    BOOL,
    ELEMENT_NAMES,
    ELEMENTS,
    F32,
    F64,
    I8,
    I32,
    I64,
    NARROW,
    DType,
)
from .graph import Kind, Node, active, current
from .scalars import checked, constant, constant_value, convert, select, widen, wrap
from .ufuncs import COMPARISONS, RULES


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Value]:
    how = ufunc, True

    def method(*operands: object) -> Value:
        operands = operands[::-1] if reflected else operands
        return call_unrecorded(_combine, (_apply, how, operands))

    return method


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Value], Callable[..., Value]]:
    return _operator(ufunc), _operator(ufunc, reflected=True)


class Value:
    """Anything that a stencil's formulas can be built from."""

    __slots__ = ()

    def _read(self) -> Expression:
        """The value as it is now."""
        raise NotImplementedError

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __pow__, __rpow__ = _operators(np.power)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__ = _operators(np.right_shift)
    __lt__, __gt__ = _operator(np.less), _operator(np.greater)
    __le__, __ge__ = _operator(np.less_equal), _operator(np.greater_equal)
    __eq__: Any = _operator(np.equal)
    __ne__: Any = _operator(np.not_equal)
    __neg__, __pos__ = _operator(np.negative), _operator(np.positive)
    __abs__, __invert__ = _operator(np.absolute), _operator(np.invert)
    __hash__ = object.__hash__

    def __divmod__(self, other: object) -> tuple[Value, Value]:
        return self // other, self % other

    def astype(self, dtype: DTypeLike) -> Value:
        """Converts. From a float to an integer it saturates, and NaN gives 0."""
        try:
            target = np.dtype(dtype)
        except (SyntaxError, TypeError, ValueError):
            target = None
        if target is None or target not in ELEMENTS:
            raise current().error(f"astype takes {ELEMENT_NAMES}, not {dtype!r}")
        node = self._read().node
        if target in NARROW and node.dtype.kind in "iu":
            # Unlike an implicit conversion, this wraps a constant too.
            return Expression(wrap(convert(node, I32), target))
        return Expression(convert(node, target))

    def __getitem__(self, key: Any) -> Value:
        value = self._read()
        if key is Ellipsis:
            return value
        offsets = _offsets(key)
        node = value.node
        if node.kind is Kind.NUMBER:
            return value
        check_pointwise(node, "shifted")
        # A value is 0 in a hole, so there two shifts are not one.
        if node.op == "shift" and not current().has_holes:
            offsets = tuple(map(operator.add, offsets, node.detail))
            node = node.operands[0]
        shifted = current().add(Kind.POINT, "shift", (node,), node.dtype, offsets)
        return Expression(shifted, value.weak)

    def __setitem__(self, key: Any, value: object) -> None:
        self._read()
        raise current().error(
            "only a field can be stored to, and this is a computed value"
        )

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, **options: object
    ) -> Any:
        if method != "__call__" or options:
            form = f"with {', '.join(options)}=" if method == "__call__" else method
            raise current().error(
                f"np.{ufunc.__name__} {form} does not work on traced values; "
                "store with out[...] = value, and reduce with hc.sum, min or max"
            )
        return call(ufunc, operands)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        if function is np.where and len(args) == 3:
            return where(*args)
        if function is np.clip and len(args) == 3 and not kwargs:
            return clip(*args)
        raise current().error(
            f"np.{function.__name__} does not work on traced values in this form; "
            "ufuncs, np.where(c, a, b) and np.clip(x, low, high) do, and hc.sum, "
            "hc.min and hc.max reduce"
        )

    def __bool__(self) -> bool:
        raise current().error(
            "a traced value has no truth value while the stencil is compiled, so "
            "if, while, and, or, not, min() and max() cannot test it; use hc.where, "
            "&, |, ~, hc.minimum and hc.maximum, or name the argument in static="
        )

    def _refuse_number(self, *_: object, **__: object) -> NoReturn:
        raise current().error(
            "a traced value is not a Python number or array while the stencil is "
            "compiled; use hc.loop for range, hc.sqrt and the like for math's "
            "functions, and astype for float or int, or name the argument in static="
        )

    __index__ = __int__ = __float__ = __round__ = __array__ = _refuse_number

    def __format__(self, spec: str) -> str:
        if spec and active.get():
            raise current().error(
                "a traced value has no digits while the stencil is compiled; return "
                "it, and print it outside"
            )
        return super().__format__(spec)

    def __iter__(self) -> NoReturn:
        raise current().error("a traced value cannot be iterated over or unpacked")


class Expression(Value):
    """A value that never changes. A weak one takes its partner's precision."""

    __slots__ = ("node", "weak")

    def __init__(self, node: Node, weak: bool = False) -> None:
        self.node = node
        self.weak = weak

    def _read(self) -> Expression:
        return self

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    def __repr__(self) -> str:
        return f"<traced {self.dtype} from {self.node.location}>"

    def __getattr__(self, name: str) -> NoReturn:
        refuse_attribute(name)


class Pending(Value):
    """One past the last interior index, or a formula of it.

    It takes its axis from the region, the `take` or the `hc.index` that it meets,
    and `along` is given that axis. A `lookup` gives the end itself instead.
    """

    __slots__ = ("along",)

    def __init__(self, along: Callable[[str | Expression], Value]) -> None:
        self.along = along

    def _read(self) -> Expression:
        raise current("hc.end").error(
            "hc.end has no axis here; use it in hc.region, hc.take or hc.lookup, or "
            "combine it with the hc.index of one axis"
        )

    def __repr__(self) -> str:
        return "hc.end"


def refuse_attribute(name: str) -> NoReturn:
    if name in ("sum", "min", "max", "mean", "any", "all"):
        raise current().error(
            f"a traced value has no method {name}; hc.sum, hc.min and hc.max reduce"
        )
    raise AttributeError(f"a traced value has no attribute {name!r}")


def _offsets(key: object) -> tuple[int, ...]:
    entries = key if isinstance(key, tuple) else (key,)
    if any(isinstance(entry, Value) for entry in entries):
        raise current().error(
            "an offset must be a constant; name the argument in static=, or read "
            "one level with hc.take, or at an index from data with hc.lookup"
        )
    if len(entries) == 4:
        raise current().error(
            f"a subscript is [...] or up to three integer offsets, not {key!r}; the "
            "batch n has no offsets, and hc.take(value, n=...) reads one member"
        )
    if len(entries) > 3 or not all(
        isinstance(entry, int | np.integer) and not isinstance(entry, bool)
        for entry in entries
    ):
        raise current().error(
            f"a subscript is [...] or up to three integer offsets, not {key!r}; "
            "hc.region limits a store, and hc.take reads one level"
        )
    if any(abs(int(entry)) >= 2**48 for entry in entries):
        raise current().error(f"the offset {key} is past the limit of any halo")
    return (*map(int, entries), 0, 0, 0)[:3]


def check_pointwise(node: Node, action: str) -> None:
    if node.sweep is not None:
        current().check_usable(node)
        raise current().error(
            f"a scan's function is pointwise, so its carry cannot be {action}"
        )


def read(value: object) -> Expression:
    """The present value of a field, an expression or a number."""
    if isinstance(value, Value):
        return value._read()
    if type(value) is float:
        return Expression(constant(value, F64), True)
    if type(value) is int and abs(value) < 2**63:
        return Expression(constant(value, I64), True)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        if value.dtype not in ELEMENTS:
            raise current().error(
                f"stencils compute in {ELEMENT_NAMES}, not {value.dtype}"
            )
        return Expression(constant(value.item(), value.dtype))
    if isinstance(value, int) and 2**63 <= abs(value) < 2**1023 and value != -(2**63):
        value = float(value)
    for python_type, dtype in ((bool, BOOL), (int, I64), (float, F64)):
        if isinstance(value, python_type):
            return Expression(constant(python_type(value), dtype), weak=True)
    refuse_placeholder(value)
    if hasattr(value, "shape"):
        raise current().error(
            "this array is not an argument of the stencil; pass it as one"
        )
    raise current().error(
        f"expected a field, a traced value or a number, not {type(value).__name__}"
    )


def _combine(
    build: Callable[[Any, Sequence[Expression]], Value],
    how: object,
    operands: Sequence[object],
) -> Value:
    """Calls `build` on the operands' values, once each `hc.end` has its axis."""
    if Pending not in map(type, operands):
        return build(how, [x if type(x) is Expression else read(x) for x in operands])
    # Plain integers wait too, so that `hc.end - 1` can be written outside a stencil.
    values = [x if isinstance(x, Pending | int) else read(x) for x in operands]
    nodes = [value.node for value in values if isinstance(value, Expression)]

    def along(axis: str | Expression) -> Value:
        found = [x.along(axis) if isinstance(x, Pending) else x for x in values]
        return build(how, [read(x) for x in found])

    if all(node.kind is Kind.NUMBER for node in nodes):
        return Pending(along)
    axes = frozenset().union(*(node.indices for node in nodes))
    # Integers and truths from data may be on their way to a lookup.
    if not axes and all(node.dtype.kind != "f" for node in nodes):
        return Pending(along)
    return along(*axes) if len(axes) == 1 else Pending(along)._read()


@cache
def _result_type(a: DType, a_is_weak: bool, b: DType, b_is_weak: bool) -> DType:
    sides = (a, a_is_weak), (b, b_is_weak)
    return np.result_type(*(x.type(0).item() if weak else x for x, weak in sides))


def common_type(a: Expression, b: Expression) -> DType:
    """NumPy's `result_type`, with weak values standing as Python numbers."""
    return _result_type(a.node.dtype, a.weak, b.node.dtype, b.weak)


def cast(value: Expression, dtype: DType) -> Node:
    """Converts implicitly. As in NumPy 2, a Python integer has to fit."""
    node = value.node
    if node.dtype is dtype:
        return node
    if value.weak and node.dtype == I64 and (dtype == I32 or dtype in NARROW):
        remedy = f" does not fit in the {dtype} that it meets; pass it as np.int64"
        limits = np.iinfo(dtype)
        node = checked(node, limits.min, limits.max, "the integer ", remedy)
    return convert(node, dtype)


def _is_negated(node: Node) -> bool:
    if node.op == "arith.subi":
        return constant_value(node.operands[0]) == 0
    return (constant_value(node) or 0) < 0


@cache
def _loop_types(ufunc: np.ufunc, types: tuple[Any, ...]) -> tuple[DType, ...]:
    # NumPy computes some functions of one-byte types in float16, which we lack.
    widened: dict[DType, DType] = {np.dtype("float16"): F32}
    # Only a narrow operand gives a narrow result, where NumPy's of bool is an int8.
    if I8 not in types:
        widened[I8] = I32
    found = ufunc.resolve_dtypes((*types, None))[:-1]
    return tuple(widened.get(dtype, dtype) for dtype in found)


# The types in which a ufunc computes, wherever those of its operands decide them.
_promotions: dict[tuple[object, ...], tuple[DType, ...]] = {}


def _promote(ufunc: np.ufunc, values: Sequence[Expression]) -> Iterable[Node]:
    first, last = values[0], values[-1]
    key = ufunc, first.node.dtype, first.weak, last.node.dtype, last.weak
    if dtypes := _promotions.get(key):
        return map(cast, values, dtypes)
    name = ufunc.__name__
    if name.startswith("logical_"):
        return [value.node for value in values]
    compares_integers = name in COMPARISONS and all(
        x.dtype.kind in "iu" for x in values
    )
    if compares_integers:
        values = [
            Expression(convert(x.node, I32)) if x.dtype in NARROW else x for x in values
        ]
    all_weak = all(value.weak for value in values)
    types: list[Any] = [
        {F64: float, I64: int}.get(x.dtype, BOOL)
        if x.weak and not all_weak
        else x.dtype
        for x in values
    ]
    if compares_integers:
        uniform = [x.node.kind is Kind.NUMBER for x in values]
        if any(uniform) and any(x.node.indices and x.dtype == I64 for x in values):
            # The number may be a bound that narrows a `where`.
            return [
                widen(x.node) if is_bound else x.node
                for x, is_bound in zip(values, uniform, strict=True)
            ]
        # NumPy compares integers exactly, even one that the other's type cannot hold.
        for i, value in enumerate(values):
            number = constant_value(value.node)
            if number is None or abs(number) >= 2**31:
                types[i] = value.dtype
    if name == "power" and all_weak and _is_negated(values[1].node):
        # As in Python, 10 ** -n is a float.
        types = [F64, F64]
    try:
        dtypes = _loop_types(ufunc, tuple(types))
    except TypeError:
        given = " and ".join(str(value.dtype) for value in values)
        raise current().error(
            f"{name} is not defined for {given}; convert with astype, and put "
            "comparisons in parentheses around & and |"
        ) from None
    if not compares_integers and not (name == "power" and all_weak):
        _promotions[key] = dtypes
    return map(cast, values, dtypes)


def _apply(how: tuple[np.ufunc, bool], values: Sequence[Expression]) -> Value:
    ufunc, keep_weak = how
    if not (rule := RULES.get(ufunc.__name__)):
        raise current().error(f"stencils do not have the function {ufunc.__name__}")
    # No rule has more than two operands.
    weak = keep_weak and values[0].weak and values[-1].weak
    return Expression(rule(*_promote(ufunc, values)), weak)


def call(ufunc: np.ufunc, operands: Sequence[object]) -> Value:
    """Applies a ufunc. Unlike Python's operators, it gives no weak value."""
    return call_unrecorded(_combine, (_apply, (ufunc, False), operands))


def _choose(_: None, values: Sequence[Expression]) -> Value:
    test, a, b = values
    dtype = common_type(a, b)
    node = select(convert(test.node, BOOL), cast(a, dtype), cast(b, dtype))
    return Expression(node, a.weak and b.weak)


def where(condition: object, chosen: object, other: object) -> Value:
    return call_unrecorded(_combine, (_choose, None, (condition, chosen, other)))


def clip(value: Any, low: object, high: object) -> Any:
    if low is not None:
        value = call(np.maximum, (value, low))
    return value if high is None else call(np.minimum, (value, high))
