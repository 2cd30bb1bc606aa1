"""Fixed costs: a call on a tiny grid, and compiling programs of growing size."""

import dataclasses
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import Case
from compare import compare
from peers import CPU, with_halocline
from report import STRICT, digits, table
from worker import peak_memory

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "examples" / "python" / "baroclinic_channel.py"
# What is replaced in the model's source between two runs, and by what.
EDITS = {
    "a new comment": ("@hc.stencil\n", "# A comment.\n@hc.stencil\n"),
    "a change to the tracers' diffusivity": (
        "vertical_diffusivity + convection",
        "vertical_diffusivity + 0.5 * convection",
    ),
    "a change to the momentum equation, in the largest kernel": (
        "pressure[i] + drag[i]",
        "pressure[i] + 0.5 * drag[i]",
    ),
}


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


def first_call(name, options, cache, edit=None):
    """Seconds to trace, compile and run once on a small grid, and the peak memory."""
    os.environ["HALOCLINE_CACHE_DIR"] = cache
    if edit:
        source = MODEL.read_text()
        if edit[0] not in source:
            raise RuntimeError(f"{MODEL} no longer holds {edit[0]!r}")
        folder = tempfile.mkdtemp(dir=cache)
        Path(folder, MODEL.name).write_text(source.replace(*edit))
        sys.path.insert(0, folder)
    case = Case(name, "cache", "float64")
    arrays = case.arrays()
    start = time.perf_counter()
    getattr(with_halocline, name)(case, "strict", **arrays, **options).run()
    return time.perf_counter() - start, peak_memory()


def first_calls(name, options, edits=()):
    """The peak memory, and the seconds cold, from the cache and after each edit."""
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as cache,
        spawn.Pool(1, maxtasksperchild=1) as pool,
    ):
        runs = [
            pool.apply(first_call, (name, options, cache, edit))
            for edit in (None, None, *edits)
        ]
    return runs[0][1], *(seconds for seconds, _ in runs)


def compilation(repeats):
    programs = {name: (name, {}) for name in ("wave", "weno", "shallow_water")}
    programs["model"] = "model", {}, EDITS.values()
    programs["model, ten steps written out"] = "model", {"steps": 10}
    rows, edited = [], []
    for label, program in programs.items():
        runs = [first_calls(*program) for _ in range(repeats)]
        memory, cold, cached, *later = map(statistics.median, zip(*runs, strict=True))
        rows.append([label, f"{cold:.2f}", f"{cached:.2f}", round(memory / 2**20)])
        edited += [
            [edit, f"{seconds:.2f}", f"{seconds / cold:.2f}"]
            for edit, seconds in zip(EDITS, later, strict=False)
        ]
    header = ["First call on a small grid", "Cold, s", "From the cache, s", "Peak MiB"]
    after = ["The model's first call after", "Seconds", "Over a cold one"]
    return f"{table(header, rows)}\n\n{table(after, edited)}"


def measure(repeats):
    return "\n\n".join(["## Fixed costs", calls(), compilation(repeats)])
