"""Where rows go: standard output as they come, or a file that appears only when it is whole."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nlu_data.errors import UserError
from nlu_data.formats.lines import STANDARD_INPUT, file_status
from nlu_data.formats.records import Fields
from nlu_data.formats.source import Source
from nlu_data.overwriting import replacing
from nlu_data.writers import WRITERS, writer_for
from nlu_data.writers.jsonl import write_jsonl
from nlu_data.writers.layout import Layout

WriteChunk = Callable[[Iterable[Fields]], None]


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


@contextmanager
def open_output(out: Path | None, layout: Layout, copied: Source | None = None) -> Iterator[WriteChunk]:
    """Give a function that writes some rows and flushes them. `copied` is the input whose whole rows those are."""
    writer = writer_for(out) if out else write_jsonl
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
