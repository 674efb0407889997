"""A head's outputs to labels: confidence, the gate, out-of-scope and `allowed_intents`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nlu_data.turns import OUT_OF_SCOPE, Turn
from nlu_server.model.graphs import Array, Tensors
from nlu_server.model.manifest import Calibration, Logistic, Manifest

# Keeps logarithms of probabilities finite.
_TINY = 1e-4
# The start of a request often fits no intent yet, so its rejection says little more than that this many turns fit none.
_OUT_OF_SCOPE_SHARE = 0.2
_OFF_TOPIC = 0.1


class Scores(NamedTuple):
    """One head's calibrated view of a batch of turns."""

    # Of each intent, if the turn is in scope.
    probabilities: Array
    # The nearness, lowered where the class for none of the intents says that the turn is less surely in scope.
    nearness: Array
    scope: Array

    @classmethod
    def of(cls, outputs: Tensors, calibration: Calibration) -> "Scores":
        logits, nearness = outputs["logits"], outputs["nearness"][:, 0]
        if calibration.none_class and (familiarity := calibration.familiarity):
            logits, none = logits[:, :-1], logits[:, -1]
            nearness = np.minimum(nearness, familiarity.midpoint - none / familiarity.slope)
        weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / calibration.temperature)
        return cls(weights / weights.sum(axis=1, keepdims=True), nearness, scope_scores(nearness, calibration))


def scope_scores(nearness: Array, calibration: Calibration) -> Array:
    # Single precision is what the API carries, so a label is the same number in-process and over the wire.
    scope: Array = np.interp(nearness, calibration.nearness, calibration.scope_scores).astype(np.float32)
    return scope


class IntentSelector:
    """Applies a model's thresholds to its scores. They stay outside the graphs, so every backend shares this code."""

    def __init__(self, manifest: Manifest) -> None:
        self.positions = {intent: position for position, intent in enumerate(manifest.intents)}
        self._intents = manifest.intents
        self._threshold = manifest.scope_threshold
        if manifest.taught and self._threshold == 0:
            # What was taught to be out of scope has a scope score of 0, and must still be rejected.
            self._threshold = _TINY**2
        self._cascade = manifest.cascade
        self._interim = manifest.interim
        gate = manifest.cascade.gate if manifest.cascade else ()
        self._gate_weights = np.array([model.weights for model in gate]).T
        self._gate_bars = np.array([-model.bias for model in gate])

    def pass_gate(self, scores: Scores) -> list[bool]:
        """Which turns the first head answers alone."""
        cascade = self._cascade
        if cascade and cascade.gate:
            passes = np.all(self.gate_features(scores) @ self._gate_weights <= self._gate_bars, axis=1)
        elif cascade and cascade.min_confidence is not None:
            # A user may have raised the threshold toward the bar that training fitted.
            least_scope = max(cascade.min_scope_score, 2 * (self._threshold or 0))
            passes = (scores.probabilities.max(axis=1) >= cascade.min_confidence) & (scores.scope >= least_scope)
        else:
            passes = np.full(len(scores.scope), cascade is None)
        passed: list[bool] = passes.tolist()
        return passed

    def gate_features(self, scores: Scores) -> Array:
        """What shows that BERT would answer otherwise: doubt, unfamiliar text, and a scope score near the threshold."""
        doubt = np.log(1 + _TINY - scores.probabilities.max(axis=1))
        margin = scores.scope - (self._threshold or 0)
        return np.array([doubt, scores.nearness, np.maximum(margin, 0), np.minimum(margin, 0)]).T

    def choose(self, turn: Turn, scores: Scores, row: int, calibration: Calibration) -> tuple[str, float]:
        """Return the intent, and the chance that it is right."""
        probabilities, scope = scores.probabilities[row], float(scores.scope[row])
        in_scope = chance_in_scope(float(scores.nearness[row]), calibration)
        if self._threshold is not None and scope < self._threshold:
            intent = OUT_OF_SCOPE
            # A model of format 1 knows only how far past the threshold the turn is.
            confidence = 1 - in_scope if calibration.familiarity else 1 / (1 + 2 * (scope / self._threshold) ** 2)
        else:
            if turn.allowed_intents:
                allowed = sorted(self.positions[intent] for intent in turn.allowed_intents if intent != OUT_OF_SCOPE)
                if not allowed:
                    return OUT_OF_SCOPE, 0.0
                best = allowed[int(probabilities[allowed].argmax())]
            else:
                best = int(probabilities.argmax())
            intent, confidence = self._intents[best], in_scope * float(probabilities[best])
        if turn.interim and self._interim:
            lasts = chance(self._interim, interim_features(turn.text, confidence))
            confidence = min(confidence, _OUT_OF_SCOPE_SHARE if intent == OUT_OF_SCOPE else lasts)
        return intent, float(np.float32(confidence))

    def off_topic(self, scores: Scores, calibration: Calibration) -> list[bool]:
        """Which turns are rejected, and so surely that a dialogue manager would act on it."""
        return [
            scope < (self._threshold or 0) and chance_in_scope(nearness, calibration) <= _OFF_TOPIC
            for nearness, scope in zip(scores.nearness.tolist(), scores.scope.tolist(), strict=True)
        ]

    def rank(self, probabilities: Array, size: int) -> list[tuple[str, float]]:
        if not size:
            return []
        order = (-probabilities).argsort(kind="stable")[:size]
        return list(zip([self._intents[best] for best in order.tolist()], probabilities[order].tolist(), strict=True))


def chance_in_scope(nearness: float, calibration: Calibration) -> float:
    familiarity = calibration.familiarity
    return _sigmoid(familiarity.slope * (nearness - familiarity.midpoint)) if familiarity else 1.0


def interim_features(text: str, confidence: float) -> list[float]:
    """What shows that an answer will last: its confidence as a finished turn's, and how much has been said."""
    return [log_odds(confidence), math.log(len(text))]


def log_odds(probability: float) -> float:
    return math.log((probability + _TINY) / (1 + _TINY - probability))


def chance(model: Logistic, features: Sequence[float]) -> float:
    return _sigmoid(model.bias + sum(weight * value for weight, value in zip(model.weights, features, strict=True)))


def _sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
