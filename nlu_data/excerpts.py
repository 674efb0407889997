"""Shortens and sanitizes users' text for messages and reports."""

import re
from collections.abc import Sequence

# These are control characters, bidirectional overrides, and lone surrogates, which UTF-8 cannot encode.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = re.compile("[\t\r\n]+")


def excerpt(text: str, limit: int) -> str:
    """Return one line of at most `limit` characters. The middle is cut, since long names often differ at the end."""
    line = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], _BREAKS.sub(" ", text))
    if len(line) <= limit:
        return line
    end = limit // 3
    return f"{line[: limit - end - 1]}…{line[-end:]}"


def name_some(names: Sequence[str], limit: int = 20, separator: str = ", ") -> str:
    """List the first `limit` names, and say how many more there are."""
    return separator.join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
