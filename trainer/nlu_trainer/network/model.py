"""A whole model as torch modules, named as its graphs are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from nlu_server.model.graphs import SIGNATURES
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.heads import ContextHead, DenseHead, FusionHead
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.network.seq2seq import Seq2SeqHead
from nlu_trainer.recipe import Recipe

Encoder = Rmcnn | BertEncoder
Head = ContextHead | DenseHead | Seq2SeqHead

_HEADS: dict[str, type[Head]] = {"context": ContextHead, "dense": DenseHead, "seq2seq": Seq2SeqHead}


@dataclass(frozen=True)
class Architecture:
    """What it takes, beside BERT's own configuration, to build the modules that a model's weights fit."""

    intents: int
    roles: int
    # For each intent.
    prototypes: int
    recipe: Recipe
    # The shape of the RMCNN's token table, unless it is BERT's.
    table: tuple[int, int] | None = None


class Network(nn.Module):
    def __init__(self, transformer: Any, architecture: Architecture) -> None:
        """`transformer` is None for a model without BERT."""
        super().__init__()
        self.architecture = architecture
        intents, prototypes, recipe = architecture.intents, architecture.prototypes, architecture.recipe
        self.bert = BertEncoder(transformer, recipe.bert) if "bert" in recipe.encoders else None
        self.rmcnn = None
        if architecture.table:
            self.rmcnn = Rmcnn(nn.Parameter(torch.zeros(architecture.table)), recipe.rmcnn)
        elif self.bert and recipe.shares_table:
            self.rmcnn = Rmcnn(self.bert.table, recipe.rmcnn, self.bert.size)
        self.turn_size = sum(encoder.size for encoder in self.on_every_turn.values())
        self.context = _HEADS[recipe.head.kind](self.turn_size, intents, architecture.roles, prototypes, recipe.head)
        self.fusion = None
        if self.bert and recipe.has_fusion:
            self.fusion = FusionHead(self.turn_size, self.bert.size, intents, prototypes, recipe.head)

    @property
    def recipe(self) -> Recipe:
        return self.architecture.recipe

    @property
    def device(self) -> torch.device:
        return self.context.prototypes.vectors.device

    @property
    def graphs(self) -> dict[str, nn.Module]:
        return dict(self.named_children())

    @property
    def encoders(self) -> dict[str, Encoder]:
        """The cheaper first."""
        return {name: encoder for name, encoder in (("rmcnn", self.rmcnn), ("bert", self.bert)) if encoder is not None}

    @property
    def on_every_turn(self) -> dict[str, Encoder]:
        return dict(list(self.encoders.items())[: 1 if self.recipe.has_fusion else 2])

    def run(self, graph: str, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Run one graph, with its inputs and outputs under the names of its signature."""
        signature = SIGNATURES[graph]
        outputs = self.graphs[graph](**{name: inputs[name] for name in signature.inputs})
        return dict(zip(signature.outputs, outputs if isinstance(outputs, tuple) else [outputs], strict=True))

    def turn_vectors(self, vectors: Mapping[str, Tensor]) -> Tensor:
        """What the context reads of each turn, from each encoder's vectors."""
        return torch.cat([vectors[name] for name in self.on_every_turn], dim=1)
