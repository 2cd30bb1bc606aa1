"""Several outputs of one run: means, intervals, calendars, windows and overlap."""

import datetime
import os
import shutil
import threading
from pathlib import Path

import cftime
import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from halocline.ocean import _records, _writer
from support.backends import assert_same_bits
from support.curved import rotated

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DATA, DAY = Path(__file__).parent / "data", 86400


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@hc.stencil
def stir(state, time):
    for field in state["T"], state["v"]:
        field[...] = hc.sin(field + 1) * 3 + time / 1000
    state["odd"][...] = ~state["odd"]


def sea(device="cpu"):
    topology = ("periodic", "bounded", "bounded")
    grid = hc.Grid((5, 4, 3), 1, topology=topology, device=device)
    domain = ocean.Domain(grid, lambda x, y: np.where(x > 2, 3.0, x > 1))
    state = {"T": domain.field(batch=2), "v": grid.field("cfc", dtype="float32")}
    state["odd"] = grid.field(axes="", dtype=bool)
    state["T"].set(lambda x, y, z, n: x + 10 * y + 100 * z + n)
    state["v"].set(lambda x, y, z: x * y - z)
    return domain, state


def run(state, steps, output, dt=10, step=stir, **options):
    options = dict(dt=dt, steps=steps, output=output, progress=False) | options
    return ocean.run(lambda c: step(state, c.time), state, with_clock=True, **options)


def read(path):
    return xr.open_dataset(path, decode_times=False).load()


def spans(path):
    return read(path).time_bounds.values.tolist()


def assert_means(path, snapshots):
    """Each is NumPy's mean of the states after its start, up to its end."""
    means = read(path)
    assert (means.time == means.time_bounds.mean("sides")).all()
    for record, (begin, end) in enumerate(spans(path)):
        inside = (begin < snapshots.time) & (snapshots.time <= end)
        for name in "T", "v", "odd":
            expected = snapshots[name].values[inside].mean(axis=0, dtype=np.float64)
            found = means[name].values[record]
            assert means[name].cell_methods == "time: mean"
            assert found.dtype == ("f4" if name == "v" else "f8")
            np.testing.assert_array_equal(found, expected.astype(found.dtype))


def test_means_are_numpys_means_of_the_snapshots(backend):
    domain, state = sea(backend.device)
    region = {"x": slice(1, 4), "z": -1, "n": 1}
    streams = {
        "all.nc": {},
        "steps.nc": dict(mean=True, during=(65, 90)),
        "whole.nc": dict(mean=True, interval=40),
        "ends.nc": dict(mean=20, interval=datetime.timedelta(seconds=50)),
        "part.nc": dict(mean=True, interval=25, region=region, during=(10, 60)),
    }
    outputs = [ocean.Output(p, state, domain=domain, **o) for p, o in streams.items()]
    run(state, 11, outputs, output_every=1)
    assert spans("steps.nc") == [[70, 80], [80, 90]]
    assert spans("whole.nc") == [[0, 40], [40, 80], [80, 110]]
    assert spans("ends.nc") == [[30, 50], [80, 100]]
    assert spans("part.nc") == [[10, 30], [30, 50], [50, 60]]
    snapshots = read("all.nc")
    assert (
        snapshots["T"].isnull().any() and np.ptp(snapshots.v[:, -1, 1, -1].values) > 1
    )
    for path in "steps.nc", "whole.nc", "ends.nc":
        assert_means(path, snapshots)
    assert_means("part.nc", snapshots.isel(x=slice(1, 4), z=[-1], n=[1]))


def test_a_mean_stays_on_the_device_between_records(emulated):
    def copies(steps):
        state = sea("cuda")[1]
        output = ocean.Output("mean.nc", state, mean=True)
        with emulated.driver.counting() as counts:
            run(state, steps, output)
        return sum(n for key, n in counts.items() if "Memcpy" in key)

    copies(1)
    assert 0 < copies(3) == copies(12)


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_means_survive_restarts(backend, suffix):
    def legs(name, *stops):
        for steps in stops:
            domain, state = sea(backend.device)
            output = ocean.Output(f"{name}.{suffix}", state, mean=True, interval=40)
            run(state, steps, output, checkpoint=name)
        return read(f"{name}.{suffix}")

    assert legs("broken", 2).time_bounds.values.tolist() == [[0, 20]]
    xr.testing.assert_identical(legs("broken", 3, 4, 7, 7, 9), legs("whole", 9))
    assert Path("broken").read_bytes() == Path("whole").read_bytes()


def test_a_mean_goes_on_in_another_file_beside_a_new_stream():
    state = sea()[1]
    run(state, 8, ocean.Output("whole.nc", state, mean=True, interval=40))
    for steps, names in (2, ["first.nc"]), (8, ["all.nc", "second.nc"]):
        state = sea()[1]
        outputs = [ocean.Output(name, state) for name in names[:-1]]
        outputs.append(ocean.Output(names[-1], state, mean=True, interval=40))
        run(state, steps, outputs, checkpoint="saved")
    xr.testing.assert_identical(read("second.nc"), read("whole.nc"))
    assert read("all.nc").time.values.tolist() == [20, 80]


def count(state, time):
    state["c"].set(state["c"].numpy() + 1)


def plain_field():
    return hc.Grid((2, 2)).field()


def curved_field(tilt=50):
    corners = rotated([0, 1, 2], [0, 1, 2], tilt)
    return ocean.Domain(hc.Grid((2, 2), 1, topology="bounded"), corners=corners).field()


def counted_mean(steps, dt, field=plain_field):
    state = {"c": field()}
    output = ocean.Output("mean.nc", state, mean=True, interval=40)
    run(state, steps, output, dt, count, checkpoint="saved")


def test_steps_of_another_length_weigh_as_much_as_they_last():
    counted_mean(2, dt=10)
    counted_mean(6, dt=5)
    assert spans("mean.nc") == [[0, 40]]
    assert (read("mean.nc").c == (10 * (1 + 2) + 5 * (3 + 4 + 5 + 6)) / 40).all()


@pytest.mark.parametrize(
    ("name", "field"), [("version2", plain_field), ("version2_corners", curved_field)]
)
def test_version_2_stays_readable(name, field):
    """The stored file is `counted_mean(3, 10, field)`'s."""
    shutil.copy(DATA / f"{name}.checkpoint", "saved")
    assert Path("saved").read_bytes().startswith(b"halocline checkpoint 2\n")
    assert ocean.load_checkpoint("saved", {"c": field()}) == (3, 30)
    with pytest.raises(ocean.CheckpointError, match="was regular|lay elsewhere"):
        ocean.load_checkpoint("saved", {"c": curved_field(50.001)})
    counted_mean(4, 10, field)
    assert spans("mean.nc") == [[0, 40]] and (read("mean.nc").c == 2.5).all()


def test_a_mean_that_no_output_takes_up_is_flagged():
    counted_mean(3, dt=10)
    state = {"c": hc.Grid((2, 2)).field()}
    output = ocean.Output("mean.nc", state, mean=True, interval=50)
    with pytest.warns(UserWarning, match="unfinished mean from 0 s to 30 s"):
        run(state, 5, output, step=count, checkpoint="saved")
    assert spans("mean.nc") == [[0, 30], [30, 50]]


def test_damaged_sums_are_refused():
    counted_mean(3, dt=10)
    data = Path("saved").read_bytes()
    Path("saved").write_bytes(data[:-12] + b"\1" + data[-11:])
    with pytest.raises(ocean.CheckpointError, match="/c' fails its checksum"):
        counted_mean(4, dt=10)


MONTHS = {
    "proleptic_gregorian": [17, 29, 31],
    "noleap": [17, 28, 31],
    "360_day": [16, 30, 30],
    "julian": [17, 29, 31],
}


@pytest.mark.parametrize("calendar", MONTHS)
def test_months_follow_the_calendar(calendar):
    state, start = (
        {"c": hc.Grid(1).field()},
        cftime.datetime(2004, 1, 15, calendar=calendar),
    )
    months = ocean.Output("months.nc", state, start=start, interval="month", mean=True)
    options = dict(start="2004-12-30", calendar=calendar)
    years = ocean.Output("years.nc", state, interval="year", **options)
    days = ocean.Output(
        "days.nc", state, interval=DAY, during=("2005-02-28", "2005-03-01"), **options
    )
    run(state, sum(MONTHS[calendar]), [months, years, days], DAY, count)
    assert (np.diff(spans("months.nc")).ravel() / DAY).tolist() == MONTHS[calendar]
    ends = np.cumsum([0, *MONTHS[calendar]])
    assert read("months.nc").c[:, 0].values.tolist() == [
        *(ends[:-1] + 1 + ends[1:]) / 2
    ]

    def dates(path):
        return xr.load_dataset(path).time.dt.strftime("%m-%d").values.tolist()

    assert read("years.nc").time.calendar == calendar
    assert dates("years.nc") == ["12-30", "01-01"]
    assert dates("days.nc") == [
        "02-28",
        *["02-29", "02-30"] * (calendar == "360_day"),
        "03-01",
    ]


def test_an_interval_keeps_its_times_across_restarts_and_rounding():
    for steps in (4, 7, 30):
        state = {"c": hc.Grid(1).field()}
        output = ocean.Output("out.nc", state, interval=0.3)
        run(state, steps, output, 0.1, count, checkpoint="saved")
    assert read("out.nc").c[:, 0].values.tolist() == [*range(0, 31, 3)]


def test_a_region_has_its_cells_and_all_their_faces():
    domain, state = sea()
    region = {"x": slice(-3, None), "y": slice(1, 3), "z": 0}
    ocean.Output("all.nc", state, domain=domain).write(0)
    ocean.Output("part.nc", state, domain=domain, region=region).write(0)
    cut = dict(x=slice(2, 5), x_face=slice(2, 5), y=slice(1, 3), y_face=slice(1, 4))
    xr.testing.assert_identical(
        read("part.nc"), read("all.nc").isel(cut | dict(z=[0], z_face=[0, 1]))
    )


REFUSALS = {
    "calendar is one of": dict(calendar="lunar"),
    "start is a date .* in the noleap calendar": dict(
        start="2000-02-29", calendar="noleap"
    ),
    "interval is a number of seconds, a timedelta, 'month'": dict(interval="week"),
    "interval is a positive number": dict(interval=0),
    "mean is True, False, or a length of time": dict(mean="yes"),
    "needs an interval at least as long": dict(mean=60, interval=30),
    "during is a pair": dict(during=5),
    "during must end after it begins": dict(during=("2001-01-01", 5)),
    "during ends at 1991-01-01, before the start": dict(during=(None, "1991-01-01")),
    "is no date of the 360_day calendar": dict(
        during=("2001-01-31", None), calendar="360_day"
    ),
    "region maps some of the fields' axes": dict(region={"lon": 1}),
    "with no step": dict(region={"x": slice(0, 4, 2)}),
    "a cell's index or a slice": dict(region={"x": (0.5, 2)}),
    "reaches past the 5 cells": dict(region={"x": slice(2, 6)}),
    "is empty or": dict(region={"x": slice(4, 1)}),
    "past the 3 cells": dict(region={"z": -4}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_options_are_refused(message):
    with pytest.raises(hc.ArgumentError, match=message):
        ocean.Output("out.nc", sea()[1], **REFUSALS[message])


def test_bad_uses_are_refused():
    state = sea()[1]
    mean, store = (
        ocean.Output("out.nc", state, mean=True),
        ocean.Output("o.zarr", state),
    )
    for work, message in [
        (lambda: mean.write(0), "a mean needs the state after every step"),
        (lambda: run(state, 1, [mean, ocean.Output("out.nc", state)]), "two outputs"),
        (lambda: run(state, 1, {"means": mean}), "or a list of them, not a dict"),
        (lambda: run(state, 1, store, checkpoint="o.zarr/saved"), "inside the store"),
        (lambda: run(state, 1, [store, ocean.Output("o.zarr/a.nc", state)]), "inside"),
        (lambda: run(state, 1, store, overlap="no"), "overlap is True, False or None"),
    ]:
        with pytest.raises(hc.ArgumentError, match=message):
            work()
    assert os.listdir() == []


def test_a_file_of_another_calendar_or_of_snapshots_is_not_continued():
    ocean.Output("out.nc", state := sea()[1]).write(0)
    with pytest.raises(hc.ArgumentError, match="its calendar is proleptic_gregorian"):
        ocean.Output("out.nc", state, calendar="noleap").resume(0)
    with pytest.raises(hc.ArgumentError, match="its variables are not this output's"):
        ocean.Output("out.nc", state, mean=True).resume(0)


def test_a_bad_path_stops_the_run_before_its_first_step():
    state, taken = sea()[1], []
    output = ocean.Output("absent/out.nc", state, mean=True, interval=50)
    with pytest.raises(FileNotFoundError, match="absent"):
        run(state, 9, output, step=lambda *_: taken.append(1))
    assert not taken


@pytest.mark.parametrize(
    ("own", "options"), [({}, {}), ({"interval": 10}, {"overlap": False})]
)
def test_a_step_may_read_the_files_of_the_step_before(monkeypatch, own, options):
    write, seen = _records.Records.write, []

    def slowly(*arguments):
        threading.Event().wait(0.02)
        return write(*arguments)

    def step(state, time):
        shutil.copy("saved", f"kept {time:g}")
        seen.append(read("out.nc").time.values[-1])

    monkeypatch.setattr(_records.Records, "write", slowly)
    state = {"c": hc.Grid(3).field()}
    options = options | dict(checkpoint="saved", checkpoint_every=1, output_every=1)
    run(state, 3, ocean.Output("out.nc", state, **own), step=step, **options)
    assert seen == [0, 10, 20]
    assert [ocean.load_checkpoint(f"kept {t:g}", state).time for t in seen] == seen


def test_a_used_mean_is_refused_before_the_first_step():
    state, taken = {"c": hc.Grid(3).field()}, []
    output = ocean.Output("out.nc", state, mean=True, interval=40)
    run(state, 2, output, step=count)
    with pytest.raises(hc.ArgumentError, match="up to 10 s, but this run starts at 0"):
        run(state, 9, output, step=lambda *_: taken.append(1))
    assert not taken and spans("out.nc") == [[0, 20]]


def test_a_models_output_has_the_calendar_of_its_start():
    start = cftime.datetime(2000, 2, 30, calendar="360_day")
    grid = hc.Grid((4, 4, 2), 2, topology="bounded")
    ocean.Model(ocean.Domain(grid), 60, start=start).output("out.nc", "T").write(DAY)
    written = xr.load_dataset("out.nc").time.item()
    assert written == cftime.datetime(2000, 3, 1, calendar="360_day")


@pytest.mark.parametrize(("own", "overlap"), [({}, True), ({"interval": 50}, None)])
def test_steps_go_on_while_a_record_and_a_checkpoint_are_written(
    monkeypatch, own, overlap
):
    write, reached, waited = _records.Records.write, threading.Event(), []

    def held_up(self, name, record, block):
        if (name, record) == ("time", 1):
            waited.append(reached.wait(60))
        return write(self, name, record, block)

    def step(state, time):
        count(state, time)
        if time == 70:
            assert output.times == (0, 50)
            reached.set()
            raise LookupError

    monkeypatch.setattr(_records.Records, "write", held_up)
    state = {"c": hc.Grid(3).field()}
    output, every = (
        ocean.Output("out.nc", state, **own),
        dict(output_every=5, checkpoint_every=5, overlap=overlap),
    )
    with pytest.raises(LookupError):
        run(state, 20, output, step=step, checkpoint="saved", **every)
    assert waited == [True] and read("out.nc").c[:, 0].values.tolist() == [0, 5]
    assert ocean.load_checkpoint("saved", state).step == 5
    assert (state["c"].numpy() == 5).all()


@pytest.mark.parametrize("step_fails", [False, True])
def test_the_writers_error_reaches_the_user(monkeypatch, step_fails):
    write, failing = _records.Records.write, threading.Event()

    def full(self, name, record, block):
        if (name, record) == ("c", 1):
            assert not step_fails or failing.wait(60)
            raise OSError(28, "No space left on device")
        return write(self, name, record, block)

    def step(state, time):
        if step_fails and time == 50:
            failing.set()
            raise LookupError

    monkeypatch.setattr(_records.Records, "write", full)
    state = {"c": hc.Grid(3).field()}
    options = dict(step=step, checkpoint="saved", output_every=5, checkpoint_every=5)
    options["overlap"] = True
    output, message = ocean.Output("out.nc", state), "No space left on device.*out.nc"
    if step_fails:
        with pytest.raises(LookupError), pytest.warns(UserWarning, match=message):
            run(state, 20, output, **options)
    else:
        with pytest.raises(OSError, match=message):
            run(state, 20, output, **options)
    assert output.times == (0,) == tuple(read("out.nc").time)
    assert ocean.load_checkpoint("saved", state).step == 0


def test_files_are_written_where_no_thread_can_start(monkeypatch):
    """From Python 3.12 on, that is so in a function of `atexit`."""

    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(_writer, "_queues", {})
    monkeypatch.setattr(threading.Thread, "start", refuse)
    ocean.save_checkpoint("saved", state := {"c": hc.Grid(3).field()}, 7)
    assert ocean.load_checkpoint("saved", state).step == 7


def test_a_subclass_still_gets_each_write():
    class Doubling(ocean.Output):
        def write(self, time):
            twice.set(2 * state["c"].numpy())
            super().write(time)
            seen.append(read("out.nc").twice[-1, 0].item())

    state, seen = {"c": hc.Grid(3).field()}, []
    twice = state["c"].grid.field()
    run(state, 2, Doubling("out.nc", {"twice": twice}), step=count, output_every=1)
    assert seen == [0, 2, 4]


def test_a_released_output_with_a_domain_continues():
    """Release 0.1.0 wrote both files, in `run(state, 4, output, ...)` as below."""
    shutil.copy(DATA / "released_domain.nc", "out.nc")
    shutil.copy(DATA / "released_domain.checkpoint", "saved")
    for path, saved in ("out.nc", "saved"), ("new.nc", None):
        domain, state = sea()
        output = ocean.Output(path, state, domain=domain)
        run(state, 6, output, output_every=2, checkpoint=saved)
    old, new = read("out.nc"), read("new.nc")
    assert old.time.values.tolist() == [0, 20, 40, 60] and "area_cc" not in old
    for name in state:
        assert_same_bits(old[name].values, new[name].values)
