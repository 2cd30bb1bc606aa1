"""Runs the 3-D model on MPI ranks: its speed, its memory and what it sends."""

import json
import statistics
import sys
import tempfile
import time

import numpy as np
from cases import Case, example
from report import digits, table
from worker import peak_memory

from support.mpiexec import counted, counting, mpiexec

STEPS = 5
# Nine ranks on this grid cut it three by three, so the middle one has 8 neighbours.
TRAFFIC_SIZES = ((48, 48, 8), (96, 96, 8), (48, 48, 16))


def on_each_rank(steps, *size):
    from mpi4py import MPI

    def sent():
        messages = counted("messages_to", comm.size).sum(keepdims=True)
        return np.concatenate([messages, counted("bytes_sent"), counted("reductions")])

    comm, channel = MPI.COMM_WORLD, example()
    model, state = channel.build(size, ridge=400.0, comm=comm)
    channel.step(model, state, True)
    before, seconds = sent(), []
    for _ in range(steps):
        comm.Barrier()
        start = time.perf_counter()
        channel.step(model, state, False)
        comm.Barrier()
        seconds.append(time.perf_counter() - start)
    traffic = ((sent() - before) // steps).tolist()
    everyone = comm.gather((traffic, peak_memory()))
    if comm.rank == 0:
        traffic, memory = map(max, zip(*everyone, strict=True))
        facts = dict(seconds=min(seconds), memory=memory, traffic=traffic)
        print(json.dumps(facts | dict(substeps=model.surface.substeps)))


def measure(rounds):
    size = Case("model", "usual", "float64").points
    with tempfile.TemporaryDirectory() as folder:
        command = *counting(folder), sys.executable, "-m", "mpi4py", __file__

        def run(ranks, threads, size, steps=1):
            output = mpiexec(
                ranks, *command, steps, *size, HALOCLINE_NUM_THREADS=str(threads)
            )
            return json.loads(output)

        shapes = {(1, 2): [], (2, 1): []}
        for _ in range(rounds):
            for (ranks, threads), runs in shapes.items():
                runs.append(run(ranks, threads, size, STEPS))
        idle = run(2, 1, TRAFFIC_SIZES[0])["memory"]
        traffic = {each: run(9, 1, each) for each in TRAFFIC_SIZES}

    def spell(size):
        return " x ".join(map(str, size))

    seconds = [
        statistics.median(r["seconds"] for r in runs) for runs in shapes.values()
    ]
    speed = [
        [
            *shape,
            digits(1e3 * step),
            digits(seconds[0] / step),
            runs[-1]["memory"] >> 20,
        ]
        for (shape, runs), step in zip(shapes.items(), seconds, strict=True)
    ]
    sends = [
        [spell((nx // 3, ny // 3, nz)), facts["substeps"], *facts["traffic"]]
        for (nx, ny, nz), facts in traffic.items()
    ]
    return "\n\n".join(
        [
            "## Ranks",
            f"A step of the 3-D model at {spell(size)}. A rank of a run at "
            f"{spell(TRAFFIC_SIZES[0])} holds {idle >> 20} MiB.",
            table(["Ranks", "Threads each", "ms", "Speed", "MiB a rank"], speed),
            "What a rank with eight neighbours sends in a step:",
            table(["Share", "Substeps", "Messages", "Bytes", "Reductions"], sends),
        ]
    )


if __name__ == "__main__":
    on_each_rank(*map(int, sys.argv[1:]))
