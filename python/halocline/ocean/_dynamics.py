"""The parts of a `Model` that wrap one function: rotation, advection and friction."""

from __future__ import annotations

import copy
import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

import halocline as hc

from .._warn import warn
from ._advection import check_scheme, flux_divergence
from ._constants import EARTH_ROTATION
from ._domain import Pair, Value, is_spherical, with_wall_values
from ._members import (
    as_field,
    coefficient,
    filled,
    is_quantity,
    naming,
    positive,
    switches,
)
from ._momentum import bottom_drag, coriolis, f_sphere, momentum_advection
from ._parts import Part, Terms, moved
from ._stepping import adams_bashforth

if TYPE_CHECKING:
    from ._model import Model

_CORIOLIS_SCHEMES = ("energy", "mean")
# The greatest |f| dt at which Adams-Bashforth keeps inertial oscillations from growing.
_MOST_ROTATION = 0.5


@dataclasses.dataclass
class Rotation(Part):
    """The Coriolis force.

    Attributes:
        f: At corners, as a number, a field or a function of x and y. By default it is
            that of a sphere which turns at `rate`, in 1/s, and 0 on a plane.
        scheme: "energy" is `coriolis`, which does no work. "mean" is f times the mean
            of the four nearest velocities, as in MITgcm.
    """

    __module__ = "halocline.ocean"

    f: Any = None
    rate: float = EARTH_ROTATION
    scheme: str = "energy"
    _greatest: float = dataclasses.field(default=0.0, init=False, repr=False)

    def bind(self, model: Model) -> Rotation:
        if self.scheme not in _CORIOLIS_SCHEMES:
            raise hc.ArgumentError(
                f"scheme is one of {_CORIOLIS_SCHEMES}, not {self.scheme!r}"
            )
        if not is_quantity(self.rate):
            raise hc.ArgumentError(f"rate is a number, in 1/s, not {self.rate!r}")
        bound, f = copy.copy(self), self.f
        if f is None and is_spherical(model.domain):
            f = f_sphere(model.domain, self.rate)
        with naming(self, "f"):
            f = as_field(model, f, "ff")
        if isinstance(f, hc.Field) and f is self.f and f.grid is not None:
            # A fill by the default rules would set f to 0 on the walls.
            f = with_wall_values(model.domain, f.at, f.axes)
            f.set(self.f)
            hc.fill_halo(f)
        bound.f = f
        values = f.numpy() if isinstance(f, hc.Field) else f or 0
        bound._greatest = float(np.abs(values).max())
        if (turn := bound._greatest * model.momentum_dt) > _MOST_ROTATION:
            warn(
                RuntimeWarning(
                    f"|f| times the step of momentum reaches {turn:.3g}, and above "
                    f"{_MOST_ROTATION} inertial waves grow; give a dt or a momentum_dt "
                    f"of at most {int(_MOST_ROTATION / bound._greatest)} s"
                )
            )
        return bound

    def force(self, model: Model) -> Pair:
        """The acceleration of (u, v), which the step extrapolates in time."""
        domain, f = model.domain, self.f
        if f is None:
            return 0, 0
        if self.scheme == "energy":
            return coriolis(domain, f, model.u, model.v, transports=False)
        u, v = domain.mask(model.u, "fc"), domain.mask(model.v, "cf")
        return (
            domain.mask(moved(f, "y") * moved(v, "x", "y"), "fc"),
            domain.mask(-moved(f, "x") * moved(u, "y", "x"), "cf"),
        )


@dataclasses.dataclass
class Advection(Part):
    """Advection of the tracers by `flux_divergence`, with this `scheme`.

    Velocity is advected in vector-invariant form, unless `momentum` is "none".
    """

    __module__ = "halocline.ocean"

    scheme: str = "centred"
    momentum: str = "vector_invariant"
    # Each tracer at the start of the last step.
    _previous: dict[str, Any] = dataclasses.field(
        default_factory=dict, init=False, repr=False
    )

    def bind(self, model: Model) -> Advection:
        check_scheme(self.scheme)
        if self.momentum not in ("vector_invariant", "none"):
            raise hc.ArgumentError(
                f"momentum is 'vector_invariant' or 'none', not {self.momentum!r}"
            )
        bound = copy.copy(self)
        bound._previous = {}
        if self.scheme != "monotone":
            for name, c in model.carried().items():
                # The model may have run already, with another scheme.
                bound._previous[name] = hc.zeros_like(c)
                bound._previous[name].set(c)
        return bound

    def state(self) -> dict[str, hc.Field]:
        return self._previous

    def force(self, model: Model) -> Pair:
        """The acceleration of (u, v), which the step extrapolates in time."""
        if self.momentum == "none":
            return 0, 0
        return momentum_advection(model.domain, model.u, model.v, model.w)

    def outflow(self, model: Model, name: str, hu: Value, hv: Value, h: Value) -> Value:
        """The rate at which the flow takes the content of a tracer out of each cell.

        `h` is the thickness at the start of the step, and `model.w` is new.
        """
        c = model.carried()[name]
        if name in self._previous:
            hc.fill_halo(previous := self._previous[name])
            # Extrapolating a tracer, and not its tendency, keeps a uniform one uniform.
            c = adams_bashforth(c, previous, model.clock["steps"] == 0)
        options = {"scheme": self.scheme, "dt": model.dt, "thickness": h}
        return flux_divergence(model.domain, c, hu, hv, model.w, **options)


@dataclasses.dataclass
class VerticalMixing(Part):
    """Mixing across the levels, in m^2/s, as numbers or on the z faces.

    Attributes:
        convective: What is added to the diffusivity where the column is unstable.
        no_slip: Whether the viscosity also holds the water at rest on the floor.
    """

    __module__ = "halocline.ocean"

    viscosity: Any = 1e-4
    diffusivity: Any = 1e-5
    convective: Any = 10.0
    no_slip: bool = False

    def bind(self, model: Model) -> VerticalMixing:
        names = ("viscosity", "diffusivity", "convective")
        fields = {name: coefficient(model, self, name, "ccf") for name in names}
        return dataclasses.replace(self, **fields, **switches(self, "no_slip"))

    def add(self, model: Model, terms: Terms) -> None:
        terms.viscosity += filled(self.viscosity)
        unstable = hc.where(terms.stratification < 0, self.convective, 0)
        terms.diffusivity += self.diffusivity + unstable
        terms.no_slip |= bool(self.no_slip)


@dataclasses.dataclass
class BottomDrag(Part):
    """The part of a model that applies `bottom_drag`, with these two numbers."""

    __module__ = "halocline.ocean"

    linear: float = 0.0
    quadratic: float | None = 2.5e-3

    def bind(self, model: Model) -> BottomDrag:
        linear, quadratic = positive("linear", self.linear, or_zero=True), None
        if self.quadratic is not None:
            quadratic = positive("quadratic", self.quadratic, or_zero=True)
        return dataclasses.replace(self, linear=linear, quadratic=quadratic)

    def add(self, model: Model, terms: Terms) -> None:
        du, dv = bottom_drag(
            model.domain, model.u, model.v, linear=self.linear, quadratic=self.quadratic
        )
        terms.du += du
        terms.dv += dv
