"""Compares Halocline with its peers, and measures its own fixed costs."""

import argparse
import dataclasses
import itertools
import json
import os
import sys
from pathlib import Path

# The GPU peers and the emulator use the tests' support package.
sys.path.append(str(Path(__file__).resolve().parents[2] / "test" / "python"))

import contest
import gradients
import growth
import peers
import programs
import report
from cases import MEDIUM, SIZES, TINY, WORKLOADS, Case
from compare import compare

HERE = Path(__file__).resolve().parent
PARTS = (
    "speed",
    "programs",
    "growth",
    "batches",
    "globe",
    "output",
    "solver",
    "gradients",
    "costs",
    "counts",
    "ranks",
    "turns",
)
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
    subset("--programs", programs.NAMES)
    subset("--sizes", (*SIZES, "medium", TINY))
    subset("--types", TYPES)
    subset("--peers", {**peers.CPU, **peers.GPU, **dict.fromkeys(contest.CONTENDERS)})
    parser.add_argument(
        "--tuned", action="store_true", help="add Halocline with tune=True"
    )
    parser.add_argument(
        "--against", type=Path, metavar="DIR", help="add another built checkout"
    )
    parser.add_argument(
        "--target",
        metavar="CPU",
        help="compile Halocline, C and Fortran for this processor, such as znver3 for "
        "AVX2, and leave out the other peers",
    )
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument(
        "--rounds",
        type=int,
        help="samples; 0 only checks the answers; default: 9, or 5 if short",
    )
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
    if options.rounds < 0:
        parser.error("--rounds must not be negative")
    if options.device == "emulator":
        options.rounds = 0
    if options.target and options.device != "cpu":
        parser.error("--target is for the CPU only")
    for needed in ("build/lib/libhalocline.so", "python/halocline"):
        if options.against and not (options.against / needed).exists():
            parser.error(f"--against needs a built checkout, with {needed}")
    asked = options.parts
    options.parts = [
        p for p in asked or usual_parts(options) if not obstacle(p, options)
    ]
    if asked or not options.parts:
        for part in asked or usual_parts(options):
            if reason := obstacle(part, options):
                parser.error(f"--parts {part} {reason}")
    return options


def usual_parts(options):
    if options.programs:
        return ["speed", "programs"] if options.workloads else ["programs"]
    if options.device != "cpu" or not options.rounds:
        return ["speed", "programs"]
    slow = {"growth": options.short or options.sizes, "gradients": options.short}
    slow["output"] = options.short or options.sizes
    return [p for p in PARTS if not slow.get(p)]


def obstacle(part, options):
    """Why a part cannot run with these options, if it cannot."""
    if part == "speed":
        if not chosen_peers(options):
            return f"has none of these peers on --device {options.device}"
        if not any(cases(options)):
            return "has none of these workloads at these sizes"
    elif part == "programs":
        if not any(contest.cases(options)):
            return "has none of these programs at these sizes"
    elif part == "gradients" and not gradients.cases(options):
        return "has none of these workloads at these sizes"
    elif part == "gradients" and options.target:
        return "does not take --target"
    elif part == "turns" and (options.target or options.threads != 2):
        return "takes neither --target nor other than two --threads"
    elif part in ("growth", "gradients", "turns"):
        if options.device != "cpu":
            return "is measured on the CPU only"
        if not options.rounds:
            return "needs at least one round"
    elif options.target:
        return "does not take --target"
    return None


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
    sizes = options.sizes or ([*sizes, "medium"] if sizes is SIZES else sizes)
    for dtype, size, name in itertools.product(
        types(options), sizes, workloads(options)
    ):
        if size == "medium" and name not in MEDIUM:
            continue
        if name != "row_fill" or size == sizes[0]:
            yield Case(name, size, dtype)


def chosen_peers(options):
    known = peers.CPU if options.device == "cpu" else peers.GPU
    names = options.peers or known
    if options.target:
        names = [name for name in names if name in (report.OURS, report.STRICT, "C")]
    table = {name: known[name] for name in names if name in known}
    return table | peers.rivals(known[report.OURS], options.tuned, options.against)


def save(results, path):
    records = [
        dataclasses.asdict(case) | dataclasses.asdict(result)
        for case, outcomes in results.items()
        for result in outcomes
    ]
    path.write_text(json.dumps(records, indent=1))


def all_agree(results):
    return not any(r.failed for outcomes in results.values() for r in outcomes)


def run_programs(options):
    """The report's section, and whether every contender gave the right answer."""
    results = {}
    for case in contest.cases(options):
        results[case] = compare(
            case,
            contest.contenders(case, options),
            options.rounds,
            untimed=contest.untimed(options),
            # Tuning times its candidates, so nothing else may run beside it.
            together=not options.tuned,
        )
        save(results, options.output / "programs.json")
    return contest.section(results), all_agree(results)


def speed(options):
    """The report's section, and whether every peer that ran gave the right answer."""
    table = chosen_peers(options)
    rounds = options.rounds
    results = {}
    for case in cases(options):
        results[case] = compare(case, table, rounds)
        save(results, options.output / "results.json")
    passed = all_agree(results)
    if not rounds:
        return report.checks(results), passed
    if (options.tuned or options.against) and table.keys() <= {*report.HALOCLINE}:
        return report.speed(results), passed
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
    if options.against:
        os.environ[peers.CHECKOUT] = str(options.against.resolve())
    if options.target:
        os.environ[peers.TARGET] = options.target
    options.output.mkdir(parents=True, exist_ok=True)

    passed = True
    with open(options.output / "results.md", "w") as saved:

        def show(section):
            for file in (saved, sys.stdout):
                print(section, end="\n\n", file=file, flush=True)

        show(report.machine(options.device, options.threads, options.target))
        if "speed" in options.parts:
            text, passed = speed(options)
            show(text)
        if "programs" in options.parts:
            text, agreed = run_programs(options)
            passed &= agreed
            show(text)
        if "growth" in options.parts:
            show(growth.measure(workloads(options), types(options), options.rounds))
        if "batches" in options.parts:
            import batches

            show(batches.measure(3 if options.short else 9))
        if "globe" in options.parts:
            import globe

            show(globe.measure(max(options.rounds, 1), bool(options.against)))
        if "output" in options.parts:
            import output

            show(output.measure(*((1, 4) if options.short else (5, 1))))
        if "costs" in options.parts:
            import costs

            show(costs.measure(1 if options.short else 3))
        if "counts" in options.parts:
            import counts

            show(counts.measure())
        if "solver" in options.parts:
            import solver

            sizes = solver.SIZES[:1] if options.short or options.sizes else solver.SIZES
            show(solver.measure(sizes, options.rounds // 4 + 1))
        if "gradients" in options.parts:
            text, agreed = gradients.measure(options)
            passed &= agreed
            show(text)
        if "ranks" in options.parts:
            import ranks

            show(ranks.measure())
        if "turns" in options.parts:
            import turns

            show(turns.measure(workloads(options), options.sizes, options.rounds))
    print(f"Saved in {options.output}", file=sys.stderr)
    return not passed


if __name__ == "__main__":
    sys.exit(main())
