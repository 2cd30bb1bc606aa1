"""Compares both modes of differentiation with each other, and with differences."""

import re

import numpy as np
import pytest

import halocline as hc


def cells(backend, gradient):
    return gradient if isinstance(gradient, float) else backend.numpy(gradient)


def least_memory(stencil, wrt, *arguments):
    """What the refusal of one byte for saved states asks for."""
    with pytest.raises(hc.ArgumentError, match="too small: it has 1 bytes") as refusal:
        hc.value_and_grad(stencil, wrt, memory=1)(*arguments)
    return int(re.search(r"the least that would do is (\d+)", str(refusal.value))[1])


def check_slopes(backend, stencil, make, values, rng):
    """`make(**values)` gives new arguments, with one for each name in `values`.

    Each value moves by itself. Returns forward mode's slopes, by name.
    """
    slopes = {}
    value, gradients = hc.value_and_grad(stencil, tuple(values))(*make(**values))
    assert value == stencil(*make(**values))
    for name, start in values.items():
        direction = rng.standard_normal(np.shape(start))[()]
        # Zeros keep the other names in, so that one program serves them all.
        tangents = {other: 0 * each for other, each in values.items()}
        arguments = make(**values)
        value, slope = hc.jvp(stencil, arguments, tangents | {name: direction})
        assert value == stencil(*arguments)
        high, low = (
            stencil(*make(**values | {name: start + step * direction}))
            for step in (1e-6, -1e-6)
        )
        assert slope == pytest.approx((high - low) / 2e-6, rel=1e-6, abs=1e-7), name
        product = np.sum(cells(backend, gradients[name]) * direction)
        assert product == pytest.approx(slope, rel=1e-10, abs=1e-11), name
        slopes[name] = slope
    return slopes
