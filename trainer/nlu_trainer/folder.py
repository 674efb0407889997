"""Writes a model folder, all or nothing, and reads its network back."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from transformers import AutoConfig, AutoModel

from nlu_server.backends.onnx import graph_file
from nlu_server.errors import ModelError
from nlu_server.manifest import CONTEXT_GRAPH, FUSION_GRAPH, MANIFEST_FILE, Manifest
from nlu_server.pipeline import Pipeline
from nlu_server.tokens import TokenReader
from nlu_trainer.eager import TOKENIZER_FILE
from nlu_trainer.export.onnx import write_onnx
from nlu_trainer.network.model import Architecture, Network

# These three are for export alone. Serving does not read them.
_WEIGHTS_FILE = "weights.safetensors"
_ARCHITECTURE_FILE = "architecture.json"
_BERT_FILE = "bert.json"

# What file managers leave in any folder that they show.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}

_ARCHITECTURE = TypeAdapter(Architecture)


def check_destination(folder: Path) -> None:
    """Refuse a place that cannot be replaced, or that holds anything but a model."""
    if folder.exists():
        if not folder.is_dir():
            raise ModelError(f"{folder} is a file: a model needs a folder")
        if folder.samefile(Path.cwd()) or folder.resolve().is_mount():
            raise ModelError(
                f"{folder} is the working directory or a mount point, and a model replaces its whole folder: "
                f"name a folder inside it, such as {folder / 'model'}"
            )
        present = {path.name for path in folder.iterdir()} - _LITTER
        own = {MANIFEST_FILE, TOKENIZER_FILE, _WEIGHTS_FILE, _ARCHITECTURE_FILE, _BERT_FILE}
        own |= {graph_file(folder, graph).name for graph in ("rmcnn", "bert", CONTEXT_GRAPH, FUSION_GRAPH)}
        # Other programs have a model.json or a tokenizer.json too.
        holds_a_model = graph_file(folder, CONTEXT_GRAPH).name in present
        if others := (present - own if holds_a_model else present):
            raise ModelError(
                f"{folder} holds {min(others)!r}, which is not part of a model and would be lost: "
                "move it, or choose another folder"
            )
    with _beside(folder.resolve()):
        pass


def save(network: Network, manifest: Manifest, reader: TokenReader, folder: Path) -> Manifest:
    """Write the model beside `folder`, prove that it loads, and only then put it in place."""
    folder = folder.resolve()
    with _beside(folder) as scratch:
        new = scratch / "new"
        new.mkdir()
        manifest = _write(network.cpu(), manifest, reader, new)
        Pipeline.load(new).warm_up()
        try:
            check_destination(folder)
            _swap(new, folder, scratch / "old")
        except (ModelError, OSError) as error:
            # The training is worth more than the name.
            kept = new.rename(folder.with_name(scratch.name.removeprefix(".") + "-new"))
            raise ModelError(f"the new model is in {kept}, because it could not replace {folder}: {error}") from error
    return manifest


def _swap(new: Path, folder: Path, old: Path) -> None:
    try:
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)


def load_network(folder: Path) -> Network:
    try:
        architecture = _ARCHITECTURE.validate_json((folder / _ARCHITECTURE_FILE).read_bytes())
        config = AutoConfig.from_pretrained(folder / _BERT_FILE, trust_remote_code=False, local_files_only=True)
        network = Network(AutoModel.from_config(config, trust_remote_code=False), architecture)
        load_model(network, folder / _WEIGHTS_FILE)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"cannot read the weights in {folder}: {error}") from error
    return network.eval()


def _write(network: Network, manifest: Manifest, reader: TokenReader, folder: Path) -> Manifest:
    reader.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
    (folder / _ARCHITECTURE_FILE).write_bytes(_ARCHITECTURE.dump_json(network.architecture, indent=2))
    network.bert.transformer.config.to_json_file(folder / _BERT_FILE)
    save_model(network, str(folder / _WEIGHTS_FILE))
    # safetensors writes a file that only its owner can read.
    shutil.copymode(folder / _ARCHITECTURE_FILE, folder / _WEIGHTS_FILE)
    write_onnx(network, folder)

    digest = hashlib.sha256(manifest.model_dump_json().encode())
    for path in (folder / TOKENIZER_FILE, *(graph_file(folder, graph) for graph in manifest.graphs)):
        digest.update(path.read_bytes())
    manifest = manifest.model_copy(update={"model_version": digest.hexdigest()[:12]})
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    return manifest


@contextmanager
def _beside(folder: Path) -> Iterator[Path]:
    """A scratch folder on the same file system, so that a rename out of it is atomic."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            yield Path(scratch)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot write {folder}: {error}") from error
