"""What is worked out along a water column: pressure, w and vertical mixing."""

import halocline as hc

from ._domain import Domain, Pair, Value, location
from ._operators import divergence, gradient
from ._seawater import EquationOfState, buoyancy


def _running_sum(value: Value, reverse: bool = False) -> Value:
    return hc.scan(lambda total, term: total + term, 0, value, reverse=reverse)


def hydrostatic_pressure(domain: Domain, b: Value, eta: Value = None) -> Value:
    """The pressure over rho0 that the buoyancy `b` adds at centres: dp/dz = b."""
    weight = domain.mask(-b * domain.thickness("cc", eta))
    return _running_sum(weight, reverse=True) - 0.5 * weight


def pressure_force(domain: Domain, b: Value, eta: Value = None) -> Pair:
    """Minus the gradient of `hydrostatic_pressure` at constant height.

    The slope of the surface itself, -g grad(eta), is left to `FreeSurface`.
    """
    p_x, p_y = gradient(domain, hydrostatic_pressure(domain, b, eta))
    if eta is None:
        return -p_x, -p_y
    # The levels tilt with the surface, and less so towards the floor.
    z_x, z_y = gradient(domain, eta * (1 - domain.level() / domain.depth()))
    return (
        domain.mask(hc.mean(b, "x") * z_x, "fc") - p_x,
        domain.mask(hc.mean(b, "y") * z_y, "cf") - p_y,
    )


def vertical_velocity(
    domain: Domain, hu: Value, hv: Value, *, z_star: bool = True
) -> Value:
    """w on the z faces, from continuity and the transports through the side faces.

    With `z_star` it is the flow through levels that move with the surface, which is 0
    at the top. Otherwise the levels stand still, and w at the top is d(eta)/dt.
    """
    inflow = -divergence(domain, hu, hv)
    w = _running_sum(inflow)[0, 0, -1]
    if not z_star:
        return w
    share_below = 1 - domain.level("ccf") / domain.depth()
    return domain.mask(w - share_below * hc.sum(inflow, "z"), "ccf")


def stratification(
    domain: Domain, density: EquationOfState, T: Value, S: Value
) -> Value:
    """N^2 on the z faces, from the water above and below at the face's pressure."""
    level = domain.level("ccf")
    above = buoyancy(density, T[0, 0, 0], S[0, 0, 0], level)
    below = buoyancy(density, T[0, 0, -1], S[0, 0, -1], level)
    return domain.mask((above - below) / domain.spacing("z", "ccf"), "ccf")


def convective_diffusivity(
    domain: Domain, density: EquationOfState, T: Value, S: Value, kappa: Value = 10.0
) -> Value:
    """`kappa` on the z faces where dense water lies over light, and 0 elsewhere.

    Given to `diffuse_vertically`, it is a convective adjustment.
    """
    return hc.where(stratification(domain, density, T, S) < 0, kappa, 0)


def _solve_tridiagonal(below: Value, own: Value, above: Value, right: Value) -> Value:
    """Solves own x + below (x - x[k-1]) + above (x - x[k+1]) = right."""

    def eliminate(carry: Pair, a: Value, h: Value, c: Value, r: Value) -> Pair:
        ratio, partial = carry
        pivot = 1 / (h + c + a * (1 - ratio))
        return c * pivot, (r + a * partial) * pivot

    ratio, partial = hc.scan(eliminate, (0, 0), below, own, above, right)
    return hc.scan(lambda x, q, y: y + q * x, 0, ratio, partial, reverse=True)


def diffuse_vertically(
    domain: Domain,
    c: Value,
    kappa: Value,
    dt: Value,
    eta: Value = None,
    *,
    at: str = "cc",
) -> Value:
    """`c` after a backward Euler step of diffusion, with `kappa` on the z faces.

    Nothing crosses the surface or the floor, and no halo along z is read.
    """
    faces = location(at)[:2] + "f"
    link = domain.mask(dt * kappa / domain.thickness(faces, eta), faces)
    # Solving for the change keeps round-off in proportion to the change.
    flux = domain.mask(link * hc.delta(c, "z"), faces)
    k = hc.index("z")

    def sides(value: Value) -> Pair:
        below = hc.where(k > 0, value[0, 0, 0], 0)
        return below, hc.where(k < hc.end - 1, value[0, 0, 1], 0)

    (below, above), (flux_below, flux_above) = sides(link), sides(flux)
    own = hc.where(domain.wet(at), domain.thickness(at, eta), 1)
    return c + _solve_tridiagonal(below, own, above, flux_above - flux_below)
