"""Divides a stream of rows: into shards for several machines, and into chunks that bound memory."""

import hashlib
import re
import threading
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from nlu_data.errors import DataError
from nlu_data.readers.records import Row, footprint

MAX_ROWS = 4096
MAX_CHARACTERS = 4_000_000
# Of all that the rows hold, which may be far more than their text.
MAX_BYTES = 16 << 20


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
        self._bytes += footprint(row.fields)

    def take(self) -> list[Row]:
        rows, self.rows, self._characters, self._bytes = self.rows, [], 0, 0
        return rows


def full_chunks(rows: Iterable[Row]) -> Generator[list[Row], None, None]:
    """Cut at places that depend on the rows alone. If reading fails, the rows before the failure come first."""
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


def arrived_chunks(rows: Iterable[Row]) -> Generator[list[Row], None, None]:
    """Yield the rows that came while the last chunk was handled, so that no row waits for a later one."""
    inbox = _Inbox()
    # A daemon, because nothing can interrupt a read from a pipe whose writer is silent.
    threading.Thread(target=inbox.fill, args=[iter(rows)], name="read-rows", daemon=True).start()
    try:
        while chunk := inbox.take():
            yield chunk
    finally:
        inbox.end()


class _Inbox:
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


class Shard(NamedTuple):
    """Numbered from 0, as the pods of an indexed Job are."""

    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if not found or int(found[1]) >= int(found[2]):
            raise ValueError(f"{text!r} is not I/N with I from 0 to N-1: the shards of four are 0/4, 1/4, 2/4 and 3/4.")
        return cls(int(found[1]), int(found[2]))

    def share_of(self, rows: int | None) -> int | None:
        """About how many of a file's rows are this shard's."""
        return rows and -(-rows // self.total)

    def select(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Keep whole conversations. Rows without one are dealt out in turn."""
        if self.total == 1:
            yield from rows
            return
        dealt = 0
        for row in rows:
            if row.conversation_id:
                lot = _lot(row.conversation_id)
            else:
                lot, dealt = dealt, dealt + 1
            if lot % self.total == self.number:
                yield row


WHOLE = Shard()


def _lot(conversation_id: str) -> int:
    # Not `hash`, which differs from one process to the next.
    return int.from_bytes(hashlib.blake2b(conversation_id.encode(), digest_size=8).digest())
