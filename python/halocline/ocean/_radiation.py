"""Radiation with nudging on open sides (Marchesiello et al. 2001).

A value q there follows dq/dt + c dq/dn = (q' - q) / tau, where n points outward and q'
is the outer sea's value. The time tau is long where water leaves, and short
elsewhere. The step is implicit in q, so it is stable at any c and tau.
"""

from __future__ import annotations

import math

import halocline as hc

from ._domain import Domain, Pair, Value
from ._inspection import is_field, varies
from ._operators import column_sum
from ._parts import moved
from ._sides import OpenSides, each_side
from ._times import DAY

# The default times of nudging, in seconds.
INFLOW, OUTFLOW = 3 * DAY, 360 * DAY
# Below this N^2, in 1/s^2, N fades linearly, so that its derivative stays finite.
_MIXED = 1e-10


def shear(domain: Domain, velocity: Value, at: str) -> Value:
    """A velocity less its mean over the depth."""
    if not varies(velocity, "z"):
        return 0
    flow = column_sum(domain, domain.mask(domain.thickness(at) * velocity, at))
    return domain.mask(velocity - flow / domain.depth(at), at)


def _check_stored(name: str, *fields: Value) -> None:
    if not all(map(is_field, fields)):
        raise hc.ArgumentError(f"{name} stores its result, so it needs a field for it")


def internal_wave_speed(domain: Domain, stratification: Value) -> Value:
    """The speed of the fastest internal wave at centres, in m/s, from N^2 on z faces.

    It is the integral of N over the depth, divided by pi (Chelton et al. 1998).
    """
    stable = domain.mask(hc.maximum(stratification, 0), "ccf")
    frequency = stable / hc.sqrt(stable + _MIXED)
    return hc.sum(frequency * domain.spacing("z", "ccf"), "z") / math.pi


def radiate_shear(
    domain: Domain,
    sides: OpenSides,
    predicted: Pair,
    before: Pair,
    speed: Value,
    dt: Value,
    outside: Pair = (0, 0),
    *,
    inflow: Value = INFLOW,
    outflow: Value = OUTFLOW,
) -> None:
    """Sets the velocity through the open faces, so that internal waves leave.

    The mean over the depth is left to the free surface. What is radiated is the
    difference from the outer sea, so a flow that agrees with that stays as it is.

    Args:
        predicted: Fields with (u, v) after the step, whose open faces are stored.
        before, outside: (u, v) at the start of the step, and the outer sea's, in m/s.
        speed: Of the waves through the water, in m/s, as a number or at centres.
        inflow, outflow: The times of nudging, in seconds.
    """
    _check_stored("radiate_shear", *predicted)
    for side in each_side(sides):
        at, i = side.faces, side.dimension
        new, old, outer = (
            shear(domain, x[i], at) for x in (predicted, before, outside)
        )
        outward = -side.inward * before[i]
        # A cell's own face is its low one.
        waves = side.inner(speed, int(side.inward < 0))
        courant = dt * hc.maximum(waves + outward, 0) / domain.spacing(side.axis, at)
        courant = hc.where(side.inner(domain.wet(at)), courant, 0)
        nudge = hc.where(outward > 0, dt / outflow, dt / inflow)
        left = old - outer + courant * side.inner(new - outer)
        with side.region(1):
            predicted[i][...] = domain.mask(outer + left / (1 + courant + nudge), at)


def radiate(
    domain: Domain,
    sides: OpenSides,
    field: Value,
    before: Value,
    velocity: Pair,
    dt: Value,
    outside: Value = None,
    *,
    inflow: Value = INFLOW,
    outflow: Value = OUTFLOW,
    eta: Value = None,
    gained: Value = None,
) -> None:
    """Sets the rim of a tracer, or of the velocity along a side, after a step.

    The speed is that of the water, which brings the value inside or the one `outside`.
    The result lies between those two and the rim's own.

    Args:
        field: At centres, or a component of the velocity on its faces.
        before, velocity: The field's value and (u, v) at the start of the step.
        outside: The outer sea's value. Without it, water that enters is like the rim's.
        inflow, outflow: The times of nudging, in seconds.
        gained: For a tracer, a field without z. Each column's gain of the content h c
            is added to it, where h is the thickness under `eta`.
    """
    _check_stored("radiate", field)
    places = dict(zip(field.axes, field.at, strict=True))
    at = places["x"] + places["y"]
    for side in each_side(sides):
        if places[side.axis] == "f":
            continue
        rate = velocity[side.dimension] / domain.spacing(side.axis, side.faces)
        rate = moved(
            domain.mask(rate, side.faces), *(a for a in "xy" if places[a] == "f")
        )
        # A cell's own face is its low one.
        courant = -side.inward * dt * side.inner(rate, int(side.inward > 0))
        leaving = hc.where(side.inner(domain.wet(at)), hc.maximum(courant, 0), 0)
        change, weight = leaving * (side.inner(before) - before), 1 + leaving
        if outside is not None:
            nudge = hc.where(courant > 0, dt / outflow, dt / inflow - courant)
            change, weight = change + nudge * (outside - before), weight + nudge
        new = domain.mask(before + change / weight, at).astype(field.dtype)
        with side.region(0):
            if gained is not None:
                gain = domain.mask(domain.thickness(at, eta) * (new - field), at)
                gained[...] += column_sum(domain, gain)
            field[...] = new
