"""The rules that say how `fill_halo` fills one side of a field."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._placeholders import refuse_placeholder


def is_number(value: object) -> bool:
    return isinstance(value, Real | np.bool)


class Rule:
    """The base of the four rules."""

    def _check_data(self, what: str, data: object) -> None:
        refuse_placeholder(data)
        shared = ("_operand", "__dlpack__", "__cuda_array_interface__")
        if not is_number(data) and not any(hasattr(data, name) for name in shared):
            raise ArgumentError(
                f"the {what} of hc.{type(self).__name__} is a number, or a field that "
                f"lacks the rule's axis, not {type(data).__name__}"
            )


@dataclass(frozen=True)
class Periodic(Rule):
    """The halo repeats the other end of the interior."""


@dataclass(frozen=True)
class Value(Rule):
    """The field has `value` on the wall: a number, or a field without the axis."""

    value: Any

    def __post_init__(self) -> None:
        self._check_data("value", self.value)


@dataclass(frozen=True)
class Gradient(Rule):
    """The field has the slope `gradient` at the wall, towards increasing index.

    `spacing` defaults to the width of the wall's cell on a grid, and else to 1.
    """

    gradient: Any
    spacing: Any = None

    def __post_init__(self) -> None:
        self._check_data("gradient", self.gradient)
        if self.spacing is not None:
            self._check_data("spacing", self.spacing)


@dataclass(frozen=True)
class Fold(Rule):
    """The north fold of a tripolar grid, about a "U" or an "F" pivot.

    `sign` is -1 for the components of a vector, and 1 otherwise.
    """

    pivot: str
    sign: int

    def __post_init__(self) -> None:
        if self.pivot not in ("U", "F"):
            raise ArgumentError(f"a fold's pivot is 'U' or 'F', not {self.pivot!r}")
        if not is_number(self.sign) or self.sign not in (1, -1):
            raise ArgumentError(f"a fold's sign is 1 or -1, not {self.sign!r}")


def dialect_name(rule: Rule | None) -> str:
    if isinstance(rule, Fold):
        return "fold_" + rule.pivot.lower()
    kinds = {Periodic: "periodic", Value: "value", Gradient: "gradient"}
    return next(
        (name for kind, name in kinds.items() if isinstance(rule, kind)), "none"
    )
