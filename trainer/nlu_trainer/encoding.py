"""Runs an encoder over token sequences of mixed lengths."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from nlu_server.tokens import Ids, group_by_length, pad
from nlu_trainer.optimiser import reduced_precision
from nlu_trainer.progress import Reporter

# torch's cost for each call is higher than ONNX Runtime's, so it pays to pad more.
_MAX_PADDING = 384


def encode(encoder: nn.Module, rows: Sequence[Ids], device: torch.device) -> Tensor:
    """Encode a training batch."""
    groups = list(group_by_length(rows, _MAX_PADDING))
    return _encode_groups(encoder, rows, groups, device)


@torch.no_grad()
def encode_all(encoder: nn.Module, rows: Sequence[Ids], device: torch.device, reporter: Reporter, stage: str) -> Tensor:
    """Encode many texts, each distinct one once, without gradients."""
    distinct: dict[tuple[int, ...], int] = {}
    places = [distinct.setdefault(tuple(ids), len(distinct)) for ids in rows]
    rows = [list(ids) for ids in distinct]
    groups = reporter.track(list(group_by_length(rows, _MAX_PADDING)), stage)
    with reduced_precision(device):
        return _encode_groups(encoder, rows, groups, device)[places]


def _encode_groups(
    encoder: nn.Module, rows: Sequence[Ids], groups: Iterable[list[int]], device: torch.device
) -> Tensor:
    order: list[int] = []
    vectors = []
    for group in groups:
        inputs = pad([rows[position] for position in group])
        vectors.append(encoder(**{name: torch.from_numpy(array).to(device) for name, array in inputs.items()}))
        order += group
    return torch.cat(vectors)[torch.from_numpy(np.argsort(order)).to(device)]
