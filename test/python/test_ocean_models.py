"""The three example models against theory, and the 3-D step as a compiled program."""

import subprocess
import sys
import warnings

import baroclinic_channel as channel
import numpy as np
import pytest
import shallow_water
import wind_driven_gyre as gyre
import xarray as xr

import halocline as hc
from halocline import ocean
from support import ptxas
from support.backends import assert_same_bits

pytestmark = pytest.mark.filterwarnings("error:.*(free surface|this stencil)")


def advance(module, model, state, steps):
    for n in range(steps):
        module.step(model, state, n == 0)


def rough_channel(size=(16, 12, 5), device="cpu"):
    """The channel's front over a ridge, a shelf and an island."""
    model, _ = channel.build(size, device)
    depth = np.random.default_rng(5).uniform(700, 1100, size[:2]).clip(max=1000)
    depth[4:6], depth[:, :2], depth[9:11, 5:7] = 400, 200, 0
    model.domain = ocean.Domain(model.domain.grid, depth)
    state = channel.make_state(model.domain)
    channel.set_front(model, state)
    return model, state


@hc.stencil
def contents(domain, state):
    return [ocean.integral(domain, c, state.eta) for c in (1, state.T, state.S)]


def test_linear_gyre_settles_into_stommels_solution():
    model, state = gyre.build((64, 64), linear=True)
    advance(gyre, model, state, round(140 * 86400 / model.dt))
    psi = model.domain.field("ff")
    gyre.streamfunction(psi, model.domain, state.u, state.eta)

    e = 0.05
    x, y = np.meshgrid(*[np.linspace(0, 1, 65)] * 2, indexing="ij")
    m1, m2 = (-1 + np.array([1, -1]) * np.sqrt(1 + 4 * np.pi**2 * e**2)) / (2 * e)
    q = (1 - np.exp(m2)) / (np.exp(m1) - np.exp(m2))
    shape = 1 - q * np.exp(m1 * x) - (1 - q) * np.exp(m2 * x)
    exact = np.sin(np.pi * y) * shape / (e * np.pi**2)
    assert exact[32, 32] == pytest.approx(0.433844656763, rel=1e-11)
    sverdrups = np.pi * gyre.WIND / (ocean.REFERENCE_DENSITY * gyre.BETA) / 1e6
    error = np.abs(psi.numpy() / sverdrups - exact).max() / exact.max()
    assert error < 0.01


def test_the_jet_rolls_up_and_keeps_its_volume():
    model, state = shallow_water.build((64, 48))
    volume = state.eta.numpy().sum()
    advance(shallow_water, model, state, round(16 * 86400 / model.dt))
    assert 0.25 < np.abs(state.v.numpy()).max() < shallow_water.JET_SPEED
    assert abs(state.eta.numpy().sum() - volume) < 1e-13 * 96 * 72 * 500


def globe():
    """From pole to pole, with one continent and warm tropics."""
    faces = {
        "x": np.linspace(0, 360, 17),
        "y": np.linspace(-90, 90, 13),
        "z": [-3000, -1500, -600, -200, -50, 0],
    }
    topology = "periodic", "bounded", "bounded"
    units = "degrees_east", "degrees_north", "m"
    grid = hc.Grid((16, 12, 5), 3, topology=topology, faces=faces, units=units)
    domain = ocean.Domain(grid, lambda x, y: np.maximum(20 * (abs(x - 180) - 40), 0))
    state = channel.make_state(domain)
    domain.set(state.T, lambda x, y, z: (22 - abs(y) / 4) * np.exp(z / 500))
    domain.set(state.S, lambda x, y, z: 35 - z / 3000)
    surface = ocean.FreeSurface(domain, 1200)
    return channel.Model(domain, surface, 1200.0, ocean.f_sphere(domain), 1e15), state


@pytest.mark.parametrize(
    "build",
    [lambda: channel.build((16, 12, 5)), rough_channel, globe],
    ids=["flat", "rough", "globe"],
)
def test_volume_and_tracers_are_conserved(build):
    model, state = build()
    before, eta = contents(model.domain, state), state.eta.numpy()
    advance(channel, model, state, 1000)
    assert np.abs(state.eta.numpy() - eta).max() > 0.01
    np.testing.assert_allclose(contents(model.domain, state), before, rtol=1e-14)


def test_a_uniform_tracer_stays_uniform():
    model, state = rough_channel()
    state.S.set(35)
    advance(channel, model, state, 1000)
    assert np.abs(state.u.numpy()).max() > 0.05
    np.testing.assert_allclose(state.S.numpy()[~model.domain.land(state.S)], 35, 1e-13)


def test_float32_does_not_drift():
    model, state = channel.build((16, 12, 5), dtype="float32", ridge=400.0)
    # Its changes in a step are smaller than float32's rounding, which loses them.
    model.vertical_diffusivity = 0.0
    state.S.set(35)
    before = contents(model.domain, state)
    advance(channel, model, state, 1000)
    np.testing.assert_allclose(contents(model.domain, state), before, rtol=5e-7)
    np.testing.assert_allclose(state.S.numpy()[~model.domain.land(state.S)], 35, 3e-6)


def test_a_stratified_ocean_stays_at_rest():
    model, _ = rough_channel()
    # Diffusion bends isopycnals at a sloping floor, which drives a real current.
    model.vertical_diffusivity = 0.0
    state = channel.make_state(model.domain)
    model.domain.set(state.T, lambda x, y, z: 4 + 15 * np.exp(z / 300))
    model.domain.set(state.S, lambda x, y, z: 35 - z / 2000)
    T = state.T.numpy()
    advance(channel, model, state, 1000)
    for field in (state.u, state.v, state.w, state.eta):
        assert not field.numpy().any()
    np.testing.assert_allclose(state.T.numpy(), T, rtol=1e-15)


def test_internal_wave_frequency():
    density, f, n2, dt = ocean.LinearDensity(), 5e-5, 1e-4, 600.0
    topology = "periodic", "periodic", "bounded"
    grid = hc.Grid((32, 2, 16), 3, topology=topology, extent=(200e3, 200e3, 1000))
    domain = ocean.Domain(grid)
    surface = ocean.FreeSurface(domain, dt)
    model = channel.Model(domain, surface, dt, f, 0.0, density, 0.0, 0.0, 0.0)
    state = channel.make_state(model.domain)
    k, m = 2 * np.pi / 200e3, np.pi / 1000
    lapse = n2 / (ocean.GRAVITY * density.alpha)
    state.T.set(lambda x, y, z: lapse * (z - 0.1 * np.cos(k * x) * np.sin(m * z)))
    state.S.set(35)

    series = []
    for n in range(400):
        channel.step(model, state, n == 0)
        series.append(state.u.interior[8, 0, -1] - state.u.interior[8, 0, 0])
    a, b = np.array(series[:-1]), np.array(series[1:])
    crossings = (np.arange(len(a)) + a / (a - b))[a * b < 0]
    assert len(crossings) >= 6
    frequency = np.pi / (dt * np.diff(crossings).mean())
    assert frequency == pytest.approx(np.sqrt(f**2 + n2 * k**2 / m**2), rel=0.02)


def test_surface_wave_frequency():
    grid = hc.Grid((64, 1), 1, extent=(1e6, 1e6))
    domain, dt = ocean.Domain(grid, 100), 400.0
    surface = ocean.FreeSurface(domain, dt)
    eta, u, v = (domain.field(at) for at in ("cc", "fc", "cf"))
    eta.set(lambda x, y: 1e-3 * np.cos(2 * np.pi * x / 1e6))

    @hc.stencil
    def coast(domain, surface, eta, u, v, steps):
        for _ in hc.loop(steps):
            hc.fill_halo(eta)
            surface.advance(domain, eta, (u, v), (u, v), dt)

    coast(domain, surface, eta, u, v, 20)
    phase = 2 * np.pi * np.sqrt(ocean.GRAVITY * 100) * 20 * dt / 1e6
    assert eta.interior[0, 0] == pytest.approx(1e-3 * np.cos(phase), abs=2e-5)


@pytest.mark.parametrize("rotation, grows", [(0.25, False), (0.3, True)])
def test_the_free_surface_warns_where_rotation_makes_waves_grow(rng, rotation, grows):
    f, dt = -1e-4, rotation * 1e4
    domain = ocean.Domain(hc.Grid((48, 2), 1, extent=(4.8e6, 2e5)), 4000)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        surface = ocean.FreeSurface(domain, dt, f=f)
    assert [(w.filename, "2500 s" in str(w.message)) for w in caught] == grows * [
        (__file__, True)
    ]

    model = gyre.Model(domain, surface, dt, f, 0.0, 0.0, None)
    u, v, eta, *previous = map(domain.field, ("fc", "cf", "cc", "fc", "cf"))
    u.set(1e-9 * rng.normal(size=u.shape))
    advance(gyre, model, gyre.State(u, v, eta, previous), 1500)
    assert np.isfinite(u.numpy()).all()
    assert (np.abs(u.numpy()).max() > 1e-8) == grows


def test_the_free_surface_takes_the_greatest_rotation_of_the_domain():
    sphere, channel_model = globe()[0].domain, channel.build((8, 8, 3))[0]
    with pytest.warns(RuntimeWarning, match=r"\|f\| dt reaches 0.292"):
        ocean.FreeSurface(sphere, 2000)
    ocean.FreeSurface(sphere, 2000, f=0)
    with pytest.warns(RuntimeWarning, match=r"\|f\| dt reaches 0.255"):
        ocean.FreeSurface(channel_model.domain, 2400, f=channel_model.f)


def test_the_front_makes_eddies():
    model, state = channel.build((32, 24, 6))

    def eddy_energy():
        return (
            np.var(state.u.numpy(), axis=0).mean() + np.var(state.v.numpy(), 0).mean()
        )

    advance(channel, model, state, 48)
    early = eddy_energy()
    for _ in range(35 * 48):
        channel.step(model, state, False)
    assert eddy_energy() > 50 * early
    assert 0.1 < np.abs(state.v.numpy()).max() < 1
    # The eddies draw on potential energy: they carry heat north, across the front.
    v, T = state.v.numpy()[:, 12], state.T.numpy()[:, 11:13].mean(axis=1)
    assert ((v - v.mean(axis=0)) * T).mean() > 0
    assert ocean.cfl(model.domain, model.dt, state.u, state.v, state.w) < 0.3


each_model = pytest.mark.parametrize(
    "module, build",
    [
        (channel, lambda device: rough_channel(device=device)),
        (gyre, lambda device: gyre.build((12, 10), device)),
        (shallow_water, lambda device: shallow_water.build((20, 12), device)),
    ],
    ids=["channel", "gyre", "shallow_water"],
)


@each_model
def test_a_device_gives_the_cpus_bits(accelerator, module, build):
    runs = [build("cpu"), build(accelerator.device)]
    for model, state in runs:
        advance(module, model, state, 2)
    on_cpu, on_device = (vars(state) for _, state in runs)
    for name, field in on_cpu.items():
        if name != "previous":
            assert np.isfinite(field.numpy()).all() and field.numpy().any()
            assert_same_bits(on_device[name].numpy(), field.numpy())


@each_model
def test_no_kernel_of_a_model_spills(cuda, module, build):
    assert ptxas.check(
        module.step.lower(*build(cuda.device), False).ptx("sm_90"), "sm_90"
    )


def test_float32_follows_float64():
    runs = [channel.build((16, 12, 5), dtype=name) for name in ("float32", "float64")]
    for model, state in runs:
        advance(channel, model, state, 20)
    single, double = (state.u.numpy() for _, state in runs)
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, double, atol=0.01 * np.abs(double).max())


def run_example(module, folder, *options):
    command = [sys.executable, module.__file__, *map(str, options)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "module, size, names",
    [
        (channel, (32, 24, 8), ["u", "v", "w", "T", "S"]),
        (gyre, (16, 16), ["u", "v", "eta"]),
        (shallow_water, (32, 24), ["u", "v", "eta"]),
    ],
    ids=["channel", "gyre", "shallow_water"],
)
def test_command_line(tmp_path, module, size, names):
    options = "--size", *size, "--steps", 20, "--output", "run.nc"
    done = run_example(module, tmp_path, *options)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")

    model, state = module.build(size)
    with xr.open_dataset(tmp_path / "run.nc", decode_times=False) as data:
        assert list(data.data_vars) == names
        assert data.time[0] == 0 and data.time[-1] == 20 * model.dt
        for record, steps in ((0, 0), (-1, 20)):
            advance(module, model, state, steps)
            for name in names:
                assert data[name].units and np.isfinite(data[name]).all()
                assert_same_bits(data[name][record].T, getattr(state, name).numpy())


@pytest.mark.parametrize(
    "options, message",
    [
        (["--device", "tpu"], "device is 'cpu'"),
        (["--size", 0, 4], "cells along x, y"),
        (["--size", 8, 8, "--steps", -1], "steps is an integer"),
        (["--size", 8, 8, "--output", "absent/run.nc"], "absent"),
    ],
)
def test_command_line_errors(tmp_path, options, message):
    done = run_example(shallow_water, tmp_path, *options)
    assert done.returncode == 1 and message in done.stderr
    assert "Traceback" not in done.stderr
