"""Compiles for shorter vectors than this processor has, whose loops differ."""

from pathlib import Path
from unittest import mock

from halocline._stencil import Stencil

TARGET = "x86-64-v3" if "avx512vl" in Path("/proc/cpuinfo").read_text() else "x86-64"


def narrow_vectors():
    """A context for the first calls of stencils on the CPU."""
    return mock.patch.object(Stencil, "_target", return_value=TARGET)
