"""The `Store` protocol, between conversations and whatever keeps them.

A store holds, for each conversation, a short log of opaque entries. Each entry begins with a stamp that no other entry
has ever had, and is appended only after the entry that its writer saw last. So the last stamp names the whole log:
a log that was lost and rebuilt, even to the same length, never passes for the one that a server remembers.
"""

import secrets
from collections.abc import Sequence
from typing import NamedTuple, Protocol

KEPT_TURNS = 64
STAMP_SIZE = 16
# Stands for the last stamp of a log that is empty.
START = b""
# A client restores turns for a day after it last saw them stored, so a deletion is remembered for longer than that.
DELETION_SECONDS = 25 * 3600


class Tail(NamedTuple):
    """What a log holds that its reader has not seen."""

    entries: Sequence[bytes]
    # True if the entries follow the reader's stamp. False if the log lacks that stamp, and these replace what it knew.
    follows: bool
    deleted: bool = False


DELETED = Tail((), follows=False, deleted=True)


class Store(Protocol):
    """Every change to a log is atomic. Every method is safe to repeat, and may raise `UnavailableError`."""

    async def read(self, conversation_id: str, after: bytes = START) -> Tail:
        """Return the entries after a stamp."""

    async def read_last(self, conversation_id: str, count: int) -> Tail:
        """Return the last entries, one at least, for a reader that has seen none."""

    async def append(self, conversation_id: str, after: bytes, entries: Sequence[bytes]) -> Tail | None:
        """If the log ends with the stamp, append, keep the last `KEPT_TURNS`, put off expiry and return None.

        Otherwise change nothing, and return what `read` would.
        """

    async def delete(self, conversation_id: str) -> None:
        """Erase the log, refuse to append to it until it would have expired, and then give the deletion a new id."""

    async def deletion_id(self, conversation_id: str) -> str:
        """Return the id of the last deletion within `DELETION_SECONDS`, or an empty string."""

    async def may_restore(self, conversation_id: str, known_deletion_id: str) -> bool:
        """Whether it is certain that there has been no deletion since the one that a client knows of."""

    async def check(self) -> None:
        """Raise `UnavailableError` unless the store takes writes. Put back any deletions that it has lost."""

    async def close(self) -> None:
        """Let go of connections."""


def new_deletion_id() -> str:
    return secrets.token_hex(6)
