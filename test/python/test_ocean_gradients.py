"""The gradients of whole ocean models are finite, and pass a Taylor test."""

import copy

import baroclinic_channel as channel
import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support import globe
from support.ripples import ripples, surface_loss


def find(arguments, path):
    first, *rest = path.split(".")
    found = arguments[first]
    for name in rest:
        found = getattr(found, name)
    return found


def taylor_orders(loss, arguments, sizes, rng):
    """How fast the remainder falls, as a step in all the fields of `sizes` halves."""
    value, gradients = hc.value_and_grad(loss, tuple(sizes))(**arguments)
    assert value == loss(**copy.deepcopy(arguments))
    directions, slope = {}, 0.0
    for path, size in sizes.items():
        assert np.isfinite(gradients[path].array).all(), path
        assert gradients[path].numpy().any(), path
        directions[path] = size * rng.standard_normal(gradients[path].shape)
        slope += np.sum(gradients[path].numpy() * directions[path])

    remainders = []
    for step in 0.5 ** np.arange(4):
        moved = copy.deepcopy(arguments)
        for path, direction in directions.items():
            field = find(moved, path)
            field.set(field.numpy() + step * direction)
        remainders.append(abs(loss(**moved) - value - step * slope))
    return -np.diff(np.log2(remainders))


@hc.stencil
def channel_loss(model, state, steps):
    for n in hc.loop(steps):
        channel.step(model, state, n == 0)
    energy = hc.sum(state.u * state.u) + hc.sum(state.v * state.v)
    return energy + hc.sum(state.eta * state.eta) + 1e-2 * hc.sum(state.T * state.T)


def test_channel_over_a_ridge_with_land(rng):
    model, state = channel.build((24, 12, 5), ridge=1200)
    assert not model.domain.wet_share(state.T).all()
    # Noise takes the state off the kinks of upwinding, where a flow is just 0.
    for field in (state.u, state.v, state.T, state.S):
        model.domain.set(field, field.numpy() + 0.01 * rng.standard_normal(field.shape))
    sizes = {"state.u": 1e-5, "state.v": 1e-5, "state.eta": 1e-6}
    sizes |= {"state.T": 1e-5, "state.S": 1e-6}
    arguments = dict(model=model, state=state, steps=6)
    assert taylor_orders(channel_loss, arguments, sizes, rng) == pytest.approx(2, 0.05)


@hc.stencil
def model_loss(model, steps):
    for _ in hc.loop(steps):
        model.step()
    fields = model.u * 100, model.eta, model.T / 10, model.S / 30, model.passive / 30
    return sum(hc.sum(each * each) for each in fields)


def test_model_with_every_part(rng):
    surface = ocean.ImplicitSurface(tolerance=1e-14)
    model = globe.with_every_part(hc.Grid, free_surface=surface)
    model.advance(2)
    sizes = {"model.u": 1e-6, "model.v": 1e-6, "model.eta": 1e-5, "model.T": 1e-5}
    sizes |= {"model.S": 1e-6, "model.passive": 1e-5}
    arguments = dict(model=model, steps=3)
    assert taylor_orders(model_loss, arguments, sizes, rng) == pytest.approx(2, 0.05)


def test_a_failed_solve_is_an_error_in_both_modes(backend):
    model = ripples(backend.grid)
    gradient, direction = hc.value_and_grad(surface_loss, "model.eta"), model.eta
    modes = (
        lambda *counts: gradient(model, *counts)[0],
        lambda *counts: hc.jvp(
            surface_loss, (model, *counts), {"model.eta": direction}
        )[0],
    )
    start = np.sum(model.eta.numpy() ** 2)
    for derive in modes:
        model.free_surface.limit = 1
        message = r"ripples.py:\d+.* step 3 .* after 1 iterations"
        with pytest.raises(ocean.ConvergenceError, match=message):
            derive(2, 3)
        assert derive(2, 0) == pytest.approx(start)
        model.free_surface.limit = 100
        assert 0 < derive(2, 3) < start
    assert model.steps == 2
