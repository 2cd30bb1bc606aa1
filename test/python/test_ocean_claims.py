"""The orders, halo widths and limits of stability that docs/ocean.md states."""

import numpy as np
import pytest
import wind_driven_gyre as gyre

import halocline as hc
from halocline import ocean
from support.oceans import (
    DEGREES,
    column,
    evaluate,
    field,
    orders,
    smoothly_stretched,
    with_nan_on_land,
)

pytestmark = pytest.mark.filterwarnings("error")


def partial(function, axis, step=2e-3):
    """The derivative of a function of (x, y, z), to about 1e-11."""

    def derivative(*point):
        def at(n):
            return function(*(x + n * step * (i == axis) for i, x in enumerate(point)))

        return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)

    return derivative


def calculus(c, u, v, w, cos):
    """What `operators` tends to, where a step along x has the length cos(y)."""

    def d_x(f):
        return lambda *p: partial(f, 0)(*p) / cos(p[1])

    def d_y(f):
        return partial(f, 1)

    def d_y_of_flux(f):
        return lambda *p: d_y(lambda *q: f(*q) * cos(q[1]))(*p) / cos(p[1])

    def div(a, b):
        return lambda *p: d_x(a)(*p) + d_y_of_flux(b)(*p)

    def zeta(*p):
        return d_x(v)(*p) - d_y_of_flux(u)(*p)

    def energy(*p):
        return (u(*p) ** 2 + v(*p) ** 2) / 2

    def pressure(x, y, z):
        nodes, weights = np.polynomial.legendre.leggauss(8)
        heights = (z + (1 - z) * (node + 1) / 2 for node in nodes)
        return (z - 1) / 2 * sum(map(lambda k, z: k * c(x, y, z), weights, heights))

    def advection(*p):
        carried = d_x(energy)(*p) + w(*p) * partial(u, 2)(*p)
        return (3 + zeta(*p)) * v(*p) - carried

    return {
        "gradient": ("fcc", d_x(c)),
        "divergence": ("ccc", div(u, v)),
        "vorticity": ("ffc", zeta),
        "laplacian": ("ccc", div(d_x(c), d_y(c))),
        "friction": ("cfc", lambda *p: d_y(div(u, v))(*p) + d_x(zeta)(*p)),
        "coriolis": ("cfc", lambda *p: -3 * u(*p)),
        "energy": ("ccc", energy),
        "advection": ("fcc", advection),
        "pressure force": ("cfc", lambda *p: -d_y(pressure)(*p)),
        "stratification": ("ccf", lambda *p: 9.81 * 2e-4 * partial(c, 2)(*p)),
    }


def operators(domain, c, u, v, w):
    return (
        ocean.gradient(domain, c)[0],
        ocean.divergence(domain, u, v),
        ocean.vorticity(domain, u, v),
        ocean.laplacian(domain, c),
        ocean.vector_laplacian(domain, u, v)[1],
        ocean.coriolis(domain, 3.0, u, v)[1],
        ocean.kinetic_energy(domain, u, v),
        ocean.momentum_advection(domain, u, v, w, f=3.0)[0],
        ocean.pressure_force(domain, c)[1],
        ocean.stratification(domain, ocean.LinearDensity(), c, 0 * c),
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("sphere", [False, True], ids=["plane", "sphere"])
def test_operators_are_of_second_order_on_smoothly_stretched_grids(sphere, seed):
    rng = np.random.default_rng(seed)
    c, u, v, w = inputs = [
        lambda x, y, z, k=k: np.sin(k[0] * x + k[1] * y + k[2] * z + k[3])
        for k in rng.uniform(1, 3, (4, 4))
    ]
    exact = calculus(c, u, v, w, np.cos if sphere else np.ones_like)
    phases, unit = rng.uniform(0, 6, 3), np.degrees(1) if sphere else 1.0

    def error(cells):
        faces = {
            axis: smoothly_stretched(cells, length, 0.3, phase)
            for axis, length, phase in zip("xyz", (unit, unit, 1), phases, strict=True)
        }
        options = dict(topology="bounded", units=DEGREES if sphere else "m")
        domain = ocean.Domain(hc.Grid([cells] * 3, 1, faces=faces, **options), radius=1)

        def sample(at, function):
            return field(domain, at, lambda x, y, z: function(x / unit, y / unit, z))

        given = map(sample, ("ccc", "fcc", "cfc", "ccf"), inputs)
        found = evaluate(operators, domain, [at for at, _ in exact.values()], *given)
        inside = (slice(cells // 8, -cells // 8),) * 3
        return [
            np.sqrt(np.mean((actual - sample(*expected).numpy())[inside] ** 2))
            for actual, expected in zip(found, exact.values(), strict=True)
        ]

    found = dict(zip(exact, orders([error(16), error(32)])[0], strict=True))
    assert min(found.values()) > 1.8, found


def test_biharmonic_mixing_is_of_second_order_on_a_smoothly_stretched_grid():
    def wave(x, y):
        return np.sin(2 * x + y)

    def twice(domain, c, u, v):
        return ocean.biharmonic(domain, c), *ocean.vector_biharmonic(domain, u, v)

    def error(cells):
        faces = {axis: smoothly_stretched(cells, 2 * np.pi, 0.3, 1) for axis in "xy"}
        domain = ocean.Domain(hc.Grid((cells, cells), 2, faces=faces))
        given = [field(domain, at, wave) for at in ("cc", "fc", "cf")]
        found = evaluate(twice, domain, [x.at for x in given], *given)
        return [
            np.abs(a - 25 * b.numpy()).max() for a, b in zip(found, given, strict=True)
        ]

    assert orders([error(32), error(64)]).min() > 1.8


def test_coriolis_and_friction_are_of_first_order_over_a_sloping_floor():
    def depth(x, y):
        return 3 + np.sin(x) + np.cos(y)

    def rubbed(x, y):
        """d/dx (h du/dx) / h, for u = sin(x)."""
        return np.cos(x) ** 2 / depth(x, y) - np.sin(x)

    def terms(domain, u, v):
        rubbing, _ = ocean.vector_laplacian(domain, u, v)
        return *ocean.coriolis(domain, 1.0, u, v), rubbing

    def error(cells):
        domain = ocean.Domain(hc.Grid((cells, cells), 1, extent=2 * np.pi), depth)
        flow = field(domain, "fc", lambda x, y: np.sin(x)), field(domain, "cf", 2)
        exact = ("fc", 2), ("cf", lambda x, y: -np.sin(x)), ("fc", rubbed)
        found = evaluate(terms, domain, [at for at, _ in exact], *flow)
        return [
            np.abs(actual - field(domain, *expected).numpy()).max()
            for actual, expected in zip(found, exact, strict=True)
        ]

    errors = error(32), error(64)
    assert np.less(errors[1], [0.03, 0.03, 0.06]).all() and orders(errors).min() > 0.9


NEEDS = [
    (1, lambda d, c, u, v, eta: ocean.laplacian(d, c, eta)),
    (1, lambda d, c, u, v, eta: ocean.vector_laplacian(d, u, v, eta, no_slip=True)[0]),
    (1, lambda d, c, u, v, eta: ocean.momentum_advection(d, u, v, f=1.0, eta=eta)[1]),
    (1, lambda d, c, u, v, eta: ocean.bottom_drag(d, u, v, eta, quadratic=1.0)[0]),
    (1, lambda d, c, u, v, eta: ocean.flux_divergence(d, c, u, v, scheme="centred")),
    (2, lambda d, c, u, v, eta: ocean.biharmonic(d, c, eta)),
    (2, lambda d, c, u, v, eta: ocean.vector_biharmonic(d, u, v, eta, no_slip=True)[0]),
    (2, lambda d, c, u, v, eta: ocean.flux_divergence(d, c, u, v, scheme="upwind3")),
    (3, lambda d, c, u, v, eta: ocean.flux_divergence(d, c, u, v)),
]


@pytest.mark.parametrize("halo, operator", NEEDS)
def test_each_operator_needs_the_stated_halo(halo, operator):
    def report(halo):
        faces = {axis: smoothly_stretched(4) for axis in "xy"}
        domain = ocean.Domain(hc.Grid((4, 4), halo, faces=faces))
        fields = map(domain.field, ("cc", "fc", "cf", "cc"))
        total = hc.stencil(lambda *arguments: hc.sum(operator(*arguments)))
        return total.lower(domain, *fields).report()

    assert "kernels" in report(halo)
    with pytest.raises(hc.Error, match="halo"):
        report(halo - 1)


def test_the_water_column_never_uses_land(rng):
    domain = column([-15, -7, -3, -1, 0], 4, [[15], [3], [1], [0]])

    def terms(domain, T, S):
        density = ocean.WrightDensity()
        b = ocean.buoyancy(density, T, S, domain.level())
        return (
            ocean.stratification(domain, density, T, S),
            ocean.convective_diffusivity(domain, density, T, S),
            ocean.hydrostatic_pressure(domain, b),
            ocean.pressure_force(domain, b)[0],
        )

    water = (with_nan_on_land(domain, "ccc", rng) for _ in "TS")
    for found in evaluate(terms, domain, ["ccf", "ccf", "ccc", "fcc"], *water):
        assert np.isfinite(found).all() and found.any()


def test_the_default_depth():
    volume = hc.stencil(ocean.integral)
    assert volume(ocean.Domain(hc.Grid((2, 3), 1))) == 6
    assert volume(column([-15, -7, 2])) == 17


def test_runge_kutta_keeps_the_bounds_that_eulers_step_keeps(rng):
    @hc.stencil
    def upwind(c, dt):
        ocean.runge_kutta(lambda: (c[-1] - c,), (c,), dt)
        return hc.min(c), hc.max(c)

    c = hc.Grid(40, 1).field("-")
    for dt, bounded in ((1.0, True), (1.2, False)):
        c.set(rng.random(40) < 0.3)
        low, high = upwind(c, dt)
        assert (-1e-15 <= low and high <= 1 + 1e-15) == bounded


def test_adams_bashforth_extrapolates_and_remembers():
    extrapolate, previous = hc.stencil(ocean.adams_bashforth), np.array(np.nan)
    assert extrapolate(2.0, previous, True) == 2
    assert extrapolate(5.0, previous, False) == pytest.approx(1.6 * 5 - 0.6 * 2)
    assert previous == 5


@hc.stencil
def coast(domain, surface, eta, u, v, dt, steps):
    for _ in hc.loop(steps):
        hc.fill_halo(eta)
        surface.advance(domain, eta, (u, v), (u, v), dt)


def ring(eta, dt, steps):
    """A wave on a ring of 1,000 km, on which waves run at 100 m/s."""
    grid = hc.Grid((64, 1), 1, extent=(1e6, 1e9))
    domain = ocean.Domain(grid, 1e4 / ocean.GRAVITY)
    surface = ocean.FreeSurface(domain, dt)
    state = field(domain, "cc", eta), domain.field("fc"), domain.field("cf")
    coast(domain, surface, *state, dt, steps)
    return surface, state[0].numpy(), state[1].numpy()


@pytest.mark.parametrize("period, least, most", [(3, 0, 0.3), (30, 0.95, 1.01)])
def test_the_filter_damps_only_fast_waves(period, least, most):
    dt = 1e4 / period
    surface, eta, u = ring(lambda x, y: 1e-3 * np.cos(2e-6 * np.pi * x), dt, 12)
    height = np.hypot(eta.max(), u.max() * 100 / ocean.GRAVITY) / 1e-3
    assert least < height < most
    assert 1.3 < surface.substeps / surface._substeps_per_step < 1.45


def test_the_substeps_allow_for_a_high_surface(rng):
    high = 0.75 * 1e4 / ocean.GRAVITY
    _, eta, _ = ring(high + rng.uniform(-1, 1, (64, 1)), 5000.0, 200)
    assert np.abs(eta - high).max() < 1


def test_the_greatest_rotation_is_stable_over_a_rough_floor(rng):
    grid = hc.Grid((16, 12), 1, topology="bounded", extent=(1.6e6, 1.2e6))
    domain = ocean.Domain(grid, rng.uniform(400, 4000, (16, 12)))
    surface = ocean.FreeSurface(domain, 2500, f=1e-4)
    model = gyre.Model(domain, surface, 2500.0, 1e-4, 0.0, 0.0, None)
    u, v, eta, *previous = map(domain.field, ("fc", "cf", "cc", "fc", "cf"))
    u.set(1e-9 * rng.normal(size=u.shape))
    for n in range(4000):
        gyre.step(model, gyre.State(u, v, eta, previous), n == 0)
    assert np.abs(u.numpy()).max() < 3e-9
