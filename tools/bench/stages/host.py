"""Fits the bundle to the machine that it finds itself on, and describes that."""

import ctypes
import importlib.metadata
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import extension
import gpu
from extension import ROOT

from support import emulator
from support.cuda import CudaError

PACKAGES = "numpy scipy xarray jax torch cupy cupy-cuda12x cupy-cuda13x".split()


@dataclass(frozen=True)
class Machine:
    emulated: bool
    card: str
    driver: str
    # The device's bytes, and the host's cores.
    memory: int
    cores: int
    software: str

    def __str__(self) -> str:
        return f"{self.card}; {self.driver}; {self.cores} cores. {self.software}."


def provide_extension() -> None:
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    path = ROOT / "python" / "halocline" / f"_native{suffix}"
    if path.exists():
        return
    compiler = shutil.which(os.environ.get("CXX", "g++")) or shutil.which("clang++")
    headers = Path(sysconfig.get_path("include"))
    if not compiler or not (headers / "Python.h").exists():
        sys.exit(
            f"The bundle has no {path.name}, and building it takes a C++ compiler and "
            f"{headers}/Python.h. Install those, or pack the bundle with --pythons "
            f"{sysconfig.get_python_version()}."
        )
    print(f"Building {path.name}")
    extension.build(compiler, [headers, ROOT / "packages" / "include"], path)


def prepare(emulated: bool) -> None:
    """Sets the environment that all stages and their processes inherit."""
    try:
        ctypes.CDLL(str(ROOT / "build" / "lib" / "libhalocline.so"))
    except OSError as error:
        sys.exit(
            "The bundle needs x86-64 Linux with glibc 2.35 and the libstdc++ of GCC "
            f"12, or later ones: {error}"
        )
    provide_extension()
    # The host's own packages come first, since its other packages depend on them.
    for name in ("pytest", "mpmath"):
        if not importlib.util.find_spec(name):
            os.environ["PYTHONPATH"] += f":{ROOT}/packages/{name}"
    if (ROOT / "data").exists():
        os.environ["HALOCLINE_TEST_FERRET_DIR"] = str(ROOT / "data")
    if folder := os.environ.get("HALOCLINE_REFERENCE_DIR"):
        os.environ["HALOCLINE_REFERENCE_DIR"] = os.path.abspath(folder)
    os.environ.update(
        HALOCLINE_CUDA_DRIVER=str(emulator.LIBRARY) if emulated else "libcuda.so.1",
        PATH=f"{os.environ['PATH']}:/usr/local/cuda/bin",
        HALOCLINE_NUM_THREADS="2",
        OPENBLAS_NUM_THREADS="1",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )


def driver_release() -> str:
    if not shutil.which("nvidia-smi"):
        return "unknown"
    query = "nvidia-smi --query-gpu=driver_version --format=csv,noheader --id=0"
    return subprocess.run(query.split(), capture_output=True, text=True).stdout.strip()


def software() -> str:
    commit = ROOT / "commit"
    parts = [f"Halocline {commit.read_text() if commit.exists() else 'unpacked'}"]
    parts += [f"Python {platform.python_version()}", " ".join(platform.libc_ver())]
    for name in PACKAGES:
        for found in importlib.metadata.distributions(name=name):
            parts.append(f"{name} {found.version}")
    return ", ".join(parts)


def describe(emulated: bool) -> Machine:
    cores = len(os.sched_getaffinity(0))
    if emulated:
        return Machine(
            True, "Not a GPU", "the emulated driver", 2**33, cores, software()
        )
    try:
        driver = gpu.driver()
    except (OSError, AttributeError, CudaError) as error:
        sys.exit(f"No GPU can be used: {error}. Without one, pass --emulator.")
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), 0)
    # The attributes are the compute capability's two parts, and the multiprocessors.
    major, minor, units = (
        driver.result("cuDeviceGetAttribute", attribute, 0)
        for attribute in (75, 76, 16)
    )
    memory = driver.result("cuDeviceTotalMem", 0)
    version = driver.result("cuDriverGetVersion")
    return Machine(
        False,
        f"{name.value.decode()} (sm_{major}{minor}, {units} multiprocessors, "
        f"{memory / 2**30:.0f} GiB)",
        f"driver {driver_release()} for CUDA {version // 1000}.{version % 1000 // 10}",
        memory,
        cores,
        software(),
    )
