"""Turns, examples and labels, and the interface of anything that labels them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

OUT_OF_SCOPE = "out_of_scope"

# Those who answer the user. Their turns are what a model reads as context.
ANSWERING_SPEAKERS = frozenset(("agent", "assistant", "bot", "system", "tool"))
# No city, address or date is one of these, so they show that a column holds speakers.
_USUAL_ROLES = ANSWERING_SPEAKERS.union(
    ("ai", "chatbot", "gpt", "ivr", "operator", "advisor", "rep"),
    ("user", "customer", "client", "caller", "human", "visitor", "guest"),
)


class Example(NamedTuple):
    """A turn with its true intent, or with none if it is context only."""

    text: str
    speaker: str
    intent: str | None


# A row that stands alone is a conversation of one turn.
Conversation = list[Example]


@dataclass(slots=True, kw_only=True, eq=False)
class Turn:
    """What one speaker said. It takes keywords only, and two turns are equal only if they are the same turn."""

    text: str
    speaker: str = ""
    context_only: bool = False
    allowed_intents: Sequence[str] = ()
    # The turn's embedding, which the pipeline caches here. Valid for that network only.
    vector: bytes | None = None


class Label(NamedTuple):
    """A model's answer for one turn. `intent` is None for a turn that is context only."""

    intent: str | None
    confidence: float = 0.0
    ranking: Sequence[tuple[str, float]] = ()
    scope_score: float = 0.0
    used_bert: bool = False
    truncated: bool = False
    unknown_speaker: bool = False


class Refusal(NamedTuple):
    """Why a turn could not be labelled. Such a turn is never context."""

    message: str


class Run(NamedTuple):
    """Consecutive turns to label, and the accepted turns that came just before them."""

    turns: Sequence[Turn]
    history: Sequence[Turn] = ()
    # The turns that follow, valid or not. Only a labeller that looks ahead reads them.
    future: Sequence[Turn] = ()


class Labeller(Protocol):
    """A model, in this process or behind a server."""

    @property
    def window(self) -> int:
        """How many turns the model reads, the current one included."""

    @property
    def roles(self) -> Sequence[str]:
        """The speakers that the model was trained with."""

    def label_runs(self, runs: Sequence[Run], ranking_size: int) -> list[list[Label | Refusal]]:
        """Answer each turn of each run, ranking at most `ranking_size` intents."""


def count_intents(conversations: Iterable[Conversation]) -> Counter[str]:
    return Counter(turn.intent for turns in conversations for turn in turns if turn.intent)


def plain_wording(text: str) -> str:
    """Equal for texts that differ only by letter case and spacing."""
    return " ".join(text.casefold().split())


def is_usual_role(value: object) -> bool:
    return isinstance(value, str) and value.strip().casefold() in _USUAL_ROLES


def unknown_answering_speakers(labeller: Labeller) -> frozenset[str]:
    """The speakers whom this model would take for users, since it was trained with no such role."""
    return ANSWERING_SPEAKERS if ANSWERING_SPEAKERS.isdisjoint(labeller.roles) else frozenset()
