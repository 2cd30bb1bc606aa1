"""What every ocean operator must keep, on seeded random floors and grids.

A seed chooses the geometry, the floor and the fields, which are NaN on land. One
stencil evaluates every operator, and NumPy judges the results.
HALOCLINE_TEST_OCEAN_SEEDS sets the number of seeds; every three add a geometry.
"""

import functools
import os
from typing import NamedTuple

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support.curved import POLE_IS_A_WALL, rotated
from support.oceans import DEGREES, imbalance

pytestmark = pytest.mark.filterwarnings("error", POLE_IS_A_WALL)

GEOMETRIES = [
    ("stretched", 2, ("bounded", "periodic")),
    ("globe", 3, ("periodic", "bounded")),
    ("partial", 3, ("periodic", "bounded")),
    ("tripolar", 3, ("periodic", "bounded")),
    ("even", 3, ("periodic", "periodic")),
    ("sector", 2, ("bounded", "bounded")),
    ("stretched", 3, ("bounded", "bounded")),
    ("globe", 2, ("periodic", "bounded")),
    ("rotated", 3, ("bounded", "bounded")),
    ("tripolar", 2, ("periodic", "bounded")),
]
SEEDS = range(int(os.environ.get("HALOCLINE_TEST_OCEAN_SEEDS", 9)))
# Seeds are cheap, but each geometry takes seconds to compile.
GEOMETRIES = GEOMETRIES[: max(1, len(SEEDS) // 3)]
SCHEMES = ("centred", "mean", "upwind3", "weno5")


class Units(NamedTuple):
    """Powers of two, which round nothing. Gravity keeps its number."""

    time: float = 1.0
    tracer: float = 1.0

    def of(self, length, time, tracer=0):
        return self.time ** (2 * length + time) * self.tracer**tracer


# Each result's location, and its powers of length, time and the tracer.
RESULTS = {
    "volume": ("ccc fcc cfc", 3, 0),
    "rest volume": ("ccc fcc cfc", 3, 0),
    "area": ("cc", 2, 0),
    "transport": ("fcc cfc", 2, -1),
    "gradient": ("fcc cfc", -1, 0, 1),
    "divergence": ("ccc", 0, -1),
    "spreading": ("ccc", 1, -1),
    "vorticity": ("ffc", 0, -1),
    "energy": ("ccc", 2, -2),
    "laplacian": ("ccc", -2, 0, 1),
    "biharmonic": ("ccc", -4, 0, 1),
    "coriolis": ("fcc cfc", 1, -2),
    "rest coriolis": ("fcc cfc", 1, -2),
    "vorticity flux": ("fcc cfc", 1, -2),
    "advection": ("fcc cfc", 1, -2),
    "turned advection": ("fcc cfc", 1, -2),
    "rest advection": ("fcc cfc", 1, -2),
    "rest turned advection": ("fcc cfc", 1, -2),
    "slope": ("fcc cfc", 1, -2),
    "friction": ("fcc cfc", -1, -1),
    "hyperfriction": ("fcc cfc", -3, -1),
    "rest friction": ("fcc cfc", -1, -1),
    "rest hyperfriction": ("fcc cfc", -3, -1),
    "wind": ("fcc cfc", 1, -2),
    "drag": ("fcc cfc", 1, -2),
    **{scheme: ("ccc", 1, -1, 1) for scheme in SCHEMES},
    "new eta": ("cc", 1, 0),
    "mean spreading": ("ccc", 1, -1),
}
IN_COLUMNS = {
    "w": ("ccf", 1, -1),
    "rest w": ("ccf", 1, -1),
    "mixed": ("ccc", 0, 0, 1),
    "pressure force": ("fcc cfc", 1, -2),
}


def results_of(domain, c, u, v, eta, f, kappa, dt):
    hu, hv = domain.thickness("fc", eta) * u, domain.thickness("cf", eta) * v
    found, w, rest_w = {}, None, None
    if "z" in domain.axes:
        w = found["w"] = ocean.vertical_velocity(domain, hu, hv)
        flow = domain.thickness("fc") * u, domain.thickness("cf") * v
        rest_w = found["rest w"] = ocean.vertical_velocity(domain, *flow, z_star=False)
        found["mixed"] = ocean.diffuse_vertically(domain, c, kappa, dt, eta)
        lighter = domain.mask(np.float32(ocean.GRAVITY / 8))
        found["pressure force"] = ocean.pressure_force(domain, lighter, eta)
    places = "cc", "fc", "cf"
    q = domain.mask(f / domain.thickness("ff", eta), "ff")
    return found | {
        "volume": [domain.thickness(at, eta) * domain.area(at) for at in places],
        "rest volume": [domain.thickness(at) * domain.area(at) for at in places],
        "area": domain.area(),
        "transport": (domain.mask(hu, "fc"), domain.mask(hv, "cf")),
        "gradient": ocean.gradient(domain, c),
        "divergence": ocean.divergence(domain, u, v),
        "spreading": ocean.divergence(domain, hu, hv),
        "vorticity": ocean.vorticity(domain, u, v, no_slip=True),
        "energy": ocean.kinetic_energy(domain, u, v),
        "laplacian": ocean.laplacian(domain, c, eta),
        "biharmonic": ocean.biharmonic(domain, c, eta),
        "coriolis": ocean.coriolis(domain, f, u, v, eta),
        "rest coriolis": ocean.coriolis(domain, f, u, v, transports=False),
        "vorticity flux": ocean.coriolis(domain, q, hu, hv),
        "advection": ocean.momentum_advection(domain, u, v, w, eta=eta),
        "turned advection": ocean.momentum_advection(domain, u, v, w, f=f, eta=eta),
        "rest advection": ocean.momentum_advection(domain, u, v, rest_w),
        "rest turned advection": ocean.momentum_advection(domain, u, v, rest_w, f=f),
        "slope": ocean.gradient(domain, ocean.GRAVITY * eta),
        "friction": ocean.vector_laplacian(domain, u, v, eta),
        "hyperfriction": ocean.vector_biharmonic(domain, u, v, eta),
        "rest friction": ocean.vector_laplacian(domain, u, v, no_slip=True),
        "rest hyperfriction": ocean.vector_biharmonic(domain, u, v, no_slip=True),
        "wind": ocean.wind_stress(domain, u * u, v * v, eta),
        "drag": ocean.bottom_drag(domain, u, v, eta, quadratic=0.003),
        **{
            scheme: ocean.flux_divergence(domain, c, hu, hv, w, scheme=scheme)
            for scheme in SCHEMES
        },
    }


@hc.stencil
def apply_all(outputs, domain, surface, c, u, v, eta, f, kappa, dt):
    hc.fill_halo(c, u, v, eta)
    found = results_of(domain, c, u, v, eta, f, kappa, dt)

    def store():
        for name, values in found.items():
            values = values if isinstance(values, tuple | list) else [values]
            for out, value in zip(outputs[name], values, strict=True):
                out[...] = value

    store()
    totals = ocean.integral(domain, c, eta), ocean.cfl(domain, dt, u, v)
    moved = ocean.divergence(domain, *surface.advance(domain, eta, (u, v), (u, v), dt))
    found = {"new eta": eta, "mean spreading": moved}
    store()
    return totals


def random_domain(rng, geometry, dtype, length):
    kind, rank, topology = geometry
    size = [*rng.integers(8, 13, 2), rng.integers(7, 10)][:rank]
    size[0] += kind == "tripolar" and size[0] % 2

    def faces(cells, low, high):
        widths = np.ones(cells) if kind == "even" else rng.uniform(1, 4, cells)
        return np.interp(np.cumsum([0, *widths]), [0, widths.sum()], [low, high])

    spans = {
        "globe": [(0, 360), (-90, 90)],
        "sector": [(-40, 10), (20, 89.9)],
        "partial": [(0, 360), (-70, 80)],
        "tripolar": [(0, 360), (10, 90)],
        "rotated": [(-30, 40), (-10, 60)],
    }.get(kind, [(0, 2e5 * length), (0, 3e5 * length)])
    spans.append((-800 * length, 0))
    sphere = kind in ("globe", "sector", "partial")
    lines = {a: faces(n, *x) for a, n, x in zip("xyz", size, spans, strict=False)}
    options = {}
    if kind in ("partial", "tripolar") and rank == 3:
        # A thin cell is the difference of two depths. Float32 holds these exactly, as
        # it does the fields, so both types have the same floor.
        lines["z"] = (lines["z"] / length).round() * length
        options["partial_cells"] = ocean.PartialCells(least_share=1 / 16)
    grid = hc.Grid(
        size,
        3,
        topology=(*topology, "bounded")[:rank],
        faces=lines,
        units=DEGREES[:rank] if sphere else "m",
        dtype=dtype,
    )
    depth = rng.uniform(200, 1400, size[:2]).clip(max=800).round()
    depth *= rng.random(size[:2]) > 0.08
    x, y = (grid.coordinates(axis, "f") for axis in "xy")
    if kind == "tripolar":
        options["corners"] = ocean.tripolar(grid, y, cap=55)
    elif kind == "rotated":
        options["corners"] = rotated(x, y)
    return ocean.Domain(grid, depth * length, radius=1e6 * length, **options)


class Case:
    """The inputs and the results, in float64 and in the first units."""

    def __init__(self, seed, dtype, units):
        rng = np.random.default_rng([15, seed])
        self.seed, self.dtype = seed, dtype
        self.geometry = GEOMETRIES[seed % len(GEOMETRIES)]
        self.is_folded = self.geometry[0] == "tripolar"
        self.round_off = 20 * np.finfo(dtype).eps
        domain = random_domain(rng, self.geometry, dtype, units.of(1, 0))
        self.rank = rank = len(domain.axes)

        def noise(at, unit, draw=rng.standard_normal):
            made = domain.field(at[:rank])
            values = draw(made.shape).astype(np.float32).astype(float)
            land = domain.land(made)
            made.set(np.where(land, np.nan, values * unit))
            if self.is_folded and at[1] == "f":
                # The last row holds each face twice.
                hc.fill_halo(made)
                values[:, -1] = made.numpy()[:, -1] / unit
            return made, np.where(land, 0, values)

        c, self.c = noise("ccc", units.tracer)
        (u, self.u), (v, self.v) = (noise(at, units.of(1, -1)) for at in ("fcc", "cfc"))
        eta, self.eta = noise("cc", units.of(1, 0), lambda n: 5 * rng.normal(size=n))
        f, _ = noise("ff", units.of(0, -1), lambda n: 1e-4 * rng.normal(size=n))
        kappa, _ = noise("ccf", units.of(2, -1), lambda n: 10 ** rng.uniform(-6, 8, n))
        hc.fill_halo(f)
        self.dt = 64.0
        dt = self.dt * units.time
        table = RESULTS | (IN_COLUMNS if rank == 3 else {})
        outputs = {
            name: [domain.field(at[:rank]) for at in places.split()]
            for name, (places, *_) in table.items()
        }
        surface = ocean.FreeSurface(domain, dt, f=0)
        content, self.cfl = apply_all(
            outputs, domain, surface, c, u, v, eta, f, kappa, dt
        )
        self.content = content / units.of(3, 0, 1)
        self.land = {name: list(map(domain.land, x)) for name, x in outputs.items()}
        self.all = {
            name: [x.numpy().astype(float) / units.of(*table[name][1:]) for x in fields]
            for name, fields in outputs.items()
        }

    def __getitem__(self, name):
        found = self.all[name]
        return found if found[1:] else found[0]

    def work(self, force, volume="volume", velocity=None):
        """What a pair of accelerations adds to the energy at each u and each v."""
        force = self[force] if isinstance(force, str) else force
        parts = self[volume][1:], velocity or (self.u, self.v), force
        work = [size * speed * push for size, speed, push in zip(*parts, strict=True)]
        work[1][:, -1] /= 1 + self.is_folded
        return work

    def in_cells(self, flat):
        return flat[..., None] if self.rank == 3 else flat

    def in_columns(self, cells):
        return cells.sum(2) if self.rank == 3 else cells

    def assert_cancels(self, *terms):
        assert abs(imbalance(*terms)) < self.round_off

    def assert_close(self, actual, expected, scale=None):
        scale = np.abs(expected).max() if scale is None else scale
        np.testing.assert_allclose(actual, expected, 0, self.round_off * scale)


@functools.lru_cache(4)
def make_case(seed, dtype):
    return Case(seed, dtype, Units())


@pytest.fixture(
    scope="module",
    params=[(seed, dtype) for seed in SEEDS for dtype in ("float64", "float32")],
    ids=lambda pair: f"{pair[0]}-{pair[1]}",
)
def case(request):
    return make_case(*request.param)


def test_land_is_never_used_and_gets_nothing(case):
    for name, arrays in case.all.items():
        for values, land in zip(arrays, case.land[name], strict=True):
            assert np.isfinite(values[~land]).all() and values[~land].any(), name
            if name not in ("area", "mixed", "new eta", "rest w"):
                assert not values[land].any(), name


def test_coriolis_does_no_work(case):
    case.assert_cancels(*case.work("coriolis"))
    case.assert_cancels(*case.work("vorticity flux"))
    case.assert_cancels(*case.work("rest coriolis", "rest volume"))
    for rest in ("", "rest "):
        turned, plain = (
            case.work(f"{rest}{name}", f"{rest}volume")
            for name in ("turned advection", "advection")
        )
        case.assert_cancels(*turned, *(-x for x in plain))


def test_advection_only_moves_energy(case):
    area = case["area"]
    if case.rank == 3:
        # On levels that stand still, energy leaves through the surface alone.
        lost = area * (case["rest w"][..., -1] * case["energy"][..., -1])
        case.assert_cancels(*case.work("rest advection", "rest volume"), lost)
    # The gradient is the divergence's adjoint, so pressure only trades energy too.
    spreading = case.in_cells(area) * case["spreading"] * case.c
    case.assert_cancels(spreading, *case.work("gradient"))


@pytest.mark.parametrize("rest", ["", "rest "])
def test_friction_takes_energy(case, rest):
    volume, once = rest + "volume", case[rest + "friction"]
    assert imbalance(*case.work(once, volume)) < -0.3
    # The operator is symmetric, so its square takes a sum of squares.
    squares = case.work(once, volume, once)
    case.assert_cancels(
        *case.work(rest + "hyperfriction", volume), *(-x for x in squares)
    )


def test_drag_takes_energy_and_wind_gives_its_stress(case):
    assert all((x <= 0).all() for x in case.work("drag"))
    for i, speed in enumerate((case.u, case.v)):
        wet = case["transport"][i] != 0
        h = case["transport"][i] / np.where(wet, speed, 1)
        stress = wet * speed**2 / ocean.REFERENCE_DENSITY
        top = stress[..., -1] if case.rank == 3 else stress
        case.assert_close(case.in_columns(h * case["wind"][i]), top)


def test_tracers_are_conserved(case):
    volume, area = case["volume"][0], case.in_cells(case["area"])
    case.assert_close(case.content, (volume * case.c).sum(), volume.sum())
    for name in (*SCHEMES, "spreading", "divergence"):
        case.assert_cancels(area * case[name])
    for name in ("laplacian", "biharmonic"):
        case.assert_cancels(volume * case[name])


def test_mixing_takes_variance(case):
    volume = case["volume"][0]
    assert (volume * case.c * case["laplacian"]).sum() < 0
    case.assert_cancels(
        volume * case.c * case["biharmonic"], -volume * case["laplacian"] ** 2
    )
    if case.rank == 3:
        mixed, wet = np.nan_to_num(case["mixed"]), volume > 0
        column = np.maximum(volume.sum(2), 1)
        case.assert_close((volume * (mixed - case.c)).sum(2) / column, 0, 1)
        after, before = ((volume * x**2).sum(2) for x in (mixed, case.c))
        assert (after <= before * (1 + case.round_off)).all()
        assert after.sum() < 0.99 * before.sum()
        for sign in (1, -1):
            after, before = (
                (sign * x).max(2, where=wet, initial=-9) for x in (mixed, case.c)
            )
            assert (after <= before + case.round_off).all()


def test_the_surface_moves_by_the_transports_that_it_gives(case):
    sunk = case.dt * case.in_columns(case["mean spreading"])
    case.assert_close(np.nan_to_num(case["new eta"]), case.eta - sunk)
    case.assert_cancels(case["area"] * sunk)


def test_levels_follow_the_surface(case):
    if case.rank == 3:
        outflow = case["spreading"] + np.diff(case["w"])
        volume = case["volume"][0]
        share = volume / np.maximum(volume.sum(2, keepdims=True), 1)
        expected = share * case["spreading"].sum(2, keepdims=True)
        case.assert_close(outflow, expected, np.abs(case["spreading"]).sum(2).max())
        assert not case["w"][..., [0, -1]].any()
        # Uniform buoyancy only lessens gravity, however the levels tilt.
        for force, slope in zip(case["pressure force"], case["slope"], strict=True):
            lessened = slope * float(np.float32(ocean.GRAVITY / 8)) / ocean.GRAVITY
            case.assert_close(force, lessened, 40 * np.abs(lessened).max())


@pytest.mark.parametrize("units", [Units(8.0, 2.0**30), Units(2.0**-5, 2.0**-30)])
def test_other_units_give_the_same_bits(case, units):
    other = Case(case.seed, case.dtype, units)
    assert (other.content, other.cfl) == (case.content, case.cfl)
    for name, arrays in case.all.items():
        for ours, theirs in zip(arrays, other.all[name], strict=True):
            np.testing.assert_array_equal(ours, theirs, name)


def test_float32_loses_no_more_than_its_rounding(case):
    exact = make_case(case.seed, "float64")
    for name, arrays in case.all.items():
        # The pressure is 160 times its differences here.
        slack = 160 if name == "pressure force" else 4
        for ours, theirs in zip(arrays, exact.all[name], strict=True):
            bound = slack * case.round_off * np.nanmax(np.abs(theirs))
            np.testing.assert_allclose(ours, theirs, 0, bound, err_msg=name)
