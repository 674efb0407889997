"""Matches the entities that a model found with the spans that an example marks, and names what differs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from nlu_data.entities import Entity, Span, Value
from nlu_data.turns import plain_wording

Outcome = Literal["right", "missed", "extra", "wrong_edges", "wrong_name", "wrong_value"]

# What a number, a date or a time looks like when it is written as a value.
_TYPED_VALUE = re.compile(r"[\d.:-]+")


class Match(NamedTuple):
    """A marked span and a found entity that overlap, or one of them that has no partner."""

    marked: Span | None
    found: Entity | None
    # Whether the value is right. None if the span is not, or if the data gives no value.
    value_right: bool | None = None

    @property
    def outcome(self) -> Outcome:
        marked, found = self.marked, self.found
        if not (marked and found):
            return "missed" if marked else "extra"
        if (marked.entity, marked.role) != (found.entity, found.role):
            return "wrong_name"
        if (marked.start, marked.end) != (found.start, found.end):
            return "wrong_edges"
        return "wrong_value" if self.value_right is False else "right"

    @property
    def span_right(self) -> bool:
        return self.outcome in ("right", "wrong_value")


def match_spans(marked: Sequence[Span], found: Sequence[Entity], entity_types: Mapping[str, str]) -> Iterator[Match]:
    """Yield each span and each entity once, in the text's order. Each list must be in order, without overlaps."""
    at = 0
    for span in marked:
        while at < len(found) and found[at].end <= span.start:
            yield Match(None, found[at])
            at += 1
        if at < len(found) and found[at].start < span.end:
            entity = found[at]
            at += 1
            match = Match(span, entity)
            if match.span_right and _gives_value(span, entity.text, bool(entity_types.get(span.entity))):
                match = Match(span, entity, same_value(span.value, entity.value))
            yield match
        else:
            yield Match(span, None)
    for entity in found[at:]:
        yield Match(None, entity)


def same_value(given: Value, found: Value) -> bool:
    """Whether a value agrees with the data's, which may give a number as text, and leave out the currency."""
    if isinstance(given, dict):
        return isinstance(found, dict) and all(
            same_value(part, found.get(key)) for key, part in given.items() if part is not None
        )
    if isinstance(found, dict):
        return same_value(given, found.get("amount"))
    if isinstance(given, str) and isinstance(found, str):
        return plain_wording(given) == plain_wording(found)
    try:
        return float(given) == float(found)
    except (TypeError, ValueError, OverflowError):
        return bool(given == found)


def _gives_value(span: Span, text: str, typed: bool) -> bool:
    # Rasa's files repeat the text as the value, and "six" says nothing of which number was meant.
    repeats_text = typed and span.value == text and not _TYPED_VALUE.fullmatch(text)
    return span.value is not None and not repeats_text
