"""Compares Halocline with its peers, and measures its own fixed costs."""

import argparse
import dataclasses
import itertools
import json
import os
import sys
from pathlib import Path

import growth
import peers
import report
from cases import SIZES, WORKLOADS, Case
from compare import compare

HERE = Path(__file__).resolve().parent
PARTS = ("speed", "growth", "costs", "counts", "ranks")
TYPES = ("float64", "float32")
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15")


def parse():
    parser = argparse.ArgumentParser("tools/bench/run", description=__doc__)

    def subset(name, choices):
        parser.add_argument(name, nargs="+", choices=choices, help="default: all")

    parser.add_argument(
        "--short", action="store_true", help="only the usual size, in float64"
    )
    parser.add_argument(
        "--device",
        choices=("cpu", "cuda", "emulator"),
        default="cpu",
        help="the emulator checks the GPU peers' answers on small grids, untimed",
    )
    subset("--parts", PARTS)
    subset("--workloads", WORKLOADS)
    subset("--sizes", SIZES)
    subset("--types", TYPES)
    subset("--peers", {**peers.CPU, **peers.GPU})
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--rounds", type=int, help="samples; default: 9, or 5 if short")
    parser.add_argument(
        "--output",
        type=Path,
        default=HERE.parents[1] / "build" / "bench",
        help="the folder for results.md, results.json and results.png",
    )
    parser.add_argument(
        "--bundle", type=Path, metavar="FILE", help="only pack the GPU half, as .tar.xz"
    )
    parser.add_argument(
        "--pythons",
        nargs="+",
        default=PYTHONS,
        metavar="3.N",
        help="those that the bundle is built for; others need a C++ compiler to start",
    )
    options = parser.parse_args()
    if not 1 <= options.threads <= len(os.sched_getaffinity(0)):
        parser.error(f"--threads must be from 1 to {len(os.sched_getaffinity(0))}")
    if options.rounds is None:
        options.rounds = 5 if options.short else 9
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    known = peers.CPU if options.device == "cpu" else peers.GPU
    if options.peers and not known.keys() & options.peers:
        parser.error(f"--peers names none that runs on --device {options.device}")
    if options.parts is None:
        options.parts = list(PARTS if options.device == "cpu" else PARTS[:1])
        if "growth" in options.parts and (options.short or options.sizes):
            options.parts.remove("growth")
    if "growth" in options.parts and options.device != "cpu":
        parser.error("--parts growth is measured on the CPU only")
    return options


def limit_threads(count):
    """Workers inherit the cores and the settings. JAX goes by the cores alone."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])
    for library in ("HALOCLINE", "OMP", "NUMBA", "HL"):
        os.environ[f"{library}_NUM_THREADS"] = str(count)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def workloads(options):
    # The row fill exists for its PTX baseline, in one size.
    names = [n for n in WORKLOADS if n != "row_fill" or options.device != "cpu"]
    return options.workloads or names


def types(options):
    return options.types or (TYPES[:1] if options.short else TYPES)


def cases(options):
    emulated = options.device == "emulator"
    sizes = ["cache"] if emulated else ["usual"] if options.short else SIZES
    for dtype, size, name in itertools.product(
        types(options), options.sizes or sizes, workloads(options)
    ):
        if name != "row_fill" or size == (options.sizes or sizes)[0]:
            yield Case(name, size, dtype)


def speed(options):
    """The report's section, and whether every peer that ran gave the right answer."""
    table = peers.CPU if options.device == "cpu" else peers.GPU
    table = {name: table[name] for name in options.peers or table if name in table}
    rounds = 0 if options.device == "emulator" else options.rounds
    results = {}
    for case in cases(options):
        results[case] = compare(case, table, rounds)
        records = [
            dataclasses.asdict(case) | dataclasses.asdict(result)
            for case, outcomes in results.items()
            for result in outcomes
        ]
        (options.output / "results.json").write_text(json.dumps(records, indent=1))
    passed = not any(r.failed for outcomes in results.values() for r in outcomes)
    if not rounds:
        return report.checks(results), passed
    copy = Case("copy", "usual", "float64")
    (yardstick,) = compare(copy, {"copy": peers.COPY[options.device]}, rounds)
    if not yardstick.usable:
        sys.exit(f"the copy bandwidth cannot be measured: {yardstick.failed}")
    if options.device == "cpu":
        report.plot(results, options.output / "results.png")
    return report.speed(results, copy.traffic / yardstick.median), passed


def main():
    options = parse()
    if options.bundle:
        import bundle

        return bundle.pack(options.bundle, options.pythons)
    limit_threads(options.threads)
    if options.device == "emulator":
        from support.emulator import LIBRARY

        os.environ["HALOCLINE_CUDA_DRIVER"] = str(LIBRARY)
    options.output.mkdir(parents=True, exist_ok=True)

    passed = True
    with open(options.output / "results.md", "w") as saved:

        def show(section):
            for file in (saved, sys.stdout):
                print(section, end="\n\n", file=file, flush=True)

        show(report.machine(options.device, options.threads))
        if "speed" in options.parts:
            text, passed = speed(options)
            show(text)
        if "growth" in options.parts:
            show(growth.measure(workloads(options), types(options), options.rounds))
        if "costs" in options.parts:
            import costs

            show(costs.measure(1 if options.short else 3))
        if "counts" in options.parts:
            import counts

            show(counts.measure())
        if "ranks" in options.parts:
            import ranks

            show(ranks.measure(1 if options.short else 3))
    print(f"Saved in {options.output}", file=sys.stderr)
    return not passed


if __name__ == "__main__":
    sys.exit(main())
