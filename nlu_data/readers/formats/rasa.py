"""Rasa's JSON training data, its trackers and exported events, and its project folders."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from nlu_data.errors import DataError
from nlu_data.readers.columns import list_names
from nlu_data.readers.records import Fields, Record
from nlu_data.readers.source import Source, open_bytes, read_pieces
from nlu_data.turns import OUT_OF_SCOPE

RASA_JSON = "rasa_nlu_data"
# Rasa's name for a message that fits no intent.
FALLBACK = "nlu_fallback"

_SPEAKERS = ("user", "bot", "agent")
# Rasa forgets the dialogue at these.
_FRESH_STARTS = ("session_started", "restart")
# A button's payload, and an intent that a reminder or another program triggered.
_NOT_TYPED = ("/", "EXTERNAL: ")

_YAML = re.compile(r"""\s*["']?nlu["']?\s*:""")
_MARKS = {".yml": _YAML.match, ".yaml": _YAML.match, ".json": re.compile(f'"{RASA_JSON}"').search}
# Test data, Rasa's own output, and other people's packages.
_NOT_TRAINING = ("tests", "train_test_split", "models", "results", "node_modules", "site-packages", "__MACOSX")


def rasa_intent(name: object) -> object:
    """A retrieval intent keeps its whole name, since its parts are answered differently. Out of scope has no parts."""
    fits_none = isinstance(name, str) and name.strip().partition("/")[0] in (OUT_OF_SCOPE, FALLBACK)
    return OUT_OF_SCOPE if fits_none else name


def read_examples(source: Source, record: Record) -> Iterator[Record]:
    source.format = "rasa"
    sections = record.fields[RASA_JSON]
    if not isinstance(sections, dict):
        raise source.error(record.line, f"{RASA_JSON!r} must be an object that holds 'common_examples'")
    for section, items in sections.items():
        # Early versions also had `intent_examples` and `entity_examples`.
        if not section.endswith("_examples"):
            if items:
                source.passed_over[section[:40]] += 1
            continue
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise source.error(record.line, f"{section[:40]!r} must be a list of objects, each with a text")
        for number, item in enumerate(items, start=1):
            fields = item | {"intent": rasa_intent(item["intent"])} if "intent" in item else item
            yield Record(record.line, fields, part=f"item {number} of {section}")


def is_tracker(fields: Fields) -> bool:
    events = fields.get("events")
    return isinstance(events, list) and all(isinstance(event, dict) and "event" in event for event in events)


def is_event(fields: Fields) -> bool:
    """Other logs have events and senders too. Rasa's turns carry `parse_data` or `data`, and the rest no text."""
    if "event" not in fields or "sender_id" not in fields or "timestamp" not in fields:
        return False
    return ("parse_data" in fields or "data" in fields) if fields["event"] in _SPEAKERS else "text" not in fields


def read_tracker(source: Source, record: Record, position: str) -> Iterator[Record]:
    events = record.fields["events"]
    assert isinstance(events, list)
    sender = record.fields.get("sender_id") or record.fields.get("conversation_id") or f"record {position}"
    if not events:
        source.passed_over["tracker with no events"] += 1
    session, spoken = 1, False
    for number, event in enumerate(events, start=1):
        if spoken and event["event"] in _FRESH_STARTS:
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
        source.passed_over["event that is no turn"] += 1
    elif not str(text or "").strip():
        source.passed_over["turn with no text"] += 1
    else:
        fields = {
            "conversation_id": event["sender_id"],
            "speaker": event["event"],
            "text": text,
            "intent": _intent(source, event),
            "timestamp": event.get("timestamp"),
        }
        yield record._replace(fields=fields)


def _intent(source: Source, event: Fields) -> object:
    name = _dig(event, "parse_data", "intent", "name")
    # A predicted fallback says only that Rasa was unsure, perhaps between two intents, so it is no label.
    if name == FALLBACK or (name and str(event["text"]).startswith(_NOT_TYPED)):
        source.passed_over["the intent of a fallback, a trigger or a button's /payload"] += 1
        return None
    # A response selector serves one retrieval intent, or all of them, and answers even when the intent is another.
    for selector in (str(name), "default"):
        whole_name = _dig(event, "parse_data", "response_selector", selector, "response", "intent_response_key")
        if str(whole_name).startswith(f"{name}/"):
            return rasa_intent(whole_name)
    return rasa_intent(name)


def _dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read_project(source: Source, read_file: Callable[[Source], Iterator[Record]]) -> Iterator[Record]:
    found = False
    for path in _files(source):
        name = str(path.relative_to(source.path))
        if not _has_examples(source, path):
            source.passed_over[f"{path.suffix[:40]} file with no Rasa examples".lstrip()] += 1
            continue
        found = True
        for record in read_file(replace(source, path=path)):
            yield record._replace(part=f"in {name}, {record.part}".removesuffix(", "))
    if not found:
        names = list_names(sorted(path.name for path in source.path.iterdir())) or "nothing"
        raise DataError(
            f"{source.name} is not a Rasa project, a Dialogflow export or a corpus with seq.in or DailyDialog's "
            f"files (found {names}): name the files to read"
        )


def _files(source: Source) -> Iterator[Path]:
    """Rasa trains on `data`, so where that exists no other subfolder is read."""

    def fail(error: OSError) -> None:
        raise DataError(f"cannot read {error.filename}: {error.strerror}") from error

    for folder, folders, names in os.walk(source.path, onerror=fail):
        only_data = Path(folder) == source.path and "data" in folders
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = ["data"] if only_data else [name for name in visible if name not in _NOT_TRAINING]
        for name in visible:
            path = Path(folder, name)
            if name not in folders or path.is_symlink():
                source.passed_over[f"{path.relative_to(source.path)}/"] += 1
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _has_examples(source: Source, path: Path) -> bool:
    """Look before parsing, so that a template or a broken file that holds no examples stops nothing."""
    mark = _MARKS.get(path.suffix.lower())
    if mark is None:
        return False
    with open_bytes(path) as stream:
        return any(mark(piece.text) for piece in read_pieces(path, stream, source.options.encoding))
