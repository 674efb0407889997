"""A temporary database, for what must be remembered and need not fit in memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nlu_data.errors import UserError

Value = str | bytes | int | None


class Scratch:
    def __init__(self, table: str) -> None:
        # With no name, SQLite uses a file that vanishes however the process ends.
        self._database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self.run("PRAGMA journal_mode = OFF")
        self.run(f"CREATE TABLE {table}")
        # Never committed, since nobody else reads it: pages are then written only when the cache is full.
        self.run("BEGIN")

    def run(self, statement: str, *values: Value) -> list[Any]:
        with _needing_room():
            return self._database.execute(statement, values).fetchall()

    def stream(self, query: str) -> Iterator[Any]:
        """Yield the results one at a time, for when there are too many to hold."""
        with _needing_room():
            # Not `yield from`, which would close the cursor of a database that may be closed already.
            for result in self._database.execute(query):  # noqa: UP028
                yield result

    def run_each(self, statement: str, rows: Iterable[Sequence[Value]]) -> None:
        with _needing_room():
            self._database.executemany(statement, rows)

    def close(self) -> None:
        self._database.close()


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UserError(
            f"cannot keep conversations in a temporary file ({error}): set TMPDIR to a folder with more room"
        ) from error
