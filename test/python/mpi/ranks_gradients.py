"""Derivatives have the bits of one process, on any split of up to four ranks."""

import os

import numpy as np
import pytest

import halocline as hc
from halocline._trace.loops import fail_if
from support import helmholtz
from support.backends import Backend
from support.halo_gradients import CASES, Probe, loss, random_case
from support.ranks import (
    Share,
    assert_same_gradients,
    assert_shares,
    compile_once,
    groups,
    once,
    partition_of,
)

SEEDS = int(os.environ.get("HALOCLINE_TEST_HALO_SEEDS", 0))
SIZE = 9, 8, 3
SPLITS = {2: (1, [5, 3]), 3: ([1, 6, 2], 1), 4: ([2, 7], [3, 5])}


def check_rules(backend, size, layouts, splits):
    probe = Probe(size, layouts)
    expected = once(lambda: probe.gradients(backend))
    gradient = hc.value_and_grad(loss, tuple(probe.inputs))
    for split in splits:
        for comm in groups(np.size(split[0]) * np.size(split[1])):
            partition = partition_of(comm, split, size[:2])

            def make(array, halo, axes, at, boundary, partition=partition):
                share = Share(partition, array, halo, axes)
                return share.field(backend.array(share.cells), at, boundary)

            arguments = probe.arguments(make)
            compile_once(comm, gradient, *arguments, target=backend.target)
            assert_shares(partition, gradient(*arguments)[1], expected, backend.numpy)


RULES = [
    ("narrow periods", (4, 4, 1), [([1, 3], [3, 1]), ([1, 2, 1], 1), (1, [1] * 4)]),
    ("folds", (8, 4, 2), [([1, 4, 1, 2], 1)]),
    ("folds", (8, 7, 2), [([5, 3], [6, 1]), (1, [4, 1, 2])]),
    ("walls", (7, 8, 3), [([4, 3], [4, 4])]),
]


@pytest.mark.parametrize(("name", "size", "splits"), RULES)
def test_rules_and_their_data(name, size, splits):
    check_rules(Backend("cpu"), size, CASES[name][1], splits)


@pytest.mark.parametrize(("name", "size", "splits"), RULES[::2])
def test_rules_on_a_device(accelerator, name, size, splits):
    check_rules(accelerator, size, CASES[name][1], splits[:1])


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_random_rules(backend, seed):
    splits = [([5, 7], [6, 4]), ([4, 1, 7], 1), (1, [4, 1, 1, 4])]
    check_rules(backend, *random_case(seed), splits)


@hc.stencil
def stir(c, out, kappa, depth, slope, table, rate, tolerance):
    """Each rank holds the last three arrays whole."""
    for _ in hc.loop(40):
        hc.fill_halo(c)
        level = (abs(c) * 4).astype(int)
        west = hc.where(hc.index("x") > 1, kappa[-2], 1)
        out[...] = hc.tanh(c[1] * c[-1] + c[0, 1] * c[0, -1]) * west + slope
        change = rate * depth * out * hc.lookup(table, x=level)
        c[...] += change - 0.01 * hc.sum(c, "xy") * hc.take(slope, y=5)
        hc.break_if(hc.max(c) > tolerance)
    return hc.sum(c * c) + hc.max(out)


def stirred(backend, comm=None):
    rng = np.random.default_rng(3)
    topology = "periodic", "bounded", "bounded"
    sharing = dict(comm=comm, split=SPLITS[comm.size]) if comm else {}
    grid = backend.grid(SIZE, halo=(1, 1, 0), topology=topology, **sharing)
    fields = grid.field(), grid.field(), grid.field(axes="xy")
    for field in fields:
        field.set(rng.uniform(0, 1, field.shape))
    depth, table = (backend.array(rng.uniform(0.5, 1, n)) for n in (SIZE[:2], 5))
    slope = backend.field(rng.uniform(0, 0.1, SIZE[1]), axes="y")
    return *fields, depth, slope, table, 0.2, 1.5


def test_a_loop_with_a_break_and_whole_arrays(backend):
    names = "c", "kappa", "depth", "slope", "table", "rate"

    def derive(comm, memory):
        arguments = stirred(backend, comm)
        gradient = hc.value_and_grad(stir, names, memory=memory)
        if comm:
            compile_once(comm, gradient, *arguments, target=backend.target)
        value, found = gradient(*arguments)
        directions = found | {"rate": 1.0}
        return value, found | {"jvp": hc.jvp(stir, arguments, directions)[1]}

    assert_same_gradients(lambda comm: derive(comm, comm and 12_000), SPLITS)


@hc.stencil
def squares(a, limit, label):
    for _ in hc.loop(3):
        a[...] = a * a
        fail_if(hc.max(a) > limit, hc.Error, "rank {} finds {}", label, hc.max(a))
    return hc.sum(a)


def test_a_failure_on_one_rank_ends_the_derivative_on_all(backend):
    for comm in groups(3):
        a = backend.grid(6, comm=comm).field()
        a.set([1, 2, 1, 1, 1, 1])
        gradient, label = hc.value_and_grad(squares, "a"), 10 + comm.rank
        limit = 5.0 if comm.rank == 1 else 1e3
        with pytest.raises(hc.Error, match="11 finds 16, in pass 1"):
            gradient(a, limit, label)
        with pytest.raises(hc.Error, match="11 finds 16, in pass 1"):
            hc.jvp(squares, (a, limit, label), {"a": a})
        assert gradient(a, 1e3, label)[0] == 261


def test_walls_whose_data_each_rank_holds_whole():
    @hc.stencil
    def cost(c):
        hc.fill_halo(c)
        return hc.sum(c[1, -1] * c[-1, 1] * c)

    def derive(comm):
        rng = np.random.default_rng(5)
        grid = hc.Grid(SIZE[:2], halo=1, topology=("bounded",) * 2, comm=comm)
        west, north = rng.random(SIZE[1]), rng.random(SIZE[0])
        rules = dict(x=hc.Value(west), y=(hc.Value(1.0), hc.Gradient(north)))
        (c := grid.field(boundary=rules)).set(rng.random(SIZE[:2]))
        gradient = hc.value_and_grad(cost, ("c", "c.y_high_gradient"))
        if comm:
            compile_once(comm, gradient, c)
        value, found = gradient(c)
        return value, found | {"jvp": hc.jvp(cost, (c,), found)[1]}

    assert_same_gradients(derive, [4])


def test_a_loop_that_only_adds_up_a_gradient_keeps_its_total(monkeypatch):
    @hc.stencil
    def steady(c, source, steps):
        for _ in hc.loop(steps):
            force = hc.sqrt(1 + source**2)
            c[...] = force[-1] - force
        return hc.sum(c * c)

    def derive(comm):
        rng = np.random.default_rng(7)
        grid = hc.Grid(SIZE[:2], halo=1, comm=comm)
        c, source = grid.field(), grid.field()
        source.set(rng.random(SIZE[:2]))
        hc.fill_halo(source)
        return hc.value_and_grad(steady, "source")(c, source, 4)

    monkeypatch.setenv("HALOCLINE_TEST_DEPTH", "2")
    assert_same_gradients(derive, [2, 4])


def test_a_fill_without_rules_changes_no_sum():
    @hc.stencil
    def cost(a, b, c):
        for _ in hc.loop(3):
            a[...] *= b * c * c * hc.sin(c)
            hc.fill_halo(a, c)
        return hc.sum(a * a + c * c)

    def derive(comm):
        rng = np.random.default_rng(8)
        grid = hc.Grid(SIZE[:2], halo=1, comm=comm)
        fields = [grid.field(boundary=dict(x=None, y=None)) for _ in "abc"]
        for field in fields:
            field.set(rng.uniform(1, 2, SIZE[:2]))
        return hc.value_and_grad(cost, tuple("abc"))(*fields)

    assert_same_gradients(derive, [2])


def test_a_solve():
    sea = helmholtz.Problem((14, 10))

    @hc.stencil
    def cost(x, b, sea):
        helmholtz.solve(x, b, sea, 1e-9, 1000, 0)
        return hc.sum(x * x)

    def derive(comm):
        arguments = sea.fields(comm=comm)
        gradient = hc.value_and_grad(cost, ("b", "sea.1"))
        if comm:
            compile_once(comm, gradient, *arguments)
        value, found = gradient(*arguments)
        return value, found | {"jvp": hc.jvp(cost, arguments, found)[1]}

    assert_same_gradients(derive, [4])
