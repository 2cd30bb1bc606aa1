"""What an output says of itself: its dimensions, variables and CF attributes."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _curved, _units, _xarray
from .._mpi import together
from .._options import BATCH
from .._warn import warn
from ._domain import Domain, is_curvilinear
from ._measures import Measure, evaluate, measures_of
from ._region import Region
from ._schedule import CALENDARS, Schedule
from ._spread import Block, Box, FieldSpread, Spread, part

ORDER = "nzyx"
_FLOAT = np.dtype(np.float64)
# Each dimension's points and attributes.
_Lines = dict[str, tuple[NDArray[Any], dict[str, Any]]]


class Variable(NamedTuple):
    """`fill` is the value that marks a missing one, or None."""

    dimensions: tuple[str, ...]
    dtype: np.dtype[Any]
    attrs: Mapping[str, Any]
    fill: Any = None

    @property
    def has_records(self) -> bool:
        return self.dimensions[:1] == ("time",)


def _is_on(domain: Domain | None, field: hc.Field) -> bool:
    """Integers and truth values may lie elsewhere, as they have no missing values."""
    return domain is not None and field.grid is domain.grid


def _mesh_of(domain: Domain | None, field: hc.Field) -> Any:
    return domain._mesh if domain and _is_on(domain, field) else field._mesh


def _lines_of(field: hc.Field, region: Region, domain: Domain | None) -> _Lines:
    lines, window = {}, region.window(field)
    mesh = _mesh_of(domain, field)
    for name, (points, attrs) in _xarray.coordinates(field).items():
        if mesh is not None and name[0] in "xy":
            at = "f" if name[1:] else "c"
            points, attrs = _curved.numbering(name[0], at, len(points))
            # CF's checker takes an axis X or Y for a longitude or a latitude, unless it
            # is a length. So the indices count cells of the mean length.
            attrs["standard_name"] = f"projection_{name[0]}_coordinate"
            attrs["units"] = f"{mesh.length(name[0], 'cc').mean():.3g} m"
        lines[name] = points[window[name[0]]], dict(attrs)
    return lines


def _lines(
    fields: Mapping[str, hc.Field], region: Region, domain: Domain | None
) -> dict[str, _Lines]:
    """Those of each field. Batches of further lengths are named like "n_12"."""
    first = next((f._batch for f in fields.values() if f._batch is not None), None)
    result = {name: _lines_of(field, region, domain) for name, field in fields.items()}
    for name, field in fields.items():
        if field._batch not in (None, first):
            result[name][f"{BATCH}_{field._batch}"] = result[name].pop(BATCH)
    return result


def _shared_lines(fields: Mapping[str, _Lines]) -> _Lines:
    shared: _Lines = {}
    for name, lines in fields.items():
        for dimension, (points, attrs) in lines.items():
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


def _dimensions(axes: str, at: str) -> tuple[str, ...]:
    return tuple(_xarray.in_file_order(map(_curved.dimension, axes, at)))


class Header:
    """The variables that hold `fields`, and those that say where and when.

    Attributes:
        sizes: Of each dimension but time.
        spreads: Of each variable; for one that has records, of one record.
        bounds: The name of the variable that holds the span of each mean, or None.
    """

    def __init__(
        self,
        fields: Mapping[str, hc.Field],
        domain: Domain | None,
        schedule: Schedule,
        region: Region,
        attrs: Mapping[str, Any],
    ) -> None:
        self._fields, self._domain, self._attrs = dict(fields), domain, dict(attrs)
        self._schedule, self._region = schedule, region
        own = _lines(fields, region, domain)
        self._lines = _shared_lines(own)
        self._dimensions = {
            name: ("time", *_xarray.in_file_order(lines)) for name, lines in own.items()
        }
        self.field_spreads = {
            name: FieldSpread(field, ORDER, region.window(field))
            for name, field in fields.items()
        }
        self.sizes: dict[str, int] = {}
        self.spreads: dict[str, Spread] = {"time": Spread(()), **self.field_spreads}
        self._variables: dict[str, Variable] = {}
        # What gives a box of each variable that has no records, unless it is a measure.
        self._sources: dict[str, Callable[[Box], NDArray[Any]]] = {}
        self._measures: dict[Measure, str] = {}
        # The attributes by which each field names other variables.
        self._links: dict[str, dict[str, str]] = {name: {} for name in fields}
        self._describe_time()
        self._describe_axes()
        for name, field in fields.items():
            self._describe_positions(name, field)
            if domain and _is_on(domain, field):
                self._describe_cells(domain, name, field)

    def _free(self, name: str) -> str:
        """A name for a variable or dimension of our own, that no field has."""
        while name in self._fields:
            name += "_"
        return name

    def _corners(self, name: str, count: int) -> str:
        self.sizes[name := self._free(name)] = count
        return name

    def _add_whole(
        self, name: str, dimensions: tuple[str, ...], values: Any, attrs: Any
    ) -> None:
        self._variables[name] = Variable(dimensions, values.dtype, attrs)
        self.spreads[name] = Spread(values.shape)
        self._sources[name] = lambda box: part(values, box)

    def _describe_time(self) -> None:
        attrs = {"standard_name": "time", "axis": "T", "units": self._schedule.units}
        attrs["calendar"] = self._schedule.calendar
        self._variables["time"] = Variable(("time",), _FLOAT, attrs)
        self.bounds = None
        if self._schedule.span is not None:
            attrs["bounds"] = self.bounds = self._free("time_bounds")
            dimensions = "time", self._corners("sides", 2)
            self._variables[self.bounds] = Variable(dimensions, _FLOAT, {})
            self.spreads[self.bounds] = Spread((2,))

    def _describe_axes(self) -> None:
        lines, domain = dict(self._lines), self._domain
        sides: dict[str, NDArray[Any]] = {}
        own = {a for f in self._fields.values() if _is_on(domain, f) for a in f.axes}
        other = {
            a for f in self._fields.values() if not _is_on(domain, f) for a in f.axes
        }
        for axis in own - other - {BATCH}:
            assert domain is not None
            # xgcm needs an axis's centres and faces to move a value between them.
            for at in "cf":
                line = _lines_of(domain.grid.field(at, axis), self._region, domain)
                lines = {n: v for n, v in line.items() if n not in self._fields} | lines
            if axis == "z" or not is_curvilinear(domain):
                faces = domain.grid.coordinates(axis, "f")
                faces = faces[self._region.side(axis, "f", len(faces) - 1, len(faces))]
                sides[axis] = np.stack([faces[:-1], faces[1:]], axis=1)
        for name, (points, attrs) in sorted(lines.items()):
            self.sizes[name] = len(points)
            if name.endswith("_face"):
                attrs["c_grid_axis_shift"] = -0.5
            if name[0] == "z" and "z" in own:
                attrs["standard_name"] = "height"
            dtype = np.int32 if points.dtype.kind == "i" else np.float64
            self._add_whole(name, (name,), points.astype(dtype), attrs)
            if name in sides:
                attrs["bounds"] = bounds = self._free(f"{name}_bounds")
                self._add_whole(
                    bounds, (name, self._corners("sides", 2)), sides[name], {}
                )

    def _describe_positions(self, name: str, field: hc.Field) -> None:
        """On a curvilinear domain, the longitudes and latitudes, and their bounds."""
        mesh = _mesh_of(self._domain, field)
        if mesh is None or not {"x", "y"} <= set(field.axes):
            return
        at, spread = _curved.place_of(field), self.field_spreads[name]
        window = [spread.window[spread.axes.index(axis)] for axis in "yx"]

        def placed(box: Box) -> Box:
            pairs = zip(box, window, strict=False)
            return tuple(slice(a.start + b.start, a.stop + b.start) for a, b in pairs)

        def corners(number: int, box: Box) -> Any:
            return mesh.bounds(at, placed(box)[::-1])[number].swapaxes(0, 1)

        def positions(values: Any, box: Box) -> Any:
            return values[placed(box)]

        labels = {self._free(n): v for n, v in _curved.labels_at(mesh, at).items()}
        for number, (label, (dimensions, values, attrs)) in enumerate(labels.items()):
            self._variables[label] = Variable(dimensions, _FLOAT, attrs)
            self.spreads[label] = spread.along("xy")
            self._sources[label] = functools.partial(positions, values)
            if at == "cc":
                attrs["bounds"] = bounds = self._free(f"{label}_bounds")
                dimensions += (self._corners("corners", 4),)
                self._variables[bounds] = Variable(dimensions, _FLOAT, {})
                self.spreads[bounds] = self.spreads[label].with_axis(4)
                self._sources[bounds] = functools.partial(corners, number)
        self._links[name]["coordinates"] = " ".join(labels)

    def _describe_cells(self, domain: Domain, name: str, field: hc.Field) -> None:
        for measure in measures_of(domain, field):
            if measure not in self._measures:
                own = self._measures[measure] = self._free("_".join(measure))
                axes, attrs = "xyz"[: len(measure.at)], measure.attributes()
                if "coordinates" in self._links[name]:
                    attrs["coordinates"] = self._links[name]["coordinates"]
                self._variables[own] = Variable(
                    _dimensions(axes, measure.at), _FLOAT, attrs
                )
                self.spreads[own] = self.field_spreads[name].along(axes)
            if measure.kind == "area":
                self._links[name]["cell_measures"] = f"area: {self._measures[measure]}"

    def stored_type(self, name: str) -> np.dtype[Any]:
        dtype = self._fields[name].dtype
        if dtype.kind != "f" and self.bounds is not None:
            return _FLOAT
        return np.dtype("i1") if dtype.kind == "b" else dtype

    def is_masked(self, name: str) -> bool:
        if (field := self._fields[name]).dtype.kind == "f":
            return self._domain is not None
        return self.bounds is not None and _is_on(self._domain, field)

    def variables(self) -> dict[str, Variable]:
        """All of them, with the attributes that the fields have by now."""
        variables = dict(self._variables)
        for name, field in self._fields.items():
            attrs = self._links[name] | _xarray.attributes(field)
            if self._domain is not None and "standard_name" not in attrs:
                attrs.setdefault("long_name", name)
            if self.bounds is not None:
                methods = f"{attrs.get('cell_methods', '')} time: mean"
                attrs["cell_methods"] = methods.strip()
            given = attrs.pop("_FillValue", None)
            fill = np.nan if self.is_masked(name) else given
            dimensions = self._dimensions[name]
            variables[name] = Variable(dimensions, self.stored_type(name), attrs, fill)
        return variables

    def attributes(self, is_wide: bool) -> dict[str, Any]:
        """The file's own. One that `is_wide` has types that CF-1.8 lacks."""
        source = f"Halocline {hc.__version__}"
        attrs = {
            "Conventions": "CF-1.9" if is_wide else "CF-1.8",
            "title": f"Output of {', '.join(self._fields)}",
            "source": source,
            "history": f"Written by {source}",
        } | self._attrs
        # With this attribute, xarray takes only the fields for data variables.
        others = [n for n, v in self._variables.items() if v.dimensions != (n,)]
        if others:
            attrs["coordinates"] = " ".join(
                [*str(attrs.get("coordinates", "")).split(), *sorted(others)]
            )
        return attrs

    def has_wide_types(self) -> bool:
        attributes = [*self._attrs.values()]
        for variable in self.variables().values():
            if variable.dtype in (np.int64, np.uint8):
                return True
            attributes += variable.attrs.values()
        return any(map(_exceeds_int32, attributes))

    def known_blocks(self, boxes: Callable[[str], list[Box]]) -> list[Block]:
        """These `boxes` of the coordinates and their bounds, which every rank knows."""
        sources = self._sources.items()
        return [Block(n, box, source(box)) for n, source in sources for box in boxes(n)]

    def measured_blocks(self, comm: Any) -> dict[str, list[Block]]:
        """Collective. This rank's shares of the cells' measures."""
        measured = evaluate(self._domain, [*self._measures]) if self._domain else []
        blocks = {}
        with together(comm):
            for name in self._measures.values():
                field = measured.pop(0)
                spread = FieldSpread(field, ORDER, self._region.window(field))
                values = spread.fetch(spread.view(field.interior))
                blocks[name] = spread.blocks(comm, name, values)
        return blocks

    def check(self, found: Mapping[str, Variable], read: Callable[[str], Any]) -> None:
        """Raises `ValueError` unless records of the fields belong in a file.

        Of the variables without records, it needs only the fields' coordinates.
        """
        variables = self.variables()

        def needed(each: Mapping[str, Variable]) -> dict[str, tuple[str, ...]]:
            return {
                name: variable.dimensions
                for name, variable in each.items()
                if variable.has_records or name in self._lines
            }

        if needed(found) != needed(variables):
            raise ValueError("its variables are not this output's")
        if found["time"].attrs.get("units") != self._schedule.units:
            raise ValueError("its start date is not this output's")
        calendar = str(found["time"].attrs.get("calendar"))
        if CALENDARS.get(calendar) != self._schedule.calendar:
            raise ValueError(f"its calendar is {calendar}")
        for name, (points, _) in self._lines.items():
            if not np.array_equal(read(name), points):
                raise ValueError(f"its grid is not this output's, along {name}")
        for name in self._fields:
            if found[name].dtype.kind != variables[name].dtype.kind:
                raise ValueError(f"it holds {name!r} as {found[name].dtype}")
            units = found[name].attrs.get("units")
            ours = variables[name].attrs.get("units")
            if _units.compare(units, ours) is _units.Match.OTHER:
                raise ValueError(f"it holds {name!r} in {units}")

    def warn_of_types(self, path: Path, found: Mapping[str, Variable]) -> None:
        for name in self._fields:
            if (kept := found[name].dtype) != (dtype := self.stored_type(name)):
                warn(f"{name!r} is {dtype}, but {path} keeps it as {kept}")


def _exceeds_int32(attribute: object) -> bool:
    values = np.asarray(attribute)
    return values.dtype.kind in "iu" and bool((values != values.astype("i4")).any())
