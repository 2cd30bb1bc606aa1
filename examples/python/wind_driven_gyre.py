"""Wind drives a gyre with a western boundary current, in a basin on a beta plane.

With --linear there is no advection and no viscosity, and the flow settles into
Stommel's solution, whose boundary layer is a twentieth of the basin wide.
"""

from dataclasses import dataclass

import driver
import numpy as np

import halocline as hc
from halocline import ocean

LENGTH, DEPTH = 1200e3, 400.0
F0, BETA = ocean.f_plane(30), 2e-11
WIND = 0.15


@dataclass
class Model:
    domain: ocean.Domain
    surface: ocean.FreeSurface
    dt: float
    f: hc.Field
    wind: hc.Field
    drag: float
    # None leaves out advection too.
    viscosity: float | None


@dataclass
class State:
    u: hc.Field
    v: hc.Field
    eta: hc.Field
    previous: tuple[hc.Field, hc.Field]


@hc.stencil
def step(model, state, first):
    domain, u, v, eta = model.domain, state.u, state.v, state.eta
    hc.fill_halo(u, v, eta)
    terms = [
        ocean.wind_stress(domain, model.wind, 0),
        ocean.bottom_drag(domain, u, v, linear=model.drag),
    ]
    if model.viscosity is None:
        terms.append(ocean.coriolis(domain, model.f, u, v))
    else:
        terms.append(ocean.momentum_advection(domain, u, v, f=model.f))
        friction = ocean.vector_laplacian(domain, u, v, no_slip=True)
        terms.append([model.viscosity * part for part in friction])

    predicted = []
    for i, velocity in enumerate((u, v)):
        rate = sum(term[i] for term in terms)
        rate = ocean.adams_bashforth(rate, state.previous[i], first)
        predicted.append(velocity + model.dt * rate)
    model.surface.advance(domain, eta, (u, v), predicted, model.dt)


@hc.stencil
def streamfunction(psi, domain, u, eta):
    """The transport between the southern wall and each corner, in sverdrups."""
    hc.fill_halo(eta)
    flow = domain.thickness("fc", eta) * u * domain.spacing("y", "fc")
    psi[...] = hc.scan(lambda total, x: total - x, 0, flow, axis="y")[0, -1] / 1e6


def build(size, device="cpu", dtype="float64", linear=False, comm=None):
    grid = hc.Grid(
        size,
        halo=1,
        topology="bounded",
        extent=LENGTH,
        device=device,
        dtype=dtype,
        comm=comm,
    )
    domain = ocean.Domain(grid, DEPTH)
    state = State(
        u=domain.field("fc", units="m s-1", long_name="eastward velocity"),
        v=domain.field("cf", units="m s-1", long_name="northward velocity"),
        eta=domain.field("cc", units="m", long_name="sea surface height"),
        previous=(domain.field("fc"), domain.field("cf")),
    )
    wind = grid.field(axes="y")
    wind.set(lambda y: -WIND * np.cos(np.pi * y / LENGTH))

    dx = LENGTH / max(size)
    dt = min(0.25 * dx, 2400.0)
    layer = LENGTH / 20 if linear else LENGTH / 100
    # Munk's boundary layer, (viscosity / beta)^(1/3), must span two cells or so.
    viscosity = None if linear else BETA * min(max(2 * dx, 20e3), 80e3) ** 3
    f = ocean.beta_plane(domain, F0, BETA)
    surface = ocean.FreeSurface(domain, dt, f=f)
    return Model(domain, surface, dt, f, wind, BETA * layer * DEPTH, viscosity), state


def main():
    parser = driver.options(__file__, __doc__, size=(96, 96))
    parser.add_argument("--linear", action="store_true", help="Stommel's problem")
    options = parser.parse_args()
    model, state = build(
        options.size, options.device, options.dtype, options.linear, options.comm
    )
    shown = {"u": state.u, "v": state.v, "eta": state.eta}
    day = driver.run(options, model, step, state, shown, days=100)

    psi = model.domain.field("ff", units="Sv", long_name="streamfunction")
    streamfunction(psi, model.domain, state.u, state.eta)
    driver.plot(
        options,
        f"A wind-driven gyre, on day {day:.1f}",
        (psi.to_xarray(), {"cmap": "viridis", "levels": 16, "center": False}),
        (state.v.to_xarray(), {"cmap": "RdBu_r"}),
    )


if __name__ == "__main__":
    with driver.plain_errors():
        main()
