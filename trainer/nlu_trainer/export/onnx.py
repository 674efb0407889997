"""Writes the ONNX graphs that run in-process, with BERT in int8 if that keeps the answers on validation data."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import torch
from torch import nn

from nlu_data.results import label_examples
from nlu_data.turns import Conversation, count_intents
from nlu_server.backends.onnx import OnnxBackend
from nlu_server.model.graphs import BERT_GRAPH, SEQUENCE_TENSORS, Grouping, graph_file, group_by_length, pad
from nlu_server.model.manifest import Manifest
from nlu_server.model.tokenizer import Ids
from nlu_server.pipeline import Pipeline
from nlu_trainer.export.bert import FusedAttention, Layer, LeanBert, is_plain_bert
from nlu_trainer.export.int8 import quantise
from nlu_trainer.export.prepare import ExampleTensors, example_tensors, lean
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter

# The first with an attention operator.
_OPSET = 23

LEAST_AGREEMENT = 0.995
# Fewer could well agree by luck.
LEAST_TURNS = 500
_SAMPLE_TEXTS = 256


def write_onnx(network: Network, folder: Path, int8_sample: Sequence[Ids] = ()) -> None:
    """Given some ordinary texts as `int8_sample`, a plain BERT is written in int8."""
    for name, examples in example_tensors(network).items():
        graph = lean(network.graphs[name])
        if name == BERT_GRAPH:
            _fit_to_runtime(graph, int8_sample)
        _write(graph, examples, folder / graph_file(name))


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


def _write(graph: nn.Module, examples: ExampleTensors, file: Path) -> None:
    inputs, outputs = examples
    axes = {
        tensor: {0: "batch", 1: "length"} if tensor in SEQUENCE_TENSORS else {0: "batch"}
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


def write_checked(
    network: Network, exact: Pipeline, validation: Sequence[Conversation], folder: Path, reporter: Reporter
) -> Manifest:
    """Return the manifest of `exact`, which runs the network itself, with the precision that was written."""
    if _may_quantise(network):
        if count_intents(validation).total() < LEAST_TURNS:
            reporter.say(f"BERT stays in FP32, since it takes {LEAST_TURNS} validation examples to vouch for int8.")
        else:
            write_onnx(network, folder, _sample(exact, validation))
            manifest = exact.manifest.model_copy(update={"bert_precision": "int8"})
            with closing(OnnxBackend(folder, manifest)) as backend:
                agreement = _agreement(exact, Pipeline(manifest, exact.encoders.tokenizers, backend), validation)
            finding = f"int8 gives FP32's intent on {agreement:.2%} of the validation examples"
            if agreement >= LEAST_AGREEMENT:
                reporter.say(f"BERT is saved in int8: {finding}.")
                return manifest
            reporter.say(f"BERT stays in FP32: {finding}, and must on {LEAST_AGREEMENT:.1%}.")
    write_onnx(network, folder)
    return exact.manifest


def _may_quantise(network: Network) -> bool:
    """Behind the gate, BERT's vectors are never stored or read as context, so its rounding touches one turn alone."""
    wanted = network.recipe.bert.precision == "int8" and network.recipe.has_fusion and network.recipe.cascade
    return wanted and network.bert is not None and is_plain_bert(network.bert.transformer.config)


def _sample(pipeline: Pipeline, validation: Sequence[Conversation]) -> list[Ids]:
    texts = [turn.text for turns in validation for turn in turns]
    reader = pipeline.encoders.tokenizers[pipeline.manifest.all_encoders[-1].tokenizer]
    return reader.ids(texts[:: max(1, len(texts) // _SAMPLE_TEXTS)])


def _agreement(one: Pipeline, other: Pipeline, validation: Sequence[Conversation]) -> float:
    results = zip(*(label_examples(pipeline, validation).examples for pipeline in (one, other)), strict=True)
    same = [first.served == second.served for first, second in results]
    return sum(same) / len(same)
