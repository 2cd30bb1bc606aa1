"""A parent's data reach an open side, or are refused with the cause."""

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support.oceans import DEGREES

xr = pytest.importorskip("xarray")
DAY = 86400.0


@pytest.fixture(scope="module")
def domain():
    faces = {"x": np.linspace(10, 20, 11), "y": np.linspace(0, 8, 9)}
    faces["z"] = [-400, -200, -100, 0]
    units = (*DEGREES[:2], "m")
    return ocean.Domain(
        hc.Grid((10, 8, 3), 1, topology="bounded", faces=faces, units=units)
    )


@pytest.fixture
def parent():
    coords = {"time": np.array(["2000-01-01", "2000-01-03"], "M8[ns]")}
    coords |= {"depth": [50.0, 150, 300], "lat": np.arange(-3.0, 12, 2)}
    coords |= {"lon": np.arange(5.0, 26, 2)}
    ones = xr.DataArray(np.ones([len(x) for x in coords.values()]), coords)
    values = {"eta": 0.1 * ones.isel(depth=0, drop=True), "u": 0.2 * ones}
    values |= {"v": 0.3 * ones, "T": ones * ones.lon, "S": 35 * ones}
    return xr.Dataset(values)


def bound(domain, *arguments, **options):
    boundary = ocean.OpenBoundary("west", *arguments, **options)
    return ocean.Model(domain, 600, boundaries=boundary).boundaries[0]


def test_a_file_gives_what_is_not_given_beside_it(domain, parent, tmp_path):
    parent.to_netcdf(tmp_path / "parent.nc")
    part = bound(domain, tmp_path / "parent.nc", v=0)
    assert part.v == 0 and part.T.times.tolist() == [0, 2 * DAY]
    assert part.T(DAY).numpy()[:3, 0, 0] == pytest.approx([10.5, 11.5, 12.5])
    assert part.u(DAY).numpy()[1] == pytest.approx(0.2)


def test_none_stands_for_no_sponge_and_no_tides(domain):
    part = bound(domain, sponge=None, tides=None)
    assert (part.sponge, part.tides) == (0, ())


def test_a_list_for_as_many_tracers_as_levels_is_not_taken_for_a_profile(domain):
    boundary = ocean.OpenBoundary("west", passive=[1, 2, 3])
    with pytest.raises(hc.ArgumentError, match="passive of .* give a dict"):
        ocean.Model(domain, 600, tracers=3, boundaries=boundary)


def test_data_need_only_cover_the_side_and_its_sponge(domain, parent):
    strip = parent.sel(lon=slice(9, 13))
    assert bound(domain, strip).S(0).numpy()[0] == pytest.approx(35)
    with pytest.raises(hc.ArgumentError, match="do not cover the west side"):
        bound(domain, strip, sponge=7)


def test_below_the_parents_floor_the_water_is_still_and_like_the_nearest(
    domain, parent
):
    shallow = parent.where(parent.depth < 200).assign(eta=parent.eta)
    part = bound(domain, shallow)
    assert part.u(0).numpy()[1, 0].tolist() == [0, 0.2, 0.2]
    assert part.S(0).numpy()[0, 0] == pytest.approx(35)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.sel(lon=slice(14, None)), "eta of .* do not cover the west side"),
        (lambda x: x.sel(lat=slice(None, 4)), "cover the west side: .* y = 4.5"),
        (lambda x: x.assign_coords(depth=[5, 10, 20]), "levels do not cover the west"),
        (lambda x: x.drop_vars("S"), "S of OpenBoundary: variable is one of"),
        (lambda x: x.assign(T=x["T"].assign_attrs(units="K")), "T of .* are in K"),
        (lambda x: x.assign(u=x.u.assign_attrs(units="cm/s")), "u of .* are in cm/s"),
        (lambda x: x.assign(S=x.S.where(x.lat > 4)), "S of .* water of the west side"),
        (lambda x: x.assign(S=x.S.where(x.depth != 150)), "missing, .* z = -150"),
        (
            lambda x: x.assign(v=x.v.where(x.time == x.time[0])),
            "v of OpenBoundary: record 1 .* values are missing",
        ),
    ],
)
def test_data_that_leave_a_side_bare_are_refused(domain, parent, spoil, message):
    with pytest.raises(hc.ArgumentError, match=message):
        bound(domain, spoil(parent))


def test_fill_takes_the_nearest_water_but_does_not_stretch_the_data(domain, parent):
    part = bound(domain, parent.where(parent.lat > 4), fill=True)
    assert part.S(0).numpy()[0] == pytest.approx(35)
    assert part.u(0).numpy()[1, [0, -1], 0].tolist() == [0, 0.2]
    with pytest.raises(hc.ArgumentError, match="do not cover the west side"):
        bound(domain, parent.sel(lon=slice(14, None)), fill=True)


def test_a_time_outside_the_parents_is_refused_before_the_step(domain, parent):
    boundary = ocean.OpenBoundary("west", parent)
    model = ocean.Model(domain, 600, start="2000-02-01", boundaries=boundary)
    with pytest.raises(hc.ArgumentError, match="eta of OpenBoundary: the time .* out"):
        model.advance()
    assert model.steps == 0


def test_a_tides_phase_is_interpolated_the_short_way_round(domain, parent, tmp_path):
    phase = (parent.eta[0] * 0 + 5 * (parent.lon - 12)) % 360
    (atlas := phase.to_dataset(name="phase")).to_netcdf(tmp_path / "atlas.nc")
    for given in phase, atlas, tmp_path / "atlas.nc":
        tide = bound(domain, tides=ocean.Tide("M2", parent.eta[0], given)).tides[0]
        assert tide.phase.numpy()[:3, 0] == pytest.approx([-7.5, -2.5, 2.5], abs=0.01)
    assert tide.period == pytest.approx(44714.16, abs=0.01)
    radians = ocean.Tide("M2", 1, phase.assign_attrs(units="radian"))
    with pytest.raises(hc.ArgumentError, match="phase of Tide: the data are in radian"):
        bound(domain, tides=radians)
    with pytest.raises(hc.ArgumentError, match="amplitude of Tide: .* have records"):
        bound(domain, tides=ocean.Tide("M2", parent.eta))
