"""Chooses the contenders for each of the programs, and reports their ratios."""

import argparse
from collections.abc import Iterator

import peers
from cases import TINY
from compare import REFERENCE, Result
from programs import NAMES, ProgramCase
from report import OURS, RIVALS, STRICT, checks, milliseconds, notes, ratios

LOOPS, APART, TRANSPOSED = "Loops", "Halocline apart", "Halocline transposed"
CONTENDERS = (OURS, STRICT, LOOPS, APART, TRANSPOSED)
# A column's title, the contender whose speed it gives, and the one that counts as 1.
COLUMNS = (
    ("Fast over loops", OURS, LOOPS),
    ("Strict over loops", STRICT, LOOPS),
    ("Fused over apart", OURS, APART),
    ("Over x contiguous", OURS, TRANSPOSED),
    *RIVALS,
)


def cases(options: argparse.Namespace) -> Iterator[ProgramCase]:
    names = options.programs or NAMES
    sizes = ["usual"] if options.short else ["cache", "medium", "usual"]
    for size in options.sizes or ([TINY] if options.device == "emulator" else sizes):
        for name in names:
            case = ProgramCase(name, size)
            sized = size == TINY or size in case.definition.sizes
            if sized and contenders(case, options):
                yield case


def contenders(
    case: ProgramCase, options: argparse.Namespace
) -> dict[str, tuple[str, str]]:
    """On a GPU, strict arithmetic on the CPU gives the answer that the others must."""
    on_cpu = options.device == "cpu"
    fast = ("program_halocline", "fast" if on_cpu else "fast cuda")
    table = {OURS: fast, STRICT: (fast[0], "strict")}
    if on_cpu:
        table[LOOPS] = ("program_loops", "")
    if case.definition.statements:
        table[APART] = (fast[0], f"{fast[1]} apart")
    if case.definition.also_transposed:
        table[TRANSPOSED] = (fast[0], f"{fast[1]} transposed")
    wanted = {*(options.peers or table), *untimed(options)}
    table = {name: peer for name, peer in table.items() if name in wanted}
    return table | peers.rivals(fast, options.tuned, options.against)


def untimed(options: argparse.Namespace) -> tuple[str, ...]:
    return () if options.device == "cpu" else (REFERENCE,)


def section(results: dict[ProgramCase, list[Result]]) -> str:
    if not any(r.samples for outcomes in results.values() for r in outcomes):
        return checks(results)
    tables = ratios(results, COLUMNS), milliseconds(results)
    return "\n\n".join(["## Programs: ratios of speed", *tables, *notes(results)])
