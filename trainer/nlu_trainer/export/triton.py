"""Adds a model to a Triton model repository, and removes old ones."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import torch
from google.protobuf import text_format
from torch import Tensor
from tritonclient.grpc import model_config_pb2 as triton

from nlu_server.backends.triton import triton_model_name, triton_output_name
from nlu_server.errors import ModelError
from nlu_server.model.graphs import MAX_BATCH, SEQUENCE_TENSORS
from nlu_server.model.manifest import Manifest
from nlu_trainer.export.agreement import check_weights_match_graphs
from nlu_trainer.export.prepare import ExampleTensors, example_tensors
from nlu_trainer.export.torchscript import to_torchscript
from nlu_trainer.network.checkpoint import has_weights_digest, load_network

_TYPES = {torch.long: triton.TYPE_INT64, torch.float32: triton.TYPE_FP32}
_WARM_UP_BATCHES = (1, 32)
_WARM_UP_LENGTH = 16
_HALF_MARK = "# The encoders of this version compute in FP16.\n"
# Exactly the versions that training gives, since a repository may hold other people's models too.
_EXPORTED = re.compile(r"nlu_(?P<version>[0-9a-f]{12})_\w+")


def export(folder: Path, repository: Path, half: bool = False, manifest: Manifest | None = None) -> list[Path]:
    """Write each of the model's graphs that the repository lacks, and return all their folders."""
    manifest = manifest or Manifest.read(folder)
    network = load_network(folder, manifest)
    shapes = example_tensors(network)
    if not has_weights_digest(manifest):
        check_weights_match_graphs(folder, manifest, shapes)
    scripts = to_torchscript(network, half)
    targets = {graph: repository / triton_model_name(manifest, graph) for graph in manifest.graphs}
    try:
        repository.mkdir(parents=True, exist_ok=True)
        _check_same_precision(targets.values(), half)
        for graph, target in targets.items():
            if not target.exists():
                config = (_HALF_MARK if half else "") + config_text(target.name, graph, shapes[graph])
                _add(target, scripts[graph].save_to_buffer(), config)
    except OSError as error:
        raise ModelError(f"cannot write to {repository}: {error}") from error
    return list(targets.values())


def prune(manifest: Manifest, repository: Path) -> list[Path]:
    """Remove the graphs of every network but this model's, and return the folders that they were in."""
    removed = []
    try:
        for path in sorted(repository.iterdir()):
            name = _EXPORTED.fullmatch(path.name)
            if name and name["version"] != manifest.network_version and path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
                removed.append(path)
    except OSError as error:
        raise ModelError(f"cannot prune {repository}: {error}") from error
    return removed


def _check_same_precision(targets: Iterable[Path], half: bool) -> None:
    """A graph's name does not tell its precision, and what a repository holds is never rewritten."""
    for target in targets:
        config = target / "config.pbtxt"
        if config.exists() and (_HALF_MARK in config.read_text(encoding="utf-8")) != half:
            raise ModelError(
                f"{target} was exported {'without' if half else 'with'} --half: "
                "remove this version's folders, or export to another repository"
            )


def _add(target: Path, script: bytes, config: str) -> None:
    """Write one graph's folder atomically.

    Triton treats every folder as a model, even a hidden one, and fails to start if one is incomplete. It ignores
    files, so the slow write goes to a file, and the temporary folder exists only for an instant.
    """
    draft = target.with_name(f".export-{uuid4().hex}")
    file = draft.with_suffix(".part")
    try:
        file.write_bytes(script)
        (draft / "1").mkdir(parents=True)
        file.rename(draft / "1" / "model.pt")
        (draft / "config.pbtxt").write_text(config, encoding="utf-8")
        draft.rename(target)
    finally:
        file.unlink(missing_ok=True)
        shutil.rmtree(draft, ignore_errors=True)


def config_text(name: str, graph: str, examples: ExampleTensors) -> str:
    """A graph's `config.pbtxt`. It has no instance group, so Triton uses every GPU, or else the CPU."""
    config = triton.ModelConfig(name=name, platform="pytorch_libtorch", backend="pytorch", max_batch_size=MAX_BATCH)
    for tensor, example in examples.inputs.items():
        config.input.add(name=tensor, data_type=_TYPES[example.dtype], dims=_dims(tensor, example, -1))
    for tensor, example in examples.outputs.items():
        config.output.add(
            name=triton_output_name(graph, tensor), data_type=_TYPES[example.dtype], dims=_dims(tensor, example, -1)
        )
    # No queue delay: servers send batches already, and a lone turn would pay it at each graph.
    config.dynamic_batching.SetInParent()
    # TorchScript's optimiser stalls for about 100 ms on each new shape, and lengths change with every batch.
    config.parameters["DISABLE_OPTIMIZED_EXECUTION"].string_value = "true"
    for batch_size in _WARM_UP_BATCHES:
        warm_up = config.model_warmup.add(name=f"batch_{batch_size}", batch_size=batch_size, count=2)
        for tensor, example in examples.inputs.items():
            zeros = warm_up.inputs[tensor]
            zeros.data_type, zeros.zero_data = _TYPES[example.dtype], True
            zeros.dims.extend(_dims(tensor, example, _WARM_UP_LENGTH))
    return text_format.MessageToString(config, use_short_repeated_primitives=True)


def _dims(tensor: str, example: Tensor, length: int) -> list[int]:
    """The shape without the batch."""
    return [length, *example.shape[2:]] if tensor in SEQUENCE_TENSORS else list(example.shape[1:])
