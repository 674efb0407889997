"""Writes the graphs that run in-process."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from nlu_server.backends import Grouping
from nlu_server.manifest import BERT_GRAPH, graph_file
from nlu_server.tokens import Ids, group_by_length, pad
from nlu_trainer.export.attention import FusedAttention
from nlu_trainer.export.int8 import quantise
from nlu_trainer.export.lean import lean
from nlu_trainer.export.lean.bert import Layer, LeanBert
from nlu_trainer.export.signatures import VARIABLE_INPUTS, Signature, signatures
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.model import Network

# The first with an attention operator.
_OPSET = 23


def write_onnx(network: Network, folder: Path, int8_sample: Sequence[Ids] = ()) -> None:
    """Given some ordinary texts as `int8_sample`, a plain BERT is written in int8."""
    for name, signature in signatures(network).items():
        graph = lean(network.graphs[name])
        if name == BERT_GRAPH:
            _fit_to_runtime(graph, int8_sample)
        _write(graph, signature, folder / graph_file(name))


def _fit_to_runtime(bert: nn.Module, int8_sample: Sequence[Ids]) -> None:
    if isinstance(bert, BertEncoder):
        # torch's fused attention exports with guards against rows that are all padding, which no caller sends.
        bert.transformer.set_attn_implementation("eager")
    elif isinstance(bert, LeanBert):
        if int8_sample:
            groups = group_by_length(int8_sample, Grouping(padding=0))
            batches = (pad([int8_sample[row] for row in group]) for group in groups)
            quantise(bert, ({name: torch.tensor(array) for name, array in batch.items()} for batch in batches))
        for layer in bert.modules():
            if isinstance(layer, Layer):
                layer.attention = FusedAttention(layer.attention.heads)


def _write(graph: nn.Module, signature: Signature, file: Path) -> None:
    inputs, outputs = signature
    axes = {
        tensor: {0: "batch", 1: "length"} if tensor in VARIABLE_INPUTS else {0: "batch"}
        for tensor in (*inputs, *outputs)
    }
    # The tracing exporter keeps a GRU as one operator with a free length. It warns of every shape that it reads.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            graph,
            tuple(inputs.values()),
            file,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )
