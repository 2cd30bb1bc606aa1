"""A program is refused exactly when it would read a stale halo."""

import os

import numpy as np
import pytest

import halocline as hc
from property import staleness
from support.backends import assert_same_bits

SEEDS = int(os.environ.get("HALOCLINE_TEST_STALE_SEEDS", 32))
PERIODIC = {"x": hc.Periodic()}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_loops_against_poisoned_halos(seed):
    text = staleness.draw(seed)
    stencil = hc.stencil(staleness.function(text, hc))
    for counts in staleness.COUNTS:
        story = f"with n, m = {counts}:\n{text}"
        expected, arrays = staleness.interpret(text, counts), staleness.initial_arrays()
        fields = [
            hc.Field(array, staleness.HALO, boundary=staleness.BOUNDARY)
            for array in arrays
        ]
        try:
            stencil(*fields, *counts)
        except hc.Error as error:
            assert expected is None and "is stale" in str(error), f"{error}\n{story}"
            assert_same_bits(arrays, staleness.initial_arrays())
            continue
        assert expected is not None, f"a stale halo was read {story}"
        # The halos count too, so that a fill which is wrongly dropped shows.
        defined = ~np.isnan(expected)
        assert (np.array(arrays) == expected)[defined].all(), story


def rings(backend):
    """The fields a, b and o, with their halos filled."""
    interiors = [1.0, 2, 3, 4], [10.0, 11, 12, 13], [0.0] * 4
    return [
        backend.field(np.pad(values, 1, "wrap"), 1, boundary=PERIODIC)
        for values in interiors
    ]


@hc.stencil
def leapfrog(a, b, o, count):
    for _ in hc.loop(count):
        b[...] = a + 100
        hc.swap(a, b)
    o[...] = b[-1]


@pytest.mark.parametrize("count", [2, 8, 9, 10**14])
def test_a_swap_in_a_loop_keeps_a_halo_stale(backend, count):
    a, b, o = rings(backend)
    message = "low halo of 'b' along x is stale: index -1 is read after the store on"
    constant = hc.stencil(lambda a, b, o: leapfrog(a, b, o, count))
    with pytest.raises(hc.CompileError, match=message):
        constant.lower(a, b, o).report()
    with pytest.raises(hc.ArgumentError, match=message):
        leapfrog(a, b, o, count)
    assert a.numpy().tolist() == [1, 2, 3, 4]
    assert b.numpy().tolist() == [10, 11, 12, 13]


@pytest.mark.parametrize("count, expected", [(0, [13, 10, 11, 12]), (1, [4, 1, 2, 3])])
def test_a_loop_that_does_not_repeat_needs_no_fill(backend, count, expected):
    a, b, o = rings(backend)
    leapfrog(a, b, o, count)
    assert o.numpy().tolist() == expected


def test_a_loop_without_passes_fills_nothing(backend):
    @hc.stencil
    def shift(a, o, count):
        a[...] += 100
        for _ in hc.loop(count):
            hc.fill_halo(a)
        o[...] = a[-1]

    a, _, o = rings(backend)
    with pytest.raises(hc.ArgumentError, match="'a' along x is stale"):
        shift(a, o, 0)
    shift(a, o, 1)
    assert o.numpy().tolist() == [104, 101, 102, 103]


@pytest.mark.parametrize("count", [10**18, 10**18 + 1, 2**63 - 1])
def test_the_check_of_a_long_rotation_takes_no_time(count):
    @hc.stencil
    def rotate(a, b, c, count):
        a[...] = 1
        for _ in hc.loop(count):
            hc.swap(a, b)
            hc.swap(b, c)
        c[...] = c[-1] + b[-1]

    fields = [hc.Field(np.zeros(6), 1, boundary=PERIODIC) for _ in "abc"]
    with pytest.raises(hc.ArgumentError, match=f"'{'acb'[count % 3]}' .* stale"):
        rotate(*fields, count)


def test_a_region_outdates_a_halo_if_it_meets_the_interior(backend):
    @hc.stencil
    def poke(a, o, index):
        with hc.region(x=index - 1):
            a[...] = 7
        o[...] = a[-1]

    a, _, o = rings(backend)
    poke(a, o, 0)
    assert o.numpy().tolist() == [7, 1, 2, 3]
    with pytest.raises(hc.ArgumentError, match="'a' along x is stale"):
        poke(a, o, 4)


def test_a_halo_that_is_written_in_patches_needs_them_all():
    @hc.stencil
    def inflow(a, o, first, second):
        a[...] = 1
        with hc.region(x=-1, y=(0, first)):
            a[...] = 2
        with hc.region(x=-1, y=(second, hc.end)):
            a[...] = 3
        o[...] = a[-1]

    grid = hc.Grid((2, 4), halo=1)
    a, o = grid.field(), grid.field()
    inflow(a, o, 1, 1)
    assert o.numpy().tolist() == [[2, 3, 3, 3], [1, 1, 1, 1]]
    with pytest.raises(hc.ArgumentError, match="'a' along x is stale"):
        inflow(a, o, 1, 2)


def test_a_corner_is_stale_until_it_is_written():
    def strips(a, first):
        a[...] = 1
        with hc.region(x=-1, y=(first - 1, hc.end)):
            a[...] = 2
        with hc.region(y=-1):
            a[...] = 3

    @hc.stencil
    def cross(a, o, first):
        strips(a, first)
        o[...] = a[-1, 0] + a[0, -1]

    @hc.stencil
    def diagonal(a, o, first):
        strips(a, first)
        o[...] = a[-1, 0] + a[-1, -1]

    grid = hc.Grid((2, 2), halo=1)
    a, o = grid.field(), grid.field()
    cross(a, o, 1)
    assert o.numpy().tolist() == [[5, 3], [4, 2]]
    with pytest.raises(hc.ArgumentError, match="'a' along . is stale"):
        diagonal(a, o, 1)
    diagonal(a, o, 0)
    assert o.numpy().tolist() == [[4, 4], [4, 2]]


def test_a_corner_is_stale_if_it_is_filled_from_stale_data():
    @hc.stencil(static="offsets")
    def inflow(a, west, o, fills, offsets):
        west[...] = 5
        for _ in hc.loop(fills):
            hc.fill_halo(west)
        for _ in hc.loop(3):
            hc.fill_halo(a)
        o[...] = sum(a[offset] for offset in offsets)

    grid = hc.Grid((2, 2), halo=1, topology=("bounded", "bounded"))
    west, o = grid.field(axes="y"), grid.field()
    a = grid.field(boundary={"x": (hc.Value(west), hc.Gradient(0))})
    inflow(a, west, o, 0, ((-1, 0), (0, -1), (1, 1)))
    assert o.numpy().tolist() == [[10, 10], [0, 0]]
    with pytest.raises(hc.ArgumentError, match="'a' along y is stale"):
        inflow(a, west, o, 0, ((-1, -1),))
    inflow(a, west, o, 1, ((-1, -1),))
    assert o.numpy().tolist() == [[10, 10], [0, 0]]


def test_data_on_faces_reach_the_high_corner_from_their_interior():
    @hc.stencil
    def inflow(a, west, o):
        west[...] = 5
        hc.fill_halo(a)
        o[...] = a[-1, 1]

    grid = hc.Grid((2, 2), halo=1, topology=("bounded", "bounded"))
    west, o = grid.field(axes="y", at="f"), grid.field()
    inflow(grid.field(boundary={"x": hc.Value(west)}), west, o)
    assert o.numpy().tolist() == [[10, 10], [0, 0]]


@pytest.mark.parametrize("inner_count", ["the argument", "the outer counter"])
def test_deep_loops_with_swaps_are_checked_in_polynomial_time(inner_count):
    def nest(fields, count, depth):
        for counter in hc.loop(count):
            hc.swap(fields[depth % 4], fields[(depth + 1) % 4])
            if depth:
                inner = count if inner_count == "the argument" else counter
                nest(fields, inner, depth - 1)

    @hc.stencil
    def program(fields, out, count):
        fields[0][...] = 1
        nest(fields, count, 15)
        out[...] = fields[1][-1] + 2

    *fields, out = (hc.Field(np.zeros(5), 1, boundary=PERIODIC) for _ in range(5))
    program(fields, out, 0)
    assert out.numpy().tolist() == [2, 2, 2]


def test_a_patch_on_a_plane_is_followed_past_the_fill_of_a_volume():
    @hc.stencil
    def patched(volume, plane, level, count):
        for _ in hc.loop(count):
            with hc.region(z=level):
                plane[...] = plane + 1
            hc.fill_halo(volume, plane)
            plane[...] *= 2

    walls = {"z": hc.Value(0.0)}
    volume = hc.Field(np.zeros((4, 4, 4)), 1, boundary=walls)
    plane = hc.Field(np.zeros((4, 4)), 1, axes="xz", boundary=walls)
    patched(volume, plane, 1, 3)
    assert plane.numpy().tolist() == [[0, 14]] * 2


def test_one_integer_may_be_a_walls_value_and_a_regions_bound(backend):
    program = """
    !f = !stencil.field<?x?xi64, halo = 1, boundary = value>
    func.func @f(%a: !f, %n: i64) {
      %zero = arith.constant 0 : i64
      stencil.fill_halo %a (%n, %n, %n, %n : i64, i64, i64, i64) : !f
      %now = stencil.load %a : !f
      %next = stencil.apply -> i64 {
        %south = stencil.access %now[0, -1] : i64
        stencil.yield %south : i64
      }
      stencil.store %next to %a x(%zero, %n) : !f
      return
    }"""
    a = backend.field(np.zeros((4, 3), np.int64, "F"), 1)
    backend.run(program, a, 1)
    assert a.numpy().tolist() == [[2], [0]]
