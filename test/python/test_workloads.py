"""Whole model steps: their results, and the kernels that they compile to."""

import numpy as np
import pytest

import halocline as hc
from support import workloads
from support.backends import assert_same_bits, report_figures

orders = pytest.mark.parametrize("order", "CF")


def assert_one_kernel(lowered, backend):
    figures = report_figures(lowered, backend.target)
    assert (figures["kernels"], figures["launches"]) == (1, 1)
    return figures


def run_shallow_water(backend, start, steps):
    state, base = workloads.shallow_water_fields(start, backend.device)
    workloads.shallow_water(state, base, 90.0, steps)
    return [field.numpy() for field in state]


@pytest.mark.parametrize("size", ["16x16", "64x64"])
@pytest.mark.parametrize("steps", [1, 2, 3, 4000])
def test_shallow_water_has_the_bits_of_ncar(backend, reference, size, steps):
    if steps > 3 and backend.name == "emulator":
        pytest.skip("4000 steps take too long on the emulator")
    data = reference(f"swm_{size}")
    result = run_shallow_water(backend, [data[f"{q}0"] for q in "uvp"], steps)
    suffix = steps if steps <= 3 else ""
    assert_same_bits(result, [data[f"{q}{suffix}"] for q in "uvp"])


@pytest.mark.parametrize("steps", [1, 6, 7])
def test_shallow_water_matches_numpy(backend, steps):
    start = workloads.shallow_water_start(37, 12)
    expected = workloads.shallow_water_reference(start, 90.0, steps)
    assert_same_bits(run_shallow_water(backend, start, steps), expected)


def test_shallow_water_takes_at_most_three_launches_a_step(emulated):
    start = workloads.shallow_water_start(8, 8)
    launches = []
    for steps in (3, 13):
        fields = workloads.shallow_water_fields(start, "cuda")
        with emulated.driver.counting() as counts:
            workloads.shallow_water(*fields, 90.0, steps)
            emulated.driver.cuCtxSynchronize()
        launches.append(counts.launches)
    assert 10 <= launches[1] - launches[0] <= 30
    report = report_figures(workloads.shallow_water.lower(*fields, 90.0, 2), "cpu")
    assert report["launches per loop pass"] <= 3


@pytest.mark.parametrize("steps", [0, 1, 4])
def test_wave_steps_swap_their_levels(backend, rng, steps):
    old, now, vsq = rng.random((3, 9, 5, 2))
    coef = tuple(rng.random(4))
    grid = backend.grid(old.shape, halo=3)
    fields = [grid.field() for _ in range(3)]
    for field, values in zip(fields, (old, now, vsq), strict=True):
        field.set(values)
    workloads.wave_steps(*fields, coef, steps)
    for _ in range(steps):
        padded = (np.pad(a, 3, "wrap") for a in (old, now, vsq))
        old, now = now, workloads.wave_reference(*padded, coef)
    assert_same_bits([fields[0].numpy(), fields[1].numpy()], [old, now])


@orders
def test_hdiff_is_one_kernel_without_a_temporary(backend, rng, order):
    a, c = rng.random((2, 43, 17, 9))
    fields = [backend.field(x.copy(order), 3) for x in (a * np.nan, a, c)]
    workloads.hdiff(*fields)
    assert_same_bits(fields[0].numpy(), workloads.hdiff_reference(a, c))
    figures = assert_one_kernel(workloads.hdiff.lower(*fields), backend)
    assert figures["scratch buffers"] == 0


@orders
def test_weno_is_one_kernel_without_a_temporary(backend, rng, order):
    inputs = rng.standard_normal((4, 41, 13, 12))
    fields = [backend.field(x.copy(order), 3) for x in (inputs[0] * np.nan, *inputs)]
    workloads.weno(*fields)
    assert_same_bits(fields[0].numpy(), workloads.weno_reference(*inputs))
    figures = assert_one_kernel(workloads.weno.lower(*fields), backend)
    assert figures["scratch buffers"] == 0


@orders
@pytest.mark.parametrize("levels", [1, 2, 30])
def test_vertical_diffusion_is_one_kernel_and_matches_scipy(
    backend, rng, order, levels
):
    T, kappa = 1 + rng.random((2, 11, 3, levels))
    fields = [backend.field(x.copy(order)) for x in (T, kappa)]
    workloads.diffuse_vertically(*fields, 0.7)
    expected = workloads.diffuse_vertically_reference(T, kappa, 0.7)
    np.testing.assert_allclose(fields[0].numpy(), expected, rtol=1e-14)
    assert_one_kernel(workloads.diffuse_vertically.lower(*fields, 0.7), backend)


def test_vertical_diffusion_divides_whole_vectors_of_columns():
    grid = hc.Grid((8, 8, 8))
    text = workloads.diffuse_vertically.lower(grid.field(), grid.field(), 1.0).mlir
    assert "fdiv <4 x double>" in hc._native.emit(text, "x86-64-v3", "llvm")
