"""The global ocean at one degree, over NOAA's relief, without its shares of land."""

import sys
from pathlib import Path

import numpy as np

import halocline as hc
from halocline import ocean
from support import globe
from support.backends import assert_same_bits
from support.noaa import NOAA
from support.ranks import WORLD, compile_once, once, rest, shared_folder

sys.path.insert(0, str(Path(__file__).parents[3] / "tools" / "validate"))
import global_ocean  # noqa: E402

SIZE, STEPS = (360, 160, 15), 4


def build(**sharing):
    folder = shared_folder()
    inputs = {n: np.load(folder / f"{n}.npy", "r") for n in global_ocean.INPUTS}
    # The steps and the viscosity are those of four degrees, shrunk with the cells.
    settings = {"dt": globe.DAY / 4, "momentum_dt": 450, "viscosity": 5e5 / 16}
    return global_ocean.build(inputs, **settings, **sharing)


def run_alone():
    """Saves the inputs and one rank's results, and gives the split for all ranks."""
    inputs = globe.inputs(*SIZE)
    faces = {"x": np.linspace(0, 360, 361), "y": np.linspace(-80, 80, 161)}
    units, topology = ("degrees_east", "degrees_north"), ("periodic", "bounded")
    grid = hc.Grid(SIZE[:2], 1, topology=topology, faces=faces, units=units)
    depth = ocean.bathymetry(grid, NOAA / "etopo20.cdf", shallowest=50)
    inputs["depth"] = depth.values.clip(max=inputs["thickness"].sum())
    for name, values in inputs.items():
        np.save(shared_folder() / name, values)
    model = build()
    model.advance(STEPS)
    for name, field in model.fields.items():
        assert np.abs(values := field.numpy()).max() > 0
        np.save(shared_folder() / f"final_{name}", values)
    heat = model.budgets()["heat"]
    return model.domain.balanced_split(WORLD.size), (heat.content, heat.gained)


def test_the_water_has_the_bits_of_one_rank():
    split, heat = once(run_alone)
    assert split.holes
    model = build(comm=WORLD, split=split)
    compile_once(WORLD, ocean._model._take_steps, model, 1)
    model.advance(STEPS)
    budget = model.budgets()["heat"]
    rest(WORLD)
    assert (budget.content, budget.gained) == heat
    for name, field in model.fields.items():
        expected = np.load(shared_folder() / f"final_{name}.npy", "r")
        assert_same_bits(field.interior, np.array(expected[field.share]))
        # Every point of the water is some rank's.
        held = WORLD.allreduce(np.count_nonzero(field.interior))
        assert held == np.count_nonzero(expected)
