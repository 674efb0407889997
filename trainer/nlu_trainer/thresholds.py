"""The scale of scope scores, and where on it out-of-scope begins."""

import numpy as np

from nlu_server.backends import Array
from nlu_server.manifest import Calibration

_SHARES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9)
# The share of in-scope turns that may be turned away.
_REJECTED = 0.025
# A turn this near to a training example is never turned away, however tight the validation data happens to be.
_NEAR_ENOUGH = 0.7
# The threshold when there is no validation data.
_UNMEASURED = 0.5


def fit_scope_scale(nearness: Array, temperature: float) -> Calibration:
    """Map nearness to the share of in-scope turns that lie further out, which means the same for either head."""
    corners, first = np.unique(np.quantile(nearness, _SHARES).clip(-0.99, 0.99999).round(6), return_index=True)
    return Calibration(
        temperature=temperature,
        nearness=(-1.0, *corners.tolist(), 1.0),
        scope_scores=(0.0, *np.take(_SHARES, first).tolist(), 1.0),
    )


def fit_scope_threshold(inside: Array, scale: Calibration) -> float:
    """Return the scope score below which a turn is out of scope, from the nearness of validation turns."""
    threshold = min(float(np.quantile(inside, _REJECTED)), _NEAR_ENOUGH) if len(inside) else _UNMEASURED
    return float(np.interp(threshold, scale.nearness, scale.scope_scores))
