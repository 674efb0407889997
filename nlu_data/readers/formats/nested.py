"""Flattens records that hold other rows: a conversation's messages, a tracker, a product's export or a wrapped list."""

from collections.abc import Iterable, Iterator

from nlu_data.errors import DataError
from nlu_data.file_formats import FORMATS, JSON_EXPORTS
from nlu_data.readers.columns import column_named, list_names, name_key
from nlu_data.readers.formats.exports.amazon_transcripts import as_dialogue
from nlu_data.readers.formats.exports.recognize import advice_for, json_export, scan_for_utterances
from nlu_data.readers.formats.rasa import RASA_JSON, is_event, is_tracker, read_event, read_examples, read_tracker
from nlu_data.readers.json_values import to_json
from nlu_data.readers.records import Fields, Record
from nlu_data.readers.source import Source
from nlu_data.turns import is_usual_role

_MESSAGES = ("messages", "turns", "utterances", "conversation", "conversations", "dialog", "dialogue", "transcript")
_ROWS = ("data", "rows", "records", "examples", "items", "dialogs", "dialogues", "trackers")
_TOOL_ROLES = ("tool", "function")
_PARTS = "content.parts"
_UNKNOWN = (
    "this JSON object has no text, no one list of rows under a key such as 'data' or 'messages', and is no export of "
    "Rasa, LUIS, CLU, Watson or Snips (found {}): write a list of rows, each with a 'text', or give --text-column"
)


def flatten(source: Source, records: Iterable[Record]) -> Iterator[Record]:
    is_utterances, records = scan_for_utterances(source, iter(records))
    if is_utterances:
        # This is imported late, as each export's reader is.
        from nlu_data.readers.formats.exports.microsoft_labels import read_utterance

        yield from (record if record.problem else read_utterance(source, record) for record in records)
        return
    for number, record in enumerate(records, start=1):
        yield from _flatten(source, record, f"{source.id_prefix}{number}")


def _flatten(source: Source, record: Record, position: str) -> Iterable[Record]:
    fields = record.fields
    if is_event(fields):
        return read_event(source, record)
    if record.problem or _has_text(source, fields):
        return (record,)
    if RASA_JSON in fields:
        return read_examples(source, record)
    if is_tracker(fields):
        return read_tracker(source, record, position)
    if export := source.options.format if source.options.format in JSON_EXPORTS else json_export(fields):
        source.format = export
        records: Iterable[Record] = FORMATS[export].load_reader()(source, record)
        return records
    if dialogue := as_dialogue(source, fields):
        record = record._replace(fields=(fields := dialogue))
    lists = _lists(fields, (*_MESSAGES, *_ROWS))
    if advice := advice_for(fields, has_rows=bool(lists)):
        return (record._replace(problem=advice),)
    if len(lists) != 1:
        is_document = source.format == "json" and not record.part and not source.columns.named
        return (record._replace(problem=_UNKNOWN.format(list_names(fields) or "no keys")) if is_document else record,)
    [(name, items)] = lists.items()
    source.skip(f"record with no {name_key(name)}", not items)
    # `conversations` names a dialogue's turns in some files, and a list of dialogues in others.
    if name_key(name) in _ROWS or any(_is_dialogue(source, item) for item in items):
        return _wrapped(source, record, name, items, position)
    return _messages(source, record, name, items, position)


def _has_text(source: Source, fields: Fields) -> bool:
    try:
        name = source.columns.find(tuple(fields), "text")
    except DataError:
        return True
    return name is not None and not isinstance(fields[name], list)


def _lists(fields: Fields, keys: tuple[str, ...]) -> dict[str, list[object]]:
    return {name: value for name, value in fields.items() if isinstance(value, list) and name_key(name) in keys}


def _is_dialogue(source: Source, item: object) -> bool:
    return isinstance(item, dict) and not _has_text(source, item) and bool(_lists(item, _MESSAGES))


def _item(record: Record, name: str, number: int, item: object) -> Record:
    part = f"{record.part}, {name} {number}".removeprefix(", ")
    if isinstance(item, dict):
        return Record(record.line, item, part=part)
    if isinstance(item, str):
        return Record(record.line, {"text": item}, part=part)
    return Record.unreadable(record.line, to_json(item).decode(), "not a JSON object", part)


def _wrapped(source: Source, record: Record, name: str, items: list[object], position: str) -> Iterator[Record]:
    source.skip(f"the fields beside {name!r}", len(record.fields) > 1)
    for number, item in enumerate(items, start=1):
        yield from _flatten(source, _item(record, "item", number, item), f"{position}.{number}")


def _messages(source: Source, record: Record, name: str, items: list[object], position: str) -> Iterator[Record]:
    outer = {key: value for key, value in record.fields.items() if key != name}
    if source.with_entities and outer.get("entities"):
        source.skip("the entities of a whole conversation: list them in its messages")
    for number, item in enumerate(items, start=1):
        message = _item(record, "message", number, item)
        fields = _with_text_of_parts(message.fields)
        calls_tool = not fields.get("content") and (fields.get("tool_calls") or fields.get("function_call"))
        if calls_tool or fields.get("role") in _TOOL_ROLES:
            source.skip("tool call or result")
        elif fields.get(_PARTS) and not fields.get("content"):
            source.skip("message whose parts have no text, such as a picture or a tool's result")
        else:
            # The offsets of the whole record's entities fit none of its messages.
            entities = None if column_named(tuple(fields), "entities") else ()
            yield message._replace(fields=_in_conversation(source, outer, fields, position), entities=entities)


def _with_text_of_parts(message: Fields) -> Fields:
    parts = message.get("content")
    if not isinstance(parts, list) or "text" in message:
        return message
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    # The text stays under `content`, as in other messages, so that a table of them has one text column.
    return message | {"content": "\n".join(text for text in texts if isinstance(text, str)), _PARTS: parts}


def _could_be_read(source: Source, name: str, value: object) -> bool:
    columns = source.columns
    if columns.field_of(name) or columns.find((name,), "speaker"):
        return True
    return bool(columns.possible_speakers((name,))) and is_usual_role(value)


def _in_conversation(source: Source, outer: Fields, message: Fields, position: str) -> Fields:
    """Copy a record's fields into its message, renaming any that would pass for the message's own label or speaker."""
    field_of = source.columns.field_of
    ids = [key for key, value in outer.items() if field_of(key) == "conversation_id" and value not in (None, "")]
    fields = {
        key if key in ids or not (key in message or _could_be_read(source, key, value)) else f"record.{key}": value
        for key, value in outer.items()
    }
    return ({} if ids else {"conversation_id": f"record {position}"}) | fields | message
