"""Reads a Rasa project folder: finds the files that hold training examples, and the rest of the bot."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from nlu_data.errors import DataError
from nlu_data.readers.columns import list_names
from nlu_data.readers.compression import open_bytes
from nlu_data.readers.folders import walk
from nlu_data.readers.formats.rasa import RASA_JSON
from nlu_data.readers.formats.rasa_markdown import SECTION
from nlu_data.readers.formats.rasa_yaml import BOT_SECTIONS
from nlu_data.readers.lines import read_pieces
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source

_YAML = re.compile(r"""\s*["']?nlu["']?\s*:""")
_EXAMPLE_FINDERS = {
    ".yml": _YAML.match,
    ".yaml": _YAML.match,
    ".json": re.compile(f'"{RASA_JSON}"').search,
    ".md": SECTION.match,
}
_BOT_SECTION = re.compile(f"({'|'.join(BOT_SECTIONS)}):")
# These hold test data, Rasa's own output, and third-party packages.
_NOT_TRAINING = ("tests", "train_test_split", "models", "results", "node_modules", "site-packages", "__MACOSX")


def read_project(source: Source, read_file: Callable[[Source], Iterator[Record]]) -> Iterator[Record]:
    found = False
    for path in _files(source):
        name = str(path.relative_to(source.path))
        records = read_file(replace(source, path=path))
        sections = _sections(source, path)
        if sections is None:
            found = True
            yield from (each._replace(part=f"in {name}, {each.part}".removesuffix(", ")) for each in records)
        elif not sections:
            source.skip(f"{path.suffix[:40]} file with no Rasa examples".lstrip())
        elif source.with_bot and _is_part_of_bot(source, path):
            try:
                yield from records
            except DataError as error:
                # The examples are of use without it.
                source.notes.append(f"{error}. That file is not used")
        else:
            source.skip(f"file of {' and '.join(sections)}")
    if not found:
        names = list_names(sorted(path.name for path in source.path.iterdir())) or "nothing"
        raise DataError(
            f"{source.name} is not a Rasa project, an export of Dialogflow or Lex V2, a folder of Parquet, or a corpus "
            f"with seq.in or DailyDialog's files (found {names}): name the files to read"
        )


def has_examples(source: Source) -> bool:
    return any(_sections(source, path) is None for path in _files(source.again()))


def _is_part_of_bot(source: Source, path: Path) -> bool:
    """A project may keep spare configurations, and test stories among its data."""
    is_spare = path.stem.startswith("config") and path != source.path / "config.yml"
    return path.suffix.lower() in (".yml", ".yaml") and not path.name.startswith("test_") and not is_spare


def _files(source: Source) -> Iterator[Path]:
    """Yield the project's files. Where `data` exists, no subfolder is read but that and `domain`."""
    for folder, folders, names in walk(source.path):
        only_data = Path(folder) == source.path and "data" in folders
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = [
            name for name in visible if (name in ("data", "domain") if only_data else name not in _NOT_TRAINING)
        ]
        for name in visible:
            path = Path(folder, name)
            if name not in folders or path.is_symlink():
                source.skip(f"{path.relative_to(source.path)}/")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _sections(source: Source, path: Path) -> list[str] | None:
    """The parts of a bot in a file, or None if it has examples.

    The file is searched before it is parsed, so that a template or a broken file without examples causes no error.
    """
    find = _EXAMPLE_FINDERS.get(path.suffix.lower())
    sections: dict[str, None] = {}
    # A README may show what training data looks like.
    if find and not path.name.lower().startswith("readme"):
        with open_bytes(path) as stream:
            for piece in read_pieces(path, stream, source.options.encoding):
                if find(piece.text):
                    return None
                if found := _BOT_SECTION.match(piece.text):
                    sections[found[1]] = None
    return list(sections)
