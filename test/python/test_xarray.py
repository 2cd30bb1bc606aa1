"""Fields to and from xarray, with files as people save them, and notebook displays."""

import sys

import netCDF4
import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean

LON, LAT, DEPTH = np.arange(-135.0, 180, 90), [15.0, 25, 35], [5.0, 20, 50]
# By (x, y, z), from longitude -180 and from the floor up.
VALUES = np.arange(36.0).reshape(4, 3, 3)


def sphere(device="cpu"):
    return hc.Grid(
        (4, 3, 3),
        1,
        topology=("periodic", "bounded", "bounded"),
        faces={
            "x": np.arange(-180, 181, 90),
            "y": [10, 20, 30, 40],
            "z": [-70, -30, -10, 0],
        },
        units=("degrees_east", "degrees_north", "m"),
        device=device,
    )


def atlas():
    """The same values as a climatology has them: by depth, latitude and longitude."""
    coords = {"depth": DEPTH, "lat": LAT, "lon": LON}
    return xr.DataArray(VALUES.T[::-1].copy(), coords, list(coords), "temp")


def test_staggered_coordinates_and_units(backend):
    u = ocean.Domain(sphere(backend.device)).field("fcc", units="m s-1")
    u.set(VALUES)
    array = u.to_xarray("u")
    assert (array.name, array.dims, array.units) == ("u", ("z", "y", "x_face"), "m s-1")
    assert array.x_face.values.tolist() == [-180, -90, 0, 90]
    assert array.z.values.tolist() == [-50, -20, -5]
    assert (array.x_face.units, array.z.units) == ("degrees_east", "m")
    assert array.sel(x_face=0, y=25, z=-5) == VALUES[2, 1, 2]


@pytest.mark.parametrize(
    "at, axes", [("cfc", "xyz"), ("fc", "zx"), ("f", "y"), ("", "")]
)
def test_round_trip(backend, rng, at, axes):
    grid = sphere(backend.device)
    first, second = grid.field(at, axes), grid.field(at, axes)
    first.set(rng.normal(size=first.shape))
    second.set(first.to_xarray().T)
    np.testing.assert_array_equal(second.numpy(), first.numpy())


def test_a_field_without_a_grid():
    field = hc.Field(np.zeros((3, 3, 4)), axes="zyx")
    field.set(atlas().sortby("lat", ascending=False))
    np.testing.assert_array_equal(field.numpy(), VALUES.T)
    assert field.to_xarray().x.values.tolist() == [0, 1, 2, 3]


def relabel(array, old, new, values, **attrs):
    return array.rename({old: new}).assign_coords({new: (new, values, attrs)})


SAVED = {
    "as it is": lambda a: a,
    "another order": lambda a: a.transpose("lat", "lon", "depth"),
    "north to south": lambda a: a.isel(lat=slice(None, None, -1)),
    "descending z": lambda a: relabel(a, "depth", "z", -np.array(DEPTH)),
    "z that is depth": lambda a: relabel(a, "depth", "Z", DEPTH),
    "negative depth": lambda a: a.assign_coords(depth=-a.depth),
    "centimetres down": lambda a: relabel(
        a, "depth", "st_ocean", [500, 2000, 5000], positive="down", units="centimeters"
    ),
    "named by units": lambda a: relabel(a, "lat", "row", LAT, units="degree_N"),
    "from 0 to 360": lambda a: a.assign_coords(lon=a.lon % 360).sortby("lon"),
    "float32": lambda a: a.astype("f4").assign_coords(lat=a.lat.astype("f4") + 1e-5),
    "one time": lambda a: a.expand_dims(time=[np.datetime64("2020-01-01", "ns")]),
    "coordinates beside the dimensions": lambda a: (
        a.roll(lon=1, roll_coords=True)
        .sortby("lat", ascending=False)
        .swap_dims(lon="x", lat="y", depth="z")
    ),
    "no horizontal coordinates": lambda a: a.drop_vars(["lon", "lat"]),
}


@pytest.mark.parametrize("change", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(tmp_path, change):
    change(atlas()).to_netcdf(tmp_path / "in.nc")
    field = sphere().field()
    with xr.open_dataarray(tmp_path / "in.nc") as array:
        field.set(array)
    np.testing.assert_array_equal(field.numpy(), VALUES)


def test_a_profile_is_broadcast():
    field = sphere().field()
    cast = atlas().isel(lon=0, lat=[0]).swap_dims(lat="station")
    field.set(cast)
    np.testing.assert_array_equal(field.numpy()[3, 2], VALUES[0, 0])
    field.set(0)
    field.set(atlas().isel(lon=0, lat=0))
    np.testing.assert_array_equal(field.numpy()[3, 2], VALUES[0, 0])


def test_a_function_may_return_a_data_array():
    field = sphere().field()
    field.set(lambda x, y, z: atlas().sel(lat=y.ravel()).transpose("lon", "depth", ...))
    np.testing.assert_array_equal(field.numpy(), VALUES)


def test_levels_that_fit_either_way_up_must_say_which():
    column = hc.Grid((1, 1, 2), extent=100).field(axes="z")
    profile = xr.DataArray([20.0, 4], {"lev": [25, 75]})
    with pytest.raises(hc.ArgumentError, match="'lev' .*heights and as depths"):
        column.set(profile)
    column.set(profile.rename(lev="z"))
    assert column.numpy().tolist() == [20, 4]
    profile.lev.attrs["positive"] = "down"
    column.set(profile)
    assert column.numpy().tolist() == [4, 20]


def test_latitudes_beside_a_cartesian_grid_are_ignored():
    row = hc.Grid((1, 2)).field(axes="y")
    row.set(xr.DataArray([1.0, 2], {"lat": ("y", [45.0, 45.1])}, "y"))
    assert row.numpy().tolist() == [1, 2]


REFUSED = {
    "'time' of 2 points.*isel": lambda a: a.expand_dims(time=2),
    "'dim_0' of 4 points.*rename": lambda a: xr.DataArray(VALUES),
    "'lat' has 2 points.*3 centres along y": lambda a: a.isel(lat=[0, 1]),
    r"'lat' \(20 to 40\).*\(15 to 35": lambda a: a.assign_coords(lat=a.lat + 5),
    "'depth' .*upward to the surface at 0": lambda a: a.assign_coords(depth=[1, 2, 3]),
    "'depth' has no coordinate.*which way is up": lambda a: a.drop_vars("depth"),
    "'lat' holds .*not positions": lambda a: a.assign_coords(lat=list("abc")),
    r"one variable of a Dataset: \['temp'\]": lambda a: a.to_dataset(),
    "in Kelvin, but the field is in degC": lambda a: a.assign_attrs(units="Kelvin"),
    "1 values are missing.*x = -135, y = 15, z = -20": lambda a: a.where(a != 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    field = sphere().field()
    field.attrs["units"] = "degC"
    with pytest.raises(hc.ArgumentError, match=message):
        field.set(REFUSED[message](atlas()))
    assert not field.numpy().any()


def test_a_domain_compares_units_too():
    domain = ocean.Domain(sphere())
    with pytest.raises(hc.ArgumentError, match="in K, but the field is in degC"):
        domain.set(domain.field(units="degC"), atlas().assign_attrs(units="K"))
    with pytest.raises(hc.ArgumentError, match="in km, but the field is in m"):
        ocean.Domain(sphere(), atlas().isel(depth=0).assign_attrs(units="km"))


@pytest.mark.parametrize("decoded", [True, False])
@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "f4", "_FillValue": -1e20},
        {"dtype": "i2", "_FillValue": -999, "scale_factor": 0.5, "add_offset": 10.0},
    ],
    ids=["float32", "packed"],
)
def test_missing_values_over_land(backend, tmp_path, encoding, decoded):
    floor = xr.DataArray(np.full((3, 4), 70.0), {"lat": LAT, "lon": LON})
    floor[0, 1], floor[2, 3] = np.nan, 25
    data = xr.Dataset({"temp": atlas().where(atlas().depth < floor), "floor": floor})
    data.to_netcdf(tmp_path / "in.nc", encoding=dict.fromkeys(data, encoding))
    expected = VALUES.copy()
    expected[1, 0], expected[3, 2, 0] = 0, 0

    with xr.open_dataset(tmp_path / "in.nc", mask_and_scale=decoded) as data:
        domain = ocean.Domain(sphere(backend.device), data.floor)
        T = domain.field()
        domain.set(T, data.temp)
        np.testing.assert_array_equal(T.numpy(), expected)
        with pytest.raises(hc.ArgumentError, match="4 values are missing.*Domain.set"):
            T.set(data.temp)
        with pytest.raises(hc.ArgumentError, match="3 values.*x = 45.*has water"):
            domain.set(T, data.temp.where((data.lon != 45) | (data.lat != 25)))
    np.testing.assert_array_equal(T.numpy(), expected)


def test_velocities_may_be_missing_on_the_coast():
    domain = ocean.Domain(hc.Grid((4, 1), 1, topology="bounded"), [[1], [1], [0], [1]])
    u = domain.field("fc")
    domain.set(u, np.ma.masked_equal([[9], [5], [9], [9], [9]], 9))
    assert u.numpy()[:, 0].tolist() == [0, 5, 0, 0, 0]


@pytest.mark.parametrize(
    "form",
    [lambda v: v, lambda v: v[...], lambda v: list(v[...]), lambda v: lambda x, y: v],
    ids=["variable", "masked array", "rows", "function"],
)
def test_a_netcdf4_variable_keeps_its_mask(tmp_path, form):
    grid = hc.Grid((2, 2), 1)
    with netCDF4.Dataset(tmp_path / "in.nc", "w") as file:
        file.createDimension("n", 2)
        variable = file.createVariable("depth", "f4", ("n", "n"))
        variable[1] = [30, 40]
        domain = ocean.Domain(grid, form(variable))
        field = domain.field()
        assert domain.land(field).tolist() == [[True, True], [False, False]]
        domain.set(field, form(variable))
        with pytest.raises(hc.ArgumentError, match="masked values.*Domain.set"):
            field.set(form(variable))
        with pytest.raises(hc.ArgumentError, match="Variable.*heeds its mask"):
            hc.Field(variable)
    assert field.numpy().tolist() == [[0, 0], [30, 40]]


def test_attributes_copied_from_a_packed_file_scale_nothing(tmp_path):
    field = hc.Grid(1).field()
    field.set(5)
    field.attrs.update(scale_factor=0.01, add_offset=20.0, units="degC")
    field.set(field.to_xarray())
    ocean.Output(tmp_path / "out.nc", {"T": field}).write(0)
    written = xr.load_dataset(tmp_path / "out.nc")["T"]
    assert (written.item(), written.units) == (5, "degC")


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ModuleNotFoundError, match=r"xarray.*halocline\[ocean\]"):
        sphere().field().to_xarray()


def test_displays(backend):
    domain = ocean.Domain(sphere(backend.device), lambda x, y: 30.0 * (x > -90))
    assert "4 x 3 x 3 cells, 25% land, down to 30 m" in repr(domain)
    assert "-70 to 0 m</td><td>10 to 40" in domain.grid._repr_html_()

    field = domain.field("cfc", long_name="<b>é", units="K")
    field.set(lambda x, y, z: np.where(x + y + z == -175, np.nan, y))
    page = field._repr_html_()
    assert "&lt;b&gt;é in K" in page and "from 10 to 40, 1 not finite" in page
    assert "<td>y</td><td>4</td><td>faces</td>" in page

    report = hc.stencil(ocean.integral).lower(domain).report()
    assert repr(report) == report and "\n  kernels: " in report
