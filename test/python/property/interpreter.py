"""The language in plain NumPy. An `Interpreter` stands in for the module `hc`."""

import contextlib
import math
from types import SimpleNamespace

import numpy as np

from property import holes, solver
from property.case import FAILURE
from property.values import (
    AXES,
    BATCH,
    Demand,
    End,
    Extent,
    Invalid,
    Operand,
    Value,
    cast,
    check_fits,
    common_type,
    constant,
    indices,
    merge,
    pointwise,
    read,
    replaced,
    resolve,
)
from support import halo_reference

ORIGIN = Demand(((0, 1),) * len(AXES), (None,) * len(AXES))


def points_of(box):
    return tuple(indices(axis, *pair) for axis, pair in enumerate(box))


def shape_of(points):
    return tuple(each.size for each in points)


def extreme(largest):
    """NumPy's maximum or minimum, with -0 below +0."""

    def function(a, b):
        result = np.maximum(a, b) if largest else np.minimum(a, b)
        return np.where(a == b, np.where(np.signbit(a) == largest, b, a), result)

    return function


MINIMUM, MAXIMUM = extreme(False), extreme(True)


def identity(combine, dtype):
    if combine is np.add:
        return 0
    limit = np.inf if combine is MINIMUM else -np.inf
    return limit > 0 if dtype.kind == "b" else cast(limit, dtype)


def exact_sum(numbers):
    if numbers.dtype.kind != "f":
        return numbers.sum(dtype=np.int64)
    if not np.isfinite(numbers).all():
        return numbers[~np.isfinite(numbers)].sum()
    try:
        total = math.fsum(numbers.flat)
    except OverflowError:
        raise Invalid("the sum overflows in math.fsum") from None
    if numbers.dtype == np.float32:
        # Rounding to an odd float64 first makes the second rounding harmless.
        error = math.fsum([*numbers.flat, -total])
        if error and not np.float64(total).view(np.int64) & 1:
            total = math.nextafter(total, math.copysign(math.inf, error))
    return numbers.dtype.type(total + 0.0)


def exact_sums(numbers, axes):
    """Keeps `axes`, with one point each."""
    shape = [1 if axis in axes else n for axis, n in enumerate(numbers.shape)]
    totals = np.empty(shape, numbers.dtype)
    for at in np.ndindex(*shape):
        part = tuple(slice(None) if axis in axes else i for axis, i in enumerate(at))
        totals[at] = exact_sum(numbers[part])
    return totals


class Indices(tuple):
    """A drawn program may ask for the index of an axis that the value lacks."""

    def __getitem__(self, number):
        if number >= len(self):
            raise Invalid("the value has fewer axes")
        return super().__getitem__(number)


class Field(Operand):
    """`array` is None while a program is only being checked."""

    def __init__(self, interpreter, spec, sizes, array):
        self.interpreter, self.spec, self.array = interpreter, spec, array
        self.axes = [AXES.index(axis) for axis in spec.axes]
        ends = dict(zip(self.axes, spec.interior(sizes), strict=True))
        self.ends = tuple(map(ends.get, range(len(AXES))))
        self.halo = dict(zip(self.axes, spec.halo, strict=True))
        self.rules = {a: spec.rules.get(AXES[a], (None, None)) for a in self.axes}
        self.stale = False
        self.extents = {}
        for axis, at in zip(self.axes, spec.at, strict=True):
            high = self.rules[axis][1] or ("periodic",)
            wall = high[0] != "periodic" and high[1] != "U"
            size = self.ends[axis], at == "f", wall
            self.extents[axis] = Extent(at, frozenset([size]))

    def clear_holes(self):
        if self.array is not None and (missing := self.interpreter.run.holes):
            spec = self.spec
            self.array[missing.cells(self.array.shape, spec.halo, spec.axes)] = 0

    def _check_range(self, axis, low, high):
        below, above = self.halo[axis]
        if low < -below or high > self.ends[axis] + above:
            raise Invalid(f"{self.spec.name} ends before this access does")

    def now(self):
        self.clear_holes()
        stale = self.stale
        array = None if self.array is None else self.array.copy()

        def check(demand):
            for axis in self.axes:
                low, high = demand.box[axis]
                self._check_range(axis, low, high)
                on_faces = self.extents[axis].at == "f" and axis in demand.moved
                depths = -low, high - self.ends[axis]
                for rule, depth in zip(self.rules[axis], depths, strict=True):
                    if stale and rule and depth + (on_faces and rule[0] == "value") > 0:
                        raise Invalid(f"{self.spec.name} may be stale")

        def compute(points, _):
            # Points that are not demanded may lie anywhere.
            if array.size == 0:
                return np.zeros((), array.dtype)
            return array[
                tuple(
                    (points[axis] + self.halo[axis][0]).clip(0, size - 1)
                    for axis, size in zip(self.axes, array.shape, strict=True)
                )
            ]

        return Value(self.spec.dtype, self.extents, compute, check)

    def __setitem__(self, _, operand):
        value, box = read(operand), list(ORIGIN.box)
        if merge(value, self).keys() != self.extents.keys():
            raise Invalid("the value has an axis that the field lacks")
        check_fits(value, self.spec.dtype)
        if not np.can_cast(value.dtype, self.spec.dtype.lstrip("u"), "same_kind"):
            raise Invalid("the store would change the kind of number")
        for axis, name in enumerate(AXES):
            ranges = [each[name] for each in self.interpreter.regions if name in each]
            if axis in self.axes:
                ranges = ranges or [(0, End())]
                box[axis] = tuple(
                    choose(resolve(pair[side], self.ends[axis]) for pair in ranges)
                    for side, choose in enumerate((max, min))
                )
            elif ranges:
                raise Invalid("the region names an axis that the field lacks")
        self.stale = True
        if any(low >= high for low, high in box):
            # A store that could only ever be empty or wrong may be refused.
            if not self.interpreter.computes:
                whole = tuple((0, end or 1) for end in self.ends)
                value.check(Demand(whole, self.ends))
            return
        for axis in self.axes:
            self._check_range(axis, *box[axis])
        value.check(Demand(tuple(box), self.ends))
        if self.array is not None and not self.interpreter.has_left():
            points = points_of(box)
            numbers = cast(value.compute(points, self.ends), self.spec.dtype)
            numbers = np.broadcast_to(numbers, shape_of(points))
            if self.axes:
                self.array[tuple(points[a] + self.halo[a][0] for a in self.axes)] = (
                    numbers
                )
            else:
                self.array[...] = numbers.flat[0]
            self.clear_holes()


class Interpreter:
    end = End()

    def __init__(self, case, run, storages=None, unmoved=None):
        """Without `storages` it checks the program and computes nothing.

        `unmoved` has run the same program, and gives each stop_gradient its numbers.
        """
        self.unmoved, self.stopped = unmoved, []
        # The message of the first break that fails, which a derivative must raise.
        self.failure = None
        self.case, self.run, self.computes = case, run, storages is not None
        self.regions, self.fields, self.locals, self.loops = [], {}, [], []
        for spec in case.fields:
            if spec.same_as:
                self.fields[spec.name] = self.fields[spec.same_as]
            else:
                array = spec.view(storages[spec.name]) if self.computes else None
                self.fields[spec.name] = Field(self, spec, run.sizes, array)

    def execute(self):
        """Runs the program, and gives the number that it returns, or None."""
        numbers = self.run.s, self.run.m, self.run.count
        holes.present.set(self.run.holes)
        with np.errstate(all="ignore"):
            result = self.case.function(self)(*self.fields.values(), *numbers)
            if result is None:
                return None
            result = read(result)
            if result.extents:
                raise Invalid("only a number can be returned")
            result.check(ORIGIN)
            if self.computes:
                return np.ravel(result.compute(points_of(ORIGIN.box), ORIGIN.ends))[0]
        return None

    def has_left(self):
        """After a break, the rest of its loop is checked, but changes no array."""
        return any(loop.is_left for loop in self.loops)

    def loop(self, count):
        self.loops.append(loop := SimpleNamespace(is_left=False, stale=[]))
        yield from range(count)
        self.loops.pop()
        for field in loop.stale:
            field.stale = True

    def break_if(self, operand):
        condition = read(operand)
        if not self.loops or condition.extents or condition.dtype != bool:
            raise Invalid("a break needs a loop and one truth value")
        condition.check(ORIGIN)
        loop, fields = self.loops[-1], [*self.fields.values(), *self.locals]
        loop.stale += [field for field in fields if field.stale]
        if self.computes:
            loop.is_left |= np.any(
                condition.compute(points_of(ORIGIN.box), ORIGIN.ends)
            )

    def fail_if(self, operand, counter, number):
        had_left = self.has_left()
        self.break_if(operand)
        if self.has_left() and not had_left and not self.failure:
            self.failure = FAILURE.format(counter, f"{number:g}")

    def zeros_like(self, model):
        array = np.zeros_like(model.array) if self.computes else None
        self.locals.append(Field(self, model.spec, self.run.sizes, array))
        self.locals[-1].stale = True
        return self.locals[-1]

    @contextlib.contextmanager
    def region(self, **ranges):
        self.regions.append(
            {a: r if type(r) is tuple else (r, r + 1) for a, r in ranges.items()}
        )
        yield
        self.regions.pop()

    def _datum(self, filled, entry):
        if field := self.fields.get(entry):
            is_short = any(field.ends[a] < (filled.ends[a] or 0) for a in field.axes)
            if is_short and "-" in field.spec.at:
                raise Invalid("the boundary data are too short")
            return halo_reference.Data(field.array, field.spec.axes, field.spec.halo)
        return entry

    def _check_batches(self, filled):
        rules = [rule for pair in filled.spec.rules.values() for rule in pair if rule]
        for data in (self.fields.get(entry) for rule in rules for entry in rule):
            if data and data.ends[BATCH] not in (None, filled.ends[BATCH]):
                raise Invalid("the boundary data are a batch of another length")

    def fill_halo(self, *fields):
        for field in fields:
            field.stale, spec = False, field.spec
            self._check_batches(field)
            if self.computes:
                rules = {
                    axis: [
                        rule and tuple(self._datum(field, e) for e in rule)
                        for rule in pair
                    ]
                    for axis, pair in spec.rules.items()
                }
                array = field.array.copy() if self.has_left() else field.array
                fill = (self.run.holes or halo_reference).fill
                try:
                    fill(array, spec.halo, spec.axes, spec.at, rules)
                except halo_reference.TooFewPoints as error:
                    raise Invalid(f"too few points along {error}") from None

    def swap(self, a, b):
        def form(spec):
            return vars(spec) | {"name": ""}

        if form(a.spec) != form(b.spec):
            raise Invalid("the fields are not alike")
        a.stale, b.stale = b.stale, a.stale
        if self.computes and not self.has_left():
            a.array[...], b.array[...] = b.array.copy(), a.array.copy()

    def solve(self, operator, x, b, *, tolerance, limit, preconditioner=None):
        return solver.solve(operator, x, b, tolerance, limit, preconditioner, exact_sum)

    def index(self, name):
        axis = AXES.index(name)
        value = Value(
            np.int64,
            {axis: Extent("-")},
            lambda points, _: points[axis],
            lambda _: None,
            weak=True,
        )
        value.index = axis, 0
        return value

    def minimum(self, a, b):
        return pointwise(MINIMUM, a, b, keeps_weak=False)

    def maximum(self, a, b):
        return pointwise(MAXIMUM, a, b, keeps_weak=False)

    def sqrt(self, a):
        return pointwise(np.sqrt, a, keeps_weak=False)

    def floor(self, a):
        return pointwise(np.floor, a, keeps_weak=False)

    def stop_gradient(self, operand):
        value = read(operand)
        self.stopped.append(value)
        held = (self.unmoved or self).stopped[len(self.stopped) - 1]
        return Value(value.dtype, value.extents, held.compute, value.check, value.weak)

    def where(self, *operands):
        test, a, b = map(read, operands)
        dtype = common_type(a, b)

        def check(demand):
            test.check(demand)
            a.check(test.narrow(demand, True))
            b.check(test.narrow(demand, False))

        def compute(*at):
            branches = (cast(branch.compute(*at), dtype) for branch in (a, b))
            return np.where(test.compute(*at), *branches)

        return Value(dtype, merge(test, a, b), compute, check, a.weak and b.weak)

    def _stagger(self, value, name, combine):
        axis = AXES.index(name)
        at, sizes = value.extents.get(axis, Extent("-"))
        if at == "-":
            raise Invalid("the value is not located")
        high, low = (value[replaced((0, 0, 0), axis, n - (at == "c"))] for n in (1, 0))
        result = combine(high, low)
        result.extents = value.extents | {axis: Extent("cf"[at == "c"], sizes)}
        result.weak = False
        return result

    def delta(self, operand, name):
        return self._stagger(read(operand), name, lambda high, low: high - low)

    def mean(self, operand, name):
        value = read(operand)
        value = value if value.dtype.kind == "f" else value.astype(np.float64)
        return self._stagger(value, name, lambda high, low: 0.5 * (high + low))

    def take(self, operand, **chosen):
        ((name, bound),) = chosen.items()
        value, axis = read(operand), AXES.index(name)
        if axis not in value.extents:
            raise Invalid("the value lacks the axis")

        def check(demand):
            ends = value.ends(demand.ends)
            at = resolve(bound, ends[axis])
            value.check(
                Demand(demand.along(axis, at, at + 1).box, ends, demand.moved | {axis})
            )

        def compute(points, outer):
            ends = value.ends(outer)
            at = resolve(bound, ends[axis])
            return value.compute(
                replaced(points, axis, indices(axis, at, at + 1)), ends
            )

        extents = {a: each for a, each in value.extents.items() if a != axis}
        return Value(value.dtype, extents, compute, check, value.weak)

    def lookup(self, operand, **chosen):
        value = read(operand)
        axes = [AXES.index(name) for name in chosen]
        spans = {a: value.extents[a].span() for a in axes if a in value.extents}
        picks = [read(resolve(chosen[AXES[a]], spans.get(a))) for a in axes]
        if any(pick.dtype.kind not in "iu" for pick in picks):
            raise Invalid("an index is no integer")

        def check(demand):
            for pick in picks:
                pick.check(demand)
            if 0 in spans.values():
                raise Invalid("there is nothing to look up")
            for axis, span in spans.items():
                demand = demand.along(axis, 0, span)
            value.check(demand._replace(ends=value.ends(demand.ends)))

        def compute(points, outer):
            within, places = points, list(np.indices(shape_of(points), sparse=True))
            for axis, pick in zip(axes, picks, strict=True):
                span = max(spans.get(axis, 1), 1)
                within = replaced(within, axis, indices(axis, 0, span))
                places[axis] = cast(pick.compute(points, outer), int).clip(0, span - 1)
            table = value.compute(within, value.ends(outer))
            return np.broadcast_to(table, shape_of(within))[tuple(places)]

        rest = {a: each for a, each in value.extents.items() if a not in axes}
        extents = merge(Value(bool, rest, None, None), *picks)
        return Value(value.dtype, extents, compute, check, value.weak)

    def _position(self, operand, find):
        value = read(operand)
        box = ORIGIN.box
        for axis, extent in value.extents.items():
            box = replaced(box, axis, (0, extent.span()))

        def check(demand):
            if (0, 0) in box:
                raise Invalid("there is no extreme to find")
            value.check(demand._replace(box=box, ends=value.ends(demand.ends)))

        def compute(axis, outer):
            points = points_of(box)
            numbers = value.compute(points, value.ends(outer))
            held = holes.outside_holes(True, value.extents, points)
            flat, held = (
                np.broadcast_to(each, shape_of(points)).ravel("F")
                for each in (numbers, held)
            )
            if not flat.size:
                return np.int64(0)
            first = np.flatnonzero(held)[find(flat[held])]
            return np.unravel_index(first, shape_of(points), "F")[axis]

        return Indices(
            Value(np.int64, {}, lambda _, ends, a=axis: compute(a, ends), check)
            for axis in sorted(value.extents)
        )

    def argmin(self, operand):
        return self._position(operand, np.argmin)

    def argmax(self, operand):
        return self._position(operand, np.argmax)

    def _reduce(self, operand, name, combine, exact=False):
        value, adds = read(operand), combine is np.add
        dtype = np.dtype(np.int64 if adds and value.dtype.kind != "f" else value.dtype)
        axes = [*map(AXES.index, name)] if name else list(value.extents)
        if not axes or not value.extents.keys() >= set(axes):
            raise Invalid("the value lacks the axis")
        spans = {axis: value.extents[axis].span() for axis in axes}

        def check(demand):
            for axis, span in spans.items():
                demand = demand.along(axis, 0, span)
            value.check(demand._replace(ends=value.ends(demand.ends)))

        def compute(points, outer):
            points = points if name else points_of(ORIGIN.box)
            for axis, span in spans.items():
                points = replaced(points, axis, indices(axis, 0, span))
            numbers = cast(value.compute(points, value.ends(outer)), dtype)
            neutral = identity(combine, dtype)
            numbers = holes.outside_holes(numbers, value.extents, points, neutral)
            numbers = np.broadcast_to(numbers, shape_of(points))
            if adds and not name:
                return exact_sum(numbers)
            if adds and (exact or len(axes) > 1):
                return exact_sums(numbers, axes)
            for axis in axes:
                levels = np.moveaxis(numbers, axis, 0)
                total = np.full(levels.shape[1:], identity(combine, dtype), dtype)
                for level in levels:
                    total = combine(total, level)
                numbers = np.expand_dims(total, axis)
            return numbers

        extents = {a: each for a, each in value.extents.items() if a not in axes}
        return Value(dtype, extents, compute, check)

    def sum(self, operand, axis=None, exact=False):
        return self._reduce(operand, axis, np.add, exact)

    def min(self, operand, axis=None):
        return self._reduce(operand, axis, MINIMUM)

    def max(self, operand, axis=None):
        return self._reduce(operand, axis, MAXIMUM)

    def scan(self, function, init, *inputs, axis="z", reverse=False):
        if isinstance(init, tuple):
            return Scan(function, init, inputs, AXES.index(axis), reverse).results()

        def single(carry, *numbers):
            return [function(*carry, *numbers)]

        return Scan(single, [init], inputs, AXES.index(axis), reverse).results()[0]


class Scan:
    def __init__(self, function, starts, inputs, axis, reverse):
        self.function, self.axis, self.reverse = function, axis, reverse
        self.starts, self.inputs = [*map(read, starts)], [*map(read, inputs)]
        if axis in merge(*self.starts):
            raise Invalid("a start has the scan's axis")
        self.whole = Value(bool, merge(*self.starts, *self.inputs), None, None)
        self.span = self.whole.extents.get(axis, Extent("-")).span()
        # A carry has the type that holds both its start and its next value.
        carries = self.starts
        for _ in range(4):
            carries = [
                constant(np.ones(1, common_type(old, new)), old.weak and new.weak)
                for old, new in zip(
                    carries, self._step(carries, self.inputs), strict=True
                )
            ]
        self.carries = carries

    def _step(self, carries, inputs):
        return [*map(read, self.function(tuple(carries), *inputs))]

    def _check(self, demand):
        low, high = demand.box[self.axis]
        if low < 0 if self.reverse else high > self.span:
            raise Invalid("a read past the scan's last level")
        demand = demand._replace(ends=self.whole.ends(demand.ends))
        for start in self.starts:
            start.check(demand)
        for value in self.inputs:
            value.check(demand.along(self.axis, 0, self.span))

    def _compute(self, part, wanted, outer):
        axis, ends = self.axis, self.whole.ends(outer)
        points = replaced(wanted, axis, indices(axis, 0, self.span))
        level = replaced(points, axis, indices(axis, 0, 1))
        columns = [
            np.broadcast_to(value.compute(points, ends), shape_of(points))
            for value in self.inputs
        ]

        def settle(values):
            return [
                constant(cast(value.compute(level, ends), model.dtype), model.weak)
                for value, model in zip(values, self.carries, strict=True)
            ]

        history = [settle(self.starts)]
        for k in range(self.span)[:: -1 if self.reverse else 1]:
            inputs = [
                constant(column.take([k], axis), value.weak)
                for column, value in zip(columns, self.inputs, strict=True)
            ]
            history.append(settle(self._step(history[-1], inputs)))
        levels = [np.broadcast_to(c[part].compute(), shape_of(level)) for c in history]
        steps = self.span - wanted[axis] if self.reverse else wanted[axis] + 1
        return np.concatenate(levels, axis).take(steps.ravel(), axis, mode="clip")

    def results(self):
        return tuple(
            Value(
                carry.dtype,
                self.whole.extents,
                lambda *at, part=part: self._compute(part, *at),
                self._check,
            )
            for part, carry in enumerate(self.carries)
        )
