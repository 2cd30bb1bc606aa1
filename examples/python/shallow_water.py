"""An unstable jet in a rotating channel of shallow water rolls up into vortices.

du/dt =  q h v - d(g h + K)/dx - nu del^4 u
dv/dt = -q h u - d(g h + K)/dy - nu del^4 v        q = (f + zeta) / h
dh/dt = -div(h u, h v)                             h = H + eta
"""

from dataclasses import dataclass

import driver
import numpy as np

import halocline as hc
from halocline import ocean

LENGTH, WIDTH, DEPTH = 600e3, 450e3, 500.0
REDUCED_GRAVITY = 0.05
F = ocean.f_plane(45)
JET_SPEED, JET_WIDTH = 1.0, 25e3


@dataclass
class Model:
    domain: ocean.Domain
    dt: float
    hyperviscosity: float


@dataclass
class State:
    u: hc.Field
    v: hc.Field
    eta: hc.Field


@hc.stencil
def step(model, state, first):
    domain, u, v, eta = model.domain, state.u, state.v, state.eta

    def tendencies():
        hu, hv = domain.thickness("fc", eta) * u, domain.thickness("cf", eta) * v
        q = domain.mask(
            (F + ocean.vorticity(domain, u, v)) / domain.thickness("ff", eta), "ff"
        )
        head = REDUCED_GRAVITY * eta + ocean.kinetic_energy(domain, u, v)
        terms = zip(
            ocean.coriolis(domain, q, hu, hv, transports=True),
            ocean.gradient(domain, head),
            ocean.vector_biharmonic(domain, u, v),
            strict=True,
        )
        du, dv = (turn - push - model.hyperviscosity * rub for turn, push, rub in terms)
        return du, dv, -ocean.divergence(domain, hu, hv)

    ocean.runge_kutta(tendencies, (u, v, eta), model.dt)


@hc.stencil
def rossby_number(out, domain, u, v):
    hc.fill_halo(u, v)
    out[...] = ocean.vorticity(domain, u, v) / F


def build(size, device="cpu", dtype="float64", comm=None):
    """A Bickley jet in geostrophic balance, with a slight meander."""
    grid = hc.Grid(
        size,
        halo=2,
        topology=("periodic", "bounded"),
        extent=(LENGTH, WIDTH),
        device=device,
        dtype=dtype,
        comm=comm,
    )
    domain = ocean.Domain(grid, DEPTH)
    state = State(
        u=domain.field("fc", units="m s-1", long_name="eastward velocity"),
        v=domain.field("cf", units="m s-1", long_name="northward velocity"),
        eta=domain.field("cc", units="m", long_name="change in thickness"),
    )

    def across(x, y):
        phase = 2 * np.pi * x / LENGTH
        meander = 0.1 * np.sin(3 * phase) + 0.02 * np.cos(2 * phase)
        return (y - WIDTH / 2) / JET_WIDTH + meander

    rise = F * JET_SPEED * JET_WIDTH / REDUCED_GRAVITY
    state.u.set(lambda x, y: JET_SPEED / np.cosh(across(x, y)) ** 2)
    state.eta.set(lambda x, y: -rise * np.tanh(across(x, y)))

    dx = min(LENGTH / size[0], WIDTH / size[1])
    dt = min(0.5 * dx / (np.sqrt(REDUCED_GRAVITY * DEPTH) + JET_SPEED), 0.5 / F)
    return Model(domain, float(dt), 0.01 * JET_SPEED * dx**3), state


def main():
    options = driver.options(__file__, __doc__, size=(192, 144)).parse_args()
    model, state = build(options.size, options.device, options.dtype, options.comm)
    day = driver.run(options, model, step, state, shown=state, days=18)

    rossby = model.domain.field("ff", long_name="vorticity / f")
    rossby_number(rossby, model.domain, state.u, state.v)
    driver.plot(
        options,
        f"An unstable jet, on day {day:.1f}",
        (rossby.to_xarray(), {"cmap": "RdBu_r"}),
        (state.eta.to_xarray(), {"cmap": "viridis"}),
    )


if __name__ == "__main__":
    with driver.plain_errors():
        main()
