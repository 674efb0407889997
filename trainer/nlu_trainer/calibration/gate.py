"""Fits the cascade's gate. A turn goes to BERT if that may change its intent, or if it lies near the threshold."""

import numpy as np
from scipy.special import expit

from nlu_server.model.decision import IntentSelector, Scores
from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Logistic, Manifest
from nlu_trainer.calibration.logistic import fit_logistic

# The accuracy that the first head's intents may be expected to cost, against BERT on every turn.
_TOLERATED_LOSS = 0.001
# A small sample cannot show that losses are rare. With this many validation rows, half of the turns go to BERT anyway.
_PRIOR_ROWS = 100
# BERT judges scope in a band around the threshold: this far above it in scope score, and this share of it below.
# The first head's own rejections, below the band, make up for the turns above it that only BERT would reject.
_ABOVE, _BELOW = 0.035, 0.2
# With fewer validation rows the threshold is less exact, and the band is wider in proportion.
_BAND_ROWS = 500
# A bar stays this far from the validation turn that set it. Rounding would otherwise decide whether that text passes.
CLEARANCE = 1e-3


def fit_gate(manifest: Manifest, first: Scores, fused: Scores, is_validation: Array) -> tuple[Logistic, ...]:
    """The rows are validation turns, and harder ones made from them, since the heads seldom differ on the former."""
    rows = int(is_validation.sum())
    # This one does not read the distance to the threshold, which the model's owner may move.
    features = IntentSelector(manifest).gate_features(first) * [1, 1, 0, 0]
    # What the fusion head expects the first head's choice to cost needs no labels, and is less noisy than its mistakes.
    chosen = fused.probabilities[np.arange(len(features)), first.probabilities.argmax(axis=1)]
    model = fit_logistic(features, fused.probabilities.max(axis=1) - chosen)
    log_odds = features[is_validation] @ model.weights + model.bias
    bar = highest_bar(log_odds, expit(log_odds), _TOLERATED_LOSS, least_bert_share(rows, _PRIOR_ROWS))
    other_intent = Logistic(weights=model.weights, bias=model.bias - bar + CLEARANCE)
    if not manifest.scope_threshold:
        return (other_intent,)
    widening = max(1, _BAND_ROWS / rows)
    above, below = widening * _ABOVE, widening * _BELOW * manifest.scope_threshold
    return other_intent, Logistic(weights=(0, 0, -1 / above, 1 / below), bias=1)


def least_bert_share(rows: int, prior_rows: int) -> float:
    """The share of turns that go to BERT whatever so many validation rows show. It is a half at `prior_rows`."""
    return 1 / (1 + (rows / prior_rows) ** 2)


def highest_bar(doubts: Array, losses: Array, tolerated: float, least_share: float) -> float:
    """The doubt at which the rows below would lose more than `tolerated` a row, with `least_share` of them above."""
    order = doubts.argsort(kind="stable")
    over = doubts[order][losses[order].cumsum() > tolerated * len(losses)]
    return float(over.min(initial=np.quantile(doubts, 1 - least_share)))
