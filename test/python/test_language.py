"""What each form of the language means."""

from collections import namedtuple

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits


@pytest.fixture
def cube(rng):
    return rng.standard_normal((6, 5, 4))


def compute(backend, formula, shape, *inputs, axes=None, dtype=float):
    """Stores `formula(*inputs)` in a new field, and gives its values."""

    @hc.stencil
    def store(out, inputs):
        out[...] = formula(*inputs)

    out = backend.field(np.full(shape, -99, dtype), axes=axes)
    store(out, [backend.array(x) if isinstance(x, np.ndarray) else x for x in inputs])
    return out.numpy()


# ---- Offsets and statements ----


def test_offsets_are_in_x_y_z_whatever_the_axes(backend, cube):
    a = backend.field(cube, halo=1, axes="zxy")
    result = compute(backend, lambda a: a[1, 0, -1], (3, 2, 4), a)
    assert_same_bits(result, cube[:-2, 2:, 1:-1].transpose(1, 2, 0))


def test_a_field_is_broadcast_along_the_axes_that_it_lacks(backend, cube):
    fields = [
        backend.field(cube[0, 0], axes="z"),
        backend.field(cube[:, :, 0].T, axes="yx"),
        backend.field(2.0, axes=""),
    ]
    result = compute(backend, lambda z, yx, n: z[1, 1] * yx + n, cube.shape, *fields)
    assert_same_bits(result, cube[0, 0] * cube[:, :, :1] + 2)


def test_an_intermediate_is_computed_from_its_inputs_halos(backend):
    values = np.arange(9.0) ** 3

    def fourth_difference(a):
        for _ in range(2):
            a = a[1] - 2 * a + a[-1]
        return a

    result = compute(backend, fourth_difference, 5, backend.field(values * values, 2))
    assert_same_bits(result, np.diff(values * values, 4))


def test_a_field_is_a_reference_and_an_expression_keeps_its_value(backend):
    @hc.stencil
    def step(a, b, c):
        alias, before, doubled = a, a[...], 2 * a
        a[...] += 10
        b[...] = alias + before
        c[...] = doubled

    arrays = [backend.array([1.0, 2.0]) for _ in range(3)]
    step(*arrays)
    assert [backend.numpy(x).tolist() for x in arrays] == [[11, 12], [12, 14], [2, 4]]


def test_an_assignment_that_is_no_store_is_warned_of():
    def rebind(c):
        hc.fill_halo(c)
        c = c + 1

    def replace(state, out):
        out[...] = 2
        state["c"] = state["c"] + 1

    c, out = hc.Grid(2, halo=1).field(), np.zeros(1)
    with pytest.warns(UserWarning, match="neither stores nor returns") as caught:
        hc.stencil(rebind)(c)
    assert (caught[0].filename, caught[0].lineno) == (
        __file__,
        rebind.__code__.co_firstlineno,
    )
    with pytest.warns(UserWarning, match=r"to state\['c'\] changes nothing outside"):
        hc.stencil(replace)({"c": c}, out)
    assert not c.numpy().any() and out == 2


@pytest.mark.filterwarnings("error")
def test_a_container_of_numbers_may_be_changed_and_returned():
    @hc.stencil
    def tick(clock):
        clock["time"] += 2
        return clock

    assert tick({"time": 1}) == {"time": 3}


@pytest.mark.parametrize(
    "use, message",
    [(lambda a: len(a), "size of 'a'"), (lambda a: f"{hc.max(a):.3f}", "no digits")],
)
def test_a_traced_value_has_no_length_and_no_digits(use, message):
    with pytest.raises(hc.CompileError, match=message):
        hc.stencil(use)(np.zeros(3))


def test_stores_cast_within_a_kind(backend):
    assert compute(backend, lambda: 0.1, 1, dtype="f4")[0] == np.float32(0.1)
    assert compute(backend, lambda: hc.index("x") > 0, 2, dtype="i4").tolist() == [0, 1]
    assert compute(backend, lambda: hc.index("x"), 2, dtype="f8").tolist() == [0, 1]


def test_a_stencil_inlines_the_stencils_that_it_calls(backend):
    @hc.stencil
    def bump(a, by=1):
        a[...] += by
        return hc.sum(a)

    @hc.stencil
    def twice(a):
        return bump(a), bump(a, by=2)

    assert twice(backend.array([0, 10])) == (12, 16)


# ---- Regions, indices and levels ----


def test_regions_intersect_and_reach_into_halos(backend):
    @hc.stencil
    def paint(a, row):
        with hc.region(x=(-1, hc.end - 1)):
            a[...] = 1
            with hc.region(x=(1, 100), y=row + 1):
                a[...] = 2
        with hc.region(y=hc.end):
            a[...] = 3

    a = backend.field(np.zeros((6, 5), int), halo=1)
    paint(a, np.int32(1))
    expected = np.zeros((6, 5), int)
    expected[0:4, 1:4], expected[2:4, 3], expected[1:5, 4] = 1, 2, 3
    assert_same_bits(backend.numpy(a), expected)


def test_end_belongs_to_the_field_that_is_stored_to(backend):
    @hc.stencil
    def mark(centres, faces):
        last = hc.end - 1
        with hc.region(x=last):
            centres[...] = 1
            faces[...] = 1
        distance = last - hc.index("x")
        centres[...] += 10 * distance
        faces[...] += 10 * distance

    grid = backend.grid(3, topology="bounded")
    centres, faces = grid.field(), grid.field(at="f")
    mark(centres, faces)
    assert centres.numpy().tolist() == [20, 10, 1]
    assert faces.numpy().tolist() == [30, 20, 10, 1]


def test_a_region_can_be_kept_and_used_again(backend):
    top = hc.region(x=hc.end - 1)

    @hc.stencil
    def heat(a):
        for _ in range(2):
            with top:
                a[...] += 1

    a = backend.array([0, 0])
    heat(a)
    assert backend.numpy(a).tolist() == [0, 2]


def test_a_shift_moves_the_index(backend):
    result = compute(backend, lambda: (hc.index("x") * hc.index("y"))[1, -1], (2, 3))
    assert result.tolist() == [[-1, 0, 1], [-2, 0, 2]]


def test_take_reads_one_level(backend, cube):
    def formula(a, weights, k):
        top = hc.take(a, z=hc.end - 1)
        return top * hc.take(weights, z=k) + hc.take(a, x=0, z=k - 5)

    weights = backend.field(np.arange(9.0), axes="z")
    result = compute(backend, formula, (6, 5), cube, weights, 7)
    assert_same_bits(result, cube[:, :, -1] * 7 + cube[0, :, 2])


def test_where_narrows_the_reads_of_its_branches(backend, cube):
    def formula(a):
        k = hc.index("z")
        below = hc.where((k > 0) & (a > 0), a[0, 0, -1], 0)
        return below + hc.where(k >= hc.end - 1, 0, a[0, 0, 1])

    padded = np.pad(cube, [(0, 0), (0, 0), (1, 1)])
    expected = np.where(cube > 0, padded[:, :, :-2], 0) + padded[:, :, 2:]
    assert_same_bits(compute(backend, formula, cube.shape, cube), expected)


def test_an_int32_argument_narrows_too(backend):
    def formula(a, n):
        return hc.where(hc.index("x") > n - 1, a[-2], 0)

    assert compute(backend, formula, 3, np.ones(3), np.int32(2)).tolist() == [0, 0, 1]


def test_a_shift_moves_the_narrowing(backend):
    def divergence(a):
        i = hc.index("x")
        flux = hc.where((i > 0) & (i < hc.end), a - a[-1], 0)
        return flux[1] - flux

    assert compute(backend, divergence, 3, np.array([1.0, 4, 9])).tolist() == [3, 2, -5]


def test_a_level_that_differs_by_column(backend, cube, rng):
    def at_bottom(a, bottom):
        return hc.sum(hc.where(hc.index("z") == bottom, a, 0), "z")

    bottom = rng.integers(0, 4, (6, 5), np.int32)
    expected = np.take_along_axis(cube, bottom[..., None], 2)[..., 0]
    assert_same_bits(compute(backend, at_bottom, (6, 5), cube, bottom), expected)


def test_delta_and_mean_go_between_centres_and_faces(backend):
    @hc.stencil
    def stagger(c, slope, middle, back):
        hc.fill_halo(c)
        slope[...] = hc.delta(c, "x")
        middle[...] = hc.mean(c, "x")
        back[...] = hc.delta(slope, "x") + hc.mean(middle, "x")

    grid = backend.grid(3, halo=1, topology="bounded")
    c, slope, middle, back = (grid.field(at=at) for at in "cffc")
    slope.boundary = middle.boundary = {"x": None}
    c.set([1, 4, 9])
    stagger(c, slope, middle, back)
    assert slope.numpy().tolist() == [0, 3, 5, 0]
    assert middle.numpy().tolist() == [1, 2.5, 6.5, 9]
    assert back.numpy().tolist() == [4.75, 6.5, 2.75]


# ---- Scans and reductions ----


@pytest.mark.parametrize("axis", "xyz")
@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_gives_its_carry_at_every_level(backend, cube, axis, reverse):
    def running(a):
        return hc.scan(lambda total, a: total + a, 0, a, axis=axis, reverse=reverse)

    dimension = "xyz".index(axis)
    flipped = (dimension,) if reverse else ()
    expected = np.flip(np.cumsum(np.flip(cube, flipped), dimension), flipped)
    assert_same_bits(compute(backend, running, cube.shape, cube), expected)


def test_a_scan_carries_a_tuple_of_mixed_types(backend, cube):
    Best = namedtuple("Best", "value level")

    def deepest_peak(a):
        def keep(best, a, k):
            return Best(
                hc.maximum(best.value, a), hc.where(a > best.value, k, best.level)
            )

        best = hc.scan(keep, Best(-np.inf, -1), a, hc.index("z"))
        return hc.take(best.level, z=hc.end - 1)

    result = compute(backend, deepest_peak, (6, 5), cube, dtype=np.int64)
    assert_same_bits(result, cube.argmax(axis=2))


def test_a_scan_reads_as_its_start_before_its_first_level(backend, cube):
    def above(a, surface):
        return hc.scan(lambda total, a: total + a, surface, a)[0, 0, -1]

    expected = np.cumsum(np.dstack([cube[:, :, 3], cube[:, :, :3]]), axis=2)
    assert_same_bits(compute(backend, above, cube.shape, cube, cube[:, :, 3]), expected)


def test_a_scan_without_inputs_spans_the_field_that_it_is_stored_to(backend):
    def powers():
        return hc.scan(lambda n: 2 * n, 1, axis="x", reverse=True)

    assert compute(backend, powers, 4).tolist() == [16, 8, 4, 2]


def test_an_input_that_a_scan_ignores_gives_its_span(backend):
    @hc.stencil
    def count(a):
        levels = hc.scan(lambda c, x: c + 1, 0, a, axis="x")
        _, others = hc.scan(
            lambda c, x, y: (c[1], c[0] + 1), (0, 0), 1.0, 2 * a, axis="x"
        )
        return hc.sum(levels), hc.max(others)

    assert count(backend.array(np.zeros(4))) == (10, 2)


def test_a_region_in_a_variable_may_go_unused(backend):
    def at_wall(side):
        return {"west": hc.region(x=0), "east": hc.region(x=hc.end - 1)}[side]

    @hc.stencil
    def mark(a):
        with at_wall("east"):
            a[...] = 1

    mark(a := backend.array(np.zeros(3)))
    assert backend.numpy(a).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, n: n,
        lambda a, n: a + n,
        lambda a, n: a + (2 * n - n),
        lambda a, n: hc.where(a == 0, n, a),
        lambda a, n: hc.scan(lambda c, x: c + x, n, a, axis="x"),
    ],
)
def test_a_python_integer_must_fit_the_int32_that_it_meets(backend, formula):
    def run(n):
        return compute(backend, formula, 2, np.zeros(2, "i4"), n, dtype="i4").tolist()

    for n in (2**31 - 1, -(2**31)):
        assert run(n) == [n, n]
    for n in (2**31, -(2**31) - 1):
        with pytest.raises(hc.ArgumentError, match=f"language.py.* {n} does not fit"):
            run(n)


def test_integers_of_both_widths_combine_in_a_bound(backend):
    @hc.stencil
    def mark(a, first, step):
        for n in hc.loop(2):
            with hc.region(x=first + step + n):
                a[...] = 1

    mark(a := backend.array(np.zeros(6)), np.int32(1), 2)
    assert backend.numpy(a).tolist() == [0, 0, 0, 1, 1, 0]


def test_a_negative_power_of_an_integer_is_never_quietly_zero(backend):
    halves = compute(backend, lambda: 2 ** -hc.index("x"), 3)
    assert halves.tolist() == [1, 0.5, 0.25]
    assert compute(backend, lambda n: 2**n, 1, 3) == 8
    for formula in (lambda a, n: 2**n, lambda a, n: a**n):
        with pytest.raises(hc.ArgumentError, match="power -3.*astype"):
            compute(backend, formula, 1, np.full(1, 2, "i4"), -3)


def test_scans_and_reductions_ignore_regions(backend):
    @hc.stencil
    def last(out, a):
        with hc.region(x=2):
            out[...] = hc.scan(lambda s, a: s + a, 0, a, axis="x") + 100 * hc.sum(a)

    out = backend.array([0, 0, 0, 0])
    last(out, backend.array([1, 2, 3, 4]))
    assert backend.numpy(out).tolist() == [0, 0, 1006, 0]


def test_reductions_can_be_used_and_returned(backend):
    @hc.stencil
    def normalise(a):
        a[...] = a / hc.max(a)
        corner = hc.take(a, x=0, y=1)
        return {"positive": hc.sum(a > 0), "rest": [hc.min(a > 0), corner], "unit": 1}

    a = backend.array([[-2.0, 1.0], [4.0, 0.0]])
    result = normalise(a)
    assert repr(result) == "{'positive': 2, 'rest': [False, 0.25], 'unit': 1}"
    assert backend.numpy(a).tolist() == [[-0.5, 0.25], [1, 0]]


def test_a_stencil_of_numbers_alone_runs_on_the_host():
    assert hc.stencil(lambda a, b: (a // b, hc.sqrt(a)))(9, -2) == (-5, 3.0)


# ---- Loops and swaps ----


@pytest.mark.parametrize("count", [-1, 0, 1, 4])
def test_loops_nest_and_their_counters_bound_regions(backend, count):
    @hc.stencil
    def triangle(a, count):
        for i in hc.loop(count):
            for j in hc.loop(i + 1):
                with hc.region(x=j):
                    a[...] += i + 1

    a = backend.array(np.zeros(4, int))
    triangle(a, count)
    assert backend.numpy(a).tolist() == [sum(range(j + 1, count + 1)) for j in range(4)]


def test_a_value_from_before_a_loop_is_kept_through_it(backend):
    @hc.stencil
    def grow(a, time):
        start = a + 1
        for _ in hc.loop(3):
            a[...] += start
            time[...] += hc.max(a)
        return time

    a = backend.array([1.0, 2.0])
    assert grow(a, backend.array(0.0)) == 5 + 8 + 11
    assert backend.numpy(a).tolist() == [7, 11]


@pytest.mark.parametrize("count", range(4))
def test_swaps_rotate_contents_with_their_halos(backend, count):
    @hc.stencil
    def rotate(a, b, c, count):
        for _ in hc.loop(count):
            hc.swap(a, b)
            hc.swap(b, c)

    values = np.arange(12.0).reshape(3, 4)
    fields = [backend.field(row, halo=1) for row in values]
    rotate(*fields, count)
    assert_same_bits(list(map(backend.numpy, fields)), np.roll(values, -count, 0))


def test_python_may_compute_afresh_in_each_pass(backend):
    @hc.stencil
    def accumulate(a):
        for _ in hc.loop(2):
            weight = 1
            for field in (a, a):
                weight *= 2
                field[...] += weight

    a = backend.array([0])
    accumulate(a)
    assert backend.numpy(a).tolist() == [12]


# ---- Size ----


def test_a_long_expression_does_not_overflow_the_stack(backend):
    def chain(a):
        total = a
        for _ in range(3000):
            total = total + a
        return total

    assert compute(backend, chain, 2, np.array([1.0, 2.0])).tolist() == [3001, 6002]


def test_the_text_grows_in_step_with_a_chain_of_shared_values():
    def lines(depth):
        @hc.stencil
        def smooth(a):
            value = a
            for _ in range(depth):
                shared = value * value
                value = (shared + 1)[1] + (shared + 2)[-1] + shared
            a[...] = value

        return smooth.lower(np.zeros(3)).mlir.count("\n")

    assert lines(300) - lines(200) == lines(200) - lines(100)


def test_deeply_nested_loops_trace_in_polynomial_time():
    visits = []

    def nest(a, depth):
        if depth == 0:
            visits.append(a)
            a[...] += 1
            return
        for _ in hc.loop(1):
            nest(a, depth - 1)

    hc.stencil(nest, static="depth").lower(np.zeros(1), 12)
    assert len(visits) == 13
