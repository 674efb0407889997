"""Looks for a request among the passages of a long turn that, read whole, has no likely intent."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from nlu_data.turns import OUT_OF_SCOPE, Label, Turn
from nlu_server.model.context import Window
from nlu_server.model.decision import IntentSelector, Scores
from nlu_server.model.graphs import Tensors
from nlu_server.model.manifest import Calibration, Manifest
from nlu_server.model.passages import is_long, passages

_LIKELY = 0.5
# How many passages of a long turn may take the second pass.
_CANDIDATES = 6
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
        if not (calibration.none_class and self._manifest.cascade and is_long(text)):
            return False
        intent, confidence = self._selector.choose(Turn(text=text), scores, row, calibration)
        return truncated or intent == OUT_OF_SCOPE or confidence < _LIKELY

    def find(
        self, reader: PassageReader, window: Window, scores: Scores, row: int, calibration: Calibration, ranks: int
    ) -> Label | None:
        """The label of the passage that is most surely a request, if one is likely and surer than the whole turn."""
        *history, turn = window
        intent, confidence = self._selector.choose(Turn(text=turn.text), scores, row, calibration)
        surest, least = None, _LIKELY if intent in self._passed_over else max(_LIKELY, confidence)
        candidates = self._candidates(reader, history, turn)
        for candidate, label in zip(candidates, reader.label(candidates, 0), strict=True):
            if label.intent not in self._passed_over and label.confidence > least:
                surest, least = candidate[-1].text, label.confidence
        if surest is None:
            return None
        [found] = reader.label([[*history, replace(turn, text=surest, vector=None)]], ranks)
        return found._replace(confidence=min(found.confidence, _MAX_CONFIDENCE))

    def _candidates(self, reader: PassageReader, history: Sequence[Turn], turn: Turn) -> list[Window]:
        """The passages that the first pass finds nearest to a request, each after the turn's history."""
        parts: list[Window] = [[*history, Turn(text=text, speaker=turn.speaker)] for text in passages(turn.text)]
        if not parts:
            return []
        scores = Scores.of(reader.run_context(parts), self._manifest.calibration)
        best = scores.probabilities.argmax(axis=1)
        rows = (-scores.nearness).argsort(kind="stable")
        return [parts[row] for row in rows if self._manifest.intents[best[row]] not in self._passed_over][:_CANDIDATES]
