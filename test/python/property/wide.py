"""Draws programs whose loops can exchange a wide halo on ranks."""

from dataclasses import replace

from property.formulas import Formulas
from property.generator import Generator


class NearFormulas(Formulas):
    """Leaves out what a split axis refuses, and the sums that need all ranks."""

    def unsplit(self):
        return [axis for axis in self.axes if axis not in "xy"]

    def axis(self):
        return self.random.choice(self.unsplit())

    def some_axes(self, chance_of_more):
        return [self.axis()]

    def pick(self, **weights):
        if "scan" in weights:
            weights |= dict(position=0, shift=6 * bool(weights["shift"]))
            if not self.unsplit():
                weights |= dict(take=0, lookup=0, reduction=0, scan=0)
        return super().pick(
            **weights | dict(position=0) if "data" in weights else weights
        )

    def reduction(self, kind, place, depth, whole=False):
        if whole or depth == 0 or not self.unsplit():
            return super().reduction(kind, place, depth, whole)
        axis = self.axis()
        inner = self.expression(kind, place.with_axis(axis, self.location()), depth)
        return f"hc.max({inner}, '{axis}')"

    def scan(self, kind, place, depth):
        if "z" not in place.at:
            return self.arithmetic(kind, place, depth)
        inner = self.expression(kind, place, depth)
        start = {"f": "0.25", "i": "1", "b": "False"}[kind]
        step = "carry ^ p" if kind == "b" else "p - carry"
        return f"hc.scan(lambda carry, p: {step}, {start}, {inner}, axis='z')"


class WideGenerator(Generator):
    """One loop, perhaps inside another, whose stores pass values on to neighbours."""

    AXES = ("xy", "xy", "xy", "xyz")
    FORMULAS = NearFormulas

    def __init__(self, seed):
        super().__init__(seed)
        self.width = self.random.choice([1, 1, 2, 3])
        self.folds = self.chance(0.3)
        if self.folds:
            self.topology |= {"x": "periodic", "y": "bounded"}

    def names(self):
        return "abcde"[: self.random.randint(2, 5)]

    def spread(self):
        """A store in which every neighbour that is read leaves its mark."""
        spec = self.random.choice(self.targets())
        fitting = [f for f in self.targets() if set(f.axes) <= set(spec.axes)]
        place, terms = self.place({}), []
        for source in self.random.choices(fitting, k=self.random.randint(2, 3)):
            axes = [axis for axis in source.axes if axis in "xy"]
            read = source.name + self.formulas.offsets(place, axes)[0]
            terms.append(self.formulas.convert(read, source.kind, spec.kind))
        if spec.kind != "b" and spec.axes and self.chance(0.3):
            terms.append(f"hc.index('{self.random.choice(spec.axes)}')")
        value = (" ^ " if spec.kind == "b" else " - ").join(terms)
        store = f"{spec.name}[...] = {value}"
        if not spec.axes or self.chance(0.75):
            return [store]
        axis = self.random.choice(spec.axes)
        return [f"with hc.region({axis}={self.range()}):", f"    {store}"]

    def statements(self, indent):
        return dict(spread=10, store=5, fluxes=1.5, fill=1.5, swap=4, local=0.7)

    def block(self, indent, length):
        if indent:
            return super().block(indent, length)
        super().block(0, self.random.randint(0, 1))
        counts = ["count"]
        if self.chance(0.15):
            counts = ["2", "count + n0"]
        for depth, count in enumerate(counts):
            self.lines.append(f"{'    ' * depth}for n{depth} in hc.loop({count}):")
            self.formulas.counters.append(f"n{depth}")
        if self.chance(0.7):
            names = ", ".join(spec.name for spec in self.fields)
            self.attempt(lambda: [f"hc.fill_halo({names})"], len(counts))
        while not self.attempt(self.spread, len(counts)):
            pass
        super().block(len(counts), length)
        if self.chance(0.4):
            self.attempt(self.fill, len(counts))
        self.formulas.counters.clear()
        if self.chance(0.4):
            self.attempt(self.spread, 0)

    def runs(self):
        """On the first grid, a wide halo is often longer than a period."""
        sizes = [(7, 12), (20, 44), (20, 44)]
        return tuple(
            replace(
                self.run([*(self.random.randint(*each) for _ in "xy"), 4]),
                count=self.random.randint(1, 7),
                values="plain",
            )
            for each in sizes
        )


def draw(seed):
    return WideGenerator(seed).draw()
