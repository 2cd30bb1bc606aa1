"""Mixing by mesoscale eddies: along neutral surfaces, and by flattening them."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import halocline as hc

from ._domain import Domain, Value
from ._members import coefficient, filled, positive, warn_if_unstable
from ._operators import FACES, derivative, gradient
from ._parts import Part, Terms, moved
from ._walls import check_fold

if TYPE_CHECKING:
    from ._model import Model

_TAPERS = ("quadratic", "tanh")
# The width of the tanh taper, as a share of the slope at which it halves.
_TANH_WIDTH = 0.25


class _Tilt(NamedTuple):
    """A taper t, and its products with the slope S of the neutral surface."""

    taper: Value
    along_x: Value
    along_y: Value
    squared: Value


def _check_taper(taper: str) -> None:
    if taper not in _TAPERS:
        raise hc.ArgumentError(f"taper is one of {_TAPERS}, not {taper!r}")


def _tilt(b_x: Value, b_y: Value, b_z: Value, steepest: Value, taper: str) -> _Tilt:
    """No slope is formed by itself, since it is infinite in a mixed layer."""
    tiny = float(np.finfo(b_x.dtype).tiny)
    b_z = hc.maximum(b_z, 0)
    across, upward = b_x**2 + b_y**2, b_z**2
    if taper == "quadratic":
        scale = 1 / (hc.maximum(upward, across * (1 / steepest**2)) + tiny)
    else:
        slope = hc.sqrt(across) / (b_z + tiny**0.5)
        share = 0.5 + 0.5 * hc.tanh((1 - slope / steepest) * (1 / _TANH_WIDTH))
        scale = share / (upward + tiny)
    lean = -b_z * scale
    return _Tilt(upward * scale, b_x * lean, b_y * lean, across * scale)


class EddyTensor(NamedTuple):
    """Diffusivities in m^2/s: `zx` gives the flux along z from the slope along x.

    Those of the x and y faces are weighted by their thickness. `xz` and `yz` are None
    where they cancel, and `zz` is for an implicit step.
    """

    xx: Value
    xz: Value
    yy: Value
    yz: Value
    zx: Value
    zy: Value
    zz: Value


EddyTensor.__module__ = "halocline.ocean"


def eddy_tensor(
    domain: Domain,
    b: Value,
    stratification: Value,
    gm: Value,
    redi: Value = None,
    *,
    steepest: Value = 0.01,
    taper: str = "quadratic",
    least: Value = 0,
) -> EddyTensor:
    """The stirring of Gent and McWilliams (1990), and the diffusion of Redi (1982).

    The stirring is Griffies' (1998) skew flux, and slopes are taken to be small.

    Args:
        b: The buoyancy at centres, at the pressure of each level.
        stratification: N^2 on the z faces.
        gm, redi: Numbers or fields at centres, in m^2/s. Without `redi` the two are
            equal, which takes less work.
        steepest: The slope past which the mixing fades.
        taper: "quadratic" multiplies by (steepest / slope)^2 where the slope is steeper
            (Gerdes et al. 1991), and "tanh" falls smoothly to a half at `steepest` and
            to nothing at twice that (Danabasoglu and McWilliams 1995).
        least: The diffusivity along the levels that remains under any taper.
    """
    _check_taper(taper)
    for value in stratification, gm, redi:
        check_fold(domain, value)
    b_x, b_y = gradient(domain, b)
    b_z = domain.mask(stratification, "ccf")
    isoneutral, sides = gm if redi is None else redi, []
    for axis, slopes in (
        ("x", (b_x, moved(b_y, "y", "x"))),
        ("y", (moved(b_x, "x", "y"), b_y)),
    ):
        tilt = _tilt(*slopes, moved(b_z, "z", axis), steepest, taper)
        at, kappa = FACES[axis], moved(isoneutral, axis)
        h, lean = domain.thickness(at), tilt.along_x if axis == "x" else tilt.along_y
        sides.append(domain.mask(h * hc.maximum(kappa * tilt.taper, least), at))
        skew = domain.mask(h * (kappa - moved(gm, axis)) * lean, at)
        sides.append(None if redi is None else skew)
    tilt = _tilt(moved(b_x, "x", "z"), moved(b_y, "y", "z"), b_z, steepest, taper)
    kappa = moved(isoneutral, "z")
    both = kappa + moved(gm, "z")
    upward = both * tilt.along_x, both * tilt.along_y, kappa * tilt.squared
    return EddyTensor(*sides, *(domain.mask(each, "ccf") for each in upward))


def eddy_flux(domain: Domain, tensor: EddyTensor, c: Value) -> tuple[Value, ...]:
    """The fluxes of `c` through the x, y and z faces, less the share of `tensor.zz`."""
    c_x, c_y = gradient(domain, c)
    east, north = tensor.xx * c_x, tensor.yy * c_y
    if tensor.xz is not None:
        c_z = moved(domain.mask(derivative(domain, c, "z", "ccf"), "ccf"), "z")
        east += tensor.xz * moved(c_z, "x")
        north += tensor.yz * moved(c_z, "y")
    up = tensor.zx * moved(c_x, "x", "z") + tensor.zy * moved(c_y, "y", "z")
    return -east, -north, -up


@dataclasses.dataclass
class EddyMixing(Part):
    """The part of a model that applies `eddy_tensor`, whose arguments these are.

    Attributes:
        tensor: The last step's, as fields of a model's copy. All tracers share it.
    """

    __module__ = "halocline.ocean"

    gm: Any = 1000.0
    redi: Any = None
    steepest: float = 0.01
    taper: str = "quadratic"
    least: float = 50.0
    tensor: Any = dataclasses.field(default=None, init=False, repr=False)

    def bind(self, model: Model) -> EddyMixing:
        _check_taper(self.taper)
        bound = dataclasses.replace(
            self,
            gm=coefficient(model, self, "gm", "ccc"),
            steepest=positive("steepest", self.steepest),
            least=positive("least", self.least, or_zero=True),
        )
        if self.redi is not None:
            bound.redi = coefficient(model, self, "redi", "ccc")
        along = bound.gm if self.redi is None else bound.redi
        warn_if_unstable(model, "eddies' diffusivity", along, model.dt)
        cancelled = ("xz", "yz") * (self.redi is None)
        bound.tensor = EddyTensor._make(
            None
            if name in cancelled
            else model.domain.field(
                FACES[name[0]], boundary={"z": None}, vector=name[0] != name[1]
            )
            for name in EddyTensor._fields
        )
        return bound

    def add(self, model: Model, terms: Terms) -> None:
        tensor = eddy_tensor(
            model.domain,
            terms.buoyancy,
            terms.stratification,
            filled(self.gm),
            filled(self.redi),
            steepest=self.steepest,
            taper=self.taper,
            least=self.least,
        )
        for field, value in zip(self.tensor, tensor, strict=True):
            if field is not None:
                field[...] = value
        hc.fill_halo([field for field in self.tensor[:4] if field is not None])
        terms.fluxes.append(functools.partial(eddy_flux, model.domain, self.tensor))
        terms.diffusivity += self.tensor.zz
