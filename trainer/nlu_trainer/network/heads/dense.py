"""Ren and Xue's head, which ignores earlier turns."""

import torch
from torch import Tensor, nn

from nlu_trainer.network.heads import HeadBatch
from nlu_trainer.network.layers import last_position
from nlu_trainer.network.losses import masked_cross_entropy
from nlu_trainer.network.prototypes import Prototypes
from nlu_trainer.recipe import HeadSettings


class DenseHead(nn.Module):
    """One tanh layer over the last turn's embedding and its speaker's role."""

    def __init__(self, vector_size: int, intents: int, roles: int, prototypes: int, settings: HeadSettings) -> None:
        super().__init__()
        self.hidden = nn.Linear(vector_size, settings.size)
        # Adding an embedding of the role is the same as concatenating a one-hot role to the layer's input.
        self.roles = nn.Embedding(roles + 1, settings.size)
        self.reads_speaker = int(settings.speaker)
        self.output = nn.Linear(settings.size, intents)
        self.prototypes = Prototypes(intents, prototypes, vector_size)
        # Unit vectors have small components, so larger weights are needed to reach the non-linear range of tanh.
        nn.init.normal_(self.hidden.weight)
        nn.init.zeros_(self.roles.weight)

    def classify(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor]:
        last = last_position(speakers > 0)
        vector, role = (vectors * last).sum(1), (roles * last[:, :, 0]).sum(1) * self.reads_speaker
        return self.output((self.hidden(vector) + self.roles(role)).tanh()), vector

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, vector = self.classify(vectors, speakers, roles)
        return logits, self.prototypes(self.prototypes.cosines(vector), torch.zeros_like(logits)), vector

    def loss(self, batch: HeadBatch) -> tuple[Tensor, Tensor]:
        logits, vector = self.classify(batch.vectors, batch.speakers, batch.roles)
        return masked_cross_entropy(logits, batch.last_labels), vector
