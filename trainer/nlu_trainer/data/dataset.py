"""The training conversations as arrays: token ids for every turn, and a window for every labelled one."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from torch import Tensor

from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example
from nlu_server.model.context import UNKNOWN_ROLE, Speakers, speaker_key
from nlu_server.model.graphs import Array
from nlu_server.model.tokenizer import Ids, TextTokenizer
from nlu_trainer.data.augment import as_speech, with_typo
from nlu_trainer.data.labels import Vocabulary, label_numbers
from nlu_trainer.fit.encoding import beside
from nlu_trainer.network.losses import NO_LABEL, Lesson
from nlu_trainer.recipe import Recipe

# How often a window is shown without its roles, as service will show some.
_ANONYMOUS = 0.1
# How often an example that has no history or no speaker borrows another's. Otherwise the model would learn that an
# intent which it saw only in lone rows cannot come up in the middle of a conversation.
_BORROWING = 0.5
_LENDERS = 4


class Windows(NamedTuple):
    """A batch of windows, one for each example."""

    # The turns' numbers, padded with the last.
    turns: Array
    speakers: Array
    roles: Array
    labels: Array
    last_labels: Array
    in_place: Array

    def lesson(self, vectors: Tensor) -> Lesson:
        return Lesson(vectors, *(beside(vectors, array) for array in self[1:]))


class Lessons:
    """Turns are numbered through all conversations, and then again as a speech recogniser would give them.

    An example is a labelled turn. Out of scope is the last label.
    """

    def __init__(
        self,
        conversations: Sequence[Conversation],
        vocabulary: Vocabulary,
        readers: Mapping[str, TextTokenizer],
        recipe: Recipe,
    ) -> None:
        window = recipe.head.window
        numbers = label_numbers(vocabulary.intents)
        self.out_of_scope = numbers[OUT_OF_SCOPE]
        self.window = window
        texts: list[str] = []
        self._names: list[str] = []
        examples: list[tuple[int, int, int, int]] = []
        for number, conversation in enumerate(conversations):
            first = len(texts)
            for turn in _turns_in_a_window(conversation, window):
                if turn.intent:
                    examples.append((len(texts), max(first, len(texts) - window + 1), numbers[turn.intent], number))
                texts.append(turn.text)
                self._names.append(turn.speaker)
        self.turn_count = len(texts)
        self._noise, self._random = recipe.noise, Random(recipe.seed)
        self._texts = texts + [as_speech(text, self._random) for text in texts if recipe.noise.speech]
        read = {reader: reader.ids(self._texts) for reader in set(readers.values())}
        # By encoder.
        self.ids = {name: read[reader] for name, reader in readers.items()}
        self._readers = readers
        self._silent = [speaker_key(name) in vocabulary.context_only_roles for name in self._names]
        # For each example: its turn, the first turn of its window, its label and its conversation.
        self.turns, self.starts, self.labels, self.conversations = np.array(examples).T
        self._turn_labels = np.full(len(texts), NO_LABEL)
        self._turn_labels[self.turns] = np.where(self.labels == self.out_of_scope, NO_LABEL, self.labels)
        self._speakers = Speakers(vocabulary.roles)
        self._lenders = np.flatnonzero(self.starts < self.turns) if window > 1 else np.arange(len(self))

    def __len__(self) -> int:
        return len(self.turns)

    def with_typos(self, encoder: str, turns: Array) -> list[Ids]:
        """New ones each time. They stay unmended, for the sake of those that the corrector will miss."""
        random, numbers = self._random, turns.tolist()
        # The bot makes none, and one word of its question can decide what "yes" means.
        typed = (turn for turn in numbers if not self._silent[turn % self.turn_count])
        slips = {turn: with_typo(self._texts[turn], random) for turn in typed if random.random() < self._noise.typos}
        read = dict(zip(slips, self._readers[encoder].ids(list(slips.values()), correct=False), strict=True))
        return [read.get(turn, self.ids[encoder][turn]) for turn in numbers]

    def windows(self, examples: Array, random: np.random.Generator) -> Windows:
        own = self.turns[examples]
        has_history = self.starts[examples] < own
        # The batch's own histories are encoded anyway, so they are the cheapest to lend.
        lenders = examples[has_history] if has_history.sum() >= _LENDERS else self._some_lenders(random)
        borrows = ~has_history & (random.random(len(examples)) < _BORROWING)
        places = np.where(borrows, random.choice(lenders, len(examples)), examples)
        histories = [self._history(place, random) for place in places.tolist()]

        names = [
            [*(self._names[earlier] for earlier in history), self._names[turn] or self._names[end]]
            for history, end, turn in zip(histories, self.turns[places], own, strict=True)
        ]
        inputs = self._speakers.inputs(names)
        inputs["roles"][random.random(len(examples)) < _ANONYMOUS] = UNKNOWN_ROLE
        width = inputs["roles"].shape[1]
        turns = np.array([past + [turn] * (width - len(past)) for past, turn in zip(histories, own, strict=True)])
        labels = np.where(inputs["speakers"] > 0, self._turn_labels[turns], NO_LABEL)
        in_place = has_history & (turns[:, 0] != own)
        # A conversation is spoken as a whole, so that a missing full stop still means something in a written one.
        conversations, owners = np.unique(self.conversations[examples], return_inverse=True)
        turns += self.turn_count * (random.random(len(conversations)) < self._noise.speech)[owners, None]
        return Windows(turns, inputs["speakers"], inputs["roles"], labels, self._turn_labels[own], in_place)

    def _history(self, example: int, random: np.random.Generator) -> list[int]:
        """Now and then the start is lost, or all of it, or the bot's turns, which some clients never send."""
        history = list(range(self.starts[example], self.turns[example]))
        if not history or random.random() >= self._noise.lost_turns:
            return history
        kind = random.integers(3)
        if kind == 0:
            return history[random.integers(len(history)) :]
        return [] if kind == 1 else [turn for turn in history if not self._silent[turn]]

    def _some_lenders(self, random: np.random.Generator) -> Array:
        # Every dialogue may have been held out.
        return random.choice(self._lenders if len(self._lenders) else len(self), _LENDERS)


def _turns_in_a_window(conversation: Conversation, window: int) -> Iterator[Example]:
    """The labelled turns, and those near enough before one to be read."""
    read = 0
    for end, turn in enumerate(conversation, start=1):
        if turn.intent:
            yield from conversation[max(read, end - window) : end]
            read = end
