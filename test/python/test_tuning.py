"""`tune=True`: what is timed, on which arrays, and what is remembered."""

import ctypes
import gc
import os
import signal

import numpy as np
import pytest

import halocline as hc
from halocline import _native
from halocline._signature import Expander
from support import workloads
from support.backends import assert_same_bits
from support.workloads import HALO

COEF = (-2.5, 0.3, -0.07, 0.011)
PERIODIC = dict.fromkeys("xyz", hc.Periodic())


@pytest.fixture
def timings(tmp_path, monkeypatch):
    """Gives the rows that tuning has logged since it was last asked."""
    log = tmp_path / "log"
    monkeypatch.setenv("HALOCLINE_TUNE_LOG", str(log))
    monkeypatch.setenv("HALOCLINE_CACHE_DIR", str(tmp_path / "cache"))

    def take():
        rows = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [row.split("\t") for row in rows]

    return take


def relax(now, new, weight, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(now)
        slope = hc.sqrt(abs(now[1, 0, 0] - now) + abs(now[0, 1, 0] - now[0, 0, 1]))
        new[...] = now + weight * (slope - slope[-1, 0, 0])
        hc.swap(now, new)
    return hc.sum(now)


def relaxed(backend, stencil, shape=(9, 6, 4), steps=3):
    first = np.random.default_rng(1).random(shape).copy("F")
    now, new = (backend.padded(first, 1, boundary=PERIODIC) for _ in range(2))
    return stencil(now, new, 0.1, steps), backend.numpy(now.interior)


def assert_same_run(actual, expected):
    assert actual[0] == expected[0]
    assert_same_bits(actual[1], expected[1])


def test_tuning_is_done_once_for_a_class_of_size(backend, timings):
    plain, tuned = hc.stencil(relax), hc.stencil(relax, tune=True)
    expected = relaxed(backend, plain)
    assert not timings()
    # The trials leave no trace in the fields.
    assert_same_run(relaxed(backend, tuned), expected)
    rows = timings()
    assert {name for name, *_ in rows} == {"relax"}
    assert any("variant = 1" in entries for _, entries, *_ in rows)
    assert all(float(time) > 0 for row in rows for time in row[3:])

    similar = (10, 7, 5)
    assert_same_run(relaxed(backend, tuned, similar), relaxed(backend, plain, similar))
    # A new stencil finds the choice on the disk.
    assert_same_run(relaxed(backend, hc.stencil(relax, tune=True)), expected)
    assert not timings()

    wider = (20, 6, 4)
    assert_same_run(relaxed(backend, tuned, wider), relaxed(backend, plain, wider))
    assert timings()
    assert_same_run(relaxed(backend, tuned), expected)
    assert not timings()


def test_the_environment_asks_for_tuning(timings, monkeypatch):
    def smooth(out, a):
        out[...] = a[1, 0, 0] + a[0, -1, 0] + a[0, 0, 1]

    out, a = (hc.Field(np.ones((6, 6, 6)), 1) for _ in range(2))
    monkeypatch.setenv("HALOCLINE_TUNE", "yes")
    with pytest.raises(hc.ArgumentError, match="HALOCLINE_TUNE is 'yes', but must be"):
        hc.stencil(smooth)(out, a)
    monkeypatch.setenv("HALOCLINE_TUNE", "1")
    hc.stencil(smooth)(out, a)
    assert timings()
    assert (out.numpy() == 3).all()
    with pytest.raises(hc.CompileError, match="tune is True or False, not 'no'"):
        hc.stencil(tune="no")


def test_interleaved_and_read_only_arrays_are_tuned(backend, timings, rng):
    @hc.stencil(tune=True)
    def step(new, old, weight):
        new[...] = new + weight * (old[1, 0] - old[0, -1])

    first = rng.random((8, 7, 2))
    levels, weight = backend.array(first), rng.random((6, 5))
    if not backend.driver:
        weight.flags.writeable = False
    weights = backend.array(weight) if backend.driver else weight
    step(hc.Field(levels[:, :, 0], 1), hc.Field(levels[:, :, 1], 1), weights)
    first[1:-1, 1:-1, 0] += weight * (first[2:, 1:-1, 1] - first[1:-1, :-2, 1])
    assert_same_bits(backend.numpy(levels), first)
    assert timings()


def test_a_refused_call_is_not_tuned(backend, timings):
    now = backend.field(np.ones((8, 8, 8)), 1, boundary=PERIODIC)
    new = backend.field(np.ones((8, 8, 9)), 1, boundary=PERIODIC)
    with pytest.raises(hc.ArgumentError):
        hc.stencil(relax, tune=True)(now, new, 0.1, 2)
    assert not timings()


def test_trials_cut_a_long_loop_short_and_can_be_interrupted(timings):
    class StopError(Exception):
        pass

    def stop(*_):
        # The choice is written when the last trial has ended.
        if os.path.isdir(os.environ["HALOCLINE_CACHE_DIR"] + "/tuning") == has_ended:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise StopError

    tuned = hc.stencil(relax, tune=True)
    fields = [hc.Field(np.ones((8, 8, 8)), 1, boundary=PERIODIC) for _ in range(2)]
    # This compiles the stencil, so that the signals come while it is tuned or run.
    with pytest.raises(hc.ArgumentError):
        tuned(fields[0], hc.Field(np.ones((9, 8, 8)), 1, boundary=PERIODIC), 0.1, 1)
    before = signal.signal(signal.SIGALRM, stop)
    try:
        for has_ended in (False, True):  # noqa: B007
            signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
            with pytest.raises(StopError):
                tuned(*fields, 0.1, 10**12)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert timings()
    assert tuned(*fields, 0.1, 2) == 6**3


def test_a_tuned_call_is_captured_and_its_graph_outlives_other_sizes(cuda, timings):
    @hc.stencil(tune=True)
    def spread(a, steps):
        for _ in hc.loop(steps):
            a[...] = a[1] + a[-1]

    driver, stream = cuda.driver, cuda.driver.stream()
    arrays = [cuda.array(np.ones(size)) for size in (20, 100, 300)]
    for array in arrays:
        array.stream = stream
    small, large, later = (hc.Field(array, 1) for array in arrays)
    spread(small, 1)
    spread(large, 1)
    graph = ctypes.c_uint64()
    gc.collect()
    driver.cuStreamBeginCapture(stream, 0)
    spread(small, 2)
    driver.cuStreamEndCapture(stream, ctypes.byref(graph))
    spread(later, 1)
    driver.cuGraphLaunch(driver.result("cuGraphInstantiateWithFlags", graph, 0), stream)
    driver.cuStreamSynchronize(stream)
    assert (cuda.numpy(arrays[0])[4:-4] == 8).all()


def test_a_function_keeps_the_tuning_that_it_has(timings, rng):
    def spread(outs, a):
        shared = hc.sqrt(a) / (1 + a)
        for n, out in enumerate(outs):
            with hc.region(x=(0, 20 + 30 * n)):
                out[...] = n * shared

    a, *outs = (rng.random((90, 9)).copy("F") for _ in range(4))
    text = hc.stencil(spread).lower(outs, a).mlir
    pinned = text.replace(") {\n", ") attributes {stencil.tuning = {no = 1}} {\n", 1)
    assert pinned != text
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(hc.CompileError, match="has 'no' in its stencil.tuning"),
    ):
        patch.setenv("HALOCLINE_TEST_TUNING", "variant = 1")
        _native.Program(pinned, "cpu")
    program = _native.Program(pinned.replace("no = 1", "memory = 0.001"), "cpu", True)
    _native.Dispatcher(hc.Field, Expander(), lambda *_: (program, tuple)).call(
        (*outs, a)
    )
    assert timings()
    assert_same_bits(outs[2][:80], 2 * (np.sqrt(a) / (1 + a))[:80])


@pytest.mark.parametrize("variant", range(1, 9))
def test_every_variant_keeps_the_bits(backend, rng, monkeypatch, variant):
    monkeypatch.setenv("HALOCLINE_TEST_TUNING", f"variant = {variant}")
    # No block's shape divides these extents.
    arrays = [rng.standard_normal((43, 17, 15)).copy("F") for _ in range(5)]
    fields = [backend.field(array, HALO) for array in arrays]
    hc.stencil(workloads.weno.__wrapped__)(*fields)
    expected = workloads.weno_reference(*arrays[1:])
    assert_same_bits(backend.numpy(fields[0].interior), expected)

    hc.stencil(workloads.wave.__wrapped__)(*fields[1:4], COEF)
    expected = workloads.wave_reference(*arrays[1:4], COEF)
    assert_same_bits(backend.numpy(fields[1].interior), expected)
