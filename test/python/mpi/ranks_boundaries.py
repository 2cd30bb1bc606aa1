"""A model with open sides has the bits of one rank on any split, across a restart."""

import os

import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from halocline.ocean._model import _take_steps
from support import regions
from support.backends import assert_same_bits
from support.ranks import WORLD, compile_once, groups, once, shared_folder


def run(steps, surface, halo, checkpoint=None, **sharing):
    model = regions.sea(surface, halo, **sharing)
    if sharing:
        compile_once(sharing["comm"], _take_steps, model, 1)
    model.run(steps, checkpoint=checkpoint, progress=False)
    return regions.snapshot(model)


def assert_same(found, expected):
    for name, values in expected.items():
        assert_same_bits(found[name], values)


def test_a_run_continues_on_other_ranks():
    setting, path = (ocean.SplitExplicitSurface, 2), shared_folder() / "open"
    expected = once(lambda: run(8, *setting))
    for steps, ranks in (2, 4), (4, 3), (6, 2), (8, 1):
        for comm in groups(ranks):
            found = run(steps, *setting, path, comm=comm)
    if WORLD.rank == 0:
        assert_same(found, expected)


@pytest.mark.skipif(
    "HALOCLINE_TEST_BOUNDARIES" not in os.environ, reason="in tools/dev release"
)
def test_shares_that_hold_only_the_rim():
    setting = ocean.ImplicitSurface, 1
    expected = once(lambda: run(2, *setting))
    assert_same(run(2, *setting, comm=WORLD, split=([2, 11], [10, 1])), expected)


def test_a_gap_that_one_rank_holds_is_refused_on_all():
    model = regions.sea(comm=WORLD)
    lines = {"lat": np.arange(29.5, 37), "lon": np.arange(-0.5, 8)}
    salt = xr.DataArray(np.full((8, 9), 35.0), lines)
    salt = salt.where((salt.lat > 32) | (salt.lon > 2))
    with pytest.raises(hc.ArgumentError, match="water of the west side"):
        model.boundaries = ocean.OpenBoundary("west", S=salt)
