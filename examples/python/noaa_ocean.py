"""A global ocean from NOAA's relief, hydrography and winds, run to a picture."""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import halocline as hc
from halocline import ocean

DATA, DAY = Path(os.getenv("FER_DSETS", "/usr/share/ferret-vis"), "data"), 86400.0
PICTURE = Path(sys.argv[1] if sys.argv[1:] else "global_ocean.png")
s = np.linspace(1, 0, 16)
faces = {"x": np.linspace(24, 384, 91), "y": np.linspace(-80, 80, 41)}
faces["z"] = -600 * s - 4600 * s**2.5
units, topology = ("degrees_east", "degrees_north", "m"), ("periodic", *["bounded"] * 2)
grid = hc.Grid((90, 40, 15), halo=2, topology=topology, faces=faces, units=units)
depth = ocean.bathymetry(grid, DATA / "etopo20.cdf")
domain = ocean.Domain(grid, depth, partial_cells=True)

T = ocean.regrid(domain, DATA / "levitus_climatology.cdf", "TEMP")
S = ocean.regrid(domain, DATA / "levitus_climatology.cdf", "SALT")
surface_T = ocean.Series(domain, DATA / "ocean_atlas_subset.nc", at="cc")
u, v = (ocean.Series(domain, DATA / "monthly_navy_winds.cdf", c + "WND") for c in "UV")
mixing = [
    ocean.HorizontalMixing(viscosity=5e5, no_slip=True),
    ocean.VerticalMixing(viscosity=1e-3, diffusivity=3e-5),
    ocean.EddyMixing(gm=1000),
]
forcing = [
    ocean.BulkWind(u, v, ocean.Series(domain, DATA / "coads_climatology.cdf", "WSPD")),
    ocean.SurfaceRestoring("T", surface_T, 30 * DAY),
    ocean.SurfaceRestoring("S", S, 90 * DAY),
]
parts = {"advection": "monotone", "mixing": mixing, "forcing": forcing}
parts["density"] = ocean.JackettMcDougallDensity()
model = ocean.Model(domain, DAY, momentum_dt=1800, start="1985-01-01", **parts)
domain.set(model.T, ocean.potential_temperature(T, S, pressure=-1e4 * T.z))
domain.set(model.S, S)
model.run(2 * 365, output=PICTURE.with_suffix(".nc"), output_every=73)
overturning = 0
for _ in range(12):
    model.advance(30)
    overturning += ocean.overturning(domain, model.v, model.eta) / 12e6

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.6), width_ratios=(5, 3))
model.T.to_xarray()[-1].where(depth > 0).plot(ax=left, cmap="RdYlBu_r", center=False)
psi = ocean.barotropic_streamfunction(domain, model.u, model.eta) / 1e6
lines = {"colors": "k", "linewidths": 0.5, "linestyles": "solid"}
psi.plot.contour(ax=left, levels=np.arange(-250, 0, 10), **lines)
left.set(title="Surface temperature, and the flow in steps of 10 Sv", facecolor="0.85")
left.set(xlabel="degrees east", ylabel="degrees north")
overturning.attrs = {"long_name": "clockwise flow", "units": "Sv"}
overturning.plot.contourf(ax=right, levels=np.arange(-30, 31, 4))
right.set(title="Overturning in year 3", xlabel="degrees north", ylabel="height [m]")
figure.tight_layout()
figure.savefig(PICTURE, dpi=90)
