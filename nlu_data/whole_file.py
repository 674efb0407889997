"""A file that appears only when it is whole, and leaves no part of itself behind however the process ends."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

# Its input ends when this process does.
_SWEEPER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    path = path.resolve()
    with ExitStack() as stack:
        nameless = _nameless_file(path.parent)
        if nameless is None:
            aside = stack.enter_context(private_folder(path.parent)) / path.name
        else:
            aside = _hidden_name(path.parent)
            stack.callback(aside.unlink, missing_ok=True)
        with aside.open("x+b") if nameless is None else os.fdopen(nameless, "w+b") as stream:
            yield stream
            stream.flush()
            _keep_access(path, aside if nameless is None else nameless)
            os.fsync(stream.fileno())
            if nameless is not None:
                _link(nameless, aside)
        aside.replace(path)


@contextmanager
def private_folder(parent: Path | None) -> Iterator[Path]:
    """For temporary files that must have names. If this process is killed, another removes them."""
    with TemporaryDirectory(prefix=".", suffix=".part", dir=parent) as folder:
        command = [sys.executable, "-I", "-S", "-c", _SWEEPER, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield Path(folder)


def _nameless_file(folder: Path) -> int | None:
    """Linux has these on most local file systems."""
    if sys.platform == "linux":
        with suppress(OSError):
            # A sandbox may forbid the link, which is better learnt before the work than after it.
            with os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "rb") as trial:
                _link(trial.fileno(), name := _hidden_name(folder))
                name.unlink()
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None


def _hidden_name(folder: Path) -> Path:
    return folder / f".{secrets.token_hex(8)}.part"


def _link(nameless: int, path: Path) -> None:
    # Python follows the symbolic link only when it is given a descriptor, which an absolute path then ignores.
    os.link(f"/proc/self/fd/{nameless}", path, src_dir_fd=nameless)


def _keep_access(old: Path, new: Path | int) -> None:
    """Transcripts may be private, so a file that is replaced keeps its permissions, and the group that they name."""
    with suppress(FileNotFoundError):
        status = old.stat()
        mode = status.st_mode & 0o777
        if os.stat(new).st_gid != status.st_gid:  # noqa: PTH116
            try:
                os.chown(new, -1, status.st_gid)
            except PermissionError:
                mode &= ~0o070
        os.chmod(new, mode)  # noqa: PTH101
