"""Output formats, by extension. A new one is a function in a file of its own, and an entry in `WRITERS`."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from nlu_data.formats.records import WriteRow
from nlu_data.writers.delimited import write_delimited
from nlu_data.writers.jsonl import write_json, write_jsonl
from nlu_data.writers.layout import Layout
from nlu_data.writers.xlsx import write_xlsx

Writer = Callable[[BinaryIO, Layout], AbstractContextManager[WriteRow]]


@contextmanager
def _write_gzip(writer: Writer, stream: BinaryIO, layout: Layout) -> Iterator[WriteRow]:
    # With no name or time in it, the same rows give the same bytes.
    with (
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed,
        writer(cast(BinaryIO, packed), layout) as write_row,
    ):
        yield write_row


def _write_parquet(stream: BinaryIO, layout: Layout) -> AbstractContextManager[WriteRow]:
    # Late, since pyarrow takes much time and memory to import.
    from nlu_data.writers.parquet import write_parquet

    return write_parquet(stream, layout)


_TEXT_WRITERS: dict[str, Writer] = {
    ".jsonl": write_jsonl,
    ".ndjson": write_jsonl,
    ".json": write_json,
    ".csv": partial(write_delimited, delimiter=","),
    ".tsv": partial(write_delimited, delimiter="\t"),
}

WRITERS: dict[str, Writer] = {
    **_TEXT_WRITERS,
    ".xlsx": write_xlsx,
    ".parquet": _write_parquet,
    **{f"{extension}.gz": partial(_write_gzip, writer) for extension, writer in _TEXT_WRITERS.items()},
}


def writer_for(path: Path) -> Writer | None:
    return next((writer for extension, writer in WRITERS.items() if path.name.lower().endswith(extension)), None)
