"""Walks a folder, and shows one on disk and a zip archive in the same way, for exports of many JSON files."""

import json
import os
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from nlu_data.errors import DataError
from nlu_data.readers.json_values import UNUSABLE, check_value, syntax_problem
from nlu_data.readers.lines import MAX_DOCUMENT_CHARACTERS

_Parts = tuple[str, ...]


def walk(root: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, but a folder that cannot be read raises `DataError`."""

    def fail(error: OSError) -> None:
        raise DataError(f"cannot read {error.filename}: {error.strerror}") from error

    return os.walk(root, onerror=fail)


@dataclass(frozen=True)
class Folder:
    """A folder within an export. One that does not exist is empty."""

    export: str
    # Gives the names in a folder, and whether each is a folder itself.
    _list: Callable[[_Parts], Mapping[str, bool]]
    _open: Callable[[_Parts], IO[bytes]]
    parts: _Parts = ()

    @classmethod
    def on_disk(cls, root: Path) -> "Folder":
        def names(parts: _Parts) -> dict[str, bool]:
            path = root.joinpath(*parts)
            try:
                return {child.name: child.is_dir() for child in path.iterdir()} if path.is_dir() else {}
            except OSError as error:
                raise DataError(f"cannot read {path}: {error.strerror}") from error

        return cls(str(root), names, lambda parts: root.joinpath(*parts).open("rb"))

    @classmethod
    def in_zip(cls, name: str, archive: zipfile.ZipFile) -> "Folder":
        # `zipfile.Path` searches the whole archive for each folder, and an export has a folder for each intent.
        tree: defaultdict[_Parts, dict[str, bool]] = defaultdict(dict)
        files = {}
        for entry in archive.namelist():
            # Windows PowerShell writes backslashes.
            parts = tuple(part for part in entry.replace("\\", "/").split("/", 20) if part not in ("", "."))
            if not entry.endswith(("/", "\\")):
                files[parts] = entry
                for depth, part in enumerate(parts):
                    tree[parts[:depth]].setdefault(part, depth < len(parts) - 1)
        return cls(name, tree.__getitem__, lambda parts: archive.open(files[parts]))

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else ""

    @cached_property
    def names(self) -> dict[str, bool]:
        """What it holds, in order and without hidden files, and whether each is a folder."""
        found = sorted(self._list(self.parts).items())
        return {name: is_folder for name, is_folder in found if not name.startswith((".", "__MACOSX"))}

    @property
    def folders(self) -> list["Folder"]:
        return [self / name for name, is_folder in self.names.items() if is_folder]

    @property
    def json_files(self) -> list[str]:
        return [name for name, is_folder in self.names.items() if not is_folder and name.endswith(".json")]

    def __truediv__(self, name: str) -> "Folder":
        return replace(self, parts=(*self.parts, name))

    def path(self, file: str) -> str:
        return "/".join((*self.parts, file))

    def place(self, file: str) -> str:
        return f"{self.export}, {self.path(file)}"

    def load(self, file: str, kind: type = dict) -> Any:
        """Decode a JSON file that holds an object, or else a list. Raises `DataError`."""
        where = self.place(file)
        if self.names.get(file, True):
            raise DataError(f"{where}: the file is missing: export it again")
        try:
            with self._open((*self.parts, file)) as stream:
                content = stream.read(MAX_DOCUMENT_CHARACTERS + 1)
        except OSError as error:
            raise DataError(f"cannot read {where}: {error.strerror or error}") from error
        if len(content) > MAX_DOCUMENT_CHARACTERS:
            raise DataError(f"{where}: the file is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} bytes")
        try:
            value = json.loads(content, strict=False)
            check_value(value)
        except json.JSONDecodeError as error:
            raise DataError(f"{where}, line {error.lineno}: {syntax_problem(error, error.colno)}") from error
        except UnicodeError as error:
            raise DataError(f"{where}: not UTF-8 text: export it again") from error
        except (RecursionError, ValueError, DataError) as error:
            raise DataError(f"{where}: {UNUSABLE}") from error
        if not isinstance(value, kind):
            raise DataError(f"{where}: this is not a JSON {'list' if kind is list else 'object'}: export it again")
        return value
