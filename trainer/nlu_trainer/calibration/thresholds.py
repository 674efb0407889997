"""Fits the chance that a turn is in scope, the scale of scope scores, and the out-of-scope threshold.

Validation data seldom holds turns that fit no intent, and a model's view of held-out intents proved a poor stand-in for
them. So all three follow from where the in-scope turns lie. The constants were chosen on corpora with some intents left
out, for traffic in which about a third of the turns fit none.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Calibration, Familiarity

_QUANTILES = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9)


class _Bar(NamedTuple):
    """A nearness, as a multiple of the median turn's distance from its prototype. Wrong labels do not move a median."""

    distances: float
    # The fewest and the most in-scope turns that may lie below it.
    shares: tuple[float, float]
    # It lies between these, however loosely or tightly the validation data is clustered.
    lowest: float
    highest: float


_THRESHOLD = _Bar(distances=3.5, shares=(0.015, 0.06), lowest=0.3, highest=0.82)
# Where a turn is as likely out of scope as in it.
_MIDPOINT = _Bar(distances=3.1, shares=(0.02, 0.1), lowest=0.35, highest=0.85)
# Further off than `lowest` plus this, turns were mostly out of scope in every corpus. Up to this share may lie there.
_FAR, _FAR_SHARE = 0.2, 0.15
# The log-odds that the median in-scope turn is in scope, and the limits of the slope that gives them.
_MEDIAN_LOG_ODDS, _SLOPES = 3.5, (10.0, 22.0)


def fit_familiarity(nearness: Array) -> Familiarity:
    """`nearness` is that of the in-scope validation turns, if there are any."""
    midpoint = _fit_bar(nearness, _MIDPOINT)
    lead = float(np.median(nearness)) - midpoint if len(nearness) else 1
    return Familiarity(midpoint=midpoint, slope=float(np.clip(_MEDIAN_LOG_ODDS / max(lead, 1e-3), *_SLOPES)))


def with_scope_scale(calibration: Calibration, nearness: Array) -> Calibration:
    """Map nearness to its quantile among in-scope turns, so that a scope score means the same for either head."""
    corners, first = np.unique(np.quantile(nearness, _QUANTILES).clip(-0.99, 0.99999).round(6), return_index=True)
    scores = (0.0, *np.take(_QUANTILES, first).tolist(), 1.0)
    return calibration.model_copy(update={"nearness": (-1.0, *corners.tolist(), 1.0), "scope_scores": scores})


def fit_scope_threshold(nearness: Array, scale: Calibration) -> float:
    """Return the scope score below which a turn is out of scope, from the nearness of in-scope validation turns."""
    return float(np.interp(_fit_bar(nearness, _THRESHOLD), scale.nearness, scale.scope_scores))


def _fit_bar(nearness: Array, bar: _Bar) -> float:
    if len(nearness) < 2:
        return bar.lowest
    low, high = (_low_quantile(nearness, share) for share in bar.shares)
    fitted = np.clip(1 - bar.distances * (1 - np.median(nearness)), low, high)
    far = min(bar.lowest + _FAR, _low_quantile(nearness, _FAR_SHARE))
    return float(np.clip(max(fitted, far), bar.lowest, bar.highest))


def _low_quantile(values: Array, share: float) -> float:
    # With few rows, even the lowest lies above the true quantile. A prediction bound extrapolates below it.
    rows = len(values)
    bound = values.mean() + stats.t.ppf(share, rows - 1) * values.std(ddof=1) * np.sqrt(1 + 1 / rows)
    return float(min(bound, stats.quantile(values.astype(np.float64), share, method="harrell-davis")))
