"""Zarr stores: the same data as NetCDF, compressed, and safe from damage."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import halocline as hc
from halocline import ocean

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path="out.zarr", **options):
    return xr.open_dataset(path, decode_times=False, **options).load()


def test_a_store_has_what_a_netcdf_file_has_in_less_room(rng):
    grid = hc.Grid((150, 131, 3), 1, topology=("periodic", "bounded", "bounded"))
    domain = ocean.Domain(grid, lambda x, y: np.where(x > 100, 3.0, y > 120))
    state = {"é": domain.field("cfc", units="m", scale=np.float32([1, 2]))}
    state["dyes"] = domain.field("fc", batch=2)
    state["flags"] = grid.field(axes="zx", dtype=bool)
    state["steps"] = hc.Field(np.array(2**40))
    for name in "é", "dyes":
        state[name].set(rng.random(state[name].shape))
    for path in "out.nc", "out.zarr":
        output = ocean.Output(path, state, domain=domain, attrs={"title": "Mer ≈ 海"})
        for time in 0, 1:
            state["flags"].set(bool(time))
            output.write(time)
    for consolidated in True, False:
        xr.testing.assert_identical(read(consolidated=consolidated), read("out.nc"))
    assert zarr.open_group("out.zarr", mode="r")["é"].chunks == (1, 3, 66, 75)
    size = sum(p.stat().st_size for p in Path("out.zarr").rglob("*") if p.is_file())
    assert size < os.path.getsize("out.nc") / 3
    assert sorted(os.listdir()) == ["out.nc", "out.zarr"]


def count_to(steps, start=0, checkpoint="saved"):
    state = {"a": hc.Grid((130, 2)).field(), "b": hc.Field(np.zeros(()))}
    state["b"].set(start)

    def step(n):
        for field in state.values():
            field.set(field.numpy() + 1)

    files = dict(output=ocean.Output("out.zarr", state), checkpoint=checkpoint)
    ocean.run(step, state, dt=1, steps=steps, output_every=1, progress=False, **files)


def assert_records(expected):
    data = read()
    for values in data.time, data.a[:, -1, -1], data.b:
        assert values.values.tolist() == list(expected)
    assert len([*Path("out.zarr/a").glob("[0-9]*")]) == len(expected)


def lose_the_end():
    os.truncate("out.zarr/a/3/0/1", 20)
    os.remove("out.zarr/b/4")


def go_back():
    shutil.rmtree("out.zarr")
    os.rename("older.zarr", "out.zarr")


LOSSES = {
    "is cut short": (lose_the_end, [0, 1, 2]),
    "is an older copy": (go_back, [0, 1]),
    "is missing": (lambda: os.rename("out.zarr", "moved.zarr"), []),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_records_are_named_and_none_is_made_up(loss):
    damage, kept = LOSSES[loss]
    count_to(1)
    shutil.copytree("out.zarr", "older.zarr")
    count_to(4)
    damage()
    with pytest.warns(UserWarning, match=f"out.zarr {loss}: .* reached 4 s") as caught:
        count_to(5)
    assert [warning.filename for warning in caught] == [__file__]
    assert_records([*kept, 4, 5])


def test_the_checkpoints_own_record_is_repaired_and_later_ones_are_dropped():
    count_to(2)
    shutil.copy("saved", "earlier")
    count_to(6)
    shutil.rmtree("out.zarr/a/2")
    count_to(3, checkpoint="earlier")
    assert_records(range(4))


def test_a_damaged_record_does_not_cost_the_later_ones():
    count_to(4)
    Path("out.zarr/a/1/0/0").write_bytes(bytes(100))
    with pytest.warns(UserWarning, match="damaged: chunks of record 1 are missing"):
        count_to(5)
    assert zarr.open_array("out.zarr/a", mode="r")[2:, 0, 0].tolist() == [2, 3, 4, 5]


def test_the_records_of_another_run_are_flagged():
    count_to(2)
    count_to(2, start=100, checkpoint=None)
    with pytest.warns(UserWarning, match="other values at 2 s than this run wrote"):
        count_to(3)


def test_a_store_that_is_not_this_runs_is_left_alone():
    count_to(2)
    array = json.loads((path := Path("out.zarr/a/.zarray")).read_text())
    for text, message in [
        ("{", "its file a/.zarray is damaged"),
        (json.dumps(array | {"dimension_separator": "."}), "another program"),
    ]:
        path.write_text(text)
        with pytest.raises(hc.ArgumentError, match=f"cannot continue .*: {message}"):
            count_to(3)
        assert path.read_text() == text and os.path.exists("out.zarr/b/2")
    path.write_text(json.dumps(array))
    other = {"a": hc.Grid((130, 2), extent=1).field(), "b": hc.Field(np.zeros(()))}
    with pytest.raises(hc.ArgumentError, match="its grid is not this output's"):
        ocean.Output("out.zarr", other).resume(2)


def test_only_a_store_is_replaced():
    os.mkdir("out.zarr")
    Path("out.zarr/thesis.tex").write_text("years of work")
    with pytest.raises(FileExistsError, match="Not a Zarr store"):
        count_to(1)
    assert os.listdir("out.zarr") == ["thesis.tex"]


def test_bad_names_and_attributes_leave_the_old_store(monkeypatch):
    count_to(1)
    field = hc.Grid(2).field()
    with pytest.raises(hc.ArgumentError, match="cannot be named '..'"):
        ocean.Output("out.zarr", {"..": field})
    with pytest.raises(hc.ArgumentError, match="an attribute cannot be {1}"):
        ocean.Output("out.zarr", {"a": field}, attrs={"set": {1}}).write(0)
    assert_records([0, 1])
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(ModuleNotFoundError, match=r"needs zarr.*halocline\[ocean\]"):
        count_to(1)


FULL_DISK = """
import resource
import numpy as np
import halocline as hc
from halocline import ocean

def step(n):
    if n == 2:
        state["a"].set(np.random.default_rng(0).random((90, 90)))

state = {"a": hc.Grid((90, 90)).field()}
options = dict(dt=1, steps=5, output_every=1, progress=False)
ocean.run(lambda n: None, state, **options)
resource.setrlimit(resource.RLIMIT_FSIZE, (20000, resource.RLIM_INFINITY))
try:
    ocean.run(step, state, output=ocean.Output("out.zarr", state), **options)
except OSError as error:
    print(error)
"""


def test_a_full_disk_is_an_error_and_the_exit_is_normal():
    done = subprocess.run([sys.executable, "-c", FULL_DISK], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"File too large" in done.stdout and b"out.zarr" in done.stdout
    assert read().time.values.tolist() == [0, 1, 2] and os.listdir() == ["out.zarr"]
