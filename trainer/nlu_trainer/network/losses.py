"""The training objectives: masked cross-entropy, the triplet loss and adversarial training."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

# The label of padding, of a turn that is context only, and of one that is out of scope.
NO_LABEL = -1


def masked_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy of the rows that have a label, or zero if none has."""
    return cross_entropy(logits, labels, ignore_index=NO_LABEL, reduction="sum") / (labels != NO_LABEL).sum().clamp(1)


def triplet_loss(anchors: Tensor, positives: Tensor, negatives: Tensor, margin: float) -> Tensor:
    """The mean of `max(0, d(anchor, positive) - d(anchor, negative) + margin)`, with squared distances."""
    return _margin_violation((anchors * positives).sum(1), (anchors * negatives).sum(1), margin).relu().mean()


def mined_triplet_loss(vectors: Tensor, labels: Tensor, margin: float) -> Tensor:
    """The triplet loss over a batch's semi-hard triplets. Rows with no label are left out.

    A triplet is semi-hard when its negative is further than its positive, by less than the margin. Hard triplets are
    skipped: where a label depends on context, identical texts are each other's negatives and cannot be separated.
    """
    cosines = vectors @ vectors.t()
    labelled = (labels != NO_LABEL)[:, None] & (labels != NO_LABEL)[None, :]
    same = labels[:, None] == labels[None, :]
    positive = labelled & same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    losses = _margin_violation(cosines[:, :, None], cosines[:, None, :], margin)
    semi_hard = positive[:, :, None] & (labelled & ~same)[:, None, :] & (losses > 0) & (losses < margin)
    return (losses * semi_hard).sum() / semi_hard.sum().clamp(min=1)


def _margin_violation(to_positive: Tensor, to_negative: Tensor, margin: float) -> Tensor:
    """Takes cosines, since the squared distance between unit vectors is `2 - 2 cos`."""
    return 2 * (to_negative - to_positive) + margin


def adversarial_loss(loss: Callable[[], Tensor], embedding: nn.Module, strength: float) -> Tensor:
    """Adversarial training on the token embeddings, by the fast gradient method.

    This backpropagates the clean loss, then returns the loss with each text's embeddings moved a distance of
    `strength` along their gradient. The caller backpropagates that, so the two gradients add up.
    """
    outputs: list[Tensor] = []

    def record(_: nn.Module, __: object, output: Tensor) -> None:
        output.requires_grad_().retain_grad()
        outputs.append(output)

    def perturb(_: nn.Module, __: object, output: Tensor) -> Tensor:
        gradient = outputs.pop(0).grad
        return output if gradient is None else output + strength * normalize(gradient.flatten(1)).view_as(output)

    with embedding.register_forward_hook(record):
        loss().backward()
    with embedding.register_forward_hook(perturb):
        return loss()
