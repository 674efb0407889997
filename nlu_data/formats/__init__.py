"""Reading records from any format. Each reader is a file of its own, imported late if it needs a library."""

import io
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from nlu_data.errors import DataError
from nlu_data.formats.corpora import read_dailydialog, read_seq_in, text_file_in, text_file_of
from nlu_data.formats.delimited import read_delimited
from nlu_data.formats.detection import binary_format, text_format
from nlu_data.formats.dialogflow import is_agent, read_agent
from nlu_data.formats.json_document import read_json
from nlu_data.formats.jsonl import read_jsonl
from nlu_data.formats.lines import Line, open_bytes, read_pieces, whole_lines
from nlu_data.formats.nested import flatten
from nlu_data.formats.packing import open_zip
from nlu_data.formats.plain import read_plain
from nlu_data.formats.rasa_project import read_project
from nlu_data.formats.records import Record
from nlu_data.formats.source import TABLE_FORMATS, Source

_MARKED = ("utf-8", "utf-16-le", "utf-16-be")
_LINE_READERS: dict[str, Callable[[Source, Iterable[Line]], Iterator[Record]]] = {
    "jsonl": lambda source, lines: flatten(source, read_jsonl(lines)),
    "csv": read_delimited,
    "tsv": read_delimited,
    "text": read_plain,
    "seq-in": read_seq_in,
    "dailydialog": read_dailydialog,
}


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
            from nlu_data.formats.rasa_yaml import read_rasa_yaml

            yield from read_rasa_yaml(source, whole_lines(source.path, pieces))
        else:
            yield from _LINE_READERS[source.format](source, whole_lines(source.path, pieces))


def _read_binary(source: Source, format: str, stream: IO[bytes]) -> Iterator[Record]:
    if format == "parquet":
        from nlu_data.formats.parquet import read_parquet

        source.format = format
        return flatten(source, read_parquet(source, stream))
    archive = open_zip(source.name, stream)
    if "[Content_Types].xml" in archive.namelist():
        from nlu_data.formats.xlsx import read_xlsx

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
