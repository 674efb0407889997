"""The training conversations as arrays: token ids for every turn, and a window for every labelled one."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nlu_data.turns import OUT_OF_SCOPE, Conversation
from nlu_server.backends import Array
from nlu_server.speakers import UNKNOWN_ROLE, Speakers
from nlu_server.tokens import TokenReader
from nlu_trainer.vocabulary import Vocabulary

# How often a window is shown without its start, and without its roles, as service will show some.
_SHORTENED = 0.1
_ANONYMOUS = 0.1


class Lessons:
    """Turns are numbered through all conversations. An example is a labelled turn; out of scope is the last label."""

    def __init__(
        self, conversations: Sequence[Conversation], vocabulary: Vocabulary, reader: TokenReader, window: int
    ) -> None:
        self.out_of_scope = len(vocabulary.intents)
        self.window = window
        numbers = {intent: number for number, intent in enumerate((*vocabulary.intents, OUT_OF_SCOPE))}
        texts: list[str] = []
        self._names: list[str] = []
        examples: list[tuple[int, int, int, int]] = []
        for number, conversation in enumerate(conversations):
            first = len(texts)
            for turn in conversation:
                if turn.intent:
                    examples.append((len(texts), max(first, len(texts) - window + 1), numbers[turn.intent], number))
                if turn.intent or window > 1:
                    texts.append(turn.text)
                    self._names.append(turn.speaker)
        self.ids = reader.read(texts)[0]
        # For each example: its turn, the first turn of its window, its label and its conversation.
        self.turns, self.starts, self.labels, self.conversations = np.array(examples).T
        self._speakers = Speakers(vocabulary.roles)

    def __len__(self) -> int:
        return len(self.turns)

    def windows(
        self, examples: Array, random: np.random.Generator, device: torch.device
    ) -> tuple[Array, Tensor, Tensor]:
        """Return the turns in each example's window (padded with its last), and their `speakers` and `roles`."""
        starts, ends = self.starts[examples], self.turns[examples]
        starts = np.where(random.random(len(examples)) < _SHORTENED, random.integers(starts, ends + 1), starts)
        inputs = self._speakers.inputs([self._names[start : end + 1] for start, end in zip(starts, ends, strict=True)])
        inputs["roles"][random.random(len(examples)) < _ANONYMOUS] = UNKNOWN_ROLE
        turns = np.minimum(starts[:, None] + np.arange(inputs["roles"].shape[1]), ends[:, None])
        return turns, torch.from_numpy(inputs["speakers"]).to(device), torch.from_numpy(inputs["roles"]).to(device)
