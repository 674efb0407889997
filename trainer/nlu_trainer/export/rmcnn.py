"""The RMCNN rearranged for inference: precomputed token tables, one bidirectional GRU and fewer kernel launches."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad

from nlu_trainer.network.layers import TwoWayGru, masked_mean, token_mask
from nlu_trainer.network.rmcnn import Convolutions, Rmcnn

# Enough to shut a gate whatever else it reads.
_SHUT = 1000.0


class LeanRmcnn(nn.Module):
    """Each table has one more row, for padding."""

    def __init__(self, rmcnn: Rmcnn) -> None:
        super().__init__()
        assert rmcnn.gru is not None
        tokens = rmcnn.norm(rmcnn.table)
        self.padding = len(tokens)
        # Only the mean of these is read. Storing them in half precision moves a confidence by 0.0001 at most.
        self.tokens = nn.Parameter(pad(tokens, [0, 0, 0, 1]).half())
        self.inputs = nn.Parameter(torch.block_diag(rmcnn.project(tokens), torch.ones(1, 1)))
        self.gru = _joined(rmcnn.gru)
        self.pool = rmcnn.pool
        self.output = rmcnn.output

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = token_mask(ids, lengths)
        ids = torch.where(mask, ids, self.padding)
        states = self.gru(embedding(ids, self.inputs))[0] * mask.unsqueeze(2)
        mean = embedding(ids, self.tokens).to(states.dtype).sum(1) / lengths.clamp(min=1).to(states.dtype)
        return normalize(self.output(torch.cat([self.pool(states, mask), mean], dim=1)).float(), dim=1)


def _joined(two: TwoWayGru) -> nn.GRU:
    """One more input, 1 in the padding, shuts the update gate: the backward state is still zero where the text ends."""
    size = two.forwards.hidden_size
    gru = nn.GRU(two.forwards.input_size + 1, size, batch_first=True, bidirectional=True)
    shut = torch.tensor([0, _SHUT, 0]).repeat_interleave(size).unsqueeze(1)
    for direction, suffix in ((two.forwards, ""), (two.backwards, "_reverse")):
        for name, weight in direction.named_parameters():
            gru.get_parameter(name + suffix).copy_(torch.cat([weight, shut], 1) if name == "weight_ih_l0" else weight)
    return gru


class ShiftedConvolutions(nn.Module):
    """One product gives each state's part in every filter that covers it, and the parts are then added in place."""

    def __init__(self, convolutions: Convolutions) -> None:
        super().__init__()
        layers = [layer for layer in convolutions.filters if isinstance(layer, nn.Linear)]
        size, self.filters = layers[0].in_features, layers[0].out_features
        self.widest = len(layers)
        taps = [layer.weight.split(size, 1)[shift] for shift in range(self.widest) for layer in layers[shift:]]
        biases = [layer.bias for layer in layers]
        self.weight = nn.Parameter(torch.cat(taps))
        self.bias = nn.Parameter(torch.cat(biases + [torch.zeros_like(biases[0])] * (len(taps) - len(biases))))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        parts = nn.functional.linear(states, self.weight, self.bias)
        start = self.widest * self.filters
        features = parts[:, :, :start]
        for shift in range(1, self.widest):
            end = start + (self.widest - shift) * self.filters
            features[:, :-shift, shift * self.filters :].add_(parts[:, shift:, start:end])
            start = end
        features = features.relu() * mask.unsqueeze(2)
        return torch.cat([features.amax(1), masked_mean(features, mask)], dim=1)


def cut_launches(graph: nn.Module) -> None:
    """Must come after any change of precision, which would part the GRUs' weights again."""
    for module in list(graph.modules()):
        if isinstance(module, nn.GRU):
            _lay_out_for_cudnn(module)
        for name, part in module.named_children():
            if isinstance(part, Convolutions):
                module.add_module(name, ShiftedConvolutions(part))


def _lay_out_for_cudnn(gru: nn.GRU) -> None:
    """cuDNN copies a GRU's weights at every call, unless they lie in one block: all the matrices, then the biases.

    A script cannot call `flatten_parameters`, but its file keeps which tensors share a block.
    """
    weights = sorted(gru.parameters(), key=lambda weight: -weight.dim())
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(weights), weights)
