"""Reads the times of records, in any calendar, as seconds of a model's clock."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _placing
from .._optional import require
from .._rules import is_number
from .._warn import warn

DAY = 86400.0
# The date at which `Output` starts the clock too.
_START = "2000-01-01"
_DAYS_IN_A_YEAR = {
    "360_day": 360,
    "noleap": 365,
    "365_day": 365,
    "all_leap": 366,
    "366_day": 366,
    "julian": 365.25,
}
_SECONDS = {
    r"n(ano)?s(ec(ond)?s?)?": 1e-9,
    r"(u|micro)s(ec(ond)?s?)?": 1e-6,
    r"m(illi)?s(ec(ond)?s?)?": 1e-3,
    r"s(ec(ond)?s?)?": 1.0,
    r"min(ute)?s?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"d|days?": DAY,
    r"weeks?": 7 * DAY,
}
# The coordinates that xarray's groupby gives a climatology. They count from 1.
_PARTS_OF_A_YEAR = {"month": "months", "dayofyear": "days"}
_DATE = re.compile(
    r"(-?\d+)(?:-(\d+)(?:-(\d+)(?:[ T]+(\d+)(?::(\d+)(?::([\d.]+))?)?)?)?)?"
    r"\s*(?:Z|UTC|GMT|([+-])(\d\d?):?(\d\d)?|0?0:00)?"
)


class Times(NamedTuple):
    """When the records hold, and the date at the time 0 if they have dates."""

    seconds: NDArray[np.float64]
    period: float | None
    start: Any = None

    @property
    def has_dates(self) -> bool:
        return self.start is not None

    def describe(self, time: float) -> str:
        if self.start is None or self.period or not abs(time) < 1e11:
            return f"{time:.12g} s"
        return f"{time:.12g} s ({self.start + datetime.timedelta(seconds=time)})"


def is_duration(value: object) -> bool:
    return is_number(value) or isinstance(value, datetime.timedelta)


def duration(value: Any, name: str) -> float:
    """A positive length of time in seconds, from a number or a timedelta."""
    seconds = value
    if isinstance(value, datetime.timedelta | np.timedelta64):
        try:
            seconds = np.timedelta64(value) / np.timedelta64(1, "s")
        except TypeError:
            seconds = None
    if not is_number(seconds) or not 0 < seconds < np.inf:
        raise hc.ArgumentError(
            f"{name} is a positive number of seconds or a timedelta, not {value!r}"
        )
    return float(seconds)


def date_text(value: Any, name: str) -> str:
    """A date of any calendar, as text."""
    if is_number(value) or not _DATE.fullmatch(text := str(value).strip()):
        raise hc.ArgumentError(
            f"{name} is a date such as '1990-01-31 12:00', not {value!r}"
        )
    return text


def date_in(value: Any, calendar: str) -> Any:
    """A date of `calendar` from text, or from a date of any kind."""
    match = _DATE.fullmatch(str(value).strip())
    try:
        if not match or is_number(value):
            raise ValueError("write it as '1990-01-31 12:00'")
        year, month, day = (int(part or 1) for part in match.groups()[:3])
        hours, minutes, seconds = (float(part or 0) for part in match.groups()[3:6])
        ahead = 60 * int(match[8] or 0) + int(match[9] or 0)
        minutes += ahead if match[7] == "-" else -ahead
        midnight = require("cftime").datetime(year, month, day, calendar=calendar)
    except ValueError as error:
        raise hc.ArgumentError(
            f"{value!r} is no date of the {calendar} calendar: {error}"
        ) from None
    return midnight + datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _year(calendar: str) -> float:
    return DAY * _DAYS_IN_A_YEAR.get(calendar, 365.2425)


def _unit(name: str, calendar: str) -> float:
    year = _year(calendar)
    known = _SECONDS | {"mon(th)?s?": year / 12, "yrs?|years?": year}
    for form, seconds in known.items():
        if re.fullmatch(form, name.strip(), re.I):
            return seconds
    raise hc.ArgumentError(
        f"the records' times are in {name!r}, which is no unit of time"
    )


def _new_year(date: Any) -> Any:
    return date.replace(month=1, day=1, hour=0, minute=0, second=0, microsecond=0)


def _offsets(values: NDArray[Any], attrs: Any) -> tuple[Any, Any, str]:
    """Seconds from an origin; that date, if there is one; and the calendar."""
    calendar = str(attrs.get("calendar", "standard")).lower()
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s"), None, calendar
    if values.dtype.kind == "M":
        if np.isnat(values).any():
            raise hc.ArgumentError("the time of a record is missing")
        origin = values[0].astype("M8[s]")
        seconds = (values.astype("M8[us]") - origin) / np.timedelta64(1, "s")
        return seconds, date_in(origin, "proleptic_gregorian"), "proleptic_gregorian"
    if values.dtype.kind in "OU":
        if isinstance(values[0], datetime.timedelta):
            return _offsets(values.astype("m8[us]"), attrs)
        calendar = getattr(values[0], "calendar", "proleptic_gregorian")
        dates = [date_in(value, calendar) for value in values]
        seconds = np.array([(date - dates[0]).total_seconds() for date in dates])
        return seconds, dates[0], calendar
    unit, _, origin = str(attrs.get("units") or "s").partition(" since ")
    seconds = values.astype(np.float64) * _unit(unit, calendar)
    # The year 0 is how files say that a climatology belongs to no year.
    if calendar not in _DAYS_IN_A_YEAR:
        origin = re.sub(r"^\s*0+-", "2001-", origin)
    return seconds, date_in(origin, calendar) if origin else None, calendar


def _own_period(seconds: Any, attrs: Any, calendar: str) -> float | None:
    """The period that a climatology's attributes state or imply."""
    units = str(attrs.get("units") or "s")
    if "modulo" in attrs:
        if is_number(attrs["modulo"]):
            return float(attrs["modulo"]) * _unit(units.split(" since ")[0], calendar)
        steps = np.diff(seconds)
        if np.ptp(steps) < 1e-4 * steps.mean():
            return float(len(seconds) * steps.mean())
    elif "climatology" not in attrs:
        is_of_no_year = re.search(r" since +0+-", units)
        if not is_of_no_year or np.ptp(seconds) >= _year(calendar):
            return None
    return _year(calendar)


def own_times(coordinate: Any, period: Any) -> Any:
    """A data set's `coordinate`, or None if it only counts the records of a cycle."""
    if period is None or coordinate.name in _PARTS_OF_A_YEAR:
        return coordinate
    if _placing._is_numbering(coordinate):
        return None
    if coordinate.dtype.kind in "iuf" and not coordinate.attrs.get("units"):
        span, cycle = np.ptp(coordinate.values), duration(period, "period")
        if 10 * span < cycle:
            warn(
                f"the coordinate {coordinate.name!r} has no units, and as seconds its "
                f"records span only {span:g} s of a period of {cycle:g} s; give it the "
                "attribute units, or pass times="
            )
    return coordinate


def read_times(times: Any, count: int, period: Any, start: Any) -> Times:
    """`times` is None, a sequence of numbers or dates, or a DataArray of them."""
    period = None if period is None else duration(period, "period")
    if times is None:
        if period is None:
            raise hc.ArgumentError(
                "the records have no times; give times, or a period that they share "
                "evenly"
            )
        times = (np.arange(count) + 0.5) * (period / count)
    attrs = {**getattr(times, "encoding", {}), **getattr(times, "attrs", {})}
    values = np.asarray(times)
    if values.shape != (count,) or values.dtype.kind not in "iufmMOU":
        raise hc.ArgumentError(
            f"{count} records need as many numbers or dates for times, not an array of "
            f"{values.dtype} with the shape {values.shape}"
        )
    unit = _PARTS_OF_A_YEAR.get(getattr(times, "name", ""))
    if unit and values.dtype.kind in "iuf" and "since" not in attrs.get("units", ""):
        values, attrs = values - 0.5, {"units": f"{unit} since 0000-01-01"}
    seconds, origin, calendar = _offsets(values, attrs)
    if not np.isfinite(seconds).all():
        raise hc.ArgumentError("the time of a record is missing")
    if (falls := np.diff(seconds) <= 0).any():
        raise hc.ArgumentError(
            f"the records' times must rise, but record {falls.argmax() + 1} is no "
            "later than the one before it"
        )
    if origin is None and start is not None:
        raise hc.ArgumentError(
            "start is the date at the time 0, but these records have no dates"
        )

    own = _own_period(seconds, attrs, calendar) if count > 1 else None
    if origin is not None:
        first = origin + datetime.timedelta(seconds=seconds[0])
        zero = date_in(_START if start is None else start, calendar)
        if 360 * DAY <= (own or period or 0) <= 366 * DAY:
            # A year that repeats knows the time of year alone.
            zero = _new_year(first) + (zero - _new_year(zero))
        seconds, origin = seconds - (zero - origin).total_seconds(), zero
    if own is not None:
        seconds = seconds if period is None else seconds * (period / own)
        period = period or own
    if period is not None and np.ptp(seconds) >= period:
        raise hc.ArgumentError(
            f"the records span {np.ptp(seconds):.12g} s, which is not less than their "
            f"period of {period:.12g} s; leave out any that repeat the first"
        )
    return Times(seconds, period, origin)
