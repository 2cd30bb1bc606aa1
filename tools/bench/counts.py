"""What the GPU kernels execute, from the emulated driver's counters and from ptxas."""

import contextlib
import dataclasses
import os

from cases import WORKLOADS, Case
from peers import GPU, Unavailable
from report import digits, table
from worker import prepare

from support import emulator, ptxas

PEERS = ("Halocline strict", "CUDA", "PTX baseline")


@dataclasses.dataclass(frozen=True)
class Small(Case):
    @property
    def points(self):
        usual = super().points
        return (
            usual
            if self.name == "row_fill"
            else {2: (256, 256), 3: (64,) * 3}[len(usual)]
        )


def executed(case, peer):
    program, _ = prepare(*GPU[peer], case)
    with emulator.load().counting() as counts:
        program.run()
        program.wait()
    per_point = (
        counts.instructions(),
        counts.instructions("ld.") - counts.instructions("ld.param"),
        counts.sectors,
    )
    return [counts.launches, *(digits(n / case.updates) for n in per_point)]


def registers(case):
    from peers import with_halocline

    workload = getattr(with_halocline, case.name)
    stencil, arguments = workload.bind(case, case.arrays(), "strict")
    usages = ptxas.assemble(stencil.lower(*arguments).ptx("sm_90")).values()
    return [max(u.registers for u in usages), sum(u.spill_stores for u in usages)]


def measure():
    os.environ["HALOCLINE_CUDA_DRIVER"] = str(emulator.LIBRARY)
    rows = []
    for name in WORKLOADS:
        if name == "model":
            continue
        case = Small(name, "cache", "float64")
        for peer in PEERS:
            with contextlib.suppress(Unavailable):
                usage = registers(case) if peer == PEERS[0] else ["", ""]
                rows.append([case, peer, *executed(case, peer), *usage])
    header = ["Workload", "Code", "Launches", "Instructions a point", "Loads a point"]
    header += ["Sectors a point", "Registers (sm_90)", "Bytes spilled"]
    return "## PTX, counted on the emulated driver\n\n" + table(header, rows)
