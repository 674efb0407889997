"""Prepares a trained network for export: its graphs rearranged for inference, and example tensors for tracing them."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nlu_trainer.export.bert import LeanBert, is_plain_bert
from nlu_trainer.export.rmcnn import LeanRmcnn
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.model import Network
from nlu_trainer.network.rmcnn import Rmcnn

_OUTPUTS = {"context": ("logits", "nearness", "state"), "fusion": ("logits", "nearness")}
# The inputs whose second dimension is tokens or turns.
VARIABLE_INPUTS = frozenset({"ids", "vectors", "speakers", "roles"})


@torch.no_grad()
def lean(graph: nn.Module) -> nn.Module:
    """Return a module that shares nothing with `graph`, so that an exporter may change it further."""
    if isinstance(graph, BertEncoder) and is_plain_bert(graph.transformer.config):
        graph = LeanBert(graph)
    elif isinstance(graph, Rmcnn) and graph.reads_bert and graph.gru is not None:
        graph = LeanRmcnn(graph)
    return copy.deepcopy(graph).eval().requires_grad_(False)


class Signature(NamedTuple):
    """Examples of a graph's tensors, by name and in order."""

    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@torch.no_grad()
def signatures(network: Network) -> dict[str, Signature]:
    """Each example has a padded row, so that a trace cannot take a short cut that holds only without padding."""
    tokens = {"ids": torch.tensor([[2, 1, 3, 1, 3], [2, 1, 3, 0, 0]]), "lengths": torch.tensor([[5], [3]])}
    window = {
        "vectors": torch.full((2, 3, network.turn_size), 0.05),
        "speakers": torch.tensor([[1, 2, 1], [2, 1, 0]]),
        "roles": torch.zeros(2, 3, dtype=torch.long),
    }
    fused = {"state": network.context(**window)[2], "vector": network.bert(**tokens)} if network.bert else {}
    found = {}
    for name, graph in network.graphs.items():
        inputs = {"context": window, "fusion": fused}.get(name, tokens)
        outputs = graph(**inputs) if name in _OUTPUTS else (graph(**inputs),)
        found[name] = Signature(inputs, dict(zip(_OUTPUTS.get(name, ("encoding",)), outputs, strict=True)))
    return found
