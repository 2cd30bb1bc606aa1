"""Lets two ranks of one thread and one process of two threads take turns in one run."""

import itertools
import json
import os
import statistics
import sys
import time
from typing import Any

import numpy as np
from cases import MEDIUM, Case, example
from peers import Program, with_halocline
from report import digits, table
from worker import seconds

import halocline as hc
from support.mpiexec import mpiexec

WORKLOADS = ("model", "wave", "wave10", "hdiff", "weno", "implicit", "shallow_water")
COUNT = 2


def model(case: Case, comm: object) -> Program:
    channel = example()
    setup, state = channel.build(case.points, ridge=400.0, comm=comm)
    channel.step(setup, state, True)
    outputs = [getattr(state, name) for name in case.workload.outputs]
    return Program(lambda: channel.step(setup, state, False), lambda: outputs)


def wave_steps(old: Any, now: Any, vsq: Any, steps: Any) -> None:
    """The fields of a grid have rules, so unlike bare arrays they must be filled."""
    for _ in hc.loop(steps):
        hc.fill_halo(now)
        with_halocline.wave_step(old, now, vsq)
        hc.swap(old, now)


def stencil(case: Case, comm: object) -> Program:
    workload = getattr(with_halocline, case.name)
    grid = hc.Grid(case.points, case.workload.halo, comm=comm)
    fields = {}
    for name, array in case.arrays().items():
        fields[name] = field = grid.field("-" * len(case.points))
        field.set(array[case.interior].T)
    function = hc.stencil(wave_steps if case.name == "wave10" else workload.function)
    return Program(
        lambda: function(*fields.values(), *workload.numbers),
        lambda: [fields[name] for name in case.workload.outputs],
    )


def start(case: Case, comm: object, threads: int) -> Program:
    """A program that has run once, which is when it reads its number of threads."""
    os.environ["HALOCLINE_NUM_THREADS"] = str(threads)
    program = (model if case.name == "model" else stencil)(case, comm)
    program.run()
    return program


def on_each_rank(case: Case, rounds: int) -> None:
    """The first rank also holds the whole grid. The other sleeps while that runs."""
    from support.ranks import WORLD, rest

    def on_ranks(calls: int) -> float:
        WORLD.Barrier()
        began = time.perf_counter()
        for _ in range(calls):
            shared.run()
        WORLD.Barrier()
        return (time.perf_counter() - began) / calls

    shared = start(case, WORLD, 1)
    whole = start(case, None, COUNT) if WORLD.rank == 0 else None
    rest(WORLD)
    for index, field in enumerate(shared.results()):
        values = field.numpy()
        if whole and not np.array_equal(values, whole.results()[index].numpy()):
            sys.exit(f"{case}: the ranks' answer differs from the threads'")
    calls = WORLD.bcast(1 + int(case.sample_time / on_ranks(1)))
    pairs = []
    for _ in range(rounds):
        threads = whole and seconds(whole, calls)
        rest(WORLD)
        pairs.append((threads, on_ranks(calls)))
    if whole:
        print(json.dumps(pairs))


def measure(names: list[str], sizes: list[str] | None, rounds: int) -> str:
    rows = []
    for size, name in itertools.product(sizes or ["usual"], WORKLOADS):
        if name not in names or (size == "medium" and name not in MEDIUM):
            continue
        case = Case(name, size, "float64")
        print(f"{case}: ranks and threads", file=sys.stderr)
        command = sys.executable, "-m", "mpi4py", __file__, name, size, rounds
        pairs = json.loads(mpiexec(COUNT, *command, PYTHONPATH=":".join(sys.path)))
        times = (1e3 * statistics.median(each) for each in zip(*pairs, strict=True))
        low, speed, high = np.percentile([a / b for a, b in pairs], [25, 50, 75])
        rows.append([case, *map(digits, times), f"{speed:.2f} ({low:.2f}-{high:.2f})"])
    header = ["Workload", "Two threads, ms", "Two ranks, ms", "Ranks over threads"]
    return "\n\n".join(
        [
            "## Two ranks and two threads",
            "They take turns in one run, in strict arithmetic, and give the same bits. "
            "A speed is the median over pairs of turns, with its quartiles.",
            table(header, rows),
        ]
    )


if __name__ == "__main__":
    on_each_rank(Case(*sys.argv[1:3], "float64"), int(sys.argv[3]))
