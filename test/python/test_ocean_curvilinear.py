"""Curvilinear domains: their metrics, the tripolar fold, and what they refuse."""

import copy
import functools

import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from support import curved
from support.backends import assert_same_bits
from support.curved import DAY, RING, away, rotated, slow, two_islands, vectors
from support.oceans import DEGREES, evaluate, orders
from test_ocean_gradients import model_loss, taylor_orders

pytestmark = pytest.mark.filterwarnings("error")

RADIUS, SPIN = ocean.EARTH_RADIUS, ocean.EARTH_ROTATION


def tripolar(size=(36, 20), depth=two_islands, halo=2):
    grid = hc.Grid(size, halo, topology=RING[: len(size)])
    return ocean.Domain(grid, depth, corners=ocean.tripolar(grid))


def positions(field):
    """The longitudes and the latitudes of a field's points, by x and y."""
    maps = [c for c in field.to_xarray().coords.values() if c.ndim == 2]
    return [c.values.T for c in maps]


def band(columns, rows, edge=70.0, **options):
    grid = hc.Grid((columns, rows), 2, topology=RING[:2])
    x, y = np.linspace(0, 360, columns + 1), np.linspace(-edge, edge, rows + 1)
    return ocean.Domain(grid, corners=rotated(x, y), **options)


@hc.stencil
def shallow_water(domain, state, exact, pull, f, dt, steps):
    u, v, eta = state

    def tendencies():
        du, dv = ocean.momentum_advection(domain, u, v, f=f, eta=eta)
        slope_x, slope_y = ocean.gradient(domain, ocean.GRAVITY * eta)
        hu, hv = domain.thickness("fc", eta) * u, domain.thickness("cf", eta) * v
        rates = du - slope_x, dv - slope_y, -ocean.divergence(domain, hu, hv)
        weights = hc.mean(pull, "x"), hc.mean(pull, "y"), pull
        terms = zip(rates, weights, exact, state, strict=True)
        return [hc.where(w < 1, r, 0) + w * (to - x) / 1800 for r, w, to, x in terms]

    hc.fill_halo(pull)
    for _ in hc.loop(steps):
        ocean.runge_kutta(tendencies, state, dt)


def steady_flow_errors(cells):
    """Williamson et al. (1992), test 2, after five days: those of eta, u and v.

    The flow runs into the walls, so it is held near them, and measured elsewhere.
    """
    speed = 2 * np.pi * RADIUS / (12 * DAY)
    domain = band(cells, cells * 3 // 8, depth=2.94e4 / ocean.GRAVITY)
    u, v = ocean.along_grid(domain, lambda x, y: speed * np.cos(np.radians(y)), 0)
    eta, pull = domain.field(), domain.field()
    drop = (RADIUS * SPIN * speed + speed**2 / 2) / ocean.GRAVITY
    eta.set(lambda x, y: -drop * np.sin(np.radians(y)) ** 2)
    # The grid's own pole is at 40 N on the date line.
    pull.set(lambda x, y: ((abs(90 - away(x, y, (180, 40))) - 40) / 15).clip(0, 1) ** 2)
    state, steps = (u, v, eta), 20 * cells
    exact = [hc.zeros_like(field) for field in state]
    for target, field in zip(exact, state, strict=True):
        target.set(field)
    f = ocean.f_sphere(domain)
    shallow_water(domain, state, exact, pull, f, 5 * DAY / steps, steps)
    errors = []
    for field, target, size in zip(state, exact, (speed, speed, drop), strict=True):
        inside = abs(90 - away(*positions(field), (180, 40))) < 40
        errors.append((field.numpy() - target.numpy())[inside].std() / size)
    return errors


@pytest.mark.parametrize("cells", [40, pytest.param(96, marks=slow)])
def test_williamsons_steady_flow_converges_at_second_order_on_a_rotated_grid(cells):
    errors = np.array([steady_flow_errors(n) for n in (cells, 2 * cells)])
    assert orders(errors).min() > 1.9 and errors.max() < 35 / cells**2


def _derivatives(domain, c, u, v):
    return [
        ocean.laplacian(domain, c),
        ocean.divergence(domain, u, v),
        ocean.vorticity(domain, u, v),
        *ocean.vector_laplacian(domain, u, v),
        *ocean.horizontal_friction(domain, u, v, 1.0),
    ]


def test_differences_converge_at_second_order_across_the_fold():
    """The fields are a spherical harmonic, and a solid rotation across the pole."""

    def errors(cells):
        grid = hc.Grid((cells, cells), 2, topology=RING[:2])
        corners = ocean.tripolar(grid, 50, cap=70)
        depth = functools.partial(two_islands, radius=9)
        domain = ocean.Domain(grid, depth, corners=corners, radius=1.0)
        c = domain.field()
        c.set(lambda x, y: vectors(x, y)[0])
        u, v = ocean.along_grid(
            domain,
            lambda x, y: -np.sin(np.radians(y)) * np.cos(np.radians(x)),
            lambda x, y: np.sin(np.radians(x)) + 0 * y,
        )
        places = "cc", "cc", "ff", "fc", "cf", "fc", "cf"
        spin = 2 * vectors(*positions(domain.field("ff")))[0]
        exact = -2 * c.numpy(), 0, spin, -2 * u.numpy(), -2 * v.numpy(), 0, 0
        found = evaluate(_derivatives, domain, places, c, u, v)
        return [
            np.abs(own - wanted)[positions(domain.field(at))[1] > 84].mean()
            for own, wanted, at in zip(found, exact, places, strict=True)
        ]

    found = np.array([errors(cells) for cells in (48, 96)])
    assert orders(found).min() > 1.8


def test_the_cells_cover_the_sphere_whatever_the_grids_own_extents():
    grid = hc.Grid((72, 40), 2, topology=RING[:2], extent=(1, 500), units="furlong")
    with pytest.warns(UserWarning, match="the pole is a wall"):
        domain = ocean.Domain(grid, corners=ocean.tripolar(grid, -90), radius=3.0)
    (areas,) = evaluate(lambda domain: [domain.area()], domain, ["cc"])
    assert areas.sum() == pytest.approx(36 * np.pi, rel=1e-13)
    assert repr(domain).startswith("<tripolar domain of 72 x 40 cells")


@hc.stencil
def carry(domain, c, psi, dt, steps):
    """The transports are a streamfunction's differences, so they have no divergence."""
    hc.fill_halo(psi)
    hu = -hc.delta(psi, "y") / domain.spacing("y", "fc")
    hv = hc.delta(psi, "x") / domain.spacing("x", "cf")
    for _ in hc.loop(steps):
        hc.fill_halo(c)
        outflow = ocean.flux_divergence(domain, c, hu, hv, scheme="monotone", dt=dt)
        c[...] = domain.mask(c - dt * outflow / domain.thickness())
    return ocean.integral(domain, c)


def test_a_tracer_crosses_the_fold_with_its_content():
    domain = tripolar((120, 90), functools.partial(two_islands, radius=5))
    c, psi = domain.field(), domain.field("ff")
    # A solid rotation about the axis through 80 E on the equator, of a radian a day.
    psi.set(
        lambda x, y: 1000 * RADIUS**2 / DAY * np.cos(np.radians(away(x, y, (80, 0))))
    )

    def blob(centre):
        return lambda x, y: (
            np.cos(np.pi / 2 * (away(x, y, centre) / 12).clip(max=1)) ** 2
        )

    domain.set(c, blob((350, 75)))
    start = carry(domain, c, psi, 0.0, 0)
    assert c.numpy()[:60].max() < 1e-30
    end = carry(domain, c, psi, np.radians(30) * DAY / 200, 200)
    assert abs(end / start - 1) < 1e-14
    assert c.numpy()[60:].max() < 1e-3 and c.numpy().min() > -1e-15
    assert np.abs(c.numpy() - blob((170, 75))(*positions(c))).max() < 0.1


def unfolded(values, at="cc", sign=1):
    """The columns 2 to 13 of the last six rows, and their images beyond the fold."""
    east, face = 14 + (at[0] == "f"), at[1] == "f"
    image = values[::-1] if at[0] == "c" else np.roll(values[::-1], 1, 0)
    near, far = values[2:east, -6 - face :], image[2:east, ::-1][:, face : 6 + face]
    return np.concatenate([near, sign * far], axis=1)


@functools.cache
def arctic_twice():
    """One basin on a tripolar grid, and on a grid of its own without a fold."""
    levels = {"z": [-900, -300, -60, 0]}
    grid = hc.Grid((32, 8, 3), 2, topology=RING, faces=levels)
    corners = ocean.tripolar(grid, np.r_[60, 62.5, 65:90:7j])
    rng, depth = np.random.default_rng(4), np.zeros((32, 8))
    for columns in slice(3, 13), slice(19, 29):
        depth[columns, -5:] = rng.uniform(100, 1200, (10, 5)).clip(0, 900)
    depth[5, -1] = depth[22, -2] = 0
    patch = hc.Grid((12, 12, 3), 2, topology="bounded", faces=levels)
    own = [unfolded(each[:-1], "ff") for each in corners]
    return (
        ocean.Domain(grid, depth, corners=corners, partial_cells=True),
        ocean.Domain(patch, unfolded(depth), corners=own, partial_cells=True),
    )


def assert_unfolds(folded, plain):
    for name, field in folded.fields.items():
        own = unfolded(field.numpy(), field.at, -1 if name in "uv" else 1)
        wanted = plain.fields[name].numpy()
        assert np.abs(wanted[:, 6]).max() > 0, name
        np.testing.assert_allclose(own, wanted, 0, 1e-9 * np.abs(wanted).max(), name)


def run_twice(**settings):
    models = [curved.with_every_part(domain, **settings) for domain in arctic_twice()]
    before = models[0].budgets()
    for model in models:
        model.advance(12)
    assert_unfolds(*models)
    for name, budget in models[0].budgets().items():
        kept = budget.content - budget.gained
        assert kept == pytest.approx(before[name].content, rel=1e-14), name
    return models


@functools.cache
def two_models():
    return run_twice(free_surface=ocean.ImplicitSurface(tolerance=1e-12))


def test_a_model_with_every_part_does_not_notice_the_fold():
    folded, plain = two_models()
    assert repr(plain.domain).startswith("<curvilinear")
    assert (folded.v.numpy()[:, -1] == -folded.v.numpy()[::-1, -1]).all()
    assert "eastward" not in folded.u.attrs["long_name"]


@slow
@pytest.mark.parametrize("scheme", ["centred", "upwind3"])
def test_nor_do_the_other_parts(scheme):
    mixing = [
        ocean.HorizontalMixing(1e13, 1e12, biharmonic=True, no_slip=True),
        ocean.HorizontalMixing(1e4, no_slip=True, form="components"),
        ocean.EddyMixing(taper="tanh"),
    ]
    run_twice(
        free_surface=ocean.SplitExplicitSurface(),
        advection=scheme,
        rotation=ocean.Rotation(scheme="mean"),
        mixing=mixing,
    )


def test_sections_and_diagnostics_do_not_notice_the_fold():
    loop = [(x, 80) for x in range(0, 361, 60)]
    lines = [{"path": [(350, 70), (170, 70)]}, {"x": 120}, {"y": 82}, {"path": loop}]
    lines += [{"y": 82, "x": (30, 130)}, {"x": 75, "y": (88, 78)}]
    found = []
    for model in two_models():
        domain, flow = model.domain, (model.u, model.v, model.eta)
        sections = [ocean.Section(domain, **line) for line in lines]
        found.append([ocean.transport(domain, x, *flow, c=model.T) for x in sections])
        mixed = ocean.mixed_layer_depth(domain, model.density, model.T, model.S)
        found[-1].append(float(mixed.sum()))
    assert np.abs(found).min() > 0
    assert found[0] == pytest.approx(found[1], rel=1e-7)
    model = two_models()[0]
    cells = ocean.overturning(model.domain, model.v, model.eta)
    assert abs(cells[:, -1]).max() < 1e-12 * abs(cells).max()
    assert abs(cells.latitude[2] - 65) < 0.2 and cells.y_face[2] == 2


def test_a_section_carries_the_difference_of_a_streamfunction():
    domain = tripolar((120, 90), functools.partial(two_islands, radius=5))
    psi = domain.field("ff")
    psi.set(lambda x, y: vectors(x, y)[0])

    def flow(domain, psi):
        return [
            -hc.delta(psi, "y") / (1000 * domain.spacing("y", "fc")),
            hc.delta(psi, "x") / (1000 * domain.spacing("x", "cf")),
        ]

    u, v = domain.field("fc"), domain.field("cf")
    for field, values in zip(
        (u, v), evaluate(flow, domain, ["fc", "cf"], psi), strict=True
    ):
        domain.set(field, values)

    def through(**line):
        return ocean.transport(domain, ocean.Section(domain, **line), u, v)

    def drop(start, end):
        return pytest.approx(vectors(*start)[0] - vectors(*end)[0], abs=0.03)

    assert through(path=[(0, 50), (175, 55)]) == drop((0, 50), (175, 55))
    assert through(x=10, y=(-20, 88)) == drop((10, -20), (10, 88))
    assert through(y=80, x=(10, 190)) == drop((190, 80), (10, 80))
    ring = [(350, 80), (80, 90), (170, 75), (100, 80), (350, 80)]
    assert abs(through(path=ring)) < 1e-14 and abs(through(y=78)) < 1e-14
    for line, message in [
        ({"path": [(0, 10), (180, -10)]}, "opposite on the sphere"),
        ({"y": -85}, "passes between no two cells"),
        ({"x": 3, "y": (0, 91)}, "y takes a latitude"),
        ({"x": np.nan}, "x takes a longitude"),
    ]:
        with pytest.raises(hc.ArgumentError, match=message):
            ocean.Section(domain, **line)


def test_ptx_gives_the_bits_of_the_cpu(cuda):
    models = [curved.small_globe(grid_of) for grid_of in (hc.Grid, cuda.grid)]
    for model in models:
        model.advance(2)
    assert models[0].v.numpy()[:, -1].any()
    for name, field in models[0].fields.items():
        assert_same_bits(models[1].fields[name].numpy(), field.numpy())


@slow
def test_a_gradient_crosses_the_fold(rng):
    surface = ocean.ImplicitSurface(tolerance=1e-14)
    model = curved.small_globe(free_surface=surface, advection="centred")
    model.advance(2)
    sizes = {"model.u": 1e-6, "model.v": 1e-6, "model.eta": 1e-5, "model.T": 1e-5}
    arguments = dict(model=model, steps=3)
    assert taylor_orders(model_loss, arguments, sizes, rng) == pytest.approx(2, 0.05)


def test_vectors_turn_to_the_grid_and_back():
    domain = tripolar((120, 90), functools.partial(two_islands, radius=5))
    # A flow over the North Pole, from 350 E towards 170 E.
    east = lambda x, y: np.sin(np.radians(x - 350)) + 0 * y  # noqa: E731
    north = lambda x, y: np.cos(np.radians(x - 350)) * np.sin(np.radians(y))  # noqa: E731
    u, v = ocean.along_grid(domain, east, north)
    assert v.numpy()[[30, 89], -1] == pytest.approx([-1, 1], abs=1e-3)
    assert np.abs(u.numpy()[[30, 90], -1]).max() < 1e-3
    for field, wanted in zip(
        ocean.east_and_north(domain, u, v), (east, north), strict=True
    ):
        x, y = positions(field)
        is_open = (two_islands(x, y, 12) > 0) & (y > -75)
        assert np.abs(field.numpy() - wanted(x, y))[is_open].max() < 0.02


def test_on_a_regular_grid_vectors_only_move():
    domain = ocean.Domain(hc.Grid((4, 3), 1))
    u, v = ocean.along_grid(domain, lambda x, y: y, 2)
    assert u.numpy()[0].tolist() == [0.5, 1.5, 2.5] and (v.numpy() == 2).all()
    assert (ocean.east_and_north(domain, u, v)[0].numpy() == u.numpy()).all()


def test_the_wind_blows_towards_the_east_of_the_sphere():
    domain, _ = arctic_twice()
    model = ocean.Model(domain, 60)
    wanted = ocean.along_grid(domain.surface, 0.1, -0.05)

    def stress(domain, model):
        terms = ocean.Terms(0.0, 0, 0)
        model.forcing[0].add(model, terms)
        return terms.stress_x, terms.stress_y

    bulk = ocean.BulkWind(10, -5, speed=10, drag=1e-3, air_density=1)
    for model.forcing in ocean.Wind(0.1, -0.05), bulk:
        found = evaluate(stress, domain.surface, ["fc", "cf"], model)
        for own, field in zip(found, wanted, strict=True):
            np.testing.assert_allclose(own, field.numpy(), atol=1e-15)
    with pytest.raises(hc.ArgumentError, match="tau_x of Wind: it must lie at 'cc'"):
        model.forcing = ocean.Wind(domain.field("fc"))


def test_a_field_that_would_see_a_wall_at_the_fold_is_refused():
    domain = tripolar()
    u, v, walled = domain.field("fc"), domain.field("cf"), domain.grid.field()
    cases = [
        (lambda d, c: [ocean.laplacian(d, 2 * c[0, 1])], [walled]),
        (lambda d, *x: [ocean.horizontal_diffusion(d, *x)], [domain.field(), walled]),
        (lambda d, *x: [ocean.horizontal_friction(d, *x)[0][0]], [u, v, walled]),
    ]
    for function, arguments in cases:
        with pytest.raises(
            hc.CompileError, match="has a fold.*make it with domain.field"
        ):
            evaluate(function, domain, ["cc"], *arguments)
    with pytest.raises(hc.CompileError, match="varies along x alone"):
        evaluate(cases[1][0], domain, ["cc"], domain.field(), domain.field("c"))
    with pytest.raises(hc.ArgumentError, match="must change its sign across the fold"):
        ocean.cfl(domain, 1.0, u, domain.field("cf", vector=False))


def test_the_rules_of_the_southern_wall_are_still_checked():
    domain = tripolar()
    v = domain.field("cf", boundary={"y": hc.Value(0.1)})
    with pytest.warns(UserWarning, match="hc.Value on the low side of y") as caught:
        ocean.cfl(domain, 1.0, domain.field("fc"), v)
    assert len(caught) == 1


def test_a_rule_along_y_is_that_of_the_southern_wall():
    field = tripolar().field("fc", boundary={"y": hc.Value(0)})
    assert field.boundary["y"] == (hc.Value(0), hc.Fold("F", -1))


def test_a_checkpoint_knows_its_corners(tmp_path):
    def state(corners, **options):
        grid = hc.Grid((8, 4), 1, topology=RING[:2], **options)
        return {"c": ocean.Domain(grid, corners=corners).field()}

    x, y, path = np.linspace(0, 360, 9), np.linspace(-40, 40, 5), tmp_path / "state"
    saved = state(rotated(x, y))
    saved["c"].set(lambda x, y: y)
    ocean.save_checkpoint(path, saved)
    ocean.load_checkpoint(path, same := state(rotated(x, y), extent=(3, 5)))
    assert_same_bits(same["c"].numpy(), saved["c"].numpy())
    with pytest.raises(
        ocean.CheckpointError, match="corners of the cells lay elsewhere"
    ):
        ocean.load_checkpoint(path, state(rotated(x + 1e-3, y)))
    with pytest.raises(ocean.CheckpointError, match="was curvilinear, and is regular"):
        ocean.load_checkpoint(path, state(None))


def test_a_field_keeps_its_positions_in_a_copy_and_in_messages():
    domain = band(8, 4, 40)
    field = copy.deepcopy(domain.field("cf"))
    field.set(lambda x, y: y)
    assert_same_bits(field.numpy(), positions(domain.field("cf"))[1])
    with pytest.raises(hc.ArgumentError, match=r"longitude = [-\d.]+, latitude = 7\d"):
        domain.set(domain.field(), lambda x, y: np.where(y > 70, np.nan, 0))


def test_water_at_a_pole_gets_a_warning():
    faces = {"x": np.linspace(0, 360, 9), "y": np.linspace(-60, 90, 6)}
    grid = hc.Grid((8, 5), 1, topology=RING[:2], faces=faces, units=DEGREES[:2])
    for corners in None, rotated(*faces.values()), ocean.tripolar(grid):
        with pytest.warns(UserWarning, match="water at a pole.*the pole is a wall"):
            ocean.Domain(grid, corners=corners)
    ocean.Domain(grid, lambda x, y: y < 60)


def test_a_small_ring_round_a_pole_is_no_fold():
    assert repr(band(36, 90, 89.94)).startswith("<curvilinear")


def test_data_on_other_corners_are_refused():
    grid, x, y = hc.Grid((8, 6, 1), 1, topology="bounded"), range(9), range(7)
    own, same, other = (ocean.Domain(grid, corners=rotated(x, y, t)) for t in (9, 9, 8))
    model = ocean.Model(own, 60, forcing=ocean.Heat(same.field("cc")))
    for flux in other.field("cc"), ocean.Series(other, [np.hypot] * 2, period=DAY):
        with pytest.raises(hc.ArgumentError, match="it lies on other corners"):
            model.forcing = ocean.Heat(flux)


def _sheared(x, y):
    return x + 0.4 * y, y


def _labelled(corners, units="degrees"):
    """As a file has them: by y and x, and in float32."""
    options = dict(dims=("y", "x"), attrs={"units": units})
    return [xr.DataArray(np.float32(each.T), **options) for each in corners]


REGION = np.meshgrid(np.linspace(0, 16, 9), np.linspace(-8, 8, 7), indexing="ij")
FOLDED = ocean.tripolar(hc.Grid((8, 6), topology=RING[:2]), 40, cap=60)
ROLLED = [np.concatenate([each[1:], each[1:2]]) for each in FOLDED]


@pytest.mark.parametrize(
    ("topology", "corners", "message"),
    [
        ("bounded", _sheared(*REGION), "orthogonal within 10 degrees.* meet at 68"),
        ("bounded", [each[::-1] for each in REGION], "y must point to the left of x"),
        ("bounded", [each.T for each in REGION], r"shape \(9, 7\).*\.T reverses"),
        ("bounded", (REGION[1], 10 * REGION[0]), "latitudes run from 0 to 160"),
        ("bounded", (REGION[0], REGION[1] * np.nan), "must be finite"),
        ("bounded", (0 * REGION[0], 0 * REGION[1]), "meet at 0 degrees"),
        ("bounded", _labelled(np.radians(REGION), "radians"), "array is in radians"),
        ("bounded", _labelled(REGION, "km"), "first array is in km"),
        ("bounded", _labelled(REGION, "degrees_E"), "second array is in degrees_east"),
        ("bounded", "ocean_hgrid.nc", "corners is a pair of arrays"),
        ("periodic", REGION, "only x can be periodic"),
        (RING[:2], REGION, "last column of corners must repeat the first"),
        ("bounded", FOLDED, "folds onto itself, so x must be periodic"),
        (RING[:2], ROLLED, "must end at the corners 0 and Nx / 2"),
        (RING[:2], [each[::-1, ::-1] for each in FOLDED], "only the last one can"),
    ],
)
def test_unfit_corners_are_refused(topology, corners, message):
    with pytest.raises(hc.ArgumentError, match=message):
        ocean.Domain(hc.Grid((8, 6), 1, topology=topology), corners=corners)


def test_corners_from_a_file_may_jump_at_the_date_line():
    x, y = rotated(np.linspace(172, 188, 9), np.linspace(-8, 8, 7), 5)
    assert np.ptp(x) > 350
    grid = hc.Grid((8, 6), 1, topology="bounded")
    found = ocean.Domain(grid, corners=_labelled((x, y))).field()
    wanted = ocean.Domain(grid, corners=(x % 360, y)).field()
    np.testing.assert_allclose(
        vectors(*positions(found)), vectors(*positions(wanted)), atol=1e-6
    )


def test_a_grid_may_be_distorted_on_land():
    x, y = REGION
    corners = np.where(x > 8, _sheared(x, y)[0], x), y
    grid = hc.Grid((8, 6), 1, topology="bounded")
    assert "50% land" in repr(ocean.Domain(grid, np.c_[:8] < 4, corners=corners))


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        ((7, 6), {}, "an even number of cells"),
        ((8, 6), {"south": 70}, "south is a latitude from -90"),
        ((8, 6), {"south": np.linspace(0, 80, 7)}, "increase and end at 90"),
        ((8, 6), {"cap": 90}, "cap is a latitude"),
        ((8, 6), {"meridian": None}, "meridian is a longitude"),
    ],
)
def test_tripolar_refuses(size, options, message):
    with pytest.raises(hc.ArgumentError, match=message):
        ocean.tripolar(hc.Grid(size, topology=RING[:2]), **options)
