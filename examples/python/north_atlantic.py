"""The North Atlantic starts from rest, and its density drives a Gulf Stream.

The step is the baroclinic channel's, on the sphere and over the real sea floor. The
relief (ETOPO) and the mean temperature and salinity (Levitus, 1982) are public data of
NOAA, as Debian's package ferret-datasets installs them, or under $FER_DSETS.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import driver
import numpy as np
import xarray as xr
from baroclinic_channel import Model, State, make_state, step
from scipy import ndimage

import halocline as hc
from halocline import ocean

DATA = Path(os.getenv("FER_DSETS", "/usr/share/ferret-vis"), "data")
WEST, EAST, SOUTH, NORTH = -98.0, 2.0, 9.0, 65.0
DEPTH = 5500.0


def read(path: Path, name: str) -> xr.DataArray:
    """A variable over the basin and a margin, with z, y and x as a grid has them."""
    if not path.exists():
        raise FileNotFoundError(
            f"{path} is missing; install the package ferret-datasets, or give its "
            "folder with --data"
        )
    with xr.open_dataset(path) as file:
        array = file[name]
        array = array.rename(dict(zip(array.dims[::-1], "xyz", strict=False)))
        # The files' longitudes run from 20 to 380.
        array = array.assign_coords(x=array.x - 360)
        return array.sel(
            x=slice(WEST - 2, EAST + 2), y=slice(SOUTH - 2, NORTH + 2)
        ).astype(float)


def sea_floor(grid: hc.Grid, data: Path) -> np.ndarray:
    """The depth of each column. Lakes and the corner of the Pacific become land."""
    relief = read(data / "etopo20.cdf", "ROSE")
    relief = relief.interp(x=grid.coordinates("x"), y=grid.coordinates("y"))
    depth = np.minimum(-relief.values.T, DEPTH)
    seas, _ = ndimage.label(depth > -grid.coordinates("z")[-1])
    return np.where(seas == np.bincount(seas[seas > 0]).argmax(), depth, 0)


def climatology(data: Path, name: str) -> Callable[..., np.ndarray]:
    """Levitus's values by position. The coasts differ, so land is filled first."""
    array = read(data / "levitus_climatology.cdf", name)
    for level in array.values:
        nearest = ndimage.distance_transform_edt(np.isnan(level), return_indices=True)
        level[...] = level[tuple(nearest[1])]

    def values(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        depths = np.minimum(-z.ravel(), array.z.values[-1])
        return array.interp(x=x.ravel(), y=y.ravel(), z=depths).values.T

    return values


def potential_temperature(T: Any, S: Any, p: Any) -> Any:
    """Bryden's (1973) fit, from the temperature in place and the pressure in bars."""
    first = 3.6504e-4 + T * (8.3198e-5 + T * (-5.4065e-7 + T * 4.0274e-9))
    first = first + (S - 35) * (1.7439e-5 - 2.9778e-7 * T)
    second = 8.9309e-7 + T * (-3.1628e-8 + T * 2.1987e-10) - 4.1057e-9 * (S - 35)
    third = -1.6056e-10 + 5.0484e-12 * T
    return T - p * (first + p * (second + p * third))


def build(
    size: tuple[int, int, int],
    device: str = "cpu",
    dtype: str = "float64",
    data: Path = DATA,
    comm: Any = None,
) -> tuple[Model, State]:
    """The model and its first state."""
    x, y, down = (np.linspace(0, 1, max(cells, 0) + 1) for cells in size)
    grid = hc.Grid(
        size,
        halo=3,
        topology="bounded",
        faces={
            "x": WEST + (EAST - WEST) * x,
            "y": SOUTH + (NORTH - SOUTH) * y,
            "z": -DEPTH * (0.08 * down + 0.92 * down**3)[::-1],
        },
        units=("degrees_east", "degrees_north", "m"),
        device=device,
        dtype=dtype,
        comm=comm,
    )
    domain = ocean.Domain(grid, sea_floor(grid, data))
    # The narrowest cells, in the far north, limit the step and the friction.
    degrees = (EAST - WEST) / size[0] * np.cos(np.radians(NORTH))
    dx = np.radians(ocean.EARTH_RADIUS) * min(degrees, (NORTH - SOUTH) / size[1])
    dt = float(min(0.08 * dx, 1800.0))
    surface = ocean.FreeSurface(domain, dt)
    model = Model(domain, surface, dt, ocean.f_sphere(domain), float(0.1 * dx**3))

    state = make_state(domain)
    # A function of position is evaluated on each rank's own share.
    T, S = (climatology(data, name) for name in ("TEMP", "SALT"))
    bars = -grid.coordinates("z") * ocean.REFERENCE_DENSITY * ocean.GRAVITY / 1e5
    domain.set(state.T, lambda *at: potential_temperature(T(*at), S(*at), bars))
    domain.set(state.S, S)
    return model, state


@hc.stencil
def current_speed(out: Any, domain: ocean.Domain, u: Any, v: Any) -> None:
    hc.fill_halo(u, v)
    out[...] = hc.sqrt(2 * ocean.kinetic_energy(domain, u, v))


def main() -> None:
    parser = driver.options(__file__, __doc__, size=(200, 112, 16))
    parser.add_argument("--data", type=Path, default=DATA, help=f"default: {DATA}")
    options = parser.parse_args()
    model, state = build(
        options.size, options.device, options.dtype, options.data, options.comm
    )
    shown = {name: getattr(state, name) for name in ("u", "v", "T", "S", "eta")}
    day = driver.run(options, model, step, state, shown, days=20)

    domain = model.domain
    depth = domain.field("cc", long_name="depth", units="m")
    depth.set(domain.depth())
    speed = domain.field("ccc", long_name="speed at the surface", units="m s-1")
    current_speed(speed, domain, state.u, state.v)
    floor, surface = depth.to_xarray(), driver.surface(speed)
    driver.plot(
        options,
        f"The North Atlantic, on day {day:.1f}",
        (floor.where(floor > 0), {"cmap": "Blues"}),
        (surface.where(floor > 0), {"cmap": "magma", "vmax": 0.4}),
    )


if __name__ == "__main__":
    with driver.plain_errors():
        main()
