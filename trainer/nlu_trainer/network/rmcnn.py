"""The RMCNN encoder: a bidirectional GRU, convolutions of several widths, then pooling.

Its packed form computes the same without padding, for training on a CPU.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, normalize, pad

from nlu_trainer.network.layers import (
    BidirectionalGru,
    last_position,
    masked_mean,
    tanh_layers,
    token_mask,
)
from nlu_trainer.recipe import RmcnnSettings

WIDTHS = (1, 2, 3)


class RmcnnStates(NamedTuple):
    """The fields of `TokenStates`, and the tokens' input embeddings, which the RMCNN pools too."""

    states: Tensor
    mask: Tensor
    embeddings: Tensor


class Rmcnn(nn.Module):
    """Maps token ids to a sentence embedding of unit length, which does not depend on the padding.

    `table` is the token embedding matrix. BERT's is frozen and wide, so its rows are normalised and projected first,
    and their mean joins the pooled features. Word vectors are used as they are, as in the papers.
    """

    def __init__(self, table: nn.Parameter, settings: RmcnnSettings, size: int | None = None) -> None:
        """`size` is the teacher's embedding size. A linear layer projects to it, unless there are tanh layers."""
        super().__init__()
        self.table = table
        self.reads_bert = settings.tokens == "bert"
        width = settings.token_size if self.reads_bert else table.shape[1]
        self.norm = nn.LayerNorm(table.shape[1]) if self.reads_bert else nn.Identity()
        self.project = nn.Linear(table.shape[1], width) if self.reads_bert else nn.Identity()
        self.dropout = nn.Dropout(settings.dropout)
        self.gru = BidirectionalGru(width, settings.gru_size) if settings.gru_size else None
        width = 2 * settings.gru_size or width
        self.pool = Convolutions(width, settings.filters) if settings.filters else LastStates(width)
        width = self.pool.size + (table.shape[1] if self.reads_bert else 0)
        self.output: nn.Module = tanh_layers(width, settings.tanh_layers)
        self.size = (width, *settings.tanh_layers)[-1]
        if size and not settings.tanh_layers:
            self.output, self.size = nn.Linear(width, size), size

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        states, mask, embeddings = self.token_states(ids, lengths)
        pooled = self.pool(states, mask)
        if self.reads_bert:
            pooled = self.dropout(torch.cat([pooled, masked_mean(embeddings, mask)], dim=1))
        return normalize(self.output(pooled).float(), dim=1)

    def token_states(self, ids: Tensor, lengths: Tensor) -> RmcnnStates:
        """The states are the GRU's outputs, or its inputs if there is no GRU."""
        mask = token_mask(ids, lengths)
        tokens = self.norm(embedding(ids, self.table))
        inputs = self.dropout(self.project(tokens))
        if self.gru is not None:
            return RmcnnStates(self.gru(inputs, mask), mask, tokens)
        return RmcnnStates(inputs * mask.unsqueeze(2), mask, tokens)


class Convolutions(nn.Module):
    """Convolutions of each width with a ReLU, then max pooling and mean pooling."""

    def __init__(self, input_size: int, filters: int) -> None:
        super().__init__()
        # Each convolution is a linear layer over concatenated neighbouring states, which has the faster kernel.
        self.filters = nn.ModuleList(nn.Linear(input_size * width, filters) for width in WIDTHS)
        self.size = 2 * len(WIDTHS) * filters

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        neighbours: list[Tensor] = []
        maps: list[Tensor] = []
        for convolution in self.filters:
            neighbours.append(states)
            maps.append(convolution(torch.cat(neighbours, dim=2)))
            states = pad(states[:, 1:], [0, 0, 0, 1])
        features = torch.cat(maps, dim=2).relu() * mask.unsqueeze(2)
        return torch.cat([features.amax(1), masked_mean(features, mask)], dim=1)


class LastStates(nn.Module):
    """Pools a bidirectional GRU's outputs to the final state of each direction."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        half = self.size // 2
        return torch.cat([(states[:, :, :half] * last_position(mask)).sum(1), states[:, 0, half:]], dim=1)


class _PackedStates(NamedTuple):
    """The GRU's outputs with one row for each real token: all first tokens, then all second ones, and so on."""

    # A last row of zeros stands for every position past the end of a text.
    states: Tensor
    mask: Tensor
    # The row of each position, with extra columns for the widest convolution to run into.
    rows: Tensor
    # The embeddings of the batch's distinct tokens, and which of them each row has.
    embeddings: Tensor
    embedding_of_row: Tensor


class PackedRmcnn:
    """Runs an `Rmcnn` on real tokens alone. The texts of a batch must be sorted by length, shortest first."""

    def __init__(self, encoder: Rmcnn) -> None:
        assert encoder.gru is not None and isinstance(encoder.pool, Convolutions)
        self._encoder, self._gru, self._convolutions = encoder, encoder.gru, encoder.pool.filters

    @staticmethod
    def supports(encoder: Rmcnn) -> bool:
        return encoder.reads_bert and encoder.gru is not None and isinstance(encoder.pool, Convolutions)

    def __call__(self, ids: Tensor, lengths: Tensor) -> Tensor:
        # This pools the states while they are packed, since unpacking them would bring the padding back.
        states, mask, rows, embeddings, embedding_of_row = self._packed_states(ids, lengths)
        lengths = mask.sum(1)
        # From here on, the rows are ordered text by text.
        spans, starts = rows.unfold(1, max(WIDTHS), 1)[mask], lengths.cumsum(0) - lengths
        neighbours = states.index_select(0, spans.flatten()).view(len(spans), -1)
        maps = [
            convolution(neighbours[:, : width * states.shape[1]])
            for width, convolution in zip(WIDTHS, self._convolutions, strict=True)
        ]
        features, every_row = torch.cat(maps, dim=1).relu(), torch.arange(len(spans))
        pooled = [
            embedding_bag(every_row, features, starts, mode="max"),
            embedding_bag(every_row, features, starts, mode="mean"),
            embedding_bag(embedding_of_row[spans[:, 0]], embeddings, starts, mode="mean"),
        ]
        return normalize(self._encoder.output(self._encoder.dropout(torch.cat(pooled, dim=1))), dim=1)

    def _packed_states(self, ids: Tensor, lengths: Tensor) -> _PackedStates:
        encoder, mask = self._encoder, token_mask(ids, lengths)
        positions, texts = mask.t().nonzero().unbind(1)
        rows = torch.full((len(ids), ids.shape[1] + max(WIDTHS) - 1), len(texts))
        rows[texts, positions] = torch.arange(len(texts))
        # Most tokens recur in a batch, so each distinct one is projected once.
        distinct, embedding_of_row = ids[texts, positions].unique(return_inverse=True)
        embeddings = encoder.norm(encoder.table[distinct])
        inputs = encoder.dropout(encoder.project(embeddings).index_select(0, embedding_of_row))
        mirror = rows[texts, mask.sum(1)[texts] - 1 - positions]
        states = _packed_gru(self._gru, inputs, mirror, mask.sum(0).tolist())
        return _PackedStates(pad(states, [0, 0, 0, 1]), mask, rows, embeddings, embedding_of_row)


def _packed_gru(gru: BidirectionalGru, inputs: Tensor, mirror: Tensor, counts: list[int]) -> Tensor:
    """Run both directions of the GRU in one loop.

    `mirror` is each token's row when its text is reversed, and `counts` is how many texts reach each position.
    """

    def stacked(name: str) -> Tensor:
        return torch.stack(
            [torch.atleast_2d(direction.get_parameter(name)) for direction in (gru.forwards, gru.backwards)]
        )

    size, weights, biases = gru.forwards.hidden_size, stacked("weight_hh_l0").mT, stacked("bias_hh_l0")
    inputs = torch.stack([inputs, inputs.index_select(0, mirror)])
    input_terms = torch.baddbmm(stacked("bias_ih_l0"), inputs, stacked("weight_ih_l0").mT)
    state = inputs.new_zeros(2, counts[0], size)
    states = []
    for gates, candidates in zip(*(part.split(counts, 1) for part in input_terms.split(2 * size, 2)), strict=True):
        if gates.shape[1] < state.shape[1]:
            state = state[:, -gates.shape[1] :]
        hidden_gates, hidden_candidates = torch.baddbmm(biases, state, weights).split(2 * size, 2)
        reset, update = (gates + hidden_gates).sigmoid().chunk(2, 2)
        state = torch.lerp(torch.addcmul(candidates, reset, hidden_candidates).tanh(), state, update)
        states.append(state)
    forwards, backwards = torch.cat(states, 1).unbind()
    return torch.cat([forwards, backwards.index_select(0, mirror)], dim=1)
