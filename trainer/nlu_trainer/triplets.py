"""The triplet loss, over triplets mined within a batch."""

import torch
from torch import Tensor


def triplet_loss(vectors: Tensor, labels: Tensor, margin: float) -> Tensor:
    """The mean of `d(anchor, positive) - d(anchor, negative) + margin` over the semi-hard triplets of unit vectors.

    `d` is the squared distance. A triplet is semi-hard when its negative is further than its positive, by less than the
    margin. Harder ones are left out: where a label depends on context, the same words are each other's negatives, and
    no encoder can part them.
    """
    distances = 2 - 2 * vectors @ vectors.t()
    same = labels[:, None] == labels[None, :]
    anchors, positives = (same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)).nonzero().unbind(1)
    losses = distances[anchors, positives, None] - distances[anchors] + margin
    semi_hard = ~same[anchors] & (losses > 0) & (losses < margin)
    return (losses * semi_hard).sum() / semi_hard.sum().clamp(min=1)
