"""A model in your own process, for programs that need no server."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from nlu_data.errors import DataError
from nlu_data.labelling.dialogue import Dialogue
from nlu_data.moments import parse_moment
from nlu_data.turns import Label, Refusal, Run, Turn
from nlu_server.pipeline import RANKING_SIZE, Pipeline


class LocalModel:
    """A model in this process, which gives the answers that a server would. It needs no torch.

    Threads may share it. Each call blocks its caller while the model runs, so under asyncio use `asyncio.to_thread`.

    Args:
        folder: A model folder from `nlu-cli train`.
        ranking_size: How many intents each label ranks.

    Raises:
        nlu_server.errors.ModelError: The folder is missing, incomplete or in an unknown format.

    Example:
        ```python
        from nlu_server.local import LocalModel

        model = LocalModel("models/restaurant")
        print(model.label("when do you open?").intent)
        ```
    """

    def __init__(self, folder: Path | str, *, ranking_size: int = RANKING_SIZE) -> None:
        """Load the model and warm it up."""
        self._pipeline = Pipeline.load(folder)
        self._pipeline.warm_up()
        self._ranking_size = ranking_size

    def label(self, text: str, *, now: datetime | str | None = None) -> Label:
        """Label one utterance that stands alone.

        Args:
            text: What was said.
            now: When it was said, in the speaker's time zone, as a datetime or RFC 3339 text. Relative dates count from
                it. The default is this machine's clock.

        Returns:
            A label with `intent`, `confidence`, `ranking` (pairs of intent and confidence), `scope_score`, `used_bert`,
            `truncated`, `unknown_speaker` and `entities`, which mean what they do in `nlu_client.Prediction`.

        Raises:
            nlu_data.errors.DataError: The text is blank or past a limit, or `now` is malformed.

        Example:
            ```python
            label = model.label("when do you open?")
            print(label.intent, label.confidence, label.entities)
            ```
        """
        return self.conversation().say("", text, now=now)

    def label_texts(self, texts: Iterable[str], *, now: datetime | str | None = None) -> list[Label | Refusal]:
        """Label many utterances that stand alone. They run in batches, which is faster than calling `label` for each.

        They all have the one `now`, which is as for `label`.

        Returns:
            A label for each text, in order. An invalid text has a `Refusal`, with a `message`, in its place.

        Raises:
            nlu_data.errors.DataError: `texts` is one string and not a list.

        Example:
            ```python
            hours, blank = model.label_texts(["when do you open?", ""])
            print(hours.intent, blank.message)
            ```
        """
        if isinstance(texts, str):
            raise DataError("texts must be a list of strings: for one string, call `label`")
        moment = parse_moment(now) if now else datetime.now().astimezone()
        runs = [Run([Turn(text=text, now=moment)]) for text in texts]
        return [label for [label] in self._pipeline.label_runs(runs, self._ranking_size)]

    def conversation(self) -> Dialogue:
        """Start a conversation, which keeps as many turns as the model reads.

        Returns:
            An object with two calls. `say(speaker, text)` labels a turn and keeps it as context, and
            `interim(speaker, text)` labels a partial transcript and keeps nothing. Both take `allowed_intents` and
            `now`, and `say` takes `context_only`, as in `nlu_client.Conversation`. An invalid turn raises `DataError`,
            and is not kept.

        Example:
            ```python
            conversation = model.conversation()
            conversation.say("bot", "Shall I book the table?")
            print(conversation.say("user", "yes please").intent)
            ```
        """
        return Dialogue(self._pipeline, self._ranking_size)
