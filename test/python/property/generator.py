"""Draws a valid random case from a seed."""

from dataclasses import replace
from random import Random

import numpy as np

from property.case import Case, FieldSpec, Run, kind_of
from property.formulas import NARROW, Formulas, Name, Place
from property.interpreter import Interpreter
from property.values import Invalid

# A program must be valid on a grid of no special size, whatever else it runs on.
ORDINARY = Run((10, 9, 8, 5), s=0.3, m=1, count=3, seed=0)
# Seeds from here on are drawn by RowGenerator.
FIRST_ROW_SEED = 10**6
# And from here on, by HaloGenerator.
FIRST_HALO_SEED = 2 * 10**6


def has_batch(seed):
    """Whether the seed's program has the axis n, as a third of every kind do."""
    return Random(f"batch {seed}").random() < 1 / 3


def is_valid(case, run=ORDINARY):
    try:
        Interpreter(case, run).execute()
    except Invalid:
        return False
    return True


class Generator:
    AXES = (*5 * ["xyz"], "xy", "xy", "x", "xz", "yz", "z")
    FORMULAS = Formulas

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.axes = random.choice(self.AXES) + "n" * has_batch(seed)
        self.formulas = self.FORMULAS(random, [], self.axes, random.random() < 0.4)
        self.chance, self.pick = self.formulas.chance, self.formulas.pick
        self.width = random.choice([0, 1, 1, 2, 2, 3])
        self.topology = {a: self.pick(periodic=3, bounded=3, open=2) for a in self.axes}
        self.folds = self.axes.startswith("xy") and self.chance(0.08)
        if self.folds:
            self.topology |= {"x": "periodic", "y": "bounded"}
        self.order = random.choice(["zyx", "zyx", "xyz", "xyz", "yxz", "zxy"])
        if "n" in self.axes:
            place = random.choice([0, 0, 0, 0, 1, 3])
            self.order = f"{self.order[:place]}n{self.order[place:]}"
        self.dtype = self.pick(float64=3, float32=1)
        self.fields, self.lines, self.variables = [], [], 0
        self.locals = []  # those in scope
        self.defined = []  # by the statement that is being drawn

    def wall(self, axis, axes, dtype):
        data = self.random.choice(
            [0, 2, -1] if kind_of(dtype) == "i" else [0.0, 0.7, -1.3]
        )
        data = abs(data) if dtype == "uint8" else data
        others = [f for f in self.fields if set(f.axes) <= set(axes) - {axis}]
        others = [f for f in others if np.can_cast(f.dtype, dtype, "same_kind")]
        if others and self.chance(0.5):
            data = self.random.choice(others).name
        spacing = 1.0 if kind_of(dtype) == "i" else 0.3
        return self.random.choice(
            3 * [("value", data), ("gradient", data, spacing)] + [None]
        )

    def field(self, name):
        random = self.random
        if self.fields and self.chance(0.4):
            model = self.fields[-1]
            shares = self.chance(0.08)
            return replace(
                model, name=name, same_as=model.same_as or shares * model.name
            )
        axes = self.axes
        if self.chance(0.25) and any(len(f.axes) == len(axes) for f in self.fields):
            axes = "".join(axis for axis in axes if self.chance(0.6))
        if "n" in axes and self.fields and self.chance(0.3):
            axes = axes.replace("n", "")
        if self.chance(0.1):
            axes = "".join(random.sample(axes, len(axes)))
        dtype = self.dtype
        if self.chance(0.25):
            dtype = self.pick(float32=1, float64=1, int32=1, int64=1, bool=1, narrow=2)
            dtype = self.random.choice(NARROW) if dtype == "narrow" else dtype
        at = "".join("-" if a == "n" else self.formulas.location() for a in axes)
        rules, extra = {}, []
        for axis, location in zip(axes, at, strict=True):
            kind = "open" if axis == "n" else self.topology[axis]
            longer = location == "f" or location == "-" and self.chance(0.05)
            extra.append(int(longer and kind != "periodic"))
            if kind == "periodic":
                rules[axis] = ("periodic",), ("periodic",)
            elif kind == "bounded" and dtype != "bool":
                rules[axis] = self.wall(axis, axes, dtype), self.wall(axis, axes, dtype)
        if self.folds and {"x", "y"} <= rules.keys():
            pivot = random.choice("UF")
            rules["y"] = rules["y"][0], ("fold", pivot, random.choice([1, -1]))
            extra[axes.index("y")] *= pivot == "F"
        halo = tuple(
            (self.width, self.width)
            if self.chance(0.85)
            else (random.randint(0, 3), random.randint(0, 3))
            for _ in axes
        )
        halo = tuple((0, 0) if a == "n" else halo[d] for d, a in enumerate(axes))
        order = sorted(range(len(axes)), key=lambda d: self.order.index(axes[d]))
        if self.chance(0.06):
            random.shuffle(order)
        steps = [random.choice([2, -1, -3]) if self.chance(0.04) else 1 for _ in axes]
        layout = tuple(extra), tuple(order), tuple(steps)
        return FieldSpec(name, dtype, axes, at, halo, *layout, rules)

    def case(self, *more):
        return Case(tuple(self.fields), "\n".join([*self.lines, *more]))

    def targets(self):
        """The fields to choose from, where a local one counts double."""
        return self.fields + 2 * self.locals

    def attempt(self, draw, indent):
        """Appends the first of a few drawn statements that keeps the program valid."""
        filled = ", ".join(spec.name for spec in self.targets() if spec.rules)
        for _ in range(8):
            self.defined = []
            drawn = draw()
            for lines in drawn, [f"hc.fill_halo({filled})", *drawn]:
                lines = ["    " * indent + line for line in lines]
                if is_valid(self.case(*lines)):
                    self.lines += lines
                    return True
        return False

    def place(self, at):
        return Place(at, dict.fromkeys("xyz", (self.width, self.width)))

    def depth(self):
        return self.random.choice([0, 1, 1, 2, 2, 2, 3])

    def range(self):
        if self.chance(0.3):
            return self.random.choice([self.formulas.bound(), "-1", "hc.end"])
        low = self.random.choice(["0", "0", "1", "1", "-1", "m", self.formulas.bound()])
        high = self.random.choice(
            ["hc.end", "hc.end - 1", "hc.end + 1", "hc.end - m", "3"]
        )
        return f"({low}, {high})"

    def store(self):
        spec = self.random.choice(self.targets())
        place = self.place(dict(zip(spec.axes, spec.at, strict=True)))
        kind, lines = spec.kind, []
        if self.chance(0.4) and spec.axes:
            lines.append(self.variable(kind, place))
        sign = "+=" if kind != "b" and self.chance(0.15) else "="
        if lines:
            name = lines[0].split()[0]
            subscript = self.formulas.offsets(place, [*spec.axes])[0]
            rest = self.formulas.operand(kind, place, self.depth() - 1)
            join = "^" if kind == "b" else "-"
            value = f"{name}{subscript} {join} {name} {join} {rest}"
        else:
            value = self.formulas.operand(kind, place, self.depth())
        indent = ""
        while spec.axes and self.chance(0.25):
            axes = self.random.sample(
                spec.axes, 1 + (len(spec.axes) > 1 and self.chance(0.3))
            )
            ranges = ", ".join(f"{axis}={self.range()}" for axis in axes)
            lines.append(f"{indent}with hc.region({ranges}):")
            indent += "    "
        return [*lines, f"{indent}{spec.name}[...] {sign} {value}"]

    def fluxes(self):
        """Costly values, each read at several offsets by the next: the makings of
        stages and scratch."""
        spec = self.random.choice(self.targets())
        axes, formulas = [*spec.axes], self.formulas
        at = {axis: formulas.location() for axis in axes}
        near = Place(at, dict.fromkeys("xyz", (self.width > 2,) * 2))
        step = Place(at, dict.fromkeys("xyz", (1, 1)))
        lines, value = [], formulas.leaf("f", near)
        for _ in range(self.random.randint(1, 2)):
            self.variables += 1
            name = f"t{self.variables}"
            a, b = (formulas.expression("f", near, n) for n in (0, self.depth() // 2))
            lines.append(f"{name} = {value}[0] / (1 + {a} ** 2) + hc.sqrt(abs({b}))")
            reads = [
                name + formulas.offsets(step, axes)[0]
                for _ in range(self.random.randint(1, 4))
            ]
            value = f"({' + '.join(reads)} - {name})"
            if self.chance(0.15) and axes:
                k = f"hc.index('{self.random.choice(axes)}')"
                value = f"hc.where(({k} > 0) & ({k} < hc.end - 1), {value}, s)"
        for target in [spec, *self.random.choices(self.fields, k=self.chance(0.4))]:
            lines.append(f"{target.name}[...] = s * {value}[0]")
            value = name + formulas.offsets(step, axes)[0]
        return lines

    def variable(self, kind, place):
        self.variables += 1
        name = f"t{self.variables}"
        room = dict.fromkeys("xyz", (max(0, self.width - 1),) * 2)
        value = self.formulas.expression(kind, place._replace(room=room), self.depth())
        self.defined.append(Name(name, kind, place.at))
        return f"{name} = {value}[...]"

    def fill(self):
        chosen = self.random.choices(self.targets(), k=self.random.randint(1, 3))
        return [f"hc.fill_halo({', '.join(spec.name for spec in chosen)})"]

    def swap(self):
        if self.locals and self.chance(0.6):
            local = self.random.choice(self.locals)
            alike = [f for f in self.targets() if replace(f, name=local.name) == local]
            return [f"hc.swap({local.name}, {self.random.choice(alike).name})"]
        first = self.random.randrange(len(self.fields))
        return [f"hc.swap({self.fields[first - 1].name}, {self.fields[first].name})"]

    def local(self, indent):
        model = self.random.choice(self.targets())
        self.variables += 1
        spec = replace(model, name=f"t{self.variables}")
        self.lines.append(f"{'    ' * indent}{spec.name} = hc.zeros_like({model.name})")
        self.locals.append(spec)
        at = dict(zip(spec.axes, spec.at, strict=True))
        self.formulas.names.append(Name(spec.name, spec.kind, at))
        self.attempt(self.store, indent)

    def leave(self):
        return [f"hc.break_if({self.reason_to_leave()})"]

    def reason_to_leave(self):
        counter = self.random.choice(self.formulas.counters)
        plain = self.random.choice([f"{counter} >= m", f"{counter} == 1", "s > 0"])
        kind = self.pick(f=2, i=1, b=1)
        data = self.formulas.reduction(kind, self.place({}), self.depth() - 1, True)
        data = data if kind == "b" else f"{data} > {self.random.choice(['0', 's'])}"
        both = f"({plain}) {self.random.choice('&|')} ({data})"
        return self.random.choice([plain, data, both])

    def solve(self):
        """The operator is seldom symmetric, but the iteration is defined for any."""
        spec, formulas = self.random.choice(self.targets()), self.formulas
        place = self.place(dict(zip(spec.axes, spec.at, strict=True)))
        axes = [axis for axis in spec.axes if axis != "n"]
        weight, b = (formulas.operand("f", place, self.depth() // 2) for _ in "wb")
        around = [f"p{formulas.offsets(place, axes)[0]}" for _ in range(3)]
        scale = f"(3 + abs({weight}))"
        operator = f"lambda p: {scale} * p - {around[0]} - {around[1]}"
        smoother = self.random.choice([None, f"p / {scale}", f"p + 0.25 * {around[2]}"])
        self.variables += 1
        count, norm = f"k{self.variables}", f"e{self.variables}"
        self.defined += [Name(count, "i", {}), Name(norm, "f", {})]
        options = (
            f"tolerance={self.random.choice([0.0, 0.01, 0.2])}, "
            f"limit={self.random.choice(['count', '2 * count', '5'])}, "
            f"preconditioner={smoother and f'lambda p: {smoother}'}"
        )
        lines = [f"{count}, {norm} = hc.solve({operator}, {spec.name}, {b}, {options})"]
        return lines + [f"{spec.name}[...] += {count} - {norm}"] * self.chance(0.6)

    def result(self):
        kind = self.random.choice(self.fields).kind
        value = self.formulas.reduction(
            kind, self.place({}), self.depth() - 1, whole=True
        )
        return [f"return {value}"]

    def statements(self, indent):
        """The weight of each method that draws one."""
        return dict(
            store=10,
            fluxes=2.5 * self.width,
            fill=1.5,
            swap=2 + 2 * bool(self.locals),
            local=1.5,
            leave=7 * bool(indent),
            solve=0.7,
            loop=(4, 1.5, 0)[indent],
        )

    def block(self, indent, length):
        names, known = self.formulas.names, len(self.formulas.names)
        outer = len(self.locals)
        for _ in range(length):
            form = self.pick(**self.statements(indent))
            if form in ("loop", "local"):
                getattr(self, form)(indent)
            elif self.attempt(getattr(self, form), indent):
                names += self.defined
        del names[known:], self.locals[outer:]

    def loop(self, indent):
        counters = self.formulas.counters
        # The compiler checks a loop as if it repeated, so each must at some time.
        multiples = [f"3 * {counter}" for counter in counters]
        count = self.random.choice(["count", "count", "2", "count - 1", *multiples])
        counters.append(f"n{indent}")
        self.lines.append("    " * indent + f"for n{indent} in hc.loop({count}):")
        start = len(self.lines)
        self.block(indent + 1, self.random.randint(1, 4))
        if len(self.lines) == start:
            self.lines.pop()
        counters.pop()

    def run(self, sizes):
        random = self.random
        sizes = [
            size + size % 2 * (self.folds and axis == 0)
            for axis, size in enumerate(sizes)
        ]
        if "n" in self.axes:
            sizes.append(random.choice([0, 1, 1, 2] if max(sizes) < 7 else [2, 3, 4]))
        return Run(
            tuple(sizes),
            s=round(random.uniform(-2, 2), 3),
            m=random.choice([0, 1, 1, 2]),
            count=random.choice([0, 1, 2, 3, 3, 4]),
            seed=random.getrandbits(32),
        )

    def runs(self):
        """An ordinary grid, a tiny one, and one that spans vectors and blocks."""
        random = self.random
        large = [random.randint(4, 8), random.randint(4, 20), random.randint(17, 75)]
        random.shuffle(large)
        return (
            self.run(random.randint(4, 11) for _ in "xyz"),
            self.run(random.choice([0, 1, 1, 2, 2, 3, 3, 5]) for _ in "xyz"),
            self.run(large),
        )

    def names(self):
        return "abcde"[: self.random.randint(1, 5)]

    def draw(self):
        for name in self.names():
            spec = self.field(name)
            self.fields.append(spec)
            at = dict(zip(spec.axes, spec.at, strict=True))
            self.formulas.names.append(Name(name, spec.kind, at))
        while not self.lines:
            self.block(0, self.random.randint(1, 4))
        self.finish()
        return replace(self.case(), runs=self.runs())

    def finish(self):
        if self.chance(0.15):
            self.attempt(self.result, 0)


class RowGenerator(Generator):
    """Many fields, wide stencils and long rows, which the CPU's loops treat apart."""

    def __init__(self, seed):
        super().__init__(seed)
        self.width = self.random.choice([2, 3, 3])
        self.formulas.located = False
        self.row = [axis for axis in self.order if axis in self.axes.strip("n")][-1]

    def names(self):
        return "abcdefgh"[: self.random.randint(6, 8)]

    def depth(self):
        return self.random.choice([0, 1, 1, 2])

    def window(self):
        """One field's neighbours along a row, stored in one other field or in five."""
        source, *targets = self.random.sample(self.fields, self.random.choice([2, 6]))
        offsets = range(-self.width, self.width + 1)
        reads = [
            source.name + str([n * (axis == self.row) for axis in "xyz"])
            for n in self.random.sample(offsets, self.random.randint(3, len(offsets)))
        ]
        lines = []
        for target in targets:
            self.random.shuffle(reads)
            value = (" ^ " if source.dtype == "bool" else " - ").join(reads)
            kinds = source.kind, target.kind
            value = self.formulas.convert(f"({value})", *kinds)
            lines.append(f"{target.name}[...] = {value}")
        if self.chance(0.3):
            region = f"with hc.region({self.row}={self.range()}):"
            return [region, *(f"    {line}" for line in lines)]
        return lines

    def block(self, indent, length):
        for _ in range(length + 1):
            if self.chance(0.5):
                self.attempt(self.window, indent)
            super().block(indent, 1)

    def runs(self):
        sizes = [
            self.random.randint(*(17, 75) if a == self.row else (3, 12)) for a in "xyz"
        ]
        return (*super().runs()[:2], self.run(sizes))


class HaloGenerator(Generator):
    """Mostly planes, with fills beside stores to other fields, which host them."""

    AXES = (*5 * ["xy"], "x", "xz", "xyz")

    def __init__(self, seed):
        super().__init__(seed)
        self.width = self.random.choice([1, 2, 3])
        self.topology = {a: self.pick(periodic=1, bounded=1) for a in self.axes}
        self.folds = False
        self.formulas.located = False

    def names(self):
        return "abcde"[: self.random.randint(3, 5)]

    def neighbours(self):
        """Fills some fields, and stores a formula of their neighbours in another."""
        count = self.random.randint(2, 3)
        target, *sources = self.random.sample(self.fields, count)
        kind, place = target.kind, self.place({})
        reads = [
            self.formulas.convert(
                spec.name + self.formulas.offsets(place, [*spec.axes])[0],
                spec.kind,
                kind,
            )
            for spec in self.random.choices(sources, k=self.random.randint(1, 4))
        ]
        store = f"{target.name}[...] = {(' ^ ' if kind == 'b' else ' - ').join(reads)}"
        fill = f"hc.fill_halo({', '.join(spec.name for spec in sources)})"
        if target.axes and self.chance(0.3):
            region = (
                f"with hc.region({self.random.choice(target.axes)}={self.range()}):"
            )
            return [fill, region, f"    {store}"]
        return [fill, store]

    def block(self, indent, length):
        for _ in range(length):
            self.attempt(self.neighbours, indent)
            if self.chance(0.7):
                super().block(indent, 1)


def draw(seed):
    if seed >= FIRST_HALO_SEED:
        return HaloGenerator(seed).draw()
    return (RowGenerator if seed >= FIRST_ROW_SEED else Generator)(seed).draw()
