"""Grids that cross each edge of the generated loops: vectors, tiles, strips, warps."""

import ctypes
import math
import mmap
from contextlib import nullcontext

import numpy as np
import pytest

import halocline as hc
from support import workloads
from support.backends import Backend, assert_same_bits, report_figures
from support.narrow import narrow_vectors
from support.workloads import HALO

COEF = (-2.5, 0.3, -0.07, 0.011)
# Rows shorter than a vector, around one and two overlapping warps, and past a
# tile; more rows than a tile has; and more planes than a thread marches through.
SHAPES = [
    *((n, 3, 2) for n in (1, 2, 3, 7, 8, 9, 17, 30, 31, 32, 33, 62, 63, 131)),
    (4100, 2, 2),
    (5, 67, 3),
    (4, 1, 35),
]
CASES = {
    "wave": (3, lambda *arrays: workloads.wave_reference(*arrays, COEF), [COEF]),
    "hdiff": (3, lambda _, *arrays: workloads.hdiff_reference(*arrays), []),
    "weno": (5, lambda _, *arrays: workloads.weno_reference(*arrays), []),
}


@pytest.fixture(params=[nullcontext, narrow_vectors], ids=["native", "narrow"])
def each_width(request):
    """For tests that make their stencils anew."""
    with request.param():
        yield


def check(backend, rng, name, shape, dtype):
    count, reference, numbers = CASES[name]
    padded = [n + 2 * HALO for n in reversed(shape)]
    arrays = [rng.standard_normal(padded, dtype).T for _ in range(count)]
    expected = arrays[0].copy()
    workloads.shifted(expected)[...] = reference(*arrays)
    fields = [backend.field(array, HALO) for array in arrays]
    getattr(workloads, name)(*fields, *numbers)
    assert_same_bits(backend.numpy(fields[0].array), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", CASES)
def test_every_point_is_written_and_no_other(backend, rng, name, dtype):
    for shape in SHAPES:
        check(backend, rng, name, shape, dtype)


def continued_fraction(a, b):
    for n in range(1, 9):
        b = (a + n) / (b * b + 2)
    return b


@hc.stencil
def chained_divisions(a, b, c):
    a[...] = continued_fraction(a, b)
    with hc.region(x=(2, hc.end - 1)):
        b[...] = a / (b + 1)
    c[...] = b + c
    return hc.sum(a)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_pipelined_steps_keep_their_order(rng, dtype):
    """Rows from too short for the pipeline to long enough to be aligned."""
    for n in (*range(3, 45), 803):
        a, b, c = arrays = rng.random((3, 2, n), dtype).transpose(0, 2, 1)
        new_a, new_b = continued_fraction(a, b), b.copy()
        new_b[2:-1] = (new_a / (b + 1))[2:-1]
        expected = np.array([new_a, new_b, new_b + c])
        total = chained_divisions(a, b, c)
        assert_same_bits(arrays, expected)
        assert total == dtype(math.fsum(new_a.flat))


@hc.stencil
def three_updates(u, v, w, ub, vb, wb, shared):
    flux = shared * shared / (shared + 1)
    for now, base in (u, ub), (v, vb), (w, wb):
        new = base + flux[1, 0] - flux[0, -1]
        base[...] = now + 0.5 * new
        with hc.region(x=(1, hc.end)):
            now[...] = new
    return hc.sum(wb)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_statements_in_loops_of_their_own(rng, dtype):
    for n in (*range(1, 36), 803):
        *state, shared = arrays = rng.random((7, 5, n + 2), dtype).transpose(0, 2, 1)
        flux = shared * shared / (shared + 1)
        expected = arrays.copy()
        now, base = expected[:3, 1:-1, 1:-1], expected[3:6, 1:-1, 1:-1]
        new = base + flux[2:, 1:-1] - flux[1:-1, :-2]
        base[...] = now + dtype(0.5) * new
        now[:, 1:] = new[:, 1:]
        total = three_updates(*(hc.Field(array, 1) for array in (*state, shared)))
        assert_same_bits(arrays, expected)
        assert total == dtype(math.fsum(base[2].flat))


@pytest.mark.parametrize("gap", [0, 256], ids=["crowded", "apart"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_body_whole_and_in_parts(each_width, rng, dtype, gap):
    def values(shifted):
        east, west, north, south = map(shifted, ((1, 0), (-1, 0), (0, 1), (0, -1)))
        return [(east + n * west) * (north - n * south) for n in range(2, 8)]

    @hc.stencil
    def six_products(outs, a):
        for out, value in zip(outs, values(a.__getitem__), strict=True):
            out[...] = value

    length = (8 * mmap.PAGESIZE + gap) // np.dtype(dtype).itemsize
    for n in (*range(1, 36), 803):
        memory = rng.random((7, length), dtype)
        a, *outs = (row[: 4 * (n + 2)].reshape(4, -1).T for row in memory)
        expected = np.array(outs)
        expected[:, 1:-1, 1:-1] = values(
            lambda by, a=a, n=n: a[1 + by[0] :, 1 + by[1] :][:n, :2]
        )
        six_products([hc.Field(out, 1) for out in outs], hc.Field(a, 1))
        assert_same_bits(outs, expected)


def fenced_page():
    """A page of memory whose two neighbours fault."""
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8).reshape(3, -1)
    for fence in pages[::2]:
        start = ctypes.c_void_p(fence.ctypes.data)
        assert ctypes.CDLL(None).mprotect(start, ctypes.c_size_t(fence.size), 0) == 0
    return pages[1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize(
    "offsets", [(0, 1, -1, 2, -2), (3, -4, 4, 0, -1), (5, -4, 0, 1, 2), (0, 1, 2, 3, 6)]
)
def test_sliding_loads_stay_inside_their_row(each_width, rng, offsets, dtype):
    def weigh(shifted):
        return sum(n * shifted(offset) for n, offset in enumerate(offsets, 2))

    @hc.stencil
    def convolve(out, a):
        out[...] = weigh(lambda offset: a[offset])

    low, high = -min(offsets), max(offsets)
    page = fenced_page().view(dtype)
    page[...] = 100 * rng.random(page.size)
    for n in (*range(1, 50), 401):
        for a in page[: low + n + high], page[-(low + n + high) :]:
            out = np.zeros(n, dtype)
            convolve(out, hc.Field(a, [(low, high)]))
            assert_same_bits(out, weigh(lambda k, a=a, n=n: a[low + k :][:n]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_lanes_before_a_row_touch_nothing(each_width, rng, monkeypatch, dtype):
    """Streaming aligns the stores, so the first vector starts before the input."""
    monkeypatch.setenv("HALOCLINE_TEST_TILE", "5")

    @hc.stencil
    def total(out, a):
        out[...] = a + a[1]

    source, target = (fenced_page().view(dtype) for _ in range(2))
    source[...] = rng.random(source.size)
    for start in range(17):
        for n in 1, 5, 16, 40:
            expected = np.zeros_like(target)
            expected[start : start + n] = source[:n] + source[1 : n + 1]
            target[...] = 0
            total(target[start : start + n], hc.Field(source[: n + 1], [(0, 1)]))
            assert_same_bits(target, expected)


@hc.stencil
def sum_and_difference(total, difference, a):
    total[...] = a[1, 0] + a
    with hc.region(x=(1, hc.end - 2)):
        difference[...] = a[0, 1] - a


@pytest.mark.parametrize("skew", [0, 3])
def test_streamed_stores_at_every_alignment(rng, skew):
    """Odd rows start at each place in a cache line, and `skew` parts the outputs."""
    nx, ny = 2**17 + 1, 62
    a = rng.random((ny + 2, nx + 2)).T
    memory = np.zeros(2 * a.size + 16)
    second = -(-a.size // 8) * 8 + skew
    total, difference = (
        memory[start : start + a.size].reshape(a.shape, order="F")
        for start in (0, second)
    )
    sum_and_difference(*(hc.Field(array, 1) for array in (total, difference, a)))
    here = a[1:-1, 1:-1]
    assert np.array_equal(total[1:-1, 1:-1], a[2:, 1:-1] + here)
    assert np.array_equal(difference[2:-3, 1:-1], (a[1:-1, 2:] - here)[1:-2])
    total[1:-1, 1:-1] = difference[2:-3, 1:-1] = 0
    assert not memory.any()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", CASES)
def test_short_rows_may_be_streamed(each_width, rng, monkeypatch, name, dtype):
    monkeypatch.setenv("HALOCLINE_TEST_TILE", "5")
    # The setting is read at a stencil's first call.
    fresh = hc.stencil(getattr(workloads, name).__wrapped__)
    monkeypatch.setattr(workloads, name, fresh)
    for shape in SHAPES:
        check(Backend("cpu"), rng, name, shape, dtype)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_streamed_fills_at_every_alignment(rng, monkeypatch, dtype):
    monkeypatch.setenv("HALOCLINE_TEST_TILE", "5")
    fill = hc.stencil(lambda field: hc.fill_halo(field))
    for n in (*range(2, 50), 301):
        array = rng.random((7, 8, n + 4), dtype).T
        expected = np.pad(array[2:-2, 2:-2, 2:-2], 2, "wrap")
        fill(hc.Field(array, 2, boundary=dict.fromkeys("xyz", hc.Periodic())))
        assert_same_bits(array, expected)


@hc.stencil
def shares_from_the_top(out, totals, a):
    total = hc.sum(a, "z")
    totals[...] = total
    out[...] = hc.scan(lambda above, x: above + x, 0.0, a, reverse=True) / total


@hc.stencil
def column_sum(totals, a):
    totals[...] = hc.sum(a, "z")


@pytest.mark.parametrize("order", "FC")
def test_sweeps_across_strips_and_batches_of_levels(backend, rng, order):
    for shape in [(2, 2, 2), (15, 17, 8), (257, 2, 9), (2, 515, 17)]:
        a = rng.random(shape).copy(order)
        total = np.cumsum(a, axis=2)[..., -1]
        shares = np.cumsum(a[..., ::-1], axis=2)[..., ::-1] / total[..., None]
        out, fused, alone = (
            backend.array(np.zeros(s, order=order)) for s in (shape, *[shape[:2]] * 2)
        )
        shares_from_the_top(out, fused, backend.array(a))
        column_sum(alone, backend.array(a))
        assert_same_bits(backend.numpy(out), shares)
        assert_same_bits(backend.numpy(fused), total)
        assert_same_bits(backend.numpy(alone), total)


def test_guarded_reads_stay_between_the_ends_of_an_array(each_width, rng):
    """They may run on into the next row, so only the first and last rows have edges."""

    @hc.stencil
    def differences(out, a):
        i, j = hc.index("x"), hc.index("y")
        inside = (i > 1) & (i < hc.end - 1) & (j > 0) & (j < hc.end - 1)
        out[...] = hc.where(inside, a[1, 1, 0] - a[-2, -1, 0], a)

    page = fenced_page().view(np.float64)
    page[...] = rng.random(page.size)
    for n in range(2, 42):
        for memory in page[: 12 * n], page[-12 * n :]:
            whole = memory.reshape(3, 4, n).T
            for a in whole, whole[:, ::-1], whole[:, :, ::-1]:
                out, expected = np.zeros(a.shape, order="F"), a.copy()
                expected[2:-1, 1:-1] = a[3:, 2:] - a[:-3, :-2]
                differences(out, a)
                assert_same_bits(out, expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("levels", [2, 3, 4, 5])
def test_interleaved_levels_leave_their_neighbours(each_width, rng, levels, dtype):
    @hc.stencil
    def advance(new, now):
        last = hc.index("x") == hc.end - 1
        new[...] = 0.5 * new + hc.where(last, 0, now[1] * now - now) * now * now

    page = fenced_page().view(dtype)
    for n in range(2, 70):
        for memory in page[: levels * n], page[-levels * n :]:
            a = memory.reshape(n, levels)
            for new, now in (0, -1), (-1, 0):
                a[...] = rng.random(a.shape)
                expected, c = a.copy(), a[:, now]
                change = np.append(c[1:] * c[:-1] - c[:-1], dtype(0))
                expected[:, new] = dtype(0.5) * a[:, new] + change * c * c
                advance(a[:, new], a[:, now])
                assert_same_bits(a, expected)


def test_rows_are_joined_only_where_they_follow_one_another(each_width, rng):
    @hc.stencil
    def accumulate(out, a, profile):
        out[...] = out + a * profile
        return hc.sum(out)

    views = np.s_[:, :, :], np.s_[1:, :, :], np.s_[:, 1:, :], np.s_[:, :, ::-1]
    for shape in (3, 5, 4), (37, 31, 3):
        for view in views:
            whole, a = (rng.random(shape).copy("F") for _ in range(2))
            for profile in 2.0, rng.random(shape[2]):
                expected = whole.copy()
                expected[view] += a[view] * profile
                given = hc.Field(profile, axes="z") if np.ndim(profile) else profile
                total = accumulate(whole[view], a[view], given)
                assert_same_bits(whole, expected)
                assert total == math.fsum(expected[view].flat)


@pytest.mark.parametrize(
    ("offsets", "scratch"),
    [
        ([(1, 0, 0), (-2, 0, 0)], 0),
        ([(1, 1, 0), (-1, -1, 0), (0, -2, 0)], 0),
        ([(0, 0, 1), (0, 0, -2)], 0),
        ([(-1, 0, 1), (1, 0, -1)], 0),
        ([(0, 1, 0), (0, 0, -1)], 2),
    ],
)
def test_updates_in_place_read_the_old_values(each_width, rng, offsets, scratch):
    """Each reads the other field too, and `flux` is costly enough to be a stage."""

    def change(a, b, shifted):
        flux = continued_fraction(a, shifted(b, offsets[0]))
        around = [shifted(a, offset) for offset in offsets]
        return shifted(flux, [-n for n in offsets[0]]) - flux + sum(around)

    @hc.stencil
    def update(a, b):
        new_a, new_b = (change(*p, lambda e, o: e[tuple(o)]) for p in ((a, b), (b, a)))
        a[...], b[...] = new_a, new_b

    def rolled(array, offset):
        return np.roll(array, [-n for n in offset], (0, 1, 2))

    for shape in (3, 2, 2), (9, 37, 5), (33, 3, 70), (4200, 5, 4):
        arrays = [rng.random([n + 4 for n in shape]).copy("F") for _ in range(2)]
        expected = np.array(arrays)
        for new, pair in zip(expected, (arrays, arrays[::-1]), strict=True):
            new[2:-2, 2:-2, 2:-2] = change(*pair, rolled)[2:-2, 2:-2, 2:-2]
        fields = [hc.Field(array, 2) for array in arrays]
        update(*fields)
        assert_same_bits(arrays, expected)
    assert report_figures(update.lower(*fields))["scratch buffers"] == scratch


@pytest.mark.parametrize("axis", [1, 2])
def test_dense_rows_that_are_updated_in_place_stay_in_order(each_width, rng, axis):
    @hc.stencil
    def difference(a):
        with hc.region(**{"xyz"[axis]: (0, hc.end - 1)}):
            a[...] = a[0, 2 - axis, axis - 1] - a

    for start in range(3):
        a = rng.random(12002)[start:][:12000].reshape((40, 50, 6), order="F")
        expected = a.copy()
        expected.swapaxes(0, axis)[:-1] = np.diff(a.swapaxes(0, axis), axis=0)
        difference(a)
        assert_same_bits(a, expected)


def test_a_test_of_the_index_inside_another(each_width, rng):
    @hc.stencil
    def mask(out, a):
        inside = (hc.index("x") > 0) & (hc.index("x") < hc.end - 1)
        above = inside & (hc.index("y") > 0)
        out[...] = hc.where(inside, a, 0) + hc.where(above, 10 * a, 0)

    a, out = rng.random((20, 3)).copy("F"), np.ones((20, 3), order="F")
    mask(out, a)
    expected = np.zeros_like(a)
    expected[1:-1] = a[1:-1]
    expected[1:-1, 1:] += 10 * a[1:-1, 1:]
    assert_same_bits(out, expected)


def test_the_results_of_a_stage_in_loops_of_their_own(each_width, rng):
    @hc.stencil
    def spread(outs, tracers, u):
        for out, c in zip(outs, tracers, strict=True):
            flux = continued_fraction(abs(u), c)
            out[...] = flux[1, 1] - flux

    for n in 2, 9, 35:
        u, *tracers = rng.random((5, 6, n + 2)).transpose(0, 2, 1)
        outs = [np.zeros((n, 4), order="F") for _ in tracers]
        spread(outs, [hc.Field(c, 1) for c in tracers], hc.Field(u, 1))
        fluxes = continued_fraction(u, np.array(tracers))
        assert_same_bits(outs, fluxes[:, 2:, 2:] - fluxes[:, 1:-1, 1:-1])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sums_across_blocks_of_changing_sizes(each_width, rng, dtype):
    """The terms cancel but for one, so a bit that any block loses shows."""
    total = hc.stencil(lambda x: hc.sum(x))
    info = np.finfo(dtype)
    lowest, count = info.minexp - info.nmant, 6001
    for spread in 0, *range(31, 41), 100:
        for start, stop in (0, 0), (lowest, info.maxexp), (info.maxexp, lowest):
            exponents = np.linspace(start, stop, count).astype(int) - 1
            exponents -= spread * (rng.random(count) < 0.05)
            for signs in 1, rng.choice([-1, 1], count):
                terms = np.ldexp(signs * rng.uniform(1, 1.99, count), exponents)
                terms = terms.astype(dtype)
                rest = [info.smallest_subnormal]
                assert total(np.r_[terms, rest, -rng.permutation(terms)]) == rest[0]


def test_joined_rows_keep_to_the_bounds_of_each_field(each_width, rng):
    """One field is longer by a point along each axis in turn, and then along none."""

    @hc.stencil
    def pointwise(b, c, a):
        b[...], c[...] = a + 1, 2 * c + 1

    for extra in (1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0):
        a, b = (rng.random((37, 9, 4)).copy("F") for _ in range(2))
        c = rng.random(np.add(a.shape, extra)).copy("F")
        expected = 2 * c + 1
        pointwise(b, c, a)
        assert_same_bits(b, a + 1)
        assert_same_bits(c, expected)
