"""A file or standard input as numbered lines of text."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from nlu_data.errors import DataError

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 10_000_000
NOT_UTF8 = 'not UTF-8 text: save the file as JSON Lines, CSV or TSV in UTF-8 (in Excel, "CSV UTF-8")'

# Bytes that are not UTF-8 arrive as surrogates, so that they spoil their own row and no other.
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")


class Line(NamedTuple):
    number: int
    text: str


def source_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def place(path: Path, line: int) -> str:
    return f"{source_name(path)}, line {line}"


def is_text(text: str) -> bool:
    return not _NOT_TEXT.search(text)


def read_lines(path: Path) -> Iterator[Line]:
    """Yield each line as soon as it has arrived, with any kind of line end turned into a newline."""
    try:
        with _open(path) as stream:
            for number, text in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
                if len(text) > MAX_LINE_CHARACTERS:
                    raise DataError(
                        f"{place(path, number)}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} "
                        "characters: put each row on a line of its own"
                    )
                if number == 1 and not is_text(text[:2]):
                    raise DataError(f"{place(path, number)}: {NOT_UTF8}")
                # Files that were joined end to end each bring their byte-order mark.
                yield Line(number, text.removeprefix("\ufeff"))
    except OSError as error:
        raise DataError(f"cannot read {source_name(path)}: {error.strerror}") from error


def _open(path: Path) -> TextIO:
    # Python aborts at exit if a thread is still waiting in stdin's buffer, so read from beneath the buffer.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")
    return io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")
