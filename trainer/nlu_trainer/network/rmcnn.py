"""The RMCNN encoder (a bidirectional GRU, convolutions of several widths, then pooling), also on packed tokens."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, normalize, pad

from nlu_trainer.network.layers import TwoWayGru, last_place, masked_mean, tanh_layers, token_mask
from nlu_trainer.recipe import RmcnnSettings

WIDTHS = (1, 2, 3)


class Convolutions(nn.Module):
    """ReLU filters of each width, pooled by their maximum and their mean."""

    def __init__(self, input_size: int, filters: int) -> None:
        super().__init__()
        # A convolution is a linear layer over neighbouring states side by side, which is the faster kernel.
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
    """The state in which each direction of a two-way GRU ends."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        half = self.size // 2
        return torch.cat([(states[:, :, :half] * last_place(mask)).sum(1), states[:, 0, half:]], dim=1)


class Rmcnn(nn.Module):
    """A text's vector does not depend on how far it was padded.

    BERT's table is fixed and wide, so it is normalised and projected first, and its mean joins the pooled features.
    Word vectors are read as they are, as in the papers.
    """

    def __init__(self, table: nn.Parameter, settings: RmcnnSettings, size: int | None = None) -> None:
        """`size` is that of the vectors to imitate, which one linear layer reaches unless there are tanh layers."""
        super().__init__()
        self.table = table
        self.reads_bert = settings.tokens == "bert"
        width = settings.token_size if self.reads_bert else table.shape[1]
        self.norm = nn.LayerNorm(table.shape[1]) if self.reads_bert else nn.Identity()
        self.project = nn.Linear(table.shape[1], width) if self.reads_bert else nn.Identity()
        self.dropout = nn.Dropout(settings.dropout)
        self.gru = TwoWayGru(width, settings.gru_size) if settings.gru_size else None
        width = 2 * settings.gru_size or width
        self.pool = Convolutions(width, settings.filters) if settings.filters else LastStates(width)
        width = self.pool.size + (table.shape[1] if self.reads_bert else 0)
        self.output: nn.Module = tanh_layers(width, settings.tanh_layers)
        self.size = (width, *settings.tanh_layers)[-1]
        if size and not settings.tanh_layers:
            self.output, self.size = nn.Linear(width, size), size

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = token_mask(ids, lengths)
        tokens = self.norm(embedding(ids, self.table))
        inputs = self.dropout(self.project(tokens))
        if self.gru is not None:
            pooled = self.pool(self.gru(inputs, mask), mask)
        else:
            pooled = self.pool(inputs * mask.unsqueeze(2), mask)
        if self.reads_bert:
            pooled = self.dropout(torch.cat([pooled, masked_mean(tokens, mask)], dim=1))
        return normalize(self.output(pooled).float(), dim=1)


def can_pack(encoder: Rmcnn) -> bool:
    return encoder.reads_bert and encoder.gru is not None and isinstance(encoder.pool, Convolutions)


def packed_rmcnn(encoder: Rmcnn, ids: Tensor, lengths: Tensor) -> Tensor:
    """The texts must come shortest first."""
    assert encoder.gru is not None and isinstance(encoder.pool, Convolutions)
    mask = token_mask(ids, lengths)
    lengths = mask.sum(1)
    # The GRU's rows are all first tokens, then all second ones. Past a text's end is one more row, of zeros.
    places, texts = mask.t().nonzero().unbind(1)
    every_row = torch.arange(len(texts))
    rows = torch.full((len(ids), ids.shape[1] + max(WIDTHS) - 1), len(texts))
    rows[texts, places] = every_row

    # Most tokens recur in a batch, and each is projected once.
    distinct, numbers = ids[texts, places].unique(return_inverse=True)
    tokens = encoder.norm(encoder.table[distinct])
    inputs = encoder.dropout(encoder.project(tokens).index_select(0, numbers))
    states = _two_ways(encoder.gru, inputs, rows[texts, lengths[texts] - 1 - places], mask.sum(0).tolist())

    # From here the rows run text by text.
    spans, starts = rows.unfold(1, max(WIDTHS), 1)[mask], lengths.cumsum(0) - lengths
    neighbours = pad(states, [0, 0, 0, 1]).index_select(0, spans.flatten()).view(len(texts), -1)
    maps = [
        convolution(neighbours[:, : width * states.shape[1]])
        for width, convolution in zip(WIDTHS, encoder.pool.filters, strict=True)
    ]
    features = torch.cat(maps, dim=1).relu()
    pooled = [
        embedding_bag(every_row, features, starts, mode="max"),
        embedding_bag(every_row, features, starts, mode="mean"),
        embedding_bag(numbers[spans[:, 0]], tokens, starts, mode="mean"),
    ]
    return normalize(encoder.output(encoder.dropout(torch.cat(pooled, dim=1))), dim=1)


def _two_ways(gru: TwoWayGru, inputs: Tensor, mirror: Tensor, counts: list[int]) -> Tensor:
    """Both directions take each step together.

    `mirror` is each token's row when its text is reversed, and `counts` is how many texts reach each place.
    """

    def both(name: str) -> Tensor:
        return torch.stack([torch.atleast_2d(way.get_parameter(name)) for way in (gru.forwards, gru.backwards)])

    size, weights, biases = gru.forwards.hidden_size, both("weight_hh_l0").mT, both("bias_hh_l0")
    inputs = torch.stack([inputs, inputs.index_select(0, mirror)])
    given = torch.baddbmm(both("bias_ih_l0"), inputs, both("weight_ih_l0").mT)
    state = inputs.new_zeros(2, counts[0], size)
    states = []
    for gates, news in zip(*(part.split(counts, 1) for part in given.split(2 * size, 2)), strict=True):
        if gates.shape[1] < state.shape[1]:
            state = state[:, -gates.shape[1] :]
        own_gates, own_news = torch.baddbmm(biases, state, weights).split(2 * size, 2)
        reset, keep = (gates + own_gates).sigmoid().chunk(2, 2)
        state = torch.lerp(torch.addcmul(news, reset, own_news).tanh(), state, keep)
        states.append(state)
    forwards, backwards = torch.cat(states, 1).unbind()
    return torch.cat([forwards, backwards.index_select(0, mirror)], dim=1)
