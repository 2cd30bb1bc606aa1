"""`FreeSurface`: steps the fast barotropic waves in substeps, inside a slow step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._memory import to_host
from .._mpi import together
from .._options import check_seconds
from .._trace.preconditions import before_each_call
from .._warn import warn
from ._constants import GRAVITY
from ._domain import Domain, Pair, Value, grid_of, is_spherical
from ._flather import Opening
from ._momentum import f_sphere
from ._operators import column_sum, divergence, gradient
from ._ranks import check_alike, comm_of_grid, from_each
from ._walls import check_flow, check_walls

# The Courant number of a substep. Forward-backward stepping is stable up to 1.
_COURANT = 0.75
# A longer step than planned may come to this one without a warning.
_DOUBTFUL_COURANT = 0.9
# With fewer, the weights do not resolve the filter's shape.
_FEWEST_SUBSTEPS = 8
_MOST_SUBSTEPS = 100_000
# The greatest safe |f| dt. The substeps hold the Coriolis force fixed, so under
# Adams-Bashforth waves grow from about 0.28 on, too slowly to look like a blow-up.
_MOST_ROTATION = 0.25


def _filter(count: int) -> tuple[NDArray[np.float64], float]:
    """The weights of Shchepetkin and McWilliams' power-law filter, which sum to 1.

    The second result is how many substeps lie before their centroid: one slow step.
    """
    substeps = np.arange(1, count + 1)
    time = 0.95 * substeps / (count + 0.5)
    weights = time**2 * (1 - time**4) - 0.18927 * time
    weights /= weights.sum()
    return weights, float(weights @ substeps)


def _too_much_rotation(dt: float, f: float) -> Warning | None:
    if not f * abs(dt) > _MOST_ROTATION:
        return None
    return RuntimeWarning(
        f"|f| dt reaches {f * abs(dt):.3g}, and above {_MOST_ROTATION} the free "
        "surface can make waves grow; take dt of at most "
        f"{math.floor(_MOST_ROTATION / f)} s"
    )


def _rotation_past_the_plan(dt: float, f: float, planned: float) -> Warning | None:
    """`FreeSurface` has spoken already of the step that it was made for."""
    return None if f * planned > _MOST_ROTATION else _too_much_rotation(dt, f)


def _too_few_substeps(
    dt: float, substeps: float, wave: float, gravity: float
) -> Exception | None:
    longest = substeps / (wave * math.sqrt(gravity / GRAVITY))
    if not abs(dt) > _DOUBTFUL_COURANT * longest:
        return None
    return (hc.ArgumentError if abs(dt) > longest else RuntimeWarning)(
        f"dt is {dt:g} s, but on this domain the FreeSurface's substeps are stable for "
        f"at most {longest:.4g} s, and less where the surface is high; make it for the "
        "domain and the longest dt that it will take"
    )


def _stored(opening: Opening, like: Pair) -> Opening:
    """With its coefficients in fields, so that no substep works them out again."""

    def keep(values: Pair) -> Pair:
        x, y = map(hc.zeros_like, like)
        x[...], y[...] = values
        return x, y

    return opening._replace(speed=keep(opening.speed), fixed=keep(opening.fixed))


@dataclass(init=False, repr=False, eq=False)
class FreeSurface:
    """A split-explicit free surface. Pass it to a stencil as an argument.

    It keeps nothing from one step to the next, so a checkpoint can leave it out.

    Args:
        domain: With or without a z axis.
        dt: The longest slow step that it will take, which sets `substeps`.
        f: The Coriolis parameter, as a number or a field; on the sphere it is the
            Earth's by default. It serves only to warn of a `dt` that is too long.
        gravity: In m/s^2, if it is not `GRAVITY`.
    """

    __module__ = "halocline.ocean"

    substeps: int
    _substeps_per_step: float
    _planned_dt: float
    _greatest_f: float
    _gravity: float | None
    _state_weights: hc.Field
    _transport_weights: hc.Field
    _eta: hc.Field
    # Depth-integrated velocities: at the present substep, filtered to the end of the
    # step, and averaged over the step.
    _present: Pair
    _filtered: Pair
    _averaged: Pair

    def __init__(
        self,
        domain: Domain,
        dt: float,
        *,
        f: Value = None,
        gravity: float | None = None,
    ) -> None:
        grid, surface = grid_of(domain, "FreeSurface"), domain.surface
        with together(comm := comm_of_grid(grid)):
            check_seconds("dt", dt)
            needed = dt * domain._fastest_wave / _COURANT
            if gravity is not None:
                if not 0 < gravity < math.inf:
                    raise hc.ArgumentError(f"gravity is positive, not {gravity!r}")
                needed *= math.sqrt(gravity / GRAVITY)
            if not 0 < needed < _MOST_SUBSTEPS:
                raise hc.ArgumentError(
                    f"dt must be positive and need under {_MOST_SUBSTEPS} substeps, "
                    f"but {dt:g} s needs {needed:.3g}"
                )
        check_alike(comm, dt=dt)
        if f is None:
            f = f_sphere(domain) if is_spherical(domain) else 0
        self._planned_dt = float(dt)
        self._gravity = gravity and float(gravity)
        with together(comm):
            own = to_host(f.interior) if isinstance(f, hc.Field) else f
            greatest = float(np.abs(own).max())
        self._greatest_f = max(from_each(comm, greatest))
        if warning := _too_much_rotation(self._planned_dt, self._greatest_f):
            warn(warning)
        self.substeps = max(_FEWEST_SUBSTEPS, math.ceil(needed))
        while _filter(self.substeps)[1] < needed:
            self.substeps += 1 + self.substeps // 50
        weights, self._substeps_per_step = _filter(self.substeps)

        table = hc.Grid((1, 1, self.substeps), dtype=grid.dtype, device=grid.device)
        self._state_weights = table.field("-", "z")
        self._state_weights.set(weights)
        # A substep's transport moves the surface of that substep and all later ones.
        self._transport_weights = table.field("-", "z")
        self._transport_weights.set(
            np.cumsum(weights[::-1])[::-1] / self._substeps_per_step
        )
        self._eta = surface.field()
        self._present, self._filtered, self._averaged = (
            (surface.field("fc"), surface.field("cf")) for _ in range(3)
        )

    def __repr__(self) -> str:
        return f"<split-explicit free surface of {self.substeps} substeps>"

    def advance(
        self,
        domain: Domain,
        eta: Value,
        velocity: Pair,
        predicted: Pair,
        dt: Value,
        *,
        fresh_water: Value = None,
        opening: Opening | None = None,
    ) -> Pair:
        """Steps the fields `eta` and `velocity`, and fills their halos.

        `predicted` is the velocity after `dt` under every force but the slope of the
        surface; the halo of `eta` must be filled. The result is the pair of transports
        h u and h v that moved the surface. Tracers that they advect are conserved,
        and stay uniform if they were. `fresh_water` enters at the surface, in m/s.
        An `opening` from `flather` sets the transports through open faces.

        A `dt` that the substeps cannot take is refused. One that the stencil works out
        from fields is not known in time for that, and makes the results NaN.
        """
        check_flow(domain, *velocity)
        check_walls(domain, eta, "cc")
        count, wave = self._substeps_per_step, domain._fastest_wave
        gravity = GRAVITY if self._gravity is None else self._gravity
        before_each_call(_too_few_substeps, dt, count, wave, gravity)
        before_each_call(
            _rotation_past_the_plan, dt, self._greatest_f, self._planned_dt
        )
        short = dt / count
        # The margin keeps round-off from parting this test from the refusal.
        unstable = abs(short) * wave * (gravity / GRAVITY) ** 0.5 > 1.001
        surface, faces = domain.surface, ("fc", "cf")
        h = [domain.thickness(at, eta) for at in faces]
        depth = [surface.thickness(at, eta) for at in faces]
        slow, forcing = [], []
        for i, at in enumerate(faces):
            start = column_sum(domain, domain.mask(h[i] * velocity[i], at))
            self._present[i][...] = (
                opening.transport("xy"[i], eta, start) if opening else start
            )
            velocity[i][...] = domain.mask(predicted[i], at)
            slow.append(column_sum(domain, h[i] * velocity[i]))
            forcing.append((slow[i] - start) / dt)

        def sinking(transports: Pair) -> Value:
            outflow = divergence(surface, *transports)
            if fresh_water is not None:
                outflow = outflow - surface.mask(fresh_water)
            return opening.inside(outflow) if opening else outflow

        weight = [gravity * each for each in depth]
        opening = opening and _stored(opening, self._present)
        short = hc.where(unstable, math.nan, short)
        self._substep(surface, eta, weight, forcing, sinking, short, opening)
        if opening:
            eta[...] += opening.rise(domain, eta, -dt * sinking(self._averaged))
        else:
            eta[...] -= dt * sinking(self._averaged)
        hc.fill_halo(eta)

        # The substeps replace the depth mean, and leave the shear as it was predicted.
        mean = [
            self._filtered[i] / surface.thickness(at, eta) for i, at in enumerate(faces)
        ]
        for i, at in enumerate(faces):
            corrected = velocity[i] + (mean[i] - slow[i] / depth[i])
            velocity[i][...] = domain.mask(corrected, at)
        hc.fill_halo(*velocity)
        hu, hv = (
            domain.mask(
                h[i] * (velocity[i] + (self._averaged[i] / depth[i] - mean[i])), at
            )
            for i, at in enumerate(faces)
        )
        return hu, hv

    def _substep(
        self,
        surface: Domain,
        start: Value,
        weight: list[Value],
        forcing: list[Value],
        sinking: Callable[[Pair], Value],
        dt: Value,
        opening: Opening | None,
    ) -> None:
        """Runs the forward-backward substeps, and forms their two averages."""
        eta: Value = self._eta
        eta[...] = start
        for total in (*self._filtered, *self._averaged):
            total[...] = 0
        for m in hc.loop(self.substeps):
            hc.fill_halo(*self._present)
            eta[...] -= dt * sinking(self._present)
            hc.fill_halo(eta)
            for i, slope in enumerate(gradient(surface, eta)):
                transport = self._present[i]
                self._averaged[i][...] += (
                    hc.take(self._transport_weights, z=m) * transport
                )
                new = transport[...] + dt * (forcing[i] - weight[i] * slope)
                transport[...] = (
                    opening.transport("xy"[i], eta, new) if opening else new
                )
                self._filtered[i][...] += hc.take(self._state_weights, z=m) * transport
        hc.fill_halo(*self._filtered, *self._averaged)
