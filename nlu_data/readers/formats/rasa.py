"""Reads Rasa's JSON: training data, trackers and exported events. `nested.py` recognizes them and calls these.

What Rasa's YAML and Markdown have in common is here too.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from nlu_data.errors import DataError
from nlu_data.markup import parse_markup
from nlu_data.readers.records import Fields, Record, field_text
from nlu_data.readers.source import Listing, Source
from nlu_data.turns import OUT_OF_SCOPE

RASA_JSON = "rasa_nlu_data"
# Rasa's name for a message that fits no intent.
FALLBACK = "nlu_fallback"

# Each section of lists in JSON, with their kind and their keys for the name and the items.
_LISTS = {
    "entity_synonyms": ("synonym", "value", "synonyms"),
    "lookup_tables": ("lookup", "name", "elements"),
    "regex_features": ("regex", "name", "pattern"),
}
# This looks like markup, and is a link or has no plain name if it is still there when the markup has been read.
_LEFT_OVER = re.compile(r"\][({]")
_SPEAKERS = ("user", "bot", "agent")
# Rasa forgets the dialogue at these.
_SESSION_RESETS = ("session_started", "restart")
# These start a button's payload, and an intent that a reminder or another program triggered.
_TRIGGER_PREFIXES = ("/", "EXTERNAL: ")


def read_examples(source: Source, record: Record) -> Iterator[Record]:
    source.format = "rasa"
    sections = record.fields[RASA_JSON]
    if not isinstance(sections, dict):
        raise source.error(record.line, f"{RASA_JSON!r} must be an object that holds 'common_examples'")
    for section, items in sections.items():
        if section in _LISTS and source.with_entities and isinstance(items, list):
            _read_lists(source, section, items)
            continue
        # Early versions also had `intent_examples` and `entity_examples`.
        if not section.endswith("_examples"):
            source.skip(section[:40], bool(items))
            continue
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise source.error(record.line, f"{section[:40]!r} must be a list of objects, each with a text")
        for number, item in enumerate(items, start=1):
            fields = item | {"intent": rasa_intent(item["intent"])} if "intent" in item else item
            yield Record(record.line, fields, part=f"item {number} of {section}")


def _read_lists(source: Source, section: str, lists: list[Any]) -> None:
    kind, name_key, items_key = _LISTS[section]
    for number, each in enumerate(lists, start=1):
        part = f"item {number} of {section}"
        try:
            name, items = field_text(name_key, each[name_key]), each[items_key]
            if kind == "lookup" and isinstance(items, str):
                source.skip(f"lookup {name[:40]!r}, whose values are in another file")
                continue
            texts = [field_text(items_key, item) for item in (items if isinstance(items, list) else [items])]
        except (DataError, KeyError, TypeError):
            source.skip(f"{part}, which needs text in {name_key!r} and {items_key!r}")
        else:
            add_listing(source, kind, name, texts, f"{source.name}, {part}")


def add_listing(source: Source, kind: Any, name: str, texts: Iterable[str], place: str) -> None:
    items = list(filter(None, texts))
    if name and items:
        source.listings.append(Listing(kind, name, items, place))
    else:
        source.skip(f"{kind} with no name or no examples")


def marked_example(source: Source, line: int, text: str, intent: object) -> Record:
    """Make a record of an example in YAML or Markdown."""
    if source.options.no_markup:
        return Record(line, {"text": text, "intent": intent})
    try:
        text, entities = parse_markup(text)
    except DataError as error:
        return Record(line, {"text": text, "intent": intent}, str(error))
    if _LEFT_OVER.search(text):
        source.skip(f"the brackets on {source.path.name} line {line}, which name no entity and stay text")
    return Record(line, {"text": text, "intent": intent}, entities=entities)


def is_tracker(fields: Fields) -> bool:
    events = fields.get("events")
    return isinstance(events, list) and all(isinstance(event, dict) and "event" in event for event in events)


def is_event(fields: Fields) -> bool:
    """Whether this is a Rasa event. Unlike other logs, its turns have `parse_data` or `data`, and the rest no text."""
    if "event" not in fields or "sender_id" not in fields or "timestamp" not in fields:
        return False
    return ("parse_data" in fields or "data" in fields) if fields["event"] in _SPEAKERS else "text" not in fields


def read_tracker(source: Source, record: Record, position: str) -> Iterator[Record]:
    events = record.fields["events"]
    assert isinstance(events, list)
    sender = record.fields.get("sender_id") or record.fields.get("conversation_id") or f"record {position}"
    source.skip("tracker with no events", not events)
    session, spoken = 1, False
    for number, event in enumerate(events, start=1):
        if spoken and event["event"] in _SESSION_RESETS:
            session, spoken = session + 1, False
        conversation = sender if session == 1 else f"{sender} (session {session})"
        for turn in read_event(source, Record(record.line, event | {"sender_id": conversation})):
            spoken = True
            yield turn._replace(part=f"event {number}")


def read_event(source: Source, record: Record) -> Iterator[Record]:
    source.format = "rasa"
    event = record.fields
    text = event.get("text")
    if event["event"] not in _SPEAKERS:
        source.skip("event that is no turn")
    elif not str(text or "").strip():
        source.skip("turn with no text")
    else:
        fields = {
            "conversation_id": event["sender_id"],
            "speaker": event["event"],
            "text": text,
            "intent": _intent(source, event),
            "timestamp": event.get("timestamp"),
        }
        yield record._replace(fields=fields)


def rasa_intent(name: object) -> object:
    """Map Rasa's fallback to out of scope. A retrieval intent keeps its whole name, since its parts differ."""
    fits_none = isinstance(name, str) and name.strip().partition("/")[0] in (OUT_OF_SCOPE, FALLBACK)
    return OUT_OF_SCOPE if fits_none else name


def _intent(source: Source, event: Fields) -> object:
    name = _get_path(event, "parse_data", "intent", "name")
    # A predicted fallback says only that Rasa was unsure, perhaps between two intents, so it is no label.
    if name == FALLBACK or (name and str(event["text"]).startswith(_TRIGGER_PREFIXES)):
        source.skip("the intent of a fallback, a trigger or a button's /payload")
        return None
    # A response selector serves one retrieval intent, or all of them, and answers even when the intent is another.
    for selector in (str(name), "default"):
        whole_name = _get_path(event, "parse_data", "response_selector", selector, "response", "intent_response_key")
        if str(whole_name).startswith(f"{name}/"):
            return rasa_intent(whole_name)
    return rasa_intent(name)


def _get_path(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
