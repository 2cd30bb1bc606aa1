"""Hard inputs for the ocean operators: rough floors, poles, stretching and float32."""

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support import ptxas
from support.backends import assert_same_bits
from support.curved import POLE_IS_A_WALL
from support.oceans import (
    DEGREES,
    column,
    evaluate,
    field,
    imbalance,
    orders,
    smoothly_stretched,
    volumes,
)

pytestmark = pytest.mark.filterwarnings("error", POLE_IS_A_WALL)


def rough_sea(rng, levels=()):
    """16 x 12 cells of 20 km, from 20 to 200 m deep."""
    size, extent = (16, 12, *levels), (320e3, 240e3, 200)
    grid = hc.Grid(size, 2, topology="bounded", extent=extent[: len(size)])
    return ocean.Domain(grid, rng.uniform(20, 200, (16, 12)))


def random_flow(domain, rng):
    made = [domain.field(at[: len(domain.axes)]) for at in ("fcc", "cfc")]
    for velocity in made:
        velocity.set(rng.normal(size=velocity.shape))
    return made


def first_model(domain, u, v, eta, at_rest=False):
    du, dv = ocean.momentum_advection(
        domain, u, v, f=1e-4, eta=None if at_rest else eta
    )
    slope_x, slope_y = ocean.gradient(domain, ocean.GRAVITY * eta)
    hu, hv = domain.thickness("fc", eta) * u, domain.thickness("cf", eta) * v
    return du - slope_x, dv - slope_y, -ocean.divergence(domain, hu, hv)


def test_an_unforced_sea_gains_no_energy_over_a_rough_floor(rng):
    domain = rough_sea(rng)
    u, v, eta = map(domain.field, ("fc", "cf", "cc"))
    eta.set(0.1 * rng.normal(size=eta.shape))

    @hc.stencil
    def energy_after(domain, u, v, eta, steps):
        for _ in hc.loop(steps):
            ocean.runge_kutta(
                lambda: first_model(domain, u, v, eta, True), (u, v, eta), 120
            )
        hc.fill_halo(u, v, eta)
        moving = [domain.thickness(at, eta) * x**2 for at, x in (("fc", u), ("cf", v))]
        return sum(map(hc.sum, (*moving, ocean.GRAVITY * eta**2)))

    daily = [energy_after(domain, u, v, eta, 720 * bool(day)) for day in range(16)]
    assert max(daily) == daily[0] and 0 < daily[-1] <= daily[7]


def test_the_first_models_terms_conserve_energy(rng):
    domain, places = rough_sea(rng), ("fc", "cf", "cc")
    u, v = random_flow(domain, rng)
    eta = field(domain, "cc", rng.normal(size=(16, 12)))

    def terms(domain, u, v, eta):
        head = ocean.GRAVITY * eta + ocean.kinetic_energy(domain, u, v)
        du, dv, rise = first_model(domain, u, v, eta)
        return u * du, v * dv, head * rise * domain.area()

    by_u, by_v, stored = evaluate(terms, domain, places, u, v, eta)
    in_u, in_v = volumes(domain, places[:2], eta)
    assert abs(imbalance(in_u * by_u, in_v * by_v, stored)) < 1e-15


@pytest.mark.parametrize("levels", [(), (6,)], ids=["2-D", "3-D"])
def test_coriolis_does_no_work_over_a_rough_floor(rng, levels):
    domain = rough_sea(rng, levels)
    u, v = random_flow(domain, rng)

    def work(domain, u, v):
        turned, plain = (ocean.momentum_advection(domain, u, v, f=f) for f in (1e-4, 0))
        du, dv = ocean.coriolis(domain, 1e-4, u, v)
        return u * du, v * dv, u * (turned[0] - plain[0]), v * (turned[1] - plain[1])

    found = evaluate(work, domain, [u.at, v.at] * 2, u, v)
    in_u, in_v = volumes(domain, [u.at, v.at])
    for by_u, by_v in (found[:2], found[2:]):
        assert abs(imbalance(in_u * by_u, in_v * by_v)) < 1e-15


def test_coriolis_knows_transports_from_velocities_or_warns(rng):
    domain = rough_sea(rng)
    flow = random_flow(domain, rng)
    stored = (
        field(domain, "ff", 2),
        field(domain, "cc", 3),
        ocean.beta_plane(domain, 1, 1),
    )

    def forms(domain, u, v, stored_q, own_h, f):
        h_u, h_v = domain.thickness("fc"), domain.thickness("cf")
        q = domain.mask(1 / domain.thickness("ff"), "ff")
        nudged = u + 0 * ocean.wind_stress(domain, 1, 1)[0]
        spin = f + ocean.vorticity(domain, u, v)
        own_u, own_v = hc.mean(own_h, "x"), hc.mean(own_h, "y")
        return [
            ocean.coriolis(domain, *arguments, transports=transports)[1]
            for arguments, said in (
                ((q, h_u * u, h_v * v), True),
                ((q, u, v), True),
                ((stored_q, h_u * u, h_v * v), True),
                ((f, nudged, v), False),
                ((spin, u, v), False),
                # These two are in doubt.
                ((stored_q, u, v), True),
                ((spin / hc.mean(own_u, "y"), own_u * u, own_v * v), True),
            )
            for transports in (None, said, not said)
        ]

    with pytest.warns(UserWarning, match="pass transports=True") as caught:
        found = evaluate(forms, domain, ["cf"] * 21, *flow, *stored)
    assert [warning.filename for warning in caught] == [__file__] * 2
    for inferred, said, other in zip(*[iter(found)] * 3, strict=True):
        assert (inferred == said).all() and not np.allclose(inferred, other)


def matrix_of(operator, domain):
    """Of a linear map of (u, v), in coordinates whose squares sum to the energy."""
    u, v = domain.field("fc"), domain.field("cf")
    roots = np.sqrt(np.concatenate(volumes(domain, ("fc", "cf")), None))
    wet, columns = np.flatnonzero(roots), []
    for unit in np.eye(len(roots))[wet]:
        for velocity, part in zip(
            (u, v), np.split(unit, [u.numpy().size]), strict=True
        ):
            velocity.set(part.reshape(velocity.shape))
        found = evaluate(operator, domain, ("fc", "cf"), u, v)
        columns.append(np.concatenate(found, None)[wet])
    return roots[wet, None] * np.transpose(columns) / roots[wet]


def test_a_rough_floor_makes_no_mode_grow_or_quicken(rng):
    grid = hc.Grid((7, 6), 1, topology="bounded")
    domain = ocean.Domain(
        grid, 10 ** rng.uniform(0, 3, (7, 6)) * (rng.random((7, 6)) > 0.1)
    )
    turning = matrix_of(lambda d, u, v: ocean.coriolis(d, 1.0, u, v), domain)
    np.testing.assert_allclose(turning, -turning.T, atol=1e-15)
    assert 0.5 < np.linalg.norm(turning, 2) <= 1
    rubbing = matrix_of(lambda *x: ocean.vector_laplacian(*x, no_slip=True), domain)
    np.testing.assert_allclose(rubbing, rubbing.T, atol=1e-14)
    rates = np.linalg.eigvalsh(rubbing)
    # -8 is the fastest decay over a flat floor.
    assert -8 <= rates.min() and rates.max() < 0


def mix(domain, c, kappa):
    return [ocean.diffuse_vertically(domain, c, kappa, 3600.0)]


@pytest.mark.parametrize("kappa", [10, 1e2, 1e3, 1e4, 1e5, 1e20, 1e38, np.inf])
def test_strong_mixing_keeps_a_columns_heat_in_float32(backend, kappa):
    domain = column(np.arange(-20, 1), dtype="float32", device=backend.device)
    T = field(domain, "ccc", [12] * 19 + [10])
    (mixed,) = evaluate(mix, domain, ["ccc"], T, float(kappa))
    assert mixed.mean(dtype=float) == pytest.approx(11.9, abs=2e-6)
    assert np.ptp(mixed) < 1e-2 / kappa**0.5 + 3e-6


def test_weak_mixing_is_accurate_in_float32():
    domain = column([-3, -2, -1, 0], dtype="float32")
    (mixed,) = evaluate(mix, domain, ["ccc"], field(domain, "ccc", [0, 1, 0]), 1e-15)
    np.testing.assert_allclose(mixed[0, 0], [3.6e-12, 1, 3.6e-12], rtol=1e-6)


class Denser(ocean.WrightDensity):
    def __call__(self, T, S, pressure=0):
        return super().__call__(T, S, pressure) + 0.01 * (35 - T)


@pytest.mark.parametrize(
    "density", [ocean.WrightDensity(), ocean.LinearDensity(), Denser()], ids=repr
)
def test_stable_water_does_not_convect_in_float32(backend, density):
    domain = column(np.arange(-200, 1, 2), 9, dtype="float32", device=backend.device)
    T = field(domain, "ccc", lambda x, y, z: 3.5 + x + 2e-4 * z)
    S = field(domain, "ccc", 35)

    def terms(domain, T, S):
        return (
            ocean.convective_diffusivity(domain, density, T, S),
            ocean.stratification(domain, density, T, S),
            ocean.buoyancy(density, T, S, domain.level()),
        )

    kappa, n2, b = evaluate(terms, domain, ["ccf", "ccf", "ccc"], T, S)
    assert not kappa.any()

    def exact(T, level):
        rho = density(T.astype(float), 35, 1026 * 9.81 * level)
        return 9.81 * (1 - rho / 1026)

    T, level = T.numpy(), np.arange(198, 0, -2)
    expected = (exact(T[..., 1:], level) - exact(T[..., :-1], level)) / 2
    np.testing.assert_allclose(n2[..., 1:-1], expected, rtol=1e-5)
    # One rounding of a whole density would be up to 6e-7.
    np.testing.assert_allclose(b, exact(T, np.arange(199, 0, -2)), 0, 5e-8)


def test_wrights_differences_agree_with_his_densities(rng):
    domain = column(-np.arange(6000, -1, -500), 20)
    T, S = (rng.uniform(*span, (20, 1, 12)) for span in ((-2, 32), (25, 40)))
    density = ocean.WrightDensity()

    def terms(domain, T, S):
        return [
            ocean.stratification(domain, given, T, S)
            for given in (density, lambda *water: density(*water))
        ]

    fields = (field(domain, "ccc", values) for values in (T, S))
    np.testing.assert_allclose(*evaluate(terms, domain, ["ccf"] * 2, *fields), 0, 1e-16)
    whole = 9.81 * (1 - density(T, S, 1026 * 9.81 * 4000) / 1026)
    np.testing.assert_allclose(ocean.buoyancy(density, T, S, 4000), whole, 0, 1e-14)


def both_frictions(domain, u, v):
    return [ocean.vector_laplacian(domain, u, v, no_slip=x)[0] for x in (False, True)]


def sphere(rows, edge=90.0, dtype="float64"):
    faces = {"x": np.linspace(0, 360, 9), "y": np.linspace(-edge, edge, rows + 1)}
    options = dict(topology=("periodic", "bounded"), units=DEGREES[:2], dtype=dtype)
    return ocean.Domain(hc.Grid((8, rows), 1, faces=faces, **options))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("rows", [18, 180])
def test_a_pole_is_no_wall(rows, dtype):
    domain = sphere(rows, dtype=dtype)
    u = field(domain, "fc", lambda x, y: np.cos(np.radians(y)))
    free, stuck = evaluate(both_frictions, domain, ["fc"] * 2, u, domain.field("cf"))
    assert np.abs(stuck).max() < 3e-12
    assert (stuck == free).all()


@pytest.mark.parametrize("edge", [60, 89.9])
def test_no_slip_holds_over_half_of_the_wet_cell(edge):
    def vorticity(domain, u, v):
        return [ocean.vorticity(domain, u, v, no_slip=True)]

    domain = sphere(18, edge)
    u, v = field(domain, "fc", 1), domain.field("cf")
    (zeta,) = evaluate(vorticity, domain, ["ff"], u, v)
    half = ocean.EARTH_RADIUS * np.radians(edge / 18)
    np.testing.assert_allclose(zeta[0, [0, -1]], [-1 / half, 1 / half])

    faces = {"y": [0, 50, 51, 55, 155]}
    grid = hc.Grid((2, 4), 1, topology=("periodic", "bounded"), faces=faces)
    domain = ocean.Domain(grid, [[0, 1, 1, 0]])
    u, v = field(domain, "fc", 1), domain.field("cf")
    (zeta,) = evaluate(vorticity, domain, ["ff"], u, v)
    np.testing.assert_allclose(zeta[0], [0, -2, 0, 0.5, 0])


def line(axis, faces, periodic=False, **options):
    """A domain with these faces along one axis, and a location on them."""
    size = [len(faces) - 1 if name == axis else 3 for name in "xyz"]
    topology = ["periodic" if periodic and x == axis else "bounded" for x in "xyz"]
    grid = hc.Grid(size, 3, topology=topology, faces={axis: faces}, **options)
    return ocean.Domain(grid), "".join("f" if x == axis else "c" for x in "xyz")


def face_values(domain, c, axis):
    return [
        speed * ocean.advective_flux(domain, c, speed, axis, scheme)
        for scheme in ("centred", "upwind3", "weno5")
        for speed in (1.0, -1.0)
    ]


def reconstruct(axis, faces, primitive, **options):
    """What each scheme makes of a function's exact cell means, in both directions."""
    domain, at = line(axis, faces, **options)
    others = [n for n in range(3) if "xyz"[n] != axis]
    means = np.expand_dims(np.diff(primitive(faces)) / np.diff(faces), others)
    found = evaluate(face_values, domain, [at] * 6, field(domain, "ccc", means), axis)
    return np.array([np.moveaxis(x, others, (0, 1))[1, 1] for x in found])


@pytest.mark.parametrize("axis, periodic", [("x", True), ("y", False), ("z", False)])
def test_advection_keeps_its_order_on_a_stretched_axis(axis, periodic):
    errors = []
    for cells in (32, 64, 128):
        faces = smoothly_stretched(cells, 2 * np.pi, phase=1)
        found = reconstruct(axis, faces, lambda x: -np.cos(x), periodic=periodic)
        error = np.abs(found - np.sin(faces)[: found.shape[1]])
        errors.append(
            (error if periodic else error[:, cells // 8 : -cells // 8]).max(1)
        )
    assert (orders(errors) > np.repeat([1.9, 2.9, 4.8], 2)).all(), orders(errors)


@pytest.mark.parametrize("axis", "yz")
def test_a_linear_profile_is_exact_on_any_faces(rng, axis):
    faces = np.cumsum(10 ** rng.uniform(-1, 1, 13))
    found = reconstruct(axis, faces, lambda x: x * x + 3 * x)
    np.testing.assert_allclose(found[:, 1:-1], [2 * faces[1:-1] + 3] * 6, rtol=1e-13)
    found = reconstruct(axis, faces, lambda x: x**3)
    np.testing.assert_allclose(found[2:, 2:-2], [3 * faces[2:-2] ** 2] * 4, rtol=1e-12)


def test_the_surface_and_the_speed_are_interpolated_on_stretched_axes(rng):
    faces = {axis: np.cumsum(rng.uniform(1, 9, 7)) for axis in "xy"}
    domain = ocean.Domain(hc.Grid((6, 6), 1, topology="bounded", faces=faces), 500)
    eta = field(domain, "cc", lambda x, y: x - 2 * y)
    u, v = field(domain, "fc", 1e-9), field(domain, "cf", lambda x, y: x)

    def terms(domain, eta, u, v):
        drag = ocean.bottom_drag(domain, u, v, quadratic=1.0)[0]
        return *(domain.thickness(at, eta) for at in ("fc", "cf", "ff")), drag / u

    places = "fc", "cf", "ff", "fc"
    exact = [lambda x, y: 500 + x - 2 * y] * 3 + [lambda x, y: -x / 500]
    found = evaluate(terms, domain, places, eta, u, v)
    for at, actual, formula in zip(places, found, exact, strict=True):
        expected = field(domain, at, formula).numpy()
        np.testing.assert_allclose(actual[1:-1, 1:-1], expected[1:-1, 1:-1], 1e-13)


def test_stretched_advection_gives_the_cpus_bits_and_does_not_spill(cuda):
    @hc.stencil
    def advect(out, domain, c, u, v, w):
        hc.fill_halo(c, u, v, w)
        out[...] = ocean.flux_divergence(domain, c, u, v, w)

    found = []
    for device in ("cpu", cuda.device):
        rng = np.random.default_rng(3)
        faces = {axis: np.cumsum(rng.uniform(1, 3, 9)) for axis in "xyz"}
        topology = "periodic", "bounded", "bounded"
        grid = hc.Grid((8, 8, 8), 3, topology=topology, faces=faces, device=device)
        domain = ocean.Domain(grid)
        out, *inputs = map(domain.field, ("ccc", "ccc", "fcc", "cfc", "ccf"))
        for each in inputs:
            each.set(rng.normal(size=each.shape))
        advect(out, domain, *inputs)
        found.append(out.numpy())
    assert_same_bits(*found)
    assert ptxas.check(advect.lower(out, domain, *inputs).ptx("sm_90"), "sm_90")


@hc.stencil
def carry(domain, c, steps, scheme):
    def rate():
        return (-hc.delta(ocean.advective_flux(domain, c, 1.0, "x", scheme), "x"),)

    for _ in hc.loop(steps):
        ocean.runge_kutta(rate, (c,), 0.4)


def top_hat(height, dtype="float64", scheme="weno5", width=16):
    """Its shape after one trip round a ring."""
    domain = ocean.Domain(hc.Grid((64, 1), 3, dtype=dtype))
    c = field(domain, "cc", lambda x, y: height * (x < width))
    carry(domain, c, 160, scheme)
    return c.numpy().astype(float) / height


@pytest.mark.parametrize(
    "dtype, heights, tolerance",
    [
        ("float64", (1e-6, -3e5, 1e-300, 1e307), 1e-6),
        ("float32", (1e-6, -3e5, 1e-35, 1e38), 1e-3),
    ],
)
def test_weno_gives_one_shape_at_any_scale(dtype, heights, tolerance):
    expected = top_hat(1.0, dtype)
    assert expected.min() > -1e-6 and expected.max() < 1.001
    for height in heights:
        np.testing.assert_allclose(top_hat(height, dtype), expected, 0, tolerance)


def test_no_scheme_is_strictly_monotone():
    for scheme in ("centred", "upwind3", "weno5"):
        assert top_hat(1.0, scheme=scheme, width=8).max() > 1.001


@pytest.mark.parametrize(
    "depth, message",
    [
        (5000, "reaches 5000 m, but the grid only 300 m, so 4 columns are cut"),
        ([[300, 49], [0, 1]], "2 of 3 columns are shallower .* 50 m, and become land"),
        ([[300, 49], [0, 51]], None),
        (np.float32(300.00002), None),
        ([[300, 0], [np.nan, 51]], None),
    ],
)
def test_water_that_the_levels_cannot_hold_is_reported(depth, message):
    grid = hc.Grid((2, 2, 3), 1, topology="bounded", extent=(2, 2, 300))
    if message is None:
        assert "down to 300 m" in repr(ocean.Domain(grid, depth))
        return
    with pytest.warns(UserWarning, match=message) as caught:
        ocean.Domain(grid, depth)
    assert [each.filename for each in caught] == [__file__]


def test_a_latitude_beyond_the_pole_is_reported():
    with pytest.warns(
        UserWarning, match="latitude of 135 is beyond the pole"
    ) as caught:
        ocean.f_plane(135)
    assert [each.filename for each in caught] == [__file__]
