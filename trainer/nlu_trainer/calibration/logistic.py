"""The small regressions that a manifest stores."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Logistic


def fit_logistic(features: Array, outcomes: Array) -> Logistic:
    """An outcome may be a probability, so each row is given as both outcomes, with weights."""
    chances = outcomes.astype(np.float64).clip(1e-4, 1 - 1e-4)
    rows, both = np.tile(features.astype(np.float64), (2, 1)), np.repeat([False, True], len(features))
    model = LogisticRegression(C=30, max_iter=1_000).fit(rows, both, np.append(1 - chances, chances))
    return Logistic(weights=tuple(model.coef_[0].tolist()), bias=float(model.intercept_[0]))
