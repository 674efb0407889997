"""Saves and loads a network's weights and architecture. Export reads these files, and serving does not."""

import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from transformers import AutoConfig, AutoModel

from nlu_server.errors import ModelError
from nlu_server.model.digests import checked
from nlu_server.model.graphs import BERT_GRAPH
from nlu_server.model.manifest import Manifest
from nlu_trainer.network.model import Architecture, Network

_WEIGHTS_FILE = "weights.safetensors"
_ARCHITECTURE_FILE = "architecture.json"
_BERT_FILE = "bert.json"
NETWORK_FILES = (_WEIGHTS_FILE, _ARCHITECTURE_FILE, _BERT_FILE)

_ARCHITECTURE = TypeAdapter(Architecture)


def write_network(network: Network, folder: Path) -> None:
    (folder / _ARCHITECTURE_FILE).write_bytes(_ARCHITECTURE.dump_json(network.architecture, indent=2))
    if network.bert:
        network.bert.transformer.config.to_json_file(folder / _BERT_FILE)
    save_model(network, str(folder / _WEIGHTS_FILE))
    # safetensors writes a file that only its owner can read.
    shutil.copymode(folder / _ARCHITECTURE_FILE, folder / _WEIGHTS_FILE)


def has_weights_digest(manifest: Manifest) -> bool:
    """Whether the manifest records the weights' digest. One from format 1 does not."""
    return _WEIGHTS_FILE in manifest.files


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
        with _checked(folder, [_BERT_FILE, _WEIGHTS_FILE], manifest):
            if BERT_GRAPH in architecture.recipe.encoders:
                config = AutoConfig.from_pretrained(folder / _BERT_FILE, trust_remote_code=False, local_files_only=True)
                transformer = AutoModel.from_config(config, trust_remote_code=False)
            network = Network(transformer, architecture)
            load_model(network, folder / _WEIGHTS_FILE)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"cannot read the weights in {folder}: {error}") from error
    return network.eval()


def _checked(folder: Path, names: Iterable[str], manifest: Manifest) -> AbstractContextManager[None]:
    return checked(folder, [name for name in names if name in manifest.files], manifest.files)
