"""A file, a folder or standard input: its bytes, its lines, and what has been learnt while reading it."""

import gzip
import io
import json
import logging
import os
import re
import stat
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from nlu_data.errors import DataError
from nlu_data.excerpts import name_some
from nlu_data.readers.columns import Columns
from nlu_data.readers.options import ReadOptions

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

FREE_BYTES = 4_000_000
MAX_RATIO = 200
# Gzip is read as a stream, so it can be allowed what a file of one row, repeated, packs to.
MAX_GZIP_RATIO = 600

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 10_000_000
# For what must be parsed as a whole: a YAML file, or one JSON value.
MAX_DOCUMENT_CHARACTERS = 50_000_000

# Bytes that the encoding lacks arrive as surrogates, so that they spoil their own row and no other.
_UNDECODED = re.compile("[\udc80-\udcff]")
_SAVE_AS = 'save the file in UTF-8 (in Excel, "CSV UTF-8"), or name its encoding, as in --encoding cp1252'
_BUFFER_BYTES = 1 << 16
_ROW_A_LINE = (".csv", ".tsv", ".jsonl", ".ndjson", ".txt", ".in")

# Every row of these has the same columns.
TABLE_FORMATS = ("csv", "tsv", "xlsx")
# These have no columns for a user to name.
FIXED_FORMATS = ("text", "rasa", "dialogflow", "seq-in", "dailydialog")

_log = logging.getLogger(__name__)


def check_expansion(name: str, packed: int, unpacked: int, ratio: int = MAX_RATIO) -> None:
    if unpacked > max(FREE_BYTES, ratio * packed):
        raise DataError(
            f"{name} expands past the limit of {ratio} times its size, to {unpacked:,} bytes or more: "
            "if it is sound, unpack it or save it as CSV"
        )


def open_zip(name: str, stream: IO[bytes]) -> zipfile.ZipFile:
    """`zipfile` never reads past the size that an entry declares, so the declared sizes can be trusted."""
    size = stream.seek(0, io.SEEK_END)
    archive = zipfile.ZipFile(stream)
    check_expansion(name, size, sum(entry.file_size for entry in archive.infolist()))
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise DataError(f"{name} has a password: unpack it first")
    return archive


class Gunzipped(io.RawIOBase):
    """The content of a gzip stream, refused as soon as it outgrows the limit."""

    def __init__(self, name: str, stream: io.BufferedReader) -> None:
        self._name = name
        self._packed = _Counted(stream)
        self._content = gzip.GzipFile(fileobj=self._packed, mode="rb")
        self._unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        size = self._content.readinto1(buffer)
        self._unpacked += size
        check_expansion(self._name, self._packed.count, self._unpacked, MAX_GZIP_RATIO)
        return size


class _Counted(io.RawIOBase):
    """A pipe cannot tell its position."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.count = 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.count += len(data)
        return data


class Line(NamedTuple):
    number: int
    text: str


def source_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def place(path: Path, line: int) -> str:
    return f"{source_name(path)}, line {line}"


def may_pause(path: Path) -> bool:
    """Whether it is a pipe or the like, which may keep its reader waiting."""
    return not (file_status(path) or (path != STANDARD_INPUT and path.is_dir()))


def is_read_once(path: Path) -> bool:
    return path == STANDARD_INPUT or may_pause(path)


def file_status(path: Path) -> os.stat_result | None:
    """The status of the ordinary file behind a path or standard input. A pipe or a terminal has none."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STANDARD_INPUT else path.stat()
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def text_problem(text: str) -> str | None:
    if not text.isascii() and _UNDECODED.search(text):
        return f"not UTF-8 text: {_SAVE_AS}"
    return f"there is a NUL character: remove it, or {_SAVE_AS}" if "\x00" in text else None


def count_lines(path: Path) -> int | None:
    """About how many rows a named file has, for a progress bar. What can be read only once is left unread."""
    if path.suffix.lower() not in _ROW_A_LINE or not file_status(path):
        return None
    with suppress(OSError), path.open("rb") as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b"")) or None
    return None


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file, through gzip if it is packed so. A failure to read or unpack it becomes a `DataError`."""
    name = source_name(path)
    try:
        # Python aborts at exit if a thread is still waiting in stdin's buffer, so read from beneath the buffer.
        raw: Any = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if path == STANDARD_INPUT else io.FileIO(path)
        with io.BufferedReader(raw, _BUFFER_BYTES) as stream:
            packed = stream.peek().startswith(b"\x1f\x8b")
            yield io.BufferedReader(Gunzipped(name, stream), _BUFFER_BYTES) if packed else stream
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"cannot read {name}: {cause}") from error


def read_pieces(path: Path, stream: io.BufferedReader, encoding: str | None) -> Iterator[Line]:
    """Yield each line as soon as it has arrived, with any kind of line end as a newline, and a long one in pieces."""
    text = io.TextIOWrapper(stream, encoding or json.detect_encoding(stream.peek()[:4]), "surrogateescape")
    number = 1
    try:
        while piece := text.readline(MAX_LINE_CHARACTERS + 1):
            # On any line, since files that were joined end to end each bring their byte-order mark.
            yield Line(number, piece.removeprefix("\ufeff"))
            number += piece[-1] == "\n"
    except UnicodeError as error:
        raise DataError(f"{place(path, number)} or later: not {text.encoding} text: {_SAVE_AS}") from error


def whole_lines(path: Path, pieces: Iterable[Line]) -> Iterator[Line]:
    for piece in pieces:
        if len(piece.text) >= MAX_LINE_CHARACTERS and not piece.text.endswith("\n"):
            raise DataError(
                f"{place(path, piece.number)}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} "
                "characters: put each row on a line of its own"
            )
        yield piece


def read_lines(path: Path, encoding: str | None = None) -> Iterator[Line]:
    with open_bytes(path) as stream:
        yield from whole_lines(path, read_pieces(path, stream, encoding))


def whole_text(path: Path, lines: Iterable[Line]) -> str:
    text = io.StringIO()
    for line in lines:
        if problem := text_problem(line.text):
            raise DataError(f"{place(path, line.number)}: {problem}")
        text.write(line.text)
        if text.tell() > MAX_DOCUMENT_CHARACTERS:
            raise DataError(
                f"{place(path, line.number)}: the file is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} "
                "characters: split it"
            )
    return text.getvalue()


@dataclass
class Form:
    """How a file was saved, so that its rows can be written back alike."""

    # The first record's fields, or the header of a table that has no rows.
    names: list[str] = field(default_factory=list)
    # Of a CSV file.
    delimiter: str = ""
    # Of CSV or TSV: the encoding that its byte-order mark shows, and whether the user had to name one.
    marked: str = ""
    code_page: bool = False
    # Of Parquet: its Arrow schema, and the values of its dictionary columns, in their order.
    schema: Any = None
    categories: dict[str, Any] = field(default_factory=dict)


@dataclass
class Source:
    path: Path
    options: ReadOptions
    columns: Columns
    format: str = ""
    # Whatever is not read as a row, counted by kind, so that nothing is dropped silently.
    passed_over: Counter[str] = field(default_factory=Counter)
    form: Form = field(default_factory=Form)

    @classmethod
    def at(cls, path: Path, options: ReadOptions) -> "Source":
        return cls(path, options, Columns(options))

    @property
    def name(self) -> str:
        return source_name(self.path)

    def place(self, line: int) -> str:
        return place(self.path, line)

    def error(self, line: int, cause: str) -> DataError:
        return DataError(f"{self.place(line)}: {cause}")

    def warn_of_passed_over(self) -> None:
        if self.passed_over:
            _log.warning("%s: %s", self.name, self.describe_passed_over())

    def describe_passed_over(self) -> str:
        kinds = [kind if count == 1 else f"{kind} ({count:,})" for kind, count in self.passed_over.items()]
        return f"passed over: {name_some(kinds)}"
