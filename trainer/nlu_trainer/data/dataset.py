"""The training set: token ids for every turn, and an augmented window of turns for every labelled one."""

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
from nlu_trainer.data.labels import LabelSpace, label_numbers
from nlu_trainer.device import to_device
from nlu_trainer.network.heads import HeadBatch
from nlu_trainer.network.losses import NO_LABEL
from nlu_trainer.recipe import Recipe

# How often a window's roles are hidden, since some clients send none.
_ROLE_DROPOUT = 0.1
# How often an example with no history or no speaker borrows another's. Otherwise the model would learn that an intent
# which it saw only in single utterances cannot occur in the middle of a conversation.
_BORROW_RATE = 0.5
# Histories are borrowed from at least this many examples.
_MIN_LENDERS = 4


class WindowBatch(NamedTuple):
    """One window for each example of a batch. The fields after `turns` are those of `HeadBatch`."""

    # Indices into `TrainingSet.ids`. A short window is padded with its last turn.
    turns: Array
    speakers: Array
    roles: Array
    labels: Array
    last_labels: Array
    has_own_history: Array

    def head_batch(self, vectors: Tensor) -> HeadBatch:
        """Pair the windows with `vectors`, the embeddings of `turns`."""
        return HeadBatch(vectors, *(to_device(array, vectors.device) for array in self[1:]))


class TrainingSet:
    """The training conversations, flattened into arrays. An example is a labelled turn.

    Turns are indexed across all conversations. With speech augmentation, index `turn + turn_count` is the same turn
    as a transcript. Out of scope is the last label.
    """

    def __init__(
        self,
        conversations: Sequence[Conversation],
        label_space: LabelSpace,
        tokenizers: Mapping[str, TextTokenizer],
        recipe: Recipe,
    ) -> None:
        window = recipe.head.window
        numbers = label_numbers(label_space.intents)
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
        ids = {tokenizer: tokenizer.ids(self._texts) for tokenizer in set(tokenizers.values())}
        # Each turn's token ids, for each encoder.
        self.ids = {name: ids[tokenizer] for name, tokenizer in tokenizers.items()}
        self._tokenizers = tokenizers
        self._context_only = [speaker_key(name) in label_space.context_only_roles for name in self._names]
        # For each example: its turn, the first turn of its window, its label and its conversation.
        self.turns, self.starts, self.labels, self.conversations = np.array(examples).T
        self._turn_labels = np.full(len(texts), NO_LABEL)
        self._turn_labels[self.turns] = np.where(self.labels == self.out_of_scope, NO_LABEL, self.labels)
        self._speakers = Speakers(label_space.roles)
        self._lenders = np.flatnonzero(self.starts < self.turns) if window > 1 else np.arange(len(self))

    def __len__(self) -> int:
        return len(self.turns)

    def with_typos(self, encoder: str, turns: Array) -> list[Ids]:
        """The turns' token ids with fresh typos. These are not corrected, since the corrector will miss some."""
        random, numbers = self._random, turns.tolist()
        # A bot makes no typos, and one word of its question can decide what "yes" means.
        typed = (turn for turn in numbers if not self._context_only[turn % self.turn_count])
        typos = {turn: with_typo(self._texts[turn], random) for turn in typed if random.random() < self._noise.typos}
        ids = dict(zip(typos, self._tokenizers[encoder].ids(list(typos.values()), correct=False), strict=True))
        return [ids.get(turn, self.ids[encoder][turn]) for turn in numbers]

    def windows(self, examples: Array, random: np.random.Generator) -> WindowBatch:
        """Build the examples' windows, with augmented histories, roles and punctuation."""
        own = self.turns[examples]
        has_history = self.starts[examples] < own
        # The batch's own histories are encoded anyway, so they cost nothing to borrow.
        lenders = examples[has_history] if has_history.sum() >= _MIN_LENDERS else self._some_lenders(random)
        borrows = ~has_history & (random.random(len(examples)) < _BORROW_RATE)
        sources = np.where(borrows, random.choice(lenders, len(examples)), examples)
        histories = [self._history(source, random) for source in sources.tolist()]

        names = [
            [*(self._names[earlier] for earlier in history), self._names[turn] or self._names[end]]
            for history, end, turn in zip(histories, self.turns[sources], own, strict=True)
        ]
        inputs = self._speakers.inputs(names)
        inputs["roles"][random.random(len(examples)) < _ROLE_DROPOUT] = UNKNOWN_ROLE
        width = inputs["roles"].shape[1]
        turns = np.array([past + [turn] * (width - len(past)) for past, turn in zip(histories, own, strict=True)])
        labels = np.where(inputs["speakers"] > 0, self._turn_labels[turns], NO_LABEL)
        has_own_history = has_history & (turns[:, 0] != own)
        # A whole conversation is either spoken or written, so that punctuation stays informative in written ones.
        conversations, owners = np.unique(self.conversations[examples], return_inverse=True)
        turns += self.turn_count * (random.random(len(conversations)) < self._noise.speech)[owners, None]
        return WindowBatch(turns, inputs["speakers"], inputs["roles"], labels, self._turn_labels[own], has_own_history)

    def _history(self, example: int, random: np.random.Generator) -> list[int]:
        """The earlier turns. Some histories lose their start, all their turns, or the bot's, as some clients' do."""
        history = list(range(self.starts[example], self.turns[example]))
        if not history or random.random() >= self._noise.lost_turns:
            return history
        kind = random.integers(3)
        if kind == 0:
            return history[random.integers(len(history)) :]
        return [] if kind == 1 else [turn for turn in history if not self._context_only[turn]]

    def _some_lenders(self, random: np.random.Generator) -> Array:
        # Every dialogue may have been held out.
        return random.choice(self._lenders if len(self._lenders) else len(self), _MIN_LENDERS)


def _turns_in_a_window(conversation: Conversation, window: int) -> Iterator[Example]:
    """Yield the labelled turns, and the turns that fall in the window of one."""
    done = 0
    for end, turn in enumerate(conversation, start=1):
        if turn.intent:
            yield from conversation[max(done, end - window) : end]
            done = end
