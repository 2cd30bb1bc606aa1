"""A front in a zonal channel goes unstable and breaks into eddies.

The model solves the hydrostatic Boussinesq equations on z* levels, with a free surface,
temperature and salinity. Velocity runs half a step ahead of the tracers, so internal
waves are stepped forward-backward.
"""

from dataclasses import dataclass
from typing import Any

import driver
import numpy as np

import halocline as hc
from halocline import ocean

LENGTH, WIDTH, DEPTH = 512e3, 384e3, 1000.0
F0, BETA = ocean.f_plane(45), 1.6e-11
# The front's half width, and the changes in temperature and salinity across it.
FRONT, WARMER, SALTIER = 30e3, 4.0, 0.3


@dataclass
class Model:
    domain: ocean.Domain
    surface: ocean.FreeSurface
    dt: float
    f: Any
    hyperviscosity: float
    density: Any = ocean.WrightDensity()
    vertical_viscosity: float = 1e-3
    vertical_diffusivity: float = 1e-5
    drag: float = 2e-3


@dataclass
class State:
    u: hc.Field
    v: hc.Field
    w: hc.Field
    T: hc.Field
    S: hc.Field
    eta: hc.Field
    # For Adams-Bashforth: the last tendencies of u and v, and the last T and S.
    previous: dict[str, hc.Field]


def predict_velocity(model, state, first):
    """(u, v) after a step under every force but the slope of the surface."""
    domain, dt, eta = model.domain, model.dt, state.eta
    u, v, nu = state.u, state.v, model.vertical_viscosity
    b = ocean.buoyancy(model.density, state.T, state.S, domain.level())
    pressure = ocean.pressure_force(domain, b, eta)
    advection = ocean.momentum_advection(domain, u, v, state.w, f=model.f)
    friction = ocean.vector_biharmonic(domain, u, v)
    drag = ocean.bottom_drag(domain, u, v, quadratic=model.drag)

    predicted = []
    for i, (name, now, at) in enumerate((("u", u, "fc"), ("v", v, "cf"))):
        rate = ocean.adams_bashforth(advection[i], state.previous[name], first)
        rate = rate + pressure[i] + drag[i] - model.hyperviscosity * friction[i]
        predicted.append(
            ocean.diffuse_vertically(domain, now + dt * rate, nu, dt, at=at)
        )
    return predicted


@hc.stencil
def step(model, state, first):
    domain, dt, eta, T, S = model.domain, model.dt, state.eta, state.T, state.S
    hc.fill_halo(state.u, state.v, state.w, T, S, eta)
    hc.fill_halo(state.previous["T"], state.previous["S"])
    eta_before = eta[...]

    predicted = predict_velocity(model, state, first)
    hu, hv = model.surface.advance(domain, eta, (state.u, state.v), predicted, dt)
    state.w[...] = ocean.vertical_velocity(domain, hu, hv)
    hc.fill_halo(state.w)

    # The transports that moved the surface carry the tracers. Extrapolating a tracer,
    # and not its tendency, keeps the two in step. Only the change is worked out, since
    # rounding the whole content h c at each step would make float32 drift.
    thinning = domain.spacing("z") * ((eta_before - eta) / domain.depth())
    for name, c in (("T", T), ("S", S)):
        midway = ocean.adams_bashforth(c, state.previous[name], first)
        outflow = ocean.flux_divergence(domain, midway, hu, hv, state.w, scheme="weno5")
        change = (thinning * c - dt * outflow) / domain.thickness("cc", eta)
        c[...] = domain.mask(c + change)

    convection = ocean.convective_diffusivity(domain, model.density, T, S)
    for c in (T, S):
        kappa = model.vertical_diffusivity + convection
        c[...] = ocean.diffuse_vertically(domain, c, kappa, dt, eta)


def make_state(domain):
    speed = dict(units="m s-1")
    places = {"u": "fcc", "v": "cfc", "T": "ccc", "S": "ccc"}
    return State(
        u=domain.field("fcc", long_name="eastward velocity", **speed),
        v=domain.field("cfc", long_name="northward velocity", **speed),
        w=domain.field("ccf", long_name="upward velocity through the levels", **speed),
        T=domain.field("ccc", long_name="potential temperature", units="degC"),
        S=domain.field("ccc", long_name="practical salinity", units="1e-3"),
        eta=domain.field("cc", long_name="sea surface height", units="m"),
        previous={name: domain.field(at) for name, at in places.items()},
    )


def set_front(model, state):
    """A meandering front that fades with depth, near thermal wind balance."""

    def south(x, y):
        """1/2 on the warm side, and -1/2 on the cold."""
        phase = 2 * np.pi * x / LENGTH
        meander = 0.1 * np.sin(3 * phase) + 0.05 * np.cos(4 * phase + 1)
        return np.tanh((WIDTH / 2 - y) / FRONT + meander) / 2

    def front(x, y, z):
        return south(x, y) * (1 + z / DEPTH)

    domain, density = model.domain, model.density
    domain.set(state.T, lambda x, y, z: 12 + 6 * z / DEPTH + WARMER * front(x, y, z))
    domain.set(state.S, lambda x, y, z: 35 + SALTIER * front(x, y, z))
    lighter = density(10, 35) - density(10 + WARMER, 35 + SALTIER)
    rise = lighter / ocean.REFERENCE_DENSITY * DEPTH / 2
    peak = ocean.GRAVITY * rise / (2 * F0 * FRONT)
    domain.set(state.eta, lambda x, y: rise * south(x, y))
    domain.set(
        state.u,
        lambda x, y, z: peak * (1 - 4 * south(x, y) ** 2) * (1 + z / DEPTH) ** 2,
    )


def build(size, device="cpu", dtype="float64", ridge=0.0, comm=None):
    """The model and its first state, over a flat floor or a ridge of this height."""
    upward = np.linspace(0, 1, max(size[2], 0) + 1)
    grid = hc.Grid(
        size,
        halo=3,
        topology=("periodic", "bounded", "bounded"),
        extent=(LENGTH, WIDTH, None),
        faces={"z": -DEPTH * (1 - upward) * (1 - 0.5 * upward)},
        device=device,
        dtype=dtype,
        comm=comm,
    )
    floor = ridge * np.exp(-(((grid.coordinates("x") - LENGTH / 2) / 50e3) ** 2))
    domain = ocean.Domain(grid, np.maximum(DEPTH - floor, 0)[:, None])
    dx = min(LENGTH / size[0], WIDTH / size[1])
    dt = min(0.15 * dx, 1800.0)
    f = ocean.beta_plane(domain, F0, BETA)
    model = Model(domain, ocean.FreeSurface(domain, dt, f=f), dt, f, 0.01 * dx**3)
    state = make_state(domain)
    set_front(model, state)
    return model, state


@hc.stencil
def rossby_number(out, domain, u, v):
    hc.fill_halo(u, v)
    out[...] = ocean.vorticity(domain, u, v) / F0


def main():
    parser = driver.options(__file__, __doc__, size=(96, 72, 8))
    parser.add_argument("--ridge", type=float, default=0, help="its height in metres")
    options = parser.parse_args()
    model, state = build(
        options.size, options.device, options.dtype, options.ridge, options.comm
    )
    shown = {name: getattr(state, name) for name in ("u", "v", "w", "T", "S")}
    day = driver.run(options, model, step, state, shown, days=25)

    rossby = model.domain.field("ffc", long_name="vorticity / f")
    rossby_number(rossby, model.domain, state.u, state.v)
    driver.plot(
        options,
        f"The surface of a baroclinic channel, on day {day:.1f}",
        (driver.surface(state.T), {"cmap": "inferno"}),
        (driver.surface(rossby), {"cmap": "RdBu_r"}),
    )


if __name__ == "__main__":
    with driver.plain_errors():
        main()
