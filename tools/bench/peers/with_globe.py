"""A day of the global ocean, and the step of the channel that is its yardstick."""

import os
import sys
from pathlib import Path

import numpy as np
from cases import MEDIUM, example

from . import Program

# The days in one call.
DAYS = 5


def read_inputs():
    """MITgcm's, if they are at hand, and otherwise a made-up world of that size."""
    if folder := os.environ.get("HALOCLINE_REFERENCE_DIR"):
        return dict(np.load(Path(folder) / "reference" / "global_ocean_inputs.npz"))
    from support import globe

    return globe.inputs(*MEDIUM["model"])


def build(degrees, dtype):
    sys.path.insert(0, str(Path(__file__).parents[2] / "validate"))
    import global_ocean
    from scipy import ndimage

    finer, inputs = 4 // degrees, read_inputs()
    for name, array in inputs.items():
        if array.ndim > 1:
            zoom = (1,) * (array.ndim - 2) + (finer, finer)
            inputs[name] = ndimage.zoom(
                array, zoom, order=0, grid_mode=True, mode="wrap"
            )
    # The steps and the viscosity shrink with the cells.
    settings = {"dt": 86400 / finer, "momentum_dt": 1800 / finer}
    return global_ocean.build(inputs, viscosity=5e5 / finer**2, dtype=dtype, **settings)


def day(case, variant):
    if "channel" in variant.split():
        channel = example()
        model, state = channel.build(MEDIUM["model"], ridge=400.0)
        channel.step(model, state, True)

        def steps():
            for _ in range(DAYS):
                channel.step(model, state, False)

        return Program(steps, list)

    model = build(case.degrees, case.dtype)
    return Program(lambda: model.advance(DAYS * 4 // case.degrees), list)
