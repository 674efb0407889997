"""Cuts a stream of rows into chunks, which bound the memory that labelling uses."""

import threading
from collections.abc import Generator, Iterable, Iterator

from nlu_data.errors import DataError
from nlu_data.readers.records import Row, estimated_bytes

MAX_ROWS = 4096
MAX_CHARACTERS = 4_000_000
# This counts all of the rows' fields, which may be far larger than their text.
MAX_BYTES = 16 << 20


def full_chunks(rows: Iterable[Row]) -> Generator[list[Row], None, None]:
    """Yield chunks whose bounds depend only on the rows. If reading fails, the rows read so far are yielded first."""
    chunk = _Chunk()
    failure = None
    try:
        for row in rows:
            chunk.add(row)
            if chunk.full:
                yield chunk.take()
    except DataError as error:
        failure = error
    if chunk.rows:
        yield chunk.take()
    if failure:
        raise failure


def streaming_chunks(rows: Iterable[Row]) -> Generator[list[Row], None, None]:
    """For a pipe: yield the rows that have arrived since the last chunk, so that no row waits for a later one."""
    buffer = _ChunkBuffer()
    # The thread is a daemon because nothing can interrupt a blocked read from a pipe.
    threading.Thread(target=buffer.fill, args=[iter(rows)], name="read-rows", daemon=True).start()
    try:
        while chunk := buffer.take():
            yield chunk
    finally:
        buffer.end()


class _Chunk:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._characters = self._bytes = 0

    @property
    def full(self) -> bool:
        return len(self.rows) >= MAX_ROWS or self._characters >= MAX_CHARACTERS or self._bytes >= MAX_BYTES

    def add(self, row: Row) -> None:
        self.rows.append(row)
        self._characters += len(row.text)
        self._bytes += estimated_bytes(row.fields)

    def take(self) -> list[Row]:
        rows, self.rows, self._characters, self._bytes = self.rows, [], 0, 0
        return rows


class _ChunkBuffer:
    """One chunk, filled by one thread and emptied by another."""

    def __init__(self) -> None:
        self._chunk = _Chunk()
        self._changed = threading.Condition()
        self._ended = False
        self._failure: Exception | None = None

    def fill(self, rows: Iterator[Row]) -> None:
        try:
            for row in rows:
                with self._changed:
                    self._changed.wait_for(lambda: self._ended or not self._chunk.full)
                    if self._ended:
                        return
                    self._chunk.add(row)
                    self._changed.notify()
        except Exception as error:  # Raised again by `take`, in the thread that can report it.
            self._failure = error
        finally:
            self.end()

    def take(self) -> list[Row]:
        with self._changed:
            self._changed.wait_for(lambda: self._ended or self._chunk.rows)
            if self._failure and not self._chunk.rows:
                raise self._failure
            self._changed.notify()
            return self._chunk.take()

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify()
