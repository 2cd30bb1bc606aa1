"""The ocean library's operators against calculus, and their conservation laws."""

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support.oceans import DEGREES, evaluate, field, with_nan_on_land


def rough_basin(rng, device="cpu"):
    """A sector of the sphere, stretched along every axis, with islands and steps."""
    faces = {
        "x": np.cumsum(rng.uniform(0.5, 1, 13)),
        "y": 30 + np.cumsum(rng.uniform(0.5, 1, 11)),
        "z": -np.cumsum([0, 10, 20, 30, 50, 60, 80, 100, 150])[::-1],
    }
    topology = "periodic", "bounded", "bounded"
    grid = hc.Grid(
        (12, 10, 8), 3, topology=topology, faces=faces, units=DEGREES, device=device
    )
    return ocean.Domain(grid, np.clip(rng.uniform(-100, 1200, (12, 10)), 0, 500))


def test_the_library_has_these_names():
    names = """BlowUpError CheckpointError Clock Domain EARTH_RADIUS EARTH_ROTATION
        FreeSurface GRAVITY LinearDensity Output REFERENCE_DENSITY WrightDensity
        adams_bashforth advective_flux beta_plane biharmonic bottom_drag buoyancy cfl
        convective_diffusivity coriolis diffuse_vertically divergence f_plane f_sphere
        flux_divergence gradient hydrostatic_pressure integral kinetic_energy laplacian
        load_checkpoint momentum_advection pressure_force run runge_kutta
        save_checkpoint stratification vector_biharmonic vector_laplacian
        vertical_velocity vorticity wind_stress""".split()
    names += """Advection BottomDrag Budget ConvergenceError EddyMixing EddyTensor
        ImplicitSurface Model Part Rotation SplitExplicitSurface Terms Tracers
        VerticalMixing as_field eddy_flux eddy_tensor implicit_rise in_top_cell
        moved""".split()
    names += """HEAT_CAPACITY JackettMcDougallDensity PartialCells TEOS10Density
        buoyancy_derivatives buoyancy_difference density_derivatives freezing_point
        HorizontalMixing Smagorinsky TKE advance_turbulence diffusive_flux strain
        horizontal_diffusion horizontal_friction smagorinsky_viscosity turbulent_mixing
        vertical_shear""".split()
    names += """BulkWind Forcing FreshWater Heat Restoring Section Series Wind regrid
        SurfaceRestoring absorbed_sunlight barotropic_streamfunction bathymetry
        bulk_stress close_lakes heat_transport mixed_layer_depth overturning restoring
        potential_temperature transport""".split()
    names += """GridFile along_grid east_and_north read_mom6 read_nemo tripolar
        OpenBoundary OpenSides Opening Tide flather internal_wave_speed radiate
        radiate_shear sponge""".split()
    names.sort()
    assert [name for name in dir(ocean) if name[0] != "_"] == ocean.__all__ == names


def test_wright_density(backend):
    expected = 1027.54303596346
    assert ocean.WrightDensity()(25, 35, 1e7) == pytest.approx(expected, rel=1e-12)

    @hc.stencil
    def density(out, T, S):
        out[...] = ocean.WrightDensity()(T, S, 1e7)

    out, T, S = (backend.array([x]) for x in (0.0, 25.0, 35.0))
    density(out, T, S)
    assert backend.numpy(out)[0] == pytest.approx(expected, rel=1e-12)


def test_linear_density_and_buoyancy():
    density = ocean.LinearDensity(alpha=1e-4, beta=1e-3, T0=0, S0=30)
    assert density(10, 32) == pytest.approx(1026 * 1.001)
    assert ocean.buoyancy(density, 10, 32, 500) == pytest.approx(-9.81e-3)


@hc.stencil
def advect(out, domain, c, u, v, scheme):
    hc.fill_halo(c, u, v)
    out[...] = ocean.flux_divergence(domain, c, u, v, scheme=scheme)


@pytest.mark.parametrize(
    "scheme, order", [("centred", 1.95), ("upwind3", 2.9), ("weno5", 4.8)]
)
def test_order_of_advection(scheme, order):
    errors = []
    for n in (32, 64, 128, 256):
        domain = ocean.Domain(hc.Grid((n, n), 3, extent=2 * np.pi))
        c = field(domain, "cc", lambda x, y: np.sin(x) + np.sin(y))
        out = domain.field()
        advect(out, domain, c, field(domain, "fc", 1), field(domain, "cf", -2), scheme)
        exact = field(domain, "cc", lambda x, y: np.cos(x) - 2 * np.cos(y))
        errors.append(np.abs(out.numpy() - exact.numpy()).max())
    assert (np.log2(np.divide(errors[:-1], errors[1:])) >= order).all(), errors


def test_order_drops_beside_walls_and_land(backend):
    grid = backend.grid((16, 1), 3, topology=("bounded", "periodic"))
    domain = ocean.Domain(grid, lambda x, y: 1.0 * (x != 8.5))
    cells = np.arange(16) + 0.5
    # These are the cells' averages of x^2, which third order reconstructs exactly.
    c = field(domain, "cc", np.where(cells == 8.5, np.nan, cells**2 + 1 / 12)[:, None])
    expected = np.arange(17.0) ** 2
    expected[[1, 7, 10, 15]] += 1 / 3
    expected[[0, 8, 9, 16]] = 0

    def fluxes(domain, c):
        return [ocean.advective_flux(domain, c, u, "x") / u for u in (1.0, -1.0)]

    for flux in evaluate(fluxes, domain, ["fc", "fc"], c):
        np.testing.assert_allclose(flux[:, 0], expected, rtol=1e-13)


def test_weno_does_not_overshoot_at_a_jump():
    domain = ocean.Domain(hc.Grid((16, 1), 3))
    c = field(domain, "cc", lambda x, y: 1.0 * (x < 8))

    def fluxes(domain, c):
        schemes = "weno5", "upwind3"
        return [ocean.advective_flux(domain, c, 1.0, "x", name) for name in schemes]

    weno, linear = evaluate(fluxes, domain, ["fc", "fc"], c)
    assert -1e-9 < weno.min() and weno.max() < 1 + 1e-9
    assert linear.max() > 1.1


def test_metric_terms_on_the_sphere():
    """Solid rotation about the pole, and a spherical harmonic of degree 2."""
    faces = {"x": np.linspace(0, 360, 145), "y": np.linspace(-75, 75, 61)}
    topology = "periodic", "bounded"
    grid = hc.Grid((144, 60), 2, topology=topology, faces=faces, units=DEGREES[:2])
    domain = ocean.Domain(grid, radius=2.0)

    def exact(at, function):
        return field(domain, at, lambda x, y: function(np.radians(x), np.radians(y)))

    c = exact("cc", lambda x, y: np.sin(2 * y) * np.cos(x))
    u, v = exact("fc", lambda x, y: np.cos(y)), domain.field("cf")

    def terms(domain, c, u, v, f):
        return [
            *ocean.gradient(domain, c),
            ocean.laplacian(domain, c),
            ocean.biharmonic(domain, c),
            ocean.vorticity(domain, u, v),
            ocean.vector_laplacian(domain, u, v)[0],
            ocean.vector_biharmonic(domain, u, v)[0],
            ocean.momentum_advection(domain, u, v, f=f)[1],
        ]

    expected = [
        exact("fc", lambda x, y: -np.sin(y) * np.sin(x)),
        exact("cf", lambda x, y: np.cos(2 * y) * np.cos(x)),
        exact("cc", lambda x, y: -1.5 * np.sin(2 * y) * np.cos(x)),
        exact("cc", lambda x, y: 2.25 * np.sin(2 * y) * np.cos(x)),
        exact("ff", lambda x, y: np.sin(y)),
        exact("fc", lambda x, y: -0.5 * np.cos(y)),
        exact("fc", lambda x, y: 0.25 * np.cos(y)),
        exact("cf", lambda x, y: -(0.6 + 0.5) * np.sin(y) * np.cos(y)),
    ]
    f = ocean.f_sphere(domain, rotation=0.3)
    found = evaluate(terms, domain, [x.at for x in expected], c, u, v, f)
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual[:, 6:-6], wanted.numpy()[:, 6:-6], atol=0.01)
    area = hc.stencil(ocean.integral)(domain)
    assert area == pytest.approx(16 * np.pi * np.sin(np.radians(75)), rel=1e-4)


def test_identities_hold_with_land_and_stretching(backend, rng):
    domain = rough_basin(rng, backend.device)
    c, u, v = (with_nan_on_land(domain, at, rng) for at in ("ccc", "fcc", "cfc"))
    eta = field(domain, "cc", rng.uniform(-3, 3, (12, 10)))

    @hc.stencil
    def residuals(domain, c, u, v, eta):
        hc.fill_halo(c, u, v, eta)

        def relative(*terms):
            weighted = [
                domain.mask(term * domain.area(at) * domain.thickness(at), at)
                for term, at in terms
            ]
            return sum(map(hc.sum, weighted)) / sum(hc.sum(abs(x)) for x in weighted)

        c_x, c_y = ocean.gradient(domain, c)
        turn_u, turn_v = ocean.coriolis(domain, 1.0, u, v)
        stretch = domain.thickness("cc", eta) / domain.thickness()
        spread = c * ocean.divergence(domain, u, v)
        curl = ocean.vorticity(domain, c_x, c_y) * domain.area("ff")
        return {
            "by parts": relative((spread, "cc"), (u * c_x, "fc"), (v * c_y, "cf")),
            "Coriolis does no work": relative((u * turn_u, "fc"), (v * turn_v, "cf")),
            "mixing": relative((stretch * ocean.biharmonic(domain, c, eta), "cc")),
            "curl of a gradient": hc.max(abs(curl)),
        }

    for name, residual in residuals(domain, c, u, v, eta).items():
        assert abs(residual) < 1e-14, name


def test_no_slip_mirrors_the_velocity_in_the_wall():
    domain = ocean.Domain(hc.Grid((2, 4), 1, topology=("periodic", "bounded")))

    def friction(domain, u, v):
        return [ocean.vector_laplacian(domain, u, v, no_slip=x)[0] for x in (0, 1)]

    u, v = field(domain, "fc", 1), domain.field("cf")
    free, stuck = evaluate(friction, domain, ["fc", "fc"], u, v)
    assert free[0].tolist() == [0, 0, 0, 0]
    assert stuck[0].tolist() == [-2, 0, 0, -2]


def stepped_columns(backend):
    """Columns of 4, 2 and no cells, which are 8, 4, 2 and 1 m thick from below."""
    topology = "periodic", "periodic", "bounded"
    faces = {"z": [-15, -7, -3, -1, 0]}
    grid = backend.grid((2, 3, 4), 1, topology=topology, faces=faces)
    return ocean.Domain(grid, [[15, 4, 0]])


def test_wind_and_drag_act_on_the_top_and_bottom_cells(backend):
    domain = stepped_columns(backend)

    def forces(domain, u, v):
        return (
            ocean.wind_stress(domain, 1026.0, 0)[0],
            ocean.bottom_drag(domain, u, v, linear=1.0, quadratic=0.5)[0],
        )

    u, v = field(domain, "fcc", 2), domain.field("cfc")
    wind, drag = evaluate(forces, domain, ["fcc", "fcc"], u, v)
    np.testing.assert_allclose(wind[0], [[0, 0, 0, 1], [0, 0, 0, 1], [0, 0, 0, 0]])
    np.testing.assert_allclose(drag[0], [[-0.5, 0, 0, 0], [0, 0, -2, 0], [0, 0, 0, 0]])


def test_implicit_diffusion_matches_a_dense_solve(backend, rng):
    domain = stepped_columns(backend)
    c = field(domain, "ccc", rng.normal(size=(2, 3, 4)))
    kappa = field(domain, "ccf", rng.uniform(1, 2, (2, 3, 5)))

    def diffuse(domain, c, kappa, eta):
        return [ocean.diffuse_vertically(domain, c, kappa, 3.0, eta)]

    (found,) = evaluate(diffuse, domain, ["ccc"], c, kappa, field(domain, "cc", 1.5))
    expected = c.numpy()
    for j, first in ((0, 0), (1, 2)):
        h = np.array([8.0, 4, 2, 1])[first:]
        h *= 1 + 1.5 / h.sum()
        link = 3 * kappa.numpy()[0, j, first + 1 : -1] / ((h[1:] + h[:-1]) / 2)
        delta = np.diff(np.eye(len(h)), axis=0)
        matrix = np.diag(h) + delta.T @ np.diag(link) @ delta
        expected[0, j, first:] = np.linalg.solve(matrix, h * expected[0, j, first:])
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-13)


def test_convection_mixes_only_what_is_unstable(backend):
    domain = stepped_columns(backend)

    def convect(domain, T, S):
        kappa = ocean.convective_diffusivity(domain, ocean.WrightDensity(), T, S)
        return [ocean.diffuse_vertically(domain, T, kappa, 1e8)]

    T, S = field(domain, "ccc", [2.0, 3, 10, 7]), field(domain, "ccc", 35)
    (mixed,) = evaluate(convect, domain, ["ccc"], T, S)
    np.testing.assert_allclose(mixed[0, :2], [[2, 3, 9, 9]] * 2, rtol=1e-6)


def test_pressure_and_stratification(backend):
    domain = stepped_columns(backend)
    T = field(domain, "ccc", lambda x, y, z: 10 + 0.5 * z)

    def terms(domain, T, b, eta):
        return (
            ocean.hydrostatic_pressure(domain, b),
            ocean.pressure_force(domain, b, eta)[0],
            ocean.stratification(domain, ocean.LinearDensity(), T, T * 0),
        )

    b, eta = field(domain, "ccc", 3), field(domain, "cc", [[0], [0.25]])
    p, force, n2 = evaluate(terms, domain, ["ccc", "fcc", "ccf"], T, b, eta)
    np.testing.assert_allclose(p[0, 0], [-33, -15, -6, -1.5])
    # Uniform buoyancy only lessens gravity, however the levels tilt.
    np.testing.assert_allclose(force[1, :2], [[0.75] * 4, [0, 0, 0.75, 0.75]])
    np.testing.assert_allclose(n2[0, 0], np.array([0, 1, 1, 1, 0]) * 9.81e-4)


def test_w_from_continuity(backend):
    domain = stepped_columns(backend)
    hu = field(domain, "fcc", np.array([0, 1])[:, None, None] * [1.0, 2, 4, 8])

    def both(domain, hu, hv):
        return [ocean.vertical_velocity(domain, hu, hv, z_star=x) for x in (0, 1)]

    fixed, moving = evaluate(both, domain, ["ccf", "ccf"], hu, domain.field("cfc"))
    np.testing.assert_allclose(fixed[1, :2], [[0, 1, 3, 7, 15], [0, 0, 0, 4, 12]])
    np.testing.assert_allclose(moving[1, :2], [[0, -7, -9, -7, 0], [0, 0, 0, -4, 0]])


def test_vertical_advection_of_momentum_and_cfl():
    topology = "periodic", "periodic", "bounded"
    domain = ocean.Domain(hc.Grid((2, 2, 4), 1, topology=topology, extent=(8, 2, 2)))
    u, v = field(domain, "fcc", lambda x, y, z: 4 * z), field(domain, "cfc", -1)
    w = field(domain, "ccf", 0.5)
    du, dv = evaluate(ocean.momentum_advection, domain, ["fcc", "cfc"], u, v, w)
    np.testing.assert_allclose(du[0, 0], [-1, -2, -2, -1])
    assert not dv.any()
    assert ocean.cfl(domain, 0.1, u, v, w) == pytest.approx(0.1 * (7 / 4 + 1 + 1))


def test_coriolis_parameters():
    assert ocean.f_plane(30) == pytest.approx(ocean.EARTH_ROTATION)
    domain = ocean.Domain(hc.Grid((1, 2), 1, topology="bounded", extent=4))
    assert ocean.beta_plane(domain, 10, 1).numpy().tolist() == [8, 10, 12]
    with pytest.raises(hc.ArgumentError, match="needs a grid in degrees"):
        ocean.f_sphere(domain)


@hc.stencil
def oscillate(x, y, previous, dt, steps, scheme):
    for n in hc.loop(steps):
        if scheme == "RK3":
            ocean.runge_kutta(lambda: (y[...], -x), (x, y), dt)
        else:
            dx = ocean.adams_bashforth(y[...], previous[0], n == 0, epsilon=0)
            dy = ocean.adams_bashforth(-x, previous[1], n == 0, epsilon=0)
            x[...] += dt * dx
            y[...] += dt * dy


@pytest.mark.parametrize("scheme, order", [("AB2", 2), ("RK3", 3)])
def test_order_of_time_steppers(backend, scheme, order):
    errors = []
    for steps in (50, 100):
        x, y, *previous = (backend.array([x]) for x in (0.0, 1.0, np.nan, np.nan))
        oscillate(x, y, previous, 1 / steps, steps, scheme)
        errors.append(abs(backend.numpy(y)[0] + 1j * backend.numpy(x)[0] - np.exp(1j)))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.05)


def test_runge_kutta_takes_fields_as_tendencies():
    @hc.stencil
    def grow(x, y):
        ocean.runge_kutta(lambda: (y, x), (x, y), 0.5)

    x, y = np.ones(1), np.ones(1)
    grow(x, y)
    np.testing.assert_allclose([x, y], 1 + 1 / 2 + 1 / 8 + 1 / 48)


@pytest.mark.parametrize(
    "options, depth, message",
    [
        (dict(size=4), None, "cells along x, y"),
        (dict(halo=0), None, "halo of at least 1"),
        (dict(size=(4, 4, 4)), None, "z must be 'bounded'"),
        (dict(halo=5, topology="bounded"), None, "halo of 5 .* has 4 along x"),
        (dict(units="km"), None, "its units are"),
        (dict(units=DEGREES[:2]), None, "latitude must be bounded"),
        ({}, -100, "positive down.*elevation"),
        ({}, np.nan, "no water"),
        ({}, np.ones((3, 4)), r"shape \(4, 4\)"),
    ],
)
def test_domain_refusals(options, depth, message):
    with pytest.raises(hc.ArgumentError, match=message):
        ocean.Domain(hc.Grid(**dict(size=(4, 4), halo=1) | options), depth)


MISUSES = {
    "axes x, y, but not 'z'": lambda d, c: d.spacing("z"),
    "axes x, y, but not 'u'": lambda d, c: ocean.advective_flux(d, c, 1.0, "u"),
    "a location has a letter.*not 'u'": lambda d, c: d.thickness("u"),
    "a location has a letter.*not <traced field": lambda d, c: d.thickness(c),
    "domain.grid works only outside": lambda d, c: d.grid,
    "domain.field works only outside": lambda d, c: d.field(),
    "beta_plane works only outside": lambda d, c: ocean.beta_plane(d, 1, 1),
    "FreeSurface works only outside": lambda d, c: ocean.FreeSurface(d, 1),
    "a tuple of fields": lambda d, c: ocean.runge_kutta(lambda: -c, c, 1),
    "a function that gives the rates": lambda d, c: ocean.runge_kutta([-c], [c], 1),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_inside_a_stencil_is_explained(message):
    domain = ocean.Domain(hc.Grid((4, 4), 3))
    with pytest.raises(hc.Error, match=message):
        hc.stencil(MISUSES[message])(domain, domain.field())


def test_misuse_outside_a_stencil_is_explained():
    grid = hc.Grid((4, 4), 1)
    domain, u, v = ocean.Domain(grid), grid.field("fc"), grid.field("cf")
    for message, misuse in {
        "takes an ocean.Domain, not a Grid": lambda: ocean.FreeSurface(grid, 1),
        "seconds, not np.time": lambda: ocean.FreeSurface(domain, np.timedelta64(1)),
        "of floats, not int32": lambda: domain.set(grid.field(dtype="int32"), 1),
        r"operators.py:\d+: .*ocean.Domain made": lambda: ocean.cfl(grid, 1, u, v),
        r"test_ocean_operators.py:\d+: .*on faces": lambda: ocean.cfl(domain, 1, v, u),
    }.items():
        with pytest.raises(hc.Error, match=message):
            misuse()


def test_a_domain_can_be_printed_inside_a_stencil():
    domain = ocean.Domain(hc.Grid((4, 4), 1))
    assert hc.stencil(lambda domain: repr(domain))(domain) == "<traced domain>"


def test_an_unknown_scheme_is_refused():
    domain = ocean.Domain(hc.Grid((4, 4), 3))
    out, c, u, v = (domain.field(at) for at in ("cc", "cc", "fc", "cf"))
    with pytest.raises(hc.Error, match="scheme is one of .*not 'weno'"):
        advect(out, domain, c, u, v, "weno")
