"""A live conversation whose history is kept in this process."""

import threading
from collections.abc import Sequence

from nlu_data.errors import DataError
from nlu_data.turns import Label, Labeller, Refusal, Run, Turn


class Dialogue:
    """Labels each turn in the context of those before it. An invalid turn raises `DataError`, and is not context."""

    def __init__(self, labeller: Labeller, ranking_size: int) -> None:
        self._labeller = labeller
        self._ranking_size = ranking_size
        self._history: list[Turn] = []
        self._lock = threading.Lock()

    def say(self, speaker: str, text: str, *, context_only: bool = False, allowed_intents: Sequence[str] = ()) -> Label:
        """Label a turn, and keep it as context."""
        turn = Turn(text=text, speaker=speaker, context_only=context_only, allowed_intents=allowed_intents)
        with self._lock:
            label = self._label(turn)
            self._history = [*self._history, turn][-self._labeller.window :]
        return label

    def interim(self, speaker: str, text: str, *, allowed_intents: Sequence[str] = ()) -> Label:
        """Label a partial transcript, and keep nothing."""
        with self._lock:
            return self._label(Turn(text=text, speaker=speaker, allowed_intents=allowed_intents))

    def _label(self, turn: Turn) -> Label:
        [[label]] = self._labeller.label_runs([Run([turn], self._history)], self._ranking_size)
        if isinstance(label, Refusal):
            raise DataError(label.message)
        return label
