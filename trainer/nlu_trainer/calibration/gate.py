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
# BERT judges scope in a band around the threshold: this far above it in scope score, and this share or more below.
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
    bar = highest_bar(log_odds, expit(log_odds), _TOLERATED_LOSS, least_bert_share(rows, _PRIOR_ROWS)) - CLEARANCE
    other_intent = Logistic(weights=model.weights, bias=model.bias - bar)
    if not (threshold := manifest.scope_threshold):
        return (other_intent,)
    widening = max(1, _BAND_ROWS / rows)
    above, alone = widening * _ABOVE, np.flatnonzero(is_validation)[log_odds <= bar]
    depth = _balanced_depth(first.scope[alone] - threshold, fused.scope[alone] >= threshold, above)
    below = max(widening * _BELOW * threshold, (1 + CLEARANCE) * depth)
    return other_intent, Logistic(weights=(0, 0, -1 / above, 1 / below), bias=1)


def _balanced_depth(margins: Array, accepted: Array, above: float) -> float:
    """How far below the threshold the band must reach for the cascade to reject no more in-scope turns than BERT does.

    `margins` are the first head's, and `accepted` is BERT's verdict. Each turn above the band that only BERT would
    reject makes up for one below it that only the first head does.
    """
    spared = np.count_nonzero((margins > above) & ~accepted)
    return float(-np.sort(margins[accepted])[spared:].min(initial=0))


def least_bert_share(rows: int, prior_rows: int) -> float:
    """The share of turns that go to BERT whatever so many validation rows show. It is a half at `prior_rows`."""
    return 1 / (1 + (rows / prior_rows) ** 2)


def highest_bar(doubts: Array, losses: Array, tolerated: float, least_share: float) -> float:
    """The doubt at which the rows below would lose more than `tolerated` a row, with `least_share` of them above."""
    order = doubts.argsort(kind="stable")
    over = doubts[order][losses[order].cumsum() > tolerated * len(losses)]
    return float(over.min(initial=np.quantile(doubts, 1 - least_share)))
