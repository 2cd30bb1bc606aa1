"""The terms of the momentum equations, each as its share of (du/dt, dv/dt)."""

import math

import numpy as np

import halocline as hc

from .._warn import warn
from ._constants import EARTH_ROTATION, REFERENCE_DENSITY
from ._domain import (
    Domain,
    Pair,
    Value,
    grid_of,
    has_partial_cells,
    is_spherical,
    on_faces,
    thickness_varies,
)
from ._inspection import degree, maps_in
from ._lengths import constant_field, map_field
from ._operators import curl, gradient, over_mean_at_corners
from ._walls import check_flow


def f_plane(latitude: float) -> float:
    """The Coriolis parameter at a latitude in degrees."""
    if abs(latitude) > 90:
        warn(f"a latitude of {latitude:g} is beyond the pole")
    return 2 * EARTH_ROTATION * math.sin(math.radians(latitude))


def beta_plane(domain: Domain, f0: float, beta: float) -> hc.Field:
    """The Coriolis parameter f0 + beta (y - y0), with y0 in the domain's middle."""
    grid = grid_of(domain, "beta_plane")
    if is_spherical(domain):
        raise hc.ArgumentError("a beta plane needs a grid in metres; use f_sphere")
    middle = grid.coordinates("y", "f")[[0, -1]].mean()
    return constant_field(
        grid, lambda y: f0 + beta * (y - middle), "y", "f", hc.Gradient(beta)
    )


def f_sphere(domain: Domain, rotation: float = EARTH_ROTATION) -> hc.Field:
    """The Coriolis parameter at the corners of a domain on the sphere."""
    grid = grid_of(domain, "f_sphere")
    if not is_spherical(domain):
        raise hc.ArgumentError("f_sphere needs a grid in degrees; use beta_plane")
    if (mesh := domain._mesh) is not None:
        f = 2 * rotation * np.sin(np.radians(mesh.positions("ff")[1]))
        return map_field(grid, mesh, f, "ff")
    f = 2 * rotation * np.sin(np.radians(grid.coordinates("y", "f")))
    return constant_field(grid, f, "y", "f", hc.Gradient(0))


def _are_transports(domain: Domain, f: Value, u: Value, v: Value) -> bool:
    """Tells (f / h, h u, h v) from (f, u, v), over a floor where the two differ."""
    depths = domain._depth.values()
    if degree(u, depths) > degree(f, depths):
        return True
    # Dividing by h takes a field that is not the velocity's own.
    flow = maps_in(u) | maps_in(v)
    if maps_in(f) <= (flow if len(flow) <= 2 else set()):
        return False
    warn(
        "coriolis takes these for a potential vorticity and transports, but cannot be "
        "sure; pass transports=True, or transports=False if they are f and velocities, "
        "which would otherwise gain energy over this uneven floor"
    )
    return True


def coriolis(
    domain: Domain,
    f: Value,
    u: Value,
    v: Value,
    eta: Value = None,
    *,
    transports: bool | None = None,
) -> Pair:
    """(f v, -f u) with `f` at corners, in Sadourny's form that does no work.

    That form is the flux of the potential vorticity f / h by the transports h u and
    h v. With `transports`, the arguments are those three already. Without it or `eta`,
    their formulas decide, with a warning if they leave a doubt that matters.
    """
    check_flow(domain, u, v)
    weighted = thickness_varies(domain, eta)
    if weighted and transports is None and eta is None:
        transports = _are_transports(domain, f, u, v)
    if weighted and not transports:
        h_u, h_v = domain.thickness("fc", eta), domain.thickness("cf", eta)
        # With this mean, no inertial oscillation is faster than f.
        f, u, v = f * over_mean_at_corners(domain, h_u, h_v), h_u * u, h_v * v
    north = hc.mean(domain.mask(v, "cf") * domain.spacing("x", "cf"), "x")
    east = hc.mean(domain.mask(u, "fc") * domain.spacing("y", "fc"), "y")
    return (
        domain.mask(hc.mean(f * north, "y") * (1 / domain.spacing("x", "fc")), "fc"),
        domain.mask(hc.mean(f * east, "x") * (-1 / domain.spacing("y", "cf")), "cf"),
    )


def kinetic_energy(domain: Domain, u: Value, v: Value) -> Value:
    """(u^2 + v^2) / 2, at centres."""
    check_flow(domain, u, v)
    u, v = domain.mask(u, "fc"), domain.mask(v, "cf")
    return 0.5 * (hc.mean(u**2, "x") + hc.mean(v**2, "y"))


def _vertical_advection(
    domain: Domain, u: Value, w: Value, eta: Value, axis: str, at: str
) -> Value:
    """w du/dz, in the form that conserves energy together with grad(K).

    Beside a step in the floor, water rises past the still face below the last wet one.
    """
    lift = hc.mean(domain.mask(w, "ccf") * domain.area("cc"), axis)
    carried = lift * hc.delta(domain.mask(u, at), "z")
    whole = eta is None and not has_partial_cells(domain)
    height = domain.spacing("z", at) if whole else domain.thickness(at, eta)
    return domain.mask(hc.mean(carried, "z") / (domain.area(at) * height), at)


def momentum_advection(
    domain: Domain,
    u: Value,
    v: Value,
    w: Value = None,
    *,
    f: Value = None,
    eta: Value = None,
) -> Pair:
    """Advection in vector-invariant form, and the Coriolis force if `f` is given."""
    check_flow(domain, u, v, w)
    zeta = curl(domain, u, v)
    spin = zeta if f is None else f + zeta
    turn_u, turn_v = coriolis(domain, spin, u, v, eta, transports=False)
    push_u, push_v = gradient(domain, kinetic_energy(domain, u, v))
    du, dv = turn_u - push_u, turn_v - push_v
    if w is None:
        return du, dv
    return (
        du - _vertical_advection(domain, u, w, eta, "x", "fc"),
        dv - _vertical_advection(domain, v, w, eta, "y", "cf"),
    )


def _in_last_cell(
    domain: Domain, stress: Value, at: str, eta: Value, towards: int
) -> Value:
    """A stress over density, spread over the top (1) or the bottom (-1) wet cell."""
    last = domain.wet(at)
    if "z" in domain.axes:
        last = last & ~last[0, 0, towards]
    return hc.where(last, stress / domain.thickness(at, eta), 0)


def wind_stress(
    domain: Domain,
    tau_x: Value,
    tau_y: Value,
    eta: Value = None,
    *,
    reference_density: Value = REFERENCE_DENSITY,
) -> Pair:
    """The acceleration of the top cell by a stress in N/m^2, given on the faces."""
    return (
        _in_last_cell(domain, tau_x * (1 / reference_density), "fc", eta, 1),
        _in_last_cell(domain, tau_y * (1 / reference_density), "cf", eta, 1),
    )


def bottom_drag(
    domain: Domain,
    u: Value,
    v: Value,
    eta: Value = None,
    *,
    linear: Value = 0,
    quadratic: Value = None,
) -> Pair:
    """The slowing of the bottom cell by the stress -(linear + quadratic |u|) u."""
    on_u = on_v = linear
    if quadratic is not None:
        speed = hc.sqrt(2 * kinetic_energy(domain, u, v))
        on_u = linear + quadratic * on_faces(domain, speed, "x")
        on_v = linear + quadratic * on_faces(domain, speed, "y")
    return (
        _in_last_cell(domain, -on_u * u, "fc", eta, -1),
        _in_last_cell(domain, -on_v * v, "cf", eta, -1),
    )
