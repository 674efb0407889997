"""Writes the ONNX graphs that run in-process, with BERT in int8 if that keeps the answers on new text."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean

import numpy as np
import onnx
import torch
from torch import nn

from nlu_data.results import label_examples
from nlu_data.turns import Conversation, Label, count_intents
from nlu_server.backends.onnx import OnnxBackend
from nlu_server.model.graphs import (
    BERT_GRAPH,
    SEQUENCE_TENSORS,
    TABLE_FILE,
    TABLE_INPUT,
    Array,
    Grouping,
    graph_file,
    group_by_length,
    pad,
)
from nlu_server.model.manifest import Manifest
from nlu_server.model.tokenizer import Ids
from nlu_server.pipeline import Pipeline
from nlu_trainer.data.made_up import shipped_texts
from nlu_trainer.export.bert import Attention, FusedAttention, InferenceBert, is_plain_bert
from nlu_trainer.export.context import SingleTurnContext
from nlu_trainer.export.gru import OnnxGru
from nlu_trainer.export.int8 import quantise
from nlu_trainer.export.prepare import ExampleTensors, example_tensors, for_inference, replace_modules
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.heads.context import ContextHead
from nlu_trainer.network.layers import BidirectionalGru
from nlu_trainer.network.model import Network
from nlu_trainer.network.token_table import split_table
from nlu_trainer.progress import Reporter

# The first opset with an attention operator.
_OPSET = 23

# int8 is used only if it gives FP32's answer this often, or with entities that and its spans.
_MIN_AGREEMENT, _MIN_WITH_SPANS = 0.995, 0.99
# Any rounding can tip a toss-up, so two answers under this confidence count as the same.
_TOSS_UP = 0.6
_MAX_CONFIDENCE_CHANGE = 0.1
_SAMPLE_TEXTS = 256


def export_onnx(
    network: Network, reference: Pipeline, unseen: Sequence[Conversation], folder: Path, reporter: Reporter
) -> Manifest:
    """Write every graph, and return the manifest with BERT's precision. `reference` runs the network in FP32."""
    if _may_quantise(network):
        write_onnx(network, folder, _calibration_sample(reference, unseen))
        manifest = reference.manifest.model_copy(update={"bert_precision": "int8"})
        with closing(OnnxBackend(folder, manifest)) as backend:
            agreement = _agreement(reference, reference.replaced(manifest, backend), unseen)
        least = _MIN_WITH_SPANS if network.tagger else _MIN_AGREEMENT
        finding = f"int8 gives FP32's answer on {agreement:.1%} of {count_intents(unseen).total():,} new turns"
        if agreement >= least:
            reporter.say(f"BERT is saved in int8: {finding}.")
            return manifest
        reporter.say(f"BERT stays in FP32: {finding}, and must on {least:.1%}.")
    write_onnx(network, folder)
    return reference.manifest


def _may_quantise(network: Network) -> bool:
    """Only in a cascade: there BERT's embeddings are never stored or used as context, so errors cannot spread."""
    wanted = network.recipe.bert.precision == "int8" and network.recipe.has_fusion and network.recipe.cascade
    return wanted and network.bert is not None and is_plain_bert(network.bert.transformer.config)


def _calibration_sample(pipeline: Pipeline, unseen: Sequence[Conversation]) -> list[Ids]:
    """With some general text, since a few examples span too little of what BERT will read."""
    texts = [turn.text for turns in unseen for turn in turns]
    texts = texts[:: max(1, len(texts) // _SAMPLE_TEXTS)] + shipped_texts("chatter")[::16]
    return pipeline.encoders.last_tokenizer.ids(texts)


def _agreement(one: Pipeline, other: Pipeline, unseen: Sequence[Conversation]) -> float:
    results = zip(*(label_examples(pipeline, unseen).examples for pipeline in (one, other)), strict=True)
    return fmean(_is_same(first.label, second.label) for first, second in results)


def _is_same(one: Label, other: Label) -> bool:
    if one.intent != other.intent:
        return max(one.confidence, other.confidence) < _TOSS_UP
    spans = [[(each.entity, each.role, each.start, each.end) for each in label.entities] for label in (one, other)]
    return abs(one.confidence - other.confidence) <= _MAX_CONFIDENCE_CHANGE and spans[0] == spans[1]


def write_onnx(network: Network, folder: Path, int8_sample: Sequence[Ids] = ()) -> None:
    """Write every graph. Given `int8_sample`, texts on which to calibrate its ranges, a plain BERT is quantised."""
    rows = split_table([*network.encoders.values()][-1].table)[0]
    for name, examples in example_tensors(network).items():
        graph = for_inference(network.graphs[name])
        replace_modules(graph, BidirectionalGru, OnnxGru)
        if isinstance(graph, ContextHead) and network.recipe.head.window == 1:
            graph = SingleTurnContext(graph)
        elif name == BERT_GRAPH:
            _optimise_bert(graph, int8_sample)
        _write(network.as_served(name, graph), examples, folder / graph_file(name))
        if name in network.encoders and rows.dtype == torch.int8:
            _move_out_table(rows.numpy(), folder / graph_file(name))


def _move_out_table(rows: Array, file: Path) -> None:
    """Make the token embedding matrix an input of the graph, so that both encoders read it from one file.

    As ONNX's external data it would be mapped into memory, and a copy over the folder would change it under a server.
    """
    model, content = onnx.load(file), rows.tobytes()
    if not (table := next((each for each in model.graph.initializer if each.raw_data == content), None)):
        return
    for node in model.graph.node:
        node.input[:] = [TABLE_INPUT if name == table.name else name for name in node.input]
    model.graph.input.append(onnx.helper.make_tensor_value_info(TABLE_INPUT, table.data_type, rows.shape))
    model.graph.initializer.remove(table)
    onnx.save(model, file)
    np.save(file.with_name(TABLE_FILE), rows)


def _optimise_bert(bert: nn.Module, int8_sample: Sequence[Ids]) -> None:
    if isinstance(bert, BertEncoder):
        # torch's fused attention exports with guards against rows that are all padding, which no caller sends.
        bert.transformer.set_attn_implementation("eager")
    elif isinstance(bert, InferenceBert):
        if int8_sample:
            groups = group_by_length(int8_sample, Grouping(padding=0))
            batches = (pad([int8_sample[row] for row in group]) for group in groups)
            quantise(bert, ({name: torch.tensor(array) for name, array in batch.items()} for batch in batches))
        replace_modules(bert, Attention, lambda attention: FusedAttention(attention.heads))


def _write(graph: nn.Module, examples: ExampleTensors, file: Path) -> None:
    inputs, outputs = examples
    axes = {
        tensor: {0: "batch", 1: "question" if tensor == "question_ids" else "length"}
        if tensor in SEQUENCE_TENSORS
        else {0: "batch"}
        for tensor in (*inputs, *outputs)
    }
    # The tracing exporter keeps a GRU as one operator with a dynamic length, but warns whenever a shape is read.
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
