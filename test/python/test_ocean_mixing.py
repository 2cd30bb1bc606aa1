"""Mixing with coefficients that vary, Smagorinsky's viscosity and the TKE closure."""

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support.curved import POLE_IS_A_WALL
from support.oceans import (
    DEGREES,
    column,
    evaluate,
    field,
    imbalance,
    orders,
    rough_globe,
    smoothly_stretched,
    volumes,
    with_nan_on_land,
)

pytestmark = pytest.mark.filterwarnings("error", POLE_IS_A_WALL)

FLOW = ["fcc", "cfc"]


def positive(domain, at, rng, low=-2, high=0):
    made = domain.field(at)
    made.set(
        np.where(domain.land(made), np.nan, 10 ** rng.uniform(low, high, made.shape))
    )
    return made


def everything(domain, c, u, v, eta, nu):
    found = (
        ocean.horizontal_diffusion(domain, c, nu, eta),
        ocean.horizontal_diffusion(domain, c, nu, eta, biharmonic=True),
        *ocean.horizontal_friction(domain, u, v, nu, eta, no_slip=True),
        *ocean.horizontal_friction(domain, u, v, nu, eta, biharmonic=True),
        ocean.smagorinsky_viscosity(domain, u, v, no_slip=True),
    )
    assert {x.dtype for x in found} == {c.dtype}
    return found


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_mixing_is_symmetric_and_takes_variance_and_energy(rng, dtype):
    domain, round_off = rough_globe(rng, dtype=dtype), 20 * np.finfo(dtype).eps
    eta, nu = with_nan_on_land(domain, "cc", rng), positive(domain, "ccc", rng)
    sizes = volumes(domain, ["ccc", *FLOW], eta)

    def draw():
        inputs = [with_nan_on_land(domain, at, rng) for at in ("ccc", *FLOW)]
        places = ["ccc", "ccc", *FLOW, *FLOW, "ccc"]
        results = evaluate(everything, domain, places, *inputs, eta, nu)
        for at, values in zip(places, results, strict=True):
            assert np.isfinite(values).all()
            assert not values[domain.land(domain.field(at))].any()
        return [np.nan_to_num(x.numpy()) for x in inputs], results

    (one, of_one), (other, of_other) = draw(), draw()
    for pairs in ([(0, 0)], [(0, 1)], [(1, 2), (2, 3)], [(1, 4), (2, 5)]):
        assert imbalance(*(sizes[i] * one[i] * of_one[k] for i, k in pairs)) < -0.3
        there = (sizes[i] * one[i] * of_other[k] for i, k in pairs)
        back = (-sizes[i] * other[i] * of_one[k] for i, k in pairs)
        assert abs(imbalance(*there, *back)) < round_off
    for rate in of_one[:2]:
        assert abs(imbalance(sizes[0] * rate)) < round_off


def test_mixing_converges_at_second_order_on_stretched_axes():
    k = 2 * np.pi

    def terms(domain, c, u, v, nu):
        friction = ocean.horizontal_friction(domain, u, v, nu)
        return ocean.horizontal_diffusion(domain, c, nu), *friction

    def errors(cells):
        faces = {
            "x": smoothly_stretched(cells),
            "y": smoothly_stretched(cells, phase=1),
        }
        domain = ocean.Domain(hc.Grid((cells, cells), 1, faces=faces))
        c, u = (field(domain, at, lambda x, y: np.sin(k * y)) for at in ("cc", "fc"))
        v = field(domain, "cf", lambda x, y: np.sin(k * y))
        nu = field(domain, "cc", lambda x, y: 2 + np.sin(k * x) + np.cos(k * y) / 2)

        def along_y(x, y):
            return -(k**2) * np.sin(k * y) * (2 + np.sin(k * x) + np.cos(k * y))

        def along_x(x, y):
            return k**2 * np.cos(k * x) * np.cos(k * y)

        exact = {
            "cc": along_y,
            "fc": lambda x, y: along_y(x, y) - along_x(x, y),
            "cf": lambda x, y: along_y(x, y) + along_x(x, y),
        }
        found = evaluate(terms, domain, exact, c, u, v, nu)
        return [
            np.abs(values - field(domain, at, exact[at]).numpy()).max()
            for at, values in zip(exact, found, strict=True)
        ]

    assert orders([errors(cells) for cells in (32, 64, 128)]).min() > 1.9


def test_friction_conserves_angular_momentum_and_spares_a_solid_rotation(rng):
    faces = {"x": np.linspace(0, 360, 13), "y": smoothly_stretched(10, 180) - 90}
    faces["y"][-1] = 90
    topology = "periodic", "bounded"
    grid = hc.Grid((12, 10), 1, topology=topology, faces=faces, units=DEGREES[:2])
    domain = ocean.Domain(grid, radius=1.0)
    nu, cosine = positive(domain, "cc", rng), np.cos(np.radians(grid.coordinates("y")))

    def friction(u, v):
        return evaluate(ocean.horizontal_friction, domain, ["fc", "cf"], u, v, nu)

    on_u, _ = friction(*(with_nan_on_land(domain, at, rng) for at in ("fc", "cf")))
    assert abs(imbalance(volumes(domain, ["fc"])[0] * cosine * on_u)) < 1e-15
    for force in friction(field(domain, "fc", cosine[None]), domain.field("cf")):
        assert np.abs(force).max() < 1e-13


@pytest.mark.parametrize("no_slip", [False, True])
def test_friction_by_components_takes_energy_and_is_the_laplacian(no_slip, rng):
    def friction(domain, u, v, nu):
        options = {"no_slip": no_slip, "form": "components"}
        return (
            *ocean.horizontal_friction(domain, u, v, nu, **options),
            *ocean.vector_laplacian(domain, u, v, no_slip=no_slip),
        )

    places = ["fcc", "cfc"]
    grid = hc.Grid((6, 7, 3), 1, topology=("periodic", "bounded", "bounded"))
    channel = ocean.Domain(grid)
    flow = [with_nan_on_land(channel, at, rng) for at in places]
    found = evaluate(friction, channel, 2 * places, *flow, 1.0)
    for ours, laplacian in zip(found[:2], found[2:], strict=True):
        np.testing.assert_allclose(ours, laplacian, atol=1e-13)

    rough = ocean.Domain(grid, rng.uniform(-1, 3, (6, 7)).clip(0), partial_cells=True)
    flow = [with_nan_on_land(rough, at, rng) for at in places]
    forces = evaluate(friction, rough, 2 * places, *flow, positive(rough, "ccc", rng))
    work = zip(volumes(rough, places), flow, forces, strict=False)
    assert all(np.nansum(mass * u.numpy() * force) < 0 for mass, u, force in work)


def test_a_uniform_viscosity_gives_the_laplacian_in_a_channel(rng):
    faces = {"y": smoothly_stretched(7, phase=1)}
    grid = hc.Grid((6, 7), 1, topology=("periodic", "bounded"), faces=faces)
    domain = ocean.Domain(grid)

    def both(domain, u, v):
        return (
            *ocean.horizontal_friction(domain, u, v, 1.0, no_slip=True),
            *ocean.vector_laplacian(domain, u, v, no_slip=True),
        )

    flow = (with_nan_on_land(domain, at, rng) for at in ("fc", "cf"))
    found = evaluate(both, domain, ["fc", "cf"] * 2, *flow)
    for i in (0, 1):
        np.testing.assert_allclose(found[i], found[i + 2], 0, 1e-11)


def test_smagorinsky_viscosity_follows_strain_and_not_rotation():
    domain = ocean.Domain(hc.Grid((6, 6), 1, topology="bounded", extent=(600, 1200)))
    u = field(domain, "fc", lambda x, y: 3e-4 * x + (2e-4 - 7e-4) * y)
    v = field(domain, "cf", lambda x, y: (2e-4 + 7e-4) * x)

    def both(domain, u, v):
        return [
            ocean.smagorinsky_viscosity(domain, u, v, 0.3, biharmonic=each)
            for each in (False, True)
        ]

    second, fourth = (x[1:-1, 1:-1] for x in evaluate(both, domain, ["cc"] * 2, u, v))
    np.testing.assert_allclose(second, 0.09 * 16000 * 5e-4)
    np.testing.assert_allclose(fourth, second * 16000 / 8)


def stir(domain, e, N2, shear, dt, tau_x, tau_y):
    found = (
        ocean.advance_turbulence(domain, e, N2, shear, dt, tau_x, tau_y),
        *ocean.turbulent_mixing(domain, e, N2, shear),
    )
    assert {x.dtype for x in found} == {e.dtype}
    return found


def stirred(domain, e, N2, shear, dt, stress=0.0):
    fields = (field(domain, "ccf", values) for values in (e, N2, shear))
    found = evaluate(stir, domain, ["ccf"] * 3, *fields, dt, stress, 0.0)
    return [x[0, 0] for x in found]


def test_an_eddy_reaches_as_far_as_stratification_or_a_boundary_lets_it():
    domain = column(np.linspace(-100, 0, 11))
    _, nu, kappa = stirred(domain, 1e-4, 2e-4, 0, 1.0)
    np.testing.assert_allclose(nu[1:-1], 0.1 * 1.0 * 0.01)
    np.testing.assert_allclose(kappa, nu / 10)
    _, nu, kappa = stirred(domain, 1e-4, -1e-6, 0, 1.0)
    distances = np.array([10, 20, 30, 40, 50, 40, 30, 20, 10]) + 0.04
    np.testing.assert_allclose([nu[1:-1], kappa[1:-1]], [0.1 * distances * 0.01] * 2)


def test_turbulence_grows_below_a_richardson_number_of_two_ninths():
    domain = column(np.linspace(-1000, 0, 11))
    # The Prandtl number moves the limit from 1 / 4.5 to 0.8 / 3.5.
    for richardson, sign in ((0.22, 1), (0.235, -1)):
        e, *_ = stirred(domain, 1e-4, 1e-4, 1e-4 / richardson, 10.0)
        assert sign * (e[5] - 1e-4) > 0


def test_the_wind_sets_the_energy_at_the_surface():
    domain, stress = column([-1.0, -1e-5, 0]), 1e-4 * ocean.REFERENCE_DENSITY
    e, *_ = stirred(domain, 3e-4, 0, 0, 1e6, stress)
    assert 0.99 < e[1] / 3.75e-4 < 1


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_energy_stays_positive_at_any_step_and_ignores_land(rng, dtype):
    domain = rough_globe(rng, dtype=dtype)
    e, shear = (positive(domain, "ccf", rng, -12, -2) for _ in range(2))
    N2 = positive(domain, "ccf", rng, -12, -2)
    N2.set(N2.numpy() * rng.choice([-1, 0, 1], N2.shape))
    wind = [with_nan_on_land(domain, at, rng) for at in ("fc", "cf")]
    wet = domain.wet_share(e) > 0
    for dt in (1e-3, 1e3, 1e9):
        for values in evaluate(stir, domain, ["ccf"] * 3, e, N2, shear, dt, *wind):
            assert np.isfinite(values).all()
            np.testing.assert_array_equal(values > 0, wet)


def test_vertical_shear_adds_both_components():
    domain = column([-70, -30, -10, 0])
    u = field(domain, "fcc", lambda x, y, z: 0.03 * z)
    v = field(domain, "cfc", lambda x, y, z: -0.04 * z)
    (shear,) = evaluate(lambda *x: [ocean.vertical_shear(*x)], domain, ["ccf"], u, v)
    np.testing.assert_allclose(shear[0, 0], [0, 0.05**2, 0.05**2, 0])
