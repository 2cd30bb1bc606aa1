"""Finds the values that a NetCDF variable's attributes mark as missing.

xarray heeds neither valid ranges nor default fills, and both it and netCDF4 pass over
a marker whose type is not the data's.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._warn import warn

MARKERS = ("_FillValue", "missing_value")
RANGES = ("valid_range", "valid_min", "valid_max")
PACKING = ("scale_factor", "add_offset")
# What netCDF stores where nothing was written, if the file names no fill value.
_FLOAT_FILL = 9.969209968386869e36
# Bytes have none, since their data often use every value.
_INTEGER_FILLS = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
}
# Markers from this size up are common, and quantities are not.
_VAST = 9.9e19


def _numbers(attrs: Mapping[str, Any], name: str) -> NDArray[Any]:
    """The numbers in an attribute, which may be written out as text."""
    values = np.ravel(attrs.get(name, []))
    if values.dtype.kind not in "SU":
        return values if values.dtype.kind in "iuf" else np.empty(0)
    text = " ".join(values.astype(str))
    try:
        return np.array([float(w.rstrip("fF")) for w in text.replace(",", " ").split()])
    except ValueError:
        warn(f"the attribute {name} is {text!r}, which is no number and marks nothing")
        return np.empty(0)


class _Stored:
    """Values as their file holds them, before any unpacking."""

    def __init__(self, values: NDArray[Any], attrs: Mapping[str, Any], dtype: Any):
        self.dtype = np.dtype(dtype)
        self.is_packed = any(name in attrs for name in PACKING)
        self.is_unsigned = str(attrs.get("_Unsigned")).lower() == "true"
        self.values = values
        if self.is_packed:
            offset, factor = attrs.get("add_offset", 0), attrs.get("scale_factor", 1)
            # A constant may be packed with a factor of 0.
            with np.errstate(invalid="ignore"):
                self.values = (values.astype(np.float64) - offset) / factor
            if self.dtype.kind in "iu":
                self.values = np.rint(self.values)

    def like(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """An attribute's numbers as the data would hold them."""
        if self.dtype.kind == "f":
            with np.errstate(over="ignore"):
                return numbers.astype(self.dtype)
        if self.is_unsigned:
            return np.where(numbers < 0, numbers + 256.0**self.dtype.itemsize, numbers)
        return numbers

    def holds(self, markers: NDArray[Any]) -> NDArray[np.bool]:
        if markers.dtype == np.float32:
            # Doubles hold the marker either widened, or as it was written.
            markers = np.append(markers, markers.astype(str).astype(np.float64))
        held = self.like(markers)
        found = np.isin(self.values, held[np.isinf(held) == np.isinf(markers)])
        if self.is_packed and self.dtype.kind == "f":
            for marker in markers:
                found |= np.isclose(self.values, marker, rtol=1e-6, atol=0)
        return found


def _outside(
    values: NDArray[Any], stored: _Stored, attrs: Mapping[str, Any]
) -> NDArray[np.bool]:
    both, low, high = (_numbers(attrs, name) for name in RANGES)
    if len(both) == 2:
        low, high = both[:1], both[1:]

    def beyond(data: NDArray[Any], low: Any, high: Any) -> NDArray[np.bool]:
        return np.asarray(
            (data < max(low, default=-np.inf)) | (data > min(high, default=np.inf))
        )

    outside = beyond(stored.values, stored.like(low), stored.like(high))
    # Some files give the range of packed integers in unpacked numbers.
    is_float = any(len(bound) and bound.dtype.kind == "f" for bound in (low, high))
    if stored.is_packed and is_float and 2 * outside.sum() > outside.size:
        return beyond(values, low, high)
    return outside


def marked(
    values: NDArray[Any], attrs: Mapping[str, Any], dtype: Any, is_fresh: bool = False
) -> NDArray[Any]:
    """The unpacked `values`, with NaN for those that are missing.

    `dtype` is their type in the file, or None if they are not straight from one.
    Unless they are fresh from it, they may have been changed in place.
    """
    if values.dtype.kind not in "iuf":
        return values
    stored = _Stored(values, attrs, values.dtype if dtype is None else dtype)
    missing = np.asarray(np.isnan(values))
    for name in MARKERS:
        missing |= stored.holds(_numbers(attrs, name))
    if stored.dtype.kind == "f":
        # An elevation is negated to make a depth.
        missing |= stored.holds(np.array([_FLOAT_FILL, -_FLOAT_FILL]))
    elif dtype is not None and attrs.get("_FillValue") is None:
        fill = _INTEGER_FILLS.get(stored.dtype.str[1:], np.nan)
        missing |= stored.values == fill
        if stored.is_packed and values.dtype == np.float32:
            # Unpacking has rounded away the last digits of a wide integer.
            missing |= np.isclose(stored.values, fill, rtol=2e-7, atol=0)

    if any(name in attrs for name in RANGES):
        outside = _outside(values, stored, attrs) & ~missing
        # Arithmetic keeps the attributes, and so leaves a range out of date.
        if (
            outside.any()
            and not is_fresh
            and (
                dtype is None or ((outside | missing).all() and np.ptp(values[outside]))
            )
        ):
            stated = ", ".join(f"{n} = {attrs[n]}" for n in RANGES if n in attrs)
            warn(
                f"{outside.sum()} values lie outside {stated}, but are read as data, "
                "since they seem to have been computed; mask them with .where, or "
                "drop the attribute"
            )
        else:
            missing |= outside
    if not missing.any():
        return values
    return np.where(missing, np.nan, values)


def warn_of_lost_markers(values: NDArray[Any]) -> None:
    """For values computed from a file's, whose markers xarray has forgotten."""
    sizes = np.abs(values.astype(np.float64))
    if count := np.count_nonzero((sizes > _VAST) & np.isfinite(sizes)):
        warn(
            f"{count} values are as large as {np.nanmax(sizes):.3g} and are read as "
            "data; if they are the file's missing_value, mask them with .where before "
            "computing with them"
        )


def of_variable(variable: Any, part: Any = ...) -> NDArray[Any]:
    """The values in a part of a netCDF4 variable, masked where they are missing."""
    attrs = {name: variable.getncattr(name) for name in variable.ncattrs()}
    if not variable.scale:
        attrs = {n: v for n, v in attrs.items() if n not in (*PACKING, "_Unsigned")}
    # netCDF4 would warn of each marker that it passes over.
    was_masking = variable.mask
    variable.set_auto_mask(False)
    try:
        raw = np.asarray(variable[part])
    finally:
        variable.set_auto_mask(was_masking)
    if not was_masking:
        return raw
    values = marked(raw, attrs, variable.dtype, is_fresh=True)
    if values is raw:
        return raw
    marks_nan = any(np.isnan(_numbers(attrs, name)).any() for name in MARKERS)
    return np.ma.masked_array(values, np.isnan(values) & (marks_nan | ~np.isnan(raw)))


def for_unpacked(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """`attrs` of floats, less those that describe the integers of a packed source."""
    is_packed = any(name in attrs for name in PACKING)

    def applies(name: str, value: object) -> bool:
        if name not in (*MARKERS, *RANGES, "actual_range"):
            return name not in (*PACKING, "_Unsigned")
        is_chosen = name in MARKERS and type(value) is int
        return not is_packed and (is_chosen or np.asarray(value).dtype.kind not in "iu")

    return {name: value for name, value in attrs.items() if applies(name, value)}
