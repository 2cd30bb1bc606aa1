"""Data on curvilinear domains: regridding, the sea floor, and other models' grids."""

import arctic
import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from support.cf import assert_follows_cf
from support.curved import RING, away, rotated, slow, two_islands, vectors
from support.noaa import NOAA, needs_noaa
from support.oceans import evaluate

pytestmark = pytest.mark.filterwarnings("error")

RADIUS = ocean.EARTH_RADIUS
GRID = hc.Grid((48, 30), 2, topology=RING[:2])
CORNERS = ocean.tripolar(GRID)


@pytest.fixture(scope="module")
def domain():
    return ocean.Domain(GRID, two_islands(*_centres(), 12), corners=CORNERS)


def _centres():
    points = vectors(*CORNERS)
    x, y, z = (
        points[:, 1:, 1:]
        + points[:, :-1, 1:]
        + points[:, 1:, :-1]
        + points[:, :-1, :-1]
    )
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def atlas(function, step, west=-180):
    lon, lat = (
        np.arange(step / 2, 360, step) + west,
        np.arange(90 - step / 2, -90, -step),
    )
    values = function(*np.meshgrid(lon, lat))
    return xr.DataArray(values, {"lat": lat, "lon": lon}, ("lat", "lon"), "data")


def smooth(x, y):
    a, b, c = vectors(x, y)
    return a * c + b


def at_points(function, array):
    return function(*(c.values for c in array.coords.values() if c.ndim == 2))


@pytest.mark.parametrize(("at", "step"), [("cc", 2), ("fc", 10), ("cf", 2), ("ff", 10)])
def test_regridding_finds_a_smooth_field_on_both_sides_of_the_fold(domain, at, step):
    result = ocean.regrid(domain, atlas(smooth, step), at=at)
    errors = (result - at_points(smooth, result))[1:]
    # The coarse data end five degrees from the pole.
    assert abs(errors).max() < (0.03 if step == 2 else 0.11)
    assert abs(errors).mean() < 0.01
    domain.set(field := domain.field(at), result)
    assert field.to_xarray().where(~domain.land(field).T, result).equals(result)


def test_finer_data_are_averaged(domain):
    stripes = atlas(lambda x, y: (np.floor(x) + np.floor(y)) % 2 + (y > 0), 1)
    result = ocean.regrid(domain, stripes)
    tropics = result.where((result.latitude > 10) & (result.latitude < 60))
    assert abs(tropics - 1.5).max() < 0.03


def test_a_regridded_wind_keeps_its_strength_at_the_north_pole(domain):
    east = atlas(lambda x, y: np.sin(np.radians(x)), 2)
    north = atlas(lambda x, y: np.cos(np.radians(x)) + 0 * y, 2)
    speed = np.hypot(*(ocean.regrid(domain, each) for each in (east, north)))
    assert abs(speed - 1).max() < 0.01


def test_gaps_take_the_nearest_value_on_the_sphere(domain):
    data = atlas(lambda x, y: np.where(y > 75, np.nan, x > 0), 2)
    result = ocean.regrid(domain, data)
    assert np.isnan(ocean.regrid(domain, data, fill=False)[-1, 12])
    inside = (result.latitude > 80) & (abs(np.sin(np.radians(result.longitude))) > 0.2)
    assert ((result == (result.longitude % 360 < 180)) | ~inside).all() and inside.any()


def test_data_that_end_short_of_the_grid(domain):
    data = atlas(smooth, 2)
    with pytest.warns(UserWarning, match="columns lie beyond the end of 'data'"):
        ocean.regrid(domain, data.sel(lat=slice(60, -90)))
    with pytest.raises(hc.ArgumentError, match="no value of 'data' lies on the grid"):
        ocean.regrid(domain, data.sel(lat=slice(-84, -90)))


def test_profiles_and_records():
    levels = hc.Grid((8, 6, 2), 1, topology="bounded", faces={"z": [-200, -100, 0]})
    corners = rotated(np.linspace(0, 20, 9), np.linspace(0, 15, 7))
    domain = ocean.Domain(levels, corners=corners)
    lat, depth = np.arange(-89.0, 90, 4), xr.DataArray([0.0, 200], dims="depth")
    zonal = xr.DataArray(lat, {"lat": lat}) + depth.assign_coords(depth=depth)
    result = ocean.regrid(domain, xr.concat([zonal, 2 * zonal], "record"))
    assert result.dims == ("record", "z", "y", "x")
    assert abs(result[1] / 2 + result.z - result.latitude).max() < 0.02
    assert ocean.regrid(domain, zonal.isel(lat=0, drop=True)).dims == ("z",)
    # What lies on the points already keeps its bits, as a series too.
    assert ocean.regrid(domain, result).equals(result)
    series = ocean.Series(domain, result, times=[0, 1])
    assert (series(0).numpy() == result[0].values.T).all()


def test_data_from_other_points_are_refused(domain):
    own = ocean.regrid(domain, atlas(smooth, 2))
    moved = own.assign_coords(longitude=own.longitude + 7.5)
    nominal = xr.DataArray(
        own.values,
        {"lat": np.linspace(-77, 87, 30), "lon": 83.75 + 7.5 * np.arange(48)},
    )
    for use in ocean.regrid, lambda domain, data: domain.field().set(data):
        with pytest.raises(hc.ArgumentError, match="'longitude' does not lie on the"):
            use(domain, moved)
    with pytest.raises(hc.ArgumentError, match="'lat' does not lie on.*ocean.regrid"):
        domain.set(domain.field(), nominal)
    # As in MOM6's output, the true positions count, and the nominal ones do not.
    both = own.assign_coords(x=nominal.lon.values, y=nominal.lat.values)
    both.x.attrs["units"], both.y.attrs["units"] = "degrees_east", "degrees_north"
    assert ocean.regrid(domain, both).equals(own)
    regular = hc.Grid((48, 30), units=("degrees_east", "degrees_north"))
    with pytest.raises(hc.ArgumentError, match="only data on straight rows"):
        ocean.regrid(regular, own)


def test_a_domain_reads_its_own_output(domain, tmp_path):
    fields = {"c": domain.field(), "v": domain.field("cf")}
    for field in fields.values():
        domain.set(field, smooth)
    output = ocean.Output(tmp_path / "own.nc", fields, domain=domain)
    ocean.run(lambda n: None, fields, dt=1.0, steps=1, output=output, progress=False)
    with xr.open_dataset(tmp_path / "own.nc") as written:
        for name, field in fields.items():
            domain.set(again := domain.field(field.at), written[name].isel(time=-1))
            assert (again.numpy() == field.numpy()).all()


def test_a_sea_goes_on_across_the_fold():
    depth = np.zeros((48, 30))
    depth[8:14, 20:], depth[35:38, 28:], depth[44, 24:26] = 100, 100, 100
    kept = ocean.close_lakes(GRID, depth, corners=CORNERS)
    assert kept[35:38, 28:].all() and not kept[44].any()
    lake = [each[44, 24] for each in _centres()]
    assert ocean.close_lakes(GRID, depth, corners=CORNERS, keep=[lake])[44].any()


def test_a_thin_isthmus_along_the_fold_stays_closed():
    def relief(x, y):
        is_dam = away(x, y, (170, 0)) > 90
        is_dam &= away(x, y, (170, 0)) < 91.5
        return np.where(is_dam | (y < 60), 100.0, -1000.0)

    depth = ocean.bathymetry(GRID, atlas(relief, 0.5), corners=CORNERS).values
    assert depth[:, :24].any() != depth[:, 24:].any()


@needs_noaa
def test_noaas_relief_has_an_arctic_that_joins_the_atlantic():
    grid = hc.Grid((90, 50), 2, topology=RING[:2])
    corners = ocean.tripolar(grid)
    depth = ocean.bathymetry(grid, NOAA / "etopo60.cdf", corners=corners)
    assert 1500 < depth.where(depth.latitude > 86).min() and depth[25].any()
    assert "tripolar" in repr(ocean.Domain(grid, depth, corners=corners))


@needs_noaa
def test_the_arctic_example_takes_steps_and_draws(tmp_path):
    model = arctic.build((60, 36, 5))
    start = model.budgets()["heat"].content
    arctic.main(model, 4, tmp_path / "arctic.png")
    heat = model.budgets()["heat"]
    assert heat.content - heat.gained == pytest.approx(start, rel=1e-14)
    assert 1e-4 < np.abs(model.v.numpy()[:, -1]).max() < 1
    assert_follows_cf(tmp_path / "arctic.nc")
    assert (tmp_path / "arctic.png").stat().st_size > 10_000


@slow
def test_a_year_of_the_global_ocean_has_an_arctic():
    model = arctic.build()
    domain, start = model.domain, model.budgets()
    model.advance(730)
    for name, budget in model.budgets().items():
        kept = budget.content - budget.gained
        assert kept == pytest.approx(start[name].content, rel=1e-13), name

    def sverdrups(**line):
        section = ocean.Section(domain, **line)
        return ocean.transport(domain, section, model.u, model.v, model.eta) / 1e6

    bering, atlantic = sverdrups(y=66, x=(180, 200)), sverdrups(y=66, x=(260, 80))
    drake = sverdrups(x=-68, y=(-75, -50))
    print(f"Bering {bering:.2f}, Atlantic {atlantic:.2f}, Drake {drake:.0f} Sv")
    # What enters from the Pacific crosses the fold, and leaves for the Atlantic.
    assert 0.3 < bering < 3 and atlantic == pytest.approx(-bering, rel=0.2)
    assert 80 < drake < 200
    T, S = (field.to_xarray().isel(z=-1) for field in (model.T, model.S))
    polar = T.latitude > 85
    assert -1.9 <= T.where(polar).min() <= T.where(polar).max() < 0
    assert 29 < S.where(polar).mean() < 34


# A supergrid, with two cells for each of a model's 24 by 15.
SUPER = ocean.tripolar(GRID, np.r_[-79:65:25j, 65:90:7j][np.r_[:24, 25:32]])


def arcs(a, b):
    return 2 * RADIUS * np.arcsin(np.linalg.norm(a - b, axis=0) / 2)


def mom6_files():
    points = vectors(*SUPER)
    dx, dy = (
        arcs(points[:, 1:], points[:, :-1]),
        arcs(points[..., 1:], points[..., :-1]),
    )
    area = (dx[:, 1:] + dx[:, :-1]) * (dy[1:] + dy[:-1]) / 4
    variables = {
        "x": (("nyp", "nxp"), SUPER[0].T - 360, {"units": "degrees"}),
        "y": (("nyp", "nxp"), SUPER[1].T, {"units": "degrees"}),
        "dx": (("nyp", "nx"), dx.T),
        "dy": (("ny", "nxp"), dy.T),
        "area": (("ny", "nx"), area.T),
    }
    depth = two_islands(*(each[1::2, 1::2].T for each in SUPER), 15)
    return xr.Dataset(variables), xr.Dataset({"depth": (("ny", "nx"), depth - 1)})


def _metrics(domain):
    places = "cc", "fc", "cf", "ff"
    return [domain.spacing(a, at) for a in "xy" for at in places] + [domain.area()]


def metrics(domain):
    """dx and then dy at the points t, u, v and f; and the area."""
    return evaluate(_metrics, domain.surface, [*["cc", "fc", "cf", "ff"] * 2, "cc"])


def domain_of(file, **options):
    grid = hc.Grid(file.size, 2, topology=file.topology)
    return ocean.Domain(grid, file.depth, corners=file, **options)


def test_a_mom6_supergrid(tmp_path):
    hgrid, topog = mom6_files()
    # A strait that is narrower than the positions say.
    hgrid.dy[10:12, 6] = 500
    hgrid.to_netcdf(tmp_path / "ocean_hgrid.nc")
    file = ocean.read_mom6(tmp_path / "ocean_hgrid.nc", topog)
    assert (file.size, file.topology, file.z) == ((24, 15), RING[:2], None)
    assert (file.corners[1] == SUPER[1][::2, ::2]).all()
    assert {*file.depth.flat} == {0, 999}
    domain = domain_of(file)
    assert "tripolar" in repr(domain)
    dx_t, dx_u, _, _, _, dy_u, dy_v, _, area = metrics(domain)
    dx, dy = hgrid.dx.values.T, hgrid.dy.values.T
    assert dx_t[4, 13] == dx[8, 27] + dx[9, 27] and dx_u[0, 3] == dx[-1, 7] + dx[0, 7]
    assert dy_u[3, 5] == 1000 and dy_v[4, 15] == dy[9, 29] + dy[39, 29]
    assert area[2, 3] == pytest.approx(hgrid.area.values[6:8, 4:6].sum(), rel=1e-14)
    assert (domain.field().to_xarray().latitude == SUPER[1][1::2, 1::2].T).all()


def nemo_file(pivot="F", halo=False):
    """As NEMO writes it: from version 4.2 on, or before that with a `halo`."""
    shift = pivot == "T"
    rows, columns = 15 + halo, 24 + 2 * halo

    def points(di, dj, t=0, s=0):
        """In half cells from the centres. Beyond the fold lies its image."""
        i = 2 * (np.arange(columns) - halo) + 1 - shift + di + t
        j = 2 * np.arange(rows)[:, None] + 1 + shift + dj + s
        i, j = np.where(j > 30, 48 - i, i) % 48, 30 - abs(30 - j)
        return SUPER[0][i, j], SUPER[1][i, j]

    maps = {}
    for letter, offset in zip("tuvf", [(0, 0), (1, 0), (0, 1), (1, 1)], strict=True):
        x, maps["gphi" + letter] = points(*offset)
        maps["glam" + letter] = (x + 180) % 360 - 180
        for name, step in ("e1", np.array([1, 0])), ("e2", np.array([0, 1])):
            ends = (vectors(*points(*offset, *sign * step)) for sign in (-1, 1))
            maps[name + letter] = arcs(*ends)
    wet = two_islands(*points(0, 0), 20) > 0
    maps["bottom_level"], maps["top_level"] = 2 * wet, 1 * wet
    e3t = np.array([10.0, 30, 60])
    dataset = xr.Dataset({n: (("t", "y", "x"), x[None]) for n, x in maps.items()})
    dataset["e3t_1d"] = ("t", "z"), e3t[None]
    dataset["e3t_0"] = dataset.e3t_1d * xr.ones_like(dataset.e1t)
    dataset.e3t_0[:, 1, 4] = 12
    if halo:
        return dataset.assign(jperio=("t", [4 if shift else 6]), ln_sco=("t", [0]))
    return dataset.assign_attrs(
        Iperio=1, Jperio=0, NFold=1, NFtype=pivot, VertCoord="zps"
    )


@pytest.mark.parametrize("halo", [False, True])
def test_a_nemo_domain_cfg(halo, tmp_path):
    nemo_file(halo=halo).to_netcdf(tmp_path / "domain_cfg.nc")
    file, own = ocean.read_nemo(tmp_path / "domain_cfg.nc"), nemo_file().squeeze("t")
    assert (file.size, file.topology) == ((24, 15), RING[:2])
    assert file.z.tolist() == [-100, -40, -10, 0]
    assert file.depth[5, :6].tolist() == [0, 40, 40, 40, 22, 40]
    assert np.abs(file.corners[1] - SUPER[1][::2, ::2]).max() < 1e-9
    domain = domain_of(file)
    assert "tripolar" in repr(domain)
    names = [e + letter for e in ("e1", "e2") for letter in "tuvf"]
    for name, values in zip(names, metrics(domain), strict=False):
        # NEMO's faces are east and north of their cell, and a domain's west and south.
        values = np.roll(values, -(name[2] in "uf"), 0)[:, name[2] in "vf" :]
        np.testing.assert_allclose(values, own[name].T, 1e-12, 2, err_msg=name)


@pytest.mark.parametrize("halo", [False, True])
def test_nemos_t_pivot_is_refused_unless_it_is_closed(halo):
    file = ocean.read_nemo(nemo_file("T", halo))
    assert file.size == (24, 15)
    with pytest.raises(hc.ArgumentError, match="as with NEMO's T pivot"):
        domain_of(file)
    file.depth[:, -1] = 0
    assert "curvilinear" in repr(domain_of(file))


def test_nemos_flat_levels_need_no_thickness_for_each_cell():
    file = ocean.read_nemo(nemo_file().drop_vars("e3t_0").assign_attrs(VertCoord="zco"))
    assert file.depth[5, :6].tolist() == [0, 40, 40, 40, 40, 40]


def test_a_region_of_nemo_has_land_all_round():
    dataset = nemo_file().isel(x=slice(3, 9), y=slice(2, 7))
    file = ocean.read_nemo(dataset.assign_attrs(Iperio=0, NFold=0, VertCoord="sco"))
    assert (file.size, file.topology, file.z) == ((6, 5), ("bounded", "bounded"), None)
    assert np.count_nonzero(file.depth) == 12 and file.depth[1:-1, 1:-1].all()
    for own, wanted in zip(file.corners, SUPER, strict=True):
        assert np.abs((own - wanted[6:19:2, 4:15:2] + 180) % 360 - 180).max() < 0.9
    assert "curvilinear" in repr(domain_of(file))


def test_what_a_domain_cannot_carry_is_refused():
    nemo, (hgrid, topog) = nemo_file(), mom6_files()
    in_metres = hgrid.assign(x=hgrid.x.assign_attrs(units="m"))
    cases = [
        (ocean.read_nemo, nemo.drop_vars("e2f"), "domain_cfg has the variable 'e2f'"),
        (ocean.read_nemo, nemo.assign(top_level=2 * nemo.top_level), "ice shelves"),
        (ocean.read_nemo, nemo.assign_attrs(Jperio=1), "periodic along y"),
        (ocean.read_nemo, xr.concat([nemo, nemo], "t"), "after any one time"),
        (ocean.read_nemo, nemo.glamt, "a file's name or a Dataset"),
        (ocean.read_mom6, nemo, "supergrid has the variable 'x'"),
        (ocean.read_mom6, hgrid.isel(nxp=slice(1, None)), "an odd number of points"),
        (ocean.read_mom6, in_metres, "x is in m"),
        (
            lambda x: ocean.read_mom6(hgrid, x),
            topog.isel(nx=[0, 1]),
            r"needs \(24, 15\)",
        ),
        (lambda x: domain_of(x, radius=3e6), ocean.read_nemo(nemo), "its own radius"),
        (domain_of, ocean.read_nemo(nemo.assign(e1u=0 * nemo.e1u)), "above 0"),
        (lambda x: ocean.Domain(GRID, corners=x), ocean.read_nemo(nemo), "file has"),
    ]
    for read, source, message in cases:
        with pytest.raises(hc.ArgumentError, match=message):
            read(source)
