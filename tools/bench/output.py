"""Times a month of the global ocean with daily output, over the same month without."""

import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from report import digits, table

DAY, DAYS = 86400, 30
NOTHING = "none"
STREAMS = {
    "snapshots, NetCDF": ("days.nc", {}),
    "snapshots, Zarr": ("days.zarr", {}),
    "means, NetCDF": ("days.nc", {"mean": True}),
}


def month(model, stream, days):
    """Seconds on the clock and of all threads, those of making the file, and bytes."""
    with tempfile.TemporaryDirectory() as folder:
        begun, output = time.perf_counter(), None
        if stream != NOTHING:
            name, options = STREAMS[stream]
            output = model.output(Path(folder, name), interval=DAY, **options)
        model.run(0, output=output, progress=False)
        start = time.perf_counter(), time.process_time()
        model.run(round(days * DAY / model.dt), output=output, progress=False)
        spent = time.perf_counter() - start[0], time.process_time() - start[1]
        size = sum(path.stat().st_size for path in Path(folder).rglob("*"))
        return *spent, start[0] - begun, size


def sample(rounds, degrees):
    os.environ["HALOCLINE_NUM_THREADS"] = "1"
    from peers.with_globe import build

    model, streams = build(degrees, "float64"), [NOTHING, *STREAMS]
    for stream in streams:
        month(model, stream, 1)
    return [{s: month(model, s, DAYS) for s in streams} for _ in range(rounds)]


def measure(rounds: int, degrees: int) -> str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        turns = pool.submit(sample, rounds, degrees).result()
    rows = []
    for stream in NOTHING, *STREAMS:
        clock, processor = (
            statistics.median(turn[stream][i] / turn[NOTHING][i] for turn in turns)
            for i in (0, 1)
        )
        seconds, _, making, size = turns[-1][stream]
        ratios = f"{clock:.3f}", f"{processor:.3f}"
        rows.append([stream, *ratios, digits(seconds), digits(making), size >> 20])
    heads = (
        "Time over none",
        "Processor time over none",
        "Seconds",
        "Making the file, s",
        "MiB",
    )
    return "\n\n".join(
        [
            "## Daily output of the global ocean",
            f"{DAYS} days of the {degrees}-degree ocean in float64, on one thread "
            "beside the writer's. Each day has a record of u, v, w, eta, T and S, in "
            "the folder for temporary files. The ratios include the wait for the last "
            "record, but not the making of the file, which a run does once.",
            table(["Output", *heads], rows),
        ]
    )
