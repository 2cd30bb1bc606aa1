"""Element types, axes and the compiled-in description of a field."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

# The last is the batch, which has no halo, location, offset or rule.
AXES = ("x", "y", "z", "n")

F32: DType = np.dtype("float32")
F64: DType = np.dtype("float64")
I32: DType = np.dtype("int32")
I64: DType = np.dtype("int64")
BOOL: DType = np.dtype("bool")
I8: DType = np.dtype("int8")
I16: DType = np.dtype("int16")
U8: DType = np.dtype("uint8")

# The dialect has these types only in fields, and computes on them in i32.
NARROW = {I8: "i8", I16: "i16", U8: "ui8"}

# The dialect's name for each element type, in the order of the C API's codes.
ELEMENTS = {F32: "f32", F64: "f64", I32: "i32", I64: "i64", BOOL: "i1"}
ELEMENTS |= dict.fromkeys(NARROW, "i32")
STORED = ELEMENTS | NARROW
ELEMENT_NAMES = "float32, float64, int8, int16, int32, int64, uint8 and bool"


# The extension has the same limit on containers in containers.
DEEPEST_NESTING = 200


@dataclass(slots=True)
class Static:
    """An argument that is compiled in."""

    value: Any


class Unknown:
    """Stands in for a number that only the compiled function will see."""

    def __init__(self, dtype: DType, weak: bool) -> None:
        self.dtype, self.weak = dtype, weak


@dataclass(frozen=True)
class Form:
    """What a field says about its array. Each member has an entry a dimension."""

    axes: str
    at: str
    halo: tuple[tuple[int, int], ...]
    # The dialect's names for the rules on the low and the high side.
    rules: tuple[tuple[str, str], ...]
    # If ranks share the field: the axes along which they share its grid.
    split: str = ""
    # Whether some shares of that grid have no rank.
    has_holes: bool = False

    def with_batch(self) -> "Form":
        """The same with a batch as its first dimension."""
        halo, rules = ((0, 0), *self.halo), (("none", "none"), *self.rules)
        axes, at = "n" + self.axes, "-" + self.at
        return Form(axes, at, halo, rules, self.split, self.has_holes)

    def covers(self, other: "Form") -> bool:
        """Whether `other` is this form, perhaps without its rules or location too."""
        if {side for pair in other.rules for side in pair} - {"none"}:
            return self == other
        at = other.at if other.at.strip("-") else self.at
        return self == replace(other, at=at, rules=self.rules)


@dataclass(frozen=True)
class Layout:
    """What the compiler may assume about the memory behind a field."""

    # The dimensions from the shortest stride to the longest.
    order: tuple[int, ...]
    # The stride of the first of `order` in elements, or 0 if any may come.
    step: int
    # Fields of one group have equal strides.
    group: int | None

    def with_batch(self) -> "Layout":
        """The same with a batch as its first and slowest dimension."""
        # A negative group is none of those that lack the batch.
        group = None if self.group is None else ~self.group
        return Layout((*(d + 1 for d in self.order), 0), self.step, group)
