"""`OpenSides`: the outermost cells of a domain, where they stand for the sea beyond."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._mpi import together
from .._options import is_count
from ._domain import Domain, Value, grid_of
from ._inspection import varies
from ._ranks import check_alike, comm_of_grid

# The radiation condition reads the face inside an open one, which must not be open too.
_FEWEST_CELLS = 4


class Side(NamedTuple):
    """One side. `inward` is 1 at the low end of its axis, and -1 at the high end."""

    axis: str
    inward: int

    @property
    def dimension(self) -> int:
        """The axis's place in an array, or in a pair of components."""
        return "xy".index(self.axis)

    @property
    def faces(self) -> str:
        return ("fc", "cf")[self.dimension]

    def region(self, depth: int) -> AbstractContextManager[None]:
        """Limits stores to the points that lie `depth` points from the outermost."""
        return hc.region(
            **{self.axis: depth if self.inward > 0 else hc.end - 1 - depth}
        )

    def inner(self, value: Value, points: int = 1) -> Value:
        """`value`, so many points further from the side."""
        if not varies(value, self.axis):
            return value
        return value[(0,) * self.dimension + (points * self.inward,)]


SIDES = {
    "west": Side("x", 1),
    "east": Side("x", -1),
    "south": Side("y", 1),
    "north": Side("y", -1),
}


def side_names(domain: Domain, sides: Any) -> tuple[str, ...]:
    """One name or several, in a fixed order. Each must be an end of the grid."""
    names = [sides] if isinstance(sides, str) else sides
    is_list = isinstance(names, Sequence | set) and len(names) > 0
    if not is_list or not all(isinstance(x, str) and x in SIDES for x in names):
        raise hc.ArgumentError(
            f"sides is one of {tuple(SIDES)} or a list of them, not {sides!r}"
        )
    for name in names:
        side = SIDES[name]
        if domain.grid.topology[side.dimension] == "periodic":
            raise hc.ArgumentError(
                f"the grid has no {name} side, since {side.axis} is periodic; give "
                "that axis the topology 'bounded'"
            )
        if name == "north" and domain._north == "fold":
            raise hc.ArgumentError(
                "the grid has no north side, since a tripolar fold joins that edge to "
                "itself"
            )
    return tuple(name for name in SIDES if name in names)


def distance(shape: Sequence[int], names: Sequence[str]) -> NDArray[np.int64]:
    """For each point along x and y, how many lie between it and the nearest side."""
    found = np.full(shape[:2], max(shape[:2]))
    for name in names:
        side = SIDES[name]
        counts = np.arange(shape[side.dimension])[:: side.inward]
        found = np.minimum(found, np.expand_dims(counts, 1 - side.dimension))
    return found


def sponge(domain: Domain, sides: Any, cells: int) -> NDArray[np.float64]:
    """A profile by x and y, for the rate of a restoring or for a viscosity.

    It is 1 in the outermost cells of the named `sides`, and falls as a parabola to 0 at
    `cells` cells from them.
    """
    size = grid_of(domain, "sponge").size
    names = side_names(domain, sides)
    most = min(size[SIDES[name].dimension] for name in names)
    if not is_count(cells) or not 0 < cells <= most:
        raise hc.ArgumentError(
            f"a sponge's width is a count of cells, from 1 to the grid's {most}, not "
            f"{cells!r}"
        )
    share: NDArray[np.float64] = (1 - distance(size, names) / cells).clip(min=0)
    return share * share


def _check_water(domain: Domain, name: str) -> None:
    side = SIDES[name]
    columns = np.moveaxis(domain._columns, side.dimension, 0)[:: side.inward]
    if len(columns) < _FEWEST_CELLS:
        raise hc.ArgumentError(
            f"an open {name} side needs {_FEWEST_CELLS} cells or more along "
            f"{side.axis}, but the grid has {len(columns)}"
        )
    if not np.minimum(columns[0], columns[1]).any():
        raise hc.ArgumentError(
            f"the {name} side cannot be open, since land closes all of it: water must "
            "reach through the two outermost cells"
        )


@dataclass(init=False, repr=False, eq=False)
class OpenSides:
    """The sides of a domain that water may cross. Pass it to a stencil as an argument.

    The outermost cells of such a side are its *rim*, and stand for the sea beyond. The
    faces between the rim and the other cells are *open*. So the operators need to know
    nothing of it: what they give on the rim and the open faces is replaced.

    Args:
        sides: "west", "east", "south" or "north", or a list of them. They are the low
            and the high end of x, and of y.

    Attributes:
        names: The sides, in that order.
        rim: A field at centres, which is 1 on the rim and 0 elsewhere.
    """

    __module__ = "halocline.ocean"

    names: tuple[str, ...]
    rim: hc.Field
    # 1 on the rim and in the cells beside it.
    _near: hc.Field

    def __init__(self, domain: Domain, sides: Any) -> None:
        grid = grid_of(domain, "OpenSides")
        with together(comm := comm_of_grid(grid)):
            self.names = side_names(domain, sides)
            for name in self.names:
                _check_water(domain, name)
        check_alike(comm, sides=self.names)
        away = distance(grid.size, self.names)
        self.rim, self._near = domain.field("cc"), domain.field("cc")
        self.rim.set(1.0 * (away < 1))
        self._near.set(1.0 * (away < 2))
        hc.fill_halo(self.rim, self._near)

    def __repr__(self) -> str:
        if None in self.names:
            return "<gradient by open sides>"
        return f"<open sides: {', '.join(self.names)}>"


def each_side(sides: OpenSides) -> Iterator[Side]:
    if not isinstance(sides, OpenSides):
        raise hc.ArgumentError(
            "sides is an ocean.OpenSides, which is made outside the stencil, and not "
            f"{sides!r}"
        )
    return (SIDES[name] for name in sides.names)
