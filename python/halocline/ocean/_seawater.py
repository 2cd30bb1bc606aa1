"""Equations of state: density from temperature, salinity and pressure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ._constants import GRAVITY, REFERENCE_DENSITY
from ._domain import Value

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
        anomaly = self.beta * (S - self.S0) - self.alpha * (T - self.T0)
        return REFERENCE_DENSITY * (1 + anomaly)


@dataclass(frozen=True)
class WrightDensity:
    """Wright's (1997) fit over the reduced range, in kg/m^3.

    It takes potential temperature in degrees Celsius, practical salinity and pressure
    in Pa, as numbers, arrays or traced values.
    """

    __module__ = "halocline.ocean"

    def __call__(self, T: Value, S: Value, pressure: Value = 0) -> Value:
        alpha0 = 7.057924e-4 + 3.480336e-7 * T - 1.112733e-7 * S
        p0 = (
            5.790749e8
            + T * (3.516535e6 + T * (-4.002714e4 + T * 2.084372e2))
            + S * (5.944068e5 - 9.643486e3 * T)
        )
        lambda0 = (
            1.704853e5
            + T * (7.904722e2 + T * (-7.984422 + T * 5.140652e-2))
            - S * (2.302158e2 + 3.079464 * T)
        )
        return (pressure + p0) / (lambda0 + alpha0 * (pressure + p0))


def buoyancy(density: EquationOfState, T: Value, S: Value, level: Value) -> Value:
    """-g (rho - rho0) / rho0, at the pressure of `level` metres of water."""
    rho = density(T, S, REFERENCE_DENSITY * GRAVITY * level)
    return GRAVITY / REFERENCE_DENSITY * (REFERENCE_DENSITY - rho)
