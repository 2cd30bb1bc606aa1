"""What drives a model from outside: wind, heat, fresh water and restoring.

Sunlight is absorbed as in Paulson and Simpson (1977), and the wind's drag is the
neutral one of Large and Yeager (2004).
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import halocline as hc

from .._rules import is_number
from ._domain import Domain, Pair, Value, is_curvilinear, on_faces
from ._forcing_data import Forcing, check_downward, check_sign
from ._members import filled
from ._parts import TRACERS, Terms, check_tracer, in_top_cell
from ._series import Series
from ._times import duration, is_duration
from ._vectors import along_grid, turned

if TYPE_CHECKING:
    from ._model import Model

# For Jerlov's types of water: the share of red light, and the depths in metres over
# which the red and the rest fall by a factor of e.
_WATERS = {
    "I": (0.58, 0.35, 23.0),
    "IA": (0.62, 0.6, 20.0),
    "IB": (0.67, 1.0, 17.0),
    "II": (0.77, 1.5, 14.0),
    "III": (0.78, 1.4, 7.9),
}
_CALM = 0.5


def bulk_stress(
    u: Value,
    v: Value,
    speed: Value = None,
    *,
    drag: Value = None,
    air_density: Value = 1.22,
) -> Pair:
    """The stress in N/m^2 of the wind (u, v), in m/s at a height of 10 m.

    It is `air_density * drag * speed * (u, v)`. Give the mean `speed` with a mean wind,
    whose own length leaves out the gusts. By default, `drag` depends on the speed.
    """
    if speed is None:
        speed = (u * u + v * v) ** 0.5
    if drag is None:
        floored = hc.where(speed > _CALM, speed, _CALM)
        drag = 2.7e-3 / floored + 1.42e-4 + 7.64e-5 * floored
    factor = air_density * drag * speed
    return factor * u, factor * v


def _optics(water: Any) -> tuple[Value, Value, Value]:
    if isinstance(water, str) and water in _WATERS:
        return _WATERS[water]
    if isinstance(water, tuple | list) and len(water) == 3:
        share, *depths = water
        if not all(map(is_number, water)) or (0 <= share <= 1 and min(depths) > 0):
            return share, depths[0], depths[1]
    raise hc.ArgumentError(
        f"water is one of {tuple(_WATERS)}, or a share from 0 to 1 and two positive "
        f"depths, and not {water!r}"
    )


def absorbed_sunlight(domain: Domain, water: Any = "I") -> Value:
    """The share of the sunlight that each cell absorbs, at rest.

    The bottom cell takes all that reaches it, so a column's shares add up to 1.

    Args:
        water: One of Jerlov's types "I", "IA", "IB", "II" and "III"; or the share of
            red light, and the depths over which it and the rest fall by a factor of e.
    """
    red, shallow, deep = _optics(water)
    level = domain.level("ccf")
    light = red * hc.exp(-level / shallow) + (1 - red) * hc.exp(-level / deep)
    return hc.delta(hc.where(level < domain.depth(), light, 0), "z")


def _place(member: Any, axis: str) -> str:
    """Where a member lies along an axis: "c", "f", or "-" if it fits both."""
    axes = "xyz" if isinstance(member, Series) else getattr(member, "axes", "")
    return str(dict(zip(axes, getattr(member, "at", ""), strict=False)).get(axis, "-"))


@dataclass
class Wind(Forcing):
    """A stress on the surface towards the east and the north, in N/m^2.

    On a curvilinear domain, both components lie at centres, where they are turned.
    """

    __module__ = "halocline.ocean"

    tau_x: Any = 0.0
    tau_y: Any = 0.0

    def bind(self, model: Model) -> Any:
        east, north = ("cc", "cc") if is_curvilinear(model.domain) else ("fc", "cf")
        return self.converted(model, tau_x=(east, "N m-2"), tau_y=(north, "N m-2"))

    def _on_faces(self, domain: Domain, tau: Any, terms: Terms, axis: str) -> Value:
        stress = self.value(filled(tau), terms)
        return on_faces(domain, stress, axis) if _place(tau, axis) == "c" else stress

    def add(self, model: Model, terms: Terms) -> None:
        domain = model.domain.surface
        if is_curvilinear(domain):
            stress = (self.value(filled(x), terms) for x in (self.tau_x, self.tau_y))
            on_x, on_y = along_grid(domain, *stress)
        else:
            on_x = self._on_faces(domain, self.tau_x, terms, "x")
            on_y = self._on_faces(domain, self.tau_y, terms, "y")
        terms.stress_x = terms.stress_x + domain.mask(on_x, "fc")
        terms.stress_y = terms.stress_y + domain.mask(on_y, "cf")


@dataclass
class BulkWind(Forcing):
    """The `bulk_stress` of a wind at centres, in m/s at a height of 10 m.

    `u` is towards the east and `v` towards the north, on a curvilinear domain too.
    """

    __module__ = "halocline.ocean"

    u: Any = 0.0
    v: Any = 0.0
    speed: Any = None
    drag: Any = None
    air_density: Any = 1.22

    def bind(self, model: Model) -> Any:
        units = {"u": "m s-1", "v": "m s-1", "air_density": "kg m-3"}
        units |= {} if self.speed is None else {"speed": "m s-1"}
        units |= {} if self.drag is None else {"drag": ""}
        part = self.converted(model, **{n: ("cc", u) for n, u in units.items()})
        for name in "speed", "drag", "air_density":
            check_sign(part, name)
        return part

    def add(self, model: Model, terms: Terms) -> None:
        members = self.u, self.v, self.speed, self.drag, self.air_density
        u, v, speed, drag, density = (self.value(filled(x), terms) for x in members)
        domain = model.domain.surface
        stress = bulk_stress(u, v, speed, drag=drag, air_density=density)
        stress = turned(domain, *stress)
        east, north = (domain.mask(part).astype(model.T.dtype) for part in stress)
        terms.stress_x = terms.stress_x + domain.mask(on_faces(domain, east, "x"), "fc")
        terms.stress_y = terms.stress_y + domain.mask(
            on_faces(domain, north, "y"), "cf"
        )


@dataclass
class Heat(Forcing):
    """Heat that enters the ocean, in W/m^2.

    Attributes:
        flux: All but the sunlight. It warms the top cell.
        sunlight: What is not reflected. It warms each cell by `absorbed_sunlight`.
        water: How clear the water is, as `absorbed_sunlight` takes it.
    """

    __module__ = "halocline.ocean"

    flux: Any = 0.0
    sunlight: Any = None
    water: Any = "I"

    def bind(self, model: Model) -> Any:
        _optics(self.water)
        names = ["flux"] if self.sunlight is None else ["flux", "sunlight"]
        for name in names:
            check_downward(self, name)
        return self.converted(model, **dict.fromkeys(names, ("cc", "W m-2")))

    def add(self, model: Model, terms: Terms) -> None:
        domain, scale = (
            model.domain,
            1 / (model.reference_density * model.heat_capacity),
        )
        gain = in_top_cell(scale * self.value(self.flux, terms))
        if self.sunlight is not None:
            sunlight = scale * self.value(self.sunlight, terms)
            gain = gain + sunlight * absorbed_sunlight(domain, self.water)
        terms.gain("T", domain.mask(gain), "surface")


@dataclass
class FreshWater(Forcing):
    """Rain and rivers less evaporation, in m/s. It adds volume, and dilutes."""

    __module__ = "halocline.ocean"

    flux: Any

    def bind(self, model: Model) -> Any:
        check_downward(self, "flux")
        return self.converted(model, flux=("cc", "m s-1"))

    def add(self, model: Model, terms: Terms) -> None:
        inflow = model.domain.surface.mask(self.value(self.flux, terms))
        terms.fresh_water = terms.fresh_water + inflow


def restoring(
    domain: Domain, c: Value, target: Value, rate: Value, dt: Value, eta: Value = None
) -> Value:
    """d(h c)/dt that draws `c` towards `target` at `rate`, in 1/s.

    The rate is at most 1 / `dt`, so that a step never overshoots.
    """
    rate = hc.where(rate * dt < 1, rate, 1 / dt)
    return domain.mask(domain.thickness("cc", eta) * (rate * (target - c)))


def _units_of_tracer(model: Model, tracer: str) -> str | None:
    check_tracer(model.tracers, tracer)
    return getattr(model, tracer).attrs.get("units") if tracer in ("T", "S") else None


def _read_tracer(model: Model, name: str) -> Value:
    return getattr(model, name) if name in TRACERS else model.tracer(name)


@dataclass
class Restoring(Forcing):
    """Draws a tracer towards `target` on every level.

    `tracer` is as for `Terms.gain`. The `rate` is in 1/s, and may be 0 outside a
    sponge.
    """

    __module__ = "halocline.ocean"

    tracer: str
    target: Any
    rate: Any

    def bind(self, model: Model) -> Any:
        units = _units_of_tracer(model, self.tracer)
        part = self.converted(model, target=("ccc", units), rate=("ccc", "s-1"))
        check_sign(part, "rate")
        return part

    def add(self, model: Model, terms: Terms) -> None:
        target, rate = self.value(self.target, terms), self.value(self.rate, terms)
        c = _read_tracer(model, self.tracer)
        gain = restoring(model.domain, c, target, rate, model.dt, model.eta)
        terms.gain(self.tracer, gain, "restoring")


@dataclass
class SurfaceRestoring(Forcing):
    """Draws the top level of a tracer, named as for `Terms.gain`, towards `target`.

    A difference falls by a factor of e in `timescale` seconds.
    """

    __module__ = "halocline.ocean"

    tracer: str
    target: Any
    timescale: Any

    def bind(self, model: Model) -> Any:
        units, part = _units_of_tracer(model, self.tracer), self
        if is_duration(self.timescale):
            seconds = duration(self.timescale, "timescale of SurfaceRestoring")
            part = dataclasses.replace(self, timescale=seconds)
        part = part.converted(model, target=("cc", units), timescale=("cc", "s"))
        check_sign(part, "timescale")
        return part

    def add(self, model: Model, terms: Terms) -> None:
        target, rate = (
            self.value(self.target, terms),
            1 / self.value(self.timescale, terms),
        )
        c = _read_tracer(model, self.tracer)
        gain = restoring(model.domain, c, target, rate, model.dt, model.eta)
        terms.gain(self.tracer, in_top_cell(gain), "restoring")
