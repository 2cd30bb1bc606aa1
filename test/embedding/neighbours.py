"""Compiles in turns with Numba and JAX, which bring LLVMs of their own."""

import jax
import numba
import numpy as np

import halocline as hc


def scaled_by_each(factor):
    @hc.stencil
    def scale(a):
        a[...] = factor * a

    a = np.arange(100, dtype=np.float32)
    from_numba = numba.njit(lambda a: factor * a)(a)
    from_jax = jax.jit(lambda a: factor * a)(a)
    scale(a)
    return a, from_numba, from_jax


for factor in (2, 3, 4):
    for result in scaled_by_each(factor):
        np.testing.assert_array_equal(result, factor * np.arange(100))
print("Halocline, Numba and JAX share a process")
