"""The lengths, areas and thicknesses of cells, as the operators have them."""

from typing import Any, NamedTuple

import numpy as np

import halocline as hc

from ._domain import Domain, Value

_ATTRIBUTES = {
    "dx": {"long_name": "length of the cell along x", "units": "m"},
    "dy": {"long_name": "length of the cell along y", "units": "m"},
    "area": {"long_name": "area of the cell", "units": "m2"},
    "depth": {"long_name": "depth of the water at rest", "units": "m"},
    "thickness": {"long_name": "thickness of the cell's water at rest", "units": "m"},
}
_STANDARD_NAMES = {
    "area": "cell_area",
    "depth": "sea_floor_depth_below_geoid",
    "thickness": "cell_thickness",
}


class Measure(NamedTuple):
    kind: str
    at: str

    def attributes(self) -> dict[str, Any]:
        attrs = dict(_ATTRIBUTES[self.kind])
        if self.kind in _STANDARD_NAMES:
            attrs["standard_name"] = _STANDARD_NAMES[self.kind]
        return attrs


def measures_of(domain: Domain, field: hc.Field) -> list[Measure]:
    """Those at the field's points, if it has x and y."""
    at = dict(zip(field.axes, field.at, strict=True))
    if not {"x", "y"} <= set(at):
        return []
    grid, flat = domain.grid, at["x"] + at["y"]
    # A fold can leave a field without the last row of faces.
    for axis in "xy":
        if field.shape[field.axes.index(axis)] != grid._points(axis, at[axis], {}):
            return []
    measures = [Measure(kind, flat) for kind in ("dx", "dy", "area", "depth")]
    if "z" in at and "z" in domain.axes:
        measures.append(Measure("thickness", flat + at["z"]))
    return measures


@hc.stencil
def _evaluate(domain: Domain, wanted: list[tuple[str, Value]]) -> None:
    for kind, out in wanted:
        if kind in ("dx", "dy"):
            out[...] = domain.spacing(kind[1], out.at)
        else:
            out[...] = getattr(domain, kind)(out.at)


def evaluate(domain: Domain, measures: list[Measure]) -> list[hc.Field]:
    """Collective. A new field for each."""
    fields = [domain.grid.field(at, "xyz"[: len(at)], np.float64) for _, at in measures]
    if fields:
        _evaluate(domain, [(m.kind, f) for m, f in zip(measures, fields, strict=True)])
    return fields
