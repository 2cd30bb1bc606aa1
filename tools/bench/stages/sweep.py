"""Times each workload under other block shapes, march lengths and register limits.

Each setting is a value of HALOCLINE_TEST_LAUNCH, and must leave every bit as it is.
"""

import zlib
from contextlib import ExitStack
from dataclasses import asdict, dataclass

import numpy as np
import peers
from cases import TINY, Case
from compare import Result, first_answer, start, take_turns
from report import STRICT, digits, table
from worker import OUT_OF_TIME

from . import Outcome, Run

WORKLOADS = "wave hdiff model weno shallow_water implicit fill".split()
BLOCKS = (
    (32, 2),
    (32, 4),
    (32, 8),
    (64, 1),
    (64, 2),
    (64, 4),
    (128, 1),
    (128, 2),
    (256, 1),
)
# One factor changes at a time, and then the best values of all are tried together.
FACTORS = (
    [f"lanes={lanes},rows={rows}" for lanes, rows in BLOCKS],
    [f"march={points}" for points in (1, 2, 4, 8, 16, 32, 64)],
    [f"registers={count}" for count in (32, 48, 64, 96, 128, 255)],
)
DEFAULT = "the runtime's choice"
ROUNDS = 3


class Exact(Case):
    def probe(self, result: np.ndarray) -> int:
        """A checksum of every bit."""
        return zlib.crc32(np.ascontiguousarray(result))


@dataclass
class Trial:
    result: Result
    # Over the runtime's choice, which took turns with it.
    gain: float | None


def try_together(run: Run, case: Case, settings: list[str]) -> dict[str, Trial]:
    results = {setting: Result(setting) for setting in (DEFAULT, *settings)}
    with ExitStack() as stack:
        workers = {}
        for setting in results:
            variables = {"HALOCLINE_TEST_LAUNCH": setting} if setting != DEFAULT else {}
            workers[setting] = start(
                stack, peers.GPU[STRICT], case, run.deadline, variables
            )
        checksums = {
            name: first_answer(workers[name], results[name]) for name in results
        }
        default = results[DEFAULT]
        for setting, result in results.items():
            if result.usable and not default.usable:
                result.skipped = default.skipped or "it has nothing to be compared with"
            elif result.usable and checksums[setting] != checksums[DEFAULT]:
                result.failed = f"its bits differ from those of {DEFAULT}"
        take_turns(workers, results, 1 if run.brief else ROUNDS)
    return {
        setting: Trial(
            r, default.median / r.median if r.usable and default.usable else None
        )
        for setting, r in results.items()
    }


def best(trials: dict[str, Trial], settings: list[str]) -> str | None:
    timed = [name for name in settings if name in trials and trials[name].gain]
    return max(timed, key=lambda name: trials[name].gain, default=None)


def describe(run: Run, swept: dict[Case, dict[str, Trial]]) -> list[str]:
    """The summary comes first."""
    rows, failures, details = [], [], []
    for case, trials in swept.items():
        if winner := best(trials, list(trials)):
            same = sum(t.result.usable for name, t in trials.items() if name != DEFAULT)
            rows.append([case, same, winner, f"{trials[winner].gain:.2f}"])
        lines = []
        for setting, trial in trials.items():
            result = trial.result
            if trial.gain:
                time = f"{digits(1e3 * result.median)} ({result.spread:.0%})"
                lines.append([setting, time, f"{trial.gain:.2f}"])
            else:
                lines.append([setting, "failed" if result.failed else "not timed", ""])
            if result.failed:
                cause = result.failed.strip().splitlines()[-1]
                failures.append(f"- Failed: {setting} on {case}: {cause:.200}")
        header = ["Setting", "Milliseconds a call", "Speed"]
        details.append(f"## {case}\n\n{table(header, lines)}")
    header = [
        "Workload",
        "Settings with the same bits",
        "Fastest",
        f"Speed over {DEFAULT}",
    ]
    summary = [table(header, rows), "\n".join(failures[:10])]
    if run.machine.emulated or run.brief:
        summary.insert(0, "These times only show that the stage works.")
    return ["\n\n".join(filter(None, summary)), *details]


def perform(run: Run) -> Outcome:
    swept: dict[Case, dict[str, Trial]] = {}

    def save() -> str:
        records = [
            asdict(case) | asdict(trial.result) | {"gain": trial.gain}
            for case, trials in swept.items()
            for trial in trials.values()
        ]
        run.save("sweep", sections := describe(run, swept), records)
        return sections[0]

    def try_all(case: Case, settings: list[str]) -> None:
        # A context takes up to a gibibyte of the device's memory.
        room = run.machine.memory // 2 // (case.footprint + 2**30)
        size = max(min(run.machine.cores, room) - 1, 3)
        for n in range(0, len(settings), size):
            if not run.is_over:
                trials = try_together(run, case, settings[n : n + size])
                known = swept.setdefault(case, {})
                if DEFAULT in known and not trials[DEFAULT].result.failed:
                    del trials[DEFAULT]
                known.update(trials)
                save()

    factors = [values[1:2] for values in FACTORS] if run.brief else FACTORS
    for name in WORKLOADS[:3] if run.brief else WORKLOADS:
        case = Exact(name, TINY if run.brief else "usual", "float64")
        try_all(case, [setting for values in factors for setting in values])
        winners = [best(swept.get(case, {}), values) for values in factors]
        if all(winners):
            try_all(case, [",".join(winners)])

    results = [trial.result for trials in swept.values() for trial in trials.values()]
    return Outcome(
        save(),
        failed=any(result.failed for result in results),
        unfinished=run.is_over or any(r.skipped == OUT_OF_TIME for r in results),
    )
