"""Opens a data set, and finds a variable in it and the positions of its points."""

import os
from typing import Any

import numpy as np

import halocline as hc

from .. import _placing, _xarray
from .._optional import require
from ._sphere import Floats


def is_data(source: object) -> bool:
    """Whether `source` is a file's name, a Dataset or a DataArray."""
    return isinstance(source, str | os.PathLike) or _xarray.is_labelled(source)


def open_dataset(path: str | os.PathLike[str]) -> Any:
    if not os.path.exists(path):
        raise FileNotFoundError(f"the file {os.fspath(path)!r} does not exist")
    try:
        # xarray cannot decode every file's times, and would keep all that it read.
        options = {"decode_times": False, "decode_timedelta": False, "cache": False}
        return require("xarray").open_dataset(path, **options)
    except (OSError, ValueError) as error:
        raise hc.ArgumentError(
            f"{os.fspath(path)!r} cannot be read as a data set: "
            + str(error).splitlines()[0]
        ) from None


def open_variable(source: Any, variable: str | None) -> tuple[Any, Any]:
    """The variable, unread, and the data set that holds it, if any."""
    xarray = require("xarray")
    if not is_data(source):
        raise hc.ArgumentError(
            "data come as a file's name, a Dataset or a DataArray, which say where "
            f"their points are, and not as a {type(source).__name__}"
        )
    if isinstance(source, xarray.DataArray):
        if variable is not None:
            raise hc.ArgumentError(
                f"a DataArray has no variables, such as {variable!r}"
            )
        return source, None
    if not isinstance(source, xarray.Dataset):
        source = open_dataset(source)
    sides = {
        c.attrs.get(k) for c in source.coords.values() for k in ("bounds", "edges")
    }
    names = [n for n, v in source.data_vars.items() if v.ndim and n not in sides]
    if variable is None and len(names) == 1:
        variable = names[0]
    # An output has its depths and areas as coordinates.
    if variable not in source.variables or variable in source.dims:
        raise hc.ArgumentError(
            f"variable is one of {', '.join(map(repr, names))}, not {variable!r}"
        )
    return source[variable], source


def cell_sides(coordinate: Any, dataset: Any) -> Floats | None:
    """The two sides of each cell, from CF's `bounds` or from Ferret's `edges`."""
    attrs = coordinate.encoding | coordinate.attrs
    name = attrs.get("bounds", attrs.get("edges"))
    if dataset is None or name not in dataset.variables:
        return None
    sides = np.asarray(dataset[name].values, np.float64)
    if sides.shape == (coordinate.size + 1,):
        sides = np.stack([sides[:-1], sides[1:]], axis=1)
    return sides if sides.shape == (coordinate.size, 2) else None


def axis_and_positions(array: Any, dimension: Any) -> tuple[str | None, Any]:
    """The axis that a dimension runs along, and its positions if it has any."""
    lines = [c for c in array.coords.values() if c.dims == (dimension,)]
    lines.sort(key=lambda c: (_placing._is_numbering(c), c.name != dimension))
    for line in lines:
        if axis := _placing._axis_of(line):
            return axis, line
    return _placing._axis_of(array[dimension]), None


def has_lines(array: Any) -> bool:
    """Whether a dimension of the data has positions along x or y of its own."""
    found = (axis_and_positions(array, dimension) for dimension in array.dims)
    return any(
        axis in ("x", "y") and not (line is None or _placing._is_numbering(line))
        for axis, line in found
    )
