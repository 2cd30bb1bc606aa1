"""Flather's (1976) condition, which lets surface waves out and the outer sea in."""

from __future__ import annotations

from typing import NamedTuple

import halocline as hc

from ._constants import GRAVITY
from ._domain import Domain, Pair, Value
from ._inspection import varies
from ._operators import column_sum
from ._sides import OpenSides, each_side

_FACES = {"x": "fc", "y": "cf"}
# A cell of the rim follows its neighbours along the rim only if it has no open face.
_ALONG_THE_RIM = 2.0**-20


class Opening(NamedTuple):
    """What `flather` gives, and a free surface takes. `a | b` joins two.

    The transport through an open face is `fixed`, plus `speed` times the surface inside
    it, outward.

    Attributes:
        rim: 1 on the rim, and 0 elsewhere.
        near: 1 on the rim and in the cells beside it.
        speed: Of long waves on the open faces, in m/s, and 0 elsewhere.
        fixed: In m^2/s.
    """

    rim: Value
    near: Value
    speed: Pair
    fixed: Pair

    def __or__(self, other: Opening) -> Opening:
        return Opening(
            hc.maximum(self.rim, other.rim),
            hc.maximum(self.near, other.near),
            (self.speed[0] + other.speed[0], self.speed[1] + other.speed[1]),
            (self.fixed[0] + other.fixed[0], self.fixed[1] + other.fixed[1]),
        )

    def __ror__(self, other: None) -> Opening:
        return self

    def is_open(self, axis: str) -> Value:
        """Whether a face across `axis` lies between the rim and another cell."""
        return hc.delta(self.rim, axis) != 0

    def inside(self, value: Value, on_rim: Value = 0) -> Value:
        """A value at centres, with another in its place on the rim."""
        return hc.where(self.rim > 0, on_rim, value)

    def transport(self, axis: str, eta: Value, elsewhere: Value) -> Value:
        """The depth integral of the velocity on the open faces across `axis`."""
        i = "xy".index(axis)
        through = self.fixed[i] - self.speed[i] * hc.delta(self.inside(eta), axis)
        return hc.where(self.is_open(axis), through, elsewhere)

    def rise(self, domain: Domain, eta: Value, inside: Value) -> Value:
        """The change `inside`, and on the rim that which levels `eta` with the sea."""
        pull = total = 0
        for axis, at in _FACES.items():
            weight = hc.where(self.is_open(axis), 1, _ALONG_THE_RIM).astype(eta.dtype)
            weight = domain.surface.mask(weight, at)
            step = domain.surface.mask(weight * hc.delta(eta, axis), at)
            pull += hc.delta(step, axis)
            total += 2 * hc.mean(weight, axis)
        return self.inside(inside, pull / hc.where(total > 0, total, 1))


Opening.__module__ = "halocline.ocean"


def flather(
    domain: Domain,
    sides: OpenSides,
    eta: Value,
    outside_eta: Value = 0,
    outside_velocity: Pair = (0, 0),
    *,
    gravity: Value = GRAVITY,
) -> Opening:
    """The condition U = U' + sqrt(g h) (eta - eta') on the open faces.

    U is the outward transport, h the depth of the water, and eta the surface in the
    cell inside the face. A prime marks the outer sea's values. So a long wave that
    differs from those leaves, if it meets the side head on.

    Args:
        eta: The surface at the start of the step, which sets h.
        outside_eta: At centres, in m.
        outside_velocity: On the x and the y faces, in m/s, with or without z.
    """
    axes = {side.axis for side in each_side(sides)}
    surface, speeds, fixed = domain.surface, [], []
    level = hc.where(sides.rim > 0, 0, outside_eta)
    for (axis, at), velocity in zip(_FACES.items(), outside_velocity, strict=True):
        if axis not in axes:
            speeds.append(0)
            fixed.append(0)
            continue
        is_open = (hc.delta(sides.rim, axis) != 0) & surface.wet(at)
        depth = surface.thickness(at, eta)
        if varies(velocity, "z"):
            flow = domain.mask(domain.thickness(at, eta) * velocity, at)
            flow = column_sum(domain, flow)
        else:
            flow = depth * velocity
        speed = hc.sqrt(gravity * depth)
        speeds.append(hc.where(is_open, speed, 0))
        fixed.append(hc.where(is_open, flow + speed * hc.delta(level, axis), 0))
    return Opening(sides.rim, sides._near, (speeds[0], speeds[1]), (fixed[0], fixed[1]))
