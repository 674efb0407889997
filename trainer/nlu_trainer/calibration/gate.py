"""Learns the cascade's gate: a logistic regression for each way in which BERT may answer otherwise."""

import numpy as np

from nlu_server.model.decision import IntentSelector, Scores
from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Logistic, Manifest
from nlu_trainer.calibration.logistic import fit_logistic

# What the cascade may give up against BERT on every turn, as a share of validation turns: the expected accuracy of the
# best intent, and turns that only the first head rejects.
_TOLERATED_LOSS, _TOLERATED_REJECTION = 0.002, 0.002
# The share of the turns that BERT rejects to which the first head may give an intent.
_TOLERATED_ACCEPTANCE = 0.01
# Past this share of validation turns, more BERT caught few more near misses. Small data adds to it.
_MOST_FOR_SCOPE = 0.07
# A small sample cannot show that losses are rare. With this many validation rows, half of the turns go to BERT
# regardless, for their intent and for their scope. With fewer, more do.
_INTENT_PRIOR_ROWS, _SCOPE_PRIOR_ROWS = 140, 50
# A bar stays this far from the validation turn that set it. Rounding would otherwise decide whether that text passes.
CLEARANCE = 1e-3


def fit_gate(manifest: Manifest, first: Scores, fused: Scores, is_validation: Array) -> tuple[Logistic, ...]:
    """The rows are validation turns, and harder ones made from them, since the heads seldom differ on the former."""
    features = IntentSelector(manifest).gate_features(first)
    rows = is_validation.sum()

    def regression(
        used: list[int], differs: Array, shares: tuple[float, float], *budgets: tuple[Array, Array, float]
    ) -> Logistic:
        """Each budget is some rows, each row's loss if it skips BERT, and the mean loss to tolerate among them."""
        least_share, most_share = shares
        model = fit_logistic(features * used, differs)
        log_odds = features @ model.weights + model.bias
        bars = [highest_bar(log_odds[among], losses[among], tolerated) for among, losses, tolerated in budgets]
        limits = np.quantile(log_odds[is_validation], [max(0, 1 - most_share), 1 - least_share])
        return Logistic(weights=model.weights, bias=model.bias - float(np.clip(min(bars), *limits)) + CLEARANCE)

    best = first.probabilities.argmax(axis=1)
    # The accuracy that the fusion head expects the first head's choice to cost is far less noisy than its mistakes.
    agreement = fused.probabilities[np.arange(len(best)), best]
    losses = fused.probabilities.max(axis=1) - agreement
    # This one does not read the distance to the threshold, which the model's owner may move.
    shares = least_bert_share(rows), 1
    other_intent = regression([1, 1, 0, 0], 1 - agreement, shares, (is_validation, losses, _TOLERATED_LOSS))
    if manifest.scope_threshold is None:
        return (other_intent,)
    rejects, bert_rejects = first.scope < manifest.scope_threshold, fused.scope < manifest.scope_threshold
    least = _SCOPE_PRIOR_ROWS / (_SCOPE_PRIOR_ROWS + rows)
    other_scope = regression(
        [1, 0, 1, 1],
        rejects != bert_rejects,
        (least, least + _MOST_FOR_SCOPE),
        (bert_rejects, ~rejects, _TOLERATED_ACCEPTANCE),
        (is_validation, rejects & ~bert_rejects, _TOLERATED_REJECTION),
    )
    return other_intent, other_scope


def least_bert_share(rows: int) -> float:
    """The share of turns that go to BERT for their intent or their tags, whatever so many validation rows show."""
    return 1 / (1 + (rows / _INTENT_PRIOR_ROWS) ** 2)


def highest_bar(log_odds: Array, losses: Array, tolerated: float) -> float:
    """The log-odds at which the rows below would lose more than `tolerated`, on average over all rows."""
    order = log_odds.argsort(kind="stable")
    over = log_odds[order][losses[order].cumsum() > tolerated * len(losses)]
    return float(over[0]) if len(over) else np.inf
