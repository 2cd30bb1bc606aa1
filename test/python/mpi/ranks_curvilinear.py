"""A tripolar ocean gives the same bits on one to four ranks."""

import functools

import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from halocline.ocean._model import _take_steps
from support import curved
from support.backends import assert_same_bits
from support.ranks import WORLD, compile_once, groups, once

# Each way of splitting is compiled by itself. With an odd count along x, one rank lies
# on both sides of the fold; the narrow shares are thinner than the halo.
SPLITS = [(2, 2)]
if curved.IS_THOROUGH:
    SPLITS += [(2, 1), (1, 2), (3, 1), (1, 3), (4, 1), ([1, 15], [9, 1])]


def results(comm=None, split=None, **settings):
    grid_of = functools.partial(hc.Grid, comm=comm, split=split)
    model = curved.small_globe(grid_of, **settings)
    if comm:
        compile_once(comm, _take_steps, model, 1)
    model.advance(3)
    domain, flow = model.domain, (model.u, model.v, model.eta)
    found = [field.numpy() for field in model.fields.values()]
    if curved.IS_THOROUGH:
        over_the_pole = ocean.Section(domain, path=[(350, 40), (170, 40)])
        found += [
            ocean.transport(domain, over_the_pole, *flow),
            ocean.barotropic_streamfunction(domain, model.u).values,
            ocean.overturning(domain, model.v, model.eta).values,
            ocean.east_and_north(domain, model.u, model.v)[0].numpy(),
            model.budgets()["heat"].content,
        ]
    return found


SUBSTEPS = pytest.param(ocean.SplitExplicitSurface, marks=curved.slow)


@pytest.mark.parametrize("surface", [ocean.ImplicitSurface, SUBSTEPS])
def test_a_model_with_every_part(surface):
    expected = once(lambda: results(free_surface=surface()))
    assert expected[1][:, -1].any()
    for split in SPLITS:
        ranks = np.prod([n if isinstance(n, int) else len(n) for n in split])
        for comm in groups(ranks):
            found = results(comm, split, free_surface=surface())
            for own, wanted in zip(found, expected, strict=True):
                assert_same_bits(own, wanted)


@curved.slow
def test_the_land_round_a_pole_needs_no_rank():
    def run(**sharing):
        levels = {"z": [-900, -300, -60, 0]}
        grid = hc.Grid((24, 10, 3), 2, topology=curved.RING, faces=levels, **sharing)
        depth = np.full((24, 10), 700.0)
        depth[:5, 5:] = depth[19:, 5:] = depth[10:14, 6:] = 0
        corners = ocean.tripolar(grid, 20, cap=62)
        domain = ocean.Domain(grid, depth, corners=corners, partial_cells=True)
        model = curved.with_every_part(domain)
        model.advance(3)
        return [field.numpy() for field in model.fields.values()]

    expected = once(run)
    found = run(comm=WORLD, split=hc.Split([3, 18, 3], [7, 3], [(0, 1), (2, 1)]))
    for own, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(own, wanted)


def test_each_rank_regrids_its_own_share():
    lon, lat = np.arange(5.0, 360, 10), np.arange(-85.0, 90, 10)
    values = np.random.default_rng(3).normal(size=(2, 18, 36))
    coords = {"time": [0.0, 1.0], "lat": lat, "lon": lon}
    data = xr.DataArray(np.where(values > 0, values, np.nan), coords)
    grid = hc.Grid((16, 10), 2, topology=curved.RING[:2], comm=WORLD, split=(2, 2))
    domain = ocean.Domain(grid, curved.two_islands, corners=ocean.tripolar(grid, 20))
    domain.set(whole := domain.field(), ocean.regrid(domain, data[0]))
    own = ocean.regrid(domain, data[0], out=domain.field())
    assert whole.numpy().any()
    for field in own, ocean.Series(domain, data)(0.0):
        assert_same_bits(field.numpy(), whole.numpy())


def test_all_ranks_must_have_the_same_corners():
    grid = hc.Grid((8, 6), 1, topology="bounded", comm=WORLD)
    corners = curved.rotated(np.arange(9), np.arange(7), tilt=WORLD.rank)
    with pytest.raises(hc.ArgumentError, match="all ranks must agree on corners"):
        ocean.Domain(grid, corners=corners)
