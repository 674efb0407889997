"""Where a report may be written."""

import os
from collections.abc import Sequence
from pathlib import Path

from nlu_data.readers.source import file_status

_SUFFIXES = (".html", ".htm")


def destination_problem(path: Path, inputs: Sequence[Path]) -> str | None:
    """Say why a report cannot go to `path`, before time is spent on it."""
    # A link is followed. No file that is read from a model or a project's folder has such a name.
    target = Path(os.path.realpath(path))
    if target.suffix.lower() not in _SUFFIXES:
        return f"{target if path.is_symlink() else path} is not a web page's name: end it with .html"
    existing = file_status(target)
    if existing and any(read and os.path.samestat(read, existing) for read in map(file_status, inputs)):
        return f"{path} is an input: write the report to another file"
    if not os.access(target.parent, os.W_OK | os.X_OK) or not target.parent.is_dir():
        return f"cannot write {path}: {target.parent} is not a folder that you can write to"
    return None
