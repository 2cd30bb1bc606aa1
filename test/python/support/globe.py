"""A made-up world ocean, in the layout that tools/validate/global_ocean.py reads."""

import numpy as np

from halocline import ocean

DAY = 86400.0


def inputs(nx, ny, nz):
    """Two continents with sloping shores, a stratified state, and seasons."""
    lon = np.radians((np.arange(nx) + 0.5) * 360 / nx)
    lat = np.radians((np.arange(ny) + 0.5) * 160 / ny - 80)[:, None]
    thickness = np.linspace(1, 13, nz)
    thickness = np.maximum(5200 * thickness / thickness.sum(), 50)
    level = (np.cumsum(thickness) - thickness / 2)[:, None, None]
    shores = np.cos(2 * lon + np.sin(3 * lat)) * (lat > -0.9) + 0.1 * np.sin(5 * lon)
    depth = np.clip(thickness.sum() * 1.5 * (0.55 - shores), 0, thickness.sum())
    season = np.cos(2 * np.pi * (np.arange(12) + 0.5) / 12)[:, None, None]
    warm, wavy = np.cos(lat) ** 2 + 0 * lon, np.sin(lon + 2 * lat)
    return {
        "thickness": thickness,
        "depth": depth,
        "T": (30 * warm - 2.8 + wavy * warm) * np.exp(-level / 700),
        "S": 34.7 + (warm - 0.4 + 0.2 * wavy) * np.exp(-level / 900),
        "tau_x": -0.1 * np.cos(4 * lat) * (1 + 0.3 * season * wavy),
        "tau_y": 0.02 * season * wavy,
        "heat_loss": 60 - 100 * warm + 150 * season * np.sin(lat),
        "evaporation": 2e-8 * (np.cos(5 * lat) + season * wavy - 0.3),
        "surface_T": 31 * warm - 4 - 3 * season * np.sin(lat),
        "surface_S": 34.3 + warm + 0.1 * season,
    }


def _ageing(model, time):
    decay = -1e-7 * model.tracer("dye")
    return {"age": 1 / DAY - decay, "dye": decay}


def with_every_part(grid_of, window=None, land=False, **settings):
    """A small model on the grid that `grid_of(size, halo, ...)` makes."""
    data = inputs(14, 10, 4)
    grid = grid_of(
        (14, 10, 4),
        halo=2,
        topology=("periodic", "bounded", "bounded"),
        faces={
            "x": np.linspace(0, 360, 15),
            "y": np.linspace(-80, 80, 11),
            "z": -np.cumsum([0, *data["thickness"]])[::-1],
        },
        units=("degrees_east", "degrees_north", "m"),
    )
    domain = ocean.Domain(grid, np.where(land, 0, data["depth"].T), partial_cells=True)

    def series(name, factor=1):
        records = factor * data[name].transpose(0, 2, 1)
        return ocean.Series(domain, records, period=24 * DAY, window=window)

    parts = dict(
        momentum_dt=1500,
        mixing=[
            ocean.HorizontalMixing(viscosity=1e6, diffusivity=100),
            ocean.VerticalMixing(no_slip=True),
            ocean.EddyMixing(gm=800, redi=lambda x, y, z: 1000 + z / 10),
            ocean.TKE(),
            ocean.BottomDrag(),
        ],
        forcing=[
            ocean.Wind(lambda x, y: -0.1 * np.cos(np.radians(4 * y)), 0.01),
            ocean.Heat(series("heat_loss", -3), sunlight=50),
            ocean.FreshWater(series("evaporation", -10)),
            ocean.SurfaceRestoring("S", series("surface_S"), 30 * DAY),
            ocean.Restoring("T", 1.0, 1e-9),
        ],
        tracers=ocean.Tracers(["age", "dye"], _ageing),
        freezing=-1.0,
    )
    model = ocean.Model(domain, DAY, **parts | settings)
    domain.set(model.T, data["T"][::-1].T - 2)
    domain.set(model.S, data["S"][::-1].T)
    domain.set(model.passive, np.stack([0 * data["S"], data["S"]])[:, ::-1].T)
    return model
