"""Examples that training makes up: counter-examples that mean none of the intents, and counterparts that keep theirs.

They come from rewriting the user's examples, and from the files in `texts/`, all of which are model-written.
"""

import re
from enum import Flag, auto
from pathlib import Path
from typing import NamedTuple

from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example


class Rejection(Flag):
    """How a model learns to reject a made-up turn that has no intent.

    A class that was shown all sorts of text would come to mean "unfamiliar", and reject every new way to ask. So it
    learns only what lies too near the intents for distance to tell, and is shown the rest as a contrast.
    """

    NEITHER = 0
    CLASS = auto()
    DISTANCE = auto()
    BOTH = CLASS | DISTANCE


class MadeUp(NamedTuple):
    """A turn, and the turns before it, whose own labels are not learnt."""

    turn: Example
    history: Conversation
    rejection: Rejection = Rejection.NEITHER
    # Whether a turn with no history may be shown after another example's.
    borrows: bool = True
    # Whether it is as good an example of its intent as the user's own, and so counts toward the prototypes.
    is_typical: bool = False

    @classmethod
    def alone(cls, text: str, rejection: Rejection, borrows: bool = True) -> "MadeUp":
        return cls(Example(text, "", OUT_OF_SCOPE), [], rejection, borrows)

    def conversation(self) -> Conversation:
        return [*(earlier._replace(intent=None) for earlier in self.history), self.turn]


def shipped_texts(name: str) -> list[str]:
    return (Path(__file__).parent / "texts" / f"{name}.txt").read_text(encoding="utf-8").splitlines()


def set_phrases() -> list[dict[str, str]]:
    """The ways to say yes, no, thanks, hello and goodbye. Each is keyed by its `bare_words`."""
    kinds = map(shipped_texts, ("yes", "no", "thanks", "greetings", "goodbyes"))
    return [{bare_words(phrase): phrase for phrase in phrases} for phrases in kinds]


def bare_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))
