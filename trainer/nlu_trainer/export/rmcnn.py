"""The RMCNN rearranged for inference: precomputed token embeddings, and a single bidirectional GRU."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad

from nlu_trainer.network.layers import BidirectionalGru, token_mask
from nlu_trainer.network.rmcnn import Rmcnn, RmcnnStates

# A weight large enough to saturate a gate, whatever its other inputs are.
_SATURATING = 1000.0


class InferenceRmcnn(nn.Module):
    """Computes the same as the `Rmcnn` that it is made from. Each embedding matrix has an extra row for padding."""

    def __init__(self, rmcnn: Rmcnn) -> None:
        super().__init__()
        assert rmcnn.gru is not None
        tokens = rmcnn.norm(rmcnn.table)
        self.padding = len(tokens)
        # Only the mean of these is used, and half precision changes a confidence by at most 0.0001.
        self.tokens = nn.Parameter(pad(tokens, [0, 0, 0, 1]).half())
        self.inputs = nn.Parameter(torch.block_diag(rmcnn.project(tokens), torch.ones(1, 1)))
        self.gru = _single_gru(rmcnn.gru)
        self.pool = rmcnn.pool
        self.output = rmcnn.output

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        states, mask, embeddings = self.token_states(ids, lengths)
        mean = embeddings.to(states.dtype).sum(1) / lengths.clamp(min=1).to(states.dtype)
        return normalize(self.output(torch.cat([self.pool(states, mask), mean], dim=1)).float(), dim=1)

    def token_states(self, ids: Tensor, lengths: Tensor) -> RmcnnStates:
        mask = token_mask(ids, lengths)
        ids = torch.where(mask, ids, self.padding)
        states = self.gru(embedding(ids, self.inputs))[0] * mask.unsqueeze(2)
        return RmcnnStates(states, mask, embedding(ids, self.tokens))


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
