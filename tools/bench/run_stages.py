"""Checks and times Halocline on this machine's GPU, in a limited time."""

import argparse
import importlib
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from stages import Outcome, Run, host

# Each stage's share of the time. What one leaves over goes to those after it.
SHARES = {"correctness": 35, "speed": 45, "sweep": 20}
# For ending the processes and writing the last results.
RESERVE_SECONDS = 5


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "run",
        description=__doc__,
        epilog="The status is 1 after a failure, and else 3 if the time ran out.",
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"{', '.join(SHARES)}; default: all")
    add("--minutes", type=float, default=8, help="for all stages together; default: 8")
    add("--output", type=Path, default=Path("results"), help="default: results")
    add("--emulator", action="store_true", help="use the emulated driver, not a GPU")
    add("--brief", action="store_true", help="few random programs, and tiny grids")
    add("--tests", default="", metavar="TEXT", help="only tests whose name has this")
    options = parser.parse_args()
    if unknown := set(options.stages) - SHARES.keys():
        parser.error(f"the stages are {', '.join(SHARES)}, and not {min(unknown)}")
    if not options.minutes > 0:
        parser.error("--minutes must be positive")
    return options


def run_stage(name: str, run: Run) -> Outcome:
    """A fault in one stage must not cost the others their turn."""
    try:
        return importlib.import_module(f"stages.{name}").perform(run)
    except Exception:
        text = f"The stage itself failed:\n\n```text\n{traceback.format_exc()}```"
        with open(run.output / f"{name}.md", "a") as report:
            print(text, file=report)
        return Outcome(text, failed=True)


def main() -> int:
    options = parse()
    end = time.monotonic() + 60 * options.minutes - RESERVE_SECONDS
    output = options.output.resolve()
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"The results cannot be saved: {error}")
    host.prepare(options.emulator)
    machine = host.describe(options.emulator)
    print(machine)

    outcomes = {}
    waiting = {
        n: share for n, share in SHARES.items() if n in (options.stages or SHARES)
    }
    with tempfile.TemporaryDirectory() as os.environ["HALOCLINE_CACHE_DIR"]:
        for name, share in list(waiting.items()):
            start = time.monotonic()
            deadline = start + (end - start) * share / sum(waiting.values())
            del waiting[name]
            print(f"== {name}, for at most {max(deadline - start, 0):.0f} s")
            run = Run(output, deadline, machine, options.brief, options.tests)
            outcomes[name] = run_stage(name, run), time.monotonic() - start

    for name, (outcome, seconds) in outcomes.items():
        print(
            f"\n== {name}: {outcome.verdict}, in {seconds:.0f} s\n\n{outcome.summary}"
        )
    print(f"\n{machine}\nThe results are in {output}")
    if any(outcome.failed for outcome, _ in outcomes.values()):
        return 1
    return 3 if any(outcome.unfinished for outcome, _ in outcomes.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
