"""A file or standard input as bytes, and as numbered lines of text."""

import io
import json
import os
import re
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from nlu_data.errors import DataError
from nlu_data.formats.packing import Gunzipped

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 10_000_000
# For what must be parsed as a whole: a YAML file, or one JSON value.
MAX_DOCUMENT_CHARACTERS = 50_000_000

# Bytes that the encoding lacks arrive as surrogates, so that they spoil their own row and no other.
_UNDECODED = re.compile("[\udc80-\udcff]")
_SAVE_AS = 'save the file in UTF-8 (in Excel, "CSV UTF-8"), or name its encoding, as in --encoding cp1252'
_BUFFER_BYTES = 1 << 16
_ROW_A_LINE = (".csv", ".tsv", ".jsonl", ".ndjson", ".txt", ".in")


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
