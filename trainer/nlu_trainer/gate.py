"""Chooses which turns the first head may answer alone."""

import numpy as np

from nlu_server.verdicts import Scores

# The accuracy that the cascade may give up, against running BERT on every turn.
_TOLERATED_LOSS = 0.001
# A small validation set cannot show that a loss is this rare, so the gate never opens wider than its size supports.
_DOUBTED_ROWS = 60
_CONFIDENCES = 1 - np.geomspace(0.002, 0.5, 48)
_SCOPE_SCORES = np.linspace(0, 0.5, 51)
# The least scope score that passes: well clear of those that BERT would reject.
_PLAINLY_IN_SCOPE = 0.08


def fit_gate(first: Scores, fused: Scores, scope_threshold: float | None) -> tuple[float, float]:
    """Return the least confidence and scope score that pass: the pair that spares BERT most within the tolerated loss.

    The loss on a turn is what the fusion head expects the first head's choice to cost, which is far less noisy than
    counting mistakes.
    """
    rows = len(first.scope)
    losses = fused.probabilities.max(axis=1) - fused.probabilities[np.arange(rows), first.probabilities.argmax(axis=1)]
    doubt = _DOUBTED_ROWS / (_DOUBTED_ROWS + rows)
    least_scope = 0.0
    if scope_threshold is not None:
        losses = np.where(fused.scope < scope_threshold, 1.0, losses)
        least_scope = max(_PLAINLY_IN_SCOPE, 2 * scope_threshold, doubt)
    confidences = first.probabilities.max(axis=1)

    best, spared = (2.0, least_scope), 0
    for min_scope in np.unique(_SCOPE_SCORES.clip(min=least_scope))[::-1]:
        for min_confidence in _CONFIDENCES[doubt**0.25 <= _CONFIDENCES]:
            passed = (confidences >= min_confidence) & (first.scope >= min_scope)
            if passed.sum() > spared and losses[passed].sum() <= _TOLERATED_LOSS * rows:
                best, spared = (float(min_confidence), float(min_scope)), passed.sum()
    return best
