"""Finds what a name, or a dotted path, means among the arguments of a call."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _signature, _trees
from .._errors import ArgumentError
from .._field import Field
from .._memory import Array, address_of
from .._types import DEEPEST_NESTING, Static, Unknown


@dataclass(slots=True, eq=False)
class Part:
    """An argument or a part of one. The parts of a field are its rules' data."""

    name: str
    given: Any
    # Its place among the compiled function's parameters, if it is one.
    position: int | None = None
    memory: Array | None = None
    is_container: bool = False
    parts: dict[Hashable, Part] = field(default_factory=dict)

    @property
    def is_floating(self) -> bool:
        if self.memory is not None:
            return self.memory.dtype.kind == "f"
        if isinstance(self.given, Unknown):
            return self.given.dtype.kind == "f"
        return isinstance(self.given, float | np.floating)

    @property
    def axes(self) -> str:
        if isinstance(self.given, Field):
            return self.given.axes
        return "" if self.memory is None else "xyz"[: self.memory.ndim]

    def floats(self) -> Iterator[Part]:
        """The numbers, arrays and fields in it that have a derivative."""
        if self.is_container:
            for part in self.parts.values():
                yield from part.floats()
        elif self.is_floating:
            yield self

    def describe(self) -> str:
        given = self.given
        if self.memory is not None:
            return f"holds {self.memory.dtype}"
        if isinstance(given, Unknown):
            return f"is a number of type {given.dtype}"
        if isinstance(given, Static):
            return "is static; leave it out of static="
        if type(given) is int:
            return f"is an integer; pass it as {given}.0"
        return "is None" if given is None else f"is a {type(given).__name__}"


class Arguments:
    """Those of one call, taken apart in the order in which `Binder` does."""

    def __init__(self, names: Sequence[str], values: Sequence[Any]) -> None:
        self._count = 0
        self.fields: list[Part] = []
        self._top = Part("", None, is_container=True)
        for name, value in zip(names, values, strict=True):
            self._top.parts[name] = self._add(value, name, 0)

    def _add(self, given: Any, name: str, depth: int) -> Part:
        if depth > DEEPEST_NESTING:
            raise ArgumentError("the arguments are nested past the limit of 200")
        part = Part(name, given)
        if isinstance(given, _signature._CONSTANTS):
            return part
        if container := _trees.split(given):
            part.is_container = True
            for key, each in zip(*container, strict=True):
                label = _trees.label(name, given, key)
                part.parts[key] = self._add(each, label, depth + 1)
            return part
        part.position = self._count
        self._count += 1
        if isinstance(given, (*_signature._NUMBERS, Unknown)):
            return part
        self.fields.append(part)
        if isinstance(given, Field):
            part.memory = given._memory
            for key, datum in given._rule_data.items():
                # A rule's number has the field's type.
                if isinstance(datum, float):
                    datum = given.dtype.type(datum)
                part.parts[key] = self._add(datum, f"{name}.{key}", depth + 1)
            return part
        try:
            part.memory = _signature._as_array(given)
        except ArgumentError as error:
            raise ArgumentError(f"argument {name!r}: {error}") from None
        return part

    def find(self, path: str) -> Part:
        """The floating value or the container that `path` names.

        A key or an index follows a dot, or stands in brackets.
        """
        part, rest = self._top, "." + path
        while rest and not isinstance(part.given, Static):
            matches = [
                (spelling, inner)
                for key, inner in part.parts.items()
                for spelling in (f".{key}", f"[{key!r}]", f'["{key}"]')
                if rest.startswith(spelling) and rest[len(spelling) :][:1] in ".["
            ]
            if not matches:
                known = ", ".join(map(str, part.parts)) or "none"
                owner = f"parts of {part.name!r}" if part.name else "parameters"
                raise ArgumentError(f"{path!r} names nothing; the {owner} are {known}")
            spelling, part = max(matches, key=lambda match: len(match[0]))
            rest = rest[len(spelling) :]
        if not (part.is_container or part.is_floating):
            raise ArgumentError(
                f"there is no derivative by {part.name!r}, which {part.describe()}"
            )
        return part

    def names_of(self, part: Part) -> list[Part]:
        """All that are the same view of memory as `part`, in order."""
        own = part.memory
        if own is None or 0 in own.shape:
            return [part]
        view = _view(own)
        return [
            other
            for other in self.fields
            if (memory := other.memory) is not None
            and memory.shape == own.shape
            and _view(memory) == view
        ]


def _view(memory: Array) -> Hashable:
    """The stride of a dimension with one element leads nowhere, so it may differ."""
    steps = zip(memory.strides, memory.shape, strict=True)
    return address_of(memory), memory.dtype, tuple(s for s, n in steps if n > 1)
