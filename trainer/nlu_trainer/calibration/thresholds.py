"""Fits the scale of scope scores, the out-of-scope threshold, and the gate that decides which turns skip BERT."""

import numpy as np
from scipy import stats

from nlu_server.model.decision import Scores
from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Calibration

_QUANTILES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9)
# The target rate of false rejections among in-scope turns.
_FALSE_REJECTION_RATE = 0.03
# A turn this near to a prototype is never rejected, however tightly the validation data is clustered.
_NEAR_ENOUGH = 0.7
# A turn this far from every prototype is always rejected, however little validation data there is.
_TOO_FAR = 0.3

# The accuracy that the cascade is expected to give up, against running BERT on every turn.
_TOLERATED_LOSS = 0.0005
# The lowest scope score that passes the gate, well above those that BERT would reject.
_PLAINLY_IN_SCOPE = 0.12
_CONFIDENCES = np.linspace(0.5, 1, 101)
# With this many validation rows, half of the turns go to BERT regardless. With fewer, more do.
_PRIOR_ROWS = 50


def fit_scope_scale(nearness: Array, temperature: float) -> Calibration:
    """Map nearness to its quantile among in-scope turns, so that a scope score means the same for either head."""
    corners, first = np.unique(np.quantile(nearness, _QUANTILES).clip(-0.99, 0.99999).round(6), return_index=True)
    return Calibration(
        temperature=temperature,
        nearness=(-1.0, *corners.tolist(), 1.0),
        scope_scores=(0.0, *np.take(_QUANTILES, first).tolist(), 1.0),
    )


def fit_scope_threshold(nearness: Array, scale: Calibration) -> float:
    """Return the scope score below which a turn is out of scope, from the nearness of in-scope validation turns."""
    rows, threshold = len(nearness), _TOO_FAR
    if rows > 1:
        # With few rows, even the lowest lies above the true quantile. A prediction bound extrapolates below it.
        spread = stats.t.ppf(_FALSE_REJECTION_RATE, rows - 1) * nearness.std(ddof=1) * np.sqrt(1 + 1 / rows)
        bound = nearness.mean() + spread
        quantile = stats.quantile(nearness.astype(np.float64), _FALSE_REJECTION_RATE, method="harrell-davis")
        threshold = max(_TOO_FAR, min(quantile, bound, _NEAR_ENOUGH))
    return float(np.interp(threshold, scale.nearness, scale.scope_scores))


def fit_gate(first: Scores, fused: Scores, closed_set: bool) -> tuple[float, float]:
    """Return the lowest confidence and scope score with which the first head answers alone.

    A turn's loss is the accuracy that the fusion head expects the first head's choice to cost, which is far less
    noisy than counting mistakes. A small sample cannot show that losses are rare, so it gives a stricter gate.
    """
    rows = len(first.scope)
    prior_weight = _PRIOR_ROWS / (_PRIOR_ROWS + rows)
    min_scope = prior_weight if closed_set else max(_PLAINLY_IN_SCOPE, prior_weight)
    losses = fused.probabilities.max(axis=1) - fused.probabilities[np.arange(rows), first.probabilities.argmax(axis=1)]
    confidences = np.where(first.scope >= min_scope, first.probabilities.max(axis=1), 0)
    tolerable = (minimum for minimum in _CONFIDENCES if losses[confidences >= minimum].sum() <= _TOLERATED_LOSS * rows)
    return max(float(next(tolerable, 1.0)), prior_weight**0.1), min_scope
