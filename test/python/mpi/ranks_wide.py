"""Loops that exchange a wide halo, against the interpreter and against one rank."""

import ctypes
import os
import platform
import re
import struct
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from halocline.ocean._model import _take_steps
from property import wide
from property.compare import interpret, make_rule
from support import regions
from support.backends import assert_same_bits
from support.mpiexec import counted
from support.ranks import (
    WORLD,
    Share,
    assert_same_gradients,
    compile_once,
    once,
    partition_of,
    uneven_partition,
)

FIRST, COUNT = map(int, os.environ.get("HALOCLINE_TEST_WIDE_SEEDS", "0 8").split())
GRIDS = [(n, WORLD.size // n) for n in range(1, 7) if WORLD.size % n == 0]


def sent_by(call):
    """The messages and the bytes of all ranks together."""

    def totals():
        return np.r_[counted("messages_to", WORLD.size).sum(), counted("bytes_sent")]

    before = totals()
    call()
    return tuple(WORLD.allreduce(totals() - before))


def run_case(backend, case, run, partition, expected):
    """Checks one call, and gives what it sent."""
    storages, shares, arrays, fields = case.storages(run), {}, {}, {}
    for spec in case.fields:
        name = spec.same_as or spec.name
        if name not in shares:
            whole = spec.view(storages[name])
            shares[name] = Share(partition, whole, spec.halo, spec.axes)
            arrays[name] = backend.array(shares[name].cells)
        boundary = {
            axis: tuple(make_rule(rule, fields) for rule in pair)
            for axis, pair in spec.rules.items()
        }
        fields[spec.name] = shares[name].field(arrays[name], spec.at, boundary)
    # A stencil reads the depth at its first call on a split.
    stencil = hc.stencil(case.function(hc))
    arguments = *fields.values(), run.s, run.m, run.count
    if run is case.runs[0]:
        compile_once(WORLD, stencil, *arguments, target=backend.target)
    sent = sent_by(lambda: stencil(*arguments))

    last = re.search(r"fill_halo\((.*)\)$", case.body)
    for spec in case.fields:
        if share := shares.get(spec.name):
            found, whole = (
                backend.numpy(arrays[spec.name]),
                spec.view(expected[spec.name]),
            )
            share.assert_owns(found, whole)
            if last and spec.name in last[1].split(", "):
                assert_same_bits(found, whole[share.stored])
    return sent


def features_of(case, partition, depth):
    """What a widened call has shown to work."""
    body = case.body[case.body.index("for ") :]
    words = {"swap": "swaps", "region": "regions", "zeros_like": "local fields"}
    found = {name for word, name in words.items() if word in body}
    filled = " ".join(re.findall(r"fill_halo\((.*)\)", body))
    for spec in case.fields:
        if spec.name in filled:
            found |= {r[0] for a in "xy" for r in spec.rules.get(a, ()) if r}
            found |= {"batches"} if "n" in spec.axes else set()
    if min(np.diff(partition.cuts[axis]).min() for axis in partition.split) < depth:
        found.add("narrow shares")
    return found


def test_random_loops(backend, monkeypatch):
    tally, features = Counter(), Counter()
    count = COUNT if backend.name == "cpu" else max(COUNT // 4, 1)
    for seed in range(FIRST, FIRST + count):
        case, parts, shown = wide.draw(seed), GRIDS[seed % len(GRIDS)], set()
        for run in case.runs:
            if (expected := interpret(case, run)) is None:
                continue
            rng = np.random.default_rng(run.seed)
            partition = uneven_partition(WORLD, parts, run.sizes[:2], rng)
            monkeypatch.setenv("HALOCLINE_TEST_TILE", str(run.seed % 5))
            sent, depth = [], int(rng.integers(1, 5))
            try:
                for each in (0, depth):
                    monkeypatch.setenv("HALOCLINE_TEST_DEPTH", str(each))
                    sent.append(run_case(backend, case, run, partition, expected))
            except hc.Error as error:
                assert not sent
                assert re.search("split between|points on one rank", str(error)), error
                tally["refused"] += 1
                continue
            except AssertionError as error:
                error.add_note(
                    f"seed {seed}, depth {each}, {partition.cuts}, {run}\n{case}"
                )
                raise
            tally["widened" if sent[0] != sent[1] else "plain"] += 1
            if sent[0] != sent[1]:
                shown |= {"programs"} | features_of(case, partition, depth)
        features.update(shown)
    if WORLD.rank == 0:
        print(f"{count} programs; calls: {dict(tally)}; widened: {dict(features)}")
    assert 2 * features["programs"] >= count
    if count >= 8:
        rules = {"periodic", "value", "gradient", "fold"}
        assert features.keys() >= rules | {
            "swaps",
            "regions",
            "batches",
            "narrow shares",
        }


def smooth(c, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(c)
        c[...] = (c[1, 0] + c[-1, 0] + c[0, 1] + c[0, -1]) / 4


def smooth_on(size, steps, **sharing):
    c = hc.Grid(size, halo=1, **sharing).field()
    c.set(lambda x, y: np.sin(x * y))
    stencil = hc.stencil(smooth)
    if not sharing:
        stencil(c, steps)
        return c.numpy()
    compile_once(WORLD, stencil, c, steps)
    messages = sent_by(lambda: stencil(c, steps))[0]
    return c.numpy(), messages // (2 * WORLD.size)


@pytest.mark.parametrize(("size", "most"), [((24, 48), 1), ((4096, 512), 12)])
def test_small_shares_are_widened_and_large_ones_are_not(size, most):
    found, exchanges = smooth_on(size, 12, comm=WORLD, split=(1, WORLD.size))
    assert_same_bits(found, once(lambda: smooth_on(size, 12)))
    assert exchanges == most


def test_ranks_that_would_widen_differently_do_not_widen(monkeypatch):
    monkeypatch.setenv("HALOCLINE_TEST_DEPTH", str(2 + WORLD.rank))
    found, exchanges = smooth_on((24, 48), 12, comm=WORLD, split=(1, WORLD.size))
    assert_same_bits(found, smooth_on((24, 48), 12))
    assert exchanges == 12


def test_a_rank_on_a_gpu_widens_with_ranks_on_cpus(emulated):
    make_grid = emulated.grid if WORLD.rank == 1 else hc.Grid
    size, sharing = (24, 48), dict(halo=1, comm=WORLD, split=(2, 2))
    c = make_grid(size, **sharing).field()
    c.set(lambda x, y: np.sin(x * y))
    # One round, in which each rank sends to the three others.
    assert sent_by(lambda: hc.stencil(smooth)(c, 12))[0] == 3 * WORLD.size
    assert_same_bits(c.numpy(), smooth_on(size, 12))


def test_the_substeps_of_the_ocean_model_are_widened():
    def take_a_step(**sharing):
        model = regions.sea(**sharing)
        if sharing:
            compile_once(WORLD, _take_steps, model, 1)
        model.advance(1)
        return model

    expected = once(lambda: regions.snapshot(take_a_step()))
    model = take_a_step(comm=WORLD)
    for name, values in regions.snapshot(model).items():
        assert_same_bits(values, expected[name])
    report = _take_steps.lower(model, 1).report()
    assert re.search(r"wide exchange of .*_substeps._eta", report)


def test_a_late_pass_is_checked_before_the_first_store():
    @hc.stencil
    def force(c, table, steps):
        for n in hc.loop(steps):
            hc.fill_halo(c)
            c[...] = c[0, 1] + hc.take(table, z=n)

    c = hc.Grid((8, 16), halo=1, comm=WORLD, split=(1, WORLD.size)).field()
    table = hc.Field(np.ones(6), axes="z")
    assert "wide exchange" in force.lower(c, table, 7).report()
    compile_once(WORLD, force, c, table, 7)
    with pytest.raises(hc.ArgumentError, match="'table' is read at index 6"):
        force(c, table, 7)
    assert not c.numpy().any()
    force(c, table, 6)
    assert (c.numpy() == 6).all()


def leap(old, now, table, first, steps):
    for n in hc.loop(steps):
        hc.fill_halo(now)
        with hc.region(y=(first, hc.end)):
            old[...] = (now[1, -1] + now[-1, 1] - old) / 2 + hc.take(table, z=n)
        hc.swap(old, now)
    hc.fill_halo(now)


@pytest.mark.parametrize(("depth", "tunes"), [("3", False), ("", WORLD.rank == 1)])
def test_a_steady_call_follows_what_changes(backend, depth, tunes, monkeypatch):
    monkeypatch.setenv("HALOCLINE_TEST_DEPTH", depth)
    size, halo, rng = (11, 13), [(2, 2)] * 2, np.random.default_rng(0)
    splits = [partition_of(WORLD, (2, rows), size) for rows in ([6, 7], [11, 2])]
    shared = hc.stencil(leap, tune=tunes and backend.name == "cpu")
    alone, table = hc.stencil(leap), rng.uniform(size=8)
    there = hc.Field(backend.array(table), axes="z")
    # The ninth pass lacks an entry of the table, so that call is refused.
    for call, steps in enumerate([7, 0, 1, 3, 9, 4, -2, 8, 2, 5, 5, 6]):
        wholes = rng.uniform(size=(2, 15, 17))
        shares = [Share(splits[call // 5 % 2], each, halo, "xy") for each in wholes]
        padded = [np.pad(each.cells, (0, call % 3)) for each in shares]
        cut = tuple(slice(points) for points in shares[0].cells.shape)
        if backend.name == "cpu":
            arrays = [each[cut] for each in padded]
        else:
            arrays = [backend.array(each.cells) for each in shares]
        ours = [share.field(each) for share, each in zip(shares, arrays, strict=True)]
        theirs = [hc.Field(each, halo) for each in wholes]
        for field in ours + theirs:
            field.boundary = dict(x=hc.Periodic(), y=hc.Periodic())
        arguments = *ours, there, call % 4, steps
        if call == 0:
            compile_once(WORLD, shared, *arguments, target=backend.target)
        if steps > table.size:
            with pytest.raises(hc.ArgumentError, match="'table' is read at index 8"):
                shared(*arguments)
            continue
        shared(*arguments)
        alone(*theirs, hc.Field(table, axes="z"), call % 4, steps)
        shares[0].assert_owns(backend.numpy(arrays[0]), wholes[0])
        assert_same_bits(backend.numpy(arrays[1]), wholes[1][shares[1].stored])


def test_a_gradient_saves_states_round_a_wide_loop(monkeypatch):
    monkeypatch.setenv("HALOCLINE_TEST_DEPTH", "2")

    def loss(c, wind, steps):
        for _ in hc.loop(steps):
            smooth(wind, 3)
            hc.fill_halo(c)
            c[...] = c + wind * c * (c[0, 1] - c[-1, 0]) / 8
        return hc.sum(c)

    def derive(comm):
        grid = hc.Grid((9, 10), halo=2, comm=comm)
        c, wind = grid.field(), grid.field()
        c.set(lambda x, y: np.sin(x * y))
        wind.set(lambda x, y: np.cos(x + y))
        gradient = hc.value_and_grad(hc.stencil(loss), "c")
        if comm:
            assert "wide exchange" in gradient.lower(c, wind, 4).report()
        return gradient(c, wind, 4)

    assert_same_gradients(derive, [WORLD.size])


def test_a_report_counts_each_point_once():
    def figures(**sharing):
        c = hc.Grid((24, 48), halo=1, **sharing).field()
        report = hc.stencil(smooth).lower(c, 3).report()
        return re.findall(r"(?:moved|bytes) per point: (\d+)", report)

    assert figures(comm=WORLD, split=(2, 2)) == figures() == ["32", "8"]


def test_only_the_layers_that_are_read_are_sent():
    @hc.stencil
    def drift(c, last):
        hc.fill_halo(c)
        c[...] = c[0, 1]
        hc.fill_halo(last)

    options = dict(topology="bounded", comm=WORLD, split=(1, WORLD.size))
    grid = hc.Grid((10, 16), halo=(0, 3), **options)
    c, last = grid.field(), grid.field()
    compile_once(WORLD, drift, c, last)
    # One row of c crosses each cut, and the caller gets all six of the other field.
    assert sent_by(lambda: drift(c, last))[1] == (WORLD.size - 1) * (1 + 6) * 10 * 8


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds code for x86-64")
def test_a_module_of_version_5_still_runs():
    root = Path(__file__).parents[3]
    library = ctypes.CDLL(root / "build" / "lib" / "libhalocline.so")
    path = root / "test" / "unit" / "CAPI" / "data" / "version5.hcm"
    module, call, shares = (ctypes.c_void_p() for _ in range(3))
    first, integer = 9 * WORLD.rank, ctypes.c_int64
    low, high = (integer * 2)(first, 0), (integer * 2)(first + 9, 1)
    whole = np.arange(9.0 * WORLD.size) ** 2
    fields = np.pad(whole[first : first + 9], 1), np.zeros(11)

    def use(name, *arguments):
        assert getattr(library, f"hc_{name}")(*arguments) == 0, name

    use("module_load", bytes(path), ctypes.byref(module))
    use("call_create", module, b"spread", ctypes.byref(call))
    use("decomposition_create", integer(WORLD.py2f()), low, high, ctypes.byref(shares))
    use("call_set_decomposition", call, shares)
    for index, field in enumerate(fields):
        # An hc_array of 11 float64 numbers on the CPU.
        members = 96, field.ctypes.data, 2, 0, 0, 1, 11, 0, 0, 8, 0, 0, 0, 0
        use("call_set_array", call, index, struct.pack("NP4i8q", *members))
    use("call_set_int", call, 2, integer(5))
    assert sent_by(lambda: use("call_run", call))[0] == 2 * WORLD.size
    for _ in range(5):
        whole = np.roll(whole, 1) + np.roll(whole, -1)
    assert_same_bits(fields[0][1:-1], whole[first : first + 9])
    library.hc_call_release(call)
    library.hc_decomposition_release(shares)
    library.hc_module_release(module)
