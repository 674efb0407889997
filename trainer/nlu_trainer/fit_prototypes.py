"""Sums up each intent's training vectors in a few prototypes."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import normalize

from nlu_server.backends import Array
from nlu_trainer.network.scope import Prototypes

_BUDGET = 1024
_LEAST_PER_INTENT = 4
_MOST_CLUSTERED = 2_000


def quotas(labels: Array) -> Array:
    """How many prototypes each label gets."""
    counts = np.bincount(labels)
    return np.minimum(counts, max(_LEAST_PER_INTENT, _BUDGET // len(counts)))


def fit_prototypes(prototypes: Prototypes, vectors: Tensor, labels: Array, seed: int) -> None:
    points = vectors.cpu().numpy()
    random = np.random.default_rng(seed)
    counts = quotas(labels)
    centres = []
    # Threads would add up in an order that changes from run to run. Repeated texts give fewer clusters than asked for.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for label, count in enumerate(counts):
            own = points[random.permutation(np.flatnonzero(labels == label))[:_MOST_CLUSTERED]]
            centres.append(own if len(own) == count else KMeans(count, random_state=seed).fit(own).cluster_centers_)
    prototypes.vectors.copy_(normalize(torch.from_numpy(np.concatenate(centres)), dim=1))
    prototypes.labels.copy_(torch.from_numpy(np.repeat(np.arange(len(counts)), counts)))
