"""The PTX that ISPC's wave and Oceananigans' fill compile to, from the references."""

import os
from pathlib import Path

import formulas
import gpu
import numpy as np

from . import Unavailable
from .schedule import in_turn, sweeps


def load(case, file, name):
    folder = os.environ.get("HALOCLINE_REFERENCE_DIR")
    if not folder:
        raise Unavailable("HALOCLINE_REFERENCE_DIR is not set")
    if case.dtype != "float64":
        raise Unavailable("the kernel is for float64")
    return gpu.driver().kernel(Path(folder, "baselines", file).read_text(), name)


def wave(case, variant, **arrays):
    kernel = load(case, "wave.ptx", "stencil_step_task")
    if arrays["now"].nbytes >= 2**31:
        raise Unavailable("the kernel's offsets are 32 bits wide")
    coefficients = gpu.driver().upload(np.array(formulas.WAVE))
    arrays = gpu.upload(arrays)
    nz, ny, nx = case.padded
    bounds = np.int32([3, nx - 3, 3, ny - 3, 3, nx, ny, nz])
    calls = [
        gpu.launcher(kernel, [nz - 6], [32], [*bounds, coefficients, *operands[::-1]])
        for _, operands in sweeps(case, arrays)
    ]
    return gpu.program(in_turn(calls), case, arrays)


wave10 = wave


def row_fill(case, variant, **arrays):
    kernel = load(case, "periodic_fill.ptx", "periodic_fill")
    arrays = gpu.upload(arrays)
    rows, extent = case.padded
    descriptor = np.uint64([arrays["c"].address, 0, extent, 0, 0, 0])
    unused = [np.zeros(2, np.uint64), np.zeros(4, np.uint64)]
    parameters = [*unused, descriptor, np.int64(case.points[0])]
    return gpu.program(gpu.launcher(kernel, [1], [rows], parameters), case, arrays)
