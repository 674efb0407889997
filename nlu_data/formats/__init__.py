"""File formats. A new one is a function from a path to records, and an entry in `READERS`."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from nlu_data.formats.delimited import read_delimited
from nlu_data.formats.header import MAX_TITLE_LINES, header_delimiter
from nlu_data.formats.jsonl import read_jsonl
from nlu_data.formats.lines import Line, read_lines
from nlu_data.formats.records import Record

READERS: dict[str, Callable[[Path], Iterator[Record]]] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], lambda path: read_jsonl(path, read_lines(path))),
    **dict.fromkeys([".csv", ".tsv"], lambda path: read_delimited(path, read_lines(path))),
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
        if header_delimiter(line):
            break
    yield from reader(path, chain(start, lines))
