"""Checks that weights with no recorded digest are those from which a folder's ONNX graphs were written."""

from contextlib import closing
from pathlib import Path

import numpy as np

from nlu_server.backends.onnx import OnnxBackend
from nlu_server.errors import ModelError
from nlu_server.model.digests import LIKELY_CAUSE, checked
from nlu_server.model.graphs import BERT_GRAPH, graph_file
from nlu_server.model.manifest import Manifest
from nlu_trainer.export.prepare import ExampleTensors

# Relative to the norm of an output.
_TOLERANCE = 0.01


def check_weights_match_graphs(folder: Path, manifest: Manifest, example_tensors: dict[str, ExampleTensors]) -> None:
    """Raise `ModelError` unless the graphs reproduce `example_tensors`, which were computed from the weights."""
    with checked(folder, manifest.graph_files, manifest.files), closing(OnnxBackend(folder, manifest)) as backend:
        for graph in manifest.graphs:
            # Quantisation error exceeds the tolerance, and the other graphs are enough to tell two models apart.
            if graph == BERT_GRAPH and manifest.bert_precision == "int8":
                continue
            try:
                inputs, outputs = example_tensors[graph]
                got = backend.run(graph, {name: tensor.numpy() for name, tensor in inputs.items()})
                pairs = [(got[name], tensor.numpy()) for name, tensor in outputs.items()]
                agrees = all(np.linalg.norm(a - b) <= _TOLERANCE * np.linalg.norm(b).clip(1) for a, b in pairs)
            except Exception:  # Other shapes or other graphs. ONNX Runtime's errors share no narrower base.
                agrees = False
            if not agrees:
                raise ModelError(f"the weights in {folder} are not those of its {graph_file(graph)}: {LIKELY_CAUSE}")
