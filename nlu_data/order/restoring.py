"""Putting rows that were sorted back in the order of their file."""

import pickle
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import TypeVar

from nlu_data.formats.records import Row
from nlu_data.scratch import Scratch

Answer = TypeVar("Answer")

_PAGE_ROWS = 256
_PAGE_BYTES = 1 << 20


def in_file_order(chunks: Iterable[Sequence[tuple[Row, Answer]]]) -> Generator[list[tuple[Row, Answer]], None, None]:
    """All the rows wait on disk, since the last to come may be the file's first."""
    with closing(Scratch("rows (position INTEGER PRIMARY KEY, pair BLOB)")) as disk:
        for chunk in chunks:
            disk.run_each("INSERT INTO rows VALUES (?, ?)", ((pair[0].position, pickle.dumps(pair)) for pair in chunk))
        page, size = [], 0
        for (pair,) in disk.stream("SELECT pair FROM rows ORDER BY position"):
            page.append(pickle.loads(pair))
            size += len(pair)
            if len(page) == _PAGE_ROWS or size >= _PAGE_BYTES:
                yield page
                page, size = [], 0
        yield page
