"""A table's rows wait on disk until the end, since the last of them may bring a field that the header must name."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from nlu_data.formats.records import Fields, footprint
from nlu_data.writers.layout import Layout

_BATCH_BYTES = 1 << 20


class WaitingRows:
    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        self._file = file
        self._layout = layout
        self._names: Fields = {}
        self._batch: list[Fields] = []
        self._bytes = 0
        # The footprint of each batch in the file.
        self._sizes: list[int] = []

    def add(self, cells: Fields) -> None:
        if not cells.keys() <= self._names.keys():
            self._names.update(dict.fromkeys(cells))
        self._batch.append(cells)
        self._bytes += footprint(cells)
        if self._bytes >= _BATCH_BYTES:
            pickle.dump(self._batch, self._file)
            self._sizes.append(self._bytes)
            self._batch, self._bytes = [], 0

    @property
    def columns(self) -> list[str]:
        # A table of no rows still needs a header that can be read back.
        names = self._names or list(self._layout.empty_columns()) or ["text"]
        last = self._layout.last_columns
        return [*(name for name in names if name not in last), *last]

    def batches(self, size_bytes: int = 0) -> Iterator[list[dict[str, Any]]]:
        self._file.seek(0)
        batch: list[Fields] = []
        held = 0
        for size in self._sizes:
            batch += pickle.load(self._file)
            if (held := held + size) >= size_bytes:
                yield batch
                batch, held = [], 0
        if batch or self._batch:
            yield batch + self._batch

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for batch in self.batches() for row in batch)


@contextmanager
def waiting_rows(layout: Layout) -> Iterator[WaitingRows]:
    with TemporaryFile(dir=layout.folder) as file:
        yield WaitingRows(file, layout)
