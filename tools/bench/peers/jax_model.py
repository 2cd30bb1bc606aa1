"""The step of examples/python/baroclinic_channel.py, written again in JAX.

Every axis wraps round. That serves walls too, because the face on a wall is dry.
"""

import jax
import jax.numpy as jnp
import numpy as np
from formulas import shift, square

from halocline import ocean
from halocline.ocean._seawater import buoyancy_difference
from halocline.ocean._stretching import EVEN, Weights

from .terms import Window, lift

X, Y, Z = range(3)
where = lift(jnp.where)


def spread(array, *halos):
    """A (z, y, x) array with halos along x, y and z."""
    halos = (*halos, 0, 0, 0)[2::-1]
    widths = [(h * (n > 1),) * 2 for h, n in zip(halos, array.shape, strict=True)]
    return Window.broadcast(jnp.pad(array, widths, mode="wrap"), widths)


def delta(f, axis, side):
    """`side` is 1 from faces to centres, and -1 from centres to faces."""
    return shift(f, axis, 1) - f if side > 0 else f - shift(f, axis, -1)


def mean(f, axis, side):
    return 0.5 * (f + shift(f, axis, side))


def weno5(k, a, b, c, d, e):
    p, q, r, s = b - a, c - b, d - c, e - d
    sizes = (x.apply(jnp.abs, x) for x in (p, q, r, s))
    size = sum(sizes) + float(np.finfo(p.value.dtype).tiny)
    p, q, r, s = (x * (1 / size) for x in (p, q, r, s))
    roughness = (
        13 / 3 * square(q - p) + square(3 * q - p),
        13 / 3 * square(r - q) + square(q + r),
        13 / 3 * square(s - r) + square(3 * r - s),
    )
    tau2 = square(roughness[0] - roughness[2])
    b0, b1, b2 = (square(1e-5 + beta) for beta in roughness)
    w0, w1, w2 = (b0 + tau2) * b1 * b2, (b1 + tau2) * b0 * b2, (b2 + tau2) * b0 * b1
    blend = (
        w0 * (k.behind_p * p + k.behind_q * q)
        + w1 * (k.middle_q * q + k.middle_r * r)
        + w2 * (k.ahead_r * r + k.ahead_s * s)
    )
    return c + size * (blend / (k.behind * w0 + w1 + k.ahead * w2))


def extrapolate(now, previous, first):
    return jnp.where(first, now, now + 0.6 * (now - previous))


def host(field, grid):
    """A field as a (z, y, x) array, without the face on a high wall."""
    values = field.numpy()[tuple(slice(grid.size["xyz".index(a)]) for a in field.axes)]
    absent = [n for n, axis in enumerate("xyz") if axis not in field.axes]
    return np.ascontiguousarray(np.expand_dims(values, absent).T)


class Step:
    """Holds the geometry, which becomes constants of the compiled step."""

    def __init__(self, model):
        domain, surface = model.domain, model.surface

        def constant(field):
            return host(field, domain.grid)

        self.model, self.dt = model, model.dt
        self.spacing = domain.spacing("x"), domain.spacing("y")
        self.depths = {
            at: constant(domain.depth(at)) for at in ("cc", "fc", "cf", "ff")
        }
        self.levels = {at: constant(domain.level(f"cc{at}")) for at in "cf"}
        self.heights = {at: constant(domain.spacing("z", f"cc{at}")) for at in "cf"}
        self.f = constant(model.f)
        # The stretched levels' weights: for flow up, for flow down, and the skew.
        self.table = domain._tables["z"].numpy()[:-1].T[..., None, None]
        self.weights = (
            surface._state_weights.numpy(),
            surface._transport_weights.numpy(),
        )
        self.substep = model.dt / surface._substeps_per_step

    def depth(self, at):
        return spread(self.depths[at[:2]], 3, 3)

    def level(self, at):
        return spread(self.levels[at[2]], 0, 0, 3)

    def height(self, at):
        return spread(self.heights[at[2]], 0, 0, 3)

    def wet(self, at):
        """Two letters ask about the column."""
        return self.depth(at) > (self.level(at) if len(at) == 3 else 0)

    def mask(self, value, at):
        return where(self.wet(at), value, 0)

    def thickness(self, at, eta):
        for axis in (X, Y):
            eta = mean(eta, axis, -1) if at[axis] == "f" else eta
        rest = self.height(at) if len(at) == 3 else self.depth(at)
        return self.mask(rest * (1 + eta / self.depth(at)), at)

    def slope(self, f, axis, side):
        return delta(f, axis, side) * (1 / self.spacing[axis])

    def gradient(self, c, faces=("fcc", "cfc")):
        return [self.mask(self.slope(c, n, -1), at) for n, at in enumerate(faces)]

    def divergence(self, u, v):
        return self.slope(u, X, 1) + self.slope(v, Y, 1)

    def vorticity(self, u, v):
        return self.mask(self.slope(v, X, -1) - self.slope(u, Y, -1), "ffc")

    def laplacian(self, u, v):
        spreading, zeta = self.divergence(u, v), self.vorticity(u, v)
        return (
            self.mask(self.slope(spreading, X, -1) - self.slope(zeta, Y, 1), "fcc"),
            self.mask(self.slope(spreading, Y, -1) + self.slope(zeta, X, 1), "cfc"),
        )

    def diffuse(self, values, kappa, at, eta):
        """A backward Euler step along z. `kappa` must reach one level past the top."""
        c = spread(values, 0, 0, 1)
        face = at + "f"
        mixing = self.mask(self.dt * kappa, face)
        distance = where(self.wet(face), self.thickness(face, eta), 1)
        step = self.mask(delta(c, Z, -1), face)
        own = where(self.wet(at + "c"), self.thickness(at + "c", eta), 1)

        def eliminate(carry, level):
            h, a, dz, dc = level
            thickness, surplus = h + carry[0], carry[1]
            pivot = 1 / (a + thickness * dz)
            share = a * pivot
            carry = share * thickness, share * (surplus - thickness * dc)
            return carry, (share, dz * pivot * surplus + share * dc)

        def substitute(above, level):
            return (level[1] + level[0] * above,) * 2

        zero = jnp.zeros_like(values[0])
        levels = [
            own.interior,
            *(f[0, 0, 1].interior for f in (mixing, distance, step)),
        ]
        factors = jax.lax.scan(eliminate, (zero, zero), levels)[1]
        return values + jax.lax.scan(substitute, zero, factors, reverse=True)[1]

    def pressure_force(self, t, s, eta):
        b = ocean.buoyancy(self.model.density, spread(t), spread(s), self.level("ccc"))
        weight = (b * self.thickness("ccc", eta)).interior
        pressure = spread(0.5 * weight - jax.lax.cumsum(weight, reverse=True), 1, 1)
        b = spread(b.interior, 1, 1)
        tilts = self.gradient(eta * (1 - self.level("ccc") / self.depth("cc")))
        return [
            mean(b, axis, -1) * tilts[axis] - push
            for axis, push in enumerate(self.gradient(pressure))
        ]

    def predict(self, state, first):
        """The velocities under all but the surface's slope, and their advection."""
        u, v = velocity = [
            self.mask(spread(state[name], 2, 2, 1), at)
            for name, at in (("u", "fcc"), ("v", "cfc"))
        ]
        w, eta = spread(state["w"], 1, 1, 1), spread(state["eta"], 1, 1)
        spin = spread(self.f, 0, 1) + self.vorticity(u, v)
        turns = (
            mean(spin * mean(v, X, -1), Y, 1),
            -1 * mean(spin * mean(u, Y, -1), X, 1),
        )
        energy = 0.5 * (mean(square(u), X, 1) + mean(square(v), Y, 1))
        speed = energy.apply(jnp.sqrt, 2 * energy)
        pushes = self.gradient(energy)
        pressure = self.pressure_force(state["T"], state["S"], eta)
        friction = self.laplacian(*self.laplacian(u, v))

        predicted, advections = [], {}
        for axis, (name, at) in enumerate((("u", "fc"), ("v", "cf"))):
            now, cell = velocity[axis], at + "c"
            carried = mean(w, axis, -1) * delta(now, Z, -1)
            lift = mean(carried, Z, 1) / self.height(cell)
            advection = self.mask(turns[axis] - pushes[axis] - lift, cell).interior
            advections[f"previous {name}"] = advection
            drag = self.model.drag * mean(speed, axis, -1) * now / self.height(cell)
            drag = where(self.wet(at + "f"), 0, drag)
            others = pressure[axis] - drag - self.model.hyperviscosity * friction[axis]
            rate = extrapolate(advection, state[f"previous {name}"], first)
            moved = state[name] + self.dt * (rate + self.mask(others, cell).interior)
            nu = self.model.vertical_viscosity
            predicted.append(self.diffuse(moved, nu, at, 0 * eta))
        return predicted, advections

    def substeps(self, eta, transports, depths, forcing):
        def substep(carry, weights):
            eta, present, filtered, averaged = carry
            outflow = self.divergence(*(spread(f, 1, 1) for f in present))
            eta = eta - self.substep * outflow.interior
            slopes = self.gradient(spread(eta, 1, 1), ("fc", "cf"))
            averaged = [averaged[n] + weights[1] * present[n] for n in (X, Y)]
            pulls = [ocean.GRAVITY * depths[n] * slopes[n].interior for n in (X, Y)]
            present = [
                present[n] + self.substep * (forcing[n] - pulls[n]) for n in (X, Y)
            ]
            filtered = [filtered[n] + weights[0] * present[n] for n in (X, Y)]
            return (eta, present, filtered, averaged), None

        zeros = [jnp.zeros_like(eta)] * 2
        return jax.lax.scan(substep, (eta, transports, zeros, zeros), self.weights)[0][
            2:
        ]

    def free_surface(self, state, predicted):
        """The new surface and velocities, and the transports that moved it."""
        eta = spread(state["eta"], 1, 1)
        h = [self.thickness(at, eta).interior for at in ("fcc", "cfc")]
        depths = [self.thickness(at, eta).interior for at in ("fc", "cf")]
        start = [(h[n] * state["uv"[n]]).sum(0, keepdims=True) for n in (X, Y)]
        slow = [(h[n] * predicted[n]).sum(0, keepdims=True) for n in (X, Y)]
        forcing = [(slow[n] - start[n]) / self.dt for n in (X, Y)]
        filtered, averaged = self.substeps(state["eta"], start, depths, forcing)
        outflow = self.divergence(*(spread(f, 1, 1) for f in averaged))
        new = {"eta": state["eta"] - self.dt * outflow.interior}

        transports = []
        for n, at in enumerate(("fc", "cf")):
            wet = self.wet(at + "c").interior
            drift = filtered[n] / self.thickness(at, spread(new["eta"], 1, 1)).interior
            speed = jnp.where(wet, predicted[n] + (drift - slow[n] / depths[n]), 0)
            new["uv"[n]] = speed
            transport = h[n] * (speed + (averaged[n] / depths[n] - drift))
            transports.append(jnp.where(wet, transport, 0))
        return new, transports

    def advective_flux(self, c, speed, axis):
        at = "ccc"[:axis] + "f" + "ccc"[axis + 1 :]
        a, b, c0, d, e = (
            where(speed > 0, shift(c, axis, n - 1), shift(c, axis, -n))
            for n in range(-2, 3)
        )
        wet = self.wet(at)
        near = shift(wet, axis, -1) & shift(wet, axis, 1)
        far = near & shift(wet, axis, -2) & shift(wet, axis, 2)
        k, second = EVEN, mean(c, axis, -1)
        if axis == Z:
            *rows, skew = (spread(row, 0, 0, 1) for row in self.table)
            pairs = zip(rows[: len(k)], rows[len(k) :], strict=True)
            k = Weights(*(where(speed > 0, *pair) for pair in pairs))
            second = second + skew * delta(c, Z, -1)
        third = c0 + (k.middle_q * (c0 - b) + k.middle_r * (d - c0))
        value = where(far, weno5(k, a, b, c0, d, e), where(near, third, second))
        return self.mask(speed * value, at)

    def __call__(self, state, first):
        predicted, advections = self.predict(state, first)
        new, transports = self.free_surface(state, predicted)
        hu, hv = (spread(f, 1, 1) for f in transports)
        inflow = -self.divergence(hu, hv).interior
        rising = jnp.cumsum(inflow, 0)
        share = (1 - self.level("ccf") / self.depth("cc")).interior
        w = spread(rising - inflow - share * rising[-1:])
        new["w"] = self.mask(w, "ccf").interior

        before, eta = (spread(s["eta"]) for s in (state, new))
        thinning = self.height("ccc") * ((before - eta) / self.depth("cc"))
        speeds = hu, hv, spread(new["w"], 0, 0, 1)
        for name in "TS":
            midway = extrapolate(state[name], state[f"previous {name}"], first)
            c = spread(midway, 3, 3, 3)
            fluxes = [self.advective_flux(c, speeds[n], n) for n in (X, Y, Z)]
            outflow = self.divergence(*fluxes[:2]) + delta(fluxes[Z], Z, 1)
            now = spread(state[name])
            moved = now + (thinning * now - self.dt * outflow) / self.thickness(
                "ccc", eta
            )
            new[name] = self.mask(moved, "ccc").interior
            new[f"previous {name}"] = state[name]

        t, s = (spread(new[name], 0, 0, 1) for name in "TS")
        below = t[0, 0, -1], s[0, 0, -1]
        level = self.level("ccf")
        unstable = buoyancy_difference(self.model.density, (t, s), below, level) < 0
        kappa = self.model.vertical_diffusivity + where(unstable, 10.0, 0.0)
        for name in "TS":
            new[name] = self.diffuse(new[name], kappa, "cc", eta)
        return new | advections
