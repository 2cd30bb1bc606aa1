"""The step of `Model`. It uses only public names, so that it can be copied and changed.

Velocity runs half a step ahead of the tracers, so internal waves are stepped
forward-backward.
"""

from __future__ import annotations

from typing import Any

import halocline as hc
from halocline import ocean


def step(model: ocean.Model) -> None:
    """Takes one step of the hydrostatic Boussinesq equations, inside an `hc.loop`."""
    domain, eta, dt = model.domain, model.eta, model.dt
    hc.fill_halo(model.u, model.v, model.w, eta, *model.carried().values())
    terms = gather(model)
    eta_before, h_before = eta[...], domain.thickness("cc", eta)
    before = {name: x[...] for name, x in model.fields.items() if model.boundaries}

    hu, hv = move_surface(model, terms)
    for field, value in terms.stores:
        field[...] = value
    # Fresh water lifts every level, and so passes down through them.
    below = 1 - domain.level("ccf") / domain.depth()
    w = ocean.vertical_velocity(domain, hu, hv) - below * terms.fresh_water
    if terms.opening:
        w = terms.opening.inside(w)
        # What the rim has gained, and has not got from the other cells or from above.
        outflow = hc.sum(ocean.divergence(domain, hu, hv), "z") - terms.fresh_water
        entered = terms.opening.inside(0, eta - eta_before + dt * outflow)
        model.count("volume", "boundaries", entered)
    model.w[...] = domain.mask(w, "ccf")
    hc.fill_halo(model.w)
    if given(terms.fresh_water):
        # It comes at the surface's temperature, and with nothing dissolved.
        model.count("volume", "fresh_water", dt * terms.fresh_water)
        warmth = ocean.in_top_cell(terms.fresh_water * model.T)
        terms.gain("T", warmth, "fresh_water")

    # Only a change is worked out, since rounding the whole content h c at each step
    # would make float32 drift.
    thinning = domain.thickness("cc") * ((eta_before - eta) / domain.depth())
    h = domain.thickness("cc", eta)
    tracers = model.carried()
    rates = {
        name: mix_and_force(model, terms, name)
        - model.advection.outflow(model, name, hu, hv, h_before)
        for name in tracers
    }
    for name, c in tracers.items():
        c[...] = domain.mask(c + (thinning * c + dt * rates[name]) / h)
    for part in model.boundaries:
        part.set_rim(model, terms, before)
    for c in tracers.values():
        if given(terms.diffusivity):
            c[...] = ocean.diffuse_vertically(domain, c, terms.diffusivity, dt, eta)
    freeze(model, h)
    model.clock["steps"][...] += 1
    model.clock["time"][...] += dt


def given(term: Any) -> bool:
    """Whether any part has added to a term."""
    return not (isinstance(term, int) and term == 0)


def gather(model: ocean.Model) -> ocean.Terms:
    domain, density, T, S = model.domain, model.density, model.T, model.S
    constants = {"gravity": model.gravity, "reference_density": model.reference_density}
    terms = ocean.Terms(
        time=model.clock["time"] + model.dt / 2,
        buoyancy=ocean.buoyancy(density, T, S, domain.level(), **constants),
        stratification=ocean.stratification(domain, density, T, S, **constants),
        tracers=model.tracers,
    )
    for part in model.parts().values():
        part.add(model, terms)
    return terms


def predict(model: ocean.Model, terms: ocean.Terms) -> tuple[Any, Any]:
    """(u, v) after a step under every force but the slope of the surface."""
    domain, dt, eta = model.domain, model.momentum_dt, model.eta
    advection, rotation = model.advection.force(model), model.rotation.force(model)
    pressure = ocean.pressure_force(domain, terms.buoyancy, eta)
    predicted = []
    for i, (name, axis, at) in enumerate((("u", "x", "fc"), ("v", "y", "cf"))):
        rate = pressure[i] + (terms.du, terms.dv)[i]
        if given(now := advection[i] + rotation[i]):
            # Adams-Bashforth, whose history must wait for the free surface's solve.
            change = hc.where(model.clock["steps"] > 0, now - model.previous[name], 0)
            rate += now + 0.6 * change
            terms.store(model.previous[name], now)
        if given(stress := (terms.stress_x, terms.stress_y)[i]):
            mass = model.reference_density * domain.thickness(at, eta)
            rate += ocean.in_top_cell(stress / mass)
        new = domain.mask(getattr(model, name) + dt * rate, at)
        if given(terms.viscosity):
            nu = ocean.moved(terms.viscosity, axis)
            new = ocean.diffuse_vertically(
                domain, new, nu, dt, at=at, no_slip=terms.no_slip
            )
        predicted.append(new)
    return predicted[0], predicted[1]


def move_surface(model: ocean.Model, terms: ocean.Terms) -> Any:
    """Steps eta, u and v, and gives the transports that moved the surface."""
    predicted, advance = predict(model, terms), model.free_surface.advance
    if not model.boundaries:
        return advance(model, predicted, terms.fresh_water)
    u, v = hc.zeros_like(model.u), hc.zeros_like(model.v)
    u[...], v[...] = predicted
    for part in model.boundaries:
        part.set_faces(model, terms, (u, v))
    return advance(model, (u, v), terms.fresh_water, opening=terms.opening)


def mix_and_force(model: ocean.Model, terms: ocean.Terms, name: str) -> Any:
    """The rate at which the parts change a tracer's content. It counts their gains."""
    domain, total = model.domain, 0
    for fluxes in terms.fluxes:
        east, north, up = fluxes(model.carried()[name])
        total -= ocean.divergence(domain, east, north)
        if up is not None:
            total -= hc.delta(domain.mask(up, "ccf"), "z")
    for tracer, cause, rate in terms.gains:
        if tracer == name:
            rate = domain.mask(rate).astype(model.T.dtype)
            model.count(name, cause, model.dt * hc.sum(rate, "z"))
            total += rate
    return total


def freeze(model: ocean.Model, h: Any) -> None:
    """Keeps the top cell from getting colder than its freezing point."""
    if model.freezing is None:
        return
    T, top = model.T, hc.end - 1
    coldest = model.freezing(model.S) if callable(model.freezing) else model.freezing
    warmed = model.domain.mask(hc.maximum(T, coldest))
    model.count("T", "freezing", hc.take(h * (warmed - T), z=top))
    with hc.region(z=top):
        T[...] = warmed
