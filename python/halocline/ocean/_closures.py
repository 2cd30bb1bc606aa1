"""The parts of a `Model` that mix along the levels, and stir the mixed layer."""

from __future__ import annotations

import copy
import dataclasses
from typing import TYPE_CHECKING, Any

import halocline as hc

from .._rules import is_number
from ._domain import Value
from ._lateral import (
    check_form,
    diffusive_flux,
    greatest_stable,
    horizontal_friction,
    smagorinsky_viscosity,
)
from ._members import coefficient, filled, positive, switches, warn_if_unstable
from ._parts import Part, Terms
from ._turbulence import advance_turbulence, turbulent_mixing, vertical_shear

if TYPE_CHECKING:
    from ._model import Model


def _off_the_rim(part: Any, terms: Terms, coefficient: Value) -> Value:
    """A biharmonic operator reaches past the rim, where it would find a wall."""
    if terms.opening is None or not part.biharmonic:
        return coefficient
    return hc.where(terms.opening.near > 0, 0, coefficient)


def _accelerate(
    part: Any, model: Model, terms: Terms, nu: Value, **options: Any
) -> None:
    options |= {"biharmonic": part.biharmonic, "no_slip": part.no_slip}
    nu = _off_the_rim(part, terms, nu)
    du, dv = horizontal_friction(model.domain, model.u, model.v, nu, **options)
    terms.du += du
    terms.dv += dv


@dataclasses.dataclass
class HorizontalMixing(Part):
    """`horizontal_friction` and `horizontal_diffusion`, stepped forward.

    Attributes:
        viscosity, diffusivity: At centres, as numbers or what `Domain.set` takes. They
            are in m^2/s, or in m^4/s if `biharmonic`.
        no_slip: Whether water sticks to coasts and to steps in the floor.
        form: Of the friction.
    """

    __module__ = "halocline.ocean"

    viscosity: Any = 0.0
    diffusivity: Any = 0.0
    biharmonic: Any = False
    no_slip: Any = False
    form: str = "stress"

    def bind(self, model: Model) -> HorizontalMixing:
        check_form(self.form)
        bound = dataclasses.replace(self, **switches(self, "biharmonic", "no_slip"))
        for name, dt in (("viscosity", model.momentum_dt), ("diffusivity", model.dt)):
            value = getattr(self, name)
            if value is None or (is_number(value) and value == 0):
                value = None
            else:
                value = coefficient(model, self, name, "ccc")
                warn_if_unstable(model, name, value, dt, bound.biharmonic)
            setattr(bound, name, value)
        return bound

    def add(self, model: Model, terms: Terms) -> None:
        if self.viscosity is not None:
            _accelerate(self, model, terms, filled(self.viscosity), form=self.form)

        def fluxes(c: Value) -> tuple[Value, Value, None]:
            kappa = _off_the_rim(self, terms, self.diffusivity)
            east, north = diffusive_flux(
                model.domain, c, kappa, biharmonic=self.biharmonic
            )
            return east, north, None

        if self.diffusivity is not None:
            filled(self.diffusivity)
            terms.fluxes.append(fluxes)


@dataclasses.dataclass
class Smagorinsky(Part):
    """Friction with `smagorinsky_viscosity`, of at most half of what is stable."""

    __module__ = "halocline.ocean"

    constant: float = 0.4
    biharmonic: Any = False
    no_slip: Any = False

    def bind(self, model: Model) -> Smagorinsky:
        return dataclasses.replace(
            self,
            constant=positive("constant", self.constant, or_zero=True),
            **switches(self, "biharmonic", "no_slip"),
        )

    def add(self, model: Model, terms: Terms) -> None:
        domain = model.domain
        options = {"biharmonic": self.biharmonic, "no_slip": self.no_slip}
        nu = smagorinsky_viscosity(domain, model.u, model.v, self.constant, **options)
        most = 0.5 * greatest_stable(domain, model.momentum_dt, self.biharmonic)
        _accelerate(self, model, terms, hc.where(nu > most, most, nu))


@dataclasses.dataclass
class TKE(Part):
    """Mixing across the levels by `turbulent_mixing`.

    It leaves still, stable water almost unmixed, so list a `VerticalMixing` beside it.

    Attributes:
        energy: The turbulent kinetic energy, a field on the z faces of a model's copy.
    """

    __module__ = "halocline.ocean"

    energy: Any = dataclasses.field(default=None, init=False, repr=False)

    def bind(self, model: Model) -> TKE:
        bound = copy.copy(self)
        bound.energy = model.domain.field(
            "ccf", long_name="turbulent kinetic energy", units="m2 s-2"
        )
        return bound

    def state(self) -> dict[str, hc.Field]:
        return {"energy": self.energy}

    def add(self, model: Model, terms: Terms) -> None:
        domain, N2 = model.domain, terms.stratification
        hc.fill_halo(self.energy)
        shear = vertical_shear(domain, model.u, model.v)
        energy = advance_turbulence(
            domain,
            self.energy,
            N2,
            shear,
            model.dt,
            terms.stress_x,
            terms.stress_y,
            reference_density=model.reference_density,
        )
        viscosity, diffusivity = turbulent_mixing(domain, energy, N2, shear)
        terms.viscosity += viscosity
        terms.diffusivity += diffusivity
        terms.store(self.energy, energy)
