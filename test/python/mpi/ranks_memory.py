"""No rank holds a global array of three axes, as tracemalloc sees its allocations."""

import contextlib
import sys
import tracemalloc
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from support.backends import assert_same_bits
from support.oceans import DEGREES
from support.ranks import WORLD, once, shared_folder

sys.path.insert(0, str(Path(__file__).parents[3] / "examples" / "python"))
import driver  # noqa: E402

SIZE = 96, 64, 40
WHOLE = 8 * np.prod(SIZE)
# Three ranks have a sliver each, and may hold it several times over.
SPLIT = [6, 90], [6, 58]
IS_SMALL = WORLD.rank < 3


@contextlib.contextmanager
def holding_no_whole():
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    peaks = WORLD.allgather(peak if IS_SMALL else 0)
    assert max(peaks) < WHOLE, peaks


def make_domain(**sharing):
    faces = {"x": np.linspace(0, 360, 97), "y": np.linspace(-64, 64, 65)}
    faces["z"] = np.linspace(-4000, 0, 41)
    topology = "periodic", "bounded", "bounded"
    grid = hc.Grid(SIZE, 2, topology=topology, faces=faces, units=DEGREES, **sharing)
    return ocean.Domain(grid, lambda x, y: 3000 + 5 * y + 0 * x)


@pytest.fixture(scope="module")
def domain():
    return make_domain(comm=WORLD, split=SPLIT)


@pytest.fixture(scope="module")
def path():
    """Two records on the grid's own points, from 180 degrees west and top down."""

    def write():
        coords = {"time": [0.0, 10.0], "depth": np.arange(50.0, 4000, 100)}
        coords |= {
            "lat": np.arange(-63.0, 64, 2),
            "lon": np.arange(-178.125, 180, 3.75),
        }
        rng = np.random.default_rng(0)
        data = xr.DataArray(rng.random([*map(len, coords.values())]), coords)
        coast = data.where(abs(data.lon) + data.depth / 100 > 30)
        plain = ("i", "j", "k"), rng.random(SIZE)
        xr.Dataset({"full": data, "coast": coast, "plain": plain}).to_netcdf(path)

    path = shared_folder() / "water.nc"
    once(write)
    return path


def test_initial_states(domain, path):
    def fill(domain, field):
        with xr.open_dataset(path) as file, netCDF4.Dataset(path) as raw:
            for source in (file.full[0], raw["plain"], lambda x, y, z: x + y + z):
                domain.set(field, source)
                yield
            ocean.regrid(domain, file.coast[1], out=field)
            yield

    def alone():
        field = (whole := make_domain()).field()
        return [field.numpy() for _ in fill(whole, field)]

    expected, field = once(alone), domain.field()
    # The first use imports libraries.
    list(fill(domain, field))
    with holding_no_whole():
        for _, values in zip(fill(domain, field), expected, strict=True):
            assert_same_bits(field.interior, values[field.share])


def test_the_whole_result_of_regrid_is_noticed(domain, path):
    with pytest.raises(AssertionError), holding_no_whole():
        ocean.regrid(domain, path, "coast")


def test_forcing_and_diagnostics(domain, path):
    model = ocean.Model(domain, 600)

    def work():
        series = ocean.Series(domain, path, "coast", period=20)
        with xr.open_dataset(path) as file:
            model.forcing = [
                ocean.Restoring("T", series, series),
                ocean.Restoring("S", file.coast[0], lambda x, y, z: 1e-9 + 0 * z),
            ]
        ocean.overturning(domain, model.v, model.eta)
        ocean.barotropic_streamfunction(domain, model.u)
        driver.surface(model.T)

    work()
    with holding_no_whole():
        work()
