"""Looks for a request among the passages of a long turn that, read whole, has no likely intent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import chain, compress
from typing import Protocol

from nlu_data.turns import OUT_OF_SCOPE, Label, Turn
from nlu_server.model.context import Window
from nlu_server.model.decision import IntentSelector, Scores
from nlu_server.model.graphs import Tensors
from nlu_server.model.manifest import Calibration, Manifest
from nlu_server.model.passages import is_long, passage_groups

_LIKELY = 0.5
# How many passages of a long turn may take the second pass.
_CANDIDATES = 6
# Of more groups than this, only those whose first passage is nearest to a request have their other passages read.
_GROUPS_READ_WHOLE = 40
# The surest of many passages, read without the rest, is never sure enough to act on unasked. This is exact in FP32.
_MAX_CONFIDENCE = 0.75


class PassageReader(Protocol):
    """The pipeline, which reads a passage as if it were the whole turn."""

    def run_context(self, windows: Sequence[Window]) -> Tensors: ...

    def label(self, windows: Sequence[Window], ranking_size: int) -> list[Label]: ...


class PassageSearch:
    """The search ignores `allowed_intents`, or they could find a passage that raises the confidence."""

    def __init__(self, manifest: Manifest, selector: IntentSelector) -> None:
        self._manifest = manifest
        self._selector = selector
        # "Thanks a lot" is not what a long turn is about.
        self._passed_over = {OUT_OF_SCOPE, *manifest.short_reply_intents}

    def may_hide_request(self, text: str, truncated: bool, scores: Scores, row: int, calibration: Calibration) -> bool:
        """It takes the class for none of the intents to tell a request from the talk around it."""
        # A turn of a usual length can still have more tokens than the model reads, as in a script without spaces.
        usual_words = 0 if truncated else self._manifest.usual_words
        if not (calibration.none_class and self._manifest.cascade and is_long(text, usual_words)):
            return False
        intent, confidence = self._selector.choose(Turn(text=text), scores, row, calibration)
        return truncated or intent == OUT_OF_SCOPE or confidence < _LIKELY

    def find(
        self, reader: PassageReader, windows: Mapping[int, Window], scores: Scores, calibration: Calibration, ranks: int
    ) -> dict[int, Label]:
        """The label of the passage that is most surely a request, where one is likely and surer than the whole turn.

        `windows` and the result are keyed by rows of `scores`. `ranks` is the size of a label's ranking.
        """
        candidates = [(row, each) for row, window in windows.items() for each in self._candidates(reader, window)]
        if not candidates:
            return {}
        bars = {}
        for row, window in windows.items():
            intent, confidence = self._selector.choose(Turn(text=window[-1].text), scores, row, calibration)
            bars[row] = _LIKELY if intent in self._passed_over else max(_LIKELY, confidence)
        surest = {}
        for (row, each), label in zip(candidates, reader.label([each for _, each in candidates], ranks), strict=True):
            if label.intent not in self._passed_over and label.confidence > bars[row]:
                surest[row], bars[row] = (each[-1].text, label), label.confidence
        found = {}
        for row, (text, label) in surest.items():
            *history, turn = windows[row]
            if turn.allowed_intents or turn.interim:
                [label] = reader.label([[*history, replace(turn, text=text, vector=None)]], ranks)
            found[row] = label._replace(confidence=min(label.confidence, _MAX_CONFIDENCE))
        return found

    def _candidates(self, reader: PassageReader, window: Window) -> list[Window]:
        """The passages that the first pass finds nearest to a request, each after the turn's history."""
        *history, turn = window
        nearness: dict[str, float] = {}
        requests: list[Window] = []

        def read(texts: Iterable[str]) -> None:
            new = [text for text in dict.fromkeys(texts) if text not in nearness]
            if parts := [[*history, Turn(text=text, speaker=turn.speaker)] for text in new]:
                scores = Scores.of(reader.run_context(parts), self._manifest.calibration)
                nearness.update(zip(new, scores.nearness.tolist(), strict=True))
                intents = (self._manifest.intents[best] for best in scores.probabilities.argmax(axis=1).tolist())
                requests.extend(compress(parts, (intent not in self._passed_over for intent in intents)))

        groups = passage_groups(turn.text)
        if len(groups) > _GROUPS_READ_WHOLE:
            read(group[0] for group in groups)
            groups = nlargest(_GROUPS_READ_WHOLE, groups, key=lambda group: nearness[group[0]])
        read(chain.from_iterable(groups))
        return nlargest(_CANDIDATES, requests, key=lambda part: nearness[part[-1].text])
