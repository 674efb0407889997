"""The trials behind docs/accuracy.md. No setting follows from a corpus's name, save what its users would pass."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from benchmarks.trials.accuracy_measures import plain, thorough
from benchmarks.trials.trial import Trial
from nlu_data.turns import OUT_OF_SCOPE, Conversation
from nlu_trainer.config import Settings
from nlu_trainer.recipe import MULTILINGUAL_ENCODER


class Row(NamedTuple):
    """A corpus, and others' accuracy on it."""

    name: str
    # The best figure found in print. The page says whose it is.
    record: str = ""
    accurate: bool = False
    settings: Settings | None = None

    def has(self, peer: str) -> bool:
        """The frozen encoder is English, and is left out of the dialogue acts."""
        return peer != "frozen" or not self.settings


_ACTS: Settings = {"closed_set": True}
_MULTILINGUAL: Settings = {"bert": {"name": MULTILINGUAL_ENCODER}}

PEERS = {"tfidf": "TF-IDF, SVM", "frozen": "Frozen MiniLM"}

ROWS = (
    Row("banking77", "94.8", accurate=True),
    Row("banking77 10-shot", "89.8", accurate=True),
    Row("banking77 5-shot", "84.0", accurate=True),
    Row("clinc150", "97.8", accurate=True),
    Row("clinc150 10-shot", "94.8", accurate=True),
    Row("snips", "99.4", accurate=True),
    Row("atis", "98.1", accurate=True),
    Row("facebook_en", "99.3"),
    Row("facebook_es", "97.7", settings=_MULTILINGUAL),
    Row("facebook_th", "96.4", settings=_MULTILINGUAL),
    Row("hint3_sofmattress", "73.6", accurate=True),
    Row("sgd"),
    Row("dailydialog", "87.5", settings=_ACTS),
    Row("mrda", "92.4", settings=_ACTS),
    Row("swda", "85.0", settings=_ACTS),
)


def in_scope(conversations: list[Conversation]) -> list[Conversation]:
    """No model is shown what is out of scope: most users have no such examples."""
    return [turns for turns in conversations if turns[0].intent != OUT_OF_SCOPE]


def _trial(row: Row, preset: str) -> Trial:
    corpus, _, shots = row.name.partition(" ")
    return Trial(
        f"{preset}/{row.name}",
        corpus,
        thorough if preset == "fast" else plain,
        preset,
        (row.settings or {},),
        train_file=f"train_{shots.replace('-', '')}" if shots else "train",
        # With a whole validation file it would no longer be few-shot.
        validated=not shots,
        prepare=in_scope,
    )


def trials() -> Sequence[Trial]:
    return [
        *(_trial(row, "fast") for row in ROWS),
        *(_trial(row, "accurate") for row in ROWS if row.accurate),
        *(
            replace(_trial(row, "fast"), name=f"{peer}/{row.name}", peer=peer)
            for peer in PEERS
            for row in ROWS
            if row.has(peer)
        ),
    ]
