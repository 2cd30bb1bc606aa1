"""`Sums`: what a time mean has added up so far, kept beside the fields."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import halocline as hc

from .._memory import Array, allocate, c_strides, device_of
from ._domain import Value
from ._spread import FieldSpread, is_empty, shape_of

_FLOAT = np.dtype(np.float64)


@hc.stencil
def _add(sums: list[Value], fields: list[Value], weight: Value, keeps: Value) -> None:
    for total, field in zip(sums, fields, strict=True):
        total[...] = hc.where(keeps, total, 0) + weight * field.astype(np.float64)


class Sums:
    """Each rank adds up its own part of the window, and needs no other.

    Attributes:
        begin, end: The time that the sums cover.
        weight: That time in units of its first step, so that equal steps add plain
            values. While it is 0, the arrays mean nothing.
    """

    def __init__(
        self, fields: Mapping[str, hc.Field], spreads: Mapping[str, FieldSpread]
    ) -> None:
        self._spreads = spreads
        self.begin = self.end = self.weight = self._unit = 0.0
        self.arrays: dict[str, Array] = {}
        for name, spread in spreads.items():
            shape = shape_of(spread.own)
            layout = map(spread.in_field_order, (shape, c_strides(shape, _FLOAT)))
            device = device_of(fields[name]._memory)
            self.arrays[name] = allocate(device, _FLOAT, next(layout), next(layout), 0)
        self._fields = {
            name: hc.Field(array, axes=fields[name].axes)
            for name, array in self.arrays.items()
            if not is_empty(spreads[name].own)
        }

    def add(
        self, fields: Mapping[str, hc.Field], begin: float, end: float, dt: float
    ) -> None:
        """Queues the state at the `end` of a step, which stands for all of it."""
        keeps = self.weight > 0
        if not keeps:
            self.begin, self._unit = begin, dt
        groups: dict[str, tuple[list[hc.Field], list[hc.Field]]] = {}
        for name, total in self._fields.items():
            view = self._spreads[name].view(fields[name].interior)
            sums, views = groups.setdefault(device_of(view), ([], []))
            sums.append(total)
            views.append(hc.Field(view, axes=total.axes))
        for sums, views in groups.values():
            _add(sums, views, dt / self._unit, keeps)
        self.end, self.weight = end, self.weight + dt / self._unit

    def notes(self) -> list[float]:
        return [self.begin, self.end, self.weight, self._unit]

    def restore(self, notes: list[float], saved: Mapping[str, Any]) -> None:
        for name, array in self.arrays.items():
            self._spreads[name].put(array, saved[name])
        self.begin, self.end, self.weight, self._unit = notes
