"""Clocks that start again: at midnight, after twelve, after the hour, and when daylight saving ends."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from nlu_data.order.moments import TIME_OF_DAY, Moment, without_placeholder_date

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_NO_OFFSET = timedelta()


class Cycle(NamedTuple):
    """One way for a clock to start again. Two values share a cycle if it may have done so between them."""

    period: float
    # A fall is the clock starting again if that leaves no longer a pause than this.
    pause: float
    # Up to this pause, it may be. With none, only turns that are otherwise in order can show the cycle.
    possible_pause: float
    # Which day or hour it is, for a cycle that happens within one.
    within: float = 0


class Time(NamedTuple):
    """A value as it is written and as it is read."""

    text: str
    moment: Moment


_MIDNIGHT = Cycle(_DAY, 6 * _HOUR, 12 * _HOUR)
_TWELVE = Cycle(12 * _HOUR, _HOUR, 3 * _HOUR)
_HOURLY = Cycle(_HOUR, 10 * _MINUTE, 20 * _MINUTE)
_WEEKLY = Cycle(7 * _DAY, 2 * _DAY, 3 * _DAY)
# A date with no year is read in a leap year.
_YEARLY = Cycle(366 * _DAY, 31 * _DAY, 92 * _DAY)
# `23:59` is read as minutes and seconds, so as hours and minutes its cycles are a sixtieth as long.
_SHORT_MIDNIGHT, _SHORT_TWELVE = (Cycle(*(length / 60 for length in cycle)) for cycle in (_MIDNIGHT, _TWELVE))
# The hours that most countries repeat, for times with no date to check.
_REPEATED_HOURS = (1, 2, 3)
# A leap forward also fits its face value, so it takes a much shorter pause to show that it is a step back.
_BACKWARD_SHARE = 1 / 6
_LEAST_LEAP = _SHORT_TWELVE.period - _SHORT_TWELVE.pause

_HALF_OF_DAY = re.compile(r"\d\s*[ap]\.?m\b", re.IGNORECASE)
_ZONE = re.compile(r":\d\d[\d.,]*\s*(Z|UTC|GMT|[+-]\d)")
_WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+\d\d?:\d\d[\d:. apm]*", re.IGNORECASE)
_YEAR = re.compile(r"\d{4}|\d[./-]\w+[./-]\d")


def elapsed(earlier: Time, later: Time, dated: bool = False) -> float:
    """The time from one turn to the next, which is negative if they are out of order.

    `dated` says that another column gives both the same date, so the later time cannot be of the day before.
    """
    step = later.moment.since(earlier.moment)
    if 0 <= step < _LEAST_LEAP:
        return step
    for cycle in cycles(earlier) & cycles(later):
        if step < 0 < step + cycle.period <= cycle.pause:
            return step + cycle.period
        if not (dated or cycle.within) and 0 < cycle.period - step <= cycle.pause * _BACKWARD_SHARE:
            return step - cycle.period
    return step


@lru_cache(maxsize=1024)
def cycles(time: Time) -> frozenset[Cycle]:
    text = without_placeholder_date(time.text)
    if clock := TIME_OF_DAY.fullmatch(text):
        return frozenset(_cycles_of_clock(clock))
    if ":" not in text:
        return frozenset()
    if _WEEKDAY.fullmatch(text):
        return frozenset([_WEEKLY])
    if not _YEAR.search(text):
        return frozenset([_YEARLY] if re.search("[A-Za-z]{3}", text) else [])
    if _ZONE.search(text):
        return frozenset()
    found = []
    for seconds in {reading for reading in time.moment if reading is not None}:
        if 1 <= seconds % _DAY // _HOUR <= 12 and not _HALF_OF_DAY.search(text):
            found.append(_TWELVE._replace(possible_pause=0, within=seconds // _DAY))
        if _is_repeated_somewhere(seconds // _HOUR):
            found.append(_HOURLY._replace(within=seconds // _HOUR))
    return frozenset(found)


def _cycles_of_clock(clock: re.Match[str]) -> list[Cycle]:
    first, suffix = int(clock["first"]), clock["suffix"]
    on_twelve = 1 <= first <= 12 and not suffix
    if not clock["third"] and not suffix:
        whole = not clock["fraction"]
        fits = {_HOURLY: first < 60, _SHORT_MIDNIGHT: whole and first < 24, _SHORT_TWELVE: whole and on_twelve}
    else:
        repeated = first in _REPEATED_HOURS and suffix.strip().casefold() in ("", "am", "a.m.")
        fits = {_MIDNIGHT: first < 24, _TWELVE: on_twelve, _HOURLY._replace(within=first): repeated}
    return [cycle for cycle, fit in fits.items() if fit]


@lru_cache(maxsize=4096)
def _is_repeated_somewhere(hour: float) -> bool:
    """Whether any time zone's clocks showed this hour, counted from 1970, twice."""
    # No country changes its clocks by day, and asking every zone is slow.
    if hour < 0 or 4 < hour % 24 < 22:
        return False
    first = datetime.fromtimestamp(hour * _HOUR, UTC).replace(tzinfo=None)
    second = first.replace(fold=1)
    return any((zone.utcoffset(first) or _NO_OFFSET) > (zone.utcoffset(second) or _NO_OFFSET) for zone in _zones())


@cache
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones()]
