"""A file that appears only when it is whole."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO


@contextmanager
def whole_file(path: Path, check: Callable[[Path], None] = lambda _: None) -> Iterator[BinaryIO]:
    """`check` is shown the finished file before that takes its place, and may raise."""
    target = path.resolve()
    # It has no name while it is written, so that even a process that is killed leaves no part of it.
    with TemporaryFile(dir=target.parent) as stream:
        yield stream
        stream.seek(0)
        with private_folder(target.parent) as folder:
            aside = Path(folder, path.name)
            with aside.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
                copy.flush()
                os.fsync(copy.fileno())
            check(aside)
            _keep_access(target, aside)
            aside.replace(target)


def private_folder(parent: Path | None) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=".", suffix=".part", dir=parent)


def _keep_access(old: Path, new: Path) -> None:
    """Transcripts may be private, so a file that is replaced keeps its permissions, and the group that they name."""
    with suppress(FileNotFoundError):
        status = old.stat()
        mode = status.st_mode & 0o777
        if new.stat().st_gid != status.st_gid:
            try:
                os.chown(new, -1, status.st_gid)
            except PermissionError:
                mode &= ~0o070
        new.chmod(mode)
