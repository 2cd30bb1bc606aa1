"""Advection of tracers in flux form, at an order that drops beside walls and land."""

from collections.abc import Callable

import halocline as hc

from ._domain import Domain, Value, check_axis
from ._operators import FACES, divergence

_SCHEMES = ("centred", "upwind3", "weno5")
# Jiang and Shu's floor under the smoothness indicators, in the tracer's units squared.
_WENO_EPSILON = 1e-6


def _along(value: Value, axis: str) -> Callable[[int], Value]:
    return lambda n: value[tuple(n if axis == other else 0 for other in "xyz")]


def _upwind3(b: Value, c: Value, d: Value) -> Value:
    """The value on the face between `c` and `d`, for a flow from `b` towards `d`."""
    return c + ((c - b) + 2 * (d - c)) * (1 / 6)


def _weno5(a: Value, b: Value, c: Value, d: Value, e: Value) -> Value:
    """The value on the face between `c` and `d`, for a flow from `a` towards `e`.

    It is written in differences, so that a uniform tracer gives exactly its value.
    """
    p, q, r, s = b - a, c - b, d - c, e - d
    smoothness = (
        13 / 12 * (q - p) ** 2 + 0.25 * (3 * q - p) ** 2,
        13 / 12 * (r - q) ** 2 + 0.25 * (q + r) ** 2,
        13 / 12 * (s - r) ** 2 + 0.25 * (3 * r - s) ** 2,
    )
    w0, w1, w2 = (
        ideal / (_WENO_EPSILON + beta) ** 2
        for ideal, beta in zip((0.1, 0.6, 0.3), smoothness, strict=True)
    )
    blend = w0 * (5 * q - 2 * p) + w1 * (q + 2 * r) + w2 * (4 * r - s)
    return c + blend / (6 * (w0 + w1 + w2))


def advective_flux(
    domain: Domain, c: Value, velocity: Value, axis: str, scheme: str = "weno5"
) -> Value:
    """`velocity` times the value of `c` on the faces across `axis`.

    "weno5" needs three wet cells on each side of a face and "upwind3" two; a face
    with fewer takes the next lower order, down to "centred".
    """
    if scheme not in _SCHEMES:
        raise hc.ArgumentError(f"scheme is one of {_SCHEMES}, not {scheme!r}")
    check_axis(domain, axis)
    cell, wet = _along(c, axis), _along(domain.wet(FACES[axis]), axis)

    def upstream(reach: int) -> list[Value]:
        offsets = range(-reach, reach + 1)
        return [hc.where(velocity > 0, cell(n - 1), cell(-n)) for n in offsets]

    on_face = hc.mean(c, axis)
    if scheme != "centred":
        clear = wet(-1) & wet(1)
        on_face = hc.where(clear, _upwind3(*upstream(1)), on_face)
        if scheme == "weno5":
            on_face = hc.where(clear & wet(-2) & wet(2), _weno5(*upstream(2)), on_face)
    return domain.mask(velocity * on_face, FACES[axis])


def flux_divergence(
    domain: Domain,
    c: Value,
    hu: Value,
    hv: Value,
    w: Value = None,
    *,
    scheme: str = "weno5",
) -> Value:
    """The rate at which advection takes the content h c out of each cell.

    `hu` and `hv` are velocities times the thickness of their faces, and `w` is the
    velocity through the levels.
    """
    outflow = divergence(
        domain,
        advective_flux(domain, c, hu, "x", scheme),
        advective_flux(domain, c, hv, "y", scheme),
    )
    if w is None:
        return outflow
    return outflow + hc.delta(advective_flux(domain, c, w, "z", scheme), "z")
