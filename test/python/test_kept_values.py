"""A pass of a loop keeps the values that its reverse would be slow to make again."""

import numpy as np
import pytest

import halocline as hc
from support.backends import Backend, assert_same_bits
from support.slopes import cells, check_slopes, least_memory

CPU = Backend("cpu")
RING = {"x": hc.Periodic()}


def saturate(value):
    for _ in range(6):
        value = 0.5 + value / hc.sqrt(1 + value * value)
    return value


@hc.stencil
def creep(c, rate, steps):
    """The gradient by `rate` needs the result of the roots, but none of them."""
    for _ in hc.loop(steps):
        hc.fill_halo(c)
        c[...] += rate * hc.stop_gradient(saturate(c[1] - c)) - 0.01 * c
    return hc.sum(c * c)


@hc.stencil
def flux(c, d, rate):
    """The costly value is read in the halo, and a state is both kept and carried."""
    for _ in hc.loop(7):
        hc.fill_halo(c)
        drive = saturate(saturate(c * c[1]))
        d[...] = c + rate * (drive - drive[-1]) * d
        hc.swap(c, d)
    return hc.sum(c * d)


@hc.stencil
def leave(c, d, rate):
    """Breaks come before, between and after the costly values."""
    for n in hc.loop(9):
        hc.break_if((n == 3) & (rate < 0.15))
        c[...] = c * saturate(saturate(c + d)) * rate
        hc.break_if((n == 4) & (rate < 0.25))
        d[...] = d * saturate(saturate(c - d))
        hc.break_if((n == 5) & (rate < 0.35))
    return hc.sum(c * d) + hc.sum(d * d)


@hc.stencil
def nest(c, d, rate):
    for n in hc.loop(4):
        weight = saturate(saturate(c * d))
        for _ in hc.loop(n + 1):
            factor = saturate(saturate(c + rate))
            c[...] *= factor
            d[...] *= factor
        d[...] = d * weight + rate * c
        c[...] *= 0.5 * weight
    return hc.sum(c * d)


def count_keeping(stencil, wrt, *arguments):
    report = hc.value_and_grad(stencil, wrt).lower(*arguments).report()
    return report.count("a pass keeps")


@pytest.mark.parametrize(
    ("steps", "least", "most"), [(20, 1, 1), (100, 1.5, 2), (10_000, 3, 5)]
)
def test_evaluations_in_thirty_states(emulated, steps, least, most):
    c, driver = emulated.field(np.linspace(0, 1, 64), 1, boundary=RING), emulated.driver
    gradient = hc.value_and_grad(creep, ("c", "rate"), memory=30 * 8 * 64)
    with driver.settings(races=0):
        with driver.counting() as counts:
            gradient(c, 0.01, steps)
        with driver.counting() as one_step:
            creep(c, 0.01, 1)
    roots = counts.instructions("sqrt") / one_step.instructions("sqrt")
    assert least <= roots / steps <= most


@pytest.mark.parametrize(
    ("stencil", "rates", "tapes"),
    [(flux, [0.3], 1), (leave, [0.1, 0.2, 0.3, 0.4], 1), (nest, [0.2], 2)],
)
def test_the_gradient_is_right_and_has_its_bits_in_any_memory(
    rng, backend, stencil, rates, tapes
):
    def make(c, d, rate, backend=CPU):
        return *(backend.field(x, 2, at="c", boundary=RING) for x in (c, d)), rate

    names = "c", "d", "rate"
    for rate in rates:
        values = dict(c=rng.uniform(-1, 1, 13), d=rng.uniform(-1, 1, 13), rate=rate)
        check_slopes(CPU, stencil, make, values, rng)
        expected = hc.value_and_grad(stencil, names)(*make(**values))[1]
        arguments = make(**values, backend=backend)
        least = least_memory(stencil, names, *arguments)
        for memory in (least, 2 * least, 5 * least, None):
            found = hc.value_and_grad(stencil, names, memory=memory)(*arguments)[1]
            for name in names:
                assert_same_bits(
                    cells(backend, found[name]), cells(CPU, expected[name])
                )
    assert count_keeping(stencil, names, *arguments) == tapes


def test_keeping_never_raises_the_least_budget():
    @hc.stencil
    def driven(c, weight, force, rate, steps):
        for _ in hc.loop(steps):
            c[...] += rate * hc.stop_gradient(saturate(saturate(force + weight)))
            force[...] += hc.stop_gradient(hc.sum(c))
        return hc.sum(c)

    # The reverse of a pass needs one number, from which it can make a whole field.
    fields = np.zeros(1000), np.linspace(0, 1, 1000), np.zeros(())
    assert least_memory(driven, "rate", *fields, 0.1, 5) < fields[0].nbytes
    # The values of the last pass are never saved.
    c = CPU.field(np.linspace(0, 1, 64), 1, boundary=RING)
    by = hc.value_and_grad(creep, "rate", memory=1)(c, 0.01, 1)[1]
    assert by == hc.value_and_grad(creep, "rate")(c, 0.01, 1)[1]


def test_a_cheap_pass_is_reversed_from_its_state():
    @hc.stencil
    def square(c, steps):
        for _ in hc.loop(steps):
            c[...] = c * c
        return hc.sum(c)

    assert count_keeping(square, "c", np.ones(4), 3) == 0


@pytest.mark.parametrize("last", [0, 2])
def test_a_loop_after_a_break_gets_only_values_that_were_made(last):
    @hc.stencil
    def settle(c, d, last):
        for n in hc.loop(5):
            hc.break_if(n == last)
            d[...] = hc.stop_gradient(saturate(saturate(saturate(c)))) + c * c
            # On the zeros of a field that nothing has written, this would not end.
            for _ in hc.loop(10**12):
                d[...] *= 1 + d
                hc.break_if(hc.min(d) > 2)
            c[...] *= 0.1 * d
        return hc.sum(c)

    arguments = np.full(3, 0.5), np.zeros(3), last
    by = hc.value_and_grad(settle, "c")(*arguments)[1]["c"]
    assert by.sum() == pytest.approx(hc.jvp(settle, arguments, {"c": np.ones(3)})[1])
