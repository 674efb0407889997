"""Opens a command's output: a file in the format of its extension, or JSON Lines on standard output."""

import gzip
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from nlu_data.csv_formulas import escape_cell
from nlu_data.errors import UserError
from nlu_data.file_formats import FORMATS, Format
from nlu_data.readers.records import Fields
from nlu_data.readers.source import STANDARD_INPUT, FileProperties, Source, file_status
from nlu_data.writers.overwriting import replacing
from nlu_data.writers.table import Layout, WriteRow, output_delimiter

Writer = Callable[[BinaryIO, Layout], AbstractContextManager[WriteRow]]

WriteChunk = Callable[[Iterable[Fields]], None]

_DELIMITERS = {"csv": ",", "tsv": "\t"}


@contextmanager
def open_output(out: Path | None, layout: Layout, copied: Source | None = None) -> Iterator[WriteChunk]:
    """Yield a function that writes some rows and flushes them.

    `copied` is the input, if the rows are whole copies of its own. It decides whether `out` may be overwritten.
    """
    writer = writer_for(out) if out else WRITERS[".jsonl"]
    if writer is None:
        raise UserError(output_problem(STANDARD_INPUT, out))
    layout = layout._replace(folder=out.resolve().parent if out else None)
    try:
        with replacing(out, copied) if out else _standard_output() as stream, writer(stream, layout) as write_row:

            def write_chunk(rows: Iterable[Fields]) -> None:
                for fields in rows:
                    write_row(fields)
                stream.flush()

            yield write_chunk
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write {out or 'standard output'}: {error.strerror}") from error


def output_problem(source: Path, out: Path | None) -> str | None:
    """Say why rows read from `source` cannot go to `out`, where None is standard output."""
    if out and not writer_for(out):
        return f"cannot tell the format of {out}: end its name with one of {', '.join(WRITERS)}"
    if out and source != STANDARD_INPUT and source.resolve() in out.resolve().parents:
        return f"{out} is in the input folder, where it could replace a file or be read as one: write it elsewhere"
    read = file_status(source)
    with suppress(OSError):
        if read and os.path.samestat(read, out.stat() if out else os.fstat(sys.stdout.fileno())):
            return f"{out or 'standard output'} is the input itself: write to another file"
    return None


def writer_for(path: Path) -> Writer | None:
    return next((writer for extension, writer in WRITERS.items() if path.name.lower().endswith(extension)), None)


def output_format(out: Path | None) -> str:
    """Return the key in `FORMATS` of what is written to `out`, where None is standard output."""
    name = out.name.lower().removesuffix(".gz") if out else ""
    return next((key for key, format in FORMATS.items() if name.endswith(format.extensions)), "jsonl")


def text_as_written(out: Path | None, properties: FileProperties) -> Callable[[str], str]:
    """Return a function that gives a text as `out` will hold it, which in CSV and TSV is with formulas escaped."""
    usual = _DELIMITERS.get(output_format(out))
    return lambda text: escape_cell(text, output_delimiter(usual, properties)) if usual else text


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    stream = sys.stdout.buffer
    try:
        if isinstance(stream, io.RawIOBase):
            # PYTHONUNBUFFERED, which many images set, would cost a system call for each row.
            with open(stream.fileno(), "wb", closefd=False) as buffered:
                yield buffered
        else:
            yield stream
    except OSError:
        # Python flushes standard output again at exit, and would complain of the same failure.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        raise


def _write_plain(format: Format, stream: BinaryIO, layout: Layout) -> AbstractContextManager[WriteRow]:
    writer: Writer = format.load_writer()
    return writer(stream, layout)


@contextmanager
def _write_gzip(format: Format, stream: BinaryIO, layout: Layout) -> Iterator[WriteRow]:
    # The gzip header gets no name or time, so that the same rows give the same bytes.
    with (
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed,
        _write_plain(format, cast(BinaryIO, packed), layout) as write_row,
    ):
        yield write_row


_WRITABLE = {extension: format for format in FORMATS.values() if format.writer for extension in format.extensions}

# The writer for each extension that an output file may have.
WRITERS: dict[str, Writer] = {
    **{extension: partial(_write_plain, format) for extension, format in _WRITABLE.items()},
    **{f"{extension}.gz": partial(_write_gzip, each) for extension, each in _WRITABLE.items() if not each.signature},
}
