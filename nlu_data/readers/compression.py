"""Opens plain, gzip and zip files, and refuses decompression bombs."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from nlu_data.errors import DataError
from nlu_data.readers.source import STANDARD_INPUT, source_name

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


_ALWAYS_ALLOWED_BYTES = 4_000_000
MAX_RATIO = 200
# Gzip is streamed, so its limit can be high enough for a file that repeats one row.
MAX_GZIP_RATIO = 600
_BUFFER_BYTES = 1 << 16


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file, through gzip if it is packed so. A failure to read or unpack it becomes a `DataError`."""
    name = source_name(path)
    try:
        # Python aborts at exit if a thread is still waiting in stdin's buffer, so read from beneath the buffer.
        raw: Any = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if path == STANDARD_INPUT else io.FileIO(path)
        with io.BufferedReader(raw, _BUFFER_BYTES) as stream:
            packed = stream.peek().startswith(b"\x1f\x8b")
            yield io.BufferedReader(_LimitedGzip(name, stream), _BUFFER_BYTES) if packed else stream
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"cannot read {name}: {cause}") from error


def open_zip(name: str, stream: IO[bytes]) -> zipfile.ZipFile:
    """Open an archive and check its declared sizes, which can be trusted because `zipfile` never reads past them."""
    size = stream.seek(0, io.SEEK_END)
    archive = zipfile.ZipFile(stream)
    check_expansion(name, size, sum(entry.file_size for entry in archive.infolist()))
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise DataError(f"{name} has a password: unpack it first")
    return archive


def check_expansion(name: str, packed: int, unpacked: int, ratio: int = MAX_RATIO) -> None:
    """Raise `DataError` if the unpacked size is out of all proportion to the packed size."""
    if unpacked > max(_ALWAYS_ALLOWED_BYTES, ratio * packed):
        raise DataError(
            f"{name} expands past the limit of {ratio} times its size, to {unpacked:,} bytes or more: "
            "if it is sound, unpack it or save it as CSV"
        )


class _LimitedGzip(io.RawIOBase):
    """The content of a gzip stream, refused as soon as it outgrows the limit."""

    def __init__(self, name: str, stream: io.BufferedReader) -> None:
        self._name = name
        self._packed = _CountingStream(stream)
        self._content = gzip.GzipFile(fileobj=self._packed, mode="rb")
        self._unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        size = self._content.readinto1(buffer)
        self._unpacked += size
        check_expansion(self._name, self._packed.count, self._unpacked, MAX_GZIP_RATIO)
        return size


class _CountingStream(io.RawIOBase):
    """Counts the bytes read, since a pipe cannot tell its position."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.count = 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.count += len(data)
        return data
