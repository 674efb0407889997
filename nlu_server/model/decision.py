"""A head's outputs to labels: confidence, the gate, out-of-scope and `allowed_intents`."""

from typing import NamedTuple

import numpy as np

from nlu_data.turns import OUT_OF_SCOPE, Turn
from nlu_server.model.graphs import Array, Tensors
from nlu_server.model.manifest import Calibration, Manifest


class Scores(NamedTuple):
    """One head's calibrated view of a batch of turns."""

    probabilities: Array
    scope: Array

    @classmethod
    def of(cls, outputs: Tensors, calibration: Calibration) -> "Scores":
        logits, nearness = outputs["logits"], outputs["nearness"]
        weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / calibration.temperature)
        scope = np.interp(nearness[:, 0], calibration.nearness, calibration.scope_scores)
        # Single precision is what the API carries, so a label is the same number in-process and over the wire.
        return cls(weights / weights.sum(axis=1, keepdims=True), scope.astype(np.float32))


class IntentSelector:
    """Applies a model's thresholds to its scores. They stay outside the graphs, so every backend shares this code."""

    def __init__(self, manifest: Manifest) -> None:
        self.positions = {intent: position for position, intent in enumerate(manifest.intents)}
        self._intents = manifest.intents
        self._threshold = manifest.scope_threshold
        self._cascade = manifest.cascade

    def pass_gate(self, scores: Scores) -> list[bool]:
        """Which turns are sure enough, and plainly enough in scope, to need no second encoder."""
        cascade = self._cascade
        if cascade is None or cascade.min_confidence is None:
            return [cascade is None] * len(scores.scope)
        # A user may have raised the threshold toward the bar that training fitted.
        least_scope = max(cascade.min_scope_score, 2 * (self._threshold or 0))
        is_sure = scores.probabilities.max(axis=1) >= cascade.min_confidence
        passed: list[bool] = (is_sure & (scores.scope >= least_scope)).tolist()
        return passed

    def choose(self, turn: Turn, probabilities: Array, scope: float) -> tuple[str, float]:
        """Return the intent and its confidence."""
        if self._threshold is not None and scope < self._threshold:
            # Just under the threshold, most turns are still in scope: it is set where a mistake costs more than asking.
            return OUT_OF_SCOPE, float(np.float32(1 / (1 + 2 * (scope / self._threshold) ** 2)))
        if turn.allowed_intents:
            allowed = sorted(self.positions[intent] for intent in turn.allowed_intents if intent != OUT_OF_SCOPE)
            if not allowed:
                return OUT_OF_SCOPE, 0.0
            best = allowed[int(probabilities[allowed].argmax())]
        else:
            best = int(probabilities.argmax())
        return self._intents[best], float(probabilities[best])

    def rank(self, probabilities: Array, size: int) -> list[tuple[str, float]]:
        if not size:
            return []
        order = (-probabilities).argsort(kind="stable")[:size]
        return list(zip([self._intents[best] for best in order.tolist()], probabilities[order].tolist(), strict=True))
