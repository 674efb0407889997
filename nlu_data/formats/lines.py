"""A file or standard input as numbered lines of text."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from nlu_data.errors import DataError

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 10_000_000

# Bytes that are not UTF-8 arrive as surrogates, so that they spoil their own row and no other.
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_SAVE_AS = 'save the file as JSON Lines, CSV or TSV in UTF-8 (in Excel, "CSV UTF-8")'


class Line(NamedTuple):
    number: int
    text: str


def source_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def place(path: Path, line: int) -> str:
    return f"{source_name(path)}, line {line}"


def file_status(path: Path) -> os.stat_result | None:
    """The status of the ordinary file behind a path or standard input. A pipe or a terminal has none."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STANDARD_INPUT else path.stat()
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def text_problem(text: str) -> str | None:
    if _NOT_UTF8.search(text):
        return f"not UTF-8 text: {_SAVE_AS}"
    return f"there is a NUL character: remove it, or {_SAVE_AS}" if "\x00" in text else None


def count_lines(path: Path) -> int | None:
    """About how many rows a named file has, for a progress bar. What can be read only once is left unread."""
    if path == STANDARD_INPUT or not file_status(path):
        return None
    with suppress(OSError), path.open("rb") as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b"")) or None
    return None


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
                # A file in UTF-16 fails in its first two bytes, and is better refused once than row by row.
                if number == 1 and (problem := text_problem(text[:2])):
                    raise DataError(f"{place(path, number)}: {problem}")
                # On any line, since files that were joined end to end each bring their byte-order mark.
                yield Line(number, text.removeprefix("\ufeff"))
    except OSError as error:
        raise DataError(f"cannot read {source_name(path)}: {error.strerror}") from error


def _open(path: Path) -> TextIO:
    # Python aborts at exit if a thread is still waiting in stdin's buffer, so read from beneath the buffer.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")
    return io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")
