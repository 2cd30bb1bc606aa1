"""Tunes each workload and program, which must leave every bit as it is."""

import json
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field
from pathlib import Path

import programs
from cases import TINY
from report import digits, table

from . import Outcome, Run, supervise
from .tune_one import case_of

# The model is slowest to compile, so it starts first.
NAMES = ("model", "wave", "hdiff", "weno", "shallow_water", "implicit", *programs.NAMES)
COMMAND = (sys.executable, "-m", "stages.tune_one")


@dataclass
class Trial:
    case: str
    # Seconds a call; 0 if the time ran out.
    untuned: float = 0
    tuned: float = 0
    failed: str = ""
    # The rows of HALOCLINE_TUNE_LOG.
    log: list[list[str]] = field(default_factory=list)


def tune(run: Run, name: str, size: str, folder: Path) -> Trial:
    trial = Trial(str(case_of(name, size)))
    if run.is_over:
        return trial
    output, log = folder / f"{name}.out", folder / f"{name}.log"
    log.touch()
    status = supervise(
        [*COMMAND, name, size, folder / "lock"],
        output,
        lambda: run.is_over,
        HALOCLINE_TUNE_LOG=str(log),
        CUDA_CACHE_PATH=str(folder / name),
    )
    trial.log = [row.split("\t") for row in log.read_text().splitlines()]
    last = ["", *output.read_text(errors="replace").splitlines()][-1]
    if status:
        trial.failed = f"it ended with status {status}: {last:.300}"
    elif status == 0:
        times = json.loads(last)
        trial.untuned, trial.tuned = times["untuned"], times["tuned"]
        if times["checksums"][0] != times["checksums"][1]:
            trial.failed = "tuning changed its bits"
    return trial


def describe(run: Run, trials: list[Trial]) -> str:
    timed = [trial for trial in trials if trial.tuned and not trial.failed]
    rows = [
        [
            t.case,
            digits(1e3 * t.untuned),
            digits(1e3 * t.tuned),
            f"{t.untuned / t.tuned:.2f}",
        ]
        for t in timed
    ]
    if timed:
        mean = statistics.geometric_mean(t.untuned / t.tuned for t in timed)
        rows.append(["geometric mean", "", "", f"{mean:.2f}"])
    header = ["Program", "Untuned, ms", "Tuned, ms", "Speed over untuned"]
    failures = [f"- Failed: {t.case}: {t.failed}" for t in trials if t.failed]
    parts = [table(header, rows), "\n".join(failures)]
    if run.machine.emulated or run.brief:
        parts.insert(0, "These times only show that the stage works.")
    return "\n\n".join(filter(None, parts))


def perform(run: Run) -> Outcome:
    names, size = (NAMES[1:3], TINY) if run.brief else (NAMES, "usual")
    trials: list[Trial] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(run.machine.cores) as pool,
    ):
        started = [pool.submit(tune, run, name, size, Path(folder)) for name in names]
        for done in as_completed(started):
            trials.append(done.result())
            run.save("sweep", [describe(run, trials)], list(map(asdict, trials)))
    return Outcome(
        describe(run, trials),
        failed=any(trial.failed for trial in trials),
        unfinished=any(not (trial.tuned or trial.failed) for trial in trials),
    )
