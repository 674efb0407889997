"""The RMCNN rearranged for inference, with its projection of the token embeddings precomputed."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from nlu_trainer.network.layers import token_mask
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.network.token_table import split_table


class InferenceRmcnn(nn.Module):
    """Computes the same as the `Rmcnn` that it is made from."""

    def __init__(self, rmcnn: Rmcnn) -> None:
        super().__init__()
        assert rmcnn.gru is not None and isinstance(rmcnn.norm, nn.LayerNorm)
        inputs = rmcnn.project(rmcnn.norm(rmcnn.table))
        # These values are all of one magnitude, so int16 holds them more exactly than FP16 would.
        self.step = float(inputs.abs().max()) / torch.iinfo(torch.int16).max
        self.inputs = nn.Buffer((inputs / self.step).round().short())
        # The mean of the normalised embeddings is a weighted mean of the stored rows, followed by `_Recentre`.
        rows, scales = split_table(rmcnn.table)
        deviations = (rmcnn.table.var(1, correction=0, keepdim=True) + rmcnn.norm.eps).sqrt()
        self.rows = nn.Buffer(rows.half() if rows.is_floating_point() else rows)
        self.weights = nn.Parameter((scales / deviations)[:, 0])
        self.gru = rmcnn.gru
        self.pool = rmcnn.pool
        self.recentre, self.output = _fold(_Recentre(rmcnn.norm), rmcnn.output)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = token_mask(ids, lengths)
        states = self.gru(embedding(ids, self.inputs).to(self.weights.dtype) * self.step, mask)
        weights = self.weights[ids] * mask / lengths.clamp(min=1).to(states.dtype)
        mean = self.recentre((weights.unsqueeze(1) @ embedding(ids, self.rows).to(states.dtype)).flatten(1))
        return normalize(self.output(torch.cat([self.pool(states, mask), mean], dim=1)).float(), dim=1)


class _Recentre(nn.Module):
    """A layer norm without its division. That leaves it affine, so it can follow a mean instead of preceding it."""

    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.weight, self.bias = norm.weight, norm.bias

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addcmul(self.bias, rows - rows.mean(1, keepdim=True), self.weight)


def _fold(recentre: _Recentre, output: nn.Module) -> tuple[nn.Module, nn.Module]:
    """Merge `recentre` into the first linear layer of `output`, if it has one, whose last inputs it feeds."""
    output = copy.deepcopy(output)
    linear = next((module for module in output.modules() if isinstance(module, nn.Linear)), None)
    if linear is None:
        return recentre, output
    columns = linear.weight[:, -len(recentre.weight) :]
    linear.bias.add_(columns @ recentre.bias)
    columns.mul_(recentre.weight)
    columns.sub_(columns.mean(1, keepdim=True))
    return nn.Identity(), output
