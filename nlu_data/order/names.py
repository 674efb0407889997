"""The names of columns that show the order of turns."""

import re
from functools import lru_cache

from nlu_data.columns import name_key

_TURN = "(turn|utterance|utt|message|msg|sequence|seq)"
_COUNT = "(#|number|num|no|nr|index|idx|order|position|seq)"
_WHOSE = "(turn|utterance|utt|message|msg|event|sent|send|created|creation|received|start|begin)"
_DATE = f"{_WHOSE}?date"
# An id, or a word with other uses, often shows the order but need not.
_MAYBE = "turnid|utteranceid|index|order|position|step|sent"

# Most telling first.
_KINDS = [
    re.compile(pattern)
    for pattern in (
        f"turn|sequence|seq|{_TURN}{_COUNT}",
        f"({_WHOSE}?(timestamp|datetime|ts)|{_WHOSE}(at|on)|created)(utc|ms)?",
        _DATE,
        f"({_WHOSE}?time|start|begin)(utc|ms)?",
        _MAYBE,
    )
]
# As in "Time (UTC)", "Turn No." and "Date/Time".
_DECORATION = re.compile(r"\([^()]*\)|[./@]")


@lru_cache(maxsize=256)
def order_columns(names: tuple[str, ...]) -> list[str]:
    """The first of them that tells two rows apart decides."""
    return [name for kind in _KINDS for name in names if kind.fullmatch(_key(name))]


@lru_cache(maxsize=256)
def date_column(names: tuple[str, ...]) -> str | None:
    return next((name for name in names if re.fullmatch(_DATE, _key(name))), None)


@lru_cache(maxsize=256)
def may_hold_words(name: str) -> bool:
    return bool(re.fullmatch(_MAYBE, _key(name)))


def _key(name: str) -> str:
    return _DECORATION.sub("", name_key(name))
