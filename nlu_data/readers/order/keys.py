"""Parses turn numbers and times into sort keys, and recognizes the columns that hold them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from nlu_data.readers.columns import name_key

TIME_OF_DAY = re.compile(
    r"(?P<first>\d\d?):\d\d(?P<third>:\d\d)?(?P<fraction>[.,]\d+)?(?P<suffix>[A-Za-z. ]*(?:[+-]\d[\d:]*)?)"
)

_NUMBER = re.compile(r"[+-]?\d{1,30}([.,]\d+)?([eE][+-]?\d{1,2})?")
_CLOCK = re.compile(r"(?:(\d+) days?, )?(?:(\d{1,9}):)?(\d{1,9}):(\d\d(?:[.,]\d+)?)")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2\d\d")
_TIME_OR_YEAR = re.compile(r"\d:\d\d|\b(19|20)\d\d\b")
# The days that Excel, pandas and databases give to a time that has none.
_PLACEHOLDER_DATE = re.compile(r"(1899-12-3[01]|1900-01-01|1970-01-01)[ T](?=\d\d:)")
# dateutil reads GMT+2 as POSIX does, as two hours behind.
_BEFORE_OFFSET = re.compile(r"(GMT|UTC)(?=[+-]\d)")
_SUMMER_TIME = re.compile(r"[A-Z]+DT|BST|[CEMW]EST|MESZ")
_MAX_CHARACTERS = 60
_DEFAULT_DAY = datetime(2000, 1, 1)

_TURN = "(turn|utterance|utt|message|msg|sequence|seq)"
_COUNT = "(#|number|num|no|nr|index|idx|order|position|seq)"
_TIME_PREFIX = "(turn|utterance|utt|message|msg|event|sent|send|created|creation|received|start|begin)"
_DATE = f"{_TIME_PREFIX}?date"
# An id, or a word with other uses, often shows the order but need not.
_AMBIGUOUS = "turnid|utteranceid|index|order|position|step|sent"

# The most reliable kinds of column come first.
_NAME_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        f"turn|sequence|seq|{_TURN}{_COUNT}",
        f"({_TIME_PREFIX}?(timestamp|datetime|ts)|{_TIME_PREFIX}(at|on)|created)(utc|ms)?",
        _DATE,
        f"({_TIME_PREFIX}?time|start|begin)(utc|ms)?",
        _AMBIGUOUS,
    )
]
# As in "Time (UTC)", "Turn No." and "Date/Time".
_DECORATION = re.compile(r"\([^()]*\)|[./@]")


class OrderKey(NamedTuple):
    """A turn number, or a time in seconds, under the two readings of a date: day first and month first.

    01/02/2024 has two readings, and 13/02/2024 has no month-first one. For any other value the two are equal.
    """

    day_first: float | None
    month_first: float | None

    def since(self, earlier: "OrderKey") -> float:
        """Return the difference from `earlier`. Turns are close in time, so the smaller of two readings is used."""
        steps = [now - then for now, then in zip(self, earlier, strict=True) if now is not None and then is not None]
        return min(steps, key=abs, default=0.0)


def parse_order_key(value: object) -> OrderKey | None:
    text = without_placeholder_date(str(value).strip())
    if len(text) > _MAX_CHARACTERS:
        return None
    if (number := _unambiguous(text)) is not None:
        return OrderKey(number, number)
    if date := _DAY_AND_MONTH.search(text):
        first, second = int(date[1]), int(date[3])
        order_key = OrderKey(_parse(text, True) if second <= 12 else None, _parse(text, False) if first <= 12 else None)
    else:
        # dateutil would make a date of nearly anything, such as the id "a-12".
        number = _parse(text, False) if _TIME_OR_YEAR.search(text) else None
        order_key = OrderKey(number, number)
    return None if order_key == (None, None) else order_key


def without_placeholder_date(text: str) -> str:
    found = _PLACEHOLDER_DATE.match(text)
    return text[found.end() :] if found else text


def is_time_of_day(text: str) -> bool:
    return bool(TIME_OF_DAY.fullmatch(without_placeholder_date(text)))


def _unambiguous(text: str) -> float | None:
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    with suppress(ValueError):
        return _seconds(datetime.fromisoformat(text))
    return None


def _parse(text: str, day_first: bool) -> float | None:
    from dateutil import parser

    with suppress(ValueError, OverflowError):
        return _seconds(
            parser.parse(_BEFORE_OFFSET.sub("", text), default=_DEFAULT_DAY, dayfirst=day_first, tzinfos=_zone)
        )
    return None


def _zone(name: str | None, offset: int | None) -> int:
    """Return an offset for dateutil. A name such as CST is ambiguous, so only its daylight-saving hour is counted."""
    return offset or (3600 if _SUMMER_TIME.fullmatch(name or "") else 0)


def _seconds(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


@lru_cache(maxsize=256)
def order_columns(names: tuple[str, ...]) -> list[str]:
    """Return the columns that show the order of turns. The first in which two rows differ decides."""
    return [name for kind in _NAME_PATTERNS for name in names if kind.fullmatch(_key(name))]


@lru_cache(maxsize=256)
def date_column(names: tuple[str, ...]) -> str | None:
    return next((name for name in names if re.fullmatch(_DATE, _key(name))), None)


@lru_cache(maxsize=256)
def may_hold_words(name: str) -> bool:
    return bool(re.fullmatch(_AMBIGUOUS, _key(name)))


def _key(name: str) -> str:
    return _DECORATION.sub("", name_key(name))
