"""A run that is stopped at random moments ends with an unbroken run's files.

Each attempt is a forked process, which stops itself at a call that the seed picks.
That call may be the writer's, on its own thread. HALOCLINE_TEST_STOP_SEEDS gives the
number of seeds.
"""

import ctypes
import errno
import os
import random
import resource
import signal
import sys
import traceback
import warnings

import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from halocline.ocean._writer import on_thread

SEEDS = range(int(os.environ.get("HALOCLINE_TEST_STOP_SEEDS", 3)))
FILE_CALLS = """open write seek truncate flush fsync replace rename unlink mkdir rmdir
    __exit__""".split()
FINISHED, FAILED, STOPPED = 0, 1, 2


@hc.stencil
def advance(new, now, count, time):
    new[...] = now / 2 + time
    count[...] = ~count if count.dtype == bool else count + 1


class Model:
    """A script that the seed makes up, which may change `dt` part of the way."""

    def __init__(self, seed, folder):
        choose = random.Random(seed).choice
        size = choose([(3, 3, 1), (5, 4, 3), (40, 30, 2)])
        topology = ("periodic", "bounded", "bounded")
        grid = hc.Grid(size, 1, topology=topology, dtype=choose(["f4", "f8"]))
        domain = ocean.Domain(grid, lambda x, y: 1.0 * (x > 1))
        self.state = {"now": domain.field("cfc"), "new": domain.field("cfc")}
        self.state["count"] = grid.field(axes="y", dtype=choose(["?", "i4", "i8"]))
        self.state["now"].set(lambda x, y, z: x + 10 * y + 100 * z)
        shown = choose([self.state, {k: self.state[k] for k in ("count", "now")}])
        means = [
            dict(mean=True, interval=0.35),
            dict(mean=0.15, interval=0.3, region={"x": slice(1, 3)}),
            dict(mean=True, during=(0.15, None)),
        ]
        # Of each three seeds, one has Zarr snapshots and one has Zarr means.
        self.names = [
            ("out.nc", "means.nc"),
            ("out.zarr", "means.nc"),
            ("out.nc", "means.zarr"),
        ][seed % 3]
        self.options = dict(
            output=[
                ocean.Output(folder / name, shown, domain=choose([domain, None]), **own)
                for name, own in zip(self.names, [{}, choose(means)], strict=True)
            ],
            output_every=choose([1, 2, 3, None]),
            checkpoint=folder / "saved",
            checkpoint_every=choose([1, 2, 5, None]),
            check_every=choose([1, 4]),
        )
        self.legs = choose([[(0.1, 8)], [(0.1, 3), (0.07, 9)]])

    def step(self, clock):
        s = self.state
        advance(s["new"], s["now"], s["count"], clock.time)
        s["now"], s["new"] = s["new"], s["now"]

    def run(self, leg):
        dt, steps = self.legs[leg]
        options = self.options | dict(dt=dt, steps=steps, with_clock=True)
        ocean.run(self.step, self.state, progress=False, **options)


class Alarm:
    """Counts calls and returns, or only those on files, and acts at one of them."""

    def __init__(self, files_only, moment=None, action=None):
        self.files_only, self.moment, self.action = files_only, moment, action
        self.count = 0

    def __call__(self, frame, event, function):
        if not self.files_only or getattr(function, "__name__", "") in FILE_CALLS:
            self.count += 1
            if self.moment and self.count >= self.moment:
                self.moment = None
                self.action()

    def watch(self, work):
        on_thread(lambda: sys.setprofile(self))
        try:
            sys.setprofile(self)
            work()
        finally:
            sys.setprofile(None)
            self.moment = None
            on_thread(lambda: sys.setprofile(None))


def fill_disk(room):
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.setrlimit(resource.RLIMIT_FSIZE, (hard if room is None else room, hard))


def kill_within_a_write(room):
    """The system writes as many bytes as fit, and then ends the process."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Python sets handlers only from its main thread.
    ctypes.CDLL(None).signal(signal.SIGXFSZ, None)
    fill_disk(room)


STOPS = {
    "SIGINT": lambda room: signal.raise_signal(signal.SIGINT),
    "SIGKILL": lambda room: signal.raise_signal(signal.SIGKILL),
    "full disk": fill_disk,
    "killed within a write": kill_within_a_write,
}


def attempt(model, leg, alarm, retries):
    """Runs in a new process; a retry is in the same one, as in a notebook."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = FAILED
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        warnings.simplefilter("error", UserWarning)
        try:
            alarm.watch(lambda: model.run(leg))
            status = FINISHED
        except (KeyboardInterrupt, OSError) as error:
            fill_disk(None)
            assert isinstance(error, KeyboardInterrupt) or error.errno == errno.EFBIG
            if retries:
                model.run(leg)
            status = FINISHED if retries else STOPPED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def records(path):
    with xr.open_dataset(path, decode_cf=False) as file:
        return {n: v.values for n, v in file.variables.items() if "time" in v.dims}


def contents(folder):
    paths = folder.rglob("*")
    return {
        p.relative_to(folder): p.read_bytes() if p.is_file() else b"" for p in paths
    }


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_stopped_run_ends_with_the_files_of_an_unbroken_one(seed, tmp_path):
    rng, whole = random.Random(seed), tmp_path / "whole"
    calls = {}
    # The first of these compiles, which a limit on the size of files would prevent.
    for files_only in (None, False, True):
        (folder := tmp_path / f"counted {files_only}").mkdir()
        model, counter = Model(seed, folder), Alarm(files_only)
        for leg in range(len(model.legs)):
            if files_only is None:
                model.run(leg)
                ocean.load_checkpoint(folder / "saved", model.state)
            else:
                counter.watch(lambda: model.run(leg))  # noqa: B023
        calls[files_only] = counter.count // len(model.legs)
    folder.rename(whole)
    expected = {name: records(whole / name) for name in model.names}
    largest = max(map(len, contents(whole).values()))

    stopped = 0
    for first in STOPS:
        (folder := tmp_path / first).mkdir()
        model = Model(seed, folder)
        for leg in range(len(model.legs)):
            for stop in [first, *rng.choices(list(STOPS), k=3), None]:
                files_only, room = rng.random() < 0.6, rng.randrange(largest)
                moment = stop and rng.randint(1, calls[files_only] * 2 // 3)
                alarm = Alarm(files_only, moment, lambda: STOPS[stop](room))  # noqa: B023
                status = attempt(model, leg, alarm, retries=rng.random() < 0.2)
                assert status in (FINISHED, STOPPED, -signal.SIGKILL, -signal.SIGXFSZ)
                stopped += status != FINISHED
                # Whoever looks at the file meanwhile sees only finished records.
                for file in (name for name in model.names if (folder / name).exists()):
                    # A mean that the end of the first leg cut short is replaced later.
                    skips = file.startswith("means") and len(model.legs) > 1
                    for name, values in records(folder / file).items():
                        count = max(len(values) - skips, 0)
                        np.testing.assert_equal(
                            values[:count], expected[file][name][:count]
                        )
        assert contents(folder) == contents(whole)
    assert stopped >= 2
