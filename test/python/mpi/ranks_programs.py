"""The property test's random programs, on shares, against the interpreter."""

import os
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import halocline as hc
from property import derivatives, differentiable, staleness
from property.compare import call, interpret, make_rule
from property.differences import draw_direction
from property.generator import draw
from property.interpreter import Interpreter
from support.backends import assert_same_bits
from support.ranks import (
    WORLD,
    Share,
    assert_shares,
    compile_once,
    once,
    partition_of,
    uneven_partition,
)

FIRST, COUNT = map(int, os.environ.get("HALOCLINE_TEST_RANK_SEEDS", "0 12").split())
NAMED_LIMITS = "split between ranks|interior points on one rank"


def share_out(case, run, parts):
    """The partition, the shares by name, and the arguments."""
    # Shares this small are tiled only on request.
    os.environ["HALOCLINE_TEST_TILE"] = str(run.seed % 5)
    rng = np.random.default_rng(run.seed)
    if run.holes:
        partition = partition_of(WORLD, hc.Split(*run.holes), run.sizes[:2])
    else:
        partition = uneven_partition(WORLD, parts, run.sizes[:2], rng)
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
    return partition, shares, (*fields.values(), run.s, run.m, run.count)


def differ_in_order(shares):
    """Whether the ranks' arrays do, as they may if a share is one cell wide."""
    orders = [
        np.unique(share.cells.strides, return_inverse=True)[1].tolist()
        for share in shares.values()
    ]
    return any(other != orders for other in WORLD.allgather(orders))


def check_run(stencil, case, run, parts, expected):
    _, shares, arguments = share_out(case, run, parts)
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


def check_derivatives(stencil, case, run, parts, _):
    direction = draw_direction(case, run)

    def derive_alone():
        slope = call(lambda *args: hc.jvp(stencil, args, direction), case, run, "cpu")[
            1
        ]
        return derivatives.gradient(stencil, case, run), slope

    partition, shares, arguments = share_out(case, run, parts)
    gradient = hc.value_and_grad(stencil, sorted(case.wrt), memory=1)
    compile_once(WORLD, gradient, *arguments)
    try:
        try:
            value, found = gradient(*arguments)
        except hc.ArgumentError as error:
            if not (least := re.search(r"least that would do is (\d+)", str(error))):
                raise
            memory = int(least[1]) * (1 + run.seed % 3)
            gradient = hc.value_and_grad(stencil, sorted(case.wrt), memory=memory)
            value, found = gradient(*arguments)
    except hc.Error as error:
        if not re.search(NAMED_LIMITS, str(error)):
            (alone := Interpreter(case, run, case.storages(run))).execute()
            assert alone.failure, error
            assert alone.failure in str(error)
            return "failed alike"
        # A gradient may be refused only where its program is.
        compile_once(WORLD, stencil, *arguments)
        with pytest.raises(hc.Error, match=NAMED_LIMITS):
            stencil(*arguments)
        return "refused"
    expected, slope = once(derive_alone)
    assert_shares(partition, found | {derivatives.VALUE: value}, expected)
    own = {
        name: each if name == "s" else each[shares[name].stored]
        for name, each in direction.items()
    }
    try:
        assert_same_bits(hc.jvp(stencil, arguments, own), slope)
    except hc.Error as error:
        if "the ranks disagree" in str(error) and differ_in_order(shares):
            return "refused for its orders"
        # Reverse mode drops the statements that the result does not need.
        assert re.search(NAMED_LIMITS, str(error)), error
        with pytest.raises(hc.Error, match=NAMED_LIMITS):
            stencil(*arguments)
    return "equal"


def lengthened(run, parts):
    """The run on shares that are long enough for tiles across their exchanges."""
    sizes = [
        40 * n if n > 1 else size for n, size in zip(parts, run.sizes, strict=False)
    ]
    return replace(run, sizes=(*sizes, *run.sizes[2:]), count=3)


def check_seeds(draw, check, count):
    tally = Counter()
    grids = [(n, WORLD.size // n) for n in range(1, 7) if WORLD.size % n == 0]
    for seed in range(FIRST, FIRST + count):
        case, parts = draw(seed), grids[seed % len(grids)]
        stencil = hc.stencil(case.function(hc))
        for run in *case.runs, lengthened(case.runs[0], parts):
            expected = interpret(case, run)
            if expected is None or np.less(run.sizes[:2], parts).any():
                tally["skipped"] += 1
                continue
            try:
                tally[check(stencil, case, run, parts, expected)] += 1
            except AssertionError as error:
                error.add_note(f"seed {seed}, split {parts}, {run}\n{case}")
                raise
    print(dict(tally))
    assert tally["equal"] >= count


def test_random_programs():
    check_seeds(draw, check_run, COUNT)


def test_random_derivatives():
    check_seeds(differentiable.draw, check_derivatives, COUNT // 4)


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
