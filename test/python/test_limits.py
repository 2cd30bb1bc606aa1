"""Large programs work, and those past a limit are refused quickly by its name."""

import subprocess
import sys

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits, report_figures


def test_a_chain_of_64_shifted_values_reads_a_halo_of_64(backend, rng):
    def smooth(e, shift):
        return (shift(e, 1, 0) + shift(e, 0, -1)) * 0.25 + shift(e, -1, 1) * 0.5

    @hc.stencil
    def chain(a):
        hc.fill_halo(a)
        e = a
        for _ in range(64):
            e = smooth(e, lambda value, i, j: value[i, j])
        a[...] = e

    expected = start = rng.random((5, 3))
    for _ in range(64):
        expected = smooth(
            expected, lambda value, i, j: np.roll(value, (-i, -j), (0, 1))
        )
    a = backend.grid(start.shape, halo=64).field()
    a.set(start)
    chain(a)
    assert_same_bits(a.numpy(), expected)


def test_scratch_does_not_grow_with_a_chain():
    @hc.stencil
    def chain(out, e):
        for _ in range(64):
            e = e[1, 0, 0] + e[-1, 0, 0] + e[0, 1, 0] + e[0, -1, 0] - e[0, 0, 1] * e
        out[...] = e

    grid = hc.Grid((1, 1, 1), halo=64)
    figures = report_figures(chain.lower(grid.field(), grid.field()))
    assert figures["kernels"] <= 64
    assert figures["scratch buffers"] <= 6


def test_a_long_expression_needs_no_deep_stack(backend):
    @hc.stencil
    def long(a):
        e = a
        for _ in range(4000):
            e = a - e * 3
        a[...] = e

    expected = start = np.arange(5)
    for _ in range(4000):
        expected = start - expected * 3
    a = backend.array(start)
    long(a)
    assert_same_bits(backend.numpy(a), expected)


def test_one_statement_takes_1000_numbers(backend):
    @hc.stencil
    def total(a, numbers):
        a[...] = a + sum(numbers)

    a = backend.array([0.5, 1.5])
    total(a, [float(n) for n in range(1000)])
    assert_same_bits(backend.numpy(a), [499500.5, 499501.5])


def test_a_scan_past_a_gpus_parameters_is_refused_there_alone():
    @hc.stencil
    def climb(a, steps):
        a[...] = hc.scan(lambda height: sum(steps, height), 0.0, axis="x")

    a, steps = np.zeros(2), [1.0] * 600
    with pytest.raises(hc.CompileError, match="a GPU's limit is 512"):
        climb.lower(a, steps).ptx()
    climb(a, steps)
    assert_same_bits(a, [600.0, 1200.0])


def test_many_narrowings_of_one_value_are_still_checked(backend):
    @hc.stencil(static=("first",))
    def stairs(out, a, first):
        i, west = hc.index("x"), hc.where(hc.index("x") < 1000, a[-1], 0)
        out[...] = sum(hc.where(i >= first + step, west, 0) for step in range(60))

    a, out = backend.array(np.arange(8)), backend.array(np.zeros(8, int))
    stairs(out, a, 1)
    assert_same_bits(backend.numpy(out), np.arange(8) * np.arange(-1, 7))
    with pytest.raises(hc.Error, match="'a' is read at index -1"):
        stairs(out, a, 0)


LOOP = """func.func @f(%v0: i64, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
"""


def wide_halo():
    return "func.func @f(%a: !stencil.field<?xf64, halo = 129>) { return }"


def many_arguments():
    arguments = ", ".join(f"%a{i}: f64" for i in range(8193))
    return f"func.func @f({arguments}) {{ return }}"


def products(count):
    return "".join(f"%v{i + 1} = arith.muli %v{i}, %n : i64\n" for i in range(count))


def many_operations():
    return LOOP + products(1_000_000) + "return }"


def deep_loops():
    loops = (f"scf.for %i{i} = %zero to %n step %one : i64 {{" for i in range(17))
    return LOOP + "".join(loops) + "}" * 17 + "return }"


def deep_bound():
    loop = "scf.for %i = %zero to %v5000 step %one : i64 {}"
    return LOOP + products(5000) + loop + "return }"


COMPILE = """
import resource, sys
import halocline as hc
try:
    hc._native.Program(sys.stdin.read(), "cpu")
except hc.CompileError as error:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, error)
"""


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (wide_halo, "limit of 128"),
        (many_arguments, "8193 arguments, past the limit of 8192"),
        (many_operations, "limit of 1000000"),
        (deep_loops, "nested past the limit of 16"),
        (deep_bound, "64 in nesting"),
    ],
)
def test_a_limit_is_named_within_caps_on_time_and_memory(program, words):
    command = [sys.executable, "-c", COMPILE]
    answer = subprocess.check_output(command, input=program(), text=True, timeout=120)
    kibibytes, message = answer.split(" ", 1)
    assert words in message
    assert int(kibibytes) < 2 << 20
