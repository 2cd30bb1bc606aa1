"""The 3-D step over the real sea floor, from NOAA's relief and climatology."""

import os
import re
import subprocess
import sys
from pathlib import Path

import north_atlantic as atlantic
import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support.backends import assert_same_bits
from support.cf import assert_follows_cf

DATA = Path(os.environ.get("HALOCLINE_TEST_FERRET_DIR", atlantic.DATA))
COARSE, FULL = (37, 14, 6), (200, 112, 16)

pytestmark = pytest.mark.skipif(
    not DATA.exists(), reason="ferret-datasets is missing; tools/dev test installs it"
)


def advance(model, state, steps):
    for n in range(steps):
        atlantic.step(model, state, n == 0)


def test_a_device_gives_the_cpus_bits_over_the_real_relief(accelerator):
    size, steps = (FULL, 20) if accelerator.name == "gpu" else (COARSE, 3)
    runs = [
        atlantic.build(size, device, data=DATA)
        for device in ("cpu", accelerator.device)
    ]
    for model, state in runs:
        advance(model, state, steps)
    for name in ("u", "v", "w", "T", "S", "eta"):
        on_cpu, on_device = (getattr(state, name).numpy() for _, state in runs)
        assert np.isfinite(on_cpu).all() and on_cpu.any()
        assert_same_bits(on_device, on_cpu)


def test_the_cpus_arithmetic_is_on_vectors():
    lowered = atlantic.step.lower(*atlantic.build(COARSE, data=DATA), False)
    code = hc._native.emit(lowered.mlir, "x86-64-v3", "llvm")
    kernels = re.findall(r"^define [^\n]*@step_.*?^}", code, re.MULTILINE | re.DOTALL)
    scalar, vector = (
        np.array([len(re.findall(rf"= f(add|sub|mul|div) {kind}", k)) for k in kernels])
        for kind in ("double", r"<\d+ x double>")
    )
    # What stays scalar is the same along a row, such as a cell's width.
    assert (vector >= 2 * scalar).all()
    assert vector.sum() > max(10 * scalar.sum(), 1000)


def test_the_data_land_in_their_places():
    model, state = atlantic.build((100, 56, 12), data=DATA)
    depth, T, S = model.domain.depth().numpy(), state.T.numpy(), state.S.numpy()

    def at(longitude, latitude):
        return int(longitude - atlantic.WEST), int(latitude - atlantic.SOUTH)

    sahara, lake_superior, pacific = at(-5, 22), at(-88, 47), at(-95, 10)
    assert depth[sahara] == depth[lake_superior] == depth[pacific] == 0
    sargasso, ridge, labrador = at(-58, 30), at(-29, 42), at(-53, 58)
    assert depth[sargasso] > 5000 > 3000 > depth[ridge] > 1000
    assert 21 < T[sargasso][-1] < 25 and 36.3 < S[sargasso][-1] < 37
    assert 1 < T[sargasso][0] < 2.2 and 2 < T[labrador][-1] < 6


def test_potential_temperature_has_its_check_value():
    assert atlantic.potential_temperature(10, 25, 1000) == pytest.approx(8.4678516)


def test_a_gulf_stream_forms_and_heat_is_conserved():
    model, state = atlantic.build((50, 28, 8), data=DATA)
    heat = hc.stencil(lambda domain, T, eta: ocean.integral(domain, T, eta))
    before = heat(model.domain, state.T, state.eta)
    advance(model, state, 240)
    assert heat(model.domain, state.T, state.eta) == pytest.approx(before, rel=1e-13)
    # From 70 to 56 W, and from 35 to 43 N.
    assert 0.05 < state.u.numpy()[14:21, 13:17, -1].mean() < 0.5
    assert ocean.cfl(model.domain, model.dt, state.u, state.v, state.w) < 0.5


def test_command_line(tmp_path):
    command = [
        sys.executable,
        atlantic.__file__,
        "--steps=2",
        "--output=north_atlantic.nc",
        "--means=means.nc",
        "--size",
        *map(str, COARSE),
    ]
    subprocess.run([*command, "--data", DATA], cwd=tmp_path, check=True)
    assert (tmp_path / "north_atlantic.png").read_bytes().startswith(b"\x89PNG")
    for name in "north_atlantic.nc", "means.nc":
        assert_follows_cf(tmp_path / name)
    with pytest.raises(FileNotFoundError, match="ferret-datasets"):
        atlantic.build(COARSE, data=tmp_path)
