"""A test case: a stencil's source text, and a description of its arguments."""

from dataclasses import dataclass, field
from mmap import PAGESIZE

import numpy as np

from halocline import Error
from halocline._trace import loops

GUARD = 2
FAILURE = "a drawn break fails in pass {} with {}"


def fail_if(condition, counter, number):
    loops.fail_if(condition, Error, FAILURE, counter, number)


def kind_of(dtype):
    """A letter for floats, integers or bool."""
    return dtype[0].replace("u", "i")


@dataclass(frozen=True)
class FieldSpec:
    """`at`, `halo`, `extra`, `order` and `steps` have an entry for each of `axes`.

    Rules are those of support.halo_reference, with a field's name for `Data`.
    """

    name: str
    dtype: str
    axes: str
    at: str
    halo: tuple
    extra: tuple  # 1 where the interior has N + 1 points
    order: tuple  # the dimensions from the slowest in memory to the fastest
    steps: tuple
    rules: dict = field(default_factory=dict)
    same_as: str = ""  # the earlier field whose array this one shares

    @property
    def kind(self):
        return kind_of(self.dtype)

    def interior(self, sizes):
        return [
            sizes["xyzn".index(axis)] + extra
            for axis, extra in zip(self.axes, self.extra, strict=True)
        ]

    def shape(self, sizes):
        interior = self.interior(sizes)
        return [n + sum(pair) for n, pair in zip(interior, self.halo, strict=True)]

    def storage(self, run, random):
        """Random values for the array, the gaps in it and the guard cells around it."""
        shape = self.shape(run.sizes)
        whole = [shape[d] * abs(self.steps[d]) + 2 * GUARD for d in self.order]
        if self.dtype == "bool":
            return np.asarray(random.random(whole) < 0.5)
        if self.kind == "i":
            most = 9 if np.dtype(self.dtype).itemsize > 2 else 200
            values = np.array(random.integers(-most, most + 1, whole)).astype(
                self.dtype
            )
            rare = [np.iinfo(self.dtype).min, np.iinfo(self.dtype).max]
        else:
            values = np.array(random.normal(size=whole), self.dtype)
            rare = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 1e30]
            if run.values == "tied":
                values[...] = np.round(2 * values) / 2
        if run.values == "any" and random.random() < 0.15:
            chosen = np.asarray(random.random(whole) < 0.05)
            values[chosen] = random.choice(rare, chosen.sum())
        return values

    def place(self, storage, offset):
        """A copy in which the first interior point lies at `offset` in a page."""
        array = self.view(storage)
        origin = array.ctypes.data - storage.ctypes.data
        origin += sum(
            low * stride
            for (low, _), stride in zip(self.halo, array.strides, strict=True)
        )
        block = np.empty(storage.nbytes + PAGESIZE, np.uint8)
        start = (offset - origin - block.ctypes.data) % PAGESIZE
        copy = np.ndarray(storage.shape, storage.dtype, block, start)
        copy[...] = storage
        return copy

    def view(self, storage):
        """The field's array within its storage."""
        inner = storage[(..., *[slice(GUARD, -GUARD)] * len(self.axes))]
        inner = inner.transpose(np.argsort(self.order).tolist())
        return inner[(..., *[slice(None, None, step) for step in self.steps])]


@dataclass(frozen=True)
class Run:
    """One call: the sizes along x, y, z and perhaps n, and `s`, `m` and `count`.

    The fields' `values` are "any", with rare ones such as NaN; "plain"; or "tied",
    which are multiples of a half, and so often equal or 0.
    """

    sizes: tuple
    s: float
    m: int
    count: int
    seed: int
    values: str = "any"
    holes: tuple | None = None  # a property.holes.Holes


@dataclass(frozen=True)
class Case:
    fields: tuple
    body: str
    runs: tuple = ()
    wrt: tuple = ()  # the parameters to differentiate by

    @property
    def source(self):
        names = ", ".join(spec.name for spec in self.fields)
        lines = [f"def program({names}, s, m, count):", *self.body.splitlines()]
        return "\n    ".join(lines) + "\n"

    def function(self, hc):
        """The program, written against `hc`: Halocline, or the interpreter."""
        scope = {"hc": hc, "fail_if": getattr(hc, "fail_if", fail_if)}
        exec(compile(self.source, "<program>", "exec"), scope)
        return scope["program"]

    def storages(self, run):
        random = np.random.default_rng(run.seed)
        storages = {}
        for spec in self.fields:
            if not spec.same_as:
                # The CPU's loops differ where many fields start at like offsets.
                offset = 0 if run.seed % 2 else 328 * len(storages)
                storages[spec.name] = spec.place(spec.storage(run, random), offset)
        return storages

    def __str__(self):
        wrt = [f"wrt={self.wrt}"] * bool(self.wrt)
        return "\n".join([*map(repr, (*self.fields, *self.runs)), *wrt, self.source])
