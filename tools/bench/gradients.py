"""Times value and gradient against a forward run, and against JAX's `checkpoint`."""

import argparse
import dataclasses
import sys
from contextlib import ExitStack

import numpy as np
from cases import MEDIUM, STEPS, TINY, Case
from compare import Result, disagreement, first_answer, start, take_turns
from report import OURS, STRICT, digits, notes, table

# The steps that are differentiated, by workload.
RUNS = {"wave10": STEPS, "shallow_water": STEPS, "model": 100}
PARAMETERS = {"wave10": [("vsq",)]}
MATH = {OURS: "fast", STRICT: "strict"}
JAX = "JAX"


@dataclasses.dataclass(frozen=True)
class GradientCase(Case):
    """A peer's results are the value, and then the gradient by each output."""

    # The fields besides the first state that the gradient is by.
    also_by: tuple[str, ...] = ()
    # The memory that a peer has for saved states, counted in states.
    states = 30

    def __str__(self) -> str:
        return ", also by ".join([super().__str__(), *self.also_by])

    @property
    def steps(self) -> int:
        return RUNS[self.name]

    def probes(self, results: list) -> list[np.ndarray]:
        value, *gradients = results
        return [np.atleast_1d(value), *super().probes(gradients)]


def cases(options: argparse.Namespace) -> list[GradientCase]:
    return [
        GradientCase(name, size, dtype, also_by)
        for dtype in options.types or ["float64"]
        for size in options.sizes or ["usual"]
        for name in RUNS
        if name in (options.workloads or RUNS) and (size != "medium" or name in MEDIUM)
        for also_by in [(), *PARAMETERS.get(name, [])]
    ]


def ours(math: str) -> dict[str, tuple[str, str]]:
    kinds = "gradient", "forward"
    return {
        f"{kind} {math}": ("gradient_halocline", f"{math} {kind}") for kind in kinds
    }


def contest(
    case: GradientCase, peers: dict[str, tuple[str, str]], rounds: int
) -> list[Result]:
    """The first peer gives the answer. JAX's channel takes minutes, so it runs once."""
    results = {name: Result(name) for name in peers}
    reference, workers = None, {}
    with ExitStack() as stack:
        for name, result in results.items():
            print(f"gradient of {case}: {name}", file=sys.stderr)
            workers[name] = start(stack, peers[name], case)
            probes = first_answer(workers[name], result)
            if name == JAX and case.name == "model" and result.usable:
                workers.pop(name).close()
                # Its gradient is NaN nearly everywhere, which is no matter of speed.
                result.samples, probes = [result.first_run], probes[:1]
            if result.usable:
                reference = reference or probes
                shared = reference[: len(probes)]
                result.failed = disagreement(probes, shared, case.dtype)
            if reference is None:
                return list(results.values())
        take_turns(workers, results, rounds)
    return list(results.values())


def row(
    case: GradientCase, math: str, rounds: int, with_jax: bool
) -> tuple[list, list]:
    """The table's cells, or none if a peer has failed, and the peers' results."""
    peers = ours(math) | ({JAX: ("gradient_jax", "")} if with_jax else {})
    timed = contest(case, peers, rounds)
    gradient, forward, *jax = timed
    if not (gradient.usable and forward.usable):
        return [], timed
    # A program serves every size, and on a tiny grid its first call is all compiling.
    tiny = dataclasses.replace(case, size=TINY)
    compiled = timed[:2] if case == tiny else contest(tiny, ours(math), 1)
    if not all(result.usable for result in compiled):
        return [], timed + compiled
    slow, quick = (result.first - result.median for result in compiled)
    ratio = gradient.median / forward.median
    numbers = (
        1e3 * forward.median,
        1e3 * gradient.median,
        ratio,
        quick,
        slow,
        slow / quick,
    )
    cells = [case, case.steps, math, *map(digits, numbers), gradient.memory >> 20]
    if not (jax and jax[0].usable):
        return [*cells, "–", "–", "–"], timed
    seconds, compiling = jax[0].median, jax[0].first - jax[0].first_run
    numbers = 1e3 * seconds, seconds / gradient.median, compiling
    return [*cells, *map(digits, numbers)], timed


def measure(options: argparse.Namespace) -> tuple[str, bool]:
    """The report's section, and whether every peer that ran gave the right answer."""
    asked = options.peers or [OURS, JAX]
    modes = [math for name, math in MATH.items() if name in asked] or [MATH[OURS]]
    rows, results = [], {}
    for case in cases(options):
        rounds = min(options.rounds, 3) if case.name == "model" else options.rounds
        for math in modes:
            cells, outcomes = row(case, math, rounds, JAX in asked and math == modes[0])
            rows += [cells] if cells else []
            results.setdefault(case, []).extend(outcomes)
    header = ["Workload", "Steps", "Arithmetic", "Forward, ms", "With gradient, ms"]
    header += ["In forward runs", "Compiling forward, s", "Compiling the gradient, s"]
    header += ["In forward compilations", "Peak MiB", "JAX, ms", "Speed over JAX"]
    header += ["JAX's compiling, s"]
    method = (
        "The value is a sum of squares at the end of the run, and the gradient is by "
        "its first state. `vsq` is the wave's squared speed. Both libraries "
        f"may save {GradientCase.states} states."
    )
    section = "\n\n".join(
        ["## Gradients", method, table(header, rows), *notes(results)]
    )
    return section, not any(r.failed for each in results.values() for r in each)
