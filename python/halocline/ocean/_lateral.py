"""Mixing along the levels, with coefficients that vary in space.

The forms are those of Griffies and Hallberg (2000).
"""

import halocline as hc

from ._domain import Domain, Pair, Value, has_partial_cells, is_stretched
from ._inspection import varies
from ._operators import (
    divergence,
    drag_of_steps,
    gradient,
    over_mean_at_corners,
    thinnest,
)
from ._parts import moved
from ._walls import check_flow, check_fold


def diffusive_flux(
    domain: Domain,
    c: Value,
    kappa: Value,
    eta: Value = None,
    *,
    biharmonic: bool = False,
) -> Pair:
    """-h kappa grad(c) on the faces, with the thickness h and `kappa` at centres.

    `kappa` is in m^2/s. If `biharmonic`, it is in m^4/s, and the flux is
    h grad(kappa lap(c)).
    """
    check_fold(domain, kappa)
    if biharmonic:
        c, kappa = -kappa * horizontal_diffusion(domain, c, 1, eta), 1
    east, north = (
        domain.mask(-moved(kappa, axis) * domain.thickness(at, eta) * slope, at)
        for axis, at, slope in zip("xy", ("fc", "cf"), gradient(domain, c), strict=True)
    )
    return east, north


def horizontal_diffusion(
    domain: Domain,
    c: Value,
    kappa: Value,
    eta: Value = None,
    *,
    biharmonic: bool = False,
) -> Value:
    """dc/dt under `diffusive_flux`. It conserves the content h c, and smooths c."""
    flux = diffusive_flux(domain, c, kappa, eta, biharmonic=biharmonic)
    return domain.mask(-divergence(domain, *flux) / domain.thickness("cc", eta))


def strain(domain: Domain, u: Value, v: Value, *, no_slip: bool = False) -> Pair:
    """The tension du/dx - dv/dy at centres and the shear du/dy + dv/dx at corners.

    Both are in 1/s, and 0 for a solid rotation. The shear is 0 on a coast, unless
    `no_slip`.
    """
    check_flow(domain, u, v)

    def part(velocity: Value, at: str, axis: str, lands_on: str) -> Value:
        other = "y" if axis == "x" else "x"
        turning = domain.mask(velocity * (1 / domain.spacing(other, at)), at)
        aspect = domain.spacing(other, lands_on) / domain.spacing(axis, lands_on)
        return aspect * hc.delta(turning, axis)

    tension = part(u, "fc", "x", "cc") - part(v, "cf", "y", "cc")
    shear = part(u, "fc", "y", "ff") + part(v, "cf", "x", "ff")
    on_coast = 2 * shear if no_slip else 0
    if no_slip and is_stretched(domain):
        # The velocity falls to 0 over half a cell: the wet one, and not the land's.
        wet = over_mean_at_corners(domain, domain.area("fc"), domain.area("cf"))
        on_coast = on_coast * (domain.area("ff") * wet)
    return tension, hc.where(domain.wet("ff"), shear, on_coast)


def _at_corners(domain: Domain, value: Value) -> Value:
    """The mean of the wet cells round each corner."""
    if not varies(value, "x") and not varies(value, "y"):
        return value
    one = domain.depth().dtype.type(1)
    total, count = (moved(domain.mask(each), "x", "y") for each in (value, one))
    return total / hc.where(count > 0, count, 1)


def _friction(
    domain: Domain, u: Value, v: Value, nu: Value, eta: Value, no_slip: bool
) -> Pair:
    tension, shear = strain(domain, u, v, no_slip=no_slip)
    on_corners = _at_corners(domain, nu)
    # The least thickness keeps the longest stable step. The faces' own `eta` would
    # need a wider halo.
    tension = tension * nu * thinnest(domain, None, 1)
    if eta is not None:
        tension = tension * (1 + eta / domain.depth())
    shear = shear * on_corners * thinnest(domain, eta, -1)

    def part(stress: Value, lies_on: str, axis: str, at: str) -> Value:
        other = "y" if axis == "x" else "x"
        torque = hc.delta(stress * domain.spacing(other, lies_on) ** 2, axis)
        return torque * (1 / (domain.spacing(other, at) * domain.area(at)))

    on_u = part(tension, "cc", "x", "fc") + part(shear, "ff", "y", "fc")
    on_v = part(shear, "ff", "x", "cf") - part(tension, "cc", "y", "cf")
    if no_slip and has_partial_cells(domain):
        steps = drag_of_steps(domain, u, v, eta, on_corners)
        on_u, on_v = on_u + steps[0], on_v + steps[1]
    return (
        domain.mask(on_u / domain.thickness("fc", eta), "fc"),
        domain.mask(on_v / domain.thickness("cf", eta), "cf"),
    )


def _friction_by_components(
    domain: Domain, u: Value, v: Value, nu: Value, eta: Value, no_slip: bool
) -> Pair:
    check_flow(domain, u, v)
    on_corners, h = _at_corners(domain, nu), domain.thickness()
    if eta is not None:
        h = h * (1 + eta / domain.depth())
    weights = {"cc": nu * h, "ff": on_corners * thinnest(domain, eta, -1)}
    drags = drag_of_steps(domain, u, v, eta, on_corners, True) if no_slip else (0, 0)

    def component(velocity: Value, at: str, own: str, drag: Value) -> Value:
        net = 0
        for axis, other in ("xy", "yx"):
            on = "cc" if axis == own else "ff"
            aspect = domain.spacing(other, on) / domain.spacing(axis, on)
            step = hc.delta(domain.mask(velocity, at), axis)
            net = net + hc.delta(domain.mask(weights[on] * aspect * step, on), axis)
        force = net * (1 / domain.area(at)) + drag
        return domain.mask(force / domain.thickness(at, eta), at)

    return component(u, "fc", "x", drags[0]), component(v, "cf", "y", drags[1])


_FORMS = {"stress": _friction, "components": _friction_by_components}


def check_form(form: str) -> None:
    if not isinstance(form, str) or form not in _FORMS:
        raise hc.ArgumentError(f"form is one of {tuple(_FORMS)}, not {form!r}")


def horizontal_friction(
    domain: Domain,
    u: Value,
    v: Value,
    nu: Value,
    eta: Value = None,
    *,
    biharmonic: bool = False,
    no_slip: bool = False,
    form: str = "stress",
) -> Pair:
    """The acceleration by the stress `nu` times `strain`, with `nu` at centres.

    `nu` is in m^2/s, or in m^4/s if `biharmonic`. The stress is symmetric, so it takes
    energy, and away from coasts it conserves momentum and angular momentum.

    The `form` "components" instead diffuses u and v each by itself, as MITgcm does by
    default. That takes energy too, but slows a solid rotation of the sphere.
    """
    check_form(form)
    check_fold(domain, nu)
    friction = _FORMS[form]
    if not biharmonic:
        return friction(domain, u, v, nu, eta, no_slip)
    of_u, of_v = friction(domain, u, v, 1, eta, no_slip)
    u, v = -moved(nu, "x") * of_u, -moved(nu, "y") * of_v
    return friction(domain, u, v, 1, eta, no_slip)


def _width_squared(domain: Domain) -> Value:
    """The harmonic mean of dx^2 and dy^2, which the shorter of the two governs."""
    return 2 / (1 / domain.spacing("x") ** 2 + 1 / domain.spacing("y") ** 2)


def greatest_stable(domain: Domain, dt: Value, biharmonic: bool) -> Value:
    """The coefficient above which a forward step makes the shortest wave grow."""
    square = _width_squared(domain)
    return square * (1 / (4 * dt)) * (square / 8 if biharmonic else 1)


def smagorinsky_viscosity(
    domain: Domain,
    u: Value,
    v: Value,
    constant: Value = 0.4,
    *,
    biharmonic: bool = False,
    no_slip: bool = False,
) -> Value:
    """(constant L)^2 times the size of `strain`, at centres (Smagorinsky 1963).

    L^2 is the harmonic mean of dx^2 and dy^2. The result is in m^2/s; if `biharmonic`,
    it is multiplied by L^2 / 8, and is in m^4/s.
    """
    tension, shear = strain(domain, u, v, no_slip=no_slip)
    rate = hc.sqrt(tension**2 + moved(shear**2, "x", "y"))
    square = _width_squared(domain)
    return domain.mask(constant**2 * square * (square / 8 if biharmonic else 1) * rate)
