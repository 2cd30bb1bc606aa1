"""Device memory and launches for the GPU peers that have no library of their own."""

import ctypes
import functools
import os

import numpy as np
from peers import Program

from support.cuda import DeviceArray, Driver


@functools.cache
def driver():
    return Driver(os.environ.get("HALOCLINE_CUDA_DRIVER", "libcuda.so.1"))


def upload(arrays):
    return {name: driver().upload(array) for name, array in arrays.items()}


def program(run, case, arrays):
    return Program(
        run,
        lambda: [arrays[name].numpy() for name in case.workload.outputs],
        driver().cuCtxSynchronize,
    )


def launcher(kernel, grid, block, parameters):
    """A launch whose arguments are packed once, so that Python adds little to it."""
    values = [
        np.array(np.uint64(p.address) if isinstance(p, DeviceArray) else p)
        for p in parameters
    ]
    pointers = (ctypes.c_void_p * len(values))(*(v.ctypes.data for v in values))
    shape = [n for size in (grid, block) for n in (*size, 1, 1)[:3]]
    entry = driver().entry("cuLaunchKernel")
    arguments = (ctypes.c_void_p(kernel), *shape, 0, None, pointers, None)

    # The default keeps what the pointers refer to alive.
    def launch(_owned=(values, parameters)):
        if status := entry(*arguments):
            raise RuntimeError(f"cuLaunchKernel gave {status}")

    return launch
