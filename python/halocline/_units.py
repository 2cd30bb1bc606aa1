"""Compares units as files spell them, through UDUNITS, which cf-units carries."""

import enum
import re
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._optional import require
from ._warn import warn

_METRE = r"(m|met(er|re)s?)"
_PER_SECOND = r"([ ./]s(ec(ond)?)?(\^?-1)?|s\^?-1)"
_DEGREE = r"([°º]|deg(\.|rees?)?)[ _]?"
# What ocean data mean by spellings that UDUNITS lacks or reads otherwise: to it,
# "degrees Kelvin" is an angle times a temperature, "C" a coulomb and "ppt" 1e-12.
_SPELLINGS = {
    "m": _METRE,
    "cm": rf"c(enti)?{_METRE}",
    "km": rf"k(ilo)?{_METRE}",
    "m/s": _METRE + _PER_SECOND,
    "cm/s": rf"c(enti)?{_METRE}{_PER_SECOND}",
    "K": rf"({_DEGREE})?k(elvins?)?",
    "degC": rf"({_DEGREE})?(c|cel[sc]ius|centigrade)|℃|oc",
    "degF": rf"({_DEGREE})?f(ahrenheit)?",
    "Pa": r"pa",
    "hPa": r"hpa",
    "mbar": r"mb(ar)?",
    "dbar": r"db",
    "degrees_east": _DEGREE + r"e(ast)?",
    "degrees_north": _DEGREE + r"n(orth)?",
    "1e-3": r"psu|pss([ -]?78)?|ppt|gr/kg",
}
# Any two of these are known to differ, even if cf-units is not installed.
_DISTINCT = ("m", "cm", "km", "m/s", "cm/s", "K", "degC", "degF")
_METRES = {"m": 1.0, "cm": 0.01, "km": 1000.0}


class Match(enum.Enum):
    SAME = enum.auto()
    # The same numbers would mean something else.
    OTHER = enum.auto()
    UNKNOWN = enum.auto()


def spelling(units: object) -> str:
    """One text for all the ways in which a unit is commonly written; "" for none."""
    text = units.decode(errors="replace") if isinstance(units, bytes) else units
    text = "" if text is None else " ".join(str(text).replace("\0", " ").split())
    known = (n for n, form in _SPELLINGS.items() if re.fullmatch(form, text, re.I))
    return next(known, text)


def _parse(text: str) -> Any:
    """The unit of UDUNITS, or None if it or the library is unknown."""
    try:
        cf_units = require("cf_units")
    except ModuleNotFoundError:
        return None
    text = re.sub(rf"\b{_DEGREE}([CKF])(elsius|elvin)?\b", r"deg\3", text, flags=re.I)
    text = re.sub(r"\bdyn\b", "dyne", text)
    # Old files are in capitals, in which UDUNITS knows names but not symbols.
    for attempt in (text, text.lower(), re.sub(r"\bM(?=\b|\d)", "m", text)):
        try:
            with cf_units.suppress_errors():
                unit = cf_units.Unit(attempt)
        except ValueError:
            continue
        return unit if unit.is_udunits() else None
    return None


def _conversion(given: str, wanted: str) -> tuple[float, float] | None:
    """What 1 and 2 of the `given` unit are in the `wanted` one, if that is known."""
    if given == wanted:
        return 1.0, 2.0
    if given in _METRES and wanted in _METRES:
        return (factor := _METRES[given] / _METRES[wanted]), 2 * factor
    source, target = _parse(given), _parse(wanted)
    if source is None or target is None or not source.is_convertible(target):
        return None
    return source.convert(1.0, target), source.convert(2.0, target)


def scale(given: object, wanted: object) -> float | None:
    """The factor from one unit to the other, or None if there is none."""
    pair = _conversion(spelling(given), spelling(wanted))
    if pair is None or not np.isclose(2 * pair[0], pair[1], rtol=1e-12, atol=0):
        return None
    return 1.0 if abs(pair[0] - 1) < 1e-12 else pair[0]


def compare(given: object, wanted: object) -> Match:
    """A unit that is not stated is taken to be the other one."""
    first, second = spelling(given), spelling(wanted)
    if not first or not second or first == second:
        return Match.SAME
    if first in _DISTINCT and second in _DISTINCT:
        return Match.OTHER
    if (pair := _conversion(first, second)) is None:
        return Match.SAME if first.lower() == second.lower() else Match.UNKNOWN
    if np.allclose(pair, (1, 2), rtol=1e-9, atol=0):
        return Match.SAME
    # Practical salinity is labelled both 1 and 1e-3, with the same numbers.
    if {scale(first, "1"), scale(second, "1")} == {1, 1e-3}:
        return Match.UNKNOWN
    return Match.OTHER


def check(given: object, wanted: object, is_computed: bool = False) -> None:
    """Refuses data in units other than the field's, and warns if it cannot tell.

    Data that were computed may have been converted, and have kept their old label.
    """
    match = compare(given, wanted)
    facts = f"the data are in {given}, but the field is in {wanted}"
    if match is Match.OTHER:
        advice = "convert them, and change their units attribute"
        if not is_computed or {spelling(given), spelling(wanted)} <= {*_DISTINCT}:
            raise ArgumentError(f"{facts}; {advice}")
        warn(f"{facts}, and the numbers are taken as they are; {advice}")
    if match is Match.UNKNOWN:
        aid = "" if _parse("m") else ", or install cf-units to have them compared"
        warn(
            f"{facts}, and the numbers are taken as they are; if the two mean the "
            f"same, give both one units attribute{aid}"
        )
