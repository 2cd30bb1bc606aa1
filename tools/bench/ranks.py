"""Runs the 3-D model on MPI ranks: its memory and what it sends."""

import json
import sys
import tempfile

import numpy as np
from cases import Case, example
from report import table
from worker import peak_memory

from support.mpiexec import counted, counting, mpiexec

# Nine ranks cut these grids three by three, so the middle one has 8 neighbours.
# The large ones serve the projection, and take the wide halos that a GPU would.
TRAFFIC_SIZES = {(96, 96, 8): "CPU", (768, 768, 4): "GPU", (768, 768, 8): "GPU"}
IDLE_SIZE = (48, 48, 8)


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

        def run(ranks, threads, size, device="CPU"):
            settings = {
                "HALOCLINE_NUM_THREADS": str(threads),
                "HALOCLINE_TEST_DEPTH": "gpu" if device == "GPU" else "",
            }
            return json.loads(mpiexec(ranks, *command, *size, **settings))

        memory = [
            [*shape, run(*shape, size)["memory"] >> 20] for shape in ((1, 2), (2, 1))
        ]
        idle = run(2, 1, IDLE_SIZE)["memory"]
        traffic = {each: run(9, 1, *each) for each in TRAFFIC_SIZES.items()}

    def spell(size):
        return " x ".join(map(str, size))

    sends = [
        [spell((nx // 3, ny // 3, nz)), device, *facts["traffic"]]
        for ((nx, ny, nz), device), facts in traffic.items()
    ]
    return "\n\n".join(
        [
            "## Ranks",
            f"A step of the 3-D model at {spell(size)}. A rank of a run at "
            f"{spell(IDLE_SIZE)} holds {idle >> 20} MiB.",
            table(["Ranks", "Threads each", "MiB a rank"], memory),
            "The most that any of nine ranks sends in a step of "
            f"{max(facts['substeps'] for facts in traffic.values())} substeps:",
            table(["Share", "Priced for", "Messages", "Bytes", "Reductions"], sends),
        ]
    )


if __name__ == "__main__":
    on_each_rank(*map(int, sys.argv[1:]))
