"""Handles clock rollovers: at midnight, after twelve, after the hour, and when daylight saving ends."""

import pickle
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from itertools import accumulate, groupby, pairwise, repeat
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from nlu_data.readers.order.keys import (
    TIME_OF_DAY,
    OrderKey,
    date_column,
    is_time_of_day,
    parse_order_key,
    without_placeholder_date,
)
from nlu_data.readers.records import Row
from nlu_data.readers.source import Source
from nlu_data.spill import TemporaryDatabase

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_NO_OFFSET = timedelta()


class Cycle(NamedTuple):
    """One way for a clock to roll over. Two values share a cycle if it may have rolled over between them."""

    period: float
    # A decrease counts as a rollover if that implies a pause between the turns of at most this many seconds.
    pause: float
    # Up to this pause, a rollover is possible but not certain. If it is 0, only turns that are otherwise in order can
    # show one.
    possible_pause: float
    # Which day or hour it is, for a cycle that happens within one.
    within: float = 0


class OrderValue(NamedTuple):
    """A value of an order column, as it is written and as it is parsed."""

    text: str
    order_key: OrderKey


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
# A jump forward is also valid as it stands, so it takes a much shorter pause to show that it is really a step back.
_BACKWARD_SHARE = 1 / 6
_MIN_JUMP = _SHORT_TWELVE.period - _SHORT_TWELVE.pause

_HALF_OF_DAY = re.compile(r"\d\s*[ap]\.?m\b", re.IGNORECASE)
_ZONE = re.compile(r":\d\d[\d.,]*\s*(Z|UTC|GMT|[+-]\d)")
_WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+\d\d?:\d\d[\d:. apm]*", re.IGNORECASE)
_YEAR = re.compile(r"\d{4}|\d[./-]\w+[./-]\d")


def elapsed(earlier: OrderValue, later: OrderValue, dated: bool = False) -> float:
    """The time from one turn to the next, which is negative if they are out of order.

    `dated` says that another column gives both the same date, so the later time cannot be of the day before.
    """
    step = later.order_key.since(earlier.order_key)
    if 0 <= step < _MIN_JUMP:
        return step
    for cycle in cycles(earlier) & cycles(later):
        if step < 0 < step + cycle.period <= cycle.pause:
            return step + cycle.period
        if not (dated or cycle.within) and 0 < cycle.period - step <= cycle.pause * _BACKWARD_SHARE:
            return step - cycle.period
    return step


@lru_cache(maxsize=1024)
def cycles(time: OrderValue) -> frozenset[Cycle]:
    """Return the cycles that may apply to a value, judging by how it is written."""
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
    for seconds in {reading for reading in time.order_key if reading is not None}:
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


class _Turn(NamedTuple):
    position: int
    line: int
    time: OrderValue
    # The date, if it has a column of its own beside a time of day.
    date: OrderKey | None


class RolloverCorrector:
    """Collects each conversation's times on disk, since only all of them together show where its clock rolled over."""

    def __init__(self, source: Source, column: str) -> None:
        self._source = source
        self._column = column
        self._disk = TemporaryDatabase(
            "times (id TEXT, position INTEGER, turn BLOB, PRIMARY KEY (id, position)) WITHOUT ROWID"
        )

    def add(self, row: Row, value: object, order_key: OrderKey) -> None:
        if ":" in (text := str(value).strip()):
            dates = date_column(tuple(row.fields)) if is_time_of_day(text) else None
            turn = row.line, text, tuple(order_key), parse_order_key(row.fields[dates]) if dates else None
            self._disk.execute(
                "INSERT INTO times VALUES (?, ?, ?)", row.conversation_id, row.position, pickle.dumps(turn)
            )

    def corrections(self) -> Iterator[tuple[Any, ...]]:
        """Yield the seconds to add to a row's two readings, and its position. Raise `DataError` if that is a guess."""
        for _, stored in groupby(self._stored(), key=lambda each: each[0]):
            turns = [turn for _, turn in stored]
            days: defaultdict[OrderKey | None, list[_Turn]] = defaultdict(list)
            for turn in turns:
                days[turn.date].append(turn)
            if len(days) == 1 or None in days:
                shifts = zip(self._shifts(turns, dated=None not in days), turns, strict=True)
                yield from ((shift, shift, turn.position) for shift, turn in shifts if shift)
                continue
            for date, day in days.items():
                for shift, turn in zip(_in_order([turn.time for turn in day], True) or repeat(0), day, strict=False):
                    yield *(reading and reading + shift for reading in date or ()), turn.position

    def close(self) -> None:
        self._disk.close()

    def _stored(self) -> Iterator[tuple[str, _Turn]]:
        for conversation, position, stored in self._disk.stream("SELECT * FROM times ORDER BY id, position"):
            line, text, order_key, date = pickle.loads(stored)
            yield conversation, _Turn(position, line, OrderValue(text, OrderKey(*order_key)), date)

    def _shifts(self, turns: Sequence[_Turn], dated: bool) -> list[float]:
        times = [turn.time for turn in turns]
        in_order = _in_order(times, dated)
        if in_order and not any(in_order):
            return in_order
        offsets = [time.order_key.since(times[0].order_key) for time in times]
        before, after = max(pairwise(sorted(offsets)), key=lambda pair: pair[1] - pair[0])
        # This is how long the conversation took, if it began after its widest gap and the clock then rolled over.
        lengths = {each: each.period - (after - before) for each in frozenset.intersection(*map(cycles, times))}
        possible = [cycle for cycle, length in lengths.items() if length <= cycle.possible_pause]
        for cycle in possible:
            if lengths[cycle] <= cycle.pause:
                return [cycle.period * (offset <= before) for offset in offsets]
        if in_order:
            return in_order
        if possible:
            early, late = turns[offsets.index(before)], turns[offsets.index(after)]
            raise self._source.error(
                early.line,
                f"{self._column!r} does not show whether {early.time.text} came before {late.time.text} on line "
                f"{late.line}, or after it, once the clock had started again: write whole dates and times, "
                "as 2024-01-31T23:59:00Z, or give --file-order if the turns are in order",
            )
        # Small steps show a long conversation with a few turns out of place, as opposed to a shuffled one.
        pauses = ((abs(elapsed(*pair, dated)), cycles(pair[0])) for pair in pairwise(times))
        if all(any(pause <= cycle.pause for cycle in known) or not known for pause, known in pauses):
            return _rollover_shifts(times, dated)
        return [0] * len(times)


def _in_order(times: Sequence[OrderValue], dated: bool) -> list[float] | None:
    """Return the shifts for turns that are listed oldest first, or clearly newest first across a rollover."""
    if all(elapsed(*pair, dated) >= 0 for pair in pairwise(times)):
        return _rollover_shifts(times, dated)
    backwards = times[::-1]
    if all(elapsed(*pair, dated) >= 0 for pair in pairwise(backwards)) and any(
        shifts := _rollover_shifts(backwards, dated)
    ):
        return shifts[::-1]
    return None


def _rollover_shifts(times: Sequence[OrderValue], dated: bool) -> list[float]:
    """Return the seconds that rollovers have taken off each turn's time. Rounding keeps equal times equal."""
    lost = (round(elapsed(then, now, dated) - now.order_key.since(then.order_key)) for then, now in pairwise(times))
    return list(accumulate(lost, initial=0))
