"""Running launches together, tile by tile, changes no bit of any field."""

import contextlib
import ctypes
import mmap
import tempfile

import numpy as np
import pytest

import halocline as hc
from support import workloads
from support.backends import assert_same_bits


def wave():
    grid = hc.Grid((9, 61, 70), halo=3)
    fields = [grid.field() for _ in range(3)]
    return workloads.wave_steps, fields, (*fields, (-1.0, 0.1, 0.01, 0.001), 5)


def shallow_water():
    state, base = workloads.shallow_water_fields(workloads.shallow_water_start(11, 97))
    return workloads.shallow_water, [*state, *base], (state, base, 90.0, 7)


@hc.stencil
def mix(T, v, surface, steps):
    for n in hc.loop(steps):
        surface[...] = 0.01 * hc.sum(T, "z")
        hc.fill_halo(T, v, surface)
        v[...] = v + hc.delta(T + surface, "y") + 0.1 * T[1, -2, 1]
        hc.fill_halo(v)
        with hc.region(y=(n, hc.end)):
            T[...] = T[0, 2, -1] - 0.3 * hc.delta(v, "y")


def walls_and_columns():
    grid = hc.Grid((7, 83, 20), halo=2, topology=("periodic", "bounded", "bounded"))
    surface = grid.field(axes="xy")
    T = grid.field(boundary={"z": (hc.Gradient(0.5), hc.Value(surface))})
    v = grid.field(at="cfc")
    return mix, [T, v, surface], (T, v, surface, 4)


@hc.stencil
def shift(a, b, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(a)
        b[...] = a[1, 2, -1] - 0.5 * a[0, -1, 2]
        hc.fill_halo(b)
        a[...] = a + b[-1, 2, -2]


def in_c_order(y=None):
    y = y or (hc.Value(1.0), hc.Gradient(2.0))
    rules = {"x": hc.Periodic(), "y": y, "z": hc.Gradient(0.0)}
    a, b = (hc.Field(np.empty((64, 55, 10)), 2, at="ccc", boundary=rules) for _ in "ab")
    return shift, [a, b], (a, b, 3)


def with_a_fold():
    return in_c_order((hc.Gradient(0.0), hc.Fold("U", -1)))


@contextlib.contextmanager
def sharing_pages(array):
    """Makes the two halves of an array one memory, behind the runtime's back."""
    low, high = np.lib.array_utils.byte_bounds(array)
    size, map_fixed = mmap.PAGESIZE, 0x10
    start = -(-low // size) * size
    half = (high - start) // (2 * size) * size
    content, libc = ctypes.string_at(start, half), ctypes.CDLL(None)

    def remap(flags, file):
        for address in start, start + half:
            access = mmap.PROT_READ | mmap.PROT_WRITE
            place = ctypes.c_void_p(address), ctypes.c_size_t(half)
            libc.mmap(*place, access, flags | map_fixed, file, ctypes.c_long(0))

    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(content)
        remap(mmap.MAP_SHARED, file.fileno())
    try:
        yield
    finally:
        remap(mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1)


@pytest.mark.parametrize(
    "build", [wave, shallow_water, walls_and_columns, in_c_order, with_a_fold]
)
def test_tiles_keep_the_bits(build, monkeypatch):
    stencil, fields, arguments = build()

    def run(tile, threads, arrange=contextlib.nullcontext):
        monkeypatch.setenv("HALOCLINE_TEST_TILE", str(tile))
        monkeypatch.setenv("HALOCLINE_NUM_THREADS", str(threads))
        rng = np.random.default_rng(1)
        for field in fields:
            field.array[...] = rng.uniform(1, 2, field.array.shape)
        # The settings are read at a stencil's first call.
        with arrange(fields[0].array):
            hc.stencil(stencil.__wrapped__)(*arguments)
            return [field.array.copy() for field in fields]

    # With cells in two places, the order of the points shows: there are tiles.
    whole, again, in_tiles = (run(tile, 1, sharing_pages)[0] for tile in (0, 0, 2))
    assert np.array_equal(whole, again, equal_nan=True)
    assert not np.array_equal(whole, in_tiles, equal_nan=True)

    plain = run(0, 1)
    assert all(np.isfinite(array).all() for array in plain)
    for tile, threads in (1, 1), (2, 1), (3, 2), (1, 2), (2, 3), (8, 6):
        for tiled, expected in zip(run(tile, threads), plain, strict=True):
            assert_same_bits(tiled, expected)
