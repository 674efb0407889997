"""The sheet to fill in, which is training data as it stands."""

from collections.abc import Iterator
from pathlib import Path

from nlu_data.corpus import read_conversations
from nlu_data.formats.records import Fields
from nlu_data.read_options import ReadOptions
from nlu_data.sampling.candidates import Candidate, Wording

COLUMNS: dict[str, type] = dict.fromkeys(("conversation_id", "speaker", "text", "intent", "to_label", "found_at"), str)
GUESS: dict[str, type] = {"predicted_intent": str, "confidence": float}


def sheet_rows(pick: Candidate, with_guess: bool) -> Iterator[Fields]:
    """The pick under its context, as a conversation of its own, so that turns that were apart never seem adjacent."""
    row = pick.row
    excerpt = f"{row.conversation_id}#{pick.position}" if row.conversation_id else None
    blank: Fields = dict.fromkeys((*COLUMNS, *(GUESS if with_guess else ()))) | {"conversation_id": excerpt}
    for turn in pick.context:
        yield blank | {"speaker": turn.speaker or None, "text": turn.text}
    fields = blank | {
        "speaker": row.speaker or None,
        "text": row.text,
        "to_label": "yes",
        "found_at": f"line {row.line}",
    }
    if with_guess:
        fields.update(predicted_intent=pick.label.intent, confidence=round(pick.label.confidence, 3))
    yield fields


def labelled_wordings(path: Path, reading: ReadOptions, with_context: bool) -> list[Wording]:
    return [
        Wording(turn.text, turns[at - 1].text if at and with_context else "")
        for turns in read_conversations([path], reading)
        for at, turn in enumerate(turns)
        if turn.intent
    ]
