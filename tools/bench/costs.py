"""Fixed costs: a call on a tiny grid, and compiling programs of growing size."""

import dataclasses
import statistics
import subprocess
import tempfile
from pathlib import Path

from cases import Case
from compare import compare
from peers import CPU, with_halocline
from report import STRICT, digits, table

ROOT = Path(__file__).resolve().parents[2]


@dataclasses.dataclass(frozen=True)
class Tiny(Case):
    @property
    def points(self):
        return (4,) * len(super().points)


def measured(case, peers, rounds):
    results = compare(case, peers, rounds)
    for result in results:
        if not result.usable:
            raise RuntimeError(f"{result.peer}: {result.failed or result.skipped}")
    return results


def bound_call(case):
    stencil, arguments = with_halocline.wave.bind(case, case.arrays(), "strict")
    library = ROOT / "build" / "lib"
    with tempfile.TemporaryDirectory() as folder:
        module, program = Path(folder, "wave.hcm"), Path(folder, "bound_call")
        stencil.lower(*arguments).save(module)
        source = Path(__file__).with_name("bound_call.c")
        flags = [f"-I{ROOT}/lib/CAPI", f"-L{library}", f"-Wl,-rpath,{library}"]
        command = ["clang-22", "-O2", source, *flags, "-lhalocline_runtime"]
        subprocess.run([*command, "-o", program], check=True)
        samples = subprocess.check_output([program, module]).split()
    return statistics.median(map(float, samples))


def calls():
    case = Tiny("wave", "cache", "float64")
    ours, jax = measured(case, {name: CPU[name] for name in (STRICT, "JAX")}, 9)
    seconds = {
        "Halocline from Python": ours.median,
        "`jax.jit`": jax.median,
        "Halocline from C, bound": bound_call(case),
    }
    rows = [[name, digits(1e6 * each)] for name, each in seconds.items()]
    return table([f"Call of {case}", "Microseconds"], rows)


def compilation():
    programs = {
        "wave": ("wave", CPU[STRICT]),
        "weno": ("weno", CPU[STRICT]),
        "shallow water": ("shallow_water", CPU[STRICT]),
    }
    rows = []
    for label, (name, peer) in programs.items():
        case = Case(name, "cache", "float64")
        runs = [measured(case, {label: peer}, 1)[0] for _ in range(3)]
        cold = statistics.median(run.first for run in runs)
        rows.append([label, f"{cold:.2f}", round(runs[0].memory / 2**20)])
    return table(["First call on a small grid", "Seconds", "Peak MiB"], rows)


def measure():
    return "\n\n".join(["## Fixed costs", calls(), compilation()])
