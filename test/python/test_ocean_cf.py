"""What other programs make of an output: the CF checker, xarray, xgcm and `Series`."""

import numpy as np
import pytest
import xarray as xr
import xgcm

import halocline as hc
from halocline import ocean
from support.cf import assert_follows_cf

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DAY, SIZE = 86400, (12, 8, 3)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def globe(kind, rng):
    """Random fields over a rough floor, with partial cells and uneven rows."""
    faces = {"x": np.linspace(0, 360, 13), "y": 70 * np.sin(np.linspace(-1, 1.5, 9))}
    grid = hc.Grid(
        SIZE,
        1,
        topology=("periodic", "bounded", "bounded"),
        faces=faces | {"z": [-900, -400, -100, 0]},
        units=("degrees_east", "degrees_north", "m"),
    )
    depth = rng.uniform(-200, 900, SIZE[:2]).clip(0)
    depth[[0, 5, 6, 11], -3:] = 0
    corners = ocean.tripolar(grid, cap=45) if kind == "tripolar" else None
    domain = ocean.Domain(grid, depth, partial_cells=True, corners=corners)
    places = {"T": "ccc", "u": "fcc", "v": "cfc", "w": "ccf", "eta": "cc", "psi": "ff"}
    state = {name: domain.field(at, units="1") for name, at in places.items()}
    for field in state.values():
        domain.set(field, rng.uniform(1, 2, field.shape))
    return domain, state


def run(state, outputs, days=4):
    def step(n):
        state["T"].set(state["T"].numpy() + 1)

    ocean.run(step, state, dt=DAY, steps=days, output=outputs, progress=False)


@hc.stencil
def totals(domain, state):
    T, u = state["T"], state["u"]
    hc.fill_halo(u)
    flow = u * domain.thickness("fcc") * domain.spacing("y", "fc")
    return {
        "at rest": ocean.integral(domain, T),
        "stretched": ocean.integral(domain, T, state["eta"]),
        "surface": hc.sum(domain.surface.mask(state["eta"] * domain.area())),
        "flow": hc.sum(hc.take(flow, x=3)),
    }


@pytest.mark.parametrize("kind", ["regular", "tripolar"])
def test_xarray_and_xgcm_integrate_as_the_model_does(kind, rng):
    domain, state = globe(kind, rng)
    ocean.Output("out.nc", state, domain=domain).write(0)
    data = xr.load_dataset("out.nc").isel(time=0)
    expected = {
        k: pytest.approx(v, rel=1e-13) for k, v in totals(domain, state).items()
    }

    volume = data[data["T"].cell_measures.removeprefix("area: ")] * data.thickness_ccc
    assert data["T"].weighted(volume).sum() == expected["at rest"]
    stretch = 1 + data.eta / data.depth_cc
    assert (data["T"] * volume * stretch).sum() == expected["stretched"]

    prefixes = {("X",): "dx_", ("Y",): "dy_", ("Z",): "thickness_", ("X", "Y"): "area_"}
    names = list(data.coords)
    metrics = {k: [n for n in names if n.startswith(p)] for k, p in prefixes.items()}
    grid = xgcm.Grid(data, metrics=metrics)
    assert grid.axes["X"].coords == {"center": "x", "left": "x_face"}
    assert grid.axes["Z"].coords == {"center": "z", "outer": "z_face"}
    assert grid.integrate(data["T"], ["X", "Y", "Z"]) == expected["at rest"]
    assert grid.integrate(data.eta, ["X", "Y"]) == expected["surface"]
    assert grid.integrate(data.u, ["Y", "Z"])[3] == expected["flow"]
    rise = (data.w[2] - data.w[1]) / data.thickness_ccc[1]
    np.testing.assert_allclose(grid.derivative(data.w, "Z")[1], rise)

    for name in "T", "u", "v":
        domain.set(again := domain.field(state[name].at), data[name])
        assert (again.numpy() == state[name].numpy()).all()


@pytest.mark.parametrize("kind", ["regular", "tripolar"])
@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_only_the_fields_are_data_variables(kind, suffix, rng):
    domain, state = globe(kind, rng)
    path = f"out.{suffix}"
    run(state, ocean.Output(path, {"T": state["T"]}, domain=domain, mean=True), days=1)
    data = xr.load_dataset(path)
    assert list(data.data_vars) == ["T"]
    depth = ocean.regrid(domain, path, "depth_cc")
    np.testing.assert_allclose(depth, data.depth_cc, atol=1e-9)
    # The depth of its floor is not where a column lies.
    column = data["T"].isel(time=0, x=2, y=2).drop_vars(["x", "y"]).fillna(0)
    column = column.assign_coords(depth_cc=column.depth_cc.copy(data=5000))
    (profile := domain.grid.field(axes="z")).set(column)
    assert (profile.numpy() == column.values).all()


def test_bounds_enclose_the_cells(rng):
    domain, state = globe("regular", rng)
    ocean.Output("out.nc", state, domain=domain, region={"y": slice(2, 5)}).write(0)
    data = xr.load_dataset("out.nc")
    for axis, cut in ("x", slice(None)), ("y", slice(2, 6)), ("z", slice(None)):
        faces = domain.grid.coordinates(axis, "f")[cut]
        assert data[data[axis].bounds].T.values.tolist() == [
            [*faces[:-1]],
            [*faces[1:]],
        ]


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_a_curvilinear_window_has_its_positions_and_corners(rng, suffix):
    domain, state = globe("tripolar", rng)
    region, path = {"x": slice(2, 7), "y": slice(3, None)}, f"out.{suffix}"
    ocean.Output(path, state, domain=domain, region=region).write(0)
    data = xr.load_dataset(path)
    for name, suffix, stop in ("T", "", 7), ("u", "_fc", 8):
        whole = state[name].to_xarray()
        for label in f"longitude{suffix}", f"latitude{suffix}":
            assert (data[name][label].values == whole[label].values[3:, 2:stop]).all()
    corners = ocean.tripolar(domain.grid, cap=45)[1].T[3:, 2:8]
    found = data[data.latitude.bounds].values
    np.testing.assert_allclose(found[..., 0], corners[:-1, :-1], atol=1e-12)
    np.testing.assert_allclose(found[..., 2], corners[1:, 1:], atol=1e-12)
    assert (data["T"][0] - state["T"].to_xarray()).shape == (3, 5, 5)
    with pytest.raises(hc.ArgumentError, match="only data on straight rows"):
        ocean.regrid(globe("regular", rng)[0], path, "T")


@pytest.mark.parametrize("kind", ["regular", "tripolar"])
def test_the_checker_passes_snapshots_and_means(kind, rng):
    domain, state = globe(kind, rng)
    means = dict(mean=True, interval=2 * DAY, calendar="noleap", region={"z": -1})
    streams = {"states.nc": {}, "means.nc": means}
    run(state, [ocean.Output(p, state, domain=domain, **o) for p, o in streams.items()])
    for path in streams:
        assert_follows_cf(path)


def test_the_checker_finds_a_fault(rng):
    domain, state = globe("regular", rng)
    state["T"].attrs["units"] = "warmth"
    ocean.Output("out.nc", {"T": state["T"]}, domain=domain).write(0)
    with pytest.raises(AssertionError, match="warmth"):
        assert_follows_cf("out.nc")


def test_fields_keep_the_names_that_measures_and_bounds_would_have(rng):
    domain, state = globe("regular", rng)
    fields = {"area_cc": state["eta"], "x_bounds": state["T"], "x_face": state["eta"]}
    ocean.Output("out.nc", fields, domain=domain).write(0)
    data = xr.load_dataset("out.nc")
    assert (
        data.area_cc.cell_measures == "area: area_cc_" and data.x.bounds == "x_bounds_"
    )
    assert data.x_bounds.dims == ("time", "z", "y", "x")


@pytest.mark.parametrize("mean", [False, True])
def test_integers_may_lie_off_the_domain(rng, mean):
    domain, state = globe("tripolar", rng)
    shown = {"u": state["u"], "counts": hc.Field(np.ones(5, np.int32), at="c")}
    run(state, ocean.Output("out.nc", shown, domain=domain, mean=mean), days=1)
    data = xr.load_dataset("out.nc")
    assert (data.counts == 1).all() and data.x.size == 5 and "area_fc" in data


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_a_series_reads_means_in_their_calendar(rng, suffix):
    domain, state = globe("regular", rng)
    first, path = state["T"].numpy(), f"out.{suffix}"
    options = dict(start="2001-02-27", calendar="360_day", interval=2 * DAY, mean=True)
    run(state, ocean.Output(path, {"T": state["T"]}, domain=domain, **options), days=6)
    series = ocean.Series(domain, path, start="2001-02-30")
    assert series.times.tolist() == [-2 * DAY, 0, 2 * DAY]
    wet = ~domain.land(state["T"])
    np.testing.assert_allclose(series(DAY).numpy()[wet], first[wet] + 4.5, rtol=1e-12)
