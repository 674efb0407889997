"""Reads the entities that a row marks, in an `entities` list or in its text's markup, and checks their offsets."""

import ast
import json
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from nlu_data.entities import Span, Value
from nlu_data.errors import DataError
from nlu_data.excerpts import excerpt
from nlu_data.file_formats import MARKUP_FORMATS
from nlu_data.markup import parse_markup
from nlu_data.readers.columns import column_named
from nlu_data.readers.json_values import to_json
from nlu_data.readers.records import WITHOUT_ENTITIES, Record, field_text
from nlu_data.readers.source import Source

_FORM = 'a list such as [{"entity": "city", "start": 7, "end": 11}]'

_log = logging.getLogger(__name__)


class SpanReader:
    """Reads each row's spans. `finish` then reports what only the whole source can show."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._spans = 0
        # The place of each row whose `entities` holds no spans, and of each span that was left out or looks wrong.
        self._other_content: list[str] = []
        self._overlapping: list[str] = []
        self._one_short: list[str] = []

    def read(self, record: Record, written: str) -> tuple[str, Sequence[Span]]:
        """Return a text as the file has it without markup or outer white space, and its spans. Raises `DataError`."""
        source = self._source
        items = record.entities
        if items is None and source.with_entities:
            items = self._listed(record)
        # A list's offsets count the markup too, so a row has one or the other.
        if not items and not source.options.no_markup:
            if source.format in MARKUP_FORMATS:
                written, items = parse_markup(written)
            elif source.format in ("json", "jsonl") and source.with_entities and _has_markup(written):
                source.skip("markup in JSON, which stays text: list the entities in 'entities'")
        text = written.strip()
        if not text or not items or not source.with_entities:
            return text, ()
        place = self._place(record)
        shift = len(written) - len(written.lstrip())
        spans = [_span(item, written, shift, place) for item in items]
        source.skip("the group of an entity", sum(item.get("group") not in (None, "") for item in items))
        self._spans += len(spans)
        self._one_short += [place for span in spans if _ends_one_short(text, span)]
        return text, tuple(self._without_overlaps(spans, len(text)))

    def finish(self) -> None:
        if self._other_content and self._spans:
            raise DataError(f"{self._other_content[0]}: 'entities' must be {_FORM}: correct it, or {WITHOUT_ENTITIES}")
        if self._other_content:
            _log.warning("%s: 'entities' is not %s, so that column is not read", self._other_content[0], _FORM)
        if self._overlapping:
            _log.warning(
                "%s: entities cannot overlap, so the longer span is kept, or else the first; %d left out",
                self._overlapping[0],
                len(self._overlapping),
            )
        if len(self._one_short) > self._spans / 2:
            _log.warning(
                "%s: %d of the %d spans stop one character short of a word's end: if 'end' is inclusive, add 1 to it",
                self._one_short[0],
                len(self._one_short),
                self._spans,
            )

    def _place(self, record: Record) -> str:
        place = self._source.place(record.line)
        return f"{place}, {record.part}" if record.part else place

    def _listed(self, record: Record) -> Sequence[Any]:
        """Return the row's list of entities. Other data has columns of that name too, so those are only noted."""
        name = column_named(tuple(record.fields), "entities")
        value = None if name is None or self._source.columns.field_of(name) else record.fields[name]
        if isinstance(value, str):
            value = _decoded(value.strip())
        if not value or value != value:
            return ()
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict) and "entity" in item and ("start" in item or "end" in item) for item in items):
            return items
        self._other_content.append(self._place(record))
        return ()

    def _without_overlaps(self, spans: Iterable[Span], length: int) -> list[Span]:
        distinct: dict[tuple[str, int, int, str], Span] = {}
        for span in spans:
            distinct.setdefault((span.entity, span.start, span.end, span.role), span)
        kept, taken = [], bytearray(length)
        for span in sorted(distinct.values(), key=lambda span: span.start - span.end):
            # No span that was kept is shorter than this one, so any overlap includes one of its ends.
            if taken[span.start] or taken[span.end - 1]:
                self._overlapping.append(span.place)
            else:
                taken[span.start : span.end] = b"\1" * (span.end - span.start)
                kept.append(span)
        return sorted(kept, key=lambda span: span.start)


def _has_markup(text: str) -> bool:
    try:
        return bool(parse_markup(text)[1])
    except DataError:
        return True


def _decoded(cell: str) -> object:
    """Decode a list that a table's cell holds as JSON, or as pandas writes it. Any other text is returned as it is."""
    if not cell.startswith(("[", "{", "null")):
        return cell
    for decode in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return decode(cell)
    if "entity" in cell and "start" in cell:
        raise DataError(f"'entities' is not valid JSON: write {_FORM}, or {WITHOUT_ENTITIES}")
    return cell


def _span(item: object, written: str, shift: int, place: str) -> Span:
    if not isinstance(item, dict):
        raise DataError(f"'entities' must be {_FORM}, and it holds {excerpt(str(item), 40)!r}")
    name = field_text("entity", item.get("entity"))
    if not name:
        raise DataError("an entity has no name: give it one in 'entity'")
    start, end = _offset(item, "start", name), _offset(item, "end", name)
    words = written[start:end]
    # A span may repeat its words, as those that `label` writes do.
    expected = item["text"].strip() if isinstance(item.get("text"), str) else None
    if not 0 <= start <= end <= len(written):
        problem = "ends before it starts" if end < start else f"lies outside the text, of {len(written):,} characters"
    elif not words.strip():
        problem = "is empty"
    elif expected and expected.casefold() != words.strip().casefold():
        problem = f"covers {excerpt(words, 40)!r}, and its 'text' is {excerpt(expected, 40)!r}"
    else:
        start += len(words) - len(words.lstrip()) - shift
        role = field_text("role", item.get("role"))
        return Span(name, start, start + len(words.strip()), role, _plain(item.get("value")), place)
    advice = _likely_cause(written, start, end, expected) or "correct it"
    raise DataError(f"the span of {name[:40]!r} from {start} to {end} {problem}: {advice}, or {WITHOUT_ENTITIES}")


def _offset(item: dict[str, Any], key: str, name: str) -> int:
    text = field_text(key, item.get(key)).removesuffix(".0")
    if not text.removeprefix("-").isdecimal() or len(text) > 18:
        found = f"it is {text[:40]!r}" if text else "it has none"
        problem = f"the span of {name[:40]!r} needs a whole number as its {key!r}, and {found}"
        raise DataError(f"{problem}: correct it, or {WITHOUT_ENTITIES}")
    return int(text)


def _likely_cause(text: str, start: int, end: int, expected: str | None) -> str | None:
    """Say how else the offsets may have been counted, if they fit the text that way."""
    if not 0 <= start <= end:
        return None
    if text[start : end + 1].strip() == expected if expected else start == end and text[start : end + 1].strip():
        return "'end' seems to be inclusive, so add 1 to it"
    for unit, encoding, width in (("UTF-16 units, as in JavaScript", "utf-16-le", 2), ("bytes", "utf-8", 1)):
        with suppress(UnicodeError):
            encoded = text.encode(encoding)
            words = encoded[start * width : end * width].decode(encoding).strip()
            if words and end * width <= len(encoded) and words == (expected or words):
                return f"the offsets seem to count {unit}, so convert them to code points"
    return None


def _ends_one_short(text: str, span: Span) -> bool:
    around = text[span.end - 1 : span.end + 1]
    return (
        len(around) == 2 and around.isascii() and around.isalnum() and not text[span.end + 1 : span.end + 2].isalnum()
    )


def _plain(value: object) -> Value:
    """Return a value as plain JSON types, in place of the readers' own. A blank is no value."""
    if value is None or type(value) is str:
        return value or None
    try:
        return json.loads(to_json(value))
    except (TypeError, ValueError) as error:
        raise DataError("an entity's 'value' must be one that JSON can hold") from error
