"""What is measured: each workload's sizes, data and least memory traffic."""

import importlib
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

STEPS = 10
# About how many full-size arrays the model takes, with its scratch.
MODEL_ARRAYS = 30
SIZES = ("cache", "usual", "odd", "large")
# One more size, which serves only to check that a run works.
TINY = "tiny"
# The sizes that only some workloads have. The model's is that of a four-degree globe.
MEDIUM = {"model": (90, 40, 15)}


@dataclass(frozen=True)
class Workload:
    fields: tuple[str, ...]
    # The fields that hold the answer; peers return them in this order.
    outputs: tuple[str, ...]
    # Interior points along x, y and z, for each of SIZES.
    sizes: tuple[tuple[int, ...], ...]
    # The arrays that a step must read, plus those that it must write.
    passes: int
    steps: int = 1
    halo: int = 3


CUBES = ((48, 48, 48), (256, 256, 256), (251, 263, 247), (552, 552, 552))
SLABS = ((48, 48, 32), (256, 256, 64), (251, 263, 61), (810, 810, 64))
TRACERS = ("u", "v", "w", "t", "s")

WORKLOADS = {
    "fill": Workload(TRACERS, TRACERS, SLABS, 10),
    # Only x is filled, in the shape that the PTX baseline has compiled in.
    "row_fill": Workload(("c",), ("c",), ((20, 120),) * len(SIZES), 2, halo=7),
    "wave": Workload(("old", "now", "vsq"), ("old",), CUBES, 4),
    "wave10": Workload(("old", "now", "vsq"), ("now",), CUBES, 4, STEPS),
    "hdiff": Workload(
        ("out", "a"),
        ("out",),
        ((64, 64, 32), (512, 512, 64), (509, 523, 61), (1620, 1620, 64)),
        2,
    ),
    "weno": Workload(("out", "q", "u", "v", "w"), ("out",), SLABS, 5),
    "implicit": Workload(("out", "t", "kappa"), ("out",), SLABS, 3),
    "shallow_water": Workload(
        ("u", "v", "p", "ub", "vb", "pb", "u2", "v2", "p2"),
        ("u", "v", "p", "ub", "vb", "pb"),
        ((128, 128), (2048, 2048), (2003, 2099), (6480, 6480)),
        12,
        STEPS,
        halo=1,
    ),
    # The baroclinic channel of examples/python. It has no least traffic that is known.
    "model": Workload(
        (),
        # After one step, v and w are only what is left of terms that cancel.
        ("u", "T", "S", "eta"),
        ((48, 36, 8), (256, 192, 32), (251, 197, 29), (810, 608, 32)),
        0,
    ),
}
# The yardstick for memory bandwidth.
COPY = Workload(("to", "source"), ("to",), ((512, 512, 256),) * len(SIZES), 2, halo=0)


def example():
    sys.path.append(str(Path(__file__).resolve().parents[2] / "examples" / "python"))
    return importlib.import_module("baroclinic_channel")


def lattice(array):
    """The values on a lattice that has the array's faces."""
    lines = [
        np.unique(np.r_[:4, : n : 1 + n // 48, n - 4 : n] % n) for n in array.shape
    ]
    return array[np.ix_(*lines)]


@dataclass(frozen=True)
class Case:
    """Arrays are indexed (z, y, x) in C order, so x is contiguous for every peer."""

    name: str
    size: str
    dtype: str
    # A sample repeats the call for at least this many seconds.
    sample_time = 0.1

    def __str__(self):
        return f"{self.name} {'x'.join(map(str, self.points))} {self.dtype}"

    @property
    def entry(self):
        """The function of a peer's module that runs it."""
        return self.name

    @property
    def variables(self):
        """What it adds to a worker's environment."""
        return {}

    @property
    def workload(self):
        return COPY if self.name == "copy" else WORKLOADS[self.name]

    @property
    def points(self):
        if self.size == "medium":
            return MEDIUM[self.name]
        if self.size == TINY and self.name != "row_fill":
            return (40, 12, 6)[: len(self.workload.sizes[0])]
        return self.workload.sizes[0 if self.size == TINY else SIZES.index(self.size)]

    @property
    def padded(self):
        return tuple(n + 2 * self.workload.halo for n in reversed(self.points))

    @property
    def interior(self):
        halo = self.workload.halo
        return tuple(slice(halo, halo + n) for n in reversed(self.points))

    @property
    def updates(self):
        """The points that one call computes in each output."""
        inside = math.prod(self.points)
        if self.name == "row_fill":
            return 2 * self.workload.halo * self.padded[0]
        if self.name == "fill":
            return math.prod(self.padded) - inside
        return inside * self.workload.steps

    @property
    def traffic(self):
        """Bytes that a call moves if each step passes over its arrays once."""
        return self.updates * self.workload.passes * np.dtype(self.dtype).itemsize

    @property
    def footprint(self):
        cells = math.prod(self.padded) * (len(self.workload.fields) or MODEL_ARRAYS)
        return cells * np.dtype(self.dtype).itemsize

    def arrays(self):
        """The same plain NumPy arrays in every process."""
        if self.name == "model":
            return {"channel": self.channel("cpu")}
        random = np.random.default_rng(6)
        return {name: self._array(name, random) for name in self.workload.fields}

    def channel(self, device):
        """The model and its first state, over a ridge."""
        return example().build(self.points, device, self.dtype, ridge=400.0)

    def _array(self, name, random):
        array = random.random(self.padded, self.dtype)
        if name in ("u", "v", "w", "ub", "vb"):
            array -= 0.5
        elif name in ("p", "pb"):
            array += 5e4
        elif name == "vsq":
            array *= 0.1
        elif name == "kappa":
            array[self.workload.halo] = array[-self.workload.halo] = 0
        elif name in ("old", "now"):
            for axis in range(3):
                ends = np.moveaxis(array, axis, 0)
                ends[: self.workload.halo] = ends[-self.workload.halo :] = 0
        return array

    def probe(self, result):
        """A result's values, with or without halos, on a lattice that has its faces."""
        result = np.asarray(result)
        if result.shape == self.padded and "fill" not in self.name:
            result = result[self.interior]
        if self.name == "model":
            # Peers differ on whether they keep the face on a high wall.
            result = result[tuple(map(slice, self.points[result.ndim - 1 :: -1]))]
        return lattice(result)

    def probes(self, results):
        return [self.probe(r) for r in results[: len(self.workload.outputs)]]
