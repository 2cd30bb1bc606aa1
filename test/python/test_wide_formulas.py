"""A wide formula is cut only where its target would be slower without that."""

import itertools
import re

import numpy as np
import pytest

import halocline as hc


def count_kernels(lowered, target):
    return int(re.search(r"kernels: (\d+)", lowered.report(target))[1])


@pytest.mark.parametrize(("spacing", "kernels"), [(1, 1), (2, 2)])
def test_a_product_at_many_offsets_is_stored_only_if_no_ring_holds_it(
    rng, spacing, kernels
):
    offsets = list(
        itertools.product(range(-3 * spacing, 4 * spacing, spacing), repeat=2)
    )

    @hc.stencil
    def smooth(out, a, b):
        product = a * b
        out[...] = sum(product[offset] for offset in offsets)

    a, b = rng.integers(-9, 9, (2, 20, 18)).astype(float)
    fields = [hc.Field(each, 6) for each in (np.zeros_like(a), a, b)]
    assert count_kernels(smooth.lower(*fields), "cpu") == kernels
    smooth(*fields)
    expected = sum((a * b)[6 + i : 14 + i, 6 + j : 12 + j] for i, j in offsets)
    np.testing.assert_array_equal(fields[0].numpy(), expected)


def test_values_that_wait_are_stored_only_on_a_gpu():
    @hc.stencil
    def there_and_back(out, a):
        powers = list(itertools.accumulate([a[...]] * 200, lambda x, y: x * y + 1))
        total = powers.pop()
        for each in reversed(powers):
            total = total * each + 1
        out[...] = total

    lowered = there_and_back.lower(np.zeros(8), np.zeros(8))
    assert count_kernels(lowered, "cpu") == 1
    assert count_kernels(lowered, "sm_90") > 1
