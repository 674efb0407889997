"""Writes a model folder atomically."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from nlu_data.errors import UserError
from nlu_data.turns import Conversation
from nlu_data.writers.atomic_file import PRIVATE_FOLDERS, keep_access
from nlu_server.errors import ModelError
from nlu_server.model.digests import file_digest
from nlu_server.model.format_1 import EXAMPLES_FILE, LATER_ENDINGS
from nlu_server.model.graphs import CONTEXT_GRAPH, SIGNATURES, TABLE_FILE, graph_file
from nlu_server.model.manifest import MANIFEST_FILE, RULES_FILE, TAUGHT_FILES, Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer.calibration.torch_backend import TOKENIZER_FILES, in_memory_pipeline, tokenizers_by_file
from nlu_trainer.export.onnx import export_onnx
from nlu_trainer.fit.setup import TrainingSetup
from nlu_trainer.folder.editing import locked
from nlu_trainer.folder.taught_files import Lessons
from nlu_trainer.folder.teach import known_entities, teach_again
from nlu_trainer.folder.threshold import with_user_threshold
from nlu_trainer.folder.training_data import TRAINING_FILE, TrainingData
from nlu_trainer.network.checkpoint import NETWORK_FILES, write_network
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter

# File managers create these in any folder that they show.
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_destination(folder: Path, data: TrainingData) -> None:
    """Raise `ModelError` if the folder cannot be replaced, or holds anything but a model."""
    if folder.exists():
        if not folder.is_dir():
            raise ModelError(f"{folder} is a file: a model needs a folder")
        if folder.samefile(Path.cwd()) or folder.resolve().is_mount():
            raise ModelError(
                f"{folder} is the working directory or a mount point, and a model replaces its whole folder: "
                f"name a folder inside it, such as {folder / 'model'}"
            )
        if inside := [path for path, _ in data.sources if folder.resolve() in path.resolve().parents]:
            raise ModelError(f"{inside[0]} is in {folder}, which the new model replaces: move it out first")
        present = {path.name for path in folder.iterdir()} - _SYSTEM_FILES
        own = {MANIFEST_FILE, *TOKENIZER_FILES.values(), *NETWORK_FILES, RULES_FILE, TRAINING_FILE, EXAMPLES_FILE}
        own |= {TABLE_FILE, *map(graph_file, SIGNATURES)}
        own |= {path.name for pattern in (TAUGHT_FILES, PRIVATE_FOLDERS) for path in folder.glob(pattern)}
        # Other programs have a model.json or a tokenizer.json too.
        holds_a_model = graph_file(CONTEXT_GRAPH) in present
        if others := (present - own if holds_a_model else present):
            raise ModelError(
                f"{folder} holds {min(others)!r}, which is not part of a model and would be lost: "
                "move it, or choose another folder"
            )
    with _scratch_folder(folder.resolve()):
        pass


def save(
    network: Network,
    manifest: Manifest,
    setup: TrainingSetup,
    data: TrainingData,
    folder: Path,
    unseen: Sequence[Conversation],
    reporter: Reporter,
    lessons: Lessons,
) -> Manifest:
    """Write the model to a temporary folder, check that it loads, and only then move it to `folder`.

    `unseen` is data that the network was not trained on. It decides whether BERT is quantised. `lessons` are
    the files that the folder's old model was taught.
    """
    named, folder = folder, folder.resolve()
    with _scratch_folder(folder) as scratch:
        new = scratch / "new"
        new.mkdir()
        reference = in_memory_pipeline(network.cpu(), setup, manifest)
        manifest = export_onnx(network, reference, unseen, new, reporter)
        (new / TRAINING_FILE).write_bytes(data.record(folder))
        manifest = _write(network, manifest, setup, new)
        with locked(folder):
            # The old model is read last, since the user may have set a threshold or taught it while training ran.
            manifest = with_user_threshold(manifest, named, reporter).versioned()
            (new / MANIFEST_FILE).write_bytes(manifest.to_json())
            Pipeline.load(new).warm_up()
            try:
                if taught := lessons.now(known_entities(reference), data, folder):
                    manifest = teach_again(new, taught, reporter)
                check_destination(folder, data)
                _copy_permissions(folder, new)
                _swap(new, folder, scratch / "old")
            except (UserError, OSError) as error:
                # Keep the model under another name, so that the training run is not lost.
                kept = new.rename(folder.with_name(scratch.name.removeprefix(".") + "-new"))
                problem = f"the new model is in {kept}, because it could not replace {folder}: {error}"
                raise ModelError(problem) from error
    return manifest


def _copy_permissions(old: Path, new: Path) -> None:
    """Copy the old model's groups and modes, which may keep others out or let a server in."""
    for path in (*new.iterdir(), new):
        keep_access(old / (MANIFEST_FILE if path.match(TAUGHT_FILES) else path.relative_to(new)), path)


def _swap(new: Path, folder: Path, old: Path) -> None:
    try:
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)


def _write(network: Network, manifest: Manifest, setup: TrainingSetup, folder: Path) -> Manifest:
    """Add the tokenizers, the rules and the weights, and return the manifest with every file's digest."""
    for name, tokenizer in tokenizers_by_file(setup).items():
        tokenizer.backend.save(str(folder / name), pretty=False)
    if setup.entities:
        (folder / RULES_FILE).write_bytes(setup.entities.rules.to_json())
    write_network(network, folder)
    for path in map(folder.joinpath, manifest.serving_files):
        with path.open("ab") as file:
            file.write(LATER_ENDINGS[path.suffix])
    return manifest.model_copy(update={"files": {path.name: file_digest(path) for path in sorted(folder.iterdir())}})


@contextmanager
def _scratch_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder on the same file system, so that a rename out of it is atomic."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            yield Path(scratch)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot write {folder}: {error}") from error
