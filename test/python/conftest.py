"""Fixtures that run one test on every back end, and that find the reference data."""

import os
from pathlib import Path

import numpy as np
import pytest

from support import emulator
from support.backends import Backend, has_gpu

# The runtime loads one driver for the life of a process. With a GPU present, set
# HALOCLINE_CUDA_DRIVER to the emulator's path to test on that instead.
if "HALOCLINE_CUDA_DRIVER" not in os.environ and not has_gpu():
    os.environ["HALOCLINE_CUDA_DRIVER"] = str(emulator.LIBRARY)
EMULATED = (
    Path(os.environ.get("HALOCLINE_CUDA_DRIVER", "")).name == emulator.LIBRARY.name
)
CUDA = "emulator" if EMULATED else "gpu"


def _use(name):
    backend = Backend(name)
    yield backend
    backend.finish()


@pytest.fixture(params=["cpu", CUDA])
def backend(request):
    yield from _use(request.param)


@pytest.fixture(params=[CUDA])
def cuda(request):
    """The back end that runs PTX: a GPU if there is one, and else the emulator."""
    yield from _use(request.param)


@pytest.fixture
def emulated():
    """The emulator's back end, whose `driver` has the counters."""
    if not EMULATED:
        pytest.skip(
            "the runtime uses a GPU; point HALOCLINE_CUDA_DRIVER at the emulator"
        )
    yield from _use("emulator")


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture(scope="session")
def reference_dir():
    if not os.environ.get("HALOCLINE_REFERENCE_DIR"):
        pytest.skip("HALOCLINE_REFERENCE_DIR does not name the reference data")
    return Path(os.environ["HALOCLINE_REFERENCE_DIR"])


@pytest.fixture(scope="session")
def reference(reference_dir):
    """`reference("wave")` gives the arrays of that reference file."""
    return lambda name: dict(np.load(reference_dir / "reference" / f"{name}.npz"))
