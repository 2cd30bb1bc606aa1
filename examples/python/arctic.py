"""A year of the global ocean on a tripolar grid, from NOAA's files, and its Arctic."""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import halocline as hc
from halocline import ocean

DATA, DAY = Path(os.getenv("FER_DSETS", "/usr/share/ferret-vis"), "data"), 86400.0


def build(size: tuple[int, int, int] = (120, 72, 15), **options: object) -> ocean.Model:
    """`options` go to `hc.Grid`."""
    s = np.linspace(1, 0, size[2] + 1)
    faces, topology = {"z": -600 * s - 4600 * s**2.5}, ("periodic", *["bounded"] * 2)
    grid = hc.Grid(size, halo=2, topology=topology, faces=faces, **options)
    corners = ocean.tripolar(grid, south=-78)
    depth = ocean.bathymetry(grid, DATA / "etopo20.cdf", corners=corners)
    domain = ocean.Domain(grid, depth, corners=corners, partial_cells=True)

    T = ocean.regrid(domain, DATA / "levitus_climatology.cdf", "TEMP")
    S = ocean.regrid(domain, DATA / "levitus_climatology.cdf", "SALT")
    surface_T = ocean.Series(domain, DATA / "ocean_atlas_subset.nc", at="cc")
    winds = DATA / "monthly_navy_winds.cdf"
    east, north = (ocean.Series(domain, winds, name) for name in ("UWND", "VWND"))
    speed = ocean.Series(domain, DATA / "coads_climatology.cdf", "WSPD")

    def viscosity(longitude: float, latitude: float, z: float) -> float:
        """The cells shrink towards the poles, and so must this."""
        return 1e9 / size[0] ** 2 * (1 + 4 * np.cos(np.radians(latitude)) ** 2)

    model = ocean.Model(
        domain,
        DAY / 2,
        momentum_dt=1200,
        density=ocean.JackettMcDougallDensity(),
        advection="monotone",
        mixing=[
            ocean.HorizontalMixing(viscosity, no_slip=True),
            ocean.VerticalMixing(viscosity=1e-3, diffusivity=3e-5),
            ocean.EddyMixing(gm=1000),
        ],
        forcing=[
            ocean.BulkWind(east, north, speed),
            ocean.SurfaceRestoring("T", surface_T, 30 * DAY),
            ocean.SurfaceRestoring("S", S, 90 * DAY),
        ],
        start="1985-01-01",
    )
    domain.set(model.T, ocean.potential_temperature(T, S, pressure=-1e4 * T.z))
    domain.set(model.S, S)
    return model


def from_above(array: object) -> tuple[np.ndarray, np.ndarray]:
    """Where a DataArray's points lie on a map with the North Pole in its middle."""
    longitude, latitude = (c.values for c in array.coords.values() if c.ndim == 2)
    angle = np.radians(longitude)
    return (90 - latitude) * np.sin(angle), (latitude - 90) * np.cos(angle)


def draw(model: ocean.Model, path: str) -> None:
    domain = model.domain
    is_wet = ~domain.land(model.eta).T
    # The corners of a periodic axis leave out the last column, which is the first.
    x, y = (np.c_[c, c[:, :1]] for c in from_above(domain.field("ff").to_xarray()))
    figure, panels = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
    salinity, height = model.S.to_xarray().isel(z=-1), model.eta.to_xarray()
    shown = [
        (salinity, "Surface salinity, the grid and its fold", "viridis", (29, 36)),
        (height, "Sea surface height [m], and the top level's flow", "RdBu_r", (-1, 1)),
    ]
    for panel, (array, title, colours, (low, high)) in zip(panels, shown, strict=True):
        cells = panel.pcolormesh(
            x, y, array.where(is_wet), cmap=colours, clim=(low, high)
        )
        figure.colorbar(cells, extend="both")
        panel.set(title=title, xlim=(-40, 40), ylim=(-40, 40), xticks=[], yticks=[])
        panel.set(aspect="equal", facecolor="0.85")
    for lines in (x[::2].T, y[::2].T), (x[:, ::2], y[:, ::2]):
        panels[0].plot(*lines, color="k", linewidth=0.15)
    panels[0].plot(x[-1], y[-1], color="r", linewidth=1)

    flow = ocean.east_and_north(domain, model.u, model.v)
    east, north = (each.to_xarray().isel(z=-1).where(is_wet) for each in flow)
    arrows = ((east + 1j * north) * np.exp(1j * np.radians(east.longitude))).values
    places = (each[::2, ::2] for each in (*from_above(east), arrows.real, arrows.imag))
    panels[1].quiver(*places, scale=1.2, width=0.002)
    figure.savefig(path, dpi=90)


def main(model, steps, picture):
    """Writes monthly means beside the picture."""
    means = model.output(picture.with_suffix(".nc"), interval="month", mean=True)
    model.run(steps, output=means)
    draw(model, picture)


if __name__ == "__main__":
    main(build(), 2 * 365, Path(sys.argv[1] if sys.argv[1:] else "arctic.png"))
