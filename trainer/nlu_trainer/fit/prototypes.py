"""The third stage: summarises each intent's training embeddings in a few prototypes, by k-means."""

import warnings
from collections.abc import Sequence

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
_MIN_PER_INTENT = 4
_MAX_CLUSTERED = 2_000
# Each prototype is shrunk toward its intent's mean, which counts as this many examples.
_MEAN_WEIGHT = 1.0


def prototypes_per_label(counts: Sequence[int]) -> int:
    """How many prototypes each label gets, given its number of examples, so that all stay near the budget."""
    return min(max(counts), max(_MIN_PER_INTENT, _BUDGET // len(counts)))


def fit_prototypes(prototypes: Prototypes, vectors: Tensor, labels: Array, seed: int) -> None:
    """A label with too few examples repeats them. One with none, as out of scope may be, keeps zero vectors."""
    points, count = normalize(vectors, dim=1).cpu().numpy(), prototypes.per_label
    random = np.random.default_rng(seed)
    found = np.zeros((prototypes.labels, count, points.shape[1]), np.float32)
    # Several threads would sum in a varying order. Duplicate texts give fewer clusters than asked for, which is fine.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for label in np.unique(labels):
            own = points[random.permutation(np.flatnonzero(labels == label))[:_MAX_CLUSTERED]]
            centres = own if len(own) <= count else KMeans(count, random_state=seed).fit(own).cluster_centers_
            # Out-of-scope examples have no meaningful mean.
            shrinkage = _MEAN_WEIGHT * len(centres) / len(own) if label < prototypes.labels - 1 else 0
            found[label] = np.resize(centres + shrinkage * own.mean(0), found.shape[1:])
    prototypes.vectors.copy_(normalize(torch.from_numpy(found).flatten(0, 1), dim=1))
