"""A whole model as torch modules, named as its graphs are."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.heads import ContextHead, FusionHead
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.recipe import Sizes


@dataclass(frozen=True)
class Architecture:
    """What it takes, beside BERT's own configuration, to build the modules that a model's weights fit."""

    intents: int
    roles: int
    prototypes: int
    sizes: Sizes


class Network(nn.Module):
    def __init__(self, transformer: Any, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        intents, prototypes, sizes = architecture.intents, architecture.prototypes, architecture.sizes
        self.bert = BertEncoder(transformer)
        size = self.bert.size
        self.rmcnn = Rmcnn(self.bert.table, size, sizes)
        self.turn_size = size if sizes.cascade else 2 * size
        self.context = ContextHead(self.turn_size, intents, architecture.roles, prototypes, sizes)
        self.fusion = FusionHead(size, intents, prototypes, sizes) if sizes.cascade else None

    @property
    def device(self) -> torch.device:
        return self.bert.table.device

    @property
    def graphs(self) -> dict[str, nn.Module]:
        return dict(self.named_children())

    def turn_vectors(self, rmcnn: Tensor, bert: Tensor) -> Tensor:
        """What the context reads of each turn."""
        return rmcnn if self.fusion else torch.cat([rmcnn, bert], dim=1)
