"""C with OpenMP, compiled by clang for this machine."""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from . import Program, processor
from .schedule import in_turn, outputs, sweeps

C_TYPES = {"float64": "double", "float32": "float"}


def compile_loops(dtype):
    with tempfile.NamedTemporaryFile(suffix=".so") as library:
        flags = "-O3 -ffp-contract=fast -fopenmp -shared -fPIC".split()
        flags.append(f"-march={processor()}")
        source = Path(__file__).with_name("loops.c")
        real = f"-DREAL={C_TYPES[dtype]}"
        subprocess.run(
            ["clang-22", *flags, real, source, "-o", library.name], check=True
        )
        return ctypes.CDLL(library.name)


def call(routine, arrays, *integers):
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    return partial(routine, *pointers, *map(ctypes.c_long, integers))


def program(case, variant, **arrays):
    library = compile_loops(case.dtype)
    calls = [
        call(getattr(library, name), operands, *reversed(case.padded))
        for name, operands in sweeps(case, arrays)
    ]
    return Program(in_turn(calls), outputs(case, arrays))


fill = wave = wave10 = hdiff = weno = implicit = shallow_water = program


def copy(case, variant, to, source):
    run = call(compile_loops(case.dtype).copy, [to, source], to.nbytes)
    return Program(run, lambda: [to])
