"""Writes a file atomically, so that a reader sees the old content or the new, and never a part."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO

# What a process may leave behind if it is killed just as it finishes a file.
PRIVATE_FOLDERS = ".*.part"


@contextmanager
def atomic_file(path: Path, check: Callable[[Path], None] = lambda _: None) -> Iterator[BinaryIO]:
    """Yield a stream whose content replaces `path` on success. `check` sees the finished file first, and may raise."""
    target = path.resolve()
    # The file has no name while it is written, so that even a killed process leaves nothing behind.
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
            keep_access(target, aside)
            aside.replace(target)


def private_folder(parent: Path | None) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=".", suffix=".part", dir=parent)


def keep_access(old: Path, new: Path) -> None:
    """Give the new file or folder the old one's permissions and group, since transcripts may be private."""
    with suppress(FileNotFoundError):
        status = old.stat()
        mode = status.st_mode & (0o2777 if old.is_dir() else 0o777)
        if new.stat().st_gid != status.st_gid:
            try:
                os.chown(new, -1, status.st_gid)
            except OSError:
                # Not only for lack of permission: in a container, the group may have no number.
                mode &= ~0o070
        new.chmod(mode)
