"""The scale of scope scores, where on it out-of-scope begins, and which turns the first head may answer alone."""

import numpy as np
from scipy import stats

from nlu_server.model.decision import Scores
from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Calibration

_SHARES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9)
# The share of in-scope turns that may be turned away.
_REJECTED = 0.03
# A turn this near to a training example is never turned away, however tight the validation data happens to be.
_NEAR_ENOUGH = 0.7
# A turn this far from all of them always is, however little validation data there is.
_TOO_FAR = 0.3

# The accuracy that the cascade is expected to give up, against running BERT on every turn.
_TOLERATED_LOSS = 0.0005
# The least scope score that passes the gate: well clear of those that BERT would reject.
_PLAINLY_IN_SCOPE = 0.12
_CONFIDENCES = np.linspace(0.5, 1, 101)
# With this many validation rows, half of the turns go to BERT whatever the rows show.
_DOUBTED_ROWS = 50


def fit_scope_scale(nearness: Array, temperature: float) -> Calibration:
    """Map nearness to the share of in-scope turns that lie further out, which means the same for either head."""
    corners, first = np.unique(np.quantile(nearness, _SHARES).clip(-0.99, 0.99999).round(6), return_index=True)
    return Calibration(
        temperature=temperature,
        nearness=(-1.0, *corners.tolist(), 1.0),
        scope_scores=(0.0, *np.take(_SHARES, first).tolist(), 1.0),
    )


def fit_scope_threshold(nearness: Array, scale: Calibration) -> float:
    """Return the scope score below which a turn is out of scope, from the nearness of in-scope validation turns."""
    rows, threshold = len(nearness), _TOO_FAR
    if rows > 1:
        # Even the lowest of a few rows lies above the true quantile. A prediction bound reaches below them.
        bound = nearness.mean() + stats.t.ppf(_REJECTED, rows - 1) * nearness.std(ddof=1) * np.sqrt(1 + 1 / rows)
        quantile = stats.quantile(nearness.astype(np.float64), _REJECTED, method="harrell-davis")
        threshold = max(_TOO_FAR, min(quantile, bound, _NEAR_ENOUGH))
    return float(np.interp(threshold, scale.nearness, scale.scope_scores))


def fit_gate(first: Scores, fused: Scores, closed_set: bool) -> tuple[float, float]:
    """Return the least confidence and scope score that pass the gate.

    The loss on a turn is what the fusion head expects the first head's choice to cost, which is far less noisy than
    counting mistakes. Few rows cannot show that a loss is rare, so they open the gate less.
    """
    rows = len(first.scope)
    doubt = _DOUBTED_ROWS / (_DOUBTED_ROWS + rows)
    min_scope = doubt if closed_set else max(_PLAINLY_IN_SCOPE, doubt)
    losses = fused.probabilities.max(axis=1) - fused.probabilities[np.arange(rows), first.probabilities.argmax(axis=1)]
    confidences = np.where(first.scope >= min_scope, first.probabilities.max(axis=1), 0)
    tolerable = (least for least in _CONFIDENCES if losses[confidences >= least].sum() <= _TOLERATED_LOSS * rows)
    return max(float(next(tolerable, 1.0)), doubt**0.1), min_scope
