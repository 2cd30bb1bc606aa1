"""The numerics of ocean models, as ordinary functions for stencils, and their I/O."""

from ._advection import advective_flux, flux_divergence
from ._bathymetry import bathymetry, close_lakes
from ._blow_up import BlowUpError
from ._boundaries import OpenBoundary
from ._budgets import Budget
from ._checkpoint import CheckpointError, Clock, load_checkpoint, save_checkpoint
from ._closures import TKE, HorizontalMixing, Smagorinsky
from ._columns import (
    convective_diffusivity,
    diffuse_vertically,
    hydrostatic_pressure,
    pressure_force,
    stratification,
    vertical_velocity,
)
from ._constants import (
    EARTH_RADIUS,
    EARTH_ROTATION,
    GRAVITY,
    HEAT_CAPACITY,
    REFERENCE_DENSITY,
)
from ._diagnostics import (
    barotropic_streamfunction,
    heat_transport,
    mixed_layer_depth,
    overturning,
    transport,
)
from ._domain import Domain
from ._dynamics import Advection, BottomDrag, Rotation, VerticalMixing
from ._eddies import EddyMixing, EddyTensor, eddy_flux, eddy_tensor
from ._fits import JackettMcDougallDensity, TEOS10Density, freezing_point
from ._flather import Opening, flather
from ._floor import PartialCells
from ._forcing import (
    BulkWind,
    FreshWater,
    Heat,
    Restoring,
    SurfaceRestoring,
    Wind,
    absorbed_sunlight,
    bulk_stress,
    restoring,
)
from ._forcing_data import Forcing
from ._free_surface import FreeSurface
from ._grid_files import read_mom6, read_nemo
from ._lateral import (
    diffusive_flux,
    horizontal_diffusion,
    horizontal_friction,
    smagorinsky_viscosity,
    strain,
)
from ._members import as_field
from ._model import Model
from ._momentum import (
    beta_plane,
    bottom_drag,
    coriolis,
    f_plane,
    f_sphere,
    kinetic_energy,
    momentum_advection,
    wind_stress,
)
from ._operators import (
    biharmonic,
    divergence,
    gradient,
    integral,
    laplacian,
    vector_biharmonic,
    vector_laplacian,
    vorticity,
)
from ._output import Output
from ._parts import Part, Terms, in_top_cell, moved
from ._radiation import internal_wave_speed, radiate, radiate_shear
from ._regrid import regrid
from ._run import run
from ._seawater import (
    LinearDensity,
    WrightDensity,
    buoyancy,
    buoyancy_derivatives,
    buoyancy_difference,
    density_derivatives,
    potential_temperature,
)
from ._sections import Section
from ._series import Series
from ._sides import OpenSides, sponge
from ._stepping import adams_bashforth, cfl, runge_kutta
from ._supergrid import GridFile
from ._surfaces import (
    ConvergenceError,
    ImplicitSurface,
    SplitExplicitSurface,
    implicit_rise,
)
from ._tides import Tide
from ._tracers import Tracers
from ._tripolar import tripolar
from ._turbulence import advance_turbulence, turbulent_mixing, vertical_shear
from ._vectors import along_grid, east_and_north

__all__ = [
    "Advection",
    "BlowUpError",
    "BottomDrag",
    "Budget",
    "BulkWind",
    "CheckpointError",
    "Clock",
    "ConvergenceError",
    "Domain",
    "EARTH_RADIUS",
    "EARTH_ROTATION",
    "EddyMixing",
    "EddyTensor",
    "Forcing",
    "FreeSurface",
    "FreshWater",
    "GRAVITY",
    "GridFile",
    "HEAT_CAPACITY",
    "Heat",
    "HorizontalMixing",
    "ImplicitSurface",
    "JackettMcDougallDensity",
    "LinearDensity",
    "Model",
    "OpenBoundary",
    "OpenSides",
    "Opening",
    "Output",
    "Part",
    "PartialCells",
    "REFERENCE_DENSITY",
    "Restoring",
    "Rotation",
    "Section",
    "Series",
    "Smagorinsky",
    "SplitExplicitSurface",
    "SurfaceRestoring",
    "TEOS10Density",
    "TKE",
    "Terms",
    "Tide",
    "Tracers",
    "VerticalMixing",
    "Wind",
    "WrightDensity",
    "absorbed_sunlight",
    "adams_bashforth",
    "advance_turbulence",
    "advective_flux",
    "along_grid",
    "as_field",
    "barotropic_streamfunction",
    "bathymetry",
    "beta_plane",
    "biharmonic",
    "bottom_drag",
    "bulk_stress",
    "buoyancy",
    "buoyancy_derivatives",
    "buoyancy_difference",
    "cfl",
    "close_lakes",
    "convective_diffusivity",
    "coriolis",
    "density_derivatives",
    "diffuse_vertically",
    "diffusive_flux",
    "divergence",
    "east_and_north",
    "eddy_flux",
    "eddy_tensor",
    "f_plane",
    "f_sphere",
    "flather",
    "flux_divergence",
    "freezing_point",
    "gradient",
    "heat_transport",
    "horizontal_diffusion",
    "horizontal_friction",
    "hydrostatic_pressure",
    "implicit_rise",
    "in_top_cell",
    "integral",
    "internal_wave_speed",
    "kinetic_energy",
    "laplacian",
    "load_checkpoint",
    "mixed_layer_depth",
    "momentum_advection",
    "moved",
    "overturning",
    "potential_temperature",
    "pressure_force",
    "radiate",
    "radiate_shear",
    "read_mom6",
    "read_nemo",
    "regrid",
    "restoring",
    "run",
    "runge_kutta",
    "save_checkpoint",
    "smagorinsky_viscosity",
    "sponge",
    "strain",
    "stratification",
    "transport",
    "tripolar",
    "turbulent_mixing",
    "vector_biharmonic",
    "vector_laplacian",
    "vertical_shear",
    "vertical_velocity",
    "vorticity",
    "wind_stress",
]
