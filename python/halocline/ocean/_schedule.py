"""When an output is due, in seconds of the model's time and by its calendar."""

import datetime
import math
from typing import Any

import numpy as np

import halocline as hc

from .._optional import require
from .._options import entries
from ._times import date_in, duration, is_duration

# Each of CF's names, and the one that stands for the same calendar.
CALENDARS = {
    "proleptic_gregorian": "proleptic_gregorian",
    "standard": "standard",
    "gregorian": "standard",
    "julian": "julian",
    "noleap": "noleap",
    "365_day": "noleap",
    "all_leap": "all_leap",
    "366_day": "all_leap",
    "360_day": "360_day",
}
_MONTHS = {"month": 1, "year": 12}


def _calendar(given: object, start: object) -> str:
    if given is None:
        given = getattr(start, "calendar", None) or "proleptic_gregorian"
    if not isinstance(given, str) or given not in CALENDARS:
        raise hc.ArgumentError(
            f"calendar is one of {', '.join(CALENDARS)}, not {given!r}"
        )
    return CALENDARS[given]


def _interval(given: Any) -> float | str | None:
    if isinstance(given, str) and given not in _MONTHS:
        raise hc.ArgumentError(
            "interval is a number of seconds, a timedelta, 'month' or 'year', not "
            f"{given!r}"
        )
    if given is None or isinstance(given, str):
        return given
    return duration(given, "interval")


class Schedule:
    """The arguments of `Output` that concern time.

    Attributes:
        span: How much of the end of each interval a mean covers; None for snapshots.
        first, last: The times between which the output is active.
    """

    def __init__(
        self, start: Any, calendar: Any, interval: Any, mean: Any, during: Any
    ) -> None:
        self.calendar = _calendar(calendar, start)
        self.units = f"seconds since {start}"
        self._zero = self._date_at_zero(start)
        if self._zero is None:
            raise hc.ArgumentError(
                f"start is a date such as '2000-01-01 00:00:00' in the {self.calendar} "
                f"calendar, not {start!r}"
            )
        self.interval = _interval(interval)
        self.span = self._span(mean)
        ends = [None, None] if during is None else entries(during)
        if ends is None or len(ends) != 2:
            raise hc.ArgumentError(
                "during is a pair of times or dates, of which either may be None, not "
                f"{during!r}"
            )
        self.first = -math.inf if ends[0] is None else self._time(ends[0])
        self.last = math.inf if ends[1] is None else self._time(ends[1])
        if not self.first < self.last:
            raise hc.ArgumentError(
                f"during must end after it begins, but it runs from {self.first:g} s "
                f"to {self.last:g} s"
            )
        if self.last < 0:
            raise hc.ArgumentError(
                f"during ends at {ends[1]}, before the start, {start}, so nothing "
                "would be written"
            )

    def _date_at_zero(self, start: Any) -> Any:
        try:
            return require("cftime").num2date(
                0, f"seconds since {start}", self.calendar
            )
        except (TypeError, ValueError):
            return None

    def starts_at(self, start: Any) -> bool:
        return bool(self._date_at_zero(start) == self._zero)

    def _span(self, mean: Any) -> float | None:
        if isinstance(mean, bool | np.bool):
            return math.inf if mean else None
        if not (is_duration(mean) or isinstance(mean, np.timedelta64)):
            raise hc.ArgumentError(
                f"mean is True, False, or a length of time, not {mean!r}"
            )
        span = duration(mean, "mean")
        if self.interval is None or (
            isinstance(self.interval, float) and span > self.interval
        ):
            raise hc.ArgumentError(
                f"mean={mean!r} asks for the last {span:g} s of each interval, which "
                "needs an interval at least as long; mean=True covers all of it"
            )
        return span

    def _time(self, given: Any) -> float:
        if isinstance(given, datetime.timedelta | np.timedelta64):
            return float(np.timedelta64(given) / np.timedelta64(1, "s"))
        if is_duration(given):
            return float(given)
        return float((date_in(given, self.calendar) - self._zero).total_seconds())

    def describe(self) -> tuple[Any, ...]:
        return (
            self.units,
            self.calendar,
            self.interval,
            self.span,
            self.first,
            self.last,
        )

    @property
    def is_plain(self) -> bool:
        """Whether it takes a snapshot whenever it is told to."""
        return self.describe()[2:] == (None, None, -math.inf, math.inf)

    def mark_after(self, time: float) -> float:
        """The next end of an interval. The first is at the time 0."""
        if self.interval is None:
            return math.inf
        if time < 0:
            return 0.0
        if isinstance(self.interval, float):
            return (math.floor(time / self.interval) + 1) * self.interval
        now = self._zero + datetime.timedelta(seconds=math.floor(time * 1e3) / 1e3)
        months = _MONTHS[self.interval]
        years, month = divmod((now.month - 1) // months * months + months, 12)
        midnight = dict(hour=0, minute=0, second=0, microsecond=0)
        mark = now.replace(year=now.year + years, month=month + 1, day=1, **midnight)
        return float((mark - self._zero).total_seconds())
