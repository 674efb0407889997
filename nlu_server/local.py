"""A model in your own process, for programs that need no server."""

from collections.abc import Iterable
from pathlib import Path

from nlu_data.errors import DataError
from nlu_data.labelling.dialogue import Dialogue
from nlu_data.turns import Label, Refusal, Run, Turn
from nlu_server.pipeline import RANKING_SIZE, Pipeline


class LocalModel:
    """Gives the answers that a server would. Threads may share it, and each call runs on its caller's thread."""

    def __init__(self, folder: Path | str, *, ranking_size: int = RANKING_SIZE) -> None:
        """Load and warm up a model folder, or raise `ModelError`."""
        self._pipeline = Pipeline.load(folder)
        self._pipeline.warm_up()
        self._ranking_size = ranking_size

    def label(self, text: str) -> Label:
        """Label an utterance that stands alone, or raise `DataError` if it is invalid."""
        return self.conversation().say("", text)

    def label_texts(self, texts: Iterable[str]) -> list[Label | Refusal]:
        """Label many in batches, which is faster. One that is invalid has a `Refusal` in its place."""
        if isinstance(texts, str):
            raise DataError("texts must be a list of strings: for one string, call `label`")
        answers = self._pipeline.label_runs([Run([Turn(text=text)]) for text in texts], self._ranking_size)
        return [label for [label] in answers]

    def conversation(self) -> Dialogue:
        """Start a conversation. It remembers as many turns as the model reads."""
        return Dialogue(self._pipeline, self._ranking_size)
