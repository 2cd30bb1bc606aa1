"""`Output`: appends fields to a CF NetCDF file."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import halocline as hc

from .. import _xarray
from .._mpi import together
from .._options import check_seconds
from ._domain import Domain, grid_of
from ._ranks import Part, comm_of, is_first, write_parts
from ._state import named_fields

# The classic formats keep their header at a fixed place and count a record only once
# it is written, so a file opens while it grows and after its writer is killed.
_WIDELY_READ, _LARGE = "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"
_LARGEST_WIDELY_READ_RECORD = 2**32 - 4
_RECORD_COUNT_OFFSET = 4
_RECORD_COUNT_BYTES = {_WIDELY_READ: 4, _LARGE: 8}


def _file_order(field: hc.Field) -> list[int]:
    """The field's dimensions in the order z, y, x."""
    return [field.axes.index(axis) for axis in sorted(field.axes, reverse=True)]


def _dimensions(field: hc.Field) -> tuple[str, ...]:
    return "time", *sorted(_xarray.coordinates(field), reverse=True)


def _shared_coordinates(fields: dict[str, hc.Field]) -> dict[str, Any]:
    shared: dict[str, Any] = {}
    for name, field in fields.items():
        for dimension, (points, attrs) in _xarray.coordinates(field).items():
            known = shared.setdefault(dimension, (points, attrs))[0]
            if not len(points) or not np.array_equal(points, known):
                raise hc.ArgumentError(
                    f"{name!r} has no points along {dimension}, or others than the "
                    "fields before it; write it to a file of its own"
                )
    for name in fields:
        if name in (*shared, "time") or "/" in name:
            raise hc.ArgumentError(
                f"a variable cannot be named {name!r}: a coordinate has that name, or "
                "it holds a slash"
            )
    return shared


class Output:
    """A NetCDF file that gains one record of each field at every `write`.

    The first `write` replaces any file at `path`, unless `resume` came before it.

    Args:
        fields: A dict or a dataclass of fields; each one's `attrs` are written too.
        domain: If given, the points that touch no water are marked as missing.
        start: The date at time 0.
        attrs: The file's own attributes, such as a title.
    """

    __module__ = "halocline.ocean"

    def __init__(
        self,
        path: str | os.PathLike[str],
        fields: Any,
        *,
        domain: Domain | None = None,
        start: str = "2000-01-01 00:00:00",
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        self._netcdf = _xarray.require("netCDF4")
        self._path = Path(path).resolve()
        self._fields = named_fields(fields)
        self._coordinates = _shared_coordinates(self._fields)
        if domain is not None:
            grid_of(domain, "Output")
        self._land = {
            name: domain.land(field)
            for name, field in self._fields.items()
            if domain is not None and field.dtype.kind == "f"
        }
        self._time_attrs = {
            "standard_name": "time",
            "axis": "T",
            "units": f"seconds since {start}",
            "calendar": "proleptic_gregorian",
        }
        try:
            self._netcdf.num2date(0, self._time_attrs["units"], "proleptic_gregorian")
        except (TypeError, ValueError):
            raise hc.ArgumentError(
                f"start is a date such as '2000-01-01 00:00:00', not {start!r}"
            ) from None
        self._attrs = {"Conventions": "CF-1.8", "source": f"Halocline {hc.__version__}"}
        self._attrs.update(attrs or {})
        self._times: list[float] = []

    def __repr__(self) -> str:
        names = ", ".join(self._fields)
        return f"<output of {names} to {self._path}, {len(self._times)} records>"

    @property
    def times(self) -> tuple[float, ...]:
        """The time of each record so far."""
        return tuple(self._times)

    def write(self, time: float) -> None:
        """Appends the fields' present values, and closes the file again."""
        check_seconds("time", time)
        if not math.isfinite(time) or (self._times and time <= self._times[-1]):
            raise hc.ArgumentError(
                f"the times in {self._path} must be finite and increase, but "
                f"{time:g} follows {self._times[-1:]}"
            )
        write_parts(self._fields, lambda parts: self._append(time, parts), self._land)
        self._times.append(float(time))

    def _append(self, time: float, parts: Iterator[Part]) -> None:
        if not self._times:
            self._create()
        record = len(self._times)
        with self._netcdf.Dataset(self._path, "a") as file:
            file.set_fill_off()
            file.set_auto_maskandscale(False)
            for name, where, values in parts:
                order = _file_order(self._fields[name])
                slab = (record, *(where[dimension] for dimension in order))
                file[name][slab] = values.transpose(order)
            file["time"][record] = time

    def resume(self, time: float) -> None:
        """Continues the file of an earlier run, less its records after `time`."""
        if not self._path.exists():
            return
        comm = comm_of(self._fields.values())
        with together(comm), self._netcdf.Dataset(self._path) as file:
            self._check_continues(file)
            times = np.ma.filled(file["time"][:], np.inf)
            count_bytes = _RECORD_COUNT_BYTES[file.data_model]
        self._times = [float(t) for t in times[: np.searchsorted(times, time, "right")]]
        # The library cannot drop records, but the format says where their count is.
        with together(comm):
            if is_first(comm):
                with open(self._path, "r+b") as raw:
                    raw.seek(_RECORD_COUNT_OFFSET)
                    raw.write(len(self._times).to_bytes(count_bytes, "big"))

    def _check_continues(self, file: Any) -> None:
        expected = {name: _dimensions(field) for name, field in self._fields.items()}
        expected |= {name: (name,) for name in (*self._coordinates, "time")}
        found = {name: variable.dimensions for name, variable in file.variables.items()}
        if (
            file.data_model not in _RECORD_COUNT_BYTES
            or found != expected
            or getattr(file["time"], "units", None) != self._time_attrs["units"]
            or not all(
                np.array_equal(file[name][:], points)
                for name, (points, _) in self._coordinates.items()
            )
        ):
            raise hc.ArgumentError(
                f"cannot continue {self._path}: its variables, grid, start date or "
                "format are not this output's; move it away, or choose another path"
            )

    def _format(self) -> str:
        for field in self._fields.values():
            size = math.prod(field.shape) * field.dtype.itemsize
            if field.dtype == np.int64 or size > _LARGEST_WIDELY_READ_RECORD:
                return _LARGE
        return _WIDELY_READ

    def _create(self) -> None:
        """Replaces any earlier file, once netCDF has taken every name and attribute."""
        partial = self._path.with_name(self._path.name + ".partial")
        try:
            self._define(partial)
            os.replace(partial, self._path)
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise hc.ArgumentError(f"cannot create {self._path}: {error}") from None
        finally:
            partial.unlink(missing_ok=True)

    def _define(self, path: Path) -> None:
        with self._netcdf.Dataset(path, "w", format=self._format()) as file:
            file.setncatts(self._attrs)
            file.createDimension("time", None)
            file.createVariable("time", "f8", ("time",)).setncatts(self._time_attrs)
            for name, (points, attrs) in sorted(self._coordinates.items()):
                file.createDimension(name, len(points))
                file.createVariable(name, "f8", (name,)).setncatts(attrs)
                file[name][:] = points
            for name, field in self._fields.items():
                dtype = "i1" if field.dtype.kind == "b" else field.dtype
                missing = np.nan if name in self._land else None
                variable = file.createVariable(
                    name, dtype, _dimensions(field), fill_value=missing
                )
                variable.setncatts(_xarray.attributes(field))
