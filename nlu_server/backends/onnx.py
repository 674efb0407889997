"""Runs a model folder's ONNX graphs in this process."""

import os
from collections.abc import Mapping
from pathlib import Path

# ONNX Runtime reports its use to Microsoft unless it is told not to before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

from nlu_server.allocator import give_back_free_memory
from nlu_server.errors import ModelError
from nlu_server.model.graphs import BERT_GRAPH, CONTEXT_GRAPH, SIGNATURES, Array, Grouping, Tensors, graph_file
from nlu_server.model.manifest import Manifest

# On the CPU these fused operators are slower than their parts: the first by five times.
_SLOWER_FUSED = ["SkipLayerNormFusion", "BiasGeluFusion"]
# Larger batches run no faster, and the memory that a run needed is never given back.
_GROUPINGS = {BERT_GRAPH: Grouping(8, 512), CONTEXT_GRAPH: Grouping(48, 1024)}
_LIGHT_ENCODER = Grouping(32, 512)
# Padding changes the last bit of attention's sums, and rounding to int8 can make a whole step of that bit.
_UNPADDED = Grouping(0, 512)


class OnnxBackend:
    """Each call runs on the calling thread alone: the graphs are too small to share out, so callers bring threads."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._sessions = {graph: _load(folder / graph_file(graph)) for graph in manifest.graphs}
        self._groupings = _GROUPINGS | ({BERT_GRAPH: _UNPADDED} if manifest.bert_precision == "int8" else {})

    def grouping(self, graph: str) -> Grouping:
        return self._groupings.get(graph, _LIGHT_ENCODER)

    def run(self, graph: str, inputs: Mapping[str, Array]) -> Tensors:
        return dict(zip(SIGNATURES[graph].outputs, self._sessions[graph].run(None, inputs), strict=False))

    def check(self) -> None:
        """Graphs in this process are always available."""

    def close(self) -> None:
        self._sessions.clear()


def _load(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Shapes change with every batch, so a plan kept for each would only pile up.
    options.enable_mem_pattern = False
    try:
        return onnxruntime.InferenceSession(
            path, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(f"cannot load {path}: {error}") from error
    finally:
        # Loading holds a graph's weights twice.
        give_back_free_memory()
