"""Makes the arrays that hold a call's cotangents or tangents.

A view of memory may be several of the program's fields, if its names differ in their
axes, halos, rules or unused strides. Each of those gets a partner.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _trees
from .._errors import ArgumentError
from .._field import Field
from .._interop import as_array
from .._memory import Array, DeviceArray, allocate, copy, device_of, to_host
from .._rules import is_number
from .._signature import Bare
from .._zeros import allocate_like
from .paths import Arguments, Part
from .pool import Pool


def _distinct(names: Sequence[Part]) -> dict[int, Part]:
    """The first name of each form and strides, by its position."""
    firsts: dict[Hashable, Part] = {}
    for part in names:
        form = part.given._form if isinstance(part.given, Field) else None
        firsts.setdefault((form, getattr(part.memory, "strides", None)), part)
    return {p.position: p for p in firsts.values() if p.position is not None}


def _zeros(part: Part) -> Array:
    """For the gradient by a field or an array. Only a field's has gaps."""
    assert part.memory is not None
    if isinstance(part.given, Field) or isinstance(part.memory, DeviceArray):
        return allocate_like(part.memory)
    return np.zeros_like(part.memory, subok=False)


class Cotangents:
    def __init__(self, arguments: Arguments, wrt: Sequence[str], pool: Pool) -> None:
        self._arguments = arguments
        self._wanted = {path: arguments.find(path) for path in wrt}
        # By the position of the parameter whose gradient each gets.
        self.partners: dict[int, Bare] = {}
        # The parts whose own partner the caller has not been given yet.
        self._spare: set[Part] = set()
        self._sources: dict[Part, list[int]] = {}
        pool.begin_call()
        for wanted in self._wanted.values():
            for part in wanted.floats():
                names = _distinct(arguments.names_of(part))
                self._sources[part] = list(names)
                for position, name in names.items():
                    if position not in self.partners:
                        # The program may leave all but the first as they are.
                        memory = self._allocate(name, pool if len(names) == 1 else None)
                        self.partners[position] = Bare(memory, name.axes)
                        self._spare.add(name)

    def _allocate(self, part: Part, pool: Pool | None) -> Array:
        if pool and isinstance(model := part.memory, np.ndarray):
            kind = (
                isinstance(part.given, Field),
                model.shape,
                model.strides,
                model.dtype,
            )
            return pool.lend(kind, lambda: _zeros(part))
        if part.memory is not None:
            return _zeros(part)
        # An empty array's device has no ordinal, and so has the shorter name.
        devices = [
            device_of(each.memory)
            for each in self._arguments.fields
            if isinstance(each.memory, DeviceArray)
        ]
        dtype = np.result_type(part.given)
        return allocate(max(devices, default="cpu"), dtype, (), (), 0)

    def gradients(self) -> dict[str, Any]:
        return {path: self._gradient(part) for path, part in self._wanted.items()}

    def _gradient(self, part: Part) -> Any:
        if part.is_container:
            members = [self._gradient(each) for each in part.parts.values()]
            gradient = _trees.rebuild(part.given, list(part.parts), members)
            # The stencil cannot see these, but the class's own methods expect them.
            for key in _trees.undeclared(part.given):
                object.__setattr__(gradient, key, None)
            return gradient
        if not part.is_floating:
            return None
        total, *others = (self.partners[i]._memory for i in self._sources[part])
        if part.memory is None:
            return float(to_host(total))
        if others:
            total = np.asarray(sum(map(to_host, others), to_host(total)))
        memory = total
        if others or part not in self._spare:
            copy(memory := _zeros(part), total)
        self._spare.discard(part)
        return part.given._around(memory) if isinstance(part.given, Field) else memory


class Tangents:
    def __init__(self, arguments: Arguments, directions: Mapping[str, Any]) -> None:
        self._arguments = arguments
        # By the position of the parameter whose direction each gives.
        self.partners: dict[int, Bare | float] = {}
        self._given_by: dict[int, str] = {}
        for path, direction in directions.items():
            self._add(arguments.find(path), direction)
        self.partners = dict(sorted(self.partners.items()))

    def _add(self, part: Part, direction: Any) -> None:
        if direction is None:
            return
        if part.is_container:
            keys, members = _trees.split(direction) or (None, ())
            if keys is None or set(keys) != part.parts.keys():
                raise ArgumentError(
                    f"the direction of {part.name!r} must be a container with the "
                    f"parts {', '.join(map(str, part.parts))}; None is one that stays"
                )
            for key, member in zip(keys, members, strict=True):
                self._add(part.parts[key], member)
            return
        if not part.is_floating:
            raise ArgumentError(
                f"the direction of {part.name!r} must be None, since it "
                + part.describe()
            )
        for position, name in _distinct(self._arguments.names_of(part)).items():
            partner: Bare | float
            if name.memory is None:
                partner = _as_number(part, direction)
            else:
                # The program updates it, and may swap it as it does the field.
                partner = Bare(allocate_like(name.memory), name.axes)
                _write(part, partner._memory, direction)
            earlier = self.partners.setdefault(position, partner)
            first = self._given_by.setdefault(position, part.name)
            if earlier is not partner and not np.array_equal(
                _on_host(earlier), _on_host(partner), equal_nan=True
            ):
                raise ArgumentError(
                    f"{first!r} and {part.name!r} are one value, but have different "
                    "directions; give it one"
                )


def _on_host(partner: Bare | float) -> Any:
    return to_host(partner._memory) if isinstance(partner, Bare) else partner


def _as_number(part: Part, direction: Any) -> float:
    if isinstance(direction, np.ndarray) and not direction.ndim:
        direction = direction[()]
    if not is_number(direction):
        raise ArgumentError(
            f"{part.name!r} is a number, so its direction must be one, not a "
            f"{type(direction).__name__}"
        )
    return float(direction)


def _write(part: Part, target: Array, direction: Any) -> None:
    """Copies a direction into zeros. One without the halos leaves those as they are."""
    subject = f"the direction of {part.name!r}"
    halo = part.given.halo if isinstance(part.given, Field) else ((0, 0),) * target.ndim
    source: Array | None
    if isinstance(direction, Field):
        if (direction.axes, direction.halo) != (part.axes, halo):
            raise ArgumentError(
                f"{subject} must have the axes {part.axes!r} and the halos {halo}, but "
                f"has {direction.axes!r} and {direction.halo}"
            )
        source = direction._memory
    elif is_number(direction):
        source = np.asarray(direction, float)
    else:
        try:
            source = as_array(direction)
        except ArgumentError as error:
            raise ArgumentError(f"{subject}: {error}") from None
    if source is None:
        raise ArgumentError(
            f"{subject} must be a field or an array, not a {type(direction).__name__}"
        )
    spans = zip(halo, target.shape, strict=True)
    key: Any = *(slice(low, n - high) for (low, high), n in spans), ...
    shapes = {target.shape: target}
    if not isinstance(direction, Field):
        shapes[target[key].shape] = target[key]
    if source.shape not in shapes:
        raise ArgumentError(
            f"{subject} must have the shape {' or '.join(map(str, shapes))}, but has "
            f"{source.shape}"
        )
    if source.dtype != target.dtype:
        source = to_host(source).astype(target.dtype)
    copy(shapes[source.shape], source)
