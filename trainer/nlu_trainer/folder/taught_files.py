"""Records the files that a model was taught, and reads them again for training. It needs no torch.

Their text is kept nowhere else, so what the owner deletes is gone.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from nlu_data.corpus import read_training_data
from nlu_data.entities import Definition, Definitions
from nlu_data.errors import DataError
from nlu_data.readers.options import ReadOptions
from nlu_data.turns import Conversation
from nlu_server.errors import ModelError
from nlu_server.model.digests import file_digest
from nlu_server.model.manifest import MANIFEST_FILE, Manifest, TaughtFile
from nlu_server.model.taught import checksums
from nlu_trainer.folder.training_data import (
    TrainingData,
    TrainingExample,
    present_paths,
    read_examples,
    recorded_options,
    recorded_paths,
)
from nlu_trainer.progress import Reporter
from nlu_trainer.teaching.corrections import Corrections, keyed_turns
from nlu_trainer.teaching.values import merged


class Lesson(NamedTuple):
    """A taught file, and what it holds."""

    record: TaughtFile
    conversations: Sequence[Conversation]
    definitions: Definitions


def read_lesson(path: Path, folder: Path, options: ReadOptions, known: Definitions, is_toml: bool) -> Lesson:
    """Read a file to teach to the model in `folder`, which has the `known` entities."""
    if not (paths := recorded_paths(path, folder.resolve())):
        raise DataError("teach cannot read a pipe, since training has to read the rows again: save them in a file")
    if folder.resolve() in path.resolve().parents:
        raise DataError(f"{path} is in {folder}, which training replaces: move it out first")
    before = _bytes_digest(path)
    conversations, definitions = _read(path, options, known, is_toml)
    if _bytes_digest(path) != before:
        raise DataError(f"{path} changed while it was being read: teach it again")
    rows = _rows_digest(conversations)
    texts = [" ".join(key) for turns in conversations for key, turn in keyed_turns(turns) if turn.intent]
    record = TaughtFile(
        lesson=0,
        number=0,
        day=date.today().isoformat(),
        paths=tuple(paths),
        sha256=before or rows,
        rows_sha256="" if before and (definitions or not conversations) else rows,
        checksums="".join(f"{each:04x}" for each in checksums(texts)),
        defines_entities=is_toml,
        read_options=recorded_options(replace(options, speaker_roles=())),
        maps_speakers=bool(options.speaker_roles) and not is_toml,
    )
    return Lesson(record, conversations, definitions)


def latest(records: Sequence[TaughtFile]) -> list[TaughtFile]:
    """The last version of each file, in the order of teaching."""
    last = {record.number: record for record in records}
    return [record for record in records if last[record.number] is record]


def earlier_version(new: TaughtFile, records: Sequence[TaughtFile], folder: Path) -> TaughtFile | None:
    """The same file as it was last taught. It may have moved since, or have changed."""
    known = latest(records)
    here = [each for each in known if _is_at(each, Path(new.paths[-1]), folder)]
    alike = [each for each in (*here, *known) if (each.rows_sha256 or each.sha256) == (new.rows_sha256 or new.sha256)]
    return next(iter(alike or here[-1:]), None)


def count_lost_rows(old: TaughtFile, new: TaughtFile) -> int:
    """How many of the old version's turns the new one lacks. Another intent for a turn does not lose it."""
    before, after = ({each.checksums[at : at + 4] for at in range(0, len(each.checksums), 4)} for each in (old, new))
    return len(before - after)


def taught_examples(folder: Path, manifest: Manifest) -> list[TrainingExample]:
    """Those of the taught files that can still be found, for the report."""
    examples: list[TrainingExample] = []
    for record in latest(manifest.taught_files):
        places = present_paths(record.paths, folder)
        path = next((each for each in places if each.is_dir() or _bytes_digest(each) == record.sha256), None)
        if path and not record.defines_entities:
            examples += read_examples(path, ReadOptions(**record.read_options))
    return examples


def with_taught(
    conversations: Sequence[Conversation],
    definitions: Definitions,
    data: TrainingData,
    folder: Path,
    reporter: Reporter,
) -> tuple[list[Conversation], Definitions, "Lessons"]:
    """Add what the model in `folder` was taught to the training data. Raises `DataError` if a file is missing."""
    records = _records(folder, reporter)
    for path in data.forget:
        if not any(_is_at(record, path, folder) for record in records):
            raise DataError(f"the model in {folder} was not taught {path}, so there is nothing to forget")
    # The file of --entities now says what the entities are, whatever it said when it was taught.
    passed_over = [*data.forget, *filter(None, [data.entities])]
    wanted = [each for each in records if not any(_is_at(each, path, folder) for path in passed_over)]
    lessons = Lessons(frozenset(map(_identity, records)), [])
    if not wanted:
        return list(conversations), definitions, lessons
    reporter.say(f"Reading what the model in {folder} was taught.")
    spans = (span for turns in conversations for turn in turns for span in turn.entities or ())
    known = dict(definitions) | {span.entity: Definition() for span in spans if span.entity not in definitions}
    found = _read_again(wanted, known, data, folder)
    added: list[Conversation] = []
    named = {_rows_digest(own) for _, own in data.sources}
    for lesson in found:
        known = merged(known, lesson.definitions, lesson.conversations)
        added += [] if _rows_digest(lesson.conversations) in named else lesson.conversations
    corrections = Corrections(turns for lesson in found for turns in lesson.conversations)
    corrected = [*map(corrections.applied, (*conversations, *added))]
    pairs = (pair for both in zip(conversations, corrected, strict=False) for pair in zip(*both, strict=True))
    if count := sum(old.intent != new.intent for old, new in pairs):
        reporter.say(f"Training rows whose intent a taught row replaces: {count:,}.")
    defined = {name: each for name, each in known.items() if name in definitions or each != Definition()}
    current = [each._replace(conversations=[*map(corrections.applied, each.conversations)]) for each in found]
    return corrected, defined, lessons._replace(read=current)


class Lessons(NamedTuple):
    """What a training knew of the taught files when it began."""

    seen: frozenset[tuple[int, str, int]] = frozenset()
    read: Sequence[Lesson] = ()

    def now(self, known: Definitions, data: TrainingData, folder: Path) -> list[Lesson]:
        """Those that were read and have not been taken back, and any that have been taught since."""
        records = _records(folder, Reporter(quiet=True))
        late, standing = [each for each in records if _identity(each) not in self.seen], {*map(_identity, records)}
        kept = [each for each in self.read if _identity(each.record) in standing]
        return [*kept, *_read_again(late, known, data, folder)]


def _read_again(records: Sequence[TaughtFile], known: Definitions, data: TrainingData, folder: Path) -> list[Lesson]:
    lessons, problems = [], []
    for record in records:
        if record.maps_speakers and not data.options.speaker_roles:
            problems.append(f"{record.paths[-1]} was taught with --map-speaker: give train that option too.")
        elif lesson := _find(record, known, data, folder):
            lessons.append(lesson)
        else:
            problems.append(_missing(record, folder))
    if problems:
        raise DataError(f"training would lose what the model in {folder} was taught.\n" + "\n".join(problems))
    return lessons


def _find(record: TaughtFile, known: Definitions, data: TrainingData, folder: Path) -> Lesson | None:
    """Look where the file was, and then among the training data. The lesson's record says where it is now."""
    options = replace(ReadOptions(**record.read_options), speaker_roles=data.options.speaker_roles)
    named = [
        path
        for path, own in data.sources
        if recorded_paths(path, folder.resolve())
        and (_bytes_digest(path) == record.sha256 or _rows_digest(own) == record.rows_sha256)
    ]
    for path in (*present_paths(record.paths, folder), *named):
        with suppress(DataError):
            conversations, definitions = _read(path, options, known, record.defines_entities)
            if _bytes_digest(path) == record.sha256 or _rows_digest(conversations) == record.rows_sha256:
                paths = tuple(recorded_paths(path, folder.resolve()))
                return Lesson(record.model_copy(update={"paths": paths}), conversations, definitions)
    return None


def _missing(record: TaughtFile, folder: Path) -> str:
    if places := present_paths(record.paths, folder):
        path, state, remedy = str(places[0]), "has changed", "Teach it again"
    else:
        path, state, remedy = record.paths[-1], "is gone", "Teach it again from where it is now"
    return f"{path}, taught on {record.day}, {state}. {remedy}, or go on without it with --forget {path}"


def _records(folder: Path, reporter: Reporter) -> Sequence[TaughtFile]:
    try:
        return latest(Manifest.as_written(folder)[0].taught_files) if (folder / MANIFEST_FILE).exists() else ()
    except ModelError as error:
        reporter.warn(f"if the old model was taught anything, it is not kept: {error}.")
        return ()


def _identity(record: TaughtFile) -> tuple[int, str, int]:
    return record.number, record.sha256, record.lesson


def _is_at(record: TaughtFile, path: Path, folder: Path) -> bool:
    own = {os.path.realpath(folder / each) for each in record.paths}
    return str(path) == record.paths[0] or os.path.realpath(path) in own


def _read(
    path: Path, options: ReadOptions, known: Definitions, is_toml: bool
) -> tuple[list[Conversation], Definitions]:
    sources, definitions = read_training_data(
        [] if is_toml else [path], options, path if is_toml else None, known=known
    )
    return [turns for _, conversations in sources for turns in conversations], definitions


def _bytes_digest(path: Path) -> str | None:
    with suppress(OSError):
        return file_digest(path)
    return None


def _rows_digest(conversations: Sequence[Conversation]) -> str:
    rows = [
        [(turn.text, turn.intent, [span._replace(place="") for span in turn.entities or ()]) for turn in turns]
        for turns in conversations
    ]
    return hashlib.sha256(json.dumps(rows, default=str).encode()).hexdigest()
