"""Times one case tuned and untuned on the GPU, and prints the outcome as JSON.

Many of these processes compile at once, and take turns with the device.
"""

import fcntl
import json
import os
import statistics
import sys
import zlib
from typing import Any

import numpy as np
from cases import TINY, WORKLOADS, Case
from peers import Program, program_halocline, with_halocline
from programs import ProgramCase
from worker import sample

VARIANTS = ("strict cuda", "strict cuda tuned")


def case_of(name: str, size: str) -> Case | ProgramCase:
    return Case(name, size, "float64") if name in WORKLOADS else ProgramCase(name, size)


def first_call(case: Case | ProgramCase, variant: str, arrays: Any) -> Program:
    peer = with_halocline if isinstance(case, Case) else program_halocline
    program: Program = getattr(peer, case.entry)(case, variant, **arrays)
    program.run()
    program.wait()
    return program


def checksum(program: Program) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(result)) for result in program.results()]


def measure(name: str, size: str, lock: str) -> dict[str, Any]:
    # This fills the caches with every form that tuning will try.
    tiny, case = case_of(name, TINY), case_of(name, size)
    log = os.environ.pop("HALOCLINE_TUNE_LOG")
    if size != TINY:
        first_call(tiny, VARIANTS[1], tiny.arrays())
    os.environ["HALOCLINE_TUNE_LOG"] = log
    arrays = case.arrays()
    with open(lock, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        programs = [first_call(case, variant, arrays) for variant in VARIANTS]
        checksums = [checksum(program) for program in programs]
        rounds = [[sample(program, 0.02) for program in programs] for _ in range(5)]
    untuned, tuned = map(statistics.median, zip(*rounds, strict=True))
    return {"untuned": untuned, "tuned": tuned, "checksums": checksums}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
