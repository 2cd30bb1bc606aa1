"""Steps a wave on a periodic 3-D grid, and checks every bit against NumPy.

python examples/demo.py [--size 128] [--steps 100] [--ptx build/wave.ptx]
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

import halocline as hc

# The sixth-order Laplacian: the weights of the point, and of its neighbours at
# distances 1, 2 and 3.
WEIGHTS = (-49 / 6, 3 / 2, -3 / 20, 1 / 90)
CHECKED_STEPS = 3


def next_level(old, now, courant2, shift):
    """The leapfrog step. `shift(field, offset)` reads a neighbour."""
    laplacian = WEIGHTS[0] * now
    for r in (1, 2, 3):
        offsets = [(r, 0, 0), (-r, 0, 0), (0, r, 0), (0, -r, 0), (0, 0, r), (0, 0, -r)]
        first, *others = (shift(now, offset) for offset in offsets)
        laplacian = laplacian + WEIGHTS[r] * sum(others, first)
    return 2 * now - old + courant2 * laplacian


@hc.stencil
def wave(old, now, courant2, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(now)
        old[...] = next_level(old, now, courant2, lambda field, offset: field[offset])
        hc.swap(old, now)
    return hc.max(abs(now))


def wave_in_numpy(old, now, courant2, steps):
    def shift(array, offset):
        return np.roll(array, np.negative(offset), (0, 1, 2))

    for _ in range(steps):
        old, now = now, next_level(old, now, courant2, shift)
    return now


def make_grid(size):
    shape = dict(size=(size,) * 3, halo=3, extent=(1, 1, 1))
    try:
        grid = hc.Grid(**shape, device="cuda")
    except hc.ArgumentError as refusal:
        print(f"Running on the CPU, since {refusal}")
        return hc.Grid(**shape)
    driver = os.environ.get("HALOCLINE_CUDA_DRIVER")
    print(f"Running PTX through {driver}" if driver else "Running on the GPU")
    return grid


def pulse(x, y, z):
    return np.exp(-100 * ((x - 0.5) ** 2 + (y - 0.5) ** 2 + (z - 0.5) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=128, help="points along each axis")
    parser.add_argument("--steps", type=int, default=100, help="steps to time")
    parser.add_argument("--ptx", type=Path, default=Path("build/wave.ptx"))
    options = parser.parse_args()

    grid = make_grid(options.size)
    old, now, courant2 = grid.field(), grid.field(), grid.field()
    old.set(pulse)
    now.set(pulse)
    courant2.set(lambda x, y, z: 0.08 + 0.04 * np.sin(2 * np.pi * z))

    expected = wave_in_numpy(old.numpy(), now.numpy(), courant2.numpy(), CHECKED_STEPS)
    wave(old, now, courant2, CHECKED_STEPS)
    if not np.array_equal(now.numpy(), expected):
        sys.exit(f"After {CHECKED_STEPS} steps the result differs from NumPy's")
    print(f"After {CHECKED_STEPS} steps the result has the same bits as NumPy's")

    start = time.perf_counter()
    peak = wave(old, now, courant2, options.steps)
    seconds = time.perf_counter() - start
    rate = options.steps * options.size**3 / seconds / 1e6
    print(
        f"{options.steps} more steps of {options.size}^3 points took {seconds:.2f} s: "
        f"{rate:.0f} million points a second, ending with a peak of {peak:.4f}"
    )

    options.ptx.parent.mkdir(parents=True, exist_ok=True)
    options.ptx.write_text(wave.lower(old, now, courant2, 1).ptx("sm_90"))
    print(f"The PTX for sm_90 is in {options.ptx}")


if __name__ == "__main__":
    main()
