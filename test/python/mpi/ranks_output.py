"""Four ranks write output and checkpoints at once, and other numbers continue them."""

import gc
import os
import resource
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from halocline.ocean import _chunks, _files, _records
from support.ranks import WORLD, groups, once, shared_folder

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
IS_RELEASE = "HALOCLINE_TEST_RANK_SEEDS" in os.environ
TOPOLOGY = ("periodic", "bounded", "bounded")
STREAMS = {
    "states.zarr": {},
    "states.nc": {},
    "means.zarr": dict(mean=True, interval=3, region={"x": slice(1, 6), "z": -1}),
    "means.nc": dict(mean=True, interval=4, region={"y": slice(5, 7)}),
}


def coast(x, y):
    return np.where(((x > 4) | (x < 1)) & (y > 3), 0, 1.0 + (x > 2))


def sea(comm, split=None, size=(11, 8, 2), is_curved=False):
    grid = hc.Grid(size, 1, topology=TOPOLOGY, comm=comm, split=split)
    if is_curved:
        x, y = np.linspace(0, 360, size[0] + 1), np.linspace(-60, 60, size[1] + 1)
        domain = ocean.Domain(grid, corners=np.meshgrid(x, y, indexing="ij"))
    else:
        domain = ocean.Domain(grid, coast)
    state = {"u": domain.field("fcc"), "v": domain.field("cfc", batch=2)}
    state |= {"eta": domain.field("cc"), "zonal": grid.field(axes="zy")}
    state["count"] = grid.field(axes="", dtype="int32")
    for field in state.values():
        indices = np.ix_(*(np.arange(part.start, part.stop) for part in field.share))
        field.interior[...] = sum(i * 7**k for k, i in enumerate(indices))
    return domain, state


def run(folder, steps, domain, state, streams=STREAMS, step=None):
    def grow(n):
        for name, field in state.items():
            field.interior[...] += n
            if name in ("u", "v", "eta"):
                field.interior[domain.land(field)] = 0

    folder.mkdir(exist_ok=True)
    outputs = [
        ocean.Output(folder / p, state, domain=domain, **o) for p, o in streams.items()
    ]
    files = dict(output=outputs, output_every=2, checkpoint=folder / "saved")
    ocean.run(step or grow, state, dt=1, steps=steps, progress=False, **files)


def read(path):
    return xr.load_dataset(path, decode_times=False)


@pytest.fixture(scope="module")
def one():
    once(lambda: run(shared_folder() / "one", 8, *sea(None)))
    return shared_folder() / "one"


def assert_same_files(folder, one):
    def compare():
        for name in "states.zarr", "means.zarr":
            xr.testing.assert_identical(read(folder / name), read(one / name))
        for name in "states.nc", "means.nc":
            assert (folder / name).read_bytes() == (one / name).read_bytes()
        assert sorted(os.listdir(folder)) == sorted(os.listdir(one))

    once(compare)


def test_a_run_goes_on_through_other_splits(one):
    folder = shared_folder() / "many"
    run(folder, 2, *sea(WORLD, ([1, 10], [6, 2])))
    for comm in groups(3):
        run(folder, 4, *sea(comm, (3, 1)))
    for comm in groups(1):
        run(folder, 6, *sea(comm))
    run(folder, 8, *sea(WORLD, (1, [2, 3, 1, 2])))
    assert_same_files(folder, one)
    assert (folder / "saved").read_bytes() == (one / "saved").read_bytes()


def test_shares_of_land_may_be_left_out(one):
    folder, split = shared_folder() / "holes", hc.Split([7, 4], [6, 2], [(1, 1)])
    for steps, size in (2, 3), (4, 4), (8, 3):
        for comm in groups(size):
            run(folder, steps, *sea(comm, split if size == 3 else None))

    def compare():
        for name in STREAMS:
            ours, theirs = read(folder / name), read(one / name)
            for variable in "u", "v", "eta", "zonal", "thickness_fcc":
                xr.testing.assert_identical(
                    ours[variable].variable, theirs[variable].variable
                )
            assert (ours.area_cc * ours.eta).sum() == (
                theirs.area_cc * theirs.eta
            ).sum()

    once(compare)


def test_positions_on_a_curvilinear_domain():
    streams = {n: dict(region={"x": slice(2, 9)}) for n in ("out.nc", "out.zarr")}
    folder = shared_folder()
    once(lambda: run(folder / "whole", 0, *sea(None, is_curved=True), streams))
    run(folder / "curved", 0, *sea(WORLD, ([3, 8], 2), is_curved=True), streams)
    for name in streams:
        found, expected = (folder / kind / name for kind in ("curved", "whole"))
        once(lambda: xr.testing.assert_identical(read(found), read(expected)))  # noqa: B023


def test_each_rank_writes_its_own_share_and_no_more(monkeypatch):
    write_block, open_array, counts = _files.write_block, _chunks.open_array, [0, 0]

    def counting(file, start, shape, dtype, block):
        counts[0] += block.values.size * (block.values.ndim == 3)
        return write_block(file, start, shape, dtype, block)

    class Counting:
        def __init__(self, folder):
            self.array, self.counts = open_array(folder), folder.name == "c"
            self.dtype = self.array.dtype

        def __setitem__(self, key, values):
            counts[1] += values.size * self.counts
            self.array[key] = values

    for module in _files, _records:
        monkeypatch.setattr(module, "write_block", counting)
    monkeypatch.setattr(_chunks, "open_array", Counting)
    state = {"c": hc.Grid((12, 8, 2), comm=WORLD, split=(2, 2)).field()}
    ocean.save_checkpoint(shared_folder() / "own", state)
    for name in "own.nc", "own.zarr":
        ocean.Output(shared_folder() / name, state).write(0)
    assert counts == [2 * 48, 48]


@pytest.mark.parametrize("is_curved", [False, True][: 1 + IS_RELEASE])
def test_no_ranks_memory_grows_with_the_grid(is_curved):
    """The first rank's share stays the same, while the grid grows fourfold."""

    def peak(name, cells):
        split = [128, cells - 128], [128, cells - 128]
        domain, state = sea(WORLD, split, (cells, cells, 2), is_curved)
        state = {name: state[name] for name in ("u", "zonal")}
        streams = {"all.nc": {}, "means.zarr": dict(mean=True, interval=2)}
        folder = shared_folder() / f"{name} {is_curved}"
        gc.collect()
        if WORLD.rank == 0:
            tracemalloc.start()
        for steps in 1, 3:
            run(folder, steps, domain, state, streams, step=lambda n: None)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # The first of these compiles and imports.
    peak("first", 132)
    small, large = peak("small", 256), peak("large", 512)
    # One array along x and y would add 1,572,864 bytes.
    assert WORLD.rank or (small > 128**2 * 8 and large - small < 400_000)


def test_zarr_needs_a_folder_that_all_see(tmp_path, monkeypatch):
    (folder := tmp_path / str(WORLD.rank)).mkdir()
    monkeypatch.chdir(folder)
    with pytest.raises(hc.ArgumentError, match="some do not see its folder"):
        ocean.Output("out.zarr", sea(WORLD)[1]).write(0)
    assert os.listdir() == []


def test_the_first_rank_writes_for_those_that_cannot_see(one, tmp_path):
    folder = shared_folder() / ("relayed" if WORLD.rank != 2 else "elsewhere")
    run(folder, 8, *sea(WORLD), {n: STREAMS[n] for n in ("states.nc", "means.nc")})
    for name in ("states.nc", "means.nc") if WORLD.rank == 0 else ():
        assert Path(folder, name).read_bytes() == (one / name).read_bytes()


@pytest.mark.parametrize("name", ["out.nc", "out.zarr", "saved"])
def test_one_ranks_full_disk_is_an_error_on_all(name):
    folder, (domain, state) = shared_folder() / f"full {name}", sea(WORLD)
    streams = {} if name == "saved" else {name: {}}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    run(folder, 2, domain, state, streams)

    def fill_disk(n):
        if WORLD.rank == 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))

    try:
        with pytest.raises(OSError, match=f"File too large.*{name}"):
            run(folder, 9, domain, state, streams, step=fill_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ocean.load_checkpoint(folder / "saved", state).step == 2
    assert once(lambda: sorted(os.listdir(folder))) == sorted({name, "saved"})
    if streams:
        assert once(lambda: read(folder / name).time.values.tolist()) == [0, 2]
