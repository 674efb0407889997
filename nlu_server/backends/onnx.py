"""Runs a model folder's ONNX graphs in this process."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

# ONNX Runtime reports its use to Microsoft unless it is told not to before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

from nlu_server.backends import Array
from nlu_server.errors import ModelError
from nlu_server.manifest import Manifest


def graph_file(folder: Path, graph: str) -> Path:
    return folder / f"{graph}.onnx"


class OnnxBackend:
    """Each call runs on the calling thread alone: the graphs are too small to share out, so callers bring threads."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._sessions = {graph: _load(graph_file(folder, graph)) for graph in manifest.graphs}

    def run(self, graph: str, inputs: Mapping[str, Array]) -> Sequence[Array]:
        outputs: Sequence[Array] = self._sessions[graph].run(None, inputs)
        return outputs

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
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(f"cannot load {path}: {error}") from error
