"""The ONNX graphs against the network, and when BERT is saved in int8."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from transformers import AutoModel

from benchmarks.trials.trial import without_gate
from harness.tiny_models import build_encoder, tiny_recipe
from nlu_server.backends.onnx import OnnxBackend
from nlu_server.model.graphs import group_by_length, pad
from nlu_server.model.manifest import Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer.calibration.torch_backend import TorchBackend
from nlu_trainer.config import load_recipe
from nlu_trainer.export import int8
from nlu_trainer.export.onnx import export_onnx, write_onnx
from nlu_trainer.network.checkpoint import load_network
from nlu_trainer.network.model import Architecture, Network
from nlu_trainer.progress import Reporter
from nlu_trainer.training import train

ROWS = [np.random.default_rng(length).integers(5, 70, length % 23 + 1).tolist() for length in range(60)]


def random_network(folder, family="bert", **settings):
    """Fresh transformers have no biases and attend evenly, which would hide mistakes."""
    transformer = AutoModel.from_pretrained(build_encoder(folder, [], family=family))
    with torch.no_grad():
        for weight in transformer.parameters():
            weight.add_(0.2 * torch.randn_like(weight))
    return Network(transformer, Architecture(3, 2, 4, load_recipe("fast", None, settings))).eval()


def backend_of(network, folder, manifest, bert_precision):
    write_onnx(network, folder, ROWS[::2] if bert_precision == "int8" else ())
    return OnnxBackend(folder, manifest.model_copy(update={"bert_precision": bert_precision, "tagging": None}))


@pytest.mark.parametrize(("family", "pooling"), [("bert", "tokens"), ("bert", "sentence"), ("mpnet", "tokens")])
def test_the_graphs_equal_the_network(tmp_path, tiny_model, family, pooling):
    network = random_network(tmp_path, family, bert={"pooling": pooling})
    backend = backend_of(network, tmp_path, Manifest.read(tiny_model), "fp32")
    for graph in ("rmcnn", "bert"):
        got, wanted = (each.run(graph, pad(ROWS))["encoding"] for each in (backend, TorchBackend(network)))
        np.testing.assert_allclose(got, wanted, atol=3e-4)


def test_the_context_graph_of_a_model_without_history_has_no_gru_and_equals_the_network(tmp_path, tiny_model):
    network = random_network(tmp_path, head={"window": 1})
    for tensor in network.context.state_dict().values():
        tensor.add_(0.2 * torch.randn_like(tensor))
    backend = backend_of(network, tmp_path, Manifest.read(tiny_model), "fp32")
    inputs = {
        "vectors": torch.randn(3, 1, network.turn_size).numpy() / 5,
        "speakers": np.ones((3, 1), np.int64),
        "roles": np.array([[0], [1], [2]]),
    }
    got, wanted = (each.run("context", inputs) for each in (backend, TorchBackend(network)))
    torch.testing.assert_close(got, wanted, atol=1e-4, rtol=1e-4)
    assert "GRU" not in {node.op_type for node in onnx.load(tmp_path / "context.onnx").graph.node}


@pytest.mark.parametrize("rounded", [True, False])
def test_an_int8_embedding_is_near_the_exact_one_and_does_not_depend_on_its_batch(tmp_path, tiny_model, rounded):
    network = random_network(tmp_path)
    network.bert.table.data += 0 if rounded else 1e-3
    backend = backend_of(network, tmp_path, Manifest.read(tiny_model), "int8")
    together = np.empty((len(ROWS), network.bert.size))
    for group in group_by_length(ROWS, backend.grouping("bert")):
        together[group] = backend.run("bert", pad([ROWS[row] for row in group]))["encoding"]
    exact = TorchBackend(network).run("bert", pad(ROWS))["encoding"]
    assert 1e-3 < np.linalg.norm(together - exact, axis=1).max() < 0.05
    np.testing.assert_allclose(together, [backend.run("bert", pad([ids]))["encoding"][0] for ids in ROWS], atol=1e-6)


def test_no_pair_of_int8_products_overflows_the_16_bits_that_x86_without_vnni_adds_them_in():
    weight = int8.PerTokenLinear(torch.nn.Linear(64, 500)).weight.int()
    assert 2**14 < 255 * (weight[0::2] + weight[1::2]).abs().max() < 2**15


@pytest.fixture
def write(tmp_path, tiny_model):
    """Write the tiny model again, with BERT on every turn. Returns its precision, as said and as found in the file."""

    def write_with(validation, **settings):
        network = load_network(tiny_model)
        network.architecture = replace(network.architecture, recipe=load_recipe("fast", None, {"bert": settings}))
        exact = without_gate(Pipeline.load(tiny_model))
        manifest = export_onnx(network, exact, validation, tmp_path, Reporter(quiet=True))
        return manifest.bert_precision, "int8" if b"MatMulInteger" in (tmp_path / "bert.onnx").read_bytes() else "fp32"

    return write_with


def test_int8_is_kept_where_it_agrees(write, example):
    assert write(example) == ("int8", "int8")


def test_fp32_is_kept_on_request(write, example):
    assert write(example, precision="fp32") == ("fp32", "fp32")


def test_a_few_examples_are_enough_for_int8(tmp_path, tiny_encoder, example):
    recipe = tiny_recipe(tiny_encoder, steps=20, bert={"precision": "int8"})
    assert train(example[:30], tmp_path / "model", recipe).manifest.bert_precision == "int8"


def test_fp32_is_kept_where_rounding_changes_the_answers(write, example, monkeypatch):
    monkeypatch.setattr(int8, "_MAX_WEIGHT", 1)
    assert write(example) == ("fp32", "fp32")
