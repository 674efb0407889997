"""Saves and loads a network's weights and architecture. Export reads these files, and serving does not.

The weights leave out the rows of the token embedding matrix where the folder has them for the ONNX graphs.
"""

import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoConfig, AutoModel

from nlu_server.errors import ModelError
from nlu_server.model.digests import checked
from nlu_server.model.graphs import BERT_GRAPH, TABLE_FILE
from nlu_server.model.manifest import WEIGHTS_FILE, Manifest
from nlu_trainer.network.model import Architecture, Network
from nlu_trainer.network.token_table import split_table

_ARCHITECTURE_FILE = "architecture.json"
_BERT_FILE = "bert.json"
NETWORK_FILES = (WEIGHTS_FILE, _ARCHITECTURE_FILE, _BERT_FILE)

# The tensors that stand for the token embedding matrix: its scales, and its rows unless the graphs' table has them.
_SCALES, _ROWS = "table.scales", "table.rows"

_ARCHITECTURE = TypeAdapter(Architecture)


def write_network(network: Network, folder: Path) -> None:
    """Write the ONNX graphs first, so that the token embedding matrix need not be stored again."""
    (folder / _ARCHITECTURE_FILE).write_bytes(_ARCHITECTURE.dump_json(network.architecture, indent=2))
    if network.bert:
        network.bert.transformer.config.to_json_file(folder / _BERT_FILE)
    table, names = _table(network)
    # safetensors refuses tensors that share memory or have gaps.
    weights = {
        name: tensor.clone(memory_format=torch.contiguous_format)
        for name, tensor in network.state_dict().items()
        if name not in names
    }
    save_file(weights | _pack_table(table, folder), folder / WEIGHTS_FILE)
    # safetensors writes a file that only its owner can read.
    shutil.copymode(folder / _ARCHITECTURE_FILE, folder / WEIGHTS_FILE)


def has_weights_digest(manifest: Manifest) -> bool:
    """Whether the manifest records the weights' digest. One from format 1 does not."""
    return WEIGHTS_FILE in manifest.files


def read_architecture(folder: Path, manifest: Manifest) -> Architecture:
    try:
        with _checked(folder, [_ARCHITECTURE_FILE], manifest):
            return _ARCHITECTURE.validate_json((folder / _ARCHITECTURE_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read {folder / _ARCHITECTURE_FILE}: {error}") from error


def load_network(folder: Path, manifest: Manifest | None = None) -> Network:
    """Load a folder's network. Pass `manifest` if you have read it, so that the files are checked against it."""
    manifest = manifest or Manifest.read(folder)
    architecture, transformer = read_architecture(folder, manifest), None
    try:
        with _checked(folder, [_BERT_FILE, WEIGHTS_FILE], manifest):
            if BERT_GRAPH in architecture.recipe.encoders:
                config = AutoConfig.from_pretrained(folder / _BERT_FILE, trust_remote_code=False, local_files_only=True)
                transformer = AutoModel.from_config(config, trust_remote_code=False)
            network = Network(transformer, architecture)
            weights = load_file(folder / WEIGHTS_FILE)
            _, names = _table(network)
            if _SCALES in weights:
                weights[names[0]] = _unpack_table(weights, folder, manifest)
            # Format 1 has the whole matrix, under any one of its names.
            weights |= {alias: weights[name] for name in names if name in weights for alias in names}
            network.load_state_dict(weights)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"cannot read the weights in {folder}: {error}") from error
    return network.eval()


def _table(network: Network) -> tuple[Tensor, list[str]]:
    """BERT's token embedding matrix, or else the RMCNN's, and each name that it has among the weights."""
    *_, encoder = network.encoders.values()
    names = [name for name, weight in network.named_parameters(remove_duplicate=False) if weight is encoder.table]
    return encoder.table, names


def _pack_table(table: Tensor, folder: Path) -> dict[str, Tensor]:
    rows, scales = split_table(table.cpu())
    return {_SCALES: scales} if (folder / TABLE_FILE).exists() else {_SCALES: scales, _ROWS: rows}


def _unpack_table(weights: dict[str, Tensor], folder: Path, manifest: Manifest) -> Tensor:
    """Take the tensors of `_pack_table` out of `weights`, and return the matrix that they stand for."""
    if _ROWS not in weights:
        with _checked(folder, [TABLE_FILE], manifest):
            weights[_ROWS] = torch.from_numpy(np.load(folder / TABLE_FILE, allow_pickle=False))
    return weights.pop(_ROWS) * weights.pop(_SCALES)


def _checked(folder: Path, names: Iterable[str], manifest: Manifest) -> AbstractContextManager[None]:
    return checked(folder, [name for name in names if name in manifest.files], manifest.files)
