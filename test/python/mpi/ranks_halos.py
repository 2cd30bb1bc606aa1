"""Fills and exchanges on up to six ranks, against the fill of the whole array."""

import itertools
import os

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits
from support.halo_cases import Layout, random_layout
from support.mpiexec import counted
from support.ranks import WORLD, compile_once, groups, uneven_partition
from support.shared_fills import check_fill, fill_all

SEEDS = int(os.environ.get("HALOCLINE_TEST_HALO_SEEDS", 1))
SPLITS = {2: [(1, 2)], 3: [(3, 1)], 4: [(2, 2), (4, 1)], 6: [(3, 2), (2, 3), (1, 6)]}


def check_fills(backend, layouts, size, seed):
    """Gives how many splits were filled, and not refused for a narrow share."""
    filled = 0
    for comm in groups(*SPLITS):
        for parts in SPLITS[comm.size]:
            rng = np.random.default_rng([seed, *parts])
            partition = uneven_partition(comm, parts, size[:2], rng)
            filled += check_fill(backend, comm, partition, layouts, size, rng)
    return WORLD.bcast(filled)


def test_folds(backend):
    layouts = [
        Layout(
            "xyz",
            x + y + "f",
            ((3, 3), (1, 3), (1, 0)),
            dict(x=("periodic",) * 2, y=(None, pivot), z=("value", None)),
        )
        for pivot, x, y in itertools.product("UF", "cf", "cf")
    ]
    assert check_fills(backend, layouts, (8, 7, 2), 0) == 7


def test_a_field_without_rules_is_exchanged(backend):
    layout = Layout("xy", "cc", ((1, 1), (1, 1)), dict.fromkeys("xy", (None, None)))
    assert check_fills(backend, [layout], (8, 7, 2), 0) == 7


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_rules(backend, seed):
    rng = np.random.default_rng(seed)
    layouts = [random_layout(rng, folded=i % 2) for i in range(4)]
    assert check_fills(backend, layouts, (24, 30, 4), seed) > 0


def test_a_share_may_be_narrower_than_the_halo(backend):
    @hc.stencil
    def shift(out, a):
        hc.fill_halo(a)
        out[...] = a[3]

    for comm in groups(3, 6):
        grid = backend.grid(7, halo=3, comm=comm)
        out, a = grid.field(), grid.field()
        a.set(np.arange(7))
        shift(out, a)
        assert out.numpy().tolist() == [3, 4, 5, 6, 0, 1, 2]


@hc.stencil
def fill_and_sum(out, flux, c):
    hc.fill_halo(flux, c)
    out[...] = c[2, -1] + c[-1, 2] * flux[1, 1]


@pytest.mark.parametrize("members", [0, 3])
def test_a_batch_crosses_ranks_and_a_fold(backend, members):
    def compute(**sharing):
        topology = ("periodic", "bounded")
        grid = backend.grid((8, 7), halo=2, topology=topology, **sharing)
        fold = {"y": (hc.Gradient(0), hc.Fold("F", -1))}
        out, c = (grid.field(boundary=fold, batch=members) for _ in range(2))
        flux = grid.field(boundary=fold)
        c.set(lambda x, y, n: x + 10 * y + 100 * n)
        flux.set(lambda x, y: x - y)
        compile_once(WORLD, fill_and_sum, out, flux, c, target=backend.target)
        fill_and_sum(out, flux, c)
        return out.numpy()

    assert_same_bits(compute(comm=WORLD, split=(3, 2)), compute())


def test_ranks_must_agree_on_a_batch():
    grid = hc.Grid((8, 7), halo=1, comm=WORLD)
    compile_once(WORLD, fill_all, [grid.field(batch=2)])
    with pytest.raises(hc.ArgumentError, match="2 points along n on one rank, but 3"):
        fill_all([grid.field(batch=2 + WORLD.rank % 2)])


@pytest.mark.parametrize(("split", "neighbours"), [((3, 2), 5), ((1, 6), 2)])
def test_five_fields_share_one_message_a_neighbour(split, neighbours):
    topology = ("periodic", "periodic", "bounded")
    grid = hc.Grid((13, 20, 4), halo=3, topology=topology, comm=WORLD, split=split)
    fields = [grid.field(at) for at in ("fcc", "cfc", "ccf", "ccc")]
    fields.append(grid.field(batch=7))
    compile_once(WORLD, fill_all, fields)
    before = counted("messages_to", WORLD.size)
    fill_all(fields)
    counts = counted("messages_to", WORLD.size) - before
    assert sorted(counts) == [0] * (WORLD.size - neighbours) + [1] * neighbours
    assert counts[WORLD.rank] == 0


def test_packing_a_cell_takes_at_most_60_instructions(emulated):
    topology = ("periodic", "periodic", "periodic")
    size, halo = (96, 64, 16), (3, 3, 0)
    grid = emulated.grid(size, halo=halo, topology=topology, comm=WORLD, split=(3, 2))
    fields = [grid.field() for _ in range(5)]
    compile_once(WORLD, fill_all, fields, target=emulated.target)
    with emulated.driver.counting() as counts:
        fill_all(fields)
        emulated.driver.cuCtxSynchronize()
    cells = 5 * 16 * (38**2 - 32**2)
    # Each cell is packed and unpacked.
    assert counts.instructions("st.global") == 2 * cells
    assert counts.instructions("div.u64") + counts.instructions("div.s64") == 0
    assert counts.instructions() <= 60 * 2 * cells
