"""Horizontal differences on the C grid, which let nothing through walls and coasts."""

import halocline as hc

from ._domain import Domain, Pair, Value

# Where each component of a velocity or a flux lives.
FACES = {"x": "fcc", "y": "cfc", "z": "ccf"}


def derivative(domain: Domain, value: Value, axis: str, at: str) -> Value:
    """The derivative along `axis`, which lands on `at`, with no mask."""
    return hc.delta(value, axis) * (1 / domain.spacing(axis, at))


def gradient(domain: Domain, c: Value) -> Pair:
    """The gradient of a value at centres, on the faces."""
    return (
        domain.mask(derivative(domain, c, "x", "fc"), "fc"),
        domain.mask(derivative(domain, c, "y", "cf"), "cf"),
    )


def divergence(domain: Domain, u: Value, v: Value) -> Value:
    """The horizontal divergence, at centres."""
    east = domain.mask(u, "fc") * domain.spacing("y", "fc")
    north = domain.mask(v, "cf") * domain.spacing("x", "cf")
    return (hc.delta(east, "x") + hc.delta(north, "y")) * (1 / domain.area("cc"))


def vorticity(domain: Domain, u: Value, v: Value, *, no_slip: bool = False) -> Value:
    """The relative vorticity at corners. It is 0 on a coast, unless `no_slip`."""
    along_x = domain.mask(u, "fc") * domain.spacing("x", "fc")
    along_y = domain.mask(v, "cf") * domain.spacing("y", "cf")
    zeta = (hc.delta(along_y, "x") - hc.delta(along_x, "y")) * (1 / domain.area("ff"))
    # Without slip, the velocity falls to 0 over half a cell.
    return hc.where(domain.wet("ff"), zeta, 2 * zeta if no_slip else 0)


def laplacian(domain: Domain, c: Value, eta: Value = None) -> Value:
    """The horizontal Laplacian of a value at centres.

    Given the free surface `eta`, it is div(h grad c) / h with the thickness h, which
    conserves the content h c.
    """
    along_x, along_y = gradient(domain, c)
    if eta is None:
        return divergence(domain, along_x, along_y)
    h, h_u, h_v = (domain.thickness(at, eta) for at in ("cc", "fc", "cf"))
    return domain.mask(divergence(domain, h_u * along_x, h_v * along_y) / h)


def biharmonic(domain: Domain, c: Value, eta: Value = None) -> Value:
    """The Laplacian of the Laplacian. Mixing is this times a negative number."""
    return laplacian(domain, laplacian(domain, c, eta), eta)


def vector_laplacian(
    domain: Domain, u: Value, v: Value, *, no_slip: bool = False
) -> Pair:
    """The horizontal Laplacian of a velocity: grad(div) - curl(vorticity)."""
    spread = divergence(domain, u, v)
    zeta = vorticity(domain, u, v, no_slip=no_slip)
    of_u = derivative(domain, spread, "x", "fc") - derivative(domain, zeta, "y", "fc")
    of_v = derivative(domain, spread, "y", "cf") + derivative(domain, zeta, "x", "cf")
    return domain.mask(of_u, "fc"), domain.mask(of_v, "cf")


def vector_biharmonic(
    domain: Domain, u: Value, v: Value, *, no_slip: bool = False
) -> Pair:
    """`vector_laplacian` twice. Friction is this times a negative number."""
    once = vector_laplacian(domain, u, v, no_slip=no_slip)
    return vector_laplacian(domain, *once, no_slip=no_slip)


def column_sum(domain: Domain, value: Value) -> Value:
    """The sum over the levels, if the domain has any."""
    return hc.sum(value, "z") if "z" in domain.axes else value


def integral(domain: Domain, c: Value = 1, eta: Value = None) -> Value:
    """The integral of a value at centres over the water; by default, its volume."""
    return hc.sum(domain.mask(c * domain.thickness("cc", eta) * domain.area("cc")))
