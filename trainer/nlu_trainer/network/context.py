"""The context model: what the window of turns and their speakers says about the last turn."""

import torch
from torch import Tensor, nn

# Padding, the current speaker, the last other one, the one before, and everyone else.
_RELATIVE_SPEAKERS = 5


class Context(nn.Module):
    """A one-way GRU over the window, so that the padding after it changes nothing."""

    def __init__(self, vector_size: int, roles: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(vector_size, size)
        self.speakers = nn.Embedding(_RELATIVE_SPEAKERS, size)
        self.roles = nn.Embedding(roles + 1, size)
        self.dropout = nn.Dropout(0.15)
        self.gru = nn.GRU(size, size, batch_first=True)
        # Unit vectors have tiny components; this brings the projections to the scale that a GRU expects.
        nn.init.normal_(self.project.weight, std=0.5)
        nn.init.normal_(self.speakers.weight, std=0.1)
        nn.init.normal_(self.roles.weight, std=0.1)

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the last turn's vector, the state after it, and the state before it (zero if it is the first)."""
        relative = self.speakers(speakers.clamp(max=self.speakers.num_embeddings - 1))
        states = self.gru(self.dropout(self.project(vectors) + relative + self.roles(roles)))[0]
        length = (speakers > 0).long().sum(1, keepdim=True)
        places = torch.ones_like(speakers).cumsum(1)
        last, before = (places == length).unsqueeze(2), (places == length - 1).unsqueeze(2)
        return (vectors * last).sum(1), (states * last).sum(1), (states * before).sum(1)
