"""Horizontal differences on the C grid, which let nothing through walls and coasts."""

import math

import halocline as hc

from ._domain import (
    Domain,
    Pair,
    Value,
    has_partial_cells,
    is_stretched,
    thickness_varies,
)
from ._supergrid import POLE
from ._walls import ANY, check_flow, check_walls

# Where each component of a velocity or a flux lives.
FACES = {"x": "fcc", "y": "cfc", "z": "ccf"}


def derivative(domain: Domain, value: Value, axis: str, at: str) -> Value:
    """The derivative along `axis`, which lands on `at`, with no mask."""
    return hc.delta(value, axis) * (1 / domain.spacing(axis, at))


def gradient(domain: Domain, c: Value) -> Pair:
    """The gradient of a value at centres, on the faces."""
    check_walls(domain, c, "cc")
    return (
        domain.mask(derivative(domain, c, "x", "fc"), "fc"),
        domain.mask(derivative(domain, c, "y", "cf"), "cf"),
    )


def divergence(domain: Domain, u: Value, v: Value) -> Value:
    """The horizontal divergence, at centres."""
    check_flow(domain, u, v)
    east = domain.mask(u, "fc") * domain.spacing("y", "fc")
    north = domain.mask(v, "cf") * domain.spacing("x", "cf")
    return (hc.delta(east, "x") + hc.delta(north, "y")) * (1 / domain.area("cc"))


def over_mean_at_corners(domain: Domain, on_x: Value, on_y: Value) -> Value:
    """1 over the mean of a value on the wet faces that meet at a corner; 0 if none."""

    def total(on_x: Value, on_y: Value) -> Value:
        on_x, on_y = domain.mask(on_x, "fc"), domain.mask(on_y, "cf")
        return hc.mean(on_x, "y") + hc.mean(on_y, "x")

    one = domain.depth().dtype.type(1)
    count = total(one, one)
    return count / hc.where(count > 0, total(on_x, on_y), 1)


def curl(domain: Domain, u: Value, v: Value, no_slip: bool = False) -> Value:
    """`vorticity`, whatever the velocity's rules."""
    along_x = domain.mask(u, "fc") * domain.spacing("x", "fc")
    along_y = domain.mask(v, "cf") * domain.spacing("y", "cf")
    circulation = hc.delta(along_y, "x") - hc.delta(along_x, "y")
    zeta = circulation * (1 / domain.area("ff"))
    if not no_slip:
        return domain.mask(zeta, "ff")
    # The velocity falls to 0 over half a cell: the wet one, and not the land's.
    on_coast = zeta
    if domain._cosine or is_stretched(domain):
        areas = domain.area("fc"), domain.area("cf")
        on_coast = circulation * over_mean_at_corners(domain, *areas)
    if domain._cosine:
        # A pole is a point in open water, which nothing sticks to.
        wall = domain._cosine["f"] > POLE * hc.mean(domain._cosine["c"], "y")
        on_coast = hc.where(wall, on_coast, 0)
    return hc.where(domain.wet("ff"), zeta, 2 * on_coast)


def vorticity(domain: Domain, u: Value, v: Value, *, no_slip: bool = False) -> Value:
    """The relative vorticity at corners. It is 0 on a coast, unless `no_slip`."""
    check_flow(domain, u, v)
    for value, at, axis in ((u, "fc", "y"), (v, "cf", "x")):
        check_walls(
            domain,
            value,
            at,
            axis,
            at_zero=ANY if no_slip else ("gradient",),
            instead="walls are at rest, and no_slip says whether water sticks to them",
        )
    return curl(domain, u, v, no_slip)


def laplacian(domain: Domain, c: Value, eta: Value = None) -> Value:
    """The horizontal Laplacian of a value at centres.

    Given the free surface `eta`, or with partial cells, it is div(h grad c) / h with
    the thickness h, which conserves the content h c.
    """
    along_x, along_y = gradient(domain, c)
    if eta is None and not has_partial_cells(domain):
        return divergence(domain, along_x, along_y)
    h, h_u, h_v = (domain.thickness(at, eta) for at in ("cc", "fc", "cf"))
    return domain.mask(divergence(domain, h_u * along_x, h_v * along_y) / h)


def biharmonic(domain: Domain, c: Value, eta: Value = None) -> Value:
    """The Laplacian of the Laplacian. Mixing is this times a negative number."""
    return laplacian(domain, laplacian(domain, c, eta), eta)


def thinnest(domain: Domain, eta: Value, towards: int) -> Value:
    """The least thickness of the wet faces round a cell (1) or at a corner (-1)."""
    h_u, h_v = (
        hc.where(domain.wet(at), domain.thickness(at, eta), math.inf)
        for at in ("fc", "cf")
    )
    others = (h_u[1], h_v[0, 1]) if towards > 0 else (h_u[0, -1], h_v[-1])
    return hc.minimum(hc.minimum(h_u[0], h_v[0]), hc.minimum(*others))


def drag_of_steps(
    domain: Domain, u: Value, v: Value, eta: Value, nu: Value = 1, coasts: bool = False
) -> Pair:
    """h times the friction of the walls that rise beside a part of a face's height.

    `nu` is the viscosity at corners. With `coasts`, whole walls count too.
    """
    corner = thinnest(domain, eta, -1)
    if coasts:
        corner = domain.mask(corner, "ff")

    def drag(velocity: Value, at: str, along: str, across: str) -> Value:
        grip = nu * (2 * domain.spacing(along, "ff") / domain.spacing(across, "ff"))
        h = domain.thickness(at, eta)
        ends = (0, 0), (0, 1) if across == "y" else (1, 0)
        low, high = (grip[end] * (h - corner[end]) for end in ends)
        return -velocity * (low + high) * (1 / domain.area(at))

    return drag(u, "fc", "x", "y"), drag(v, "cf", "y", "x")


def _laplacian_over_partial_cells(
    domain: Domain, u: Value, v: Value, eta: Value, no_slip: bool
) -> Pair:
    """The form that turns into that of a wall as a face's share of water falls to 0."""
    rest_u, rest_v = domain.thickness("fc"), domain.thickness("cf")
    spread = divergence(domain, rest_u * u, rest_v * v) / domain.thickness()
    if eta is not None:
        spread = spread * (1 + eta / domain.depth())
    zeta = vorticity(domain, u, v, no_slip=no_slip) * thinnest(domain, eta, -1)
    of_u = rest_u * derivative(domain, spread, "x", "fc") - derivative(
        domain, zeta, "y", "fc"
    )
    of_v = rest_v * derivative(domain, spread, "y", "cf") + derivative(
        domain, zeta, "x", "cf"
    )
    if no_slip:
        on_u, on_v = drag_of_steps(domain, u, v, eta)
        of_u, of_v = of_u + on_u, of_v + on_v
    return (
        domain.mask(of_u / domain.thickness("fc", eta), "fc"),
        domain.mask(of_v / domain.thickness("cf", eta), "cf"),
    )


def vector_laplacian(
    domain: Domain, u: Value, v: Value, eta: Value = None, *, no_slip: bool = False
) -> Pair:
    """The horizontal Laplacian of a velocity: grad(div) - curl(vorticity).

    Where the thickness varies along a level, the stresses are weighted by it, so that
    friction only ever takes energy. The least one keeps the longest stable step.
    """
    if has_partial_cells(domain):
        return _laplacian_over_partial_cells(domain, u, v, eta, no_slip)
    spread = divergence(domain, u, v)
    zeta = vorticity(domain, u, v, no_slip=no_slip)
    if weighted := thickness_varies(domain, eta):
        # The faces' own `eta` would need a wider halo.
        spread = spread * thinnest(domain, None, 1)
        if eta is not None:
            spread = spread * (1 + eta / domain.depth())
        zeta = zeta * thinnest(domain, eta, -1)
    of_u = derivative(domain, spread, "x", "fc") - derivative(domain, zeta, "y", "fc")
    of_v = derivative(domain, spread, "y", "cf") + derivative(domain, zeta, "x", "cf")
    if weighted:
        of_u = of_u / domain.thickness("fc", eta)
        of_v = of_v / domain.thickness("cf", eta)
    return domain.mask(of_u, "fc"), domain.mask(of_v, "cf")


def vector_biharmonic(
    domain: Domain, u: Value, v: Value, eta: Value = None, *, no_slip: bool = False
) -> Pair:
    """`vector_laplacian` twice. Friction is this times a negative number."""
    once = vector_laplacian(domain, u, v, eta, no_slip=no_slip)
    return vector_laplacian(domain, *once, eta, no_slip=no_slip)


def column_sum(domain: Domain, value: Value) -> Value:
    """The sum over the levels, if the domain has any."""
    return hc.sum(value, "z") if "z" in domain.axes else value


def integral(domain: Domain, c: Value = 1, eta: Value = None) -> Value:
    """The integral of a value at centres over the water; by default, its volume."""
    return hc.sum(domain.mask(c * domain.thickness("cc", eta) * domain.area("cc")))
