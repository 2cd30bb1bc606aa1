"""`hc.Split`, and the split that a domain chooses. Neither needs any ranks."""

import copy
import pickle

import numpy as np
import pytest
from scipy import ndimage

import halocline as hc
from halocline import ocean
from halocline.ocean._holes import Coast
from property.holes import Holes
from support import globe


def test_a_split_is_a_pair_that_knows_its_holes():
    split = hc.Split(3, [4, 5], np.array([[2, 1], [0, 0]]))
    assert (*split, split.holes) == (3, (4, 5), ((0, 0), (2, 1)))
    assert split != (3, (4, 5)) == hc.Split(3, [4, 5])
    assert split == copy.deepcopy(split) == pickle.loads(pickle.dumps(split))
    assert split == eval(repr(split), {"Split": hc.Split})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 2), "the split of x is a number of shares"),
        ((2, [3, 0]), "the split of y is a number of shares"),
        ((2, 2, 1), "holes lists pairs"),
        ((2, 2, (0, 1)), "a hole is the column and the row .* is not 0"),
        ((2, 2, [(0, 2)]), "one of the 2 x 2 shares"),
        ((2, 2, [(0, -1)]), "counted from 0"),
        ((2, 2, [(0, 1), (1, 1)]), "all the shares of row 1 are holes"),
        ((2, 1, [(0, 0)]), "all the shares of column 0 are holes"),
    ],
)
def test_a_bad_split_is_refused(arguments, message):
    with pytest.raises(hc.ArgumentError, match=message):
        hc.Split(*arguments)


def world(halo):
    depth = globe.inputs(120, 60, 4)["depth"].T
    grid = hc.Grid(depth.shape, halo, topology=("periodic", "bounded"))
    return ocean.Domain(grid, depth), depth > 0


def largest(x, y):
    return max(x) * max(y)


@pytest.mark.parametrize("halo", [1, 3])
@pytest.mark.parametrize("ranks", [1, 2, 7, 36, 101, 400])
def test_each_rank_gets_a_share_and_no_hole_is_near_water(ranks, halo):
    domain, water = world(halo)
    x, y = split = domain.balanced_split(ranks)
    assert (sum(x), sum(y)) == water.shape
    assert len(x) * len(y) - len(split.holes) == ranks
    assert min(y) > halo
    if split.holes:
        near = ndimage.maximum_filter(water, 2 * halo + 1, mode=("wrap", "constant"))
        inside = Holes(x, y, split.holes).cells(water.shape, ((0, 0),) * 2, "xy")
        assert not (near & inside).any()


def test_shares_shrink_to_the_water():
    domain, water = world(1)
    share = largest(*domain.balanced_split(400))
    assert water.sum() / 400 <= share < water.size / 400


def test_a_row_of_land_keeps_one_rank():
    depth = np.zeros((12, 12))
    depth[:, 9:] = 1
    domain = ocean.Domain(hc.Grid((12, 12), 1, topology="bounded"), depth)
    split = domain.balanced_split(5)
    assert split == hc.Split([4] * 3, [4] * 3, [(1, 0), (2, 0), (1, 1), (2, 1)])


def test_water_is_near_across_a_fold():
    water = np.zeros((12, 8), bool)
    water[1, 7] = True
    grid = hc.Grid(water.shape, 1, topology=("periodic", "bounded"))
    for is_folded, expected in ((False, [1, 0, 0, 0]), (True, [1, 0, 0, 1])):
        near = Coast(grid, water, is_folded).water_near([3] * 4, [4, 4])
        assert near.T.tolist() == [[0] * 4, expected]


@pytest.mark.parametrize(
    ("ranks", "message"),
    [(0, "a count from 1 up"), (2.0, "not 2.0"), (4000, "4000 ranks cannot share")],
)
def test_a_bad_count_of_ranks_is_refused(ranks, message):
    with pytest.raises(hc.ArgumentError, match=message):
        world(1)[0].balanced_split(ranks)
