"""Runs a labeller over labelled examples, and pairs each example with its answer."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from nlu_data.errors import DataError
from nlu_data.labelling.batch import ALL_INTENTS, Answer, label_chunks
from nlu_data.labelling.chunks import full_chunks
from nlu_data.labelling.clock import job_moment
from nlu_data.readers.records import Row
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example, Label, Labeller

# Whole rankings of 150 intents would take over a gigabyte for 100,000 examples.
RANKING_KEPT = 5
# How many preceding turns are listed with an example.
TURNS_SHOWN = 3

_NO_LABEL = Label(None)


class Result(NamedTuple):
    """An example and the model's answer. `truth` is the true intent, and `served` is the predicted one."""

    conversation: Conversation
    position: int
    truth: str
    answer: Answer

    @property
    def example(self) -> Example:
        return self.conversation[self.position]

    def before(self, most: int | None = None) -> list[Example]:
        """The turns that precede it, oldest first: all of them, or the last `most`."""
        return self.conversation[0 if most is None else max(0, self.position - most) : self.position]

    @property
    def label(self) -> Label:
        """The answer, with a refusal as a label that has no intent."""
        return self.answer if isinstance(self.answer, Label) else _NO_LABEL

    @property
    def served(self) -> str | None:
        return self.label.intent

    @property
    def top_ranked(self) -> str | None:
        """The answer if the model never rejected a turn."""
        return self.label.ranking[0][0] if self.label.ranking else None

    @property
    def right(self) -> bool:
        return self.served == self.truth

    @property
    def in_scope(self) -> bool:
        return self.truth != OUT_OF_SCOPE


@dataclass(frozen=True)
class Results:
    # These are in the order of the conversations, and there is at least one.
    examples: list[Result]
    # The intents that the model was trained on. It is empty if the model answered no turn.
    intents: frozenset[str]
    # The number of turns, labelled or not, of each speaker who has none of the model's roles.
    unknown_speakers: dict[str, int]
    # The entities that the model finds, and their types.
    entity_types: Mapping[str, str]
    # The moment from which relative dates counted, if the model reads any and some example had no time of its own.
    now: datetime | None

    def is_unknown(self, intent: str) -> bool:
        """Whether the model can never give this answer."""
        return bool(self.intents) and intent != OUT_OF_SCOPE and intent not in self.intents


def label_examples(
    labeller: Labeller,
    conversations: Iterable[Conversation],
    advance: Callable[[int], None] = lambda _: None,
    now: datetime | None = None,
) -> Results:
    """Label every turn as `nlu-cli label` would, and keep the answers for the turns that have a true intent.

    Args:
        labeller: A model, such as a `Pipeline` or a `RemoteLabeller`.
        conversations: Lists of `Example`, as `read_conversations` returns. A turn with no intent is only context.
        advance: Called with the number of turns just finished, for a progress bar.
        now: When the turns that have no time of their own were said. By default it is when this call starts.

    Returns:
        The results, with each ranking cut to its first `RANKING_KEPT` intents. A turn that the model refuses has a
        `Refusal` as its answer, and counts as wrong.

    Raises:
        DataError: No turn has an intent.

    Example:
        >>> from nlu_data.turns import Example
        >>> from nlu_server.pipeline import Pipeline
        >>> conversation = [Example("Shall I book it?", "bot", None), Example("Yes, please", "user", "confirm")]
        >>> results = label_examples(Pipeline.load("model"), [conversation])
        >>> [(each.example.text, each.truth) for each in results.examples]
        [('Yes, please', 'confirm')]
        >>> mistakes = [each for each in results.examples if not each.right]
    """
    conversations = list(conversations)
    timed = all(turn.now for turns in conversations for turn in turns if turn.intent)
    now = None if timed else job_moment(labeller, now)
    places = ((turns, position) for turns in conversations for position in range(len(turns)))
    examples: list[Result] = []
    intents: frozenset[str] = frozenset()
    unknown_speakers: Counter[str] = Counter()
    # A full ranking is how any labeller tells which intents it has.
    for answered in label_chunks(labeller, full_chunks(_rows(conversations, now)), ALL_INTENTS):
        for row, answer in answered:
            place = next(places)
            if isinstance(answer, Label):
                intents = intents or frozenset(intent for intent, _ in answer.ranking)
                if answer.unknown_speaker:
                    unknown_speakers[row.speaker] += 1
                answer = answer._replace(ranking=answer.ranking[:RANKING_KEPT])
            if row.intent:
                examples.append(Result(*place, row.intent, answer))
        advance(len(answered))
    if not examples:
        raise DataError("there is nothing to evaluate: no row has an intent")
    return Results(examples, intents, dict(unknown_speakers.most_common()), labeller.entity_types, now)


def _rows(conversations: Sequence[Conversation], now: datetime | None) -> Iterator[Row]:
    for number, conversation in enumerate(conversations):
        conversation_id = str(number) if len(conversation) > 1 else None
        for turn in conversation:
            yield Row(0, {}, turn.text, turn.speaker, conversation_id, turn.intent, now=turn.now or now)
