"""The stencils of a small ocean model, for its Fortran code to call in both real kinds.

u(i) lies on the west face of cell i, and v(j) on its south face. Level 1 is the lowest.
Cells are 1 wide and 1 high, and the first two tracers are temperature and salinity.
"""

import numpy as np

import halocline as hc


@hc.stencil
def density(rho, tracers, alpha, beta):
    rho[...] = beta * hc.take(tracers, n=1) - alpha * hc.take(tracers, n=0)


@hc.stencil
def pressure(p, rho):
    p[...] = hc.scan(lambda above, rho: above + rho, 0, rho, reverse=True)


@hc.stencil
def accelerate(u, v, p, wet, dt, f):
    v_at_u = ((v + v[-1, 0]) + (v[0, 1] + v[-1, 1])) / 4
    u_at_v = ((u + u[0, -1]) + (u[1, 0] + u[1, -1])) / 4
    u[...] = hc.where(wet & wet[-1, 0], u + dt * (f * v_at_u - (p - p[-1, 0])), 0)
    v[...] = hc.where(wet & wet[0, -1], v - dt * (f * u_at_v + (p - p[0, -1])), 0)


@hc.stencil
def advect(tracers, u, v, dt):
    west = u * hc.where(u > 0, tracers[-1, 0], tracers)
    south = v * hc.where(v > 0, tracers[0, -1], tracers)
    tracers[...] -= dt * ((west[1, 0] - west) + (south[0, 1] - south))


@hc.stencil
def mix_columns(tracers, kappa):
    """Implicit diffusion between levels, by the Thomas algorithm."""
    k = hc.index("z")
    below, above = hc.where(k > 0, kappa, 0), hc.where(k < hc.end - 1, kappa, 0)

    def eliminate(carry, below, above, tracer):
        weight, part = carry
        pivot = (1 + below + above) - below * weight
        return above / pivot, (tracer + below * part) / pivot

    weight, part = hc.scan(eliminate, (0, 0), below, above, tracers)
    tracers[...] = hc.scan(lambda x, w, d: d + w * x, 0, weight, part, reverse=True)


@hc.stencil
def smooth(tracers, nu, passes):
    """Diffusion along levels. It gives the greatest value of any tracer on any rank."""
    for _ in hc.loop(passes):
        hc.fill_halo(tracers)
        around = (tracers[1, 0] + tracers[-1, 0]) + (tracers[0, 1] + tracers[0, -1])
        tracers[...] += nu * (around - 4 * tracers)
    return hc.max(tracers)


library = hc.Library("ocean")
periodic = {"x": hc.Periodic(), "y": hc.Periodic()}
mask = hc.FieldType(bool, halo=(1, 1, 0))
for real in (np.float32, np.float64):
    field = hc.FieldType(real, halo=(1, 1, 0))
    batch = hc.FieldType(real, halo=(1, 1, 0), axes="xyzn", boundary=periodic)
    library.add(density, field, batch, real, real)
    library.add(pressure, field, field)
    library.add(accelerate, field, field, field, mask, real, real)
    library.add(advect, batch, field, field, real)
    library.add(mix_columns, batch, real)
    library.add(smooth, batch, real, np.int32, split="xy")
