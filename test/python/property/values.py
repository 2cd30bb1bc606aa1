"""The interpreter's values: what each one is at a point, and what it must read.

A value is lazy. `check(demand)` raises `Invalid` unless all that it reads over a
box exists and is fresh; `compute(points, ends)` gives its numbers at the indices
in `points`, which are four arrays that broadcast against each other.
"""

import operator
from typing import NamedTuple

import numpy as np

from property.holes import outside_holes

AXES = "xyzn"
BATCH = AXES.index("n")
FAR = 1 << 40


class Invalid(Exception):
    """The language forbids the program, or leaves its result open."""


class Extent(NamedTuple):
    """What a value has along one axis: a location, and the fields that it spans."""

    at: str
    sizes: frozenset = frozenset()  # of (points, is on faces, has a high wall)

    def span(self):
        if not self.sizes:
            raise Invalid("no field gives this axis a size")
        faces = [size for size in self.sizes if size[1]]
        if self.at == "f" and faces:
            return max(faces)[0]
        if self.at == "c" and len(faces) == len(self.sizes):
            return max(0, min(points - wall for points, _, wall in faces))
        return min(self.sizes)[0]


class Demand(NamedTuple):
    box: tuple
    ends: tuple
    moved: frozenset = frozenset()  # the axes along which the read has an offset

    def along(self, axis, low, high):
        return self._replace(box=replaced(self.box, axis, (low, high)))


class End(NamedTuple):
    """`hc.end + offset`."""

    offset: int = 0

    def __add__(self, number):
        return End(self.offset + number)

    def __sub__(self, number):
        return End(self.offset - number)


def resolve(bound, end):
    if not isinstance(bound, End):
        return bound
    if end is None:
        raise Invalid("hc.end has no meaning here")
    return end + bound.offset


def replaced(entries, axis, entry):
    return (*entries[:axis], entry, *entries[axis + 1 :])


def indices(axis, low, high):
    return np.arange(low, high).reshape(replaced((1, 1, 1, 1), axis, -1))


def merge(*values):
    extents = {}
    for value in values:
        for axis, extent in value.extents.items():
            known = extents.get(axis, extent)
            if {known.at, extent.at} == {"c", "f"}:
                raise Invalid("centres meet faces")
            if axis == BATCH and len(known.sizes | extent.sizes) > 1:
                raise Invalid("batches of different lengths meet")
            at = max(known.at, extent.at)
            extents[axis] = Extent(at, known.sizes | extent.sizes)
    return extents


def cast(numbers, dtype):
    numbers, dtype = np.asarray(numbers), np.dtype(dtype)
    if numbers.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        above = numbers >= float(limits.max + 1)
        inside = np.where(above | np.isnan(numbers), 0, numbers).clip(limits.min)
        return np.where(above, dtype.type(limits.max), inside.astype(dtype))
    return numbers.astype(dtype, copy=False)


def check_fits(value, dtype):
    if value.is_negative and np.dtype(dtype).kind == "u":
        raise Invalid("a negative Python integer meets an unsigned type")


def common_type(*values):
    dtype = np.result_type(
        *(v.dtype.type(0).item() if v.weak else v.dtype for v in values)
    )
    for value in values:
        check_fits(value, dtype)
    return dtype


def pointwise(function, *operands, dtype=None, keeps_weak=True):
    """Applies `function` to the operands in `dtype`, or else in their common type."""
    values = [read(operand) for operand in operands]
    dtype = dtype or common_type(*values)
    try:
        result = function(*[np.ones(1, dtype)] * len(values)).dtype
    except TypeError as error:
        raise Invalid(error) from None
    if result == np.float16:
        raise Invalid(f"there is no {result}")
    if dtype == np.bool and result == np.int8:
        dtype = result = np.dtype("int32")
    return Value(
        result,
        merge(*values),
        lambda *at: function(*(cast(value.compute(*at), dtype) for value in values)),
        lambda demand: [value.check(demand) for value in values],
        keeps_weak and all(value.weak for value in values),
    )


def _binary(function):
    def reflected(right, left):
        return pointwise(function, left, right)

    return lambda left, right: pointwise(function, left, right), reflected


def _comparison(function):
    def method(left, right):
        left = read(left)
        if left.index is None or not isinstance(right, int | End):
            exact = all(read(x).dtype.kind in "iu" for x in (left, right))
            return pointwise(function, left, right, dtype=np.int64 if exact else None)
        axis, offset = left.index

        def narrow(demand, truth):
            bound = resolve(right, demand.ends[axis]) - offset
            # Whether the branch is taken below, at and above the bound.
            below, at, above = (function(n, 0) == truth for n in (-1, 0, 1))
            low, high = demand.box[axis]
            low = max(low, -FAR if below else bound + (not at))
            high = min(high, FAR if above else bound + at)
            return demand.along(axis, low, high)

        result = Value(
            bool,
            left.extents,
            lambda points, ends: function(
                points[axis] + offset, resolve(right, ends[axis])
            ),
            lambda demand: resolve(right, demand.ends[axis]),
            weak=True,
        )
        result.narrow = narrow
        return result

    return method


class Operand:
    """The operators that fields and values share."""

    __array_ufunc__ = None
    # Python would iterate by subscripts, which never run out.
    __iter__ = None
    __add__, __radd__ = _binary(operator.add)
    __sub__, __rsub__ = _binary(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv)
    __mod__, __rmod__ = _binary(operator.mod)
    __xor__, __rxor__ = _binary(operator.xor)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)

    def __neg__(self):
        return pointwise(operator.neg, self)

    def __abs__(self):
        return pointwise(operator.abs, self)

    def __pow__(self, exponent):
        assert exponent == 2
        return pointwise(np.square, self)

    def _connect(self, function, other, decisive):
        """Both operands have the result's truth, where that is `decisive`."""
        left, right = read(self), read(other)
        result = pointwise(function, left, right)
        result.narrow = lambda demand, truth: (
            right.narrow(left.narrow(demand, truth), truth)
            if truth == decisive
            else demand
        )
        return result

    def __and__(self, other):
        return self._connect(operator.and_, other, True)

    def __or__(self, other):
        return self._connect(operator.or_, other, False)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self):
        value = read(self)
        result = pointwise(operator.invert, value)
        result.narrow = lambda demand, truth: value.narrow(demand, not truth)
        return result

    def astype(self, dtype):
        return pointwise(np.asarray, self, dtype=dtype, keeps_weak=False)

    def __getitem__(self, key):
        value = read(self)
        if key is Ellipsis:
            return value
        offsets = (*(key if isinstance(key, tuple) else [key]), 0, 0, 0)[:4]

        def move(demand, sign=1):
            pairs = zip(demand.box, offsets, strict=True)
            box = tuple((low + sign * n, high + sign * n) for (low, high), n in pairs)
            moved = {axis for axis, offset in enumerate(offsets) if offset}
            return Demand(box, demand.ends, demand.moved | moved)

        def compute(points, ends):
            points = tuple(map(operator.add, points, offsets))
            return outside_holes(value.compute(points, ends), value.extents, points)

        result = Value(
            value.dtype,
            {axis: Extent("-", each.sizes) for axis, each in value.extents.items()},
            compute,
            lambda demand: value.check(move(demand)),
            value.weak,
        )
        result.narrow = lambda demand, truth: move(
            value.narrow(move(demand), truth), -1
        )
        if value.index:
            axis, offset = value.index
            result.index = axis, offset + offsets[axis]
        return result


class Value(Operand):
    is_negative = False  # whether this is a negative Python integer
    index = None  # (axis, offset), if this is a shifted hc.index

    def __init__(self, dtype, extents, compute, check, weak=False):
        self.dtype, self.extents, self.weak = np.dtype(dtype), extents, weak
        self.compute, self._check = compute, check
        self._checked = set()

    def check(self, demand):
        if demand not in self._checked and all(lo < hi for lo, hi in demand.box):
            self._check(demand)
            self._checked.add(demand)

    def narrow(self, demand, truth):
        """The part of `demand` where this condition can have the value `truth`."""
        return demand

    def now(self):
        return self

    def ends(self, outer):
        """What `hc.end` means within a take, scan or reduction of this value."""
        own = [self.extents.get(axis) for axis in range(len(AXES))]
        return tuple(
            extent.span() if extent and extent.sizes else end
            for extent, end in zip(own, outer, strict=True)
        )


def constant(numbers, weak=False):
    numbers = np.asarray(numbers)
    value = Value(numbers.dtype, {}, lambda *_: numbers, lambda _: None, weak)
    value.is_negative = weak and numbers.shape == () and numbers < 0
    return value


def read(operand):
    return operand.now() if isinstance(operand, Operand) else constant(operand, True)
