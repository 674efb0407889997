"""Sums up each intent's training vectors in a few prototypes."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import normalize

from nlu_server.model.graphs import Array
from nlu_trainer.network.prototypes import Prototypes

_BUDGET = 1024
_LEAST_PER_INTENT = 4
_MOST_CLUSTERED = 2_000
# A prototype of few examples is drawn toward its intent's mean, which counts as this many examples.
_MEAN_WEIGHT = 1.0


def prototypes_each(labels: Array) -> int:
    counts = np.bincount(labels)
    return int(min(counts.max(), max(_LEAST_PER_INTENT, _BUDGET // len(counts))))


def fit_prototypes(prototypes: Prototypes, vectors: Tensor, labels: Array, seed: int) -> None:
    """A label with too few examples repeats them. One with none, as out of scope may be, keeps vectors of zeros."""
    points, each = normalize(vectors, dim=1).cpu().numpy(), prototypes.each
    random = np.random.default_rng(seed)
    found = np.zeros((prototypes.labels, each, points.shape[1]), np.float32)
    # Threads would add up in an order that changes from run to run. Repeated texts give fewer clusters than asked for.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for label in np.unique(labels):
            own = points[random.permutation(np.flatnonzero(labels == label))[:_MOST_CLUSTERED]]
            centres = own if len(own) <= each else KMeans(each, random_state=seed).fit(own).cluster_centers_
            # What is out of scope has no middle.
            pull = _MEAN_WEIGHT * len(centres) / len(own) if label < prototypes.labels - 1 else 0
            found[label] = np.resize(centres + pull * own.mean(0), found.shape[1:])
    prototypes.vectors.copy_(normalize(torch.from_numpy(found).flatten(0, 1), dim=1))
