"""Lets the sizes of a workload take turns, to show how Halocline's costs grow."""

import sys
from contextlib import ExitStack

import peers
from cases import SIZES, Case
from compare import Result, first_answer, start, take_turns
from report import OURS, digits, table


def row(name, dtype, rounds):
    cases = {size: Case(name, size, dtype) for size in SIZES}
    results = {size: Result(OURS) for size in SIZES}
    with ExitStack() as stack:
        workers = {}
        for size, case in cases.items():
            print(f"{case}: {OURS}", file=sys.stderr)
            workers[size] = start(stack, peers.CPU[OURS], case)
            first_answer(workers[size], results[size])
        take_turns(workers, results, rounds)
    for size, result in results.items():
        if not result.usable:
            sys.exit(f"{cases[size]} failed: {result.failed or result.skipped}")
    each = {size: results[size].median / cases[size].updates for size in SIZES}
    return [
        f"{name} {dtype}",
        *(f"{digits(1e9 * each[s])} ({results[s].spread:.0%})" for s in SIZES),
        f"{each['large'] / each['usual']:.2f}",
        f"{results['large'].memory / results['usual'].memory:.1f}",
    ]


def measure(names, types, rounds):
    header = ["Workload", *SIZES, "Time, large over usual", "Memory, large over usual"]
    rows = [row(name, dtype, rounds) for dtype in types for name in names]
    title = "## Nanoseconds a point and step, by size: median (interquartile range)"
    return f"{title}\n\n{table(header, rows)}"
