"""Input means what its file says: its missing values, units and coordinates."""

import os
import sys
import warnings

import netCDF4
import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PACKED = {"scale_factor": np.float32(0.5), "add_offset": np.float32(10)}
OFFSET = {"add_offset": np.float32(100)}

# A type, the attributes, and a stored number that they mark. 20 and 40 are good.
MISSING = {
    "double 1e20": ("f4", {"missing_value": 1e20}, 1e20),
    "double -99.9": ("f4", {"missing_value": -99.9}, -99.9),
    "text": ("f4", {"missing_value": "-999"}, -999),
    "text as C writes it": ("f4", {"missing_value": "1.e20f"}, 1e20),
    "text for integers": ("i2", {"missing_value": "-999"}, -999),
    "text for packed": ("i2", {"missing_value": "-999"} | PACKED, -999),
    "float for doubles": ("f8", {"missing_value": np.float32(-99.9)}, -99.9),
    "several": ("f4", {"missing_value": [1e20, -99.9]}, -99.9),
    "beside a fill": ("f4", {"_FillValue": -1, "missing_value": 1e20}, 1e20),
    "a fill of NaN": ("f4", {"_FillValue": np.nan}, np.nan),
    "valid_min": ("f4", {"valid_min": np.float32(0)}, -5),
    "double valid_max": ("f4", {"valid_max": 99.9}, 1e10),
    "valid_range": ("i4", {"valid_range": np.int32([20, 40])}, 41),
    "packed range": ("i2", {"valid_range": np.int16([20, 40])} | PACKED, 19),
    "unpacked range": ("i2", {"valid_range": [100.5, 130.5]} | PACKED | OFFSET, -9),
    "default packed i4": ("i4", {"scale_factor": np.float32(0.75)}, -2147483647),
    "default i2": ("i2", {}, -32767),
    "default packed": ("i2", PACKED, -32767),
    "default u2": ("u2", {}, 65535),
    "default i4": ("i4", {}, -2147483647),
    "default i8": ("i8", {}, -9223372036854775806),
    "default of packed floats": ("f4", PACKED, 9.969209968386869e36),
    "unsigned": ("i1", {"_Unsigned": "true", "valid_max": np.int8(-56)}, -2),
}
READERS = {
    "xarray": lambda path: xr.load_dataset(path),
    "xarray, undecoded": lambda path: xr.load_dataset(path, mask_and_scale=False),
    "netCDF4": netCDF4.Dataset,
}


def write(path, dtype, attrs, stored):
    attrs = dict(attrs)
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", len(stored))
        file.createDimension("y", 1)
        fill = attrs.pop("_FillValue", None)
        variable = file.createVariable("v", dtype, ("x", "y"), fill_value=fill)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[:] = np.array(stored, dtype)[:, None]


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("case", MISSING)
def test_a_missing_depth_is_land(tmp_path, case, reader):
    dtype, attrs, marker = MISSING[case]
    write(tmp_path / "in.nc", dtype, attrs, [20, marker, 40])
    good = np.array([20, 40]) * attrs.get("scale_factor", 1) + attrs.get(
        "add_offset", 0
    )
    grid = hc.Grid((3, 1), 1)
    with READERS[reader](tmp_path / "in.nc") as file:
        domain = ocean.Domain(grid, file["v"])
        domain.set(field := domain.field(), file["v"])
        with pytest.raises(
            hc.ArgumentError, match="1 values are missing|masked values"
        ):
            field.set(file["v"])
    assert domain.land(field)[:, 0].tolist() == [False, True, False]
    assert field.numpy()[:, 0].tolist() == [good[0], 0, good[1]]


def test_a_range_that_arithmetic_has_outdated_masks_nothing(tmp_path):
    write(tmp_path / "in.nc", "f8", {"valid_min": 270.0}, [280, 290])
    field, kelvin = hc.Grid((2, 1)).field(), xr.load_dataset(tmp_path / "in.nc").v
    computed = (kelvin - 15).assign_attrs(kelvin.attrs)
    kelvin -= 273
    for array, expected in [(computed, [265, 275]), (kelvin, [7, 17])]:
        with pytest.warns(UserWarning, match="outside valid_min = 270.*read as data"):
            field.set(array)
        assert field.numpy()[:, 0].tolist() == expected


@pytest.mark.parametrize("unlimited", [[], ["x"]])
@pytest.mark.parametrize("form", ["CLASSIC", "64BIT", "64BIT_DATA"])
def test_a_file_that_is_cut_short_is_named(tmp_path, form, unlimited):
    path, field = tmp_path / "in.nc", hc.Grid(3).field()
    array = xr.DataArray([1.0, 2, 3], {"x": [0.5, 1.5, 2.5]}, name="v")
    options = dict(format=f"NETCDF3_{form}", engine="netcdf4", unlimited_dims=unlimited)
    array.to_netcdf(path, **options)
    field.set(xr.load_dataarray(path))
    os.truncate(path, path.stat().st_size - 1)
    with netCDF4.Dataset(path) as file:
        for source in (file["v"], -xr.load_dataarray(path)):
            with pytest.warns(UserWarning, match="in.nc is cut short"):
                field.set(source)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("dtype, value", [("i1", -127), ("u1", 255)])
def test_bytes_have_no_default_fill(tmp_path, dtype, value, reader):
    write(tmp_path / "in.nc", dtype, {}, [0, value])
    with READERS[reader](tmp_path / "in.nc") as file:
        (field := hc.Grid((2, 1)).field()).set(file["v"])
    assert field.numpy()[:, 0].tolist() == [0, value]


def stored_row(path, values, **attrs):
    xr.DataArray(np.float32(values), {"x": [0.5, 1.5]}, attrs=attrs).to_netcdf(path)
    return xr.load_dataarray(path)


def test_markers_in_an_elevation_that_is_negated(tmp_path):
    grid = hc.Grid((2, 1), 1)
    domain = ocean.Domain(grid, -stored_row(tmp_path / "a.nc", [-5, 9.96921e36]))
    assert domain.land(domain.field())[:, 0].tolist() == [False, True]
    with pytest.warns(UserWarning, match="1 values are as large as 1e.34"):
        ocean.Domain(grid, -stored_row(tmp_path / "b.nc", [-5, -1e34]))


def test_units_that_arithmetic_may_have_outdated_are_flagged(tmp_path):
    field, pressure = hc.Grid(2).field(), stored_row(tmp_path / "a", [1, 2], units="MB")
    field.attrs["units"] = "Pa"
    with pytest.raises(hc.ArgumentError, match="in MB, but the field is in Pa"):
        field.set(pressure[::-1])
    with pytest.warns(UserWarning, match="in MB, but the field is in Pa"):
        field.set((pressure * 100).assign_attrs(pressure.attrs))
    assert field.numpy().tolist() == [100, 200]
    field.attrs["units"] = "degC"
    with pytest.raises(hc.ArgumentError, match="in kelvins"):
        field.set(stored_row(tmp_path / "b", [1, 2], units="kelvins").fillna(0))


def test_a_field_in_other_units_is_flagged():
    domain = ocean.Domain(hc.Grid((1, 1), 1))
    with pytest.warns(UserWarning, match="in degC is set from one in K"):
        domain.field(units="degC").set(domain.field(units="K"))


def test_integers_from_no_file_have_no_default_fill():
    field = hc.Grid(2).field(dtype="int32")
    field.set(xr.DataArray(np.uint8([255, 1]), dims="x"))
    assert field.numpy().tolist() == [255, 1]


def test_a_marker_that_is_no_number_is_named():
    with pytest.warns(UserWarning, match="missing_value is 'none'"):
        hc.Grid(1).field().set(xr.DataArray(1.0, attrs={"missing_value": "none"}))


@pytest.mark.parametrize("packing", [PACKED, {}], ids=["undecoded", "decoded"])
def test_attributes_of_a_packed_source_mask_no_output(tmp_path, packing):
    field = hc.Grid(3).field()
    field.set([-5, 0, 500])
    field.attrs.update(packing, valid_min=np.int16(1), valid_max=np.int16(100))
    field.attrs.update(_FillValue=np.int16(0), missing_value=np.int16(-5), units="m")
    assert field.to_xarray().attrs == {"units": "m"}
    ocean.Output(tmp_path / "out.nc", {"h": field}).write(0)
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert file["h"].ncattrs() == ["units"]
        assert file["h"][0].tolist() == [-5, 0, 500]


def test_a_copied_fill_value_leaves_land_masked(tmp_path):
    domain = ocean.Domain(hc.Grid((2, 1), 1), [[0], [1]])
    field = domain.field(_FillValue=np.float32(1e20), valid_max=5.0)
    ocean.Output(tmp_path / "out.nc", {"h": field}, domain=domain).write(0)
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert (file["h"][0, 0].tolist(), file["h"].valid_max) == ([None, 0], 5)


def outcome(given, wanted):
    field = hc.Grid(1).field()
    field.attrs["units"] = wanted
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            field.set(xr.DataArray(3.0, attrs={"units": given}))
        except hc.ArgumentError as error:
            assert f"in {given}, but the field is in {wanted}" in str(error)
            return "refused"
    assert field.numpy() == 3
    return "warned" if caught else "taken"


UNITS = {
    ("degC", "refused"): "degrees Kelvin|kelvins|DEG K|deg_K|°K|degrees F|F|m",
    ("degC", "taken"): "DEG C|Deg C|degrees Celsius|degree_Celsius|°C|C|celsius |",
    ("K", "refused"): "DEG C|degrees_celsius|mK|oC|degree Celcius",
    ("m", "taken"): "METERS|metre|M",
    ("m", "refused"): "ft|fathoms|KM|mm",
    ("m s-1", "taken"): "M/S|m s**-1|meters per second|ms-1",
    ("m s-1", "refused"): "knots|centimeter/s|km/h|cm s**-1",
    ("1e-3", "taken"): "PPT|psu|PSS-78|g/kg|G/KG|GR/KG|0.001",
    ("psu", "warned"): "1|kg/kg",
    ("1", "refused"): "percent",
    ("Pa", "refused"): "MB|dbar|hPa|HPA|dyne/centimeter^2|dyn/cm2",
    ("hPa", "taken"): "MBAR|HPA|millibars",
    ("W m-2", "taken"): "W/M2|W/m^2|watt/m2",
    ("K s-1", "taken"): "degC/s|deg C s-1",
    ("m3 s-1", "warned"): "Sv|FRACTION OF SKY COVER|days since 2000-01-01",
    ("widgets", "taken"): "WIDGETS",
}


@pytest.mark.parametrize("wanted, expected", UNITS)
def test_units_as_files_spell_them(wanted, expected, capfd):
    spellings = UNITS[wanted, expected].split("|")
    found = {given: outcome(given, wanted) for given in spellings}
    assert found == dict.fromkeys(spellings, expected)
    assert capfd.readouterr().err == ""


def test_units_without_the_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "cf_units", None)
    assert outcome("kelvins", "degC") == outcome("cm/s", "m s-1") == "refused"
    assert outcome("DEG C", "degC") == outcome("W m-2", "W m-2") == "taken"
    field = hc.Grid(2, extent=2000).field()
    field.attrs["units"] = "Pa"
    x = ("x", [1.5, 0.5], {"units": "km"})
    with pytest.warns(UserWarning, match="in dbar, .* install cf-units"):
        field.set(xr.DataArray([1, 2], {"x": x}, "x", attrs={"units": "dbar"}))
    assert field.numpy().tolist() == [2, 1]


def test_a_netcdf4_variables_units_are_compared(tmp_path):
    write(tmp_path / "in.nc", "f4", {"units": "kelvins"}, [280])
    domain = ocean.Domain(hc.Grid((1, 1), 1))
    with netCDF4.Dataset(tmp_path / "in.nc") as file:
        with pytest.raises(hc.ArgumentError, match="in kelvins, but the field"):
            domain.set(domain.field(units="degC"), file["v"])


@pytest.mark.parametrize(
    "dtype, cell, shift, fits",
    [
        ("f8", 2, 1, False),
        ("f4", 2, 1, False),
        ("f8", 1, 0.5, False),
        ("f8", 2, 0.1, False),
        ("f8", 2, 0.01, True),
        ("f4", 2.1, 0, True),
    ],
)
def test_large_coordinates_are_held_to_the_cell(dtype, cell, shift, fits):
    grid = hc.Grid((1, 4), faces={"y": 6.6e6 + cell * np.arange(5)})
    y = (grid.coordinates("y") + shift).astype(dtype)
    field, array = grid.field(), xr.DataArray([1, 2, 3, 4], {"y": y})
    if fits:
        field.set(array)
        field.set(array.assign_coords(y=y.astype("f8")))
    else:
        with pytest.raises(hc.ArgumentError, match=r"'y' \(660000.* does not lie"):
            field.set(array)
    assert field.numpy().any() == fits


VALUES = np.arange(6.0).reshape(3, 2)
LON, LAT = np.meshgrid([-10.0, 0, 10], [45.0, 55], indexing="ij")


def sphere():
    faces = {"x": [-15, -5, 5, 15], "y": [40, 50, 60]}
    return hc.Grid((3, 2), faces=faces, units=("degrees_east", "degrees_north")).field()


def curvilinear(lon=LON, lat=LAT):
    coords = {"nav_lon": (("x", "y"), lon), "nav_lat": (("x", "y"), lat)}
    return xr.DataArray(VALUES, coords, ("x", "y"))


def test_coordinates_of_two_dimensions_are_used():
    holed = np.where(VALUES == 0, np.nan, LAT)
    (field := sphere()).set(curvilinear(LON % 360, holed)[::-1, ::-1].T)
    np.testing.assert_array_equal(field.numpy(), VALUES)


@pytest.mark.parametrize(
    "array",
    [
        curvilinear(lat=LAT - 30),
        curvilinear(lat=LAT - 3 * (LON > 0)),
        curvilinear(lat=LAT - 30).assign_coords(y=[45, 55]),
        curvilinear().assign_coords(nav_lat=("x", [45, 50, 55])),
    ],
    ids=["elsewhere", "curved", "beside one that fits", "along the other axis"],
)
def test_any_coordinate_that_contradicts_the_grid_is_refused(array):
    with pytest.raises(hc.ArgumentError, match="'nav_lat' .* does not lie"):
        sphere().set(array)


@pytest.mark.parametrize("axis", "xz")
def test_a_length_beside_a_bare_dimension_is_used(axis):
    field = hc.Grid((2, 1, 2), extent=1.2192).field(axes=axis)
    feet = (axis, [3.0, 1], {"units": "ft"})
    array = xr.DataArray([7, 8], {f"{axis}c": feet, f"{axis}_i": (axis, [1, 2])}, axis)
    field.set(array)
    assert field.numpy().tolist() == [8, 7]
    with pytest.raises(hc.ArgumentError, match=f"'{axis}c' .* does not lie"):
        field.set(array.assign_coords({f"{axis}c": (axis, [5.0, 6])}))


def test_angles_in_other_units_are_converted():
    lon = "i", np.radians([-10, 0, 10]), {"units": "radians", "axis": "X"}
    lat = "j", [-55, -45], {"units": "degrees_south"}
    (field := sphere()).set(xr.DataArray(VALUES, {"i": lon, "j": lat}, ("i", "j")))
    np.testing.assert_array_equal(field.numpy(), VALUES[:, ::-1])
    field.set(xr.DataArray([1, 2, 3], [("lon", [350, 0, 10], {"units": "degrees"})]))
    assert field.numpy()[:, 0].tolist() == [1, 2, 3]


def test_the_floors_depth_beside_the_data_is_no_level():
    field = hc.Grid((2, 1, 2)).field(axes="xz")
    coords = {"z": [0.5, 1.5], "Depth": ("x", [70.0, 80]), "lev": ("z", [2.0, 1])}
    field.set(xr.DataArray(np.eye(2), coords, ("x", "z")))
    np.testing.assert_array_equal(field.numpy(), np.eye(2))


def test_coordinates_that_cannot_be_used_are_flagged():
    row = hc.Grid((1, 2)).field(axes="y")
    for field, array, message in [
        (sphere(), xr.DataArray(1, {"lat": -60}), "from lat = -60, outside"),
        (row, xr.DataArray([1, 2], {"lat": ("y", [9, 8])}, "y"), "'lat' falls along"),
        (
            row,
            xr.DataArray([1, 2], {"lat": [0.5, 1.5]}),
            "in degrees, but the grid's y",
        ),
    ]:
        with pytest.warns(UserWarning, match=message):
            field.set(array)
        assert field.numpy().all()


@pytest.mark.parametrize("name", ["northing", "yy", "offshore"])
def test_a_coordinate_of_any_name_orders_a_bare_dimension(name):
    field = hc.Grid((1, 2), faces={"y": 6.6e6 + np.arange(0, 6, 2)}).field(axes="y")
    field.set(xr.DataArray([7, 8], {name: ("y", [6600003.0, 6600001])}, "y"))
    assert field.numpy().tolist() == [8, 7]


def test_a_bare_dimension_is_not_taken_by_index_in_silence():
    field = hc.Grid((1, 2, 2)).field(axes="yz")
    with pytest.raises(hc.ArgumentError, match="'northing' .* does not lie"):
        field.set(xr.DataArray([7, 8], {"northing": ("y", [1.0, 2])}, "y"))
    with pytest.warns(UserWarning, match="by index, since 'pressure' along it"):
        field.set(xr.DataArray([7, 8], {"pressure": ("z", [5.0, 20])}, "z"))


@pytest.mark.parametrize("at", ["cc", "ff"])
def test_the_coordinates_of_staggered_neighbours_are_only_flagged(at):
    dims, shift = ("nlon", "nlat"), 5 * (at == "ff")
    both = {"ULONG": LON + 5, "ULAT": LAT + 5, "TLONG": LON, "TLAT": LAT}
    coords = {name: (dims, values - 2 * shift) for name, values in both.items()}
    faces = {"x": np.array([-15, -5, 5, 15]), "y": np.array([40, 50, 60])}
    field = hc.Grid((3, 2), faces=faces, units=sphere().grid.units).field(at)
    array = xr.DataArray(VALUES, coords, dims)[:, ::-1]
    with pytest.warns(UserWarning, match=f"'{'T' if shift else 'U'}L.* half a cell"):
        field.set(array)
    np.testing.assert_array_equal(field.numpy(), VALUES)
    with pytest.raises(hc.ArgumentError, match="does not lie"):
        field.set(array.drop_vars("ULAT" if shift else "TLAT"))
