"""Restarts that meet damaged output, another grid, another dt or a rebound state."""

import dataclasses
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from halocline.ocean import _records

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DATA = Path(__file__).parent / "data"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def two_fields(size=(40, 30)):
    grid = hc.Grid(size)
    return {"a": grid.field(), "b": grid.field()}


def count_to(steps, state=None, **options):
    """Runs a model whose fields hold the number of steps, and gives its output."""
    state = state or two_fields()

    def step(n):
        for field in state.values():
            field.set(field.numpy() + 1)

    defaults = dict(dt=1, output_every=1, checkpoint="saved", checkpoint_every=2)
    options = defaults | {"output": ocean.Output("out.nc", state)} | options
    ocean.run(step, state, steps=steps, progress=False, **options)
    return options["output"]


def series(name, path="out.nc"):
    with netCDF4.Dataset(path) as file:
        values = file[name][:]
    return values.reshape(len(values), -1)[:, -1].tolist()


def assert_records(expected, path="out.nc"):
    assert [series(name, path) for name in ("time", "a", "b")] == [list(expected)] * 3


def cut(path, size):
    os.truncate(path, int(size))


def test_sigint_between_two_fields_of_a_record(monkeypatch):
    count_to(6)
    whole = Path("out.nc").read_bytes()
    os.remove("saved")
    write = _records.Records.write

    def interrupted(self, name, record, *rest):
        if (name, record) == ("b", 3):
            signal.default_int_handler(signal.SIGINT, None)
        return write(self, name, record, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_records.Records, "write", interrupted)
        count_to(6)
    assert_records(range(3))
    count_to(6)
    assert Path("out.nc").read_bytes() == whole


def released_files():
    """What version 0.1.0 left when SIGINT came within the record of step 3."""
    shutil.copy(DATA / "interrupted.nc", "out.nc")
    shutil.copy(DATA / "interrupted.checkpoint", "saved")
    return two_fields((3, 2))


def test_an_interrupted_run_of_the_first_release_continues():
    state = released_files()
    assert series("time") == [0, 1, 2, 0]
    count_to(6, state)
    assert_records(range(7))


def test_records_that_follow_an_unfinished_one_are_kept():
    state = released_files()
    with netCDF4.Dataset("out.nc", "a") as file:
        file["time"][4:] = [3, 4]
    output = ocean.Output("out.nc", state)
    with pytest.warns(UserWarning, match="record 3 has the time 0 s, after 2 s"):
        output.resume(3)
    assert output.times == (0, 1, 2, 0, 3)


def test_a_checkpoint_of_the_first_release_notices_lost_records_too():
    state = released_files()
    ocean.Output("out.nc", state).resume(0)
    with pytest.warns(UserWarning, match="is an older copy.*end at 0 s"):
        count_to(3, state)
    assert_records([0, 2, 3])


@dataclasses.dataclass
class Pair:
    now: hc.Field
    new: hc.Field


@pytest.mark.parametrize("picked", [False, True], ids=["the state", "one member"])
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("kind", [dict, Pair])
def test_a_step_that_rebinds_members(backend, picked, restarts, kind):
    for steps in (3, 5):
        if restarts or steps == 3:
            state = kind(now=backend.grid(2).field(), new=backend.grid(2).field())
            s = state if kind is dict else vars(state)
            output = ocean.Output("out.nc", {"now": s["now"]} if picked else state)

        def step(n, s=s):
            s["new"].set(s["now"].numpy() + 1)
            s["now"], s["new"] = s["new"], s["now"]

        files = dict(output=output, output_every=1, checkpoint="saved")
        ocean.run(step, state, dt=1, steps=steps, progress=False, **files)
    assert series("now") == [0, 1, 2, 3, 4, 5]


def test_a_member_that_no_longer_fits_its_variable_is_refused():
    output = ocean.Output("out.nc", state := two_fields())
    output.write(0)
    state["b"] = hc.Grid((30, 40)).field()
    with pytest.raises(hc.ArgumentError, match=r"'b' has become .*\(30, 40\)"):
        output.write(1)
    assert_records([0])


def test_two_saved_fields_are_not_loaded_into_one():
    state = two_fields()
    state["b"].set(1)
    ocean.save_checkpoint("saved", state)
    with pytest.raises(ocean.CheckpointError, match="'a' and 'b' differ.*one field"):
        ocean.load_checkpoint("saved", {"a": state["a"], "b": state["a"]})


LOSSES = {
    "two thirds": (lambda n: cut("out.nc", n * 2 / 3), "is cut short", [0, 1, 2, 3]),
    "in its coordinates": (lambda n: cut("out.nc", 900), "is cut short", []),
    "in its header": (lambda n: cut("out.nc", 50), "is cut short", []),
    "empty": (lambda n: cut("out.nc", 0), "is cut short", []),
    "older": (lambda n: os.replace("older.nc", "out.nc"), "is an older copy", [0, 1]),
    "moved": (lambda n: os.rename("out.nc", "moved.nc"), "is missing", []),
}


@pytest.mark.parametrize("same_object", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_lost_records_are_named_and_none_is_made_up(loss, same_object):
    damage, message, kept = LOSSES[loss]
    count_to(1)
    shutil.copy("out.nc", "older.nc")
    output = count_to(6, state := two_fields())
    damage(os.path.getsize("out.nc"))
    with pytest.warns(UserWarning, match=f"out.nc {message}: .* reached 6 s") as caught:
        count_to(8, state, **({"output": output} if same_object else {}))
    assert [warning.filename for warning in caught] == [__file__]
    assert_records([*kept, 6, 7, 8])


@pytest.mark.parametrize("loss", ["two thirds", "empty", "moved"])
def test_a_file_that_is_harmed_between_two_writes(loss):
    damage, message, kept = LOSSES[loss]
    output = count_to(6, state := two_fields())
    damage(os.path.getsize("out.nc"))
    for field in state.values():
        field.set(7)
    with pytest.warns(UserWarning, match=message):
        output.write(7)
    assert_records([*kept, 7])
    assert output.times == (*kept, 7)


def test_resume_names_a_cut_too():
    output = count_to(6)
    cut("out.nc", os.path.getsize("out.nc") * 2 / 3)
    with pytest.warns(UserWarning, match="is cut short.*end at 3 s"):
        output.resume(6)
    assert_records(range(4))


def test_the_checkpoints_own_record_is_repaired():
    count_to(4)
    cut("out.nc", os.path.getsize("out.nc") - 1)
    count_to(6)
    assert_records(range(7))


def test_the_records_of_another_run_are_flagged():
    count_to(4)
    other = two_fields()
    other["b"].set(100)
    count_to(4, other, checkpoint=None)
    with pytest.warns(UserWarning, match="other values at 4 s than this run wrote"):
        count_to(6)


def test_output_may_begin_after_a_spin_up():
    count_to(4, output=None)
    count_to(6)
    assert_records([4, 5, 6])


def test_a_first_record_with_fields_from_outside_the_state_is_flagged():
    count_to(4, output=None)
    state = two_fields()
    output = ocean.Output("out.nc", state | {"speed": state["a"].grid.field()})
    with pytest.warns(UserWarning, match="'speed' as the script set them up"):
        count_to(5, state, output=output)


def test_a_file_that_is_not_this_runs_is_left_alone():
    count_to(4)
    whole = Path("out.nc").read_bytes()
    xr.load_dataset("out.nc").to_netcdf("hdf.nc", format="NETCDF4")
    for data, message in [
        (Path("hdf.nc").read_bytes(), "its format is not NetCDF-3"),
        (whole[:16] + b"\x7f" + whole[17:], "its header is damaged"),
    ]:
        Path("out.nc").write_bytes(data)
        with pytest.raises(hc.ArgumentError, match=f"cannot continue .*: {message}"):
            count_to(6)
        assert Path("out.nc").read_bytes() == data


def test_a_file_whose_header_has_grown_continues():
    count_to(4)
    with netCDF4.Dataset("out.nc", "a") as file:
        file.history = "annotated " * 100
    count_to(6)
    assert_records(range(7))


def test_a_file_in_another_type_or_unit():
    field = hc.Grid(2, dtype="float32").field()
    field.attrs["units"] = "K"
    ocean.Output("out.nc", {"T": field}).write(0)
    output = ocean.Output("out.nc", {"T": (wider := hc.Grid(2).field())})
    wider.set(1.5)
    with pytest.warns(UserWarning, match="'T' is float64, but .* keeps it as float32"):
        output.resume(0)
    output.write(1)
    assert series("T") == [0, 1.5]
    field.attrs["units"] = "degC"
    with pytest.raises(hc.ArgumentError, match="it holds 'T' in K"):
        ocean.Output("out.nc", {"T": field}).resume(0)


def test_an_output_of_the_users_own_making():
    class Log:
        times = ()

        def write(self, time):
            self.times += (time,)

        def resume(self, time):
            self.times = (-time,)

    assert count_to(2, output=Log()).times == (0, 1, 2)
    assert count_to(3, output=Log()).times == (-2, 3)


def test_output_and_checkpoint_need_two_files():
    with pytest.raises(hc.ArgumentError, match="are both out.nc"):
        count_to(1, checkpoint="out.nc")


FULL_DISK = """
import resource
import halocline as hc
from halocline import ocean

output = ocean.Output("out.nc", {"a": hc.Grid((40, 30)).field()})
for room in (100, 35000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        for time in range(9):
            output.write(time)
    except OSError as error:
        print(error)
"""


def test_a_full_disk_is_an_error_and_the_exit_is_normal():
    done = subprocess.run([sys.executable, "-c", FULL_DISK], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"File too large") == done.stdout.count(b"out.nc") == 2
    assert series("time") == [0, 1, 2] and os.listdir() == ["out.nc"]


def basin(depth=None, attrs=None, **options):
    defaults = dict(topology=("periodic", "bounded", "bounded"), extent=(4e3, 3e3, 4e3))
    domain = ocean.Domain(hc.Grid((4, 3, 2), 1, **defaults | options), depth)
    return {"T": domain.field(**attrs or {"units": "degC"})}


OTHER_BASINS = {
    "face 2 along z was at 4000, and is at 200": dict(extent=(4e3, 3e3, 200)),
    "face 1 along z was at 2000, and is at 3000": dict(faces={"z": [0, 3e3, 4e3]}),
    "face 0 along y was at 0, and is at 1": dict(faces={"y": 1 + 1e3 * np.arange(4)}),
    "x was periodic, and is bounded": dict(topology="bounded"),
    "had 12 wet columns down to 4000 m, and has 12 .* 2000 m": dict(depth=2000),
    "'T' is in degC in saved, but in K": dict(attrs={"units": "K"}),
}


@pytest.mark.parametrize("message", OTHER_BASINS)
def test_a_restart_on_another_grid_of_the_same_size(message):
    ocean.save_checkpoint("saved", basin())
    state = basin(**OTHER_BASINS[message])
    state["T"].set(3)
    with pytest.raises(ocean.CheckpointError, match=message):
        ocean.run(lambda n: None, state, dt=1, steps=1, checkpoint="saved")
    assert (state["T"].numpy() == 3).all()


def test_a_restart_over_another_floor_or_in_other_lengths():
    def sea(depth, units="m"):
        grid = hc.Grid((4, 3), 1, topology="bounded", units=units)
        return {"eta": ocean.Domain(grid, depth).field()}

    slope = 4000 - np.arange(12.0).reshape(4, 3)
    ocean.save_checkpoint("saved", sea(slope))
    for other in (200, slope[::-1], slope + (slope == 3990) * 0.01):
        with pytest.raises(ocean.CheckpointError, match="the sea floor differs"):
            ocean.load_checkpoint("saved", sea(other))
    with pytest.raises(ocean.CheckpointError, match="x was in m, and is in degrees_e"):
        ocean.load_checkpoint("saved", sea(slope, ("degrees_east", "degrees_north")))
    assert ocean.load_checkpoint("saved", sea(np.nextafter(slope, 0))) == (0, 0)


def test_the_same_grid_may_be_described_otherwise():
    ocean.save_checkpoint("saved", basin(), 1)
    same = basin(faces={"z": [0, 2000 + 1e-10, 4000]}, attrs={"units": "deg C"})
    plain = {"T": same["T"].grid.field()}
    bare = {"T": hc.Field(np.zeros((4, 3, 2)), at="ccc")}
    for state in (same, plain, bare):
        assert ocean.load_checkpoint("saved", state).step == 1


def test_a_checkpoint_with_a_geometry_stays_readable():
    path, state = DATA / "version1_geometry.checkpoint", basin()
    assert ocean.load_checkpoint(path, state) == (2, 1.0)
    assert (state["T"].numpy() == 7).all()
    with pytest.raises(ocean.CheckpointError, match="the sea floor differs"):
        ocean.load_checkpoint(path, basin(2000))


def test_the_step_can_be_given_the_clock():
    seen, files = [], dict(checkpoint="saved", progress=False)
    ocean.run(seen.append, two_fields(), dt=100, steps=10, **files)
    assert seen == list(range(10)) and {type(n) for n in seen} == {int}
    ocean.run(seen.append, two_fields(), dt=50, steps=12, with_clock=True, **files)
    assert seen[10:] == [ocean.Clock(10, 1000), ocean.Clock(11, 1050)]


def test_times_keep_their_bits_across_restarts_after_a_new_dt():
    def times(stops):
        Path("saved").unlink(missing_ok=True)
        count_to(3, dt=0.1)
        return [count_to(steps, dt=0.07) for steps in stops][-1].times

    assert times(range(4, 30)) == times([29])


@pytest.mark.parametrize(
    "dtype, attrs, conventions",
    [("int32", {}, "CF-1.8"), ("int64", {}, "CF-1.9"), ("f8", {"n": 2**40}, "CF-1.9")],
)
def test_64_bit_integers_need_cf_1_9(dtype, attrs, conventions):
    ocean.Output("out.nc", {"a": hc.Grid(2).field(dtype=dtype)}, attrs=attrs).write(0)
    with netCDF4.Dataset("out.nc") as file:
        assert (file.Conventions, file["a"].dtype) == (conventions, dtype)
        assert {name: file.getncattr(name) for name in attrs} == attrs


def test_a_checkpoint_whose_folder_is_gone_costs_no_output():
    os.mkdir("scratch")
    count_to(4, checkpoint="scratch/saved")
    os.rename("scratch", "elsewhere")
    with pytest.raises(FileNotFoundError, match="scratch"):
        count_to(6, checkpoint="scratch/saved")
    assert_records(range(5))


def test_replacing_a_file_keeps_its_mode_and_spares_a_pipe():
    output = ocean.Output("out.nc", state := two_fields())
    Path("out.nc").touch(0o600)
    output.write(0)
    assert os.stat("out.nc").st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        ocean.Output("pipe", state).write(0)
    assert Path("pipe").is_fifo()


def test_records_that_have_become_zeros_are_named():
    count_to(6)
    cut("out.nc", (size := os.path.getsize("out.nc")) * 2 / 3)
    cut("out.nc", size)
    with pytest.warns(UserWarning, match="ends in zeros.* end at 3 s"):
        count_to(8)
    assert_records([0, 1, 2, 3, 6, 7, 8])
    with open("out.nc", "r+b") as file:
        file.seek(size // 3)
        file.write(bytes(size // 4))
    with pytest.warns(UserWarning, match="damaged: its record 3 has the time 0 s"):
        count_to(10)


def test_an_output_follows_a_part_of_the_state_that_is_changed_and_replaced():
    grid = hc.Grid(2)
    state = {"now": {"a": grid.field()}}

    def step(n):
        (field := grid.field()).set(n + 1)
        if n % 2:
            state["now"] = {"a": field}
        else:
            state["now"]["a"] = field
        state["steps so far"] = n

    files = dict(output=ocean.Output("out.nc", state["now"]), output_every=1)
    ocean.run(step, state, dt=1, steps=4, progress=False, **files)
    assert series("a") == [0, 1, 2, 3, 4]


def test_a_step_that_returns_its_new_state_is_flagged():
    options = dict(dt=1, steps=2, progress=False)
    ocean.run(lambda n: dict(state), state := two_fields(), **options)
    with pytest.warns(UserWarning, match="returns a new state, which is ignored"):
        ocean.run(lambda n: two_fields(), state, **options)


def test_the_fields_of_a_grid_know_the_floor_of_its_domain():
    grid = hc.Grid((4, 3), 1)
    ocean.Domain(grid, 4000)
    ocean.save_checkpoint("saved", {"eta": grid.field()})
    ocean.Domain(grid, 200)
    with pytest.raises(ocean.CheckpointError, match="4000 m, and has .* 200 m"):
        ocean.load_checkpoint("saved", {"eta": grid.field()})
