"""Names the fields of a model's state."""

from collections.abc import Iterator
from typing import Any

import halocline as hc

from .. import _trees


def _walk(tree: Any, path: tuple[str, ...]) -> Iterator[tuple[str, hc.Field]]:
    if isinstance(tree, hc.Field) and path:
        yield ".".join(path), tree
    elif container := _trees.split(tree):
        for key, part in zip(*container, strict=True):
            yield from _walk(part, (*path, str(key)))
    else:
        raise hc.ArgumentError(
            "a state is a dict, a dataclass or a tuple of fields, but "
            f"{'.'.join(path) or 'this one'} is of type {type(tree).__name__}"
        )


def named_fields(state: Any) -> dict[str, hc.Field]:
    """The fields in `state`, by names such as "u" and "previous.u"."""
    fields: dict[str, hc.Field] = {}
    for name, field in _walk(state, ()):
        if name in fields:
            raise hc.ArgumentError(f"two fields of the state have the name {name!r}")
        fields[name] = field
    return fields
