"""The property test's random programs, on shares, against the interpreter."""

import os
import re
from collections import Counter

import numpy as np
import pytest

import halocline as hc
from property import staleness
from property.compare import interpret, make_rule
from property.generator import draw
from support.backends import assert_same_bits
from support.ranks import WORLD, Share, compile_once, uneven_partition

FIRST, COUNT = map(int, os.environ.get("HALOCLINE_TEST_RANK_SEEDS", "0 12").split())
NAMED_LIMITS = "split between ranks|interior points on one rank"


def check_run(stencil, case, run, parts):
    expected = interpret(case, run)
    size = run.sizes[:2]
    if expected is None or any(n < p for n, p in zip(size, parts, strict=True)):
        return "skipped"
    partition = uneven_partition(WORLD, parts, size, np.random.default_rng(run.seed))
    storages, shares, fields = case.storages(run), {}, {}
    for spec in case.fields:
        name = spec.same_as or spec.name
        if name not in shares:
            whole = spec.view(storages[name])
            shares[name] = Share(partition, whole, spec.halo, spec.axes)
        boundary = {
            axis: tuple(make_rule(rule, fields) for rule in pair)
            for axis, pair in spec.rules.items()
        }
        fields[spec.name] = shares[name].field(shares[name].cells, spec.at, boundary)
    arguments = *fields.values(), run.s, run.m, run.count
    compile_once(WORLD, stencil, *arguments)
    try:
        result = stencil(*arguments)
    except hc.Error as error:
        assert re.search(NAMED_LIMITS, str(error)), error
        return "refused"
    for spec in case.fields:
        if share := shares.get(spec.name):
            share.assert_owns(share.cells, spec.view(expected[spec.name]))
    if result is not None:
        assert_same_bits(np.asarray(result).item(), expected["the result"])
    return "equal"


def test_random_programs():
    tally = Counter()
    grids = [(n, WORLD.size // n) for n in range(1, 7) if WORLD.size % n == 0]
    for seed in range(FIRST, FIRST + COUNT):
        case, parts = draw(seed), grids[seed % len(grids)]
        stencil = hc.stencil(case.function(hc))
        for run in case.runs:
            try:
                tally[check_run(stencil, case, run, parts)] += 1
            except AssertionError as error:
                error.add_note(f"seed {seed}, split {parts}, {run}\n{case}")
                raise
    print(dict(tally))
    assert tally["equal"] >= COUNT


def test_random_loops_with_swaps():
    """A copy that a swap or a loop leaves out of date must be exchanged."""
    accepted = 0
    for seed in range(FIRST, FIRST + COUNT // 2):
        text, rng = staleness.draw(seed), np.random.default_rng(seed)
        stencil = hc.stencil(staleness.function(text, hc))
        partition = uneven_partition(WORLD, (WORLD.size, 1), staleness.SHAPE, rng)
        for counts in staleness.COUNTS:
            expected = staleness.interpret(text, counts)
            shares = [
                Share(partition, whole, staleness.HALO, "xy")
                for whole in staleness.initial_arrays()
            ]
            fields = [s.field(s.cells, None, staleness.BOUNDARY) for s in shares]
            if counts == staleness.COUNTS[0]:
                compile_once(WORLD, stencil, *fields, *counts)
            if expected is None:
                with pytest.raises(hc.Error, match="is stale"):
                    stencil(*fields, *counts)
                continue
            stencil(*fields, *counts)
            accepted += 1
            for share, whole in zip(shares, expected, strict=True):
                share.cells[np.isnan(whole[share.stored])] = np.nan
                share.assert_owns(share.cells, whole)
    assert accepted
