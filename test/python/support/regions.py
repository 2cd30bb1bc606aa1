"""A small open model with everything in it, for tests of bits and of budgets."""

import numpy as np

import halocline as hc
from halocline import ocean

SIDES = ("west", "east", "south", "north")
SIZE = (13, 11, 4)


def sea(surface=ocean.SplitExplicitSurface, halo=2, **options):
    """On the sphere, with land on each side and in a corner, and two boundaries."""
    rng = np.random.default_rng(5)
    faces = {"x": np.linspace(0, 6.5, 14), "y": np.linspace(30, 35.5, 12)}
    faces["z"] = [-600, -300, -120, -40, 0]
    units = ("degrees_east", "degrees_north", "m")
    grid = hc.Grid(SIZE, halo, topology="bounded", faces=faces, units=units, **options)
    depth = rng.uniform(200, 600, SIZE[:2])
    depth[0, 3] = depth[1, 6] = depth[-2:, 4] = depth[5, 0] = depth[7, -2] = 0
    depth[-2:, -2:] = 0
    domain = ocean.Domain(grid, depth, partial_cells=True)

    def warm(by):
        return lambda x, y, z: by + 10 * np.exp(z / 200) + 0.1 * (x - y + 30)

    T = ocean.Series(
        domain, [warm(5), warm(6), warm(4)], period=3e4, at="ccc", window=2
    )
    tide = ocean.Tide(
        "M2", 0.2, lambda x, y: 10 * y, u_amplitude=0.02, v_amplitude=0.01
    )
    flow = {"u": lambda x, y, z: 0.1 + z / 4e3, "v": -0.03, "eta": 0.01}
    boundaries = [
        ocean.OpenBoundary(
            SIDES[:3], T=T, S=35, passive={"dye": 1}, tides=tide, ramp=2e3, **flow
        ),
        ocean.OpenBoundary("north", T=warm(5), speed=1.0, sponge=3),
    ]
    model = ocean.Model(
        domain,
        600,
        free_surface=surface(),
        advection="monotone" if halo > 1 else "centred",
        mixing=[ocean.HorizontalMixing(500, 100), ocean.VerticalMixing()],
        forcing=[ocean.Wind(0.1), ocean.Heat(50)],
        tracers=["dye", "ink"],
        boundaries=boundaries,
    )
    domain.set(model.T, warm(5))
    domain.set(model.S, 35)
    domain.set(model.tracer("ink"), rng.uniform(1, 2, SIZE))
    return model


def snapshot(model):
    """The fields, and what has crossed the sides."""
    found = {name: field.numpy() for name, field in model.fields.items()}
    return found | {name: x.gains["boundaries"] for name, x in model.budgets().items()}
