"""Launches the two baseline kernels, which other compilers made, through a driver."""

import os
from pathlib import Path

import numpy as np
import pytest


def reference_path(name):
    """A file of the reference folder; skips the test where there is none."""
    folder = os.environ.get("HALOCLINE_REFERENCE_DIR")
    if not folder:
        pytest.skip("HALOCLINE_REFERENCE_DIR is not set")
    return Path(folder, name)


def _kernel(driver, file, name):
    return driver.kernel(reference_path(f"baselines/{file}").read_text(), name)


def periodic_fill(driver, padded):
    """Oceananigans' fill of x, halo 7, on a float64 array with 134 rows."""
    array = driver.upload(np.asfortranarray(padded))
    extent = padded.shape[0]
    descriptor = np.array([array.address, 0, extent, 0, 0, 0], np.uint64)
    kernel = _kernel(driver, "periodic_fill.ptx", "periodic_fill")
    interior = np.int64(extent - 14)
    driver.launch(kernel, 1, 134, bytes(16), bytes(32), descriptor, interior)
    return array.numpy()


def wave(driver, coef, vsq, now, old):
    """One step of ISPC's wave on arrays with halo 3; gives what `old` becomes."""
    arrays = [driver.upload(np.asfortranarray(a)) for a in (coef, vsq, now, old)]
    nx, ny, nz = now.shape
    bounds = np.int32([3, nx - 3, 3, ny - 3, 3, nx, ny, nz])
    kernel = _kernel(driver, "wave.ptx", "stencil_step_task")
    driver.launch(kernel, nz - 6, 32, *bounds, *arrays)
    return arrays[-1].numpy()
