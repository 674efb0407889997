"""Masks, pooling and small layers that the encoders and heads share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def tanh_layers(input_size: int, widths: Sequence[int]) -> nn.Sequential:
    layers = nn.Sequential()
    for before, after in pairwise([input_size, *widths]):
        linear = nn.Linear(before, after)
        # torch's own start shrinks the signal at each layer, until the biases make all vectors alike.
        nn.init.xavier_uniform_(linear.weight)
        nn.init.zeros_(linear.bias)
        layers.extend([linear, nn.Tanh()])
    return layers


def token_mask(ids: Tensor, lengths: Tensor) -> Tensor:
    """True for real tokens. A row of no length, such as Triton's warm-up, counts as one token."""
    return torch.ones_like(ids).cumsum(1) <= lengths.clamp(min=1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    weights = mask.unsqueeze(2).to(values.dtype)
    return (values * weights).sum(1) / weights.sum(1)


def last_place(mask: Tensor) -> Tensor:
    """True at each row's last real place, as a column that multiplies a sequence of vectors."""
    places = torch.ones_like(mask, dtype=torch.long).cumsum(1)
    return (places == mask.long().sum(1, keepdim=True)).unsqueeze(2)


def reverse(values: Tensor, mask: Tensor) -> Tensor:
    """Reverse each row within its own length. What lands in the padding means nothing."""
    mirror = mask.long().sum(1, keepdim=True) - torch.ones_like(mask, dtype=torch.long).cumsum(1)
    return values.gather(1, mirror.clamp(min=0).unsqueeze(2).expand_as(values))


class TwoWayGru(nn.Module):
    """Two one-way GRUs and a reversal: packed sequences would need their lengths on the CPU."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.forwards = nn.GRU(input_size, size, batch_first=True)
        self.backwards = nn.GRU(input_size, size, batch_first=True)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Both directions' states side by side, and zeros in the padding."""
        behind = reverse(self.backwards(reverse(inputs, mask))[0], mask)
        return torch.cat([self.forwards(inputs)[0], behind], dim=2) * mask.unsqueeze(2)
