"""Telling a file that a command wrote, and nobody has changed since, by a digest in its extended attributes."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

_ATTRIBUTE = "user.dialog-nlu"


class Provenance(NamedTuple):
    """Neither is known of a copy, or where the file system has no such attributes."""

    unchanged: bool = False
    edited: bool = False
    # The digest of the name of the input whose rows it holds.
    origin: bytes = b""


def origin_of(source: Path | None) -> bytes:
    """A digest, since the attribute travels with the file and the name may be private."""
    return hashlib.sha256(os.fsencode(source.resolve()) if source else b"").digest()[:16]


def record_provenance(stream: BinaryIO, source: Path | None) -> None:
    if sys.platform == "linux":
        digest = _digest(stream)
        with suppress(OSError):
            os.setxattr(stream.fileno(), _ATTRIBUTE, digest + origin_of(source))


def provenance(path: Path) -> Provenance:
    if sys.platform == "linux":
        with suppress(OSError):
            recorded = os.getxattr(path, _ATTRIBUTE)
            with path.open("rb") as stream:
                digest = _digest(stream)
            unchanged = recorded.startswith(digest)
            return Provenance(unchanged, not unchanged, recorded[len(digest) :])
    return Provenance()


def _digest(stream: BinaryIO) -> bytes:
    digest = hashlib.sha256()
    stream.seek(0)
    while block := stream.read(1 << 20):
        digest.update(block)
    return digest.digest()
