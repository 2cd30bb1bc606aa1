"""`Grid`: the geometry of a domain, and the allocation of fields on it."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _display, _mpi, _native
from ._errors import ArgumentError, Error
from ._field import Field
from ._memory import allocate
from ._options import (
    BATCH,
    Sides,
    entries,
    in_space,
    is_count,
    parse_at,
    parse_axes,
    parse_boundary,
    parse_dtype,
    parse_halo,
)
from ._placeholders import refuse_placeholder
from ._rules import Fold, Gradient, Periodic, Rule, Value, is_number
from ._split import Split
from ._types import DType

# Every row's first interior point starts a cache line.
_LINE = 64
# Rows or planes that lie a multiple of this apart compete for the same cache sets.
_CRITICAL_STRIDE = 4096


def _per_axis(name: str, given: object, axes: str) -> list[Any]:
    listed = entries(given)
    if listed is None:
        return [given] * len(axes)
    if len(listed) != len(axes):
        raise ArgumentError(
            f"{name} needs one entry for each axis of {axes!r}, but has {len(listed)}"
        )
    return listed


def _parse_faces(axis: str, given: object, size: int) -> NDArray[np.float64]:
    refuse_placeholder(given)
    try:
        faces = np.array(np.ma.filled(np.ma.asarray(given, np.float64), np.nan))
    except (TypeError, ValueError):
        raise ArgumentError(f"the faces along {axis} must be numbers") from None
    if faces.shape != (size + 1,):
        raise ArgumentError(
            f"{size} cells along {axis} have {size + 1} faces, but the array's shape "
            f"is {faces.shape}"
        )
    if not (np.isfinite(faces).all() and (np.diff(faces) > 0).all()):
        raise ArgumentError(
            f"the faces along {axis} must be finite and increasing; give depths as "
            "negative heights, from the bottom up"
        )
    return faces


def _check_device(device: object) -> str:
    if device == "cpu":
        return "cpu"
    match = re.fullmatch(r"(cuda|opencl)(?::([0-9]+))?", str(device))
    if not match:
        raise ArgumentError(
            f"device is 'cpu', 'cuda', 'cuda:N', 'opencl' or 'opencl:N', not {device!r}"
        )
    is_cuda = match[1] == "cuda"
    try:
        count = (
            _native.cuda_device_count() if is_cuda else _native.opencl_device_count()
        )
        exists = int(match[2] or 0) < count
        if exists and not is_cuda:
            # A device that cannot run our kernels refuses to hold memory.
            allocate(match[0], np.dtype(bool), (), (), 0)
    except Error as error:
        raise ArgumentError(f"device={device!r} is not available: {error}") from None
    if not exists:
        name = "CUDA" if is_cuda else "OpenCL"
        raise ArgumentError(
            f"device is {device!r}, but there are {count} {name} devices"
        )
    return match[0]


class Grid:
    """Allocates fields that belong together.

    Args:
        size: The number of cells along x, y and z; one to three entries.
        halo: One width, or for each axis a width or a `(low, high)` pair.
        topology: "periodic" (the default) or "bounded" for each axis.
        extent: Each axis's length from 0. By default, cells have width 1.
        faces: N + 1 increasing positions by axis, in place of its extent.
        dtype: The element type that fields have by default.
        device: "cpu", "cuda", "cuda:N", "opencl" or "opencl:N".
        units: What each axis is measured in: "m" by default, or a name such as
            "degrees_north".
        comm: An mpi4py communicator whose ranks share the grid.
        split: For x and y, a number of ranks or a list of each rank's cells. By
            default, what sends the least halo traffic. A `Split` can leave shares out.
    """

    __module__ = "halocline"

    # The depth of each column in the last ocean.Domain that was laid on the grid.
    _floor: NDArray[np.float64] | None = None

    def __init__(
        self,
        size: Sequence[int] | int,
        halo: Any = 0,
        *,
        topology: Sequence[str] | str | None = None,
        extent: Sequence[float | None] | float | None = None,
        faces: Mapping[str, Any] | None = None,
        dtype: DTypeLike = "float64",
        device: str = "cpu",
        units: Sequence[str] | str = "m",
        comm: Any = None,
        split: Any = None,
    ) -> None:
        _mpi.check_comm(comm)
        with _mpi.together(comm):
            counts: list[Any] = entries(size) or [size]
            if len(counts) > 3 or not all(map(is_count, counts)):
                raise ArgumentError(
                    f"size is one to three integers from 0 up, not {size!r}"
                )
            self._axes = axes = "xyz"[: len(counts)]
            self._size = dict(zip(axes, map(int, counts), strict=True))
            self._halo = dict(zip(axes, parse_halo(halo, axes), strict=True))

            kinds = _per_axis(
                "topology", "periodic" if topology is None else topology, axes
            )
            for kind in kinds:
                if kind not in ("periodic", "bounded"):
                    raise ArgumentError(
                        f"an axis's topology is 'periodic' or 'bounded', not {kind!r}"
                    )
            self._topology = dict(zip(axes, map(str, kinds), strict=True))

            faces = {} if faces is None else faces
            if not isinstance(faces, Mapping) or not set(faces) <= set(axes):
                raise ArgumentError(
                    f"faces maps some of the axes {axes!r} to positions, as in "
                    "{'z': array}"
                )
            self._faces = {
                a: _parse_faces(a, x, self._size[a]) for a, x in faces.items()
            }
            self._extent: dict[str, float] = {}
            for axis, length in zip(
                axes, _per_axis("extent", extent, axes), strict=True
            ):
                if axis in self._faces:
                    length = self._faces[axis][-1] - self._faces[axis][0]
                elif length is None:
                    length = self._size[axis]
                elif not is_number(length) or not 0 < length < math.inf:
                    raise ArgumentError(
                        f"the extent along {axis} is a positive length, not {length!r}"
                    )
                self._extent[axis] = float(length)

            self._units = tuple(_per_axis("units", units, axes))
            if not all(isinstance(name, str) for name in self._units):
                raise ArgumentError(
                    f"units names each axis's unit, and is not {units!r}"
                )

            self._dtype = parse_dtype(dtype)
            self._device = _check_device(device)
        self._comm = comm
        self._partition = _mpi.partition_grid(
            comm, split, self._size, self._halo, self._topology
        )
        # Machines may round the last bits differently.
        own = self.topology, [f"{length:.9g}" for length in self.extent]
        if self._partition and any(other != own for other in comm.allgather(own)):
            raise ArgumentError(
                "all ranks must give a grid the same topology and extent, which are "
                "those of the whole grid"
            )

    @property
    def axes(self) -> str:
        return self._axes

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(self._size.values())

    @property
    def halo(self) -> tuple[tuple[int, int], ...]:
        return tuple(self._halo.values())

    @property
    def topology(self) -> tuple[str, ...]:
        return tuple(self._topology.values())

    @property
    def extent(self) -> tuple[float, ...]:
        return tuple(self._extent.values())

    @property
    def units(self) -> tuple[str, ...]:
        return self._units

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def device(self) -> str:
        return self._device

    def _repr_html_(self) -> str:
        return _display.grid_html(self)

    @property
    def split(self) -> Split | None:
        """For x and y, the cells of each rank's share; None on one rank."""
        if self._partition is None:
            return None
        x, y = (np.diff(edges).tolist() for edges in self._partition.cuts.values())
        return Split(x, y, self._partition.holes)

    @property
    def comm(self) -> Any:
        """The communicator that the grid was given, or None."""
        return self._comm

    def __repr__(self) -> str:
        return (
            f"Grid({self.size}, halo={self.halo}, topology={self.topology}, "
            f"extent={self.extent}, dtype='{self._dtype}', device={self._device!r})"
        )

    def coordinates(self, axis: str, at: str = "c") -> NDArray[np.float64]:
        """The positions of the N centres ("c") or the N + 1 faces ("f") of an axis."""
        if axis not in self._size or at not in ("c", "f"):
            raise ArgumentError(
                f"coordinates takes one of the axes {self._axes!r} and 'c' or 'f', "
                f"not {axis!r} and {at!r}"
            )
        if axis in self._faces:
            faces = self._faces[axis]
            return faces.copy() if at == "f" else (faces[:-1] + faces[1:]) / 2
        size = self._size[axis]
        if at == "f":
            return np.linspace(0, self._extent[axis], size + 1)
        return (np.arange(size) + 0.5) * self._wall_spacing(axis, 0)

    def field(
        self,
        at: str | None = None,
        axes: str | None = None,
        dtype: DTypeLike | None = None,
        boundary: Mapping[str, Any] | None = None,
        *,
        batch: int | None = None,
    ) -> Field:
        """A new field of zeros; by default on all of the grid's axes, at centres.

        `boundary` replaces the default rules of the axes that it names: `Periodic()`,
        or on a bounded axis `Gradient(0)` at centres and `Value(0)` on faces.
        `batch` is a number of members, such as tracers, along the further axis "n".
        That comes last, unless `axes` gives it a place.
        """
        is_batch = batch is not None or (isinstance(axes, str) and BATCH in axes)
        allowed = self._axes + BATCH * is_batch
        axes = self._axes if axes is None else parse_axes(axes, allowed)
        if is_batch:
            if not is_count(batch):
                raise ArgumentError(
                    "batch is the number of members along the axis n, an integer "
                    f"from 0 up, not {batch!r}"
                )
            axes += "" if BATCH in axes else BATCH
        space = in_space(axes)
        at = parse_at("c" * len(space) if at is None else at, axes)
        element = self._dtype if dtype is None else parse_dtype(dtype)
        rules = parse_boundary(boundary, axes)
        points = [
            int(batch or 0) if axis == BATCH else self._points(axis, where, rules)
            for axis, where in zip(axes, at, strict=True)
        ]
        shape = list(map(self._stored, axes, points))
        strides = self._strides(axes, element)
        offset = -self._halo[min(space)][0] * element.itemsize % _LINE if space else 0
        array = allocate(self._device, element, shape, strides, offset)
        field = Field(array, [self._halo[axis] for axis in space], axes=axes, at=at)
        field._grid, field._floor = self, self._floor
        if self._partition and set(axes) & set(self._partition.split):
            field._partition, field._global_shape = self._partition, tuple(points)
        field.boundary = rules
        return field

    def _points(self, axis: str, at: str, rules: Mapping[str, Sides]) -> int:
        high = rules.get(axis, (None, None))[1]
        folded = isinstance(high, Fold) and high.pivot == "U"
        extra = at == "f" and self._topology[axis] == "bounded" and not folded
        return self._size[axis] + extra

    def _stored(self, axis: str, points: int) -> int:
        """How many of `points` this rank stores, with its halos."""
        if self._partition:
            share = self._partition.share(axis, points)
            points = share.stop - share.start
        return points + sum(self._halo.get(axis, ()))

    def _strides(self, axes: str, dtype: DType) -> list[int]:
        """The same at every location, so that kernels share address arithmetic."""
        strides = {}
        stride = dtype.itemsize
        for axis in sorted(in_space(axes)):
            strides[axis] = stride
            stride *= max(self._stored(axis, self._points(axis, "f", {})), 1)
            stride += -stride % _LINE
            if stride % _CRITICAL_STRIDE == 0:
                stride += _LINE
        # Members lie one after another, each as a field without a batch does.
        return [strides.get(axis, stride) for axis in axes]

    def _complete_rules(
        self, field: Field, given: dict[str, Sides]
    ) -> dict[str, Sides]:
        rules = {}
        for axis, at, points in zip(field.axes, field.at, field.shape, strict=True):
            if axis == BATCH:
                continue
            default: Rule = Value(0) if at == "f" else Gradient(0)
            if self._topology[axis] == "periodic":
                default = Periodic()
            rules[axis] = given.get(axis, (default, default))
            if points != (needed := self._points(axis, at, rules)):
                raise ArgumentError(
                    f"these rules need {needed} faces along {axis}, but the field has "
                    f"{points}; give a 'U' fold to grid.field, and keep it"
                )
        return rules

    def _wall_spacing(self, axis: str, side: int) -> float:
        if self._size[axis] == 0:
            return 1.0
        if axis in self._faces:
            return float(np.diff(self._faces[axis])[-side])
        return self._extent[axis] / self._size[axis]
