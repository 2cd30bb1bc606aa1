"""Runs the 3-D model on MPI ranks: its memory and what it sends."""

import json
import sys
import tempfile

import numpy as np
from cases import Case, example
from report import table
from worker import peak_memory

from support.mpiexec import counted, counting, mpiexec

# Nine ranks on this grid cut it three by three, so the middle one has 8 neighbours.
TRAFFIC_SIZES = ((48, 48, 8), (96, 96, 8), (48, 48, 16))


def on_each_rank(*size):
    from mpi4py import MPI

    def sent():
        messages = counted("messages_to", comm.size).sum(keepdims=True)
        return np.concatenate([messages, counted("bytes_sent"), counted("reductions")])

    comm, channel = MPI.COMM_WORLD, example()
    model, state = channel.build(size, ridge=400.0, comm=comm)
    channel.step(model, state, True)
    before = sent()
    channel.step(model, state, False)
    traffic = (sent() - before).tolist()
    everyone = comm.gather((traffic, peak_memory()))
    if comm.rank == 0:
        traffic, memory = map(max, zip(*everyone, strict=True))
        facts = dict(memory=memory, traffic=traffic)
        print(json.dumps(facts | dict(substeps=model.surface.substeps)))


def measure():
    size = Case("model", "usual", "float64").points
    with tempfile.TemporaryDirectory() as folder:
        command = *counting(folder), sys.executable, "-m", "mpi4py", __file__

        def run(ranks, threads, size):
            output = mpiexec(ranks, *command, *size, HALOCLINE_NUM_THREADS=str(threads))
            return json.loads(output)

        memory = [
            [*shape, run(*shape, size)["memory"] >> 20] for shape in ((1, 2), (2, 1))
        ]
        idle = run(2, 1, TRAFFIC_SIZES[0])["memory"]
        traffic = {each: run(9, 1, each) for each in TRAFFIC_SIZES}

    def spell(size):
        return " x ".join(map(str, size))

    sends = [
        [spell((nx // 3, ny // 3, nz)), facts["substeps"], *facts["traffic"]]
        for (nx, ny, nz), facts in traffic.items()
    ]
    return "\n\n".join(
        [
            "## Ranks",
            f"A step of the 3-D model at {spell(size)}. A rank of a run at "
            f"{spell(TRAFFIC_SIZES[0])} holds {idle >> 20} MiB.",
            table(["Ranks", "Threads each", "MiB a rank"], memory),
            "What a rank with eight neighbours sends in a step:",
            table(["Share", "Substeps", "Messages", "Bytes", "Reductions"], sends),
        ]
    )


if __name__ == "__main__":
    on_each_rank(*map(int, sys.argv[1:]))
