"""Hand-written CUDA, compiled to PTX by clang and launched through the driver."""

import math
import subprocess
from pathlib import Path

import gpu
import numpy as np

from .schedule import in_turn, sweeps
from .with_c import C_TYPES

SOURCE = Path(__file__).with_name("kernels.cu")
BLOCK = (32, 8)


def bundled_ptx(dtype):
    return SOURCE.with_name(f"kernels_{dtype}.ptx")


def compile_kernels(dtype):
    flags = "-O3 -S --cuda-device-only --cuda-gpu-arch=sm_75 -nocudainc -nocudalib"
    command = ["clang++-22", *flags.split(), "--cuda-feature=+ptx70", "-w", "-o-"]
    return subprocess.check_output(
        [*command, f"-DREAL={C_TYPES[dtype]}", SOURCE], text=True
    )


def program(case, variant, **arrays):
    saved = bundled_ptx(case.dtype)
    ptx = saved.read_text() if saved.exists() else compile_kernels(case.dtype)
    driver = gpu.driver()
    module = driver.result("cuModuleLoadData", ptx.encode())
    scratch = [driver.upload(arrays["out"])] if case.name == "implicit" else []
    arrays = gpu.upload(arrays)

    def launch(name, grid, block, *parameters):
        kernel = driver.result("cuModuleGetFunction", module, name.encode())
        return gpu.launcher(kernel, grid, block, parameters)

    def fills(array):
        halo, shape = case.workload.halo, case.padded
        for axis, extent in enumerate(shape):
            outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
            sizes = np.int32([outer, extent, inner, halo])
            yield launch(
                "fill", [-(-outer * inner * halo // 256)], [256], array, *sizes
            )

    grid = [-(-n // b) for n, b in zip(case.points, (*BLOCK, 1), strict=False)]
    if case.name == "implicit":
        grid.pop()
    calls = []
    for name, operands in sweeps(case, arrays):
        for array in operands[: {"fill": 1, "shallow_water": 3}.get(name, 0)]:
            calls += fills(array)
        if name != "fill":
            extents = np.int32(case.padded[::-1])
            calls.append(launch(name, grid, BLOCK, *operands, *scratch, *extents))
    return gpu.program(in_turn(calls), case, arrays)


fill = wave = wave10 = hdiff = weno = implicit = shallow_water = program


def copy(case, variant, **arrays):
    size = arrays["to"].nbytes
    arrays = gpu.upload(arrays)
    to, source = (array.address for array in arrays.values())
    return gpu.program(
        lambda: gpu.driver().cuMemcpyAsync(to, source, size, 0), case, arrays
    )
