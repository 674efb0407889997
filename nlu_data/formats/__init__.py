"""File formats, by extension. A new one is a function in a file of its own, and an entry in `READERS` or `WRITERS`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from nlu_data.formats.delimited import read_delimited
from nlu_data.formats.header import MAX_TITLE_LINES, could_be_header
from nlu_data.formats.jsonl import read_jsonl, write_jsonl
from nlu_data.formats.lines import Line, read_lines
from nlu_data.formats.records import Record, WriteRow
from nlu_data.formats.spreadsheet import write_table

READERS: dict[str, Callable[[Path], Iterator[Record]]] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], lambda path: read_jsonl(path, read_lines(path))),
    **dict.fromkeys([".csv", ".tsv"], lambda path: read_delimited(path, read_lines(path))),
}

# A writer takes the open file and the names of the fields that a table has as its last columns.
WRITERS: dict[str, Callable[[BinaryIO, Sequence[str]], AbstractContextManager[WriteRow]]] = {
    **dict.fromkeys([".jsonl", ".ndjson"], write_jsonl),
    ".csv": partial(write_table, delimiter=","),
    ".tsv": partial(write_table, delimiter="\t"),
}


def read_records(path: Path) -> Iterator[Record]:
    """Read a file, or standard input for `-`, in the format that its extension names or else its first lines show."""
    return READERS.get(path.suffix.lower(), _read_by_content)(path)


def _read_by_content(path: Path) -> Iterator[Record]:
    lines = read_lines(path)
    start: list[Line] = []
    reader = read_delimited
    for line in islice((line for line in lines if line.text.strip()), MAX_TITLE_LINES):
        start.append(line)
        if line.text.lstrip(" \t[").startswith("{"):
            reader = read_jsonl
            break
        if could_be_header(line):
            break
    yield from reader(path, chain(start, lines))
