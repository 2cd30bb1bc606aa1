"""What a repeated call costs on three ranks: agreements, tiles and graphs."""

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits
from support.mpiexec import at_first_wait, counted
from support.ranks import WORLD, Share, compile_once, partition_of

RANK = WORLD.rank


@pytest.fixture(autouse=True)
def loops_as_written(monkeypatch):
    """Shares this small would get wide halos, and have few exchanges to work round."""
    monkeypatch.setenv("HALOCLINE_TEST_DEPTH", "0")


def reductions_in(function, *arguments):
    before = counted("reductions")[0]
    function(*arguments)
    return counted("reductions")[0] - before


def relax(c, steps, rate):
    for _ in hc.loop(steps):
        hc.fill_halo(c)
        c[...] = c + rate * c * (c[1, 0] + c[-1, 0] + c[0, 1] + c[0, -1] - 4 * c)


def filled(grid, at=None, seed=0):
    field = grid.field(at)
    field.set(np.random.default_rng(seed).uniform(1, 2, field.shape))
    return field


# ---- Agreements ----


def test_a_steady_call_takes_one_agreement(backend):
    step = hc.stencil(relax)
    shared, whole = (backend.grid((9, 12), halo=1, comm=c) for c in (WORLD, None))
    ours, theirs = ([filled(g, seed=n) for n in (0, 1)] for g in (shared, whole))
    assert reductions_in(step, ours[0], 2, 0.1) > 1
    step(theirs[0], 2, 0.1)
    for which, *numbers in (0, 2, 0.1), (1, 2, 0.1), (1, 3, 0.1), (0, 3, 0.05):
        assert reductions_in(step, ours[which], *numbers) == 1
        step(theirs[which], *numbers)
        assert_same_bits(ours[which].numpy(), theirs[which].numpy())


def test_a_steady_gradient_takes_one_agreement_and_its_sum():
    def loss(c, steps):
        relax(c, steps, 0.1)
        return hc.sum(c)

    gradient = hc.value_and_grad(hc.stencil(loss), "c")
    c, whole = (filled(hc.Grid((9, 12), halo=1, comm=m)) for m in (WORLD, None))
    for steps in 3, 5:
        # More passes need more saved states, and the ranks must meet about that.
        assert reductions_in(gradient, c, steps) > 2
        assert reductions_in(gradient, c, steps) == 2
        found, expected = (gradient(f, steps)[1]["c"].numpy() for f in (c, whole))
        assert_same_bits(found, expected)


def rows(count):
    """A field on nine cells along y. Only the last rank sees a tenth point."""
    share = Share(
        partition_of(WORLD, (1, 3), (2, 9)), np.zeros((2, count)), [(0, 0)] * 2, "xy"
    )
    return share.field(share.cells)


def test_a_size_that_one_rank_alone_sees_change_reaches_all():
    @hc.stencil
    def from_the_end(c):
        c[...] = hc.end - hc.index("y")

    for count in 9, 9, 10, 10, 9:
        field = rows(count)
        from_the_end(field)
        assert field.numpy()[0].tolist() == list(range(count, 0, -1))


def test_ranks_whose_calls_have_other_pasts_meet_again():
    def count_down(c):
        c[...] = hc.end - hc.index("y")

    of_nine, of_ten, unused = (hc.stencil(count_down) for _ in range(3))
    of_nine(rows(9))
    of_ten(rows(10))
    # Each rank's own share is as its call last had it, or its call is new.
    for stencils in (of_nine, of_nine, of_ten), (unused, of_nine, of_ten):
        field = rows(10)
        assert reductions_in(stencils[RANK], field) > 1
        assert field.numpy()[0].tolist() == list(range(10, 0, -1))
        assert reductions_in(stencils[RANK], field) == 1


def test_ranks_that_tune_and_that_do_not_are_steady_together():
    step = hc.stencil(relax, tune=RANK == 1)
    c, whole = (filled(hc.Grid((9, 12), halo=1, comm=m)) for m in (WORLD, None))
    assert [reductions_in(step, c, n, 0.1) == 1 for n in (2, 2, 3)] == [0, 1, 1]
    hc.stencil(relax)(whole, 7, 0.1)
    assert_same_bits(c.numpy(), whole.numpy())


def test_one_rank_can_still_refuse_a_steady_call(backend):
    @hc.stencil
    def fill_later(c, steps):
        c[...] = c + 1
        for _ in hc.loop(steps):
            hc.fill_halo(c)

    grid = backend.grid(9, halo=3, topology="bounded", comm=WORLD, split=[[4, 3, 2]])
    c = grid.field()
    fill_later(c, 0)
    for steps, message in [
        (1, r"share has 2.*\(on rank 2\)"),
        (-(RANK == 1), "the ranks disagree"),
    ]:
        fill_later(c, 0)
        assert reductions_in(fill_later, c, 0) == 1
        before = c.numpy()
        with pytest.raises(hc.ArgumentError, match=message):
            fill_later(c, steps)
        assert_same_bits(c.numpy(), before)


# ---- Tiles ----


def count_passes(c, other, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(c)
        other[...] = (c[0, 1, 0] + c[0, -1, 1]) / 2
        c[...] = other + 1


def count_kernels(c, other, _):
    hc.fill_halo(c)
    other[...] = (c[0, 1, 0] + c[0, -1, 1]) / 2
    c[...] = other + 1


@pytest.mark.parametrize(
    ("function", "tiles", "passes"),
    [
        (count_kernels, "222", 1),
        (count_kernels, "000", 0),
        (count_passes, "222", 4),
        (count_passes, "000", 0),
        # The others tile between exchanges, but do not keep this rank waiting.
        (count_passes, "220", [1, 1, 0][RANK]),
    ],
)
def test_the_middle_of_a_share_goes_ahead_of_the_messages(
    function, tiles, passes, monkeypatch
):
    monkeypatch.setenv("HALOCLINE_TEST_TILE", tiles[RANK])
    grid = hc.Grid((4, 120, 24), halo=1, comm=WORLD, split=(1, 3))
    c, other = grid.field(), grid.field()
    stencil = hc.stencil(function)
    assert at_first_wait(c.interior[2:, 20:], lambda: stencil(c, other, 4)) == passes


def waves(old, now, speed, eta, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(now, eta)
        ring = now[2, 0, 0] + now[0, 2, 0] + now[0, -1, 0] + now[-1, -2, 1]
        old[...] = now - old / 4 + speed * (ring - 4 * now) / 50 + eta[0, 1] / 9
        hc.swap(old, now)
        hc.fill_halo(now)
        with hc.region(y=(3, hc.end - 5)):
            speed[...] = (speed + now[0, -2, 0] / now) / 2


@pytest.mark.parametrize("topology", ["periodic", "bounded"])
@pytest.mark.parametrize("split", [(1, [40, 51, 29]), (3, 1)])
def test_tiles_keep_the_bits_of_one_rank(topology, split, monkeypatch):
    def run(tile, threads, **ranks):
        monkeypatch.setenv("HALOCLINE_TEST_TILE", str(tile))
        monkeypatch.setenv("HALOCLINE_NUM_THREADS", str(threads))
        grid = hc.Grid((9, 120, 14), halo=2, topology=topology, **ranks)
        fields = [filled(grid, "ccc", n) for n in range(3)] + [
            grid.field("cc", axes="xy")
        ]
        fields[3].set(lambda x, y: np.sin(x * y))
        hc.stencil(waves)(*fields, 7)
        return [field.numpy() for field in fields]

    expected = run(0, 1)
    assert all(np.isfinite(values).all() for values in expected)
    for tile, threads in (1, 1), (4, 1), (2, 2), (3 * RANK, 1 + RANK):
        found = run(tile, threads, comm=WORLD, split=split)
        for ours, theirs in zip(found, expected, strict=True):
            assert_same_bits(ours, theirs)


# ---- Graphs ----


def forty_exchanges(c, steps, rate):
    """No two of the batches between them have the same kernels."""
    for n in range(40):
        hc.fill_halo(c)
        c[...] = (c[0, 1] + c[0, -1]) / 2 + n


@pytest.mark.parametrize(("function", "exchanges"), [(relax, 6), (forty_exchanges, 40)])
def test_the_launches_between_exchanges_go_as_graphs(emulated, function, exchanges):
    step = hc.stencil(function)
    c = filled(emulated.grid((9, 12), halo=1, comm=WORLD, split=(1, 3)))
    whole = filled(hc.Grid((9, 12), halo=1))
    compile_once(WORLD, step, c, 6, 0.1, target=emulated.target)
    for _ in range(3):
        step(whole, 6, 0.1)
        with emulated.driver.counting() as counts:
            step(c, 6, 0.1)
    assert_same_bits(c.numpy(), whole.numpy())
    assert counts.calls("cuGraphLaunch") == exchanges
    assert counts.calls("cuGraphCreate") == 0
    # What runs while messages travel, and the first fill with its packing.
    assert counts.calls("cuLaunchKernel") == exchanges + 2
    assert counts.calls("cuStreamSynchronize") == exchanges
