"""Turns vectors between east and north, and a domain's own x and y."""

from collections.abc import Callable
from typing import Any

import halocline as hc

from ._domain import Domain, Pair, Value, is_outside, on_faces
from ._inspection import is_field, varies
from ._walls import check_fold


def turned(domain: Domain, east: Value, north: Value) -> Pair:
    """The components along x and y, at centres like the arguments."""
    if domain._turn is None:
        return east, north
    cos, sin = domain._turn
    return cos * east + sin * north, cos * north - sin * east


def _along_grid(domain: Domain, east: Value, north: Value) -> Pair:
    u, v = (
        domain.mask(on_faces(domain, part, axis) if varies(part, axis) else part, at)
        for part, axis, at in zip(
            turned(domain, east, north), "xy", ("fc", "cf"), strict=True
        )
    )
    return u, v


def _east_and_north(domain: Domain, u: Value, v: Value) -> Pair:
    check_fold(domain, u, "fc")
    check_fold(domain, v, "cf")
    u, v = hc.mean(domain.mask(u, "fc"), "x"), hc.mean(domain.mask(v, "cf"), "y")
    if domain._turn is None:
        return u, v
    cos, sin = domain._turn
    return cos * u - sin * v, sin * u + cos * v


@hc.stencil(static="function")
def _store(out: Any, function: Callable[..., Pair], domain: Domain, given: Any) -> None:
    hc.fill_halo([each for each in given if is_field(each)])
    for field, value in zip(out, function(domain, *given), strict=True):
        field[...] = value


def _fields(domain: Domain, *places: str) -> tuple[hc.Field, hc.Field]:
    first, second = (domain.field(at[: len(domain.axes)]) for at in places)
    return first, second


def along_grid(domain: Domain, east: Value, north: Value) -> Pair:
    """The components (u, v) on the faces, of a vector towards the east and the north.

    In a stencil, the arguments are at centres. Outside one, they are anything that
    `Domain.set` takes there, and the results are new fields with the domain's axes.
    """
    if not is_outside(domain, "along_grid"):
        return _along_grid(domain, east, north)
    given, out = _fields(domain, "ccc", "ccc"), _fields(domain, "fcc", "cfc")
    for field, source in zip(given, (east, north), strict=True):
        domain.set(field, source)
    _store(out, _along_grid, domain, given)
    return out


def east_and_north(domain: Domain, u: Value, v: Value) -> Pair:
    """The components towards the east and the north, at centres, of (u, v) on faces.

    Outside a stencil, the results are new fields with the domain's axes.
    """
    if not is_outside(domain, "east_and_north"):
        return _east_and_north(domain, u, v)
    out = _fields(domain, "ccc", "ccc")
    _store(out, _east_and_north, domain, (u, v))
    for field, name in zip(out, ("eastward", "northward"), strict=True):
        field.attrs["long_name"] = f"{name} component"
        if units := getattr(u, "attrs", {}).get("units"):
            field.attrs["units"] = units
    return out
