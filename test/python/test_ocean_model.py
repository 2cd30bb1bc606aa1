"""`ocean.Model` closes its budgets, keeps its bits, and takes users' own parts."""

import dataclasses
import functools
import inspect

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support import globe
from support.backends import assert_same_bits

DAY = globe.DAY


def arrays(model):
    return {name: field.numpy() for name, field in model.fields.items()}


def assert_same_state(model, expected):
    for name, array in arrays(model).items():
        assert_same_bits(array, expected[name])


def basin(dt=600.0, halo=1, dtype="float64", kind=ocean.Model, **settings):
    topology = ("periodic", "periodic", "bounded")
    grid = hc.Grid(
        (16, 1, 3), halo, topology=topology, extent=(16e4, 1e4, 90), dtype=dtype
    )
    model = kind(ocean.Domain(grid), dt, **settings)
    model.T.set(10)
    model.S.set(35)
    return model


def wavy(**settings):
    model = basin(density=ocean.LinearDensity(), **settings)
    model.eta.set(lambda x, y: 1e-6 * np.cos(2 * np.pi * x / 16e4))
    return model


@pytest.fixture(scope="module")
def nine_days():
    model = globe.with_every_part(hc.Grid)
    model.advance(9)
    return arrays(model)


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("float64", {}),
        ("float32", {}),
        (
            "float64",
            {"free_surface": ocean.SplitExplicitSurface(), "advection": "monotone"},
        ),
    ],
    ids=["float64", "float32", "split-explicit"],
)
def test_budgets_close_to_rounding(dtype, settings):
    model = globe.with_every_part(functools.partial(hc.Grid, dtype=dtype), **settings)
    before = model.budgets()
    model.advance(40)
    after = model.budgets()
    for name, budget in after.items():
        error = budget.content - budget.gained - before[name].content
        assert (abs(error) < 4 * np.finfo(dtype).eps * abs(budget.content)).all(), name
    # Each cause is large enough that leaving it out would show in float64.
    for name, causes in {
        "volume": ["fresh_water"],
        "heat": ["surface", "fresh_water", "restoring", "freezing"],
        "salt": ["restoring"],
        "passive": ["sources"],
    }.items():
        for cause in causes:
            assert (abs(after[name].gains[cause] / after[name].content) > 1e-8).all()
    assert after["salt"].gains["fresh_water"] == 0
    assert model.T.dtype == dtype
    assert model.T.numpy()[..., -1].min() == -1


def test_budgets_have_physical_units():
    forcing = [ocean.Heat(100), ocean.FreshWater(1e-7)]
    model = basin(forcing=forcing, reference_density=1000, heat_capacity=4000)
    area = 16e4 * 1e4
    start = model.budgets()
    assert start["volume"].content == pytest.approx(90 * area)
    assert start["heat"].content == pytest.approx(4e6 * 10 * 90 * area)
    assert start["salt"].content == pytest.approx(35 * 90 * area)
    model.advance(10)
    assert (model.steps, model.time) == (10, 6000)
    assert model.budgets()["heat"].gains["surface"] == pytest.approx(100 * 6000 * area)
    np.testing.assert_allclose(model.eta.numpy(), 6e-4)
    # Rain dilutes, and so takes no salt.
    assert model.S.numpy().mean() == pytest.approx(35 * 90 / 90.0006, rel=1e-12)


def test_every_back_end_gives_the_cpus_bits(backend, nine_days):
    model = globe.with_every_part(backend.grid)
    for steps in (1, 0, 3, 5):
        model.advance(steps)
    assert_same_state(model, nine_days)


def test_a_restart_and_streamed_forcing_keep_the_bits(nine_days, tmp_path):
    files = {"output": tmp_path / "run.nc", "checkpoint": tmp_path / "run.state"}
    for steps in (4, 9):
        model = globe.with_every_part(hc.Grid, window=2)
        clock = model.run(steps, output_every=3, progress=False, **files)
    assert clock == (model.steps, model.time) == (9, 9 * DAY)
    assert_same_state(model, nine_days)
    with pytest.importorskip("netCDF4").Dataset(files["output"]) as file:
        assert list(file["time"][:] / DAY) == [0, 3, 4, 6, 9]
        assert set(model.fields) <= set(file.variables)


def test_a_model_writes_means_across_its_runs(nine_days, tmp_path):
    xr = pytest.importorskip("xarray")
    model = globe.with_every_part(hc.Grid)
    paths = tmp_path / "days.nc", tmp_path / "means.nc"
    days = model.output(paths[0], "T", "eta", interval=DAY)
    means = model.output(paths[1], "T", interval=4 * DAY, mean=2 * DAY)
    for steps in (3, 6):
        model.run(steps, output=[days, means], progress=False)
    assert_same_state(model, nine_days)
    assert np.divide(days.times, DAY).tolist() == [*range(10)]
    assert np.divide(means.times, DAY).tolist() == [3, 7]
    T, mean = (xr.load_dataset(path)["T"].values for path in paths)
    np.testing.assert_array_equal(mean, [T[3:5].mean(axis=0), T[7:9].mean(axis=0)])
    with pytest.raises(hc.ArgumentError, match="fields are u, v, .* not 'salt'"):
        model.output(paths[0], "salt")
    with pytest.warns(UserWarning, match="since 1990-01-01, but the model starts at"):
        other = ocean.Output(paths[0], model.fields, start="1990-01-01")
        model.run(0, output=other, progress=False)


def test_a_failed_solve_ends_the_call_and_loses_nothing(nine_days):
    model = globe.with_every_part(hc.Grid)
    model.advance(4)
    kept, limit = arrays(model), model.free_surface.limit
    model.free_surface.limit = 2
    with pytest.raises(ocean.ConvergenceError, match="step 5 .* after 2 iterations"):
        model.advance(100)
    assert model.steps == 4
    assert_same_state(model, kept)
    model.free_surface.limit = limit
    model.advance(5)
    assert_same_state(model, nine_days)


def test_a_blow_up_is_an_error():
    model = basin()
    model.T.interior[3, 0, 1] = np.nan
    with pytest.raises(ocean.BlowUpError, match="'T'"):
        model.advance(3)


def test_the_implicit_surface_damps_a_wave_as_backward_euler_does():
    model = wavy(gravity=5.0, free_surface=ocean.ImplicitSurface(tolerance=1e-10))
    start = model.eta.numpy()
    model.advance(6)
    turn = 600 * np.sqrt(5 * 90) * 2 * np.sin(np.pi / 16) / 1e4
    expected = start * ((1 + 1j * turn) ** -6).real
    np.testing.assert_allclose(model.eta.numpy(), expected, atol=1e-12)


@pytest.mark.parametrize("surface", [ocean.ImplicitSurface, ocean.SplitExplicitSurface])
def test_a_short_step_for_momentum_is_weaker_gravity(surface):
    short = wavy(momentum_dt=150, free_surface=surface())
    weak = wavy(gravity=ocean.GRAVITY / 4, free_surface=surface())
    start = short.eta.numpy()
    short.advance(8)
    weak.advance(8)
    assert abs(short.eta.numpy() - start).max() > 5e-7
    np.testing.assert_allclose(short.eta.numpy(), weak.eta.numpy(), atol=1e-13)


@pytest.mark.parametrize("scheme", ["energy", "mean"])
def test_a_current_turns_at_the_inertial_frequency(scheme):
    rotation = ocean.Rotation(1e-4, scheme=scheme)
    model = basin(2 * np.pi / 1e-4 / 800, rotation=rotation)
    model.u.set(0.1)
    model.advance(200)
    np.testing.assert_allclose(model.v.numpy(), -0.1, rtol=2e-3)
    np.testing.assert_allclose(model.u.numpy(), 0, atol=1e-4)


def test_wind_over_a_floor_without_slip_makes_couette_flow():
    mixing = ocean.VerticalMixing(viscosity=1.0, no_slip=True)
    model = basin(500, mixing=mixing, forcing=ocean.Wind(0.1, 0), reference_density=1e3)
    model.advance(200)
    np.testing.assert_allclose(model.u.numpy()[0, 0], [15e-4, 45e-4, 75e-4], rtol=1e-6)


def test_an_internal_wave_swings_about_its_geostrophic_share():
    topology = ("periodic", "periodic", "bounded")
    grid = hc.Grid((32, 1, 16), 1, topology=topology, extent=(1e5, 1e3, 1000))
    N, f, k, m = 5e-3, 1e-4, 2 * np.pi / 1e5, np.pi / 1000
    frequency, density = np.hypot(N * k / m, f), ocean.LinearDensity()
    dt = 2 * np.pi / frequency / 200
    model = ocean.Model(ocean.Domain(grid), dt, density=density, rotation=f, mixing=())
    still = 5 + N**2 / (ocean.GRAVITY * density.alpha) * grid.coordinates("z")
    model.T.set(lambda x, y, z: still + 1e-3 * np.cos(k * x) * np.sin(m * z))
    first, steady = model.T.numpy() - still, (f / frequency) ** 2
    for swing in (0, -1, 0, 1):
        model.advance(50)
        expected = first * (steady + (1 - steady) * swing)
        np.testing.assert_allclose(model.T.numpy() - still, expected, atol=2e-5)


@pytest.mark.parametrize(("gm", "redi"), [(1000.0, 0.0), (0.0, 1000.0)])
def test_gm_flattens_density_and_redi_spreads_a_dye(gm, redi):
    topology = ("periodic", "bounded", "bounded")
    grid = hc.Grid((1, 24, 20), 1, topology=topology, extent=(1e5, 2e6, 2000))
    mixing, k = ocean.EddyMixing(gm, redi, least=0), np.pi / 2e6
    # So short a step for momentum holds the water still.
    settings = {"momentum_dt": 1e-6, "density": ocean.LinearDensity(), "tracers": 1}
    model = ocean.Model(ocean.Domain(grid), DAY, mixing=mixing, **settings)
    model.T.set(lambda x, y, z: z / 200 + np.cos(k * y) * np.sin(np.pi * z / 2000) / 10)
    model.tracer(0).set(lambda x, y, z: np.cos(k * y))

    def contrasts():
        return np.ptp([x.numpy()[0, :, 10] for x in (model.T, model.tracer(0))], axis=1)

    first = contrasts()
    model.advance(1000)
    expected = np.exp(-np.array([gm, redi]) * k**2 * model.time)
    np.testing.assert_allclose(contrasts() / first, expected, rtol=1e-3)


def test_a_uniform_tracer_stays_uniform():
    model = globe.with_every_part(hc.Grid, forcing=ocean.Wind(0.1, 0.1), tracers=2)
    model.domain.set(model.passive, 3.0)
    model.advance(20)
    wet = ~model.domain.land(model.T)
    assert abs(model.eta.numpy()).max() > 0.01
    np.testing.assert_allclose(model.passive.numpy()[wet], 3, rtol=1e-14)


@dataclasses.dataclass
class Geothermal(ocean.Part):
    flux: float

    def add(self, model, terms):
        floor = hc.where(hc.index("z") == 0, self.flux, 0)
        terms.gain("T", floor / (model.reference_density * model.heat_capacity))


def test_parts_and_formulas_of_ones_own():
    model = basin(
        density=lambda T, S, pressure: 1030 - 0.2 * T,
        freezing=lambda S: -0.05 * S,
        forcing=[Geothermal(0.1), ocean.Heat(-3e6)],
        tracers=ocean.Tracers(3, lambda model, time: 1e-6 * time * hc.index("n")),
    )
    model.advance(5)
    assert model.budgets()["heat"].gains["sources"] == pytest.approx(300 * 16e8)
    assert (model.T.numpy()[..., -1] == -1.75).all()
    np.testing.assert_allclose(model.passive.numpy()[0, 0, 0], [0, 4.5, 9])


@dataclasses.dataclass
class Turning(ocean.Part):
    f: float

    def force(self, model):
        return ocean.coriolis(model.domain, self.f, model.u, model.v)


@dataclasses.dataclass
class Sweeps(ocean.Part):
    def force(self, model):
        return 0, 0

    def outflow(self, model, name, hu, hv, h):
        c, options = model.carried()[name], {"dt": model.dt, "thickness": h}
        flow = hu, hv, model.w
        return ocean.flux_divergence(
            model.domain, c, *flow, scheme="monotone", **options
        )


@dataclasses.dataclass
class Substeps(ocean.Part):
    surface: object = None

    def bind(self, model):
        return Substeps(ocean.FreeSurface(model.domain, model.dt))

    def advance(self, model, predicted, fresh_water):
        flow = (model.u, model.v), predicted
        return self.surface.advance(model.domain, model.eta, *flow, model.dt)


def test_ones_own_parts_take_the_places_of_the_models():
    def run(rotation, advection, surface):
        slots = {"rotation": rotation, "advection": advection, "free_surface": surface}
        model = wavy(halo=(2, 2, 1), **slots)
        model.T.set(lambda x, y, z: 10 + (x > 8e4))
        model.advance(5)
        return model

    own = run(Turning(1e-4), Sweeps(), Substeps())
    usual = 1e-4, ocean.Advection("monotone", "none"), ocean.SplitExplicitSurface()
    assert abs(own.v.numpy()).max() > 1e-4
    assert_same_state(own, arrays(run(*usual)))


def test_a_copy_of_the_step_needs_only_public_names():
    source = inspect.getsource(inspect.getmodule(ocean._step.step))
    assert "._" not in source
    copy = {}
    exec(source.replace("0.6 * change", "0.5 * change"), copy)

    class Mine(ocean.Model):
        step = copy["step"]

    speeds = []
    for kind in (ocean.Model, Mine):
        model = basin(rotation=1e-4, kind=kind)
        model.u.set(1)
        model.advance(100)
        speeds.append(np.hypot(model.u.numpy(), model.v.numpy()).max())
    # Without its offset, Adams-Bashforth damps nothing.
    assert speeds[0] < 0.98 and 1 < speeds[1] < 1.01


@dataclasses.dataclass
class Misspelt(ocean.Part):
    def adds(self, model, terms):
        terms.du += 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dt": 0}, "dt is a positive number"),
        ({"dt": "600"}, "dt is a plain number"),
        ({"momentum_dt": np.nan}, "momentum_dt is a positive"),
        ({"density": ocean.LinearDensity}, "density is a function"),
        ({"advection": "quick"}, "scheme is one of"),
        ({"free_surface": ocean.BottomDrag()}, "method advance, which BottomDrag"),
        ({"free_surface": ocean.ImplicitSurface(0)}, "tolerance is between"),
        ({"mixing": [ocean.TKE]}, "mixing takes an instance"),
        ({"mixing": ocean.VerticalMixing(-1)}, "viscosity of .* and 0 or more"),
        ({"mixing": ocean.EddyMixing(lambda x, y, z: -x)}, "gm of .* and 0 or more"),
        ({"mixing": ocean.EddyMixing(taper="none")}, "taper is one of"),
        ({"tracers": ["a", "a"]}, "names that all differ"),
        ({"tracers": ["S"]}, "cannot be named 'S'"),
        ({"tracers": ocean.Heat()}, "method index, which Heat lacks"),
        ({"momentum_dt": 601}, "momentum_dt cannot be longer than dt"),
        ({"gravity": "9.8"}, "gravity is a positive number"),
        ({"freezing": False}, "freezing is a temperature.* or None"),
        ({"start": "spring"}, "start is a date"),
        ({"rotation": True}, "f of Rotation: it needs a finite value"),
        ({"mixing": ocean.Rotation(1e-4)}, "give it as rotation="),
        ({"forcing": ocean.Tracers(1)}, "give it as tracers="),
        ({"forcing": Misspelt()}, "Misspelt would do nothing"),
        ({"mixing": ocean.BottomDrag(np.ones(3))}, "linear is a number"),
        ({"free_surface": ocean.ImplicitSurface(None)}, "tolerance is between"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(hc.ArgumentError, match=message):
        basin(**settings)


def test_too_much_rotation_for_the_step_gets_a_warning():
    with pytest.warns(RuntimeWarning, match="at most 5000 s"):
        basin(DAY, rotation=1e-4)
