"""`Tide`: one harmonic of the surface and of the flow beyond an open side."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np

import halocline as hc

from .. import _xarray
from .._mpi import together
from ._data_sets import is_data, open_variable
from ._domain import Value
from ._members import as_field, filled, naming
from ._outer_sea import Need, outer_value, place
from ._ranks import comm_of_grid
from ._series import Series
from ._times import duration

if TYPE_CHECKING:
    from ._model import Model

# The speeds of the main constituents, in degrees an hour (Schureman 1958).
_SPEEDS = {
    "M2": 28.9841042,
    "S2": 30.0,
    "N2": 28.4397295,
    "K2": 30.0821373,
    "K1": 15.0410686,
    "O1": 13.9430356,
    "P1": 14.9589314,
    "Q1": 13.3986609,
}
# The prefix of each quantity's members, its location and its units.
_QUANTITIES = (("", "cc", "m"), ("u_", "fc", "m s-1"), ("v_", "cf", "m s-1"))


@dataclasses.dataclass
class Tide:
    """The surface is `amplitude * cos(2 pi time / period - phase)`, and so are u and v.

    Attributes:
        period: In seconds, or a constituent's name such as "M2".
        amplitude: In m. Those of u and v, towards the east and the north, are in m/s
            and hold for the whole depth.
        phase: The lag behind the model's time 0, in degrees.
    """

    __module__ = "halocline.ocean"

    period: Any
    amplitude: Any = 0.0
    phase: Any = 0.0
    u_amplitude: Any = 0.0
    u_phase: Any = 0.0
    v_amplitude: Any = 0.0
    v_phase: Any = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.period, str):
            self.period = duration(self.period, "a tide's period")
        elif self.period in _SPEEDS:
            self.period = 360 * 3600 / _SPEEDS[self.period]
        else:
            raise hc.ArgumentError(
                f"a tide's period is in seconds or one of {tuple(_SPEEDS)}, not "
                f"{self.period!r}"
            )

    def __call__(self, time: Value, dtype: Any = "float64") -> tuple[Value, ...]:
        """In a stencil, eta, u and v at a time in seconds. It fills the members."""
        # Whole turns go first, since float32 could not hold them.
        angle = (2 * math.pi * (time / self.period % 1)).astype(dtype)
        return tuple(
            filled(getattr(self, name + "amplitude"))
            * hc.cos(angle - math.pi / 180 * filled(getattr(self, name + "phase")))
            for name, _, _ in _QUANTITIES
        )


def _steady(model: Model, source: Any, at: str, units: str | None, need: Need) -> Any:
    value = outer_value(model, source, at, units, need)
    if isinstance(value, Series):
        raise hc.ArgumentError(
            "it cannot have records; give each constituent a Tide of its own"
        )
    return value


def _phase(model: Model, source: Any, at: str, need: Need) -> Any:
    """A data set's angles are regridded as directions, since they jump by 360."""
    if not is_data(source):
        return _steady(model, source, at, "degree", need)
    with together(comm_of_grid(model.domain.grid)):
        source, _ = open_variable(source, None)
        _xarray.check_units(source, "degree")
        angle = np.radians(_xarray.decoded(source, lambda array: array.values))
    parts = []
    for function in (np.sin, np.cos):
        part = source.copy(data=function(angle))
        part.attrs, part.encoding = {}, {}
        parts.append(_steady(model, part, at, None, need).numpy())
    return as_field(model, np.degrees(np.arctan2(*parts)), place(model.domain, at))


def bound_tide(model: Model, tide: Any, need: Need) -> Tide:
    """A copy whose members are numbers or fields."""
    if not isinstance(tide, Tide):
        raise hc.ArgumentError(f"tides is an ocean.Tide or a list, not {tide!r}")
    if tide.period <= 2 * model.dt:
        raise hc.ArgumentError(
            f"steps of {model.dt:g} s cannot follow a tide whose period is "
            f"{tide.period:g} s; a period is in seconds"
        )
    members = {}
    for prefix, at, units in _QUANTITIES:
        with naming(tide, name := prefix + "amplitude"):
            members[name] = _steady(model, getattr(tide, name), at, units, need)
        with naming(tide, name := prefix + "phase"):
            members[name] = _phase(model, getattr(tide, name), at, need)
    return dataclasses.replace(tide, **members)
