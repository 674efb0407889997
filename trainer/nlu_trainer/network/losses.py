"""The training objectives: masked cross-entropy, the triplet loss and adversarial training."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

# The label of padding, of a turn that is context only, and of one that is out of scope.
NO_LABEL = -1


class Lesson(NamedTuple):
    """A batch of windows. Labels are only ever targets: no head takes one as an input."""

    vectors: Tensor
    speakers: Tensor
    roles: Tensor
    # Of every place in each window, and of its last turn.
    labels: Tensor
    last_labels: Tensor
    # Which last turns are shown after turns that really came before them.
    in_place: Tensor


def surprise(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy of the rows that have a label, or zero if none has."""
    return cross_entropy(logits, labels, ignore_index=NO_LABEL, reduction="sum") / (labels != NO_LABEL).sum().clamp(1)


def triplet_loss(anchors: Tensor, positives: Tensor, negatives: Tensor, margin: float) -> Tensor:
    """The mean of `max(0, d(anchor, positive) - d(anchor, negative) + margin)`."""
    return _excess((anchors * positives).sum(1), (anchors * negatives).sum(1), margin).relu().mean()


def mined_triplet_loss(vectors: Tensor, labels: Tensor, margin: float) -> Tensor:
    """The same over a batch's semi-hard triplets. Rows with no label are in none.

    A triplet is semi-hard when its negative is further than its positive, by less than the margin. Harder ones are left
    out: where a label depends on context, the same words are each other's negatives, and no encoder can part them.
    """
    cosines = vectors @ vectors.t()
    labelled = (labels != NO_LABEL)[:, None] & (labels != NO_LABEL)[None, :]
    same = labels[:, None] == labels[None, :]
    positive = labelled & same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    losses = _excess(cosines[:, :, None], cosines[:, None, :], margin)
    semi_hard = positive[:, :, None] & (labelled & ~same)[:, None, :] & (losses > 0) & (losses < margin)
    return (losses * semi_hard).sum() / semi_hard.sum().clamp(min=1)


def _excess(to_positive: Tensor, to_negative: Tensor, margin: float) -> Tensor:
    """From cosines, since `d` is `2 - 2 cos`."""
    return 2 * (to_negative - to_positive) + margin


def against_adversary(loss: Callable[[], Tensor], embedding: nn.Module, strength: float) -> Tensor:
    """Take the loss's gradients, and return the loss again with each text's token vectors moved where it hurts most."""
    outputs: list[Tensor] = []

    def watch(_: nn.Module, __: object, output: Tensor) -> None:
        output.requires_grad_().retain_grad()
        outputs.append(output)

    def move(_: nn.Module, __: object, output: Tensor) -> Tensor:
        slope = outputs.pop(0).grad
        return output if slope is None else output + strength * normalize(slope.flatten(1)).view_as(output)

    with embedding.register_forward_hook(watch):
        loss().backward()
    with embedding.register_forward_hook(move):
        return loss()
