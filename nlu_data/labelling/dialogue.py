"""Labels a live conversation whose history is kept in this process."""

import threading
from collections.abc import Sequence
from datetime import datetime

from nlu_data.errors import DataError
from nlu_data.moments import parse_moment
from nlu_data.turns import Label, Labeller, Refusal, Run, Turn


class Dialogue:
    """Labels each turn in the context of those before it. `LocalModel.conversation()` makes one.

    Threads may share a dialogue, and their calls run one at a time.

    Args:
        labeller: The model.
        ranking_size: How many intents each label ranks, at most.

    Example:
        >>> from nlu_server.local import LocalModel
        >>> dialogue = LocalModel("model").conversation()
        >>> dialogue.say("bot", "Shall I book it?", context_only=True).intent is None
        True
        >>> label = dialogue.say("user", "Yes, please")
    """

    def __init__(self, labeller: Labeller, ranking_size: int) -> None:
        self._labeller = labeller
        self._ranking_size = ranking_size
        self._history: list[Turn] = []
        self._lock = threading.Lock()

    def say(
        self,
        speaker: str,
        text: str,
        *,
        context_only: bool = False,
        allowed_intents: Sequence[str] = (),
        now: datetime | str | None = None,
    ) -> Label:
        """Label a turn, and keep it as context for later ones.

        Args:
            speaker: Who spoke, as one of the model's roles, or "" if that is not known.
            text: What they said.
            context_only: Keep the turn as context without predicting its intent.
            allowed_intents: If it is not empty, the only intents that may be predicted, besides out of scope.
            now: When they spoke, in their time zone, as a datetime or RFC 3339 text. Relative dates count from it, or
                else from the local clock.

        Raises:
            DataError: The text is blank or over a limit, or an allowed intent is unknown. The turn is not kept.

        Example:
            >>> from nlu_server.local import LocalModel
            >>> dialogue = LocalModel("model").conversation()
            >>> dialogue.say("user", "A table for two, please").intent is not None
            True
        """
        turn = Turn(
            text=text, speaker=speaker, context_only=context_only, allowed_intents=allowed_intents, now=_moment(now)
        )
        with self._lock:
            label = self._label(turn)
            self._history = [*self._history, turn][-self._labeller.window :]
        return label

    def interim(
        self, speaker: str, text: str, *, allowed_intents: Sequence[str] = (), now: datetime | str | None = None
    ) -> Label:
        """Label a partial transcript in the context so far, without keeping it.

        The arguments and errors are those of `say`.

        Example:
            >>> from nlu_server.local import LocalModel
            >>> dialogue = LocalModel("model").conversation()
            >>> early = dialogue.interim("user", "A table for")
            >>> final = dialogue.say("user", "A table for two, please")
        """
        with self._lock:
            return self._label(
                Turn(text=text, speaker=speaker, allowed_intents=allowed_intents, interim=True, now=_moment(now))
            )

    def _label(self, turn: Turn) -> Label:
        [[label]] = self._labeller.label_runs([Run([turn], self._history)], self._ranking_size)
        if isinstance(label, Refusal):
            raise DataError(label.message)
        return label


def _moment(now: datetime | str | None) -> datetime | None:
    return parse_moment(now) if now else None
