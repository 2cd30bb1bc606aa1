"""A gradient keeps the states of its loops within `memory`, and its bits at any."""

import gc
import mmap
import signal
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from support.backends import Backend, assert_same_bits
from support.slopes import least_memory

PERIODIC = {"x": hc.Periodic()}
NAMES = "now", "old", "stiffness"


def swing(now, old, stiffness, steps):
    """A wave with a saturating force. Each step takes one root at each point."""
    for _ in hc.loop(steps):
        hc.fill_halo(now)
        force = 0.25 * (now[-1] - 2 * now + now[1]) - stiffness * now / hc.sqrt(
            1 + now**2
        )
        old[...] = 2 * now - old + force
        hc.swap(now, old)
    return hc.sum(now * now)


wave = hc.stencil(swing)


def start(backend, points=62):
    bump = 0.1 * np.sin(2 * np.pi * np.arange(-1, points + 1) / points)
    return [backend.field(bump, 1, boundary=PERIODIC) for _ in range(2)]


def state_bytes(fields):
    return sum(8 * field.array.shape[0] for field in fields)


def gradient(backend, fields, steps, memory, stencil=wave):
    """The value and all of the gradient, in one array."""
    function = hc.value_and_grad(stencil, NAMES, memory=memory)
    value, by = function(*fields, 0.01, steps)
    return np.hstack(
        [value, by["stiffness"], *(backend.numpy(by[n]) for n in ("now", "old"))]
    )


def least_for(fields, steps):
    return least_memory(wave, NAMES, *fields, 0.01, steps)


def test_ten_thousand_steps_take_five_evaluations_in_thirty_states(emulated):
    fields, driver = start(emulated), emulated.driver
    with driver.settings(races=0):
        with driver.counting() as one_step:
            wave(*start(emulated), 0.01, 1)
        with driver.counting() as counts:
            tight = gradient(emulated, fields, 10_000, 30 * state_bytes(fields))
    evaluations = counts.instructions("sqrt") / one_step.instructions("sqrt") / 10_000
    print(f"{evaluations:.2f} evaluations a step")
    assert 3 < evaluations <= 5
    cpu = Backend("cpu")
    assert_same_bits(tight, gradient(cpu, start(cpu), 10_000, None))


def test_ten_thousand_steps_have_the_slope_of_forward_mode(rng):
    cpu = Backend("cpu")
    fields = start(cpu)
    tight = gradient(cpu, fields, 10_000, 30 * state_bytes(fields))
    now, old = rng.normal(size=(2, 64))
    direction = {"stiffness": 0.5, "now": now, "old": old}
    value, slope = hc.jvp(wave, (*fields, 0.01, 10_000), direction)
    terms = tight[1:] * np.hstack([0.5, now, old])
    assert tight[0] == value
    assert abs(terms.sum() - slope) <= 1e-11 * abs(terms).sum()


def test_the_least_budget_works_and_one_byte_less_is_refused(backend):
    fields = start(backend)
    least = least_for(fields, 12)
    assert state_bytes(fields) <= least <= state_bytes(fields) + 2 * 256
    with pytest.raises(hc.ArgumentError, match=f"would do is {least}"):
        gradient(backend, fields, 12, least - 1)
    assert_same_bits(
        gradient(backend, fields, 12, least), gradient(backend, fields, 12, None)
    )


def test_the_bits_depend_on_no_budget_and_no_earlier_call(backend):
    cpu, fields = Backend("cpu"), start(backend)
    least = least_for(fields, 12)
    for steps in (30, 0, 7, 1, 2, -1, 31):
        expected = gradient(cpu, start(cpu), steps, None)
        for memory in (2 * least, None, 3 * least + 1, 9 * least):
            assert_same_bits(gradient(backend, fields, steps, memory), expected)


def test_an_empty_batch_has_no_state_to_copy(backend):
    empty = np.zeros((5, 0))
    fields = [backend.field(empty, 1, axes="xn", boundary=PERIODIC) for _ in range(2)]
    value, by = hc.value_and_grad(wave, ("now", "stiffness"))(*fields, 0.01, 5)
    assert (value, by["stiffness"], by["now"].shape) == (0, 0, (3, 0))


def test_a_tuned_gradient_has_the_same_bits(backend):
    fields = start(backend)
    memory = 3 * least_for(fields, 12)
    tuned = hc.stencil(swing, tune=True)
    for steps in (40, 9):
        expected = gradient(backend, fields, steps, None)
        assert_same_bits(gradient(backend, fields, steps, memory, tuned), expected)


@hc.stencil
def settle(a, goal, limit, substeps):
    for _ in hc.loop(limit):
        for _ in hc.loop(substeps):
            a[...] -= 0.01 * a * a
        hc.break_if(hc.max(a) < goal)
        a[...] -= 0.02 * a * a
    return hc.sum(a)


@pytest.mark.parametrize("memory", [None, 700, 2000])
def test_a_break_leaves_nested_loops_of_any_count(backend, memory):
    a = np.linspace(0.5, 1, 5)
    expected, slope = a.copy(), np.ones(5)
    for step in range(10**6):
        if step % 4 == 3 and expected.max() < 0.6:
            break
        rate = 0.02 if step % 4 == 3 else 0.01
        slope *= 1 - 2 * rate * expected
        expected -= rate * expected * expected
    function = hc.value_and_grad(settle, "a", memory=memory)
    value, by = function(backend.array(a), 0.6, 10**12, 3)
    assert value == pytest.approx(expected.sum(), rel=1e-14)
    np.testing.assert_allclose(backend.numpy(by["a"]), slope, rtol=1e-13)


def test_a_device_holds_no_more_than_the_budget(emulated):
    fields = start(emulated)

    def held_after(steps, memory):
        gradient(emulated, fields, steps, memory, stencil)
        gc.collect()
        return emulated.driver.counts().live_bytes

    stencil = hc.stencil(swing)
    rest, state = held_after(0, 1), least_for(fields, 100)
    assert held_after(100, None) - rest > 40 * state
    for memory in (5000, 20_000, 3000):
        assert memory - state < held_after(100, memory) - rest <= memory


def test_the_host_holds_no_more_than_the_budget():
    cpu, stencil = Backend("cpu"), hc.stencil(swing)
    fields = start(cpu, 2**18)

    def resident_after(steps, memory):
        gradient(cpu, fields, steps, memory, stencil)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * mmap.PAGESIZE / state_bytes(fields)

    rest = max(resident_after(1, None) for _ in range(3))
    assert resident_after(100, None) - rest > 40
    # The rest is the allocator's, and huge pages'.
    assert resident_after(100, 10 * state_bytes(fields)) - rest < 10 + 4


def test_a_stopped_gradient_leaves_its_arguments_and_can_run_again(backend):
    def stop(*_):
        raise KeyboardInterrupt

    fields = start(backend)
    before, least = backend.numpy(fields[0]).copy(), least_for(fields, 12)
    expected = gradient(backend, fields, 12, None)
    handler = signal.signal(signal.SIGALRM, stop)
    try:
        # The first is stopped on its way forwards, and the second on its way back.
        for steps in (10**12, 500 if backend.name == "emulator" else 20_000):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            with pytest.raises(KeyboardInterrupt):
                gradient(backend, fields, steps, least)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert_same_bits(backend.numpy(fields[0]), before)
    assert_same_bits(gradient(backend, fields, 12, least), expected)
