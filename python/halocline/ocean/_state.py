"""Names the fields of a model's state, whose members a step may rebind."""

from collections.abc import Container, Iterator
from typing import Any

import halocline as hc

from .. import _trees
from ._ranks import comm_of


def _leaves(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if container := _trees.split(tree):
        for key, part in zip(*container, strict=True):
            yield from _leaves(part, (*path, str(key)))
    else:
        yield ".".join(path), tree


def _holders(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """As `_leaves`, but gives the container that holds each."""
    for key, part in zip(*_trees.split(tree) or ((), ()), strict=True):
        if _trees.split(part):
            yield from _holders(part, (*path, str(key)))
        else:
            yield ".".join((*path, str(key))), tree


def comm_of_state(state: Any) -> Any:
    """The communicator of any field in `state`, whatever else is wrong with it."""
    return comm_of(leaf for _, leaf in _leaves(state) if isinstance(leaf, hc.Field))


def named_fields(
    state: Any, required: Container[str] | None = None
) -> dict[str, hc.Field]:
    """The fields in `state`, by names such as "u" and "previous.u".

    Only the `required` members must be fields; by default, all.
    """
    fields: dict[str, hc.Field] = {}
    for name, field in _leaves(state):
        if field is state or not isinstance(field, hc.Field):
            if required is not None and name not in required:
                continue
            raise hc.ArgumentError(
                "a state is a dict, a dataclass or a tuple of fields, but "
                f"{name or 'this one'} is of type {type(field).__name__}"
            )
        if name in fields:
            raise hc.ArgumentError(f"two fields of the state have the name {name!r}")
        fields[name] = field
    return fields


def holds_other_fields(result: Any, state: Any) -> bool:
    """Whether `result` is laid out as `state` is, with a field that it lacks."""
    if type(result) is not type(state) or result is state:
        return False
    new, old = dict(_leaves(result)), dict(_leaves(state))
    known = set(map(id, old.values()))
    return new.keys() == old.keys() and any(
        isinstance(leaf, hc.Field) and id(leaf) not in known for leaf in new.values()
    )


def _form(field: Any) -> object:
    if not isinstance(field, hc.Field):
        return None
    return field.shape, field.share, field.axes, field.at, field.dtype


class Selection:
    """The members that a container has at first, with the fields they hold later."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._held = named_fields(container)
        self._state: Any = None
        # For each member that was picked from the state, its name there.
        self._origins: dict[str, str] = {}
        # The members whose container is itself a part of the state.
        self._inside: set[str] = set()

    def follow(self, state: Any) -> None:
        """Lets the members that hold a field of `state` change with it."""
        if state is self._state:
            return
        present, members = self.fields(), named_fields(state)
        self._state, self._origins, self._inside = state, {}, set()
        own, theirs = dict(_holders(self._container)), dict(_holders(state))
        for name, field in present.items():
            same = [origin for origin, other in members.items() if other is field]
            if inside := [origin for origin in same if theirs[origin] is own.get(name)]:
                self._inside.add(name)
                key = name.rpartition(".")[2]
                same = [o for o in inside if o.rpartition(".")[2] == key] or inside
            if same:
                self._origins[name] = name if name in same else same[0]

    def outside(self, state: Any) -> list[str]:
        """The members whose fields `state` does not hold."""
        members = set(named_fields(state).values())
        return [name for name, field in self.fields().items() if field not in members]

    def fields(self) -> dict[str, hc.Field]:
        own, state = dict(_leaves(self._container)), dict(_leaves(self._state))
        fields = {}
        for name, held in self._held.items():
            field = own.get(name, held)
            if field is not held and name not in self._inside:
                # Whoever rebinds the container itself says what it holds.
                self._origins.pop(name, None)
            elif name in self._origins:
                field = state.get(self._origins[name], field)
            if _form(field) != _form(held):
                raise hc.ArgumentError(
                    f"{name!r} has become {field!r}, which does not fit where "
                    f"{held!r} was"
                )
            fields[name] = field
        return fields
