"""Answers a repeated turn from memory, since a few wordings make up much of any log."""

import hashlib
import threading
from collections.abc import Iterator, Sequence

import orjson
from cachetools import LRUCache

from nlu_data.turns import Label, Labeller, Refusal, Run, Turn

_ANSWERS_KEPT = 50_000


class CachingLabeller:
    """A `Labeller` that asks another only about windows that it has not seen lately.

    Its labels have no entities, whose values depend on the clock. Every call must give the same `ranking_size`.
    """

    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller
        self.window, self.roles, self.call_turns = labeller.window, labeller.roles, labeller.call_turns
        self.entity_types: dict[str, str] = {}
        self._labels: LRUCache[bytes, Label | Refusal] = LRUCache(_ANSWERS_KEPT)
        self._lock = threading.Lock()

    def problem(self, turn: Turn) -> str | None:
        return self._labeller.problem(turn)

    def label_runs(self, runs: Sequence[Run], ranking_size: int) -> list[list[Label | Refusal]]:
        keyed = [list(self._windows(run)) for run in runs]
        windows = {key: window for each in keyed for key, window in each}
        with self._lock:
            answers = {key: known for key in windows if (known := self._labels.get(key))}
        asked = {key: Run(window[-1:], window[:-1]) for key, window in windows.items() if key not in answers}
        found = self._labeller.label_runs(list(asked.values()), ranking_size) if asked else []
        with self._lock:
            for key, [answer] in zip(asked, found, strict=True):
                answers[key] = self._labels[key] = answer._replace(entities=()) if isinstance(answer, Label) else answer
        return [[answers[key] for key, _ in each] for each in keyed]

    def _windows(self, run: Run) -> Iterator[tuple[bytes, list[Turn]]]:
        """Yield each turn's window, with a digest of all that its intent depends on."""
        accepted = list(run.history)
        for turn in run.turns:
            window = [*accepted, turn][-self.window :]
            said = orjson.dumps([turn.context_only, *((each.speaker, each.text) for each in window)])
            yield hashlib.blake2b(said, digest_size=16).digest(), window
            if self.problem(turn) is None:
                accepted = window
