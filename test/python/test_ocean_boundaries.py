"""Waves leave through open sides, tides and currents enter, and the budgets close."""

import copy
import dataclasses
import math
import os
import runpy

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support import regions
from support.backends import assert_same_bits
from support.cf import assert_follows_cf
from support.noaa import needs_noaa
from support.regions import SIDES

G, DEPTH = ocean.GRAVITY, 100.0
SURFACES = [ocean.SplitExplicitSurface, ocean.ImplicitSurface]
for_releases = pytest.mark.skipif(
    "HALOCLINE_TEST_BOUNDARIES" not in os.environ, reason="in tools/dev release"
)


def basin(size, dt, boundary, surface=ocean.SplitExplicitSurface, depth=DEPTH, **parts):
    """Flat and frictionless, with cells of 1 km. Such basins share their programs."""
    extent = 1e3 * size[0], 1e3 * size[1], depth
    domain = ocean.Domain(hc.Grid(size, 1, topology="bounded", extent=extent))
    parts = {"mixing": [], "density": ocean.LinearDensity(2e-4, 0, 10, 35)} | parts
    return ocean.Model(domain, dt, free_surface=surface(), boundaries=boundary, **parts)


def energy(eta, u, v):
    return G * (eta**2).sum() + DEPTH * ((u**2).sum() + (v**2).sum())


def flow(model):
    return model.eta.numpy(), model.u.numpy(), model.v.numpy()


@pytest.mark.parametrize("surface", SURFACES)
def test_a_pulse_leaves_with_under_a_hundredth_of_its_energy_reflected(surface):
    def remaining(direction):
        model = basin((120, 2, 1), 1, ocean.OpenBoundary("east"), surface)
        per_metre = direction * (G / DEPTH) ** 0.5

        def pulse(x, y, z=0):
            return 0.01 * np.exp(-(((x - 95e3) / 5e3) ** 2))

        model.eta.set(pulse)
        model.domain.set(model.u, lambda x, y, z: pulse(x, y) * per_metre)
        model.advance(1600)
        return energy(*flow(model))

    # Westward it meets no side, and keeps all that the steps themselves do not damp.
    assert remaining(1) < 0.004 * remaining(-1)


def test_a_ring_leaves_by_all_sides_and_corners_as_it_would_in_a_wider_sea():
    def spread(cells):
        model = basin((cells, cells, 1), 10, ocean.OpenBoundary(SIDES))
        model.eta.set(
            lambda x, y: (
                0.01
                * np.exp(-((np.hypot(x - 500 * cells, y - 500 * cells) / 6e3) ** 2))
            )
        )
        start = energy(*flow(model))
        # By then it has passed the corners, and no reflection has crossed the basin.
        model.advance(170)
        return start, flow(model)

    (start, near), (_, far) = spread(62), spread(142)
    errors = (a[1:-1, 1:-1] - b[41:-41, 41:-41] for a, b in zip(near, far, strict=True))
    assert energy(*errors) < 0.01 * start
    eta = near[0][1:-1, 1:-1]
    for image in eta[::-1], eta[:, ::-1], eta.T:
        np.testing.assert_allclose(image, eta, atol=1e-9)


@pytest.mark.parametrize(("surface", "dt"), [(SURFACES[0], 300), (SURFACES[1], 60)])
def test_a_tidal_channel_has_its_analytic_amplitude(surface, dt):
    """The wave that enters meets its reflection from the head, and both pass a node."""
    depth, length, height = 8.0, 120e3, 0.005
    speed = (G * depth) ** 0.5
    tide = ocean.Tide("M2", height, u_amplitude=height * speed / depth)
    boundary = ocean.OpenBoundary("west", tides=tide, ramp=tide.period)
    model = basin((120, 2, 1), dt, boundary, surface, depth)
    model.advance(round(2.5 * tide.period / dt))
    times, records = [], []
    for _ in range(25):
        model.advance(1800 // dt)
        times.append(model.time)
        records.append(model.eta.numpy()[1:, 0])
    turn = 2 * np.pi / tide.period
    waves = np.stack([f(turn * np.array(times)) for f in (np.cos, np.sin)], 1)
    found = [1, 1j] @ np.linalg.lstsq(waves, records)[0]
    to_head = turn / speed * (length - model.domain.grid.coordinates("x")[1:])
    exact = 2 * height * np.cos(to_head) * np.exp(1j * turn / speed * (length - 1e3))
    assert np.abs(np.abs(found) - np.abs(exact)).max() < 0.02 * 2 * height
    assert np.angle(found[-1] / exact[-1]) == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(("mode", "sponge", "most"), [(1, 0, 0.01), (2, 20, 0.001)])
def test_an_internal_wave_leaves(mode, sponge, most):
    N, depth = 3e-3, 1000.0
    k, per_degree = mode * np.pi / depth, G * 2e-4

    def rest(x, y, z):
        return 10 + N * N * z / per_degree

    def pulse(x):
        return 1e-3 * np.exp(-(((x - 65e3) / 8e3) ** 2))

    boundary = ocean.OpenBoundary("east", T=rest, sponge=sponge, sponge_time=3e3)
    model = basin((120, 2, 16), 100, boundary, depth=depth)
    model.domain.set(model.u, lambda x, y, z: pulse(x) * np.cos(k * z))
    model.T.set(
        lambda x, y, z: rest(x, y, z) - N * pulse(x) * np.sin(k * z) / per_degree
    )

    def wave():
        warmth = model.T.numpy() - rest(0, 0, model.domain.grid.coordinates("z"))
        return (model.u.numpy() ** 2).sum() + ((warmth * per_degree / N) ** 2).sum()

    start = wave()
    model.advance(round(90e3 * k / N / model.dt))
    assert wave() < most * start


def test_a_geostrophic_current_passes_unchanged_and_carries_its_water_in():
    """It crosses all four sides, where no friction must feel the walls behind."""
    f, u, v = 1e-4, 0.2, -0.1

    def eta(x, y):
        return f / G * (v * (x - 6e3) - u * (y - 5e3))

    boundary = ocean.OpenBoundary(SIDES, eta=eta, u=u, v=v, passive=1, outflow=math.inf)
    grid = hc.Grid((12, 10, 2), 2, topology="bounded", extent=(12e3, 10e3, 4e3))
    model = ocean.Model(
        domain := ocean.Domain(grid),
        600,
        density=ocean.LinearDensity(T0=0, S0=35),
        rotation=f,
        advection="monotone",
        mixing=ocean.HorizontalMixing(1e7, 1e6, biharmonic=True, no_slip=True),
        tracers=1,
        boundaries=boundary,
    )
    for field, value in (model.eta, eta), (model.u, u), (model.v, v), (model.S, 35):
        domain.set(field, value)
    model.advance(400)
    np.testing.assert_allclose(model.u.numpy()[1:-1], u, rtol=1e-3)
    np.testing.assert_allclose(model.v.numpy()[:, 1:-1], v, rtol=1e-3)
    np.testing.assert_allclose(model.passive.numpy(), 1, atol=1e-3)
    assert (model.S.numpy() == 35).all()
    budgets = model.budgets()
    assert budgets["passive"].gains["boundaries"] == pytest.approx(
        budgets["volume"].content, rel=1e-3
    )


@pytest.mark.parametrize(
    ("surface", "dtype", "rounding"),
    [
        (SURFACES[0], "float64", 2e-15),
        pytest.param(SURFACES[1], "float32", 60 * 2.0**-24, marks=for_releases),
    ],
)
def test_the_budgets_count_what_crosses(surface, dtype, rounding):
    model = regions.sea(surface, dtype=dtype)
    start = model.budgets()
    model.advance(60)
    for name, budget in model.budgets().items():
        assert np.all(abs(budget.gains["boundaries"]) > 10 * rounding * budget.content)
        error = budget.content - budget.gained - start[name].content
        assert np.all(abs(error) <= rounding * budget.content), name
    wet = model.domain.wet_share(model.S) > 0
    assert (model.S.numpy()[wet] == 35).all()
    assert not model.u.numpy()[model.domain.wet_share(model.u) == 0].any()
    dye, ink = model.tracer("dye").numpy()[wet], model.tracer("ink").numpy()[wet]
    assert dye.min() >= 0 and 0.1 < dye.max() <= 1 <= ink.min() and ink.max() <= 2


def assert_same_state(model, other):
    expected = regions.snapshot(other)
    for name, values in regions.snapshot(model).items():
        assert_same_bits(values, expected[name])


def test_a_restart_has_the_bits_of_an_unbroken_run(tmp_path):
    whole, first, second = (regions.sea() for _ in range(3))
    whole.advance(40)
    first.run(17, checkpoint=tmp_path / "state", progress=False)
    second.run(40, checkpoint=tmp_path / "state", progress=False)
    assert second.steps == 40
    assert_same_state(second, whole)


def test_ptx_gives_the_cpus_bits(cuda):
    models = regions.sea(device=cuda.device), regions.sea()
    for model in models:
        model.advance(2)
    assert_same_state(*models)


@hc.stencil
def loss(model, steps):
    for _ in hc.loop(steps):
        model.step()
    return hc.sum(model.eta**2) + hc.sum(model.u**2) + 1e-3 * hc.sum(model.T**2)


@pytest.mark.parametrize(
    "surface", [SURFACES[0], pytest.param(SURFACES[1], marks=for_releases)]
)
def test_gradients_by_the_outer_sea(surface, rng):
    tide = ocean.Tide(3000, 0.1, 40.0)
    boundary = ocean.OpenBoundary("south", v=0.1, T=12.0, tides=tide, inflow=600)
    model = basin((4, 5, 3), 50, boundary, surface)
    if surface is ocean.ImplicitSurface:
        model.free_surface.tolerance = 1e-13
    model.T.set(lambda x, y, z: 10 + z / 50 + rng.uniform(0, 0.1, (4, 5, 3)))
    model.domain.set(model.v, rng.uniform(0.01, 0.02, model.v.shape))
    paths = ["v", "T", "inflow", "tides.0.amplitude", "tides.0.phase"]
    names = tuple(f"model.boundaries.0.{path}" for path in paths)
    _, gradients = hc.value_and_grad(loss, names)(model, 6)
    for path, name in zip(paths, names, strict=True):
        values = []
        for factor in 1 + 1e-5, 1 - 1e-5:
            moved = copy.deepcopy(model)
            part, member = moved.boundaries[0], path.split(".")[-1]
            part = part.tides[0] if "." in path else part
            setattr(part, member, factor * (start := getattr(part, member)))
            values.append(loss(moved, 6))
        slope = (values[0] - values[1]) / (2e-5 * start)
        assert gradients[name] == pytest.approx(slope, rel=1e-5) != 0, path


def test_a_model_is_opened_and_closed_between_calls():
    model = basin((8, 2, 1), 10, ())
    assert "boundaries" not in model.budgets()["volume"].gains
    model.eta.set(0.5)
    model.boundaries = ocean.OpenBoundary("east")
    model.advance(200)
    model.boundaries = None
    lost = -model.budgets()["volume"].gains["boundaries"]
    assert lost == pytest.approx(0.5 * 16e6, rel=2e-3)


@for_releases
def test_a_current_towards_the_east_crosses_a_grid_that_is_turned():
    x, y = np.meshgrid(
        np.linspace(-0.5, 0.5, 11), np.linspace(-0.4, 0.4, 9), indexing="ij"
    )
    cos, sin = np.cos(0.5), np.sin(0.5)
    grid = hc.Grid((10, 8, 2), 1, topology="bounded", faces={"z": [-400, -200, 0]})
    domain = ocean.Domain(grid, corners=(cos * x - sin * y, sin * x + cos * y))
    xr = pytest.importorskip("xarray")
    east = xr.DataArray(
        np.full((5, 5), 0.1), dict.fromkeys(("lat", "lon"), range(-2, 3))
    )
    boundary = ocean.OpenBoundary(SIDES, u=east, tides=ocean.Tide("M2", u_amplitude=0))
    model = ocean.Model(domain, 600, rotation=0, boundaries=boundary)
    model.u.set(0.1 * cos)
    model.v.set(-0.1 * sin)
    start = model.budgets()["volume"].content
    model.advance(200)
    np.testing.assert_allclose(model.u.numpy()[1:-1], 0.1 * cos, rtol=2e-3)
    np.testing.assert_allclose(model.v.numpy()[:, 1:-1], -0.1 * sin, rtol=2e-3)
    volume = model.budgets()["volume"]
    assert volume.content - volume.gained == pytest.approx(start, rel=1e-15)


@dataclasses.dataclass
class OldSurface(ocean.Part):
    def advance(self, model, predicted, fresh_water):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sides": "left"}, "sides is one of .*'west'"),
        ({"sides": []}, "sides is one of"),
        ({"sides": "west"}, "no west side, since x is periodic"),
        ({"sides": "south"}, "south side cannot be open, since land closes all"),
        ({"inflow": 0}, "inflow of OpenBoundary is a positive number of seconds"),
        ({"speed": -1}, "speed of OpenBoundary is a positive number"),
        ({"sponge": 2.5}, "a sponge's width is a count of cells"),
        ({"sponge": 9}, "from 1 to the grid's 6"),
        ({"parent": 3}, "parent is a model's output"),
        ({"passive": 1}, "passive of OpenBoundary: this model has no passive"),
        ({"T": np.nan}, "T of OpenBoundary: it needs a finite value"),
        (
            {"S": np.full((4, 6, 1), np.nan)},
            "S of OpenBoundary: .* missing.* has water",
        ),
        ({"tides": "M2"}, "tides is an ocean.Tide"),
        ({"tides": ocean.Tide(12.42)}, "cannot follow a tide whose period is 12.42 s"),
    ],
)
def test_bad_settings_are_refused(options, message):
    grid = hc.Grid((4, 6, 1), 1, topology=("periodic", "bounded", "bounded"))
    domain = ocean.Domain(grid, lambda x, y: 1.0 * (y > 1))
    with pytest.raises(hc.ArgumentError, match=message):
        boundary = ocean.OpenBoundary(**{"sides": "north"} | options)
        ocean.Model(domain, 10, boundaries=boundary)


def test_parts_that_do_not_fit_together_are_refused():
    model, east = basin((8, 3, 1), 10, ()), ocean.OpenBoundary("east")
    for name, value, message in [
        ("boundaries", [east, ocean.OpenBoundary(SIDES[:2])], "two .* the east side"),
        ("boundaries", ocean.OpenBoundary("north"), "4 cells or more along y"),
        ("boundaries", ocean.Wind(), "a part with the method set_faces"),
        ("forcing", east, "give it as boundaries="),
    ]:
        with pytest.raises(hc.ArgumentError, match=message):
            setattr(model, name, value)
    model.boundaries = east
    with pytest.raises(hc.ArgumentError, match="OldSurface cannot serve open bound"):
        model.free_surface = OldSurface()
    with pytest.raises(hc.ArgumentError, match="period is in seconds or one of"):
        ocean.Tide("M9")


class ModelForWalls(ocean.Model):
    def step(self):
        hc.fill_halo(self.eta)
        self.free_surface.advance(self, (self.u[...], self.v[...]), 0)


@pytest.mark.parametrize("surface", SURFACES)
def test_a_step_that_would_leave_the_sides_closed_is_refused(surface):
    domain, east = basin((8, 2, 1), 10, ()).domain, ocean.OpenBoundary("east")
    model = ModelForWalls(domain, 10, free_surface=surface(), boundaries=east)
    with pytest.raises(hc.CompileError, match=r"boundaries.py:\d+.* no opening="):
        model.advance()


def arctic():
    grid = hc.Grid(
        (24, 8, 1), 1, topology=("periodic", "bounded", "bounded"), extent=(1, 1, 4000)
    )
    return ocean.Domain(grid, corners=ocean.tripolar(grid, 50))


@pytest.mark.filterwarnings("ignore:.*pole")
def test_a_fold_cannot_be_opened():
    with pytest.raises(hc.ArgumentError, match="no north side, since a tripolar fold"):
        ocean.OpenSides(arctic(), "north")


@for_releases
@pytest.mark.filterwarnings("ignore:.*pole")
def test_the_side_opposite_a_fold_fills_the_basin():
    domain = arctic()
    model = ocean.Model(
        domain, 1800, rotation=0, boundaries=ocean.OpenBoundary("south", eta=0.1)
    )
    model.advance(300)
    np.testing.assert_allclose(model.eta.numpy(), 0.1, rtol=1e-3)


@for_releases
@needs_noaa
def test_a_region_is_nested_in_the_output_of_the_global_ocean(tmp_path, monkeypatch):
    import nested_region
    import xarray as xr

    script = nested_region.__file__.replace("nested_region", "noaa_ocean")
    monkeypatch.setattr("sys.argv", [script, str(tmp_path / "global.png")])
    runpy.run_path(script)
    files = tmp_path / "global.nc", tmp_path / "region.png"
    _, passing = nested_region.main(*files, degrees=2, days=10)
    parent = xr.load_dataset(files[0]).sel(time=nested_region.START)
    # This takes the partial cells for whole ones, so it is a little high.
    areas = np.radians(4) * ocean.EARTH_RADIUS * np.diff(parent.z_face)[:, None]
    expected = (parent.u.sel(x_face=292, y=slice(-72, -52)) * areas).sum()
    assert passing == pytest.approx(float(expected), rel=0.1)
    assert files[1].read_bytes().startswith(b"\x89PNG")
    for path in files:
        assert_follows_cf(path.with_suffix(".nc"))
