"""What a turn must be to be labelled, in a server or out of one."""

import re
from collections.abc import Container, Sized
from dataclasses import dataclass

from nlu_data.turns import OUT_OF_SCOPE, Turn

_SURROGATE = re.compile("[\ud800-\udfff]")
# Far more than a model has intents. Names may repeat, and each is looked up on the event loop.
_MAX_ALLOWED_INTENTS = 10_000


@dataclass(frozen=True)
class Limits:
    max_text_characters: int = 10_000
    max_identifier_characters: int = 256
    max_batch_turns: int = 1024
    max_streams: int = 1024

    def identifier_problem(self, field: str, value: str) -> str | None:
        return _too_long(field, value, self.max_identifier_characters)

    def turn_problem(self, turn: Turn) -> str | None:
        """Say why the turn is invalid for any model, without quoting its text."""
        if not turn.text or turn.text.isspace():
            return "text is blank"
        if not turn.text.isascii() and _SURROGATE.search(turn.text):
            return "text is not valid Unicode: it holds half of a surrogate pair"
        return _too_long("text", turn.text, self.max_text_characters) or self.identifier_problem(
            "speaker", turn.speaker
        )


def allowed_intents_problem(names: Sized) -> str | None:
    if len(names) > _MAX_ALLOWED_INTENTS:
        return f"allowed_intents has {len(names)} names, and the limit is {_MAX_ALLOWED_INTENTS}"
    return None


def unknown_intent_problem(turn: Turn, intents: Container[str]) -> str | None:
    for position, intent in enumerate(turn.allowed_intents):
        if intent not in intents and intent != OUT_OF_SCOPE:
            return f"allowed_intents[{position}] is not an intent of this model: {intent[:64]!r}"
    return None


def _too_long(field: str, value: str, limit: int) -> str | None:
    return f"{field} has {len(value)} characters, and the limit is {limit}" if len(value) > limit else None
