"""Reads and writes Rasa's markup of entities in a text: `[six](party_size)` or `[Oslo]{"entity": "city"}`.

Rasa has no way to write a bracket that is not markup. Here a backslash before it does that, as in Markdown.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from nlu_data.entities import Entity, Span
from nlu_data.errors import DataError

# A text without this is left alone, backslashes and all.
_MAY_HAVE_MARKUP = re.compile(r"\]\\*[({\[]")
_BRACKET = re.compile(r"(?<!\\)(\\*)([\[\]])")
_LAST_BACKSLASHES = re.compile(r"(?<!\\)\\+\Z")
# A name may have the vowel signs of Indic scripts and Thai, which `\w` lacks.
_NAME_AND_VALUE = re.compile(r"\(([^\W\d][\w.\u0900-\u0eff-]*)(?::([^)\]]+))?\)")
_LINK = re.compile(
    r"\((www\.|[\w+.-]+://|(mailto|tel|sms):[^)\]]*[@\d]|[\w.-]+\.(com|org|net|io|gov|edu|uk|de|md|html?|php|pdf|txt|png|jpe?g|gif|svg)\))",
    re.IGNORECASE,
)
_JSON = re.compile(r"""(\[\s*)?\{\s*["'“]?(entity|role|value|group|extractor)["'”]?\s*:""")
_DECODER = json.JSONDecoder(strict=False)


def parse_markup(marked: str) -> tuple[str, list[dict[str, Any]]]:
    """Return the text without its markup, and its entities as a row lists them. Raise `DataError` for broken JSON."""
    if not _MAY_HAVE_MARKUP.search(marked):
        return marked, []
    pieces: list[str] = []
    entities: list[dict[str, Any]] = []
    length = position = 0
    # The open bracket's index in `pieces`, and its offset in the text.
    opened: tuple[int, int] | None = None
    while found := _BRACKET.search(marked, position):
        backslashes, escaped = divmod(len(found[1]), 2)
        pieces.append(marked[position : found.start()] + "\\" * backslashes)
        length += len(pieces[-1])
        position = found.end()
        if not escaped and found[2] == "]" and opened and (annotation := _annotation(marked, position)):
            items, position = annotation
            pieces[opened[0]] = ""
            length -= 1
            entities += [item | {"start": opened[1], "end": length} for item in items]
            opened = None
            continue
        if not escaped:
            opened = (len(pieces), length) if found[2] == "[" else None
        pieces.append(found[2])
        length += 1
    return "".join([*pieces, marked[position:]]), entities


def _annotation(marked: str, start: int) -> tuple[list[dict[str, Any]], int] | None:
    """Return what follows a closing bracket and where that ends, or None if it is only more text."""
    if (found := _NAME_AND_VALUE.match(marked, start)) and not _LINK.match(marked, start):
        return [{"entity": found[1], "value": found[2] and found[2].strip()}], found.end()
    if not _JSON.match(marked, start):
        return None
    with suppress(ValueError, RecursionError):
        value, end = _DECODER.raw_decode(marked, start)
        items = value if isinstance(value, list) else [value]
        if all(isinstance(item, dict) for item in items):
            return items, end
    raise DataError(
        f"the markup {marked[start : start + 60]!r} is not valid JSON: "
        'write it as [Oslo]{"entity": "city"}, with straight double quotes, or give --no-markup'
    )


def with_markup(text: str, entities: Iterable[Span | Entity]) -> str:
    """Mark the entities, which must not overlap, so that `parse_markup` gives the same text and spans back.

    A `Span` keeps its value. An `Entity` does not, since a model's value would then pass for a true one.

    Example:
        >>> with_markup("A table for six", [Span("party_size", 12, 15)])
        'A table for [six](party_size)'
    """
    ordered = sorted(entities, key=lambda each: each.start)
    plain = _marked(text, ordered, escape=False)
    with suppress(DataError):
        read, spans = parse_markup(plain)
        if read == text and [(span["start"], span["end"]) for span in spans] == [(e.start, e.end) for e in ordered]:
            return plain
    return _marked(text, ordered, escape=True)


def _marked(text: str, entities: Sequence[Span | Entity], escape: bool) -> str:
    def literal(piece: str, before_bracket: bool = True) -> str:
        if not escape:
            return piece
        piece = _BRACKET.sub(r"\1\1\\\2", piece)
        return _LAST_BACKSLASHES.sub(r"\g<0>\g<0>", piece) if before_bracket else piece

    pieces, position = [], 0
    for each in entities:
        pieces.append(f"{literal(text[position : each.start])}[{literal(text[each.start : each.end])}]{_written(each)}")
        position = each.end
    return "".join([*pieces, literal(text[position:], before_bracket=False)])


def _written(entity: Span | Entity) -> str:
    value = entity.value if isinstance(entity, Span) else None
    given = {"entity": entity.entity, "role": entity.role or None, "value": value}
    short = f"({entity.entity})"
    if not entity.role and _annotation(short, 0) == ([{"entity": entity.entity, "value": value}], len(short)):
        return short
    return json.dumps({key: each for key, each in given.items() if each is not None}, ensure_ascii=False)
