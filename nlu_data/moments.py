"""Parses the moment at which a turn was said, from which its relative dates count."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from nlu_data.errors import DataError

# Beside RFC 3339, this takes the forms that databases and Arrow write: no seconds, and an offset of +01 or +0100.
_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?[0-5]\d)?)", re.ASCII)


def parse_moment(value: object) -> datetime:
    """Return an RFC 3339 time, or a typed timestamp, as a `datetime` with its offset. Raise `DataError` for any other.

    A typed timestamp with no zone, as a workbook has, keeps the date and the time that it shows.
    """
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    text = str(value).strip()
    if _WITH_OFFSET.fullmatch(text.upper()):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    raise DataError(f"{text[:40]!r} is not a date and time with an offset from UTC, such as 2027-03-12T19:30:00+01:00")
