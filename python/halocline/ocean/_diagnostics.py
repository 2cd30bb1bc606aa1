"""Transports, streamfunctions and the mixed layer, inside a stencil or outside."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import halocline as hc

from .. import _curved
from .._rules import is_number
from ._columns import face_above
from ._constants import HEAT_CAPACITY, REFERENCE_DENSITY
from ._domain import Domain, Value, is_outside, on_faces
from ._inspection import is_field
from ._operators import column_sum
from ._seawater import EquationOfState
from ._sections import Section
from ._walls import check_fold

_MOST_ROWS = 2**31


def _is_outside(domain: Domain, user: str, needs_z: bool = False) -> bool:
    outside = is_outside(domain, user)
    if needs_z and "z" not in domain.axes:
        raise hc.ArgumentError(f"{user} needs a domain with a z axis")
    return outside


def _fill(*values: Value) -> None:
    hc.fill_halo([value for value in values if is_field(value)])


@hc.stencil(static="function")
def _store(out: Value, function: Callable[..., Value], *arguments: Any) -> None:
    out[...] = function(*arguments)


def _labelled(out: hc.Field, name: str, units: str) -> Any:
    out.attrs.update(long_name=name.replace("_", " "), units=units)
    return out.to_xarray(name)


def _by_rows(domain: Domain, array: Any) -> Any:
    """On a curvilinear domain, numbers the rows and gives each its mean latitude."""
    if domain._mesh is None:
        return array
    rows = domain._mesh.positions("cf")[1].mean(axis=0)
    attrs = {"long_name": "mean latitude of the row", "units": "degrees_north"}
    return array.assign_coords(
        y_face=("y_face", *_curved.numbering("y", "f", len(rows))),
        latitude=("y_face", rows, attrs),
    )


def _flow(domain: Domain, velocity: Value, axis: str, eta: Value) -> Value:
    """The volume that crosses each face across `axis` in a second."""
    at, along = ("fc", "y") if axis == "x" else ("cf", "x")
    area = domain.thickness(at, eta) * domain.spacing(along, at)
    return domain.mask(velocity * area, at)


@hc.stencil
def _transport(
    domain: Domain, section: Section, u: Value, v: Value, eta: Value, c: Value
) -> Value:
    _fill(eta, c)
    total = 0
    for axis, at, velocity in ("x", "fc", u), ("y", "cf", v):
        flow = _flow(domain, velocity, axis, eta)
        if c is not None:
            flow = domain.mask(flow * on_faces(domain, c, axis), at)
        sign = section._across_x if axis == "x" else section._across_y
        counts = sign != 0
        if section._depths is not None:
            upper, lower = section._depths
            counts = counts & (domain.level() >= upper) & (domain.level() < lower)
        total = total + hc.sum(hc.where(counts, sign * flow, 0))
    return total


def transport(
    domain: Domain,
    section: Section,
    u: Value,
    v: Value,
    eta: Value = None,
    *,
    c: Value = None,
) -> Value:
    """The volume that crosses a section, in m^3/s; or that times a tracer `c`."""
    _is_outside(domain, "transport")
    if not isinstance(section, Section):
        raise hc.ArgumentError(
            f"transport takes an ocean.Section second, not a {type(section).__name__}"
        )
    return _transport(domain, section, u, v, eta, c)


def _westward(domain: Domain, u: Value, eta: Value) -> Value:
    _fill(eta)
    return -column_sum(domain, _flow(domain, u, "x", eta))


def _sum_from_south(domain: Domain, flow: Value) -> Value:
    """At each corner, the sum of `flow` over the x faces to the south of it."""
    corners = domain.depth("ff")
    if "y" not in corners._form.split:
        return hc.scan(lambda total, term: total + term, 0, flow, axis="y")[0, -1]
    # A scan cannot cross ranks, so each pass carries the same sums one row further.
    row, total = hc.index("y"), hc.zeros_like(corners)
    last = hc.max(hc.where(corners >= 0, row, 0))
    for passes in hc.loop(_MOST_ROWS):
        hc.break_if(passes >= last)
        if not corners._form.has_holes:
            total[...] = hc.where(row > 0, total[0, -1] + flow[0, -1], 0)
            continue
        # Nothing flows in a hole, so a sum goes on from the last row south of it.
        south = hc.max(hc.where((corners >= 0) & (row <= passes), row, -1), "y")
        carried = hc.where(row == south, total[0, 0] + flow[0, 0], 0)
        carried = hc.sum(carried, "y", exact=True)
        total[...] = hc.where(row == passes + 1, carried, total)
    return total[...]


def barotropic_streamfunction(domain: Domain, u: Value, eta: Value = None) -> Value:
    """The depth-integrated flow's streamfunction at corners, in m^3/s.

    It is 0 on the southern edge, and high inside a clockwise gyre. Outside a stencil
    it is a DataArray.
    """
    if not _is_outside(domain, "barotropic_streamfunction"):
        return _sum_from_south(
            domain, _westward(domain, u, eta).astype(domain.depth().dtype)
        )
    flow, out = domain.field("fc"), domain.field("ff")
    _store(flow, _westward, domain, u, eta)
    totals = np.pad(flow.numpy(), ((0, 0), (1, 0))).cumsum(axis=1)
    # Land has values too, which a field would lose in the holes of its grid.
    result = _labelled(out, "barotropic_streamfunction", "m3 s-1")
    return result.copy(data=totals[:, : out.shape[1]].T)


def _basin_field(domain: Domain, basin: Any) -> Value:
    if basin is None or isinstance(basin, hc.Field):
        return basin
    domain.set(field := domain.field("cc"), basin)
    return field


def _northward(domain: Domain, v: Value, eta: Value, basin: Value) -> Value:
    _fill(eta, basin)
    flow = _flow(domain, v, "y", eta)
    if basin is None:
        return flow
    check_fold(domain, basin)
    return hc.where((basin[0, 0] != 0) | (basin[0, -1] != 0), flow, 0)


def _overturning(domain: Domain, v: Value, eta: Value, basin: Value) -> Value:
    flow = hc.sum(_northward(domain, v, eta, basin), "x", exact=True)
    return hc.scan(lambda total, term: total + term, 0, flow, reverse=True)[0, 0, 0]


def overturning(
    domain: Domain, v: Value, eta: Value = None, *, basin: Value = None
) -> Value:
    """The northward flow above each z face, summed along x, in m^3/s.

    It has the axes y and z, on faces. Outside a stencil it is a DataArray.

    Args:
        basin: At centres; only the faces of the cells where it is true count. Outside
            a stencil, it is anything that `Domain.set` takes.
    """
    if not _is_outside(domain, "overturning", needs_z=True):
        return _overturning(domain, v, eta, basin)
    out = domain.grid.field("ff", "yz")
    _store(out, _overturning, domain, v, eta, _basin_field(domain, basin))
    return _by_rows(domain, _labelled(out, "overturning_streamfunction", "m3 s-1"))


def _heat_transport(
    domain: Domain, v: Value, T: Value, eta: Value, basin: Value, factor: Value
) -> Value:
    _fill(T)
    carried = _northward(domain, v, eta, basin) * on_faces(domain, T, "y")
    return factor * hc.sum(
        column_sum(domain, domain.mask(carried, "cf")), "x", exact=True
    )


def heat_transport(
    domain: Domain,
    v: Value,
    T: Value,
    eta: Value = None,
    *,
    basin: Value = None,
    reference_density: Value = REFERENCE_DENSITY,
    heat_capacity: Value = HEAT_CAPACITY,
) -> Value:
    """The heat that `v` carries north through each row of y faces, in W.

    It is counted from 0 degrees, with a centred `T`. Outside a stencil it is a
    DataArray. `basin` is as for `overturning`.
    """
    factor = reference_density * heat_capacity
    if not _is_outside(domain, "heat_transport"):
        return _heat_transport(domain, v, T, eta, basin, factor)
    out, basin = domain.grid.field("f", "y"), _basin_field(domain, basin)
    _store(out, _heat_transport, domain, v, T, eta, basin, factor)
    return _by_rows(domain, _labelled(out, "northward_heat_transport", "W"))


def _mixed_layer_depth(
    domain: Domain,
    density: Any,
    T: Value,
    S: Value,
    criterion: str,
    threshold: Value,
    reference: Value,
) -> Value:
    # Float32 holds a whole density to only 1e-4 kg/m^3.
    T, S = (x.astype(float) if hasattr(x, "astype") else x for x in (T, S))
    wet, level = domain.wet(), domain.level()
    here = domain.mask(density(T, S, 0.0) if criterion == "density" else T)
    above, upper = face_above(here, here), face_above(level, 0)
    slope = (here - above) / (level - upper)
    is_first_below = wet & (upper <= reference) & (reference < level)
    base = hc.sum(hc.where(is_first_below, above + slope * (reference - upper), 0), "z")
    excess = here - base
    if criterion == "temperature":
        excess, slope = abs(excess), hc.sign(excess) * slope
    # Further down, a cell may pass the threshold with any slope, but it is no nearer.
    back = hc.where(slope > 0, (excess - threshold) / slope, 0)
    crossing = hc.maximum(level - back, hc.maximum(upper, reference))
    passes = wet & (level > reference) & (excess > threshold)
    depth = hc.min(hc.where(passes, crossing, math.inf), "z")
    return hc.minimum(depth, domain.depth()).astype(domain.depth().dtype)


def mixed_layer_depth(
    domain: Domain,
    density: EquationOfState | None,
    T: Value,
    S: Value,
    *,
    criterion: str = "density",
    threshold: Value = None,
    reference: Value = 10.0,
) -> Value:
    """The depth at which the water first differs from that at the depth `reference`.

    Values are linear between the centres of levels. A column that never differs gives
    its own depth. Outside a stencil it is a DataArray, with NaN on land. The defaults
    are those of de Boyer Montegut et al. (2004).

    Args:
        criterion: "density", for a rise in the density at the surface's pressure; or
            "temperature", for a change either way, which needs no `density` or `S`.
        threshold: By default, 0.03 kg/m^3 or 0.2 degrees.
    """
    outside = _is_outside(domain, "mixed_layer_depth", needs_z=True)
    thresholds = {"density": 0.03, "temperature": 0.2}
    if criterion not in thresholds:
        raise hc.ArgumentError(
            f"criterion is one of {tuple(thresholds)}, not {criterion!r}"
        )
    if criterion == "density" and not callable(density):
        raise hc.ArgumentError(
            "mixed_layer_depth takes an equation of state second, not a "
            + type(density).__name__
        )
    threshold = thresholds[criterion] if threshold is None else threshold
    if is_number(threshold) and not threshold > 0:
        raise hc.ArgumentError(f"threshold is a positive difference, not {threshold!r}")
    if is_number(reference) and not reference >= 0:
        raise hc.ArgumentError(f"reference is a depth from 0 down, not {reference!r}")
    arguments = domain, density, T, S, criterion, threshold, reference
    if not outside:
        return _mixed_layer_depth(*arguments)
    _store(out := domain.field("cc"), _mixed_layer_depth, *arguments)
    result = _labelled(out, "mixed_layer_depth", "m")
    return result.where(result > 0)
