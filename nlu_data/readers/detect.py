"""Detects a file's format and picks its reader. A reader that needs a library is imported late."""

import io
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from tempfile import TemporaryFile
from typing import IO

from nlu_data.errors import DataError
from nlu_data.readers.formats.delimited import read_delimited
from nlu_data.readers.formats.dialogflow import is_agent, read_agent
from nlu_data.readers.formats.header import MAX_TITLE_LINES, header_fields
from nlu_data.readers.formats.json_files import read_json, read_jsonl
from nlu_data.readers.formats.nested import flatten
from nlu_data.readers.formats.rasa import read_project
from nlu_data.readers.formats.text import (
    END_OF_TURN,
    SEQ_IN,
    read_dailydialog,
    read_plain,
    read_seq_in,
    text_file_in,
    text_file_of,
)
from nlu_data.readers.records import Record
from nlu_data.readers.source import (
    MAX_LINE_CHARACTERS,
    TABLE_FORMATS,
    Line,
    Source,
    file_status,
    open_bytes,
    open_zip,
    read_pieces,
    text_problem,
    whole_lines,
)

_MARKED = ("utf-8", "utf-16-le", "utf-16-be")
_LINE_READERS: dict[str, Callable[[Source, Iterable[Line]], Iterator[Record]]] = {
    "jsonl": lambda source, lines: flatten(source, read_jsonl(lines)),
    "csv": read_delimited,
    "tsv": read_delimited,
    "text": read_plain,
    "seq-in": read_seq_in,
    "dailydialog": read_dailydialog,
}

_EXTENSIONS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".yml": "rasa",
    ".yaml": "rasa",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".zip": "dialogflow",
    ".parquet": "parquet",
}
_BINARY = ("xlsx", "dialogflow", "parquet")

_JSON = re.compile(r'\s*(\[?\s*\{|\[\s*\]?$|\[\s*")')
_JSON_DOCUMENT = re.compile(r"\s*(\{$|\[\s*(\{|\]?$))")
_YAML = re.compile(r"""nlu:\s*(#.*)?$|version:\s*["']?\d+\.\d+["']?\s*$""")
# In prose, a space follows a comma or a semicolon.
_BETWEEN_CELLS = re.compile(r"\t(?=.)|[,;|](?=\S)")


def read_records(source: Source) -> Iterator[Record]:
    """Read a file, a folder or standard input, and leave the name of its format in `source`."""
    if text_file := text_file_in(source.path) or text_file_of(source.path):
        source.path = text_file
    return _noting_names(source, _read_folder(source) if source.path.is_dir() else _read_file(source))


def _noting_names(source: Source, records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        if not record.problem:
            source.form.names = list(record.fields)
            yield record
            break
        yield record
    yield from records


def _read_folder(source: Source) -> Iterator[Record]:
    source.format = source.options.format or ("dialogflow" if is_agent(source.path) else "rasa")
    if source.format == "dialogflow":
        return read_agent(source, source.path)
    if source.format == "rasa":
        return read_project(source, _read_file)
    raise DataError(f"{source.name} is a folder, and holds no {source.format} corpus: name the files to read")


def _read_file(source: Source) -> Iterator[Record]:
    with open_bytes(source.path) as stream, ExitStack() as cleanup:
        if packed := binary_format(source, stream.peek()):
            yield from _read_binary(source, packed, _seekable(stream, cleanup))
            return
        arrived = stream.peek().count(b"\n")
        marked = next((name for name in _MARKED if stream.peek().startswith("\ufeff".encode(name))), "")
        source.format, pieces = text_format(source, read_pieces(source.path, stream, source.options.encoding), arrived)
        if source.format in TABLE_FORMATS:
            source.form.marked, source.form.code_page = marked, (source.options.encoding or "utf")[:3].lower() != "utf"
        if source.format == "json":
            yield from flatten(source, read_json(source, pieces))
        elif source.format == "rasa":
            from nlu_data.readers.formats.rasa_yaml import read_rasa_yaml

            yield from read_rasa_yaml(source, whole_lines(source.path, pieces))
        else:
            yield from _LINE_READERS[source.format](source, whole_lines(source.path, pieces))


def _read_binary(source: Source, format: str, stream: IO[bytes]) -> Iterator[Record]:
    if format == "parquet":
        from nlu_data.readers.formats.parquet import read_parquet

        source.format = format
        return flatten(source, read_parquet(source, stream))
    archive = open_zip(source.name, stream)
    if "[Content_Types].xml" in archive.namelist():
        from nlu_data.readers.formats.xlsx import read_xlsx

        source.format = "xlsx"
        return read_xlsx(source, stream)
    source.format = "dialogflow"
    return read_agent(source, archive)


def _seekable(stream: io.BufferedReader, cleanup: ExitStack) -> IO[bytes]:
    """Zip and Parquet keep their index at the end."""
    if stream.seekable():
        return stream
    copy = cleanup.enter_context(TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


def binary_format(source: Source, start: bytes) -> str | None:
    """Go by the first bytes, which no text has, so that a wrong name does no harm."""
    if start.startswith(b"PK\x03\x04"):
        return "zip"
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{source.name} is an .xls workbook or has a password: save it as .xlsx, without one")
    if (declared := _declared(source)) in _BINARY:
        raise DataError(f"{source.name} is not a valid {declared} file: save it again, or name its --format")
    return None


def text_format(source: Source, pieces: Iterator[Line], arrived: int) -> tuple[str, Iterator[Line]]:
    """Return the format, and the pieces from the first that is filled.

    Of a pipe, only the first line and the `arrived` lines are looked at, so that no answer waits for a later row.
    """
    first = next((piece for piece in pieces if piece.text.strip()), None)
    if first is None:
        return "text", pieces
    # What is no text at all is better refused once than row by row.
    if problem := text_problem(first.text[:2]):
        raise source.error(first.number, problem)
    start = [first]
    declared = _declared(source)
    if declared in ("json", "jsonl") or (declared in (None, "rasa") and _JSON.match(first.text)):
        found = "json" if _is_document(first.text, declared) else "jsonl"
    elif declared:
        found = declared
    else:
        last = first.number + 2 * MAX_TITLE_LINES
        last = last if file_status(source.path) else min(last, arrived)
        while start[-1].number < last and len(start[-1].text) < MAX_LINE_CHARACTERS and (piece := next(pieces, None)):
            start.append(piece)
        found = _by_shape(source, [line for line in start if line.text.strip()])
    return found, chain(start, pieces)


def _declared(source: Source) -> str | None:
    name = source.path.name.lower().removesuffix(".gz")
    by_name = "seq-in" if name == SEQ_IN else _EXTENSIONS.get(name[name.rfind(".") :])
    return source.options.format or by_name


def _is_document(first: str, declared: str | None) -> bool:
    """Tell one JSON text from JSON Lines, in which a spoiled first row must fail alone."""
    if _JSON_DOCUMENT.match(first.rstrip()):
        return True
    unfinished = len(first) >= MAX_LINE_CHARACTERS or first.rstrip().endswith(("[", "{", ",", ":"))
    return declared != "jsonl" and (unfinished or first.lstrip().startswith("["))


def _by_shape(source: Source, lines: list[Line]) -> str:
    if END_OF_TURN in lines[0].text:
        return "dailydialog"
    for above, line in zip([None, *lines], lines, strict=False):
        if line.text.lstrip().startswith('{"'):
            return "jsonl"
        if _YAML.match(line.text):
            return "rasa"
        if _is_header(source, line, set_apart=above is None or line.number > above.number + 1):
            return "tsv" if "\t" in line.text else "csv"
    # A table whose header is missing or unfamiliar goes to the reader that can say so.
    return "csv" if source.options.text_column or _share_a_delimiter(lines) else "text"


def _is_header(source: Source, line: Line, set_apart: bool) -> bool:
    """An utterance may well be "question", or "sorry, question", and the lines above it no title."""
    fields = header_fields(source.columns, line)
    if "text" not in fields:
        return False
    if len(fields) > 1 or _BETWEEN_CELLS.search(line.text):
        return True
    return set_apart and (line.number == 1 or "text" in line.text.casefold())


def _share_a_delimiter(lines: Iterable[Line]) -> bool:
    delimiters = [set(_BETWEEN_CELLS.findall(line.text)) for line in lines]
    return len(delimiters) > 1 and bool(set.intersection(*delimiters))
