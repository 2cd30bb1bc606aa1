"""The two free surfaces of a `Model`: implicit, and split-explicit."""

from __future__ import annotations

import copy
import dataclasses
import math
from typing import TYPE_CHECKING, Any

import halocline as hc

from .._options import is_count
from .._trace.graph import current
from .._trace.loops import fail_if
from ._blow_up import check_finite
from ._checkpoint import Clock
from ._constants import GRAVITY
from ._domain import Domain, Pair, Value
from ._flather import Opening
from ._free_surface import FreeSurface
from ._members import is_quantity
from ._operators import column_sum, divergence, gradient
from ._parts import Part

if TYPE_CHECKING:
    from ._model import Model

_FACES = ("fc", "cf")


class ConvergenceError(hc.Error):
    """A solve did not reach its tolerance. The model is as the step before left it."""

    __module__ = "halocline.ocean"


_NOT_CONVERGED = (
    "the free surface of step {} has a residual of {} after {} iterations, and needs "
    "{}; "
)
_IF_FINITE = "raise its limit or its tolerance"
_IF_NOT_FINITE = (
    "look for a NaN in the forcing or the coefficients, which HALOCLINE_DEBUG=1 finds, "
    "or try a shorter step"
)


def _check_opened(model: Model, opening: Opening | None) -> None:
    """Refuses a step that would leave a model's open sides as walls."""
    if model.boundaries and opening is None:
        raise current().error(
            "the model has boundaries, but its step gives the free surface no "
            "opening=, so the sides would stay closed; pass terms.opening, and call "
            "each boundary's set_faces and set_rim, as halocline/ocean/_step.py does"
        )


def implicit_rise(
    domain: Domain,
    rise: Value,
    eta: Value,
    flow: Pair,
    dt: Value,
    *,
    gravity: Value = GRAVITY,
    fresh_water: Value = 0,
    tolerance: Value = 1e-6,
    limit: Value = 1000,
    opening: Opening | None = None,
) -> tuple[Value, Value]:
    """Solves for the rise of the surface in a backward Euler step, in metres.

    `flow` is the depth integral of the velocity that the step would give if the surface
    kept its slope. `dt * gravity * gradient(rise)` is then to be taken from that
    velocity. The field `rise` holds a first guess. The result is that of `hc.solve`.

    With an `opening`, `flow` has its `transport` under `eta` on the open faces, which
    are then to get that under `eta + rise`. The rim does not rise.
    """
    surface = domain.surface
    area = surface.area()
    gain = surface.mask(area * (dt * (fresh_water - divergence(surface, *flow))))
    on_x, on_y = (
        (dt * dt * gravity)
        * surface.thickness(at, eta)
        * (surface.spacing(along, at) / surface.spacing(across, at))
        for at, across, along in (("fc", "x", "y"), ("cf", "y", "x"))
    )
    on_x, on_y = surface.mask(on_x, "fc"), surface.mask(on_y, "cf")
    if opening:
        # An open face drains the cell inside it, and ties it to no other.
        gain, drains = opening.inside(gain), []
        for i, axis in enumerate("xy"):
            drain = opening.speed[i] * surface.spacing("yx"[i], _FACES[i])
            drains.append(hc.mean(hc.where(opening.is_open(axis), drain, 0), axis))
        area = area + opening.inside(2 * dt * sum(drains))
        on_x, on_y = (
            hc.where(hc.mean(opening.rim, axis) > 0, 0, each)
            for axis, each in zip("xy", (on_x, on_y), strict=True)
        )
    diagonal = area + 2 * (hc.mean(on_x, "x") + hc.mean(on_y, "y"))

    def operator(x: Value) -> Value:
        east, north = on_x * hc.delta(x, "x"), on_y * hc.delta(x, "y")
        return area * x - (hc.delta(east, "x") + hc.delta(north, "y"))

    return hc.solve(
        operator,
        rise,
        gain,
        tolerance=tolerance,
        limit=limit,
        preconditioner=hc.preconditioners.chebyshev(operator, diagonal),
    )


@dataclasses.dataclass
class ImplicitSurface(Part):
    """A free surface that takes a step of any length, and damps the fast waves.

    Attributes:
        tolerance: Of `hc.solve`, on the step's change. Volume is conserved at any.
        limit: The most iterations. A step that needs more raises `ConvergenceError`.
        iterations, residual: Fields of one number, with the last solve's figures.
    """

    __module__ = "halocline.ocean"

    tolerance: float = 1e-5
    limit: int = 2000
    iterations: Any = dataclasses.field(default=None, init=False, repr=False)
    residual: Any = dataclasses.field(default=None, init=False, repr=False)
    # The last step's, which is the next one's first guess.
    _rise: Any = dataclasses.field(default=None, init=False, repr=False)
    _flow: Any = dataclasses.field(default=None, init=False, repr=False)

    def bind(self, model: Model) -> ImplicitSurface:
        if not is_quantity(self.tolerance) or not 0 < self.tolerance < 1:
            raise hc.ArgumentError(
                f"tolerance is between 0 and 1, not {self.tolerance!r}"
            )
        if not is_count(self.limit):
            raise hc.ArgumentError(f"limit is a count, not {self.limit!r}")
        bound, grid = copy.copy(self), model.domain.grid
        bound.iterations = grid.field(axes="", dtype="int64")
        bound.residual = grid.field(axes="", dtype="float64")
        bound._rise = model.domain.field("cc")
        bound._flow = tuple(map(model.domain.field, _FACES))
        return bound

    def state(self) -> dict[str, hc.Field]:
        return {"rise": self._rise}

    def advance(
        self,
        model: Model,
        predicted: Pair,
        fresh_water: Value,
        opening: Opening | None = None,
    ) -> Pair:
        """As `FreeSurface.advance`. If the solve fails, it leaves the loop instead."""
        _check_opened(model, opening)
        domain, surface, eta = model.domain, model.domain.surface, model.eta
        push = model.momentum_dt * model.gravity
        velocity = [
            domain.mask(each - push * slope, at)
            for each, slope, at in zip(
                predicted, gradient(surface, eta), _FACES, strict=True
            )
        ]
        flows = []
        for total, axis, at, each in zip(
            self._flow, "xy", _FACES, velocity, strict=True
        ):
            flows.append(flow := column_sum(domain, domain.thickness(at, eta) * each))
            total[...] = opening.transport(axis, eta, flow) if opening else flow
        hc.fill_halo(*self._flow)
        rise = hc.zeros_like(self._rise)
        rise[...] = self._rise
        self.iterations[...], self.residual[...] = implicit_rise(
            domain,
            rise,
            eta,
            self._flow,
            model.dt,
            gravity=push / model.dt,
            fresh_water=fresh_water,
            tolerance=self.tolerance,
            limit=self.limit,
            opening=opening,
        )
        fail_if(
            ~(self.residual <= self.tolerance),
            ConvergenceError,
            f"{_NOT_CONVERGED}{_IF_FINITE}, or if that residual is not finite, "
            + _IF_NOT_FINITE,
            *(model.clock["steps"] + 1, self.residual, self.iterations, self.tolerance),
        )
        self._rise[...] = rise
        hc.fill_halo(rise)
        for i, slope in enumerate(gradient(surface, rise)):
            axis, at, slowing = "xy"[i], _FACES[i], push * slope
            if opening:
                excess = flows[i] - opening.transport(axis, eta + rise, 0)
                excess = excess / surface.thickness(at, eta)
                slowing = hc.where(opening.is_open(axis), excess, slowing)
            (model.u, model.v)[i][...] = domain.mask(velocity[i] - slowing, at)
        hc.fill_halo(model.u, model.v)
        hu = domain.thickness("fc", eta) * model.u
        hv = domain.thickness("cf", eta) * model.v
        # The transports themselves move the surface, so the solver's error loses none.
        outflow = column_sum(domain, divergence(domain, hu, hv))
        change = surface.mask(model.dt * (fresh_water - outflow))
        eta[...] += opening.rise(domain, eta, change) if opening else change
        hc.fill_halo(eta)
        return hu, hv

    def check(self, model: Model) -> None:
        residual, iterations = float(self.residual.numpy()), self.iterations.numpy()
        if residual <= self.tolerance:
            return
        # The step was given up, so a NaN shows only in what the solve was given.
        check_finite(
            dict(zip(("transport_x", "transport_y"), self._flow, strict=True)),
            lambda: Clock(model.steps + 1, model.time + model.dt),
        )
        facts = _NOT_CONVERGED.format(
            model.steps + 1, f"{residual:.3g}", int(iterations), f"{self.tolerance:g}"
        )
        if math.isfinite(residual):
            raise ConvergenceError(facts + _IF_FINITE)
        raise ConvergenceError(f"{facts}its input is not finite, so {_IF_NOT_FINITE}")


@dataclasses.dataclass
class SplitExplicitSurface(Part):
    """The part of a model that steps the surface with a `FreeSurface`."""

    __module__ = "halocline.ocean"

    _substeps: Any = dataclasses.field(default=None, init=False, repr=False)

    def bind(self, model: Model) -> SplitExplicitSurface:
        # A shorter step for momentum is a long one under weaker forces.
        weaker = model.momentum_dt / model.dt
        bound = copy.copy(self)
        bound._substeps = FreeSurface(
            model.domain,
            model.dt,
            f=weaker * getattr(model.rotation, "_greatest", 0),
            gravity=weaker * model.gravity,
        )
        return bound

    def advance(
        self,
        model: Model,
        predicted: Pair,
        fresh_water: Value,
        opening: Opening | None = None,
    ) -> Pair:
        """As `FreeSurface.advance`."""
        _check_opened(model, opening)
        substeps = copy.copy(self._substeps)
        substeps._gravity = model.momentum_dt / model.dt * model.gravity
        hu, hv = substeps.advance(
            model.domain,
            model.eta,
            (model.u, model.v),
            predicted,
            model.dt,
            fresh_water=fresh_water,
            opening=opening,
        )
        return hu, hv
