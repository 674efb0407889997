"""Masks, pooling and small layers that the encoders and heads share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn


class TokenStates(NamedTuple):
    """What an encoder computes before it pools. Each form of an encoder returns this from `token_states`."""

    # [batch, tokens, size]. The values at padded positions are undefined.
    states: Tensor
    # [batch, tokens], true for real tokens.
    mask: Tensor


def tanh_layers(input_size: int, widths: Sequence[int]) -> nn.Sequential:
    layers = nn.Sequential()
    for before, after in pairwise([input_size, *widths]):
        linear = nn.Linear(before, after)
        # torch's default initialisation shrinks the signal at each layer, until the biases make all outputs alike.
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


def last_position(mask: Tensor) -> Tensor:
    """A mask of shape [batch, length, 1] that is true at each row's last real position."""
    positions = torch.ones_like(mask, dtype=torch.long).cumsum(1)
    return (positions == mask.long().sum(1, keepdim=True)).unsqueeze(2)


def reverse(values: Tensor, mask: Tensor) -> Tensor:
    """Reverse each row within its own length. The values at padded positions are undefined."""
    mirror = mask.long().sum(1, keepdim=True) - torch.ones_like(mask, dtype=torch.long).cumsum(1)
    return values.gather(1, mirror.clamp(min=0).unsqueeze(2).expand_as(values))


class BidirectionalGru(nn.Module):
    """A bidirectional GRU made of two GRUs and a reversal, since packed sequences need their lengths on the CPU."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.forwards = nn.GRU(input_size, size, batch_first=True)
        self.backwards = nn.GRU(input_size, size, batch_first=True)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Return both directions' states concatenated, with zeros at padded positions."""
        backward_states = reverse(self.backwards(reverse(inputs, mask))[0], mask)
        return torch.cat([self.forwards(inputs)[0], backward_states], dim=2) * mask.unsqueeze(2)
