"""`Field`: an array together with its axes, halos, locations and rules."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _display, _export, _mpi, _native, _rules, _sources, _xarray
from ._errors import ArgumentError, CompileError
from ._interop import as_array, bare_axes, remedy_for
from ._memory import DeviceArray, copy, device_of, to_host
from ._options import (
    BATCH,
    Sides,
    in_space,
    parse_at,
    parse_axes,
    parse_boundary,
    parse_halo,
)
from ._protocols import GridLike
from ._trace import graph, values
from ._types import DType, Form

# The extension gives a bare array of n dimensions the number n.
_form_numbers = {
    Form("xyz"[:n], "-" * n, ((0, 0),) * n, (("none", "none"),) * n): n
    for n in range(4)
}
_unused_numbers = itertools.count(len(_form_numbers))


@functools.cache
def axes_number(axes: str) -> int:
    """The axes as the extension takes them: a decimal digit for each."""
    return int("0" + "".join(str("xyzn".index(axis) + 1) for axis in axes))


class Field(values.Value):
    """Wraps an array, halos included, without copying it.

    Args:
        array: Anything with the buffer protocol, DLPack or
            `__cuda_array_interface__`.
        halo: One width, or for each axis a width or a `(low, high)` pair.
        axes: Which of "xyz" the array's dimensions are, such as "zyx" or "xy".
            "n" is a batch, as in "nzyx". It has no halo, location or rule, so `halo`
            and `at` may leave it out.
        at: For each axis, "c" for centres, "f" for faces or "-" for neither.
        boundary: The rules that `fill_halo` applies, such as
            `{"x": hc.Periodic(), "z": (hc.Value(0), None)}`.
    """

    __module__ = "halocline"

    def __init__(
        self,
        array: Any,
        halo: Any = 0,
        *,
        axes: str | None = None,
        at: str | None = None,
        boundary: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(array, values.Value):
            raise ArgumentError(
                "hc.Field wraps an array, such as another field's .array or "
                ".interior, and is made outside a stencil"
            )
        memory = as_array(array)
        if memory is None:
            raise ArgumentError(
                f"hc.Field wraps an array in place, and a {type(array).__name__} is "
                f"not one; {remedy_for(array)}"
            )
        self._memory = memory
        self._axes = bare_axes(memory) if axes is None else parse_axes(axes)
        if len(self._axes) != memory.ndim:
            raise ArgumentError(
                f"axes is {axes!r}, but the array has {memory.ndim} dimensions"
            )
        self._at = "-" * memory.ndim if at is None else parse_at(at, self._axes)
        self._halo = parse_halo(halo, self._axes)
        for axis, size, pair in zip(self._axes, memory.shape, self._halo, strict=True):
            if size < sum(pair):
                raise ArgumentError(
                    f"the array has {size} points along {axis}, fewer than its halos "
                    f"of {pair[0]} and {pair[1]}; it must include them"
                )
        self._source = array if isinstance(memory, DeviceArray) else memory
        # The Grid, whose module builds on this one.
        self._grid: Any = None
        self._partition: _mpi.Partition | None = None
        # The interior points over all ranks, where they share the field.
        self._global_shape: tuple[int, ...] = ()
        self._attrs: dict[str, Any] = {}
        # The depth of each column, if the field belongs to an ocean.Domain.
        self._floor: NDArray[np.float64] | None = None
        # Where its points lie, if that domain is curvilinear.
        self._mesh: Any = None
        self.boundary = boundary

    @property
    def array(self) -> Any:
        """The whole array, halos included: a NumPy array if it is on the host."""
        return self._source

    @property
    def interior(self) -> Any:
        """A view of the array without its halos: on many ranks, this one's share."""
        spans = zip(self._halo, self._memory.shape, strict=True)
        key: Any = *(slice(low, n - high) for (low, high), n in spans), ...
        return self._memory[key]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of interior points along each of `axes`, over all ranks."""
        spans = zip(self._halo, self._memory.shape, strict=True)
        return self._global_shape or tuple(size - sum(pair) for pair, size in spans)

    @property
    def share(self) -> tuple[slice, ...]:
        """Where `interior` lies in the whole field: all of it, on one rank."""
        if self._partition is None:
            return tuple(slice(0, points) for points in self.shape)
        return tuple(map(self._partition.share, self._axes, self.shape))

    @property
    def _batch(self) -> int | None:
        return self.shape[self._axes.index(BATCH)] if BATCH in self._axes else None

    def _member(self, index: int) -> Field:
        """A view of one member of a batch that comes last, with the same rules."""
        axes, at, halo = self._axes[:-1], self._at[:-1], self._halo[:-1]
        field = Field(self._memory[..., index], halo, axes=axes, at=at)
        field._grid, field._floor, field._mesh = self._grid, self._floor, self._mesh
        field._partition, field._global_shape = self._partition, self._global_shape[:-1]
        field.boundary = self._boundary
        return field

    @property
    def dtype(self) -> DType:
        return self._memory.dtype

    @property
    def axes(self) -> str:
        return self._axes

    @property
    def at(self) -> str:
        return self._at

    @property
    def halo(self) -> tuple[tuple[int, int], ...]:
        """The low and the high width along each of `axes`."""
        return self._halo

    @property
    def device(self) -> str:
        """Where the array lives: "cpu", "cuda" or "opencl"."""
        return self._memory._kind if isinstance(self._memory, DeviceArray) else "cpu"

    @property
    def grid(self) -> Any:
        """The `Grid` that allocated the field, or None."""
        return self._grid

    @property
    def attrs(self) -> dict[str, Any]:
        """Attributes such as "units", which go with the field to xarray and NetCDF."""
        return self._attrs

    @property
    def boundary(self) -> Mapping[str, Sides]:
        """The low and the high rule by axis. Assign a whole new mapping to change it.

        On a grid, the axes that the new mapping leaves out get the grid's rules.
        """
        return MappingProxyType(self._boundary)

    @boundary.setter
    def boundary(self, boundary: Mapping[str, Any] | None) -> None:
        rules = parse_boundary(boundary, self._axes)
        if self._grid is not None:
            rules = self._grid._complete_rules(self, rules)
        sides = [rules.get(axis, (None, None)) for axis in self._axes]
        data = {
            f"{axis}_{('low', 'high')[side]}_{what}": self._as_datum(value, axis, what)
            for axis, pair in zip(self._axes, sides, strict=True)
            for side, rule in enumerate(pair)
            for what, value in self._data_of(rule, axis, side)
        }
        names = [(_rules.dialect_name(a), _rules.dialect_name(b)) for a, b in sides]
        split = self._partition.split if self._partition else ""
        has_holes = bool(self._partition and self._partition.holes)
        form = Form(self._axes, self._at, self._halo, tuple(names), split, has_holes)
        self._boundary, self._form, self._rule_data = rules, form, data
        self._describe()

    def _describe(self) -> None:
        self._operand = _native.Operand(
            _form_numbers.setdefault(self._form, next(_unused_numbers)),
            axes_number(self._axes),
            self._native_array(),
            tuple(self._rule_data.values()),
            self._partition.native if self._partition else None,
        )

    def _around(self, memory: NDArray[Any] | DeviceArray) -> Field:
        """A field like this one, over other memory of the same shape and type."""
        other = object.__new__(Field)
        vars(other).update(vars(self), _memory=memory, _source=memory, _attrs={})
        other._describe()
        return other

    def _native_array(self) -> Any:
        memory = self._memory
        if isinstance(memory, np.ndarray):
            return memory
        # Another library's stream may change between calls, so it is asked each time.
        return memory._view if memory._find_stream else memory._view()

    def _data_of(
        self, rule: _rules.Rule | None, axis: str, side: int
    ) -> Iterator[tuple[str, object]]:
        if isinstance(rule, _rules.Value):
            yield "value", rule.value
        elif isinstance(rule, _rules.Fold):
            yield "sign", rule.sign
        elif isinstance(rule, _rules.Gradient):
            slope, spacing = rule.gradient, rule.spacing
            if spacing is None:
                spacing = self._grid._wall_spacing(axis, side) if self._grid else 1
            if self.dtype.kind != "f" and all(map(_rules.is_number, (slope, spacing))):
                # Only the step from cell to cell has to be a whole number.
                slope, spacing = slope * spacing, 1
            yield "gradient", slope
            yield "spacing", spacing

    def _as_datum(self, value: Any, axis: str, what: str) -> Field | float:
        """A number takes the field's type, so that 0 and 0.5 are one signature."""
        subject = f"the {what} of the rule along {axis}"
        if _rules.is_number(value):
            if self.dtype.kind == "f":
                return float(value)
            largest = 1 if self.dtype.kind == "b" else np.iinfo(self.dtype).max
            # Without a sign, a slope or a fold's factor may still be negative.
            least = 0 if (self.dtype.kind, what) == ("u", "value") else -largest - 1
            if not least <= value <= largest or value != int(value):
                raise ArgumentError(
                    f"{subject} is {value}, which a field of {self.dtype} cannot hold"
                )
            return bool(value) if self.dtype.kind == "b" else int(value)
        others = self._axes.replace(axis, "")
        ndim = getattr(value, "ndim", len(others))
        bare = "" if not ndim else in_space(others) if ndim < len(others) else others
        datum = value if isinstance(value, Field) else Field(value, axes=bare)
        if not set(datum.axes) <= set(others):
            raise ArgumentError(
                f"{subject} needs axes among {others!r}, but has {datum.axes!r}"
            )
        if datum.dtype.kind == "f" != self.dtype.kind:
            raise ArgumentError(
                f"{subject} holds {datum.dtype}, which a field of {self.dtype} cannot "
                "hold; convert it with astype"
            )
        if datum.device != self.device:
            raise ArgumentError(
                f"{subject} is on {datum.device}, but the field is on {self.device}"
            )
        return datum

    def set(self, source: Any) -> None:
        """Writes the interior from an array, a number or a function of position.

        The function takes a coordinate for each of `axes`, as arrays that broadcast.
        Along a batch that is the member's index. A source that lacks the batch is
        given to every member.
        An `xarray.DataArray` is matched by its dimensions' names and coordinates.
        On many ranks, all call this; an array is the whole field's, and a function
        gets the coordinates of the rank's share.
        """
        self._set(source, allow_gaps=False)

    def _set(self, source: Any, allow_gaps: bool) -> None:
        with _mpi.together(self._partition and self._partition.comm):
            interior = self.interior
            if isinstance(interior, np.ndarray) and not interior.flags.writeable:
                raise ArgumentError("cannot set a field whose array is read-only")
            copy(interior, _sources.read(self, source, allow_gaps))

    def _coordinates(self, dimension: int) -> NDArray[Any]:
        axis, at, size = (
            self._axes[dimension],
            self._at[dimension],
            self.shape[dimension],
        )
        if axis == BATCH:
            return np.arange(size)
        if self._grid is not None:
            grid: GridLike = self._grid
            return grid.coordinates(axis, "f" if at == "f" else "c")[:size]
        return np.arange(size) + (0.5 if at == "c" else 0.0)

    def numpy(self) -> NDArray[Any]:
        """A copy of the interior, on the host. On many ranks, all get all of it.

        It is 0 in the holes of the grid's split.
        """
        own = to_host(self.interior)
        if self._partition is None:
            return own
        return self._partition.gather(own, self._axes, self.shape)

    def to_xarray(self, name: str | None = None) -> Any:
        """A copy of the interior as a `DataArray`, with the dimensions n, z, y, x."""
        return _xarray.to_data_array(self, name)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _export.device_code(self._memory)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The interior as a compact tensor, or with `copy=False` as it lies."""
        interior = self.interior
        # JAX takes only compact tensors, and never passes its `copy` on.
        if copy is None and not _export.is_compact(interior):
            copy = True
        return _export.export(interior, stream, max_version, dl_device, copy)

    def _repr_html_(self) -> str:
        return _display.field_html(self)

    def __repr__(self) -> str:
        parts = [f"shape={self.shape}", f"dtype={self.dtype}", f"axes={self._axes!r}"]
        if self._at.strip("-"):
            parts.append(f"at={self._at!r}")
        if widths := {width for pair in self._halo for width in pair} - {0}:
            even = self._halo == parse_halo(max(widths), self._axes)
            parts.append(f"halo={max(widths) if even else self._halo}")
        if self._boundary:
            rules = {k: a if a is b else (a, b) for k, (a, b) in self._boundary.items()}
            parts.append(f"boundary={rules}")
        return f"Field({', '.join(parts)}, device={device_of(self._memory)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets `copy.deepcopy` and `pickle` copy a field, with its halos and rules."""
        if self._grid is None and self.device != "cpu":
            raise ArgumentError(
                "only its own library can copy this device array; wrap a copy of it"
            )
        options = {"axes": self._axes, "at": self._at, "boundary": self._boundary}
        return (
            _restore,
            (self._grid, to_host(self._memory), self._halo, options),
            {"_attrs": self._attrs, "_floor": self._floor, "_mesh": self._mesh},
        )

    def _read(self) -> NoReturn:
        if trace := graph.active.get():
            raise trace.error(
                "this field is not an argument of the stencil; pass it as one, alone "
                "or in a tuple, a dict or a dataclass"
            )
        raise CompileError(
            "fields are computed with inside a function under @hc.stencil; outside "
            "one, use field.interior, field.numpy() and field.set()"
        )

    def __array__(self, *_: object, **__: object) -> NoReturn:
        self._read()

    def __bool__(self) -> bool:
        return self._read() if graph.active.get() else True

    def __eq__(self, other: object) -> Any:
        return self._read() if graph.active.get() else self is other

    def __ne__(self, other: object) -> Any:
        return not self == other

    __hash__ = object.__hash__


def _restore(
    grid: Any, array: NDArray[Any], halo: Any, options: dict[str, Any]
) -> Field:
    if grid is None:
        return Field(array, halo, **options)
    batch = dict(zip(options["axes"], array.shape, strict=True)).get(BATCH)
    field: Field = grid.field(dtype=array.dtype, batch=batch, **options)
    copy(field._memory, array)
    return field
