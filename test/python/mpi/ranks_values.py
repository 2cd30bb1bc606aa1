"""Look-ups and reductions over several axes give the bits of one rank."""

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits
from support.ranks import WORLD, Share, compile_once, partition_of

SIZE = (13, 9, 5)


@hc.stencil
def survey(profile, section, zonal, highest, floor, c, depth, table):
    profile[...] = hc.sum(c, "xy")
    section[...] = hc.sum(c * c, "xz")
    zonal[...] = hc.sum(c, "x", exact=True)
    highest[...] = hc.max(c, "x") + hc.sum(c > 0, "x")
    hc.fill_halo(c)
    bottom = hc.lookup(c[1, -1], z=depth)
    floor[...] = hc.lookup(hc.sqrt(table), x=(3 * bottom).astype("int32"))
    return hc.argmin(c), hc.argmax(c > 0)


def test_on_shares(backend):
    rng = np.random.default_rng(4)
    values = rng.normal(size=SIZE) * 10.0 ** rng.integers(-9, 2, SIZE)
    depth, table = rng.integers(-1, 7, SIZE[:2]), rng.random(20)

    def compute(**sharing):
        grid = backend.grid(SIZE, halo=1, **sharing)
        outs = [backend.field(np.zeros(SIZE[2]), axes="z")]
        outs += [grid.field(axes=axes) for axes in ("y", "yz", "yz", "xy")]
        c = grid.field()
        c.set(values)
        arguments = *outs, c, backend.array(depth), backend.array(table)
        compile_once(WORLD, survey, *arguments, target=backend.target)
        return survey(*arguments), [out.numpy() for out in outs]

    (found, shared), (expected, alone) = compute(comm=WORLD, split=(2, 2)), compute()
    assert found == expected
    for each, other in zip(shared, alone, strict=True):
        assert_same_bits(each, other)


def test_ranks_whose_arrays_differ_in_order_add_the_same_points(rng):
    @hc.stencil
    def spread(c):
        c[...] = hc.sum(c, "x", exact=True) + hc.max(c, "x")

    whole = WORLD.bcast(rng.normal(size=SIZE))
    share = Share(partition_of(WORLD, (2, 2), SIZE[:2]), whole, [(0, 0)] * 3, "xyz")
    cells = np.array(share.cells, order="CF"[WORLD.rank % 2])
    spread(share.field(cells))
    spread(whole)
    share.assert_owns(cells, whole)


def test_a_whole_array_takes_what_is_reduced_over_every_split_axis():
    c = hc.Grid(SIZE, comm=WORLD, split=WORLD.size).field()
    c.set(lambda x, y, z: y)
    section = hc.Field(np.zeros(SIZE[1]), axes="y")
    hc.stencil(lambda out, c: out.__setitem__(..., hc.sum(c, "xz")))(section, c)
    assert_same_bits(section.numpy(), 13 * 5 * (np.arange(9) + 0.5))


def test_a_shared_field_is_not_looked_up_along_a_split_axis():
    c = hc.Grid(SIZE, comm=WORLD, split=WORLD.size).field()
    with pytest.raises(hc.CompileError, match="values.py:.*'c' is split .* a lookup"):
        hc.stencil(lambda c, i: hc.sum(hc.lookup(c, x=i % 3)))(c, 1)
