"""Four ranks on grids of more than four shares, the others being holes."""

import functools
import itertools
import os

import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import _native, ocean
from property.holes import Holes, draw_holes
from support import globe
from support.backends import assert_same_bits
from support.halo_cases import Layout, random_layout
from support.halo_gradients import Probe, loss
from support.ranks import (
    WORLD,
    Share,
    assert_shares,
    compile_once,
    once,
    partition_of,
    shared_folder,
)
from support.shared_fills import check_fill

SEEDS = int(os.environ.get("HALOCLINE_TEST_HALO_SEEDS", 1))
SIZE = 8, 6
HOLES = Holes((3, 1, 4), (2, 4), ((0, 0), (2, 1)))
INSIDE = HOLES.cells(SIZE, ((0, 0), (0, 0)), "xy")


def make_grid(backend=None, **options):
    make = backend.grid if backend else hc.Grid
    return make(SIZE, halo=1, comm=WORLD, split=hc.Split(*HOLES), **options)


def check_fills(backend, layouts, size, seeds):
    """Gives how many splits were filled, and not refused for a narrow share."""
    filled = 0
    for rng in map(np.random.default_rng, seeds):
        holes = draw_holes(WORLD.size, size[:2], rng)
        partition = partition_of(WORLD, hc.Split(*holes), size[:2])
        filled += check_fill(backend, WORLD, partition, layouts, size, rng, holes)
    return filled


def test_folds_and_periods_bring_zeros_from_holes(backend):
    layouts = [
        Layout(
            "xy", x + y, ((3, 3), (1, 3)), dict(x=("periodic",) * 2, y=(None, pivot))
        )
        for pivot, x, y in itertools.product("UF", "cf", "cf")
    ]
    layouts.append(Layout("x", "c", ((3, 2),), dict(x=("periodic",) * 2)))
    layouts.append(Layout("yz", "cc", ((1, 2), (0, 0)), dict(y=(None, "F"))))
    assert check_fills(backend, layouts, (8, 7, 2), range(8)) == 8


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_rules(backend, seed):
    rng = np.random.default_rng(seed)
    layouts = [random_layout(rng, folded=i % 2) for i in range(4)]
    assert check_fills(backend, layouts, (24, 30, 4), range(8)) > 0


@hc.stencil
def survey(out, by_row, c):
    hc.fill_halo(c)
    out[...] = (c + 1)[1, 0] + (c[0, -1] + 10)
    by_row[...] = hc.min(c, "x")
    return hc.sum(c + 1), hc.max(-c), *hc.argmin(c)


def test_holes_read_as_zero_and_reductions_skip_them(backend):
    grid = make_grid(backend)
    out, by_row, c = grid.field(), grid.field(axes="y"), grid.field()
    c.set(whole := np.arange(1.0, 49).reshape(SIZE))
    assert_same_bits(c.numpy(), held := np.where(INSIDE, 0, whole))
    compile_once(WORLD, survey, out, by_row, c, target=backend.target)
    assert survey(out, by_row, c) == ((whole + 1)[~INSIDE].sum(), -3, 0, 2)
    # A point beyond the grid is the nearest share's, so 1 is added to its 0.
    east = np.roll(held, -1, 0) + 1
    east[:-1][INSIDE[1:]] = 0
    expected = east + (np.roll(held, 1, 1) + 10)
    assert_same_bits(out.numpy(), np.where(INSIDE, 0, expected))
    assert_same_bits(by_row.numpy(), whole.min(0, where=~INSIDE, initial=np.inf))


@hc.stencil
def helmholtz(x, b):
    def operator(p):
        return 5 * p - (p[1, 0] + p[-1, 0] + p[0, 1] + p[0, -1])

    return hc.solve(operator, x, b, tolerance=1e-13, limit=100)


def test_a_solve_has_no_unknowns_in_holes():
    x, b = make_grid().field(), make_grid().field()
    b.set(given := np.random.default_rng(0).random(SIZE))
    compile_once(WORLD, helmholtz, x, b)
    assert helmholtz(x, b)[1] <= 1e-13
    found = x.numpy()
    around = sum(np.roll(found, step, axis) for step in (1, -1) for axis in (0, 1))
    np.testing.assert_allclose((5 * found - around)[~INSIDE], given[~INSIDE], 1e-10)


def test_a_stand_in_sends_the_cotangents_of_a_line_to_every_row():
    """A line has no holes, so its gradient is that of one rank."""
    layouts = [
        Layout("xz", "cc", ((4, 2), (0, 0)), dict(x=("periodic",) * 2, z=(None,) * 2)),
        Layout("y", "c", ((1, 3),), dict(y=(None, "F"))),
        Layout("y", "c", ((2, 1),), dict(y=("periodic",) * 2)),
    ]
    probe = Probe((*SIZE, 2), layouts)
    gradient = hc.value_and_grad(loss, tuple(probe.inputs))

    def whole(array, halo, axes, at, boundary):
        return hc.Field(array, halo, axes=axes, at=at, boundary=boundary)

    expected = once(
        lambda: {n: f.array for n, f in gradient(*probe.arguments(whole))[1].items()}
    )
    for seed in range(6):
        holes = draw_holes(WORLD.size, SIZE, np.random.default_rng(seed))
        partition = partition_of(WORLD, hc.Split(*holes), SIZE)

        def shared(array, halo, axes, at, boundary, partition=partition):
            share = Share(partition, array, halo, axes)
            return share.field(share.cells, at, boundary)

        arguments = probe.arguments(shared)
        compile_once(WORLD, gradient, *arguments)
        assert_shares(partition, gradient(*arguments)[1], expected)


def test_a_grid_keeps_its_holes():
    grid = make_grid()
    assert grid.split == hc.Split(*HOLES) != HOLES[:2]
    assert (
        grid.field().share
        == [
            (slice(3, 4), slice(0, 2)),
            (slice(4, 8), slice(0, 2)),
            (slice(0, 3), slice(2, 6)),
            (slice(3, 4), slice(2, 6)),
        ][WORLD.rank]
    )
    with pytest.raises(hc.ArgumentError, match="of which 1 are left out, but comm has"):
        hc.Grid(SIZE, comm=WORLD, split=hc.Split(3, 2, [(0, 0)]))
    with pytest.raises(hc.ArgumentError, match="the same size, halo and split"):
        holes = [(0, 0), (1 + WORLD.rank % 2, 1)]
        hc.Grid(SIZE, comm=WORLD, split=hc.Split(3, 2, holes))


@pytest.mark.parametrize(
    ("size", "message"),
    [
        (None, "the edges of 4 shares cut the grid into 3 x 2 parts"),
        ((8, 7), r"no share has the cells y \[6, 7\)"),
        ((7, 6), "does not lie in the grid of 7 x 6 cells"),
        ((8, 6 + WORLD.rank // 3), "ranks 0 and 3 disagree on the grid's size"),
        ((8, 6) if WORLD.rank else None, "or on whether it may have holes"),
    ],
)
def test_a_callers_own_holes_must_be_asked_for(size, message):
    x, y = make_grid().field().share
    with pytest.raises(hc.ArgumentError, match=message):
        _native.Decomposition(WORLD.py2f(), (x.start, y.start), (x.stop, y.stop), size)


@hc.stencil
def total(c):
    return hc.sum(c)


def test_a_function_must_be_compiled_for_holes(monkeypatch):
    grid = make_grid()
    monkeypatch.setattr(grid._partition, "holes", ())
    with pytest.raises(hc.ArgumentError, match="lacks stencil.holes"):
        total(grid.field())


@hc.stencil
def stream(psi, domain, u):
    psi[...] = ocean.barotropic_streamfunction(domain, u)


def test_the_streamfunction_goes_on_north_of_a_hole():
    def measure(**sharing):
        depth = np.full((9, 9), 10.0)
        depth[:5, 2:7] = depth[3:, 5:] = 0
        grid = hc.Grid(depth.shape, 1, topology="bounded", **sharing)
        domain = ocean.Domain(grid, depth)
        u, psi = domain.field("fc"), domain.field("ff")
        domain.set(u, np.random.default_rng(0).normal(size=u.shape))
        if sharing:
            compile_once(grid.comm, stream, psi, domain, u)
        stream(psi, domain, u)
        return psi.numpy(), ocean.barotropic_streamfunction(domain, u).values

    inside, outside = once(measure)
    holes = Holes((4, 5), (3, 3, 3), ((0, 1), (1, 2)))
    found = measure(comm=WORLD, split=hc.Split(*holes))
    assert inside[1:3, 6:].all()
    gaps = holes.cells(inside.shape, ((0, 0), (0, 0)), "xy")
    assert_same_bits(found[0], np.where(gaps, 0, inside))
    assert_same_bits(found[1], outside)


def test_a_domain_refuses_a_hole_near_water():
    depth = np.where(INSIDE, 0, 10.0)
    with pytest.raises(hc.ArgumentError, match=r"leaves out the share \(0, 0\), but"):
        ocean.Domain(make_grid(), depth)


def test_the_ocean_model_without_its_land_and_across_restarts():
    land = np.zeros((14, 10), bool)
    land[:5, 3:] = land[9:, 3:] = True
    holes = Holes((3, 8, 3), (5, 5), ((0, 1), (2, 1)))
    split = hc.Split(*holes)

    def run(steps, comm=None, split=None, **files):
        grid_of = functools.partial(hc.Grid, comm=comm, split=split)
        model = globe.with_every_part(grid_of, window=3, land=land)
        if comm:
            compile_once(comm, ocean._model._take_steps, model, 1)
        model.run(steps, progress=False, **files)
        figures = [np.r_[b.content, b.gained] for b in model.budgets().values()]
        figures.append(ocean.overturning(model.domain, model.v, model.eta).values)
        return [field.numpy() for field in model.fields.values()] + figures

    folder = shared_folder()
    expected = once(lambda: run(4, output=folder / "whole.nc"))
    assert all(np.isfinite(each).all() and each.any() for each in expected[:7])
    found = run(4, WORLD, split, output=folder / "holes.nc")
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_bits(ours, theirs)
    with (
        xr.open_dataset(folder / "holes.nc") as ours,
        xr.open_dataset(folder / "whole.nc") as theirs,
    ):
        for name, whole in theirs.variables.items():
            values = whole.values
            if str(name).split("_")[0] in ("dx", "dy", "area"):
                gaps = holes.cells(values.shape, ((0, 0), (0, 0)), "yx")
                values = np.where(gaps, 0, values)
            np.testing.assert_array_equal(ours[name].values, values, str(name))

    # The run goes from one rank to four with holes, and back.
    checkpoint = folder / "holes.state"
    once(lambda: run(1, checkpoint=checkpoint))
    run(3, WORLD, split, checkpoint=checkpoint)
    found = once(lambda: run(4, checkpoint=checkpoint))
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_bits(ours, theirs)
