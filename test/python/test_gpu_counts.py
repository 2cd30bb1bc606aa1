"""What the GPU code of the standard workloads executes, by the emulator's counters."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from support import ptxas, workloads
from support.backends import assert_same_bits
from support.workloads import HALO

SIZE = 64
POINTS = SIZE**3
COEF = (-2.5, 0.3, -0.07, 0.011)
DIVISIONS_PER_FLUX = 4


def count(emulated, rng, order, stencil, fields, *numbers):
    """The inputs, the first field's interior afterwards, and the counters."""
    shape = (SIZE + 2 * HALO,) * 3
    arrays = [rng.standard_normal(shape).copy(order) for _ in range(fields)]
    on_device = [emulated.field(array, HALO) for array in arrays]
    with emulated.driver.counting() as counts:
        stencil(*on_device, *numbers)
        result = emulated.numpy(on_device[0].interior)
    return arrays, result, counts


@pytest.mark.parametrize("order", "FC")
def test_wave_shares_its_loads_and_coalesces_them(emulated, rng, order):
    arrays, result, counts = count(emulated, rng, order, workloads.wave, 3, COEF)
    assert_same_bits(result, workloads.wave_reference(*arrays, COEF))
    loads = counts.instructions("ld.global")
    assert loads <= 14 * POINTS
    assert counts.instructions() <= 60 * POINTS
    assert counts.instructions("ld") == loads + counts.instructions("ld.param")
    # A warp's 32 neighbouring doubles lie in 9 sectors at most.
    assert counts.sectors <= 9 * (loads + counts.instructions("st.global")) / 32


def test_weno_computes_each_flux_about_once(emulated, rng):
    arrays, result, counts = count(emulated, rng, "F", workloads.weno, 5)
    assert_same_bits(result, workloads.weno_reference(*arrays[1:]))
    fluxes = counts.instructions("div") / DIVISIONS_PER_FLUX
    assert 3 * POINTS <= fluxes <= 4 * POINTS


def lower(name, dtype):
    def fields(number, shape=(8, 8, 8), halo=HALO):
        return [hc.Field(np.zeros(shape, dtype, "F"), halo) for _ in range(number)]

    grid = hc.Grid((8, 8), halo=1, dtype=dtype)
    state, base = ([grid.field(at="--") for _ in range(3)] for _ in range(2))
    arguments = {
        "wave": (*fields(3), COEF),
        "hdiff": fields(3),
        "weno": fields(5),
        "diffuse_vertically": (*fields(2, halo=0), 0.1),
        "shallow_water": (state, base, 90.0, 2),
    }
    return getattr(workloads, name).lower(*arguments[name])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "name", ["wave", "hdiff", "weno", "diffuse_vertically", "shallow_water"]
)
def test_no_workload_spills(name, dtype):
    # Single precision needs fewer registers, so one generation stands for all.
    every = ["sm_75", "sm_80", "sm_90", "sm_100"]
    lowered = lower(name, dtype)
    for arch in every if dtype == "float64" else ["sm_90"]:
        ptx = lowered.ptx(arch)
        assert "__local_depot" not in ptx
        assert "ld.global.nc" in ptx
        kernels = ptxas.assemble(ptx, arch)
        assert len(kernels) == ptx.count(".maxntid")
        for usage in kernels.values():
            assert (usage.stack, usage.spill_stores, usage.spill_loads) == (0, 0, 0)


@hc.stencil
def spread(outputs, inputs):
    total = sum(a[0, 1, 0] + a[0, -1, 0] + a[0, 0, 1] - a[0, 0, -1] for a in inputs)
    for factor, output in enumerate(outputs, 2):
        output[...] = factor * total


@pytest.mark.parametrize(("reads", "writes"), [(2, 28), (6, 16), (10, 8), (13, 4)])
def test_a_kernel_of_many_fields_does_not_spill(reads, writes):
    outputs, inputs = (
        [hc.Field(np.zeros((8, 8, 8), order="F"), 1) for _ in range(number)]
        for number in (writes, reads)
    )
    assert ptxas.check(spread.lower(outputs, inputs).ptx("sm_90"))


@pytest.mark.parametrize("arch", ptxas.ARCHITECTURES)
def test_no_kernel_of_an_example_uses_local_memory(arch):
    root = Path(__file__).parents[2]
    examples = sorted(root.glob("examples/mlir/*.mlir"))
    assert examples
    for example in examples:
        command = [root / "build/bin/stencil-opt", example, f"--target={arch}"]
        ptx = subprocess.check_output([*command, "--emit=ptx"], text=True)
        assert ptxas.check(ptx, arch), example
