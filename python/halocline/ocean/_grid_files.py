"""Reads the grids of other models: NEMO's `domain_cfg`, and MOM6's supergrid."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

import halocline as hc

from .. import _units
from .._optional import require
from . import _sphere, _supergrid
from ._data_sets import open_dataset
from ._sphere import Floats
from ._supergrid import SAME, GridFile

# Where NEMO's points lie on the supergrid. Those of a cell are east and north of it.
_NEMO_POINTS = {"t": (1, 1), "u": (2, 1), "v": (1, 2), "f": (2, 2)}


class _File:
    """A data set whose variables are by y and x, perhaps after a time of one record."""

    def __init__(self, dataset: Any, kind: str) -> None:
        self.dataset, self._kind = dataset, kind

    def __contains__(self, name: str) -> bool:
        return name in self.dataset.variables

    def variable(self, name: str, dimensions: int) -> Any:
        """Unread, and without its time."""
        if name not in self:
            raise hc.ArgumentError(
                f"{self._kind} has the variable {name!r}, but this one has only "
                + ", ".join(map(str, self.dataset.variables))
            )
        found = self.dataset.variables[name]
        if found.ndim < dimensions or any(n != 1 for n in found.shape[:-dimensions]):
            raise hc.ArgumentError(
                f"in {self._kind}, {name!r} has {dimensions} dimensions after any one "
                f"time, but here it has {dict(found.sizes)}"
            )
        return found[(0,) * (found.ndim - dimensions)]

    def map(self, name: str, shape: tuple[int, ...] | None = None) -> Floats:
        """By x and y."""
        values = np.asarray(self.variable(name, 2).values, np.float64).T
        if shape not in (None, values.shape):
            raise hc.ArgumentError(
                f"{name!r} has {values.shape} points along x and y, but the grid needs "
                f"{shape}"
            )
        return values

    def setting(self, *names: str) -> Any:
        """The first that the file has, as an attribute or as a variable; or None."""
        for name in names:
            if name in self.dataset.attrs:
                return self.dataset.attrs[name]
            if name in self:
                return self.dataset.variables[name].values.flat[0]
        return None


@contextlib.contextmanager
def _opened(source: Any, kind: str) -> Iterator[_File]:
    if isinstance(source, require("xarray").Dataset):
        yield _File(source, kind)
    elif isinstance(source, str | os.PathLike):
        with open_dataset(source) as dataset:
            yield _File(dataset, kind)
    else:
        raise hc.ArgumentError(
            f"{kind} is given as a file's name or a Dataset, not as a "
            + type(source).__name__
        )


def _repeats(copy: Floats, own: Floats, beside: Floats) -> bool:
    """Whether most points of one line are those of another, and not of the next."""
    return bool(
        np.median(_sphere.size(copy - own) < SAME * _sphere.size(beside - own)) == 1
    )


def _nemo_layout(
    file: _File, centres: Floats
) -> tuple[tuple[slice, slice], bool, bool]:
    """The cells that are no copies, whether x is periodic, and whether y is folded.

    Before version 4.2, the files hold a halo of one cell. The positions tell of that,
    since tools keep the old settings when they cut it off.
    """
    kind = file.setting("jperio")
    if file.setting("Jperio") or kind in (2, 7):
        raise hc.ArgumentError(
            "this NEMO grid is periodic along y, which no domain on the sphere can be"
        )
    has_columns = _repeats(centres[0], centres[-2], centres[-1])
    is_periodic = has_columns or bool(file.setting("Iperio")) or kind in (1, 4, 6)
    inner = centres[1:-1] if has_columns else centres
    # An F pivot takes column i to Nx - 1 - i, and a T pivot to Nx - i, a row lower.
    image = inner[::-1, -1]
    has_row = _repeats(image, inner[:, -2], inner[:, -3]) or _repeats(
        np.roll(image, 1, 0), inner[:, -3], inner[:, -2]
    )
    is_folded = has_row or bool(file.setting("NFold")) or kind in (3, 4, 5, 6)
    columns = slice(1, -1) if has_columns else slice(None)
    return (columns, slice(-1 if has_row else None)), is_periodic, is_folded


def _interleaved(
    file: _File, stem: str, shape: Any, own: Any, is_periodic: bool
) -> Floats:
    """NEMO's four arrays as one supergrid. Its first row, and wall, repeat the next."""
    size = np.empty(shape, bool)[own].shape
    values = np.empty((2 * size[0] + 1, 2 * size[1] + 1))
    for letter, (i, j) in _NEMO_POINTS.items():
        values[i::2, j::2] = file.map(stem + letter, shape)[own]
    values[0], values[:, 0] = values[-1 if is_periodic else 2], values[:, 2]
    values[0, 0] = values[0, 2]
    return values


def _place_first_edges(longitude: Floats, latitude: Floats, is_periodic: bool) -> None:
    """NEMO has no points on its western and southern walls, so they are mirrored in."""
    views = [(longitude, latitude)] * (not is_periodic) + [(longitude.T, latitude.T)]
    for x, y in views:
        mirror, point = (_sphere.vectors(x[n], y[n]) for n in (1, 2))
        image = 2 * _sphere.dot(mirror, point)[:, None] * mirror - point
        x[0], y[0] = _sphere.degrees(image)
        x[0] = _sphere.near(x[0], x[1])


def _nemo_depth(file: _File, shape: Any) -> Floats | None:
    """The sum of the thicknesses of each column's wet cells."""
    if "bottom_level" not in file:
        return None
    levels = np.nan_to_num(file.map("bottom_level", shape))
    if "top_level" in file:
        tops = file.map("top_level", shape)
        if cavities := np.count_nonzero((tops > 1) & (levels > 0)):
            raise hc.ArgumentError(
                f"{cavities} columns of this NEMO grid lie under ice shelves, but a "
                "domain's water reaches the surface; set their bottom_level to 0, or "
                "drop that variable to read the metrics alone"
            )
        levels = levels * (tops > 0)
    # Whole cells on flat levels need no thickness of their own.
    is_flat = "e3t_0" not in file and file.setting("VertCoord") == "zco"
    thickness = file.variable("e3t_1d", 1) if is_flat else file.variable("e3t_0", 3)
    depth = np.zeros(shape)
    for level in range(min(int(levels.max()), len(thickness))):
        depth += np.where(level < levels, thickness[level].values.T, 0)
    return depth


def _nemo_levels(file: _File) -> Floats | None:
    follows_floor = file.setting("ln_sco") or file.setting("VertCoord") == "sco"
    if "e3t_1d" not in file or follows_floor:
        return None
    thickness = file.variable("e3t_1d", 1).values.astype(np.float64)
    return np.asarray(0 - np.cumsum([0, *thickness])[::-1])


def read_nemo(source: Any) -> GridFile:
    """The grid in NEMO's `domain_cfg.nc`, given as a file's name or a Dataset.

    Positions come from `glam` and `gphi`, and lengths from `e1` and `e2`, at the points
    t, u, v and f. Any `depth` comes from `bottom_level` and `e3t_0`, and `z` from
    `e3t_1d`. Rows and columns that are copies of others are left out. As in NEMO, the
    outermost cells of a closed side are land.
    """
    with _opened(source, "a NEMO domain_cfg") as file:
        centres = file.map("glamt")
        shape = centres.shape
        if min(shape) < 3:
            raise hc.ArgumentError(f"a NEMO grid has 3 x 3 cells or more, not {shape}")
        centres = _sphere.vectors(centres, file.map("gphit", shape))
        own, is_periodic, is_folded = _nemo_layout(file, centres)
        longitude, latitude, dx, dy = (
            _interleaved(file, stem, shape, own, is_periodic)
            for stem in ("glam", "gphi", "e1", "e2")
        )
        _supergrid.check_degrees(longitude, latitude, "the points glam and gphi")
        _place_first_edges(longitude, latitude, is_periodic)
        if (depth := _nemo_depth(file, shape)) is not None:
            depth = depth[own]
            depth[:, [0] if is_folded else [0, -1]] = 0
            depth[[] if is_periodic else [0, -1]] = 0
        metrics = {"x": dx, "y": dy, "area": dx * dy}
        topology = "periodic" if is_periodic else "bounded", "bounded"
        return GridFile(
            longitude, latitude, metrics, topology, depth, _nemo_levels(file)
        )


def read_mom6(source: Any, topography: Any = None) -> GridFile:
    """The grid in MOM6's supergrid `ocean_hgrid.nc`, as a file's name or a Dataset.

    That has two cells along x and y for each of the model's. Positions come from `x`
    and `y`, and the sums of `dx`, `dy` and `area` give the metrics. The `depth` is that
    variable of `topography`, which is MOM6's `ocean_topog.nc`.
    """
    with _opened(source, "a MOM6 supergrid") as file:
        longitude = file.map("x")
        columns, rows = (points - 1 for points in longitude.shape)
        if columns % 2 or rows % 2 or not columns * rows:
            raise hc.ArgumentError(
                "a supergrid has two cells for each of the model's, so an odd number "
                f"of points along x and y, but this one has {longitude.shape}"
            )
        units = _units.spelling(file.variable("x", 2).attrs.get("units"))
        if units and not units.lower().startswith("deg"):
            raise hc.ArgumentError(
                f"this supergrid's x is in {units}, but corners are in degrees; for a "
                "plane, use a grid in metres"
            )
        latitude = file.map("y", longitude.shape)
        _supergrid.check_degrees(longitude, latitude, "the points x and y")
        points = _sphere.vectors(longitude, latitude)
        metrics = _supergrid.add_halves(
            file.map("dx", (columns, rows + 1)),
            file.map("dy", (columns + 1, rows)),
            file.map("area", (columns, rows)),
            points,
        )
    depth = None
    if topography is not None:
        with _opened(topography, "a MOM6 topography") as file:
            depth = np.nan_to_num(file.map("depth", (columns // 2, rows // 2))).clip(0)
    topology = "periodic" if _supergrid.closes(points) else "bounded", "bounded"
    return GridFile(longitude, latitude, metrics, topology, depth)
