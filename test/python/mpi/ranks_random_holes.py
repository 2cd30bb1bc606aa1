"""Random programs and their derivatives on shares with holes."""

import math
import os
import re
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
from ranks_programs import COUNT, FIRST, NAMED_LIMITS, check_run, share_out

import halocline as hc
from property import differentiable, generator
from property.compare import interpret, tuning
from property.derivatives import AGREEMENT
from property.differences import SMOOTHNESS, draw_direction, measure_slope
from property.holes import draw_holes
from property.interpreter import Interpreter
from support.backends import assert_same_bits
from support.ranks import WORLD, compile_once, once

UNFUSED = {"HALOCLINE_TEST_NO_FUSION": "1"}


def runs_of(case):
    """The valid runs that have room for holes, each with what it should give."""
    for run in case.runs:
        holes = draw_holes(WORLD.size, run.sizes[:2], np.random.default_rng(run.seed))
        run = replace(run, holes=holes)
        if holes and (expected := interpret(case, run)) is not None:
            yield run, expected


def is_changed_by_holes(case, run, expected):
    plain = interpret(case, replace(run, holes=None))
    pairs = [(plain.get("the result", 0), expected.get("the result", 0))]
    for spec in case.fields:
        if not spec.same_as:
            held = ~run.holes.cells(spec.shape(run.sizes), spec.halo, spec.axes)
            pairs.append(
                [spec.view(each[spec.name])[held] for each in (plain, expected)]
            )
    return not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def check_seeds(draw, check, count):
    """Takes the first `count` programs whose results the holes change."""
    tally, seed = Counter(), 10 * FIRST
    while tally["programs"] < count:
        case = draw(seed := seed + 1)
        runs = list(runs_of(case))
        if not any(is_changed_by_holes(case, *each) for each in runs):
            continue
        try:
            outcomes = check(case, runs, seed)
        except AssertionError as error:
            error.add_note(f"seed {seed}, {[run for run, _ in runs]}\n{case}")
            raise
        tally.update(outcomes)
        tally["programs"] += set(outcomes) != {"refused"}
    print(dict(tally))
    return tally


def check_program(case, runs, seed):
    """What the scheduler stores must make no difference, so it is varied."""
    schedule = ({}, UNFUSED, {"HALOCLINE_TEST_TUNING": tuning(seed)})[seed % 3]
    with mock.patch.dict(os.environ, schedule):
        stencil = hc.stencil(case.function(hc))
        return [check_run(stencil, case, run, None, expected) for run, expected in runs]


def test_random_programs():
    check_seeds(generator.draw, check_program, COUNT // 2)


def owned_gradients(function, case, run):
    """The value, and by name the gradient's cells that this rank owns."""
    _, shares, arguments = share_out(case, run, None)
    compile_once(WORLD, function, *arguments)
    value, found = function(*arguments)
    return value, {
        name: np.asarray(each) if name == "s" else each.array[shares[name].owned]
        for name, each in found.items()
        if name == "s" or name in shares
    }


def check_slope(stencil, case, run, gradients):
    """Reverse mode against forward mode, and that against differences."""
    direction = draw_direction(case, run)
    partition, shares, arguments = share_out(case, run, None)
    own, terms = {}, []
    for name, each in direction.items():
        share = shares.get(name)
        own[name] = each[share.stored] if share else each
        if WORLD.rank in partition.holders(share.axes if share else ""):
            part = own[name][share.owned] if share else each
            terms += np.ravel(gradients[name] * part).tolist()
    terms = sum(WORLD.allgather(terms), [])
    value, slope = hc.jvp(stencil, arguments, own)
    size = np.abs(terms).sum()
    assert abs(math.fsum(terms) - slope) <= AGREEMENT * size + 8 * math.ulp(value)

    def measure():
        unmoved = Interpreter(case, run, case.storages(run))
        return measure_slope(unmoved, unmoved.execute(), direction)

    # Where values tie, a derivative is a convention.
    if run.values == "tied" or not (measured := once(measure)):
        return "modes agree"
    assert abs(slope - measured.value) <= 10 * SMOOTHNESS * measured.size
    return "differences agree"


def check_derivatives(case, runs, _):
    stencil, outcomes = hc.stencil(case.function(hc)), []
    fused, unfused = (
        hc.value_and_grad(hc.stencil(case.function(hc)), sorted(case.wrt))
        for _ in range(2)
    )
    for run, expected in runs:
        unmoved = Interpreter(case, run, case.storages(run))
        if not differentiable.is_tame(unmoved, unmoved.execute()):
            continue
        try:
            value, gradients = owned_gradients(fused, case, run)
            assert_same_bits(value, expected["the result"])
            with mock.patch.dict(os.environ, UNFUSED):
                for name, each in owned_gradients(unfused, case, run)[1].items():
                    assert_same_bits(each, gradients[name])
            outcomes.append(check_slope(stencil, case, run, gradients))
        except hc.Error as error:
            assert re.search(NAMED_LIMITS, str(error)), error
            outcomes.append("refused")
    return outcomes or ["refused"]


def test_random_derivatives():
    tally = check_seeds(differentiable.draw, check_derivatives, COUNT // 6)
    assert tally["differences agree"]
