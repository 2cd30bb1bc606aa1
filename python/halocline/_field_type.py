"""`FieldType`, and the other stand-ins for the arguments of a lowered stencil."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from . import _trees
from ._errors import ArgumentError
from ._field import Field
from ._options import Sides, parse_axes, parse_boundary, parse_dtype, parse_halo
from ._rules import Gradient, Rule, Value
from ._types import (
    BOOL,
    DEEPEST_NESTING,
    ELEMENT_NAMES,
    ELEMENTS,
    F64,
    I64,
    DType,
    Static,
    Unknown,
)

_WEAK: dict[type, DType] = {float: F64, int: I64, bool: BOOL}


class FieldType:
    """Stands in for a field wherever a stencil is lowered.

    Each use of one is a distinct array, of any size and with strides of its own.
    `halo`, `axes`, `at` and `boundary` are as for a `Field`, and the data of a rule
    may be a `FieldType` too.

    Args:
        order: "F" if the array's first dimension is contiguous, as in Fortran and
            Julia, and "C" if its last is. "A" takes any strides, with slower code.
    """

    __module__ = "halocline"
    # This lets a rule take it as a field.
    _operand = None

    def __init__(
        self,
        dtype: Any = "float64",
        halo: Any = 0,
        *,
        axes: str = "xyz",
        at: str | None = None,
        boundary: Mapping[str, Any] | None = None,
        order: str = "F",
    ) -> None:
        if not isinstance(order, str) or order not in ("F", "C", "A"):
            raise ArgumentError(f"order is 'F', 'C' or 'A', not {order!r}")
        self._dtype, self._axes = parse_dtype(dtype), parse_axes(axes)
        self._halo, self._at = parse_halo(halo, self._axes), at
        self._boundary, self._order = parse_boundary(boundary, self._axes), order
        # A field checks the rest.
        self._at = self._sample().at

    def __repr__(self) -> str:
        return (
            f"FieldType({self._dtype.name!r}, {self._halo}, axes={self._axes!r}, "
            f"at={self._at!r}, boundary={self._boundary}, order={self._order!r})"
        )

    def _sample(self) -> Field:
        """A new field of this type, which is large enough to show its order."""
        shape = [low + 2 + high for low, high in self._halo]
        if self._order == "A":
            array = np.zeros((2, *shape), self._dtype, "F")[0, ...]
        else:
            array = np.zeros(shape, self._dtype, "C" if self._order == "C" else "F")
        rules: dict[str, Sides] = {
            axis: (_with_samples(low), _with_samples(high))
            for axis, (low, high) in self._boundary.items()
        }
        return Field(array, self._halo, axes=self._axes, at=self._at, boundary=rules)


def _with_samples(rule: Rule | None) -> Rule | None:
    if not isinstance(rule, Value | Gradient):
        return rule
    data = {k: v._sample() for k, v in vars(rule).items() if isinstance(v, FieldType)}
    return type(rule)(**vars(rule) | data)


def is_stand_in(argument: object) -> bool:
    return isinstance(argument, FieldType | np.dtype) or (
        isinstance(argument, type)
        and (argument in _WEAK or issubclass(argument, np.generic))
    )


def _unknown(kind: type) -> Unknown:
    if kind in _WEAK:
        return Unknown(_WEAK[kind], weak=True)
    matches = [dtype for dtype in ELEMENTS if issubclass(kind, dtype.type)]
    if not matches:
        raise ArgumentError(f"numbers are {ELEMENT_NAMES}, not np.{kind.__name__}")
    return Unknown(matches[0], weak=False)


class Samples:
    """Puts a sample for each stand-in, and shares the fields along `split`."""

    def __init__(self, split: str, holes: bool) -> None:
        self._split, self._holes = split, holes
        self.has_stand_ins = False

    def of(self, argument: Any, depth: int = 0) -> Any:
        if is_stand_in(argument):
            self.has_stand_ins = True
            if isinstance(argument, np.dtype):
                return _unknown(argument.type)
            if isinstance(argument, type):
                return _unknown(argument)
            argument = argument._sample()
        if isinstance(argument, Field):
            return self._shared(argument) if self._split else argument
        if isinstance(argument, Static):
            return argument
        if depth > DEEPEST_NESTING:
            raise ArgumentError(
                f"the arguments are nested past the limit of {DEEPEST_NESTING}; does a "
                "container hold itself?"
            )
        keys, parts = _trees.split(argument) or ((), ())
        samples = [self.of(part, depth + 1) for part in parts]
        if all(new is old for new, old in zip(samples, parts, strict=True)):
            return argument
        result = _trees.rebuild(argument, keys, samples)
        for key in _trees.undeclared(argument):
            object.__setattr__(result, key, getattr(argument, key))
        return result

    def _shared(self, field: Field) -> Field:
        other = field._around(field._memory)
        other._form = replace(field._form, split=self._split, has_holes=self._holes)
        other._rule_data = {k: self.of(v) for k, v in field._rule_data.items()}
        other._describe()
        return other
