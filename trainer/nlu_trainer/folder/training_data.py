"""Records where a model's training data is. The folder holds no examples, so the report reads them from there."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product, repeat
from pathlib import Path
from typing import NamedTuple

from nlu_data.corpus import distinct_sources
from nlu_data.errors import DataError
from nlu_data.file_formats import FOLDER_EXPORTS
from nlu_data.readers.detect import read_records
from nlu_data.readers.options import DEFAULTS, ReadOptions
from nlu_data.readers.rows import rows_of
from nlu_data.readers.source import STANDARD_INPUT, Source
from nlu_data.turns import Conversation, Example
from nlu_server.model.digests import checked
from nlu_server.model.format_1 import EXAMPLES_FILE
from nlu_server.model.manifest import Manifest

TRAINING_FILE = "training.json"

_NAME_THEM = "name the training files with --training-data"


class TrainingExample(NamedTuple):
    text: str
    intent: str | None
    # Its file, without the folders above what the user named, and its line.
    place: str
    # Whether it follows another turn of its conversation.
    is_reply: bool = False


@dataclass(frozen=True)
class TrainingData:
    """The files, folders or pipes that a model is trained on, each with its conversations."""

    sources: Sequence[tuple[Path, Sequence[Conversation]]] = ()
    options: ReadOptions = DEFAULTS
    # The TOML file of entities, and the taught files to leave out.
    entities: Path | None = None
    forget: Sequence[Path] = ()

    def record(self, folder: Path) -> bytes:
        """The content of `TRAINING_FILE`, for a model that will be in `folder`."""
        # Speakers' names may be people's, and neither they nor the order of turns changes an example.
        options = recorded_options(replace(self.options, speaker_roles=(), order_by=None))
        sources = [
            {"paths": recorded_paths(path, folder), "sha256": _digest(turn for turns in own for turn in turns)}
            for path, own in self.sources
        ]
        return json.dumps({"sources": sources, "read_options": options}, indent=2).encode()


def training_examples(
    folder: Path, manifest: Manifest, named: Sequence[Path], options: ReadOptions
) -> list[TrainingExample]:
    """The examples of the `named` files, or else those that the model was trained on. Raises `UserError`.

    Files are read as they were for training. `options` are for a model that has no record of that.
    """
    sources = []
    if TRAINING_FILE in manifest.files and (folder / TRAINING_FILE).exists():
        with checked(folder, [TRAINING_FILE], manifest.files):
            record = json.loads((folder / TRAINING_FILE).read_bytes())
        if sources := record["sources"]:
            options = ReadOptions(**record["read_options"])
    if named:
        return [example for path in distinct_sources(named) for example in read_examples(path, options)]
    if sources:
        return [example for source in sources for example in _find(source["paths"], source["sha256"], folder, options)]
    if TRAINING_FILE not in manifest.files and (folder / EXAMPLES_FILE).exists():
        return list(read_examples(folder / EXAMPLES_FILE, DEFAULTS))
    raise DataError(f"the model's folder does not say what it was trained on: {_NAME_THEM}")


def recorded_options(options: ReadOptions) -> dict[str, object]:
    return {name: value for name, value in asdict(options).items() if value}


def recorded_paths(path: Path, folder: Path) -> list[str]:
    """The path as typed, relative to the model's folder, and absolute, so that one survives most moves.

    A pipe has none.
    """
    if path == STANDARD_INPUT or not _can_be_read_again(path):
        return []
    # Its own name stays even if it is a link, since a name tells the format.
    full = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    paths = [str(path), str(full)]
    if full.anchor == folder.anchor:
        paths.insert(1, os.path.relpath(full, folder))
    return [*dict.fromkeys(each for each in paths if each != str(full)), str(full)]


def present_paths(paths: Sequence[str], folder: Path) -> list[Path]:
    """What now stands at any of the `recorded_paths`."""
    return list(filter(_can_be_read_again, dict.fromkeys(base / path for path in paths for base in (Path(), folder))))


def _find(paths: Sequence[str], digest: str, folder: Path, options: ReadOptions) -> list[TrainingExample]:
    if not paths:
        raise DataError(f"the model was trained on data from a pipe: {_NAME_THEM}")
    present = present_paths(paths, folder)
    # A model from before there were entities read markup as text.
    for path, reading in product(present, (options, replace(options, no_markup=True, no_entities=True))):
        try:
            examples = list(read_examples(path, reading))
        except DataError:
            continue
        if _digest(examples) == digest:
            return examples
    state = "has changed since the model was trained" if present else "is no longer where it was"
    raise DataError(f"{Path(paths[-1]).name} {state}: {_NAME_THEM}")


def _can_be_read_again(path: Path) -> bool:
    # Unlike `Path`'s methods, these return False for a folder that may not be entered.
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113


def read_examples(path: Path, options: ReadOptions) -> Iterator[TrainingExample]:
    options = replace(options, order_by=None, file_order=True)
    source = Source.at(path, options)
    # Only a record knows which file of a folder or an archive it is from.
    holds_files = path.is_dir() or path.suffix.lower() == ".zip"
    parts = (record.part for record in read_records(Source.at(path, options))) if holds_files else repeat("")
    begun: set[str] = set()
    for row, part in zip(rows_of(source, with_intents=True), parts, strict=False):
        if row.problem:
            raise source.error(row.line, row.problem)
        if row.intent:
            # An export's examples have numbers and no lines.
            place = f"{part.removeprefix('in ') or source.path.name}, line {row.line}"
            place = part if source.format in FOLDER_EXPORTS else place
            yield TrainingExample(row.text, row.intent, place, row.conversation_id in begun)
        if row.conversation_id:
            begun.add(row.conversation_id)


def _digest(examples: Iterable[Example | TrainingExample]) -> str:
    """Hash the labelled texts and not a file's bytes, so that it works for folders and survives reformatting."""
    pairs = sorted({(example.intent, example.text) for example in examples if example.intent})
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()
