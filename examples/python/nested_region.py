"""Drake Passage at half a degree, nested in the output of noaa_ocean.py.

python noaa_ocean.py global_ocean.png
python nested_region.py global_ocean.nc nested_region.png
"""

import os
import sys
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import halocline as hc
from halocline import ocean

DATA, DAY = Path(os.getenv("FER_DSETS", "/usr/share/ferret-vis"), "data"), 86400.0
WEST, EAST, SOUTH, NORTH = 272, 320, -72, -48
START = "1986-01-01"


def build(parent, degrees):
    """The region, which starts from the parent's state and has the parent's winds."""
    nx, ny = round((EAST - WEST) / degrees), round((NORTH - SOUTH) / degrees)
    x, y = np.linspace(WEST, EAST, nx + 1), np.linspace(SOUTH, NORTH, ny + 1)
    grid = hc.Grid(
        (nx, ny, parent.sizes["z"]),
        halo=2,
        topology="bounded",
        faces={"x": x, "y": y, "z": parent.z_face.values},
        units=("degrees_east", "degrees_north", "m"),
    )
    depth = ocean.bathymetry(grid, DATA / "etopo20.cdf")
    domain = ocean.Domain(grid, depth, partial_cells=True)
    winds = DATA / "monthly_navy_winds.cdf"
    u, v = (ocean.Series(domain, winds, name) for name in ("UWND", "VWND"))
    speed = ocean.Series(domain, DATA / "coads_climatology.cdf", "WSPD")
    sides, cells = ["west", "east", "south", "north"], round(3 / degrees)
    viscosity = 2e3 * degrees * (1 + 4 * ocean.sponge(domain, sides, cells))
    model = ocean.Model(
        domain,
        min(2400 * degrees, 1800),
        start=START,
        density=ocean.JackettMcDougallDensity(),
        advection="monotone",
        free_surface=ocean.SplitExplicitSurface(),
        mixing=[
            ocean.HorizontalMixing(viscosity=viscosity[..., None]),
            ocean.VerticalMixing(viscosity=1e-3, diffusivity=3e-5),
            ocean.BottomDrag(),
        ],
        forcing=ocean.BulkWind(u, v, speed),
        # The parent's coarse coasts cover some of the region's water.
        boundaries=ocean.OpenBoundary(sides, parent, sponge=cells, fill=True),
    )
    first = parent.sel(time=START).fillna({"u": 0, "v": 0})
    for name in ("eta", "u", "v", "T", "S"):
        field = model.fields[name]
        domain.set(field, ocean.regrid(domain, first, name, at=field.at))
    return model


def draw(axes, state, title):
    """The speed of the top level, with contours of the surface."""
    top = state.isel(z=-1).fillna(0).interp(x_face=state.x, y_face=state.y)
    speed = np.hypot(top.u, top.v).where(state.eta.notnull())
    shades = axes.pcolormesh(speed.x, speed.y, speed, vmin=0, vmax=0.4, cmap="YlGnBu_r")
    lines = {"colors": "w", "linewidths": 0.6, "linestyles": "solid"}
    axes.contour(speed.x, speed.y, state.eta, np.arange(-3, 3, 0.1), **lines)
    axes.set(xlim=(WEST, EAST), ylim=(SOUTH, NORTH), facecolor="0.85", title=title)
    axes.set(xlabel="degrees east", ylabel="degrees north")
    return shades


def main(parent="global_ocean.nc", picture="nested_region.png", degrees=0.5, days=73):
    """Writes the region's output beside its picture, and gives the model."""
    parent, output = xr.load_dataset(parent), Path(picture).with_suffix(".nc")
    model = build(parent, degrees)
    steps = round(days * DAY / model.dt)
    model.run(steps, output=output, output_every=steps)

    inner = xr.load_dataset(output).isel(time=-1)
    outer = parent.sel(time=inner.time, method="nearest")
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw(left, outer, "The global ocean")
    shades = draw(right, inner, f"The nested region after {days} days")
    figure.colorbar(shades, label="surface speed [m/s]")
    figure.savefig(picture, dpi=90)
    drake = ocean.Section(model.domain, x=292, y=(-70, -54))
    flow = ocean.transport(model.domain, drake, model.u, model.v, model.eta)
    print(f"{flow / 1e6:.0f} Sv pass through Drake Passage")
    return model, flow


if __name__ == "__main__":
    main(*sys.argv[1:])
