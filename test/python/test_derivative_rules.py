"""The derivative of each function, and what both modes give at kinks and ties."""

import math

import numpy as np
import pytest

import halocline as hc
from halocline._trace.ufuncs import RULES

INF, NAN = math.inf, math.nan


def takes_floats(name):
    ufunc = getattr(np, name, None)
    return ufunc is not None and f"{'d' * ufunc.nin}->d" in ufunc.types


FUNCTIONS = [getattr(np, name) for name in RULES if takes_floats(name)]
FUNCTIONS += [
    lambda a, b: a**3,
    lambda a, b: a**0.5 + a**1 + a**0 + 2**b + 3 / a + a / 3,
    lambda a, b: hc.clip(a, 0.5 * b, 0.8) * hc.abs(a - b),
    lambda a, b: hc.where(a > b, a * b, -b) * hc.copysign(a - 0.5, b - 0.5),
    lambda a, b: hc.arctan2(a - 0.5, b - 0.5) + (-7 * a) % b,
]


def evaluate(function, a, b):
    return function(*(a, b)[: getattr(function, "nin", 2)])


def by_rows(functions):
    """A stencil that weighs each function's value on a row of its own."""

    def total(a, b, weight):
        terms = []
        for row, function in enumerate(functions):
            x, y, w = (hc.take(each, x=row) for each in (a, b, weight))
            terms.append(w * evaluate(function, x, y))
        return hc.sum(sum(terms))

    return hc.stencil(total)


def test_every_function_agrees_with_differences(backend, rng):
    a, b, weight = rng.uniform(0.1, 0.9, (3, len(FUNCTIONS), 4))
    stencil, given = by_rows(FUNCTIONS), [backend.array(x) for x in (a, b, weight)]
    gradients = hc.value_and_grad(stencil, ("a", "b"))(*given)[1]
    for row, function in enumerate(FUNCTIONS):
        for name, (da, db) in dict(a=(1e-7, 0), b=(0, 1e-7)).items():
            high = evaluate(function, a[row] + da, b[row] + db)
            low = evaluate(function, a[row] - da, b[row] - db)
            expected = weight[row] * (high - low) / 2e-7
            found = backend.numpy(gradients[name])[row]
            assert found == pytest.approx(expected, rel=1e-6, abs=1e-7), (row, function)
            tangents = {each: np.zeros_like(a) for each in "ab"}
            tangents[name][row] = 1
            slope = hc.jvp(stencil, given, tangents)[1]
            assert slope == pytest.approx(found.sum(), rel=1e-12, abs=1e-15)


def test_the_error_function():
    erf = pytest.importorskip("scipy.special").erf
    stencil, slope = hc.stencil(lambda a: erf(a)), 2 / math.sqrt(math.pi * math.e**0.5)
    assert hc.jvp(stencil, (0.5,), {"a": 1})[1] == pytest.approx(slope, rel=1e-14)
    assert hc.value_and_grad(stencil, "a")(0.5)[1]["a"] == pytest.approx(
        slope, rel=1e-14
    )


# A formula, a point (a, b), and the derivatives by a and by b there.
KINKS = [
    (lambda a, b: hc.abs(a) + hc.copysign(b, -1), (0, 0), (0, 0)),
    (hc.maximum, (2, 2), (0.5, 0.5)),
    (hc.minimum, (0, -0.0), (0.5, 0.5)),
    (lambda a, b: hc.clip(a, b, 9), (2, 2), (0.5, 0.5)),
    (lambda a, b: hc.where(a >= b, a, b), (2, 2), (1, 0)),
    (lambda a, b: hc.sign(a) + hc.floor(a) + hc.rint(b) + a // b, (0, 0.5), (0, 0)),
    (lambda a, b: a.astype("int32") * b, (2, 3), (0, 2)),
    (lambda a, b: a % b, (6, 3), (1, -2)),
    (np.fmax, (NAN, 1), (0, 1)),
    (hc.hypot, (0, 0), (0, 0)),
    (hc.arctan2, (0, 0), (0, 0)),
    (hc.hypot, (3e200, 4e200), (0.6, 0.8)),
    (lambda a, b: hc.sqrt(a * a + b**2), (0, 0), (0, 0)),
    (lambda a, b: (a**4 + b**4) ** 0.25, (0, 0), (0, 0)),
    (lambda a, b: a**b, (0, 2), (0, 0)),
    (lambda a, b: a**b, (0, 0), (0, 0)),
    (lambda a, b: a**1.5 + b**3, (0, -2), (0, 12)),
    # A slope that is really infinite stays so.
    (lambda a, b: hc.sqrt(a) + hc.log(b), (0, 0), (INF, INF)),
    # A factor of 0 stops it, from either side.
    (lambda a, b: b * hc.sqrt(a), (0, 0), (0, 0)),
    (lambda a, b: hc.sqrt(b * a), (3, 0), (0, INF)),
    (lambda a, b: hc.sqrt(b / a), (3, 0), (0, INF)),
    (lambda a, b: hc.sqrt(hc.maximum(a, b)), (-1, 0), (0, INF)),
    # So does a branch that was not chosen, whatever it holds.
    (lambda a, b: hc.where(b > 0, a / b, a), (3, 0), (1, 0)),
    (lambda a, b: hc.where(a > 0, hc.log(a) * hc.sqrt(a) * b, b), (-1, 2), (0, 1)),
    (lambda a, b: hc.where(hc.isnan(a), b, hc.exp(a * b)), (NAN, 2), (0, 1)),
    (lambda a, b: a + hc.stop_gradient(a * hc.sqrt(b) - a), (3, 0), (1, 0)),
]


def test_both_modes_agree_at_kinks(backend):
    formulas, points, expected = zip(*KINKS, strict=True)
    a, b = np.array(points, float).T[..., None]
    stencil = by_rows(formulas)
    given = [backend.array(x) for x in (a, b, np.ones_like(a))]
    gradients = hc.value_and_grad(stencil, ("a", "b"))(*given)[1]
    reverse = np.hstack([backend.numpy(gradients[name]) for name in "ab"])
    np.testing.assert_allclose(reverse, expected, rtol=1e-15)

    # The zeros of the other rows meet infinite slopes, and make no NaN.
    forward = np.zeros_like(reverse)
    for place in np.ndindex(forward.shape):
        direction = np.zeros_like(forward)
        direction[place] = 1
        tangents = dict(a=direction[:, :1], b=direction[:, 1:])
        forward[place] = hc.jvp(stencil, given, tangents)[1]
    np.testing.assert_allclose(forward, expected, rtol=1e-15)


@pytest.mark.parametrize(
    "reduce, shares",
    [
        (hc.max, [[0.25, 0, 0.25], [0.25, 0.25, 0]]),
        (lambda a: hc.sum(hc.max(a, "y")), [[0.5, 0, 0.5], [0.5, 0.5, 0]]),
        (lambda a: hc.sum(hc.min(a, "x")), [[0.5, 1, 0], [0.5, 0, 1]]),
    ],
)
def test_tied_extremes_share_equally(reduce, shares):
    stencil, a = hc.stencil(lambda a: reduce(a)), np.array([[3.0, 1, 3], [3, 3, 2]])
    assert hc.value_and_grad(stencil, "a")(a)[1]["a"].tolist() == shares
    direction = 2.0 ** np.arange(6).reshape(2, 3)
    assert hc.jvp(stencil, (a,), {"a": direction})[1] == np.sum(direction * shares)


def test_fast_arithmetic_still_finds_the_extreme(rng):
    stencil = hc.stencil(lambda a, b: hc.max(a * b + b / 3 + a), math="fast")
    a, b = rng.random((2, 50))
    best = np.argmax(a * b + b / 3 + a)
    gradient = hc.value_and_grad(stencil, "a")(a, b)[1]["a"]
    assert gradient == pytest.approx((b + 1) * (np.arange(50) == best))
    assert hc.jvp(stencil, (a, b), {"a": a})[1] == pytest.approx(gradient @ a)


def test_stop_gradient_keeps_values_and_types():
    @hc.stencil
    def inexact(a, k, n):
        exact, cheap = hc.exp(a) * hc.stop_gradient(k), 2 * a
        assert exact.dtype == np.float32
        steps = hc.stop_gradient(n) + hc.stop_gradient(0) * hc.stop_gradient(0.5)
        return hc.sum(cheap + hc.stop_gradient(exact - cheap)) * steps

    given = np.zeros(4, np.float32), 3.0, 5
    value, gradients = hc.value_and_grad(inexact, ("a", "k"))(*given)
    assert value == inexact(*given) == 60
    assert gradients["a"].tolist() == [10] * 4 and gradients["k"] == 0
    assert hc.jvp(inexact, given, {"a": np.ones(4), "k": 1}) == (60, 40)
    assert hc.stop_gradient(given[0]) is given[0]
