"""A tripolar ocean gives the same bits on one to four ranks."""

import functools

import numpy as np
import pytest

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


def test_all_ranks_must_have_the_same_corners():
    grid = hc.Grid((8, 6), 1, topology="bounded", comm=WORLD)
    corners = curved.rotated(np.arange(9), np.arange(7), tilt=WORLD.rank)
    with pytest.raises(hc.ArgumentError, match="all ranks must agree on corners"):
        ocean.Domain(grid, corners=corners)
