"""Reads what `Field.set` takes: numbers, arrays, fields and functions of position."""

import inspect
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _classic, _curved, _missing, _units, _xarray
from ._errors import ArgumentError
from ._interop import as_array
from ._memory import Array, DeviceArray, to_host
from ._options import BATCH, in_space
from ._placeholders import refuse_placeholder
from ._protocols import FieldLike
from ._types import NARROW
from ._warn import warn


def _needs(function: Any, count: int) -> bool:
    """Whether `function` cannot be called with fewer than `count` arguments."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return True
    required = sum(p.default is p.empty and p.kind < p.KEYWORD_ONLY for p in parameters)
    return required >= count or any(p.kind == p.VAR_POSITIONAL for p in parameters)


def _evaluate(field: FieldLike, function: Any) -> Any:
    points = (field._coordinates(i)[part] for i, part in enumerate(field.share))
    arrays = list(np.meshgrid(*points, indexing="ij", sparse=True))
    for axis, positions in _curved.own_positions(field).items():
        arrays[field.axes.index(axis)] = positions
    if BATCH in field.axes and not _needs(
        function.pyfunc if isinstance(function, np.vectorize) else function, len(arrays)
    ):
        del arrays[field.axes.index(BATCH)]
    try:
        return function(*arrays)
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"set gives its function an array for each axis of {field.axes!r} "
            f"(np.vectorize adapts one of numbers), and it failed: {error}"
        ) from error


def _as_array(field: FieldLike, source: Any, allow_gaps: bool) -> Array:
    refuse_placeholder(source)
    if hasattr(source, "__cuda_array_interface__") or (
        hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray)
    ):
        source = as_array(source)
    if isinstance(source, DeviceArray):
        return source
    try:
        weak = type(source) is int and field.dtype.kind != "b"
        # np.asarray would drop the mask of a netCDF4 variable, or of a list's rows.
        if not isinstance(source, list | tuple):
            source = np.asanyarray(source, field.dtype if weak else None)
        array: Any = np.ma.MaskedArray(source)
    except (OverflowError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot set a field from this: {error}") from None
    if array.dtype.kind not in "biufc":
        raise ArgumentError(
            f"cannot set a field of {field.dtype} from {array.dtype}; it takes a "
            "number, an array of numbers, or a function that returns one of those"
        )
    if not np.ma.is_masked(array):
        return np.asarray(array)
    if not allow_gaps:
        raise ArgumentError(
            "cannot set a field from masked values; if they are over land, use "
            "ocean.Domain.set, and otherwise pass array[...].filled(value)"
        )
    return np.asarray(array.astype(np.float64).filled(np.nan))


def _broadcasts(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    pairs = zip(given[::-1], shape[::-1], strict=False)
    return len(given) <= len(shape) and all(n in (1, wanted) for n, wanted in pairs)


def _with_batch(field: FieldLike, array: NDArray[Any], shape: tuple[int, ...]) -> Any:
    """Gives `array` a batch of one, if it is meant for each member."""
    place = field.axes.index(BATCH)
    member = (*shape[:place], *shape[place + 1 :])
    if not _broadcasts(array.shape, member):
        return array
    padded = array[(None,) * (len(member) - array.ndim)]
    each = np.expand_dims(padded, place)
    is_alike = each.shape == (1, *padded.shape)
    if _broadcasts(array.shape, shape) and not (
        is_alike or 1 < array.ndim == len(member)
    ):
        raise ArgumentError(
            f"an array of shape {array.shape} fits an interior of shape {shape} along "
            f"{field.axes!r} both with and without the batch; give it all "
            f"{len(shape)} dimensions, as in the shape {each.shape}"
        )
    return each


def _fit(field: FieldLike, array: Array, shape: tuple[int, ...]) -> Array:
    if isinstance(array, DeviceArray):
        if (array.shape, array.dtype) == (shape, field.dtype):
            return array
        array = to_host(array)
    if field.dtype in NARROW and array.dtype.kind in "iu":
        cut = array.astype(field.dtype)
        if (lost := array[cut != array]).size:
            raise ArgumentError(f"a field of {field.dtype} cannot hold {lost[0]}")
        array = cut
    if not np.can_cast(array.dtype, field.dtype, "same_kind"):
        raise ArgumentError(
            f"cannot set a field of {field.dtype} from {array.dtype}; convert the "
            "values with astype"
        )
    if BATCH in field.axes:
        array = _with_batch(field, array, shape)
    try:
        return np.broadcast_to(np.require(array, field.dtype, "A"), shape)
    except ValueError:
        hint = "; array.T reverses its dimensions" if array.T.shape == shape else ""
        raise ArgumentError(
            f"cannot set an interior of shape {shape} along {field.axes!r} from an "
            f"array of shape {array.shape}{hint}"
        ) from None


def _interior_of(other: FieldLike, field: FieldLike) -> Any:
    if other.axes not in (field.axes, in_space(field.axes)):
        raise ArgumentError(
            f"cannot set a field along {field.axes!r} from one along "
            f"{other.axes!r}; a stencil's store can"
        )
    shares = zip(other.axes, other.share, strict=True)
    if other._partition is not None and any(
        axis != BATCH and part != field.share[field.axes.index(axis)]
        for axis, part in shares
    ):
        raise ArgumentError(
            "cannot set a field from one that ranks share in another way; pass "
            "its .numpy()"
        )
    given, wanted = other.attrs.get("units"), field.attrs.get("units")
    if _units.compare(given, wanted) is _units.Match.OTHER:
        warn(f"a field in {wanted} is set from one in {given}, with no conversion")
    if other.axes != field.axes:
        return np.expand_dims(to_host(other.interior), field.axes.index(BATCH))
    return other.interior


def _is_variable(source: object) -> bool:
    netcdf = sys.modules.get("netCDF4")
    return netcdf is not None and isinstance(source, netcdf.Variable)


def read(field: FieldLike, source: Any, allow_gaps: bool) -> Array:
    """The values for `field.interior`. Missing ones are refused, or else are NaN."""
    refuse_placeholder(source)
    # The source spans either this rank's share or the whole field.
    if is_share := callable(source):
        source = _evaluate(field, source)
    # A file's array, or one that is mapped into memory, is cut before it is read.
    own: Any = ...
    can_cut = isinstance(source, np.ndarray) or _is_variable(source)
    if can_cut and field._partition and not is_share and source.shape == field.shape:
        own, is_share = field.share, True
    if _xarray.is_labelled(source):
        align = _xarray.aligned if allow_gaps else _xarray.complete
        source, is_share = align(field, source), True
    elif _is_variable(source):
        _units.check(getattr(source, "units", None), field.attrs.get("units"))
        _classic.warn_if_cut(source.group().filepath())
        source = _missing.of_variable(source, own)
    elif hasattr(source, "_operand"):
        source, is_share = _interior_of(source, field), source._partition is not None
    elif own is not ...:
        source = source[own]
    shape = field.interior.shape if is_share else field.shape
    array = _fit(field, _as_array(field, source, allow_gaps), shape)
    own = ... if is_share else (*field.share, ...)
    return array[own]
