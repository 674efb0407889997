"""Checks a model's files against their digests, so that files of two models are never read as one."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from nlu_server.errors import ModelError

LIKELY_CAUSE = "a copy into the folder has not finished, or a file was changed. Copy the whole model again"

# Some file systems keep times this coarsely, so a second write so soon after the first may not show in them.
_COARSEST_NS = 2 * 10**9


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def checked(folder: Path, names: Iterable[str], digests: Mapping[str, str]) -> Iterator[None]:
    """Raise `ModelError` unless these files have their digests from the start of the block to its end.

    The block opens them by path, since handing a library their bytes would hold the weights in memory once more.
    """
    settled = time.time_ns() - _COARSEST_NS
    before = {name: _check(folder / name, digests) for name in names}
    try:
        yield
    finally:
        # After a failure too: a file that changed is the better explanation of it.
        for name, identity in before.items():
            path = folder / name
            if (_identity(path) if identity[0] < settled else _check(path, digests)) != identity:
                raise ModelError(f"{path} changed while it was being read: {LIKELY_CAUSE}")


def _check(path: Path, digests: Mapping[str, str]) -> tuple[int, ...]:
    identity = _identity(path)
    with reading(path):
        if file_digest(path) != digests.get(path.name):
            raise ModelError(f"{path} is not the file that the folder's model.json describes: {LIKELY_CAUSE}")
    return identity


def _identity(path: Path) -> tuple[int, ...]:
    with reading(path):
        status = path.stat()
    return status.st_ctime_ns, status.st_ino, status.st_size


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise ModelError(f"{path} is missing: {LIKELY_CAUSE}") from error
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
