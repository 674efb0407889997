"""What a Rasa bot and its users said: whole trackers, or the single events that `rasa export` sends."""

from collections.abc import Iterator

from nlu_data.formats.rasa_json import FALLBACK, rasa_intent
from nlu_data.formats.records import Fields, Record
from nlu_data.formats.source import Source

_SPEAKERS = ("user", "bot", "agent")
# Rasa forgets the dialogue at these.
_FRESH_STARTS = ("session_started", "restart")
# A button's payload, and an intent that a reminder or another program triggered.
_NOT_TYPED = ("/", "EXTERNAL: ")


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
