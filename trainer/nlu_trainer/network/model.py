"""A whole model as torch modules. Each child of `Network` is exported as the graph of the same name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from nlu_server.model.graphs import BERT_GRAPH, RMCNN_GRAPH, SIGNATURES
from nlu_trainer.network.bert import BertEncoder, WithTokens
from nlu_trainer.network.heads.context import ContextHead, FusionHead
from nlu_trainer.network.heads.dense import DenseHead
from nlu_trainer.network.heads.seq2seq import Seq2SeqHead
from nlu_trainer.network.heads.tagger import Tagger, TaggerHead
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.recipe import Recipe

Encoder = Rmcnn | BertEncoder
Head = ContextHead | DenseHead | Seq2SeqHead

# The head for each `head.kind`. The `heads` package says what a new one needs.
_HEADS: dict[str, type[Head]] = {"context": ContextHead, "dense": DenseHead, "seq2seq": Seq2SeqHead}


@dataclass(frozen=True)
class Architecture:
    """Everything but BERT's own configuration that is needed to rebuild a network for its saved weights."""

    intents: int
    roles: int
    # The number of prototypes for each intent.
    prototypes: int
    recipe: Recipe
    # The shape of the RMCNN's token embedding matrix, or None if it shares BERT's.
    table: tuple[int, int] | None = None
    # Whether the heads' logits end with a class for none of the intents. Only the `context` kind can have one.
    none_class: bool = False
    # The numbers of the taggers' classes and of their features. Without classes there is no tagger.
    entity_classes: int = 0
    token_features: int = 0


class Network(nn.Module):
    """One or two encoders, the head (`context`, of whatever kind), the fusion head of a cascade, and any taggers."""

    def __init__(self, transformer: Any, architecture: Architecture) -> None:
        """`transformer` is None for a model without BERT."""
        super().__init__()
        self.architecture = architecture
        intents, prototypes, recipe = architecture.intents, architecture.prototypes, architecture.recipe
        self.bert = BertEncoder(transformer, recipe.bert) if BERT_GRAPH in recipe.encoders else None
        self.rmcnn = None
        if architecture.table:
            self.rmcnn = Rmcnn(nn.Parameter(torch.zeros(architecture.table)), recipe.rmcnn)
        elif self.bert and recipe.shares_table:
            self.rmcnn = Rmcnn(self.bert.table, recipe.rmcnn, self.bert.size)
        self.turn_size = sum(encoder.size for encoder in self.on_every_turn.values())
        shape, none = (self.turn_size, intents, architecture.roles, prototypes, recipe.head), architecture.none_class
        self.context = ContextHead(*shape, none) if none else _HEADS[recipe.head.kind](*shape)
        self.fusion = None
        if self.bert and recipe.has_fusion:
            self.fusion = FusionHead(self.turn_size, self.bert.size, intents, prototypes, recipe.head, none)
        self.tagger = self.bert_tagger = None
        if architecture.entity_classes:
            sizes = architecture.token_features, intents, architecture.entity_classes
            self.tagger = Tagger([*self.encoders.values()][-1].table, *sizes)
            if recipe.bert_tags:
                self.bert_tagger = TaggerHead(transformer.config.hidden_size, *sizes)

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
        """The encoders by their graphs' names, the cheaper first."""
        both = (RMCNN_GRAPH, self.rmcnn), (BERT_GRAPH, self.bert)
        return {name: encoder for name, encoder in both if encoder is not None}

    @property
    def on_every_turn(self) -> dict[str, Encoder]:
        """The encoders that feed the head. In a cascade, BERT feeds only the fusion head."""
        return dict(list(self.encoders.items())[: 1 if self.recipe.has_fusion else 2])

    def run(self, graph: str, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Run one graph, with its inputs and outputs under the names of its signature."""
        signature = SIGNATURES[graph]
        outputs = self.as_served(graph, self.graphs[graph])(**{name: inputs[name] for name in signature.inputs})
        return dict(zip(signature.outputs, outputs if isinstance(outputs, tuple) else [outputs], strict=False))

    def as_served(self, graph: str, module: nn.Module) -> nn.Module:
        """Any form of a graph, with the outputs that this network's other graphs read."""
        return WithTokens(module).train(module.training) if graph == BERT_GRAPH and self.bert_tagger else module

    def turn_vectors(self, vectors: Mapping[str, Tensor]) -> Tensor:
        """Concatenate the encoders' embeddings of each turn into the head's input."""
        return torch.cat([vectors[name] for name in self.on_every_turn], dim=1)
