"""The turns of one conversation that were said and are not yet acknowledged."""

import secrets
import threading
from dataclasses import dataclass

from nlu_client.errors import ClientError
from nlu_client.records import Turn, check_id
from nlu_client.transcript import KEPT_TURNS
from nlu_client.v1 import nlu_pb2 as pb


def new_id() -> str:
    return secrets.token_hex(12)


@dataclass(slots=True, eq=False)
class Entry:
    """A turn on its way to the store."""

    said: Turn
    # Gets its `turn_number` when it is first in line.
    message: pb.Turn
    # How often it has been sent with that number. Any send but the last may have stored it unheard.
    sends: int = 0
    outcome: pb.Prediction | ClientError | None = None


class Outbox:
    """Keeps turns in the order said. One whose caller timed out or was cancelled stays, since it is still context."""

    __slots__ = ("_abandoned", "_entries", "_guard", "_last_id")

    def __init__(self) -> None:
        # Never held across a wait, so it suits both runtimes.
        self._guard = threading.Lock()
        # Ordered sets.
        self._entries: dict[Entry, None] = {}
        self._abandoned: dict[Entry, None] = {}
        self._last_id = ""

    def add(self, said: Turn, conversation_id: str, turn_id: str | None) -> Entry:
        """Queue a turn, unless it repeats the last one and that was abandoned: then the caller is trying again.

        Such a turn keeps its first `now`, since that is when it was said.
        """
        message = said.encode(conversation_id, check_id("turn_id", turn_id) if turn_id else new_id())
        with self._guard:
            last = next((entry for entry in self._abandoned if entry.message.turn_id == self._last_id), None)
            if last and last.said._replace(now=said.now) == said and turn_id in (None, self._last_id):
                del self._abandoned[last]
                return last
            entry = Entry(said, message)
            self._last_id = message.turn_id
            self._entries[entry] = None
            return entry

    def first(self) -> Entry | None:
        with self._guard:
            return next(iter(self._entries), None)

    def settle(self, entry: Entry, outcome: pb.Prediction | ClientError) -> None:
        with self._guard:
            entry.outcome = outcome
            self._entries.pop(entry, None)
            # The last turn's outcome is kept for a caller who tries it again.
            if entry.message.turn_id != self._last_id:
                self._abandoned.pop(entry, None)

    def abandon(self, entry: Entry) -> None:
        """Note that nobody waits for the turn. In a long outage the oldest go, which no model would read."""
        with self._guard:
            self._abandoned[entry] = None
            if len(self._abandoned) > KEPT_TURNS:
                oldest = next(iter(self._abandoned))
                del self._abandoned[oldest]
                self._entries.pop(oldest, None)

    def forget(self) -> None:
        """Drop the turns that nobody waits for."""
        with self._guard:
            for entry in self._abandoned:
                self._entries.pop(entry, None)
            self._abandoned.clear()
