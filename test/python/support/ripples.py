"""A small ocean whose surface needs a solve, for the tests of solves that fail."""

import numpy as np

import halocline as hc
from halocline import ocean


def ripples(make_grid=hc.Grid):
    """The model after two steps."""
    topology = ("periodic", "periodic", "bounded")
    grid = make_grid((16, 1, 2), 1, topology=topology, extent=(16e4, 1e4, 90))
    model = ocean.Model(ocean.Domain(grid), 600.0, density=ocean.LinearDensity())
    model.eta.set(np.random.default_rng(1).uniform(-0.01, 0.01, model.eta.shape))
    model.advance(2)
    return model


@hc.stencil
def surface_loss(model, runs, steps):
    for _ in hc.loop(runs):
        for _ in hc.loop(steps):
            model.step()
    return hc.sum(model.eta * model.eta)


@hc.stencil
def scaled_loss(model, scale):
    model.eta[...] *= scale
    hc.fill_halo(model.eta)
    return surface_loss(model, 1, 3)
