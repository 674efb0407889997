"""What every format's reader yields and every writer takes."""

from collections.abc import Callable
from typing import NamedTuple

Fields = dict[str, object]
WriteRow = Callable[[Fields], None]

_RAW_CHARACTERS = 1000


class Record(NamedTuple):
    """One row as its file has it. A reader gives a bad row a `problem` and goes on; it raises only if it cannot."""

    line: int
    fields: Fields
    problem: str | None = None

    @classmethod
    def unreadable(cls, line: int, raw: str, problem: str) -> "Record":
        """A row that could not be split into fields. Its start is kept, so that the user can recognise it."""
        return cls(line, {"raw_row": raw.strip()[:_RAW_CHARACTERS].encode(errors="replace").decode()}, problem)
