"""How fields, grids and reports look in a notebook."""

import html
from collections.abc import Iterable

import numpy as np

from ._protocols import FieldLike, GridLike

_LOCATIONS = {"c": "centres", "f": "faces", "-": ""}


class Text(str):
    """A string that a prompt or a notebook shows as it would be printed."""

    def __repr__(self) -> str:
        return str(self)


def _table(
    caption: str, header: Iterable[str], rows: Iterable[Iterable[object]]
) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        text = "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells)
        return f"<tr>{text}</tr>"

    body = line("th", header) + "".join(line("td", row) for row in rows)
    return f"<table><caption>{html.escape(caption)}</caption>{body}</table>"


def _summary(field: FieldLike) -> str:
    values = field.numpy()
    finite = values[np.isfinite(values)].astype(np.float64)
    parts = []
    if finite.size:
        parts.append(f"from {finite.min():.6g} to {finite.max():.6g}")
    if finite.size < values.size:
        parts.append(f"{values.size - finite.size} not finite")
    return ", ".join(parts) or "empty"


def field_html(field: FieldLike) -> str:
    name = field.attrs.get("long_name", "Field")
    units = f" in {field.attrs['units']}" if "units" in field.attrs else ""
    rows = [
        (axis, size, _LOCATIONS[at], halo)
        + tuple(rule or "" for rule in field.boundary.get(axis, (None, None)))
        for axis, size, at, halo in zip(
            field.axes, field.shape, field.at, field.halo, strict=True
        )
    ]
    caption = f"{name}{units}: {field.dtype} on {field.device}, {_summary(field)}"
    return _table(caption, ("axis", "points", "at", "halo", "low", "high"), rows)


def grid_html(grid: GridLike) -> str:
    rows = []
    for axis, size, topology, halo, units in zip(
        grid.axes, grid.size, grid.topology, grid.halo, grid.units, strict=True
    ):
        faces = grid.coordinates(axis, "f")
        widths = np.diff(faces) if size else np.zeros(1)
        spacing = " to ".join(
            dict.fromkeys(f"{x:g}" for x in (min(widths), max(widths)))
        )
        span = f"{faces[0]:g} to {faces[-1]:g} {units}"
        rows.append((axis, size, topology, span, spacing, halo))
    header = "axis", "cells", "topology", "span", "spacing", "halo"
    return _table(f"Grid: {grid.dtype} on {grid.device}", header, rows)
