"""Times Halocline beside its GPU peers, and holds the times against the targets."""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from shutil import which

import peers
import report
from cases import TINY, Case
from compare import Result, compare
from report import OURS, STRICT, digits, table
from worker import OUT_OF_TIME

from . import Outcome, Run, supervise

Results = dict[Case, list[Result]]

# The workloads that have targets of their own come first.
WORKLOADS = "wave hdiff model weno shallow_water implicit fill wave10".split()
QUICK_PEERS = (OURS, STRICT, "CUDA", "JAX")
ROUNDS = 5
PROFILE_SECONDS = 45
METRICS = (
    "gpu__time_duration.sum",
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    "launch__registers_per_thread",
    "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
)


@dataclass(frozen=True)
class Series:
    title: str
    workloads: list[str]
    peers: tuple[str, ...] = QUICK_PEERS
    size: str = "usual"
    dtype: str = "float64"


SERIES = (
    Series("The usual size", WORKLOADS),
    Series("The large size", WORKLOADS[:3], size="large"),
    Series("Float32", WORKLOADS, dtype="float32"),
    Series("Small grids, where launches count", WORKLOADS, size="cache"),
    Series("The PTX baselines", ["wave", "row_fill"], (OURS, STRICT, "PTX baseline")),
    Series(
        "PyTorch, which is slow to compile",
        "wave hdiff weno shallow_water".split(),
        (OURS, STRICT, "torch.compile"),
    ),
)


def target_rows(results: Results, bandwidth: float) -> Iterator[list[str]]:
    """A row for each target: its name, its least value, and ours, fast and strict."""
    for case, outcomes in results.items():
        times = {r.peer: r.median for r in outcomes if r.usable}
        # Each target is a yardstick's seconds over ours.
        goals = [("JAX", times.get("JAX"), 2.0)]
        if case.name != "model":
            goals = [("hand-written CUDA", times.get("CUDA"), 1.0)]
        if case.name in ("wave", "hdiff"):
            goals.insert(0, ("a copy of its bytes", case.traffic / bandwidth, 0.85))
        for name, seconds, least in goals:
            ratios = [
                (seconds or math.nan) / times.get(peer, math.nan)
                for peer in (OURS, STRICT)
            ]
            cells = ["–" if math.isnan(ratio) else f"{ratio:.2f}" for ratio in ratios]
            verdict = "met" if ratios[0] >= least else "MISSED"
            yield [
                str(case),
                name,
                f"{least:.2f}",
                *cells,
                "not measured" if math.isnan(ratios[0]) else verdict,
            ]


def targets(run: Run, results: Results, bandwidth: float) -> str:
    if run.machine.emulated or run.brief:
        return "GPU speed is not measured: these times only show that the stage works."
    header = ["Workload", "Speed over", "Target", "Fast", "Strict", "Verdict, fast"]
    rows = table(header, list(target_rows(results, bandwidth)))
    return f"A copy on the device moves {digits(bandwidth / 1e9)} GB/s.\n\n{rows}"


def profile(run: Run) -> str:
    """Has Nsight Compute measure each kernel, and says how that went."""
    if run.machine.emulated or not (ncu := which("ncu")):
        return "No kernel was profiled: that takes a GPU and ncu."
    command = [ncu, "--metrics", ",".join(METRICS), "--csv", "--page", "raw"]
    command += ["--clock-control", "none", "--cache-control", "none"]
    command += [sys.executable, "-m", "stages.one_call", *WORKLOADS[:3]]
    end = min(run.deadline, time.monotonic() + PROFILE_SECONDS)
    status = supervise(
        command, run.output / "kernels.csv", lambda: time.monotonic() > end
    )
    if status == 0:
        return (
            "kernels.csv has each launch of wave, hdiff and the model, in that order."
        )
    return f"ncu {'failed' if status else 'ran out of time'}; see kernels.csv."


def perform(run: Run) -> Outcome:
    measured: dict[str, Results] = {}
    bandwidth, note = math.nan, ""

    def measure(title: str, case: Case, chosen: dict[str, tuple[str, str]]) -> None:
        rounds = 1 if run.brief else ROUNDS
        results = compare(case, chosen, rounds, run.deadline)
        measured.setdefault(title, {})[case] = results

    def save() -> str:
        summary = (
            f"{targets(run, measured.get(SERIES[0].title, {}), bandwidth)}\n\n{note}"
        )
        parts = [
            f"## {title}\n\n" + report.speed(results, bandwidth).replace("## ", "### ")
            for title, results in measured.items()
            if title != "The copy" or math.isnan(bandwidth)
        ]
        records = [
            {"series": title} | asdict(case) | asdict(result)
            for title, results in measured.items()
            for case, outcomes in results.items()
            for result in outcomes
        ]
        run.save("speed", [summary, *parts], records)
        return summary

    copy = Case("copy", TINY if run.brief else "usual", "float64")
    measure("The copy", copy, {"copy": peers.COPY["cuda"]})
    if (yardstick := measured["The copy"][copy][0]).usable:
        bandwidth = copy.traffic / yardstick.median
    # On tiny grids, the other sizes would only repeat the first.
    for series in (SERIES[0], SERIES[-2]) if run.brief else SERIES:
        for name in series.workloads:
            if not run.is_over:
                case = Case(name, TINY if run.brief else series.size, series.dtype)
                measure(series.title, case, {p: peers.GPU[p] for p in series.peers})
                save()
        if series is SERIES[0] and not run.is_over:
            note = profile(run)

    every = [
        (case, result)
        for results in measured.values()
        for case, outcomes in results.items()
        for result in outcomes
    ]
    lines = [f"- Failed: {r.peer} on {case}" for case, r in every if r.failed]
    lines += {f"- Skipped {r.peer}: {r.skipped}": 0 for _, r in every if r.skipped}
    return Outcome(
        "\n".join([save(), *lines]),
        failed=any(result.failed for _, result in every),
        unfinished=run.is_over or any(r.skipped == OUT_OF_TIME for _, r in every),
    )
