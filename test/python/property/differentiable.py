"""Draws a case in float64 that returns one float, and what to differentiate it by."""

from dataclasses import replace
from itertools import count

import numpy as np

from property.formulas import Formulas
from property.generator import Generator
from property.interpreter import Interpreter
from property.values import Invalid

# A larger number would hide the errors of small ones in a sum.
LARGEST = 1e3


def is_tame(interpreter, value):
    """Whether a finished run has left only floats of a moderate size."""
    fields = [f for f in interpreter.fields.values() if f.spec.kind == "f"]
    return np.isfinite(value) and all((abs(f.array) <= LARGEST).all() for f in fields)


class FormulasWithoutPoles(Formulas):
    TYPES = Formulas.TYPES | {"f": ("float64",)}
    REAL_FORMS = (
        *3 * ("{a} + {b}", "{b} - {a}", "{b} * {a}", "{a} * {b}"),
        "{b} / (1 + {a} ** 2)", "{b} / (0.5 + abs({a}))", "-{a}", "{a} ** 2",
        "hc.sqrt(abs({a}))", "hc.sqrt(1 + {a} ** 2)", "hc.floor({a}) + {b}",
        "hc.minimum({a}, {b})", "hc.maximum({b}, {a})",
        "hc.stop_gradient({a}) * {b}", "{b} + hc.stop_gradient({a})",
    )  # fmt: skip


class GradientGenerator(Generator):
    FORMULAS = FormulasWithoutPoles

    def field(self, name):
        spec = super().field(name)
        is_real = spec.kind == "f" or not self.fields
        return replace(spec, dtype="float64") if is_real else spec

    def names(self):
        return "abcd"[: self.random.choice([1, 2, 2, 3, 3, 4])]

    def statements(self, indent):
        more = dict(loop=(8, 2.5, 0)[indent], leave=4 * bool(indent), solve=1.2)
        steps = dict(step=6 * bool(indent), costly_step=12 * bool(indent))
        return super().statements(indent) | more | steps | dict(fail=bool(indent))

    def block(self, indent, length):
        """Shorter than usual, since a gradient has several times the kernels."""
        super().block(indent, length - (length > 2))

    def fail(self):
        """A break that fails, though only in the call with the most passes."""
        condition = f"({self.reason_to_leave()}) & (count > 4)"
        return [f"fail_if({condition}, {self.formulas.counters[-1]}, s)"]

    def step(self):
        """A bounded update whose reverse needs the state, as a model's step does."""
        spec = self.random.choice(self.targets())
        place = self.place(dict(zip(spec.axes, spec.at, strict=True)))
        change = self.formulas.expression("f", place, self.depth() // 2)
        moved = spec.name + self.formulas.offsets(place, [*spec.axes])[0]
        return [f"{spec.name}[...] = ({moved} + {change}) / (1 + {spec.name} ** 2)"]

    def costly_step(self):
        """One whose factor is quicker to keep for the reverse than to compute again."""
        spec, formulas = self.random.choice(self.targets()), self.formulas
        place = self.place(dict(zip(spec.axes, spec.at, strict=True)))
        subscript = ""
        if self.chance(0.3):
            subscript, place = formulas.offsets(place, [*spec.axes])
        self.variables += 1
        factor, own = f"w{self.variables}", spec.name
        lines = [f"{factor} = {own} + {formulas.operand('f', place, 1)}"]
        lines += 6 * [f"{factor} = 0.5 + {factor} / hc.sqrt(1 + {factor} ** 2)"]
        update = f"{own}[...] = {own} * {factor}{subscript} / (1 + {own} ** 2)"
        return [*lines, update]

    def solve(self):
        """Symmetric and solved to rounding, since the derivative assumes both."""
        spec, formulas = self.random.choice(self.targets()), self.formulas
        at = dict(zip(spec.axes, spec.at, strict=True))
        kinds = {a: [rule for rule in pair if rule] for a, pair in spec.rules.items()}
        folds = [rule for rule in kinds.get("y", ()) if rule[0] == "fold"]
        # A mirror through a point, not between two, counts a neighbour twice.
        if folds and (at["y"] == "f") != (folds[0][1] == "U"):
            return self.store()
        pairs = ["0"]
        for axis in spec.axes.replace("n", "") if self.width else "":
            slopes = any(rule[0] == "gradient" for rule in kinds.get(axis, ()))
            if not (slopes and at[axis] == "f") and self.chance(0.8):
                pairs += [f"p{[n * (a == axis) for a in 'xyz']}" for n in (-1, 1)]
        weight, b = (
            formulas.operand("f", self.place(at), self.depth() // 2) for _ in "wb"
        )
        self.variables += 1
        scale = f"w{self.variables}"
        operator = f"lambda p: {scale} * p - 0.1 * s * ({' + '.join(pairs)})"
        smoother = self.random.choice([None, f"lambda p: p / {scale}"])
        options = f"tolerance=1e-16, limit=60, preconditioner={smoother}"
        return [
            f"{scale} = 3 + 1 / (1 + ({weight}) ** 2)",
            f"hc.solve({operator}, {spec.name}, {b}, {options})",
        ]

    def term(self, spec):
        """What a field adds to the result at each point."""
        name, axes = spec.name, spec.axes
        ramp = " + ".join(f"{n + 1} * hc.index('{a}')" for n, a in enumerate(axes))
        place = self.place(dict(zip(axes, spec.at, strict=True)))
        forms = [
            f"{name} * (({ramp or 0}) % 5 - 1.5)",
            f"{name} * (1 + 0.1 * {name})",
            f"hc.sqrt(1 + {name} ** 2)",
            f"{name} * (1 + 0.1 * {name}{self.formulas.offsets(place, [*axes])[0]})",
        ]
        return self.random.choice(forms)

    def result(self):
        """Most of what the program leaves, with one sum for each shape of field."""
        shapes = {}
        for spec in self.fields:
            if spec.kind == "f" and (not shapes or self.chance(0.85)):
                shape = frozenset(zip(spec.axes, spec.at, spec.extra, strict=True))
                shapes.setdefault(shape, []).append(self.term(spec))
        parts = [
            f"{'hc.sum' * bool(shape)}({' + '.join(terms)})"
            for shape, terms in shapes.items()
        ]
        if self.chance(0.2):
            parts.append(self.formulas.reduction("f", self.place({}), 1, whole=True))
        return [f"return {' + '.join(parts)}"]

    def finish(self):
        while not self.attempt(self.result, 0):
            pass

    def runs(self):
        """An ordinary grid, a tiny one, and a longer one with ties and more passes."""
        random = self.random
        long = [random.randint(4, 5), random.randint(4, 6), random.randint(9, 36)]
        random.shuffle(long)
        ordinary, tiny, tied = (
            self.run(random.randint(4, 7) for _ in "xyz"),
            self.run(random.choice([0, 1, 1, 2, 2, 3, 3, 5]) for _ in "xyz"),
            self.run(long),
        )
        members = [max(2, n) for n in ordinary.sizes[3:]]
        ordinary = replace(ordinary, sizes=(*ordinary.sizes[:3], *members))
        return (
            replace(ordinary, count=random.randint(2, 4), values="plain"),
            replace(tiny, values="plain"),
            replace(
                tied, count=random.randint(0, 6), s=round(2 * tied.s) / 2, values="tied"
            ),
        )

    def draw(self):
        case = super().draw()
        names = [spec.name for spec in self.fields if spec.kind == "f"] + ["s"]
        if self.chance(0.3):
            names = sorted({*self.random.choices(names, k=len(names) // 2 + 1)})
        return replace(case, wrt=tuple(names))


def draw(seed):
    """The first of the seed's cases whose ordinary run is valid and tame."""
    for attempt in count():
        case = GradientGenerator(f"gradient {seed} {attempt}").draw()
        interpreter = Interpreter(case, case.runs[0], case.storages(case.runs[0]))
        try:
            if is_tame(interpreter, interpreter.execute()):
                return case
        except Invalid:
            pass
