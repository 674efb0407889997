"""The RMCNN rearranged for inference: precomputed token embeddings, and a single bidirectional GRU."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad

from nlu_trainer.network.layers import BidirectionalGru, TokenStates, token_mask
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.network.token_table import split_table

# A weight large enough to saturate a gate, whatever its other inputs are.
_SATURATING = 1000.0


class InferenceRmcnn(nn.Module):
    """Computes the same as the `Rmcnn` that it is made from. Each embedding matrix has an extra row for padding."""

    def __init__(self, rmcnn: Rmcnn) -> None:
        super().__init__()
        assert rmcnn.gru is not None and isinstance(rmcnn.norm, nn.LayerNorm)
        self.padding = len(rmcnn.table)
        inputs = torch.block_diag(rmcnn.project(rmcnn.norm(rmcnn.table)), torch.ones(1, 1))
        # These values are all of one magnitude, so int16 holds them more exactly than FP16 would.
        self.step = float(inputs.abs().max()) / torch.iinfo(torch.int16).max
        self.inputs = nn.Buffer((inputs / self.step).round().short())
        # The mean of the normalised embeddings is a weighted mean of the stored rows, followed by `_Recentre`.
        rows, scales = split_table(rmcnn.table)
        deviations = (rmcnn.table.var(1, correction=0, keepdim=True) + rmcnn.norm.eps).sqrt()
        self.rows = nn.Buffer(pad(rows.half() if rows.is_floating_point() else rows, [0, 0, 0, 1]))
        self.weights = nn.Parameter(pad(scales / deviations, [0, 0, 0, 1]))
        self.gru = _single_gru(rmcnn.gru)
        self.pool = rmcnn.pool
        self.recentre, self.output = _fold(_Recentre(rmcnn.norm), rmcnn.output)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = token_mask(ids, lengths)
        ids = torch.where(mask, ids, self.padding)
        weights = embedding(ids, self.weights)
        total = (weights.transpose(1, 2) @ embedding(ids, self.rows).to(weights.dtype)).squeeze(1)
        mean = self.recentre(total / lengths.clamp(min=1).to(weights.dtype))
        return normalize(self.output(torch.cat([self.pool(self._states(ids, mask), mask), mean], dim=1)).float(), dim=1)

    def token_states(self, ids: Tensor, lengths: Tensor) -> TokenStates:
        mask = token_mask(ids, lengths)
        return TokenStates(self._states(torch.where(mask, ids, self.padding), mask), mask)

    def _states(self, ids: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.gru(embedding(ids, self.inputs).to(self.weights.dtype) * self.step)[0]
        return states * mask.unsqueeze(2)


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


def _single_gru(pair: BidirectionalGru) -> nn.GRU:
    """Merge both directions into one `nn.GRU` that ignores padding.

    An extra input, which is 1 at padded positions, saturates the update gate. The backward state is therefore still
    zero when it reaches the last real token.
    """
    size = pair.forwards.hidden_size
    gru = nn.GRU(pair.forwards.input_size + 1, size, batch_first=True, bidirectional=True)
    padding_weights = torch.tensor([0, _SATURATING, 0]).repeat_interleave(size).unsqueeze(1)
    for direction, suffix in ((pair.forwards, ""), (pair.backwards, "_reverse")):
        for name, weight in direction.named_parameters():
            gru.get_parameter(name + suffix).copy_(
                torch.cat([weight, padding_weights], 1) if name == "weight_ih_l0" else weight
            )
    return gru
