"""The programs that are compared, one module each.

A module has a function for each workload that it can express. The function takes the
case and its arrays by name, and returns a `Program`.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# Name: module, and the variant that its functions receive in `variant`.
CPU = {
    "Halocline": ("with_halocline", "fast"),
    "Halocline strict": ("with_halocline", "strict"),
    "C": ("with_c", ""),
    "JAX": ("with_jax", "cpu"),
    "Numba": ("with_numba", ""),
    "Devito": ("with_devito", ""),
    "GT4Py": ("with_gt4py", ""),
    "Halide": ("with_halide", ""),
}
GPU = {
    "Halocline": ("with_halocline", "fast cuda"),
    "Halocline strict": ("with_halocline", "strict cuda"),
    "CUDA": ("with_cuda", ""),
    "PTX baseline": ("with_baselines", ""),
    "JAX": ("with_jax", "gpu"),
    "torch.compile": ("with_torch", ""),
}
COPY = {"cpu": CPU["C"], "cuda": GPU["CUDA"]}
TUNED, OTHER = "Halocline tuned", "Other checkout"
# The environment variables that tell workers of --against and --target.
CHECKOUT, TARGET = "BENCH_CHECKOUT", "BENCH_TARGET"


def rivals(
    ours: tuple[str, str], tuned: bool, other: bool
) -> dict[str, tuple[str, str]]:
    """The forms of Halocline that run only on request."""
    module, variant = ours
    forms = {TUNED: (tuned, "tuned"), OTHER: (other, "other")}
    return {
        name: (module, f"{variant} {word}")
        for name, (wanted, word) in forms.items()
        if wanted
    }


def processor() -> str:
    """What C and Fortran are compiled for."""
    return os.environ.get(TARGET, "native")


class Unavailable(Exception):
    """A peer cannot run here, for a reason that is no fault."""


@dataclass
class Program:
    # Does the work once. It may return before a GPU has finished.
    run: Callable[[], object]
    # The workload's outputs on the host, with or without halos.
    results: Callable[[], Sequence]
    wait: Callable[[], object] = lambda: None


def fill_periodic(array, halo):
    """For the peers that leave halos to their host language."""
    for axis in range(array.ndim):
        ends = array.swapaxes(0, axis)
        ends[:halo] = ends[-2 * halo : -halo]
        ends[-halo:] = ends[halo : 2 * halo]
