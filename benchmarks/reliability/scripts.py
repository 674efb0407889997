"""What the callers say."""

import random
from functools import cache
from typing import NamedTuple

from harness.tiny_models import EXAMPLE
from nlu_data.corpus import read_conversations
from nlu_data.errors import UserError
from nlu_data.turns import Conversation


class Said(NamedTuple):
    speaker: str
    text: str


@cache
def example() -> list[Conversation]:
    return read_conversations([EXAMPLE / "train.csv"])


def make_script(length: int, chance: random.Random) -> list[Said]:
    """Join the example's dialogues in a random order. No turn is repeated, so its words alone tell its place."""
    dialogues = chance.sample(example(), len(example()))
    script = list(dict.fromkeys(Said(turn.speaker, turn.text) for turns in dialogues for turn in turns))
    if len(script) < length:
        raise UserError(f"a conversation can have {len(script)} turns at most, and {length} were asked for")
    return script[:length]
