"""The RMCNN encoder: a two-way GRU, then convolutions of several widths, then max and mean pooling."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad

from nlu_trainer.network.pooling import masked_mean, token_mask
from nlu_trainer.recipe import Sizes

WIDTHS = (1, 2, 3)


class Rmcnn(nn.Module):
    """Reads BERT's token table. A text's vector does not depend on how far it was padded."""

    def __init__(self, table: nn.Parameter, size: int, sizes: Sizes) -> None:
        super().__init__()
        table_size = table.shape[1]
        self.table = table
        self.norm = nn.LayerNorm(table_size)
        self.project = nn.Linear(table_size, sizes.token_size)
        self.dropout = nn.Dropout(0.15)
        # Two one-way GRUs and a reversal within each row's length: packed sequences would need lengths on the CPU.
        self.forwards = nn.GRU(sizes.token_size, sizes.gru_size, batch_first=True)
        self.backwards = nn.GRU(sizes.token_size, sizes.gru_size, batch_first=True)
        # A convolution is a linear layer over neighbouring states side by side, which is the faster kernel.
        self.convolutions = nn.ModuleList(nn.Linear(2 * sizes.gru_size * width, sizes.filters) for width in WIDTHS)
        self.output = nn.Linear(2 * len(WIDTHS) * sizes.filters + table_size, size)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = token_mask(ids, lengths)
        keep = mask.unsqueeze(2)
        tokens = self.norm(embedding(ids, self.table))
        inputs = self.dropout(self.project(tokens))
        mirror = (lengths - torch.ones_like(ids).cumsum(1)).clamp(min=0).unsqueeze(2)
        ahead = self.forwards(inputs)[0]
        behind = self.backwards(inputs.gather(1, mirror.expand_as(inputs)))[0]
        states = torch.cat([ahead, behind.gather(1, mirror.expand_as(behind))], dim=2) * keep

        neighbours: list[Tensor] = []
        maps: list[Tensor] = []
        for convolution in self.convolutions:
            neighbours.append(states)
            maps.append(convolution(torch.cat(neighbours, dim=2)))
            states = pad(states[:, 1:], [0, 0, 0, 1])
        features = torch.cat(maps, dim=2).relu() * keep
        pooled = torch.cat([features.amax(1), masked_mean(features, mask), masked_mean(tokens, mask)], dim=1)
        return normalize(self.output(self.dropout(pooled)).float(), dim=1)
