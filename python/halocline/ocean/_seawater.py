"""Equations of state: density from temperature, salinity and pressure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._constants import GRAVITY, REFERENCE_DENSITY
from ._domain import Pair, Value

EquationOfState: TypeAlias = Callable[[Value, Value, Value], Value]


@dataclass(frozen=True)
class LinearDensity:
    """rho0 (1 - alpha (T - T0) + beta (S - S0)), at any pressure."""

    __module__ = "halocline.ocean"

    alpha: float = 2e-4
    beta: float = 7.6e-4
    T0: float = 10.0
    S0: float = 35.0

    def __call__(self, T: Value, S: Value, pressure: Value = 0) -> Value:
        return REFERENCE_DENSITY * (1 + self._change(T - self.T0, S - self.S0))

    def _change(self, warmer: Value, saltier: Value) -> Value:
        return self.beta * saltier - self.alpha * warmer

    def _anomaly(self, T: Value, S: Value, pressure: Value) -> Value:
        return REFERENCE_DENSITY * self._change(T - self.T0, S - self.S0)

    def _difference(self, one: Pair, other: Pair, pressure: Value) -> Value:
        return REFERENCE_DENSITY * self._change(one[0] - other[0], one[1] - other[1])


class _Fit(NamedTuple):
    """The coefficients of 1, T, T^2, T^3, S and S T."""

    one: float
    t: float
    tt: float
    ttt: float
    s: float
    st: float

    def variation(self, T: Value, S: Value) -> Value:
        """All but the constant term."""
        return T * (self.t + T * (self.tt + T * self.ttt)) + S * (self.s + self.st * T)

    def difference(self, one: Pair, other: Pair) -> Value:
        """The value for one (T, S) less that for the other, in factored form."""
        (T1, S1), (T2, S2) = one, other
        slope = self.t + (T1 + T2) * (self.tt + self.ttt * T1) + self.ttt * (T2 * T2)
        return (slope + self.st * S2) * (T1 - T2) + (self.s + self.st * T1) * (S1 - S2)


# Wright's specific volume is alpha0 + lambda0 / (pressure + p0).
_ALPHA, _ALPHA_T, _ALPHA_S = 7.057924e-4, 3.480336e-7, -1.112733e-7
_P = _Fit(5.790749e8, 3.516535e6, -4.002714e4, 2.084372e2, 5.944068e5, -9.643486e3)
_LAMBDA = _Fit(1.704853e5, 7.904722e2, -7.984422, 5.140652e-2, -2.302158e2, -3.079464)


def _wright_variations(T: Value, S: Value, pressure: Value) -> tuple[Value, ...]:
    """alpha0, pressure + p0 and lambda0, without their constant terms."""
    alpha = _ALPHA_T * T + _ALPHA_S * S
    return alpha, pressure + _P.variation(T, S), _LAMBDA.variation(T, S)


def _wright_terms(T: Value, S: Value, pressure: Value) -> tuple[Value, ...]:
    """The density's numerator and denominator, and lambda0."""
    alpha, p, lambda0 = _wright_variations(T, S, pressure)
    p, lambda0 = _P.one + p, _LAMBDA.one + lambda0
    return p, lambda0 + (_ALPHA + alpha) * p, lambda0


@dataclass(frozen=True)
class WrightDensity:
    """Wright's (1997) fit over the reduced range, in kg/m^3.

    It takes potential temperature in degrees Celsius, practical salinity and pressure
    in Pa, as numbers, arrays or traced values.
    """

    __module__ = "halocline.ocean"

    def __call__(self, T: Value, S: Value, pressure: Value = 0) -> Value:
        numerator, denominator, _ = _wright_terms(T, S, pressure)
        return numerator / denominator

    def _anomaly(self, T: Value, S: Value, pressure: Value) -> Value:
        alpha, p, lambda0 = _wright_variations(T, S, pressure)
        # The constant terms nearly cancel, which Python works out in float64.
        stiffness = 1 - REFERENCE_DENSITY * _ALPHA
        rest = _P.one * stiffness - REFERENCE_DENSITY * _LAMBDA.one
        swell = lambda0 + alpha * (_P.one + p)
        denominator = (_LAMBDA.one + _ALPHA * _P.one) + _ALPHA * p + swell
        return (rest + stiffness * p - REFERENCE_DENSITY * swell) / denominator

    def _difference(self, one: Pair, other: Pair, pressure: Value) -> Value:
        p1, denominator1, _ = _wright_terms(*one, pressure)
        p2, denominator2, lambda2 = _wright_terms(*other, pressure)
        alpha = _ALPHA_T * (one[0] - other[0]) + _ALPHA_S * (one[1] - other[1])
        swell = p2 * (alpha * p1 + _LAMBDA.difference(one, other))
        squeeze = lambda2 * _P.difference(one, other)
        return (squeeze - swell) / (denominator1 * denominator2)


@dataclass(frozen=True)
class _Widened:
    """A user's own equation of state, which gives only whole densities.

    Float32 holds those to 1e-4 kg/m^3, so they are subtracted in float64.
    """

    density: EquationOfState

    def _less(self, water: Pair, pressure: Value, other: Pair | None) -> Value:
        def whole(*inputs: Value) -> Value:
            wide = (x.astype(float) if hasattr(x, "astype") else x for x in inputs)
            return self.density(*wide)

        base = REFERENCE_DENSITY if other is None else whole(*other, pressure)
        result = whole(*water, pressure) - base
        types = {x.dtype for x in water if hasattr(x, "astype")}
        narrow = types == {np.dtype("float32")} and hasattr(result, "astype")
        return result.astype("float32") if narrow else result

    def _anomaly(self, T: Value, S: Value, pressure: Value) -> Value:
        return self._less((T, S), pressure, None)

    def _difference(self, one: Pair, other: Pair, pressure: Value) -> Value:
        return self._less(one, pressure, other)


def _without_cancellation(density: Any) -> Any:
    """What has `_anomaly`, rho - rho0, and `_difference`, one rho less another."""
    # A subclass may have another formula.
    known = type(density) in (LinearDensity, WrightDensity)
    return density if known else _Widened(density)


def buoyancy(density: EquationOfState, T: Value, S: Value, level: Value) -> Value:
    """-g (rho - rho0) / rho0, at the pressure of `level` metres of water."""
    pressure = REFERENCE_DENSITY * GRAVITY * level
    anomaly = _without_cancellation(density)._anomaly(T, S, pressure)
    return -GRAVITY / REFERENCE_DENSITY * anomaly


def buoyancy_difference(
    density: EquationOfState, one: Pair, other: Pair, level: Value
) -> Value:
    """The buoyancy of one (T, S) less that of the other, both at the same `level`."""
    pressure = REFERENCE_DENSITY * GRAVITY * level
    difference = _without_cancellation(density)._difference(one, other, pressure)
    return -GRAVITY / REFERENCE_DENSITY * difference
