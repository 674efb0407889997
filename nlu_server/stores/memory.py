"""Keeps conversations in this process."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cachetools import TTLCache

from nlu_server import metrics
from nlu_server.stores import DELETED, DELETION_SECONDS, KEPT_TURNS, STAMP_SIZE, START, Tail, new_deletion_id

_Log = tuple[bytes, ...]

# Roughly what a conversation's id and bookkeeping cost, and what a deletion does, in bytes.
_OVERHEAD = 600
_DELETION_BYTES = 400


class _Logs(TTLCache[str, _Log]):
    def popitem(self) -> tuple[str, _Log]:
        metrics.EVICTIONS.inc()
        return super().popitem()


class _Deletion(NamedTuple):
    id: str
    refused_until: float


_NO_DELETION = _Deletion("", -math.inf)


class MemoryStore:
    """When it is full, the conversations that have been idle longest expire early.

    So do the oldest deletions. While any might be missing, it restores nothing that it cannot show to be safe.
    """

    def __init__(self, ttl: float, max_bytes: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._ttl = ttl
        self._clock = clock
        self._incomplete_until = -math.inf
        # Deletions have a share of their own, so that no amount of talk can push one out.
        for_deletions = max_bytes // 4
        for_logs = max_bytes - for_deletions
        self._logs = _Logs(for_logs, ttl, clock, lambda log: min(_OVERHEAD + sum(map(len, log)), for_logs))
        self._deletions: TTLCache[bytes, _Deletion] = TTLCache(
            max(1, for_deletions // _DELETION_BYTES), max(ttl, DELETION_SECONDS), clock
        )

    async def read(self, conversation_id: str, after: bytes = START) -> Tail:
        return self._tail(conversation_id, after)

    async def read_last(self, conversation_id: str, count: int) -> Tail:
        if self._is_refused(conversation_id):
            return DELETED
        return Tail(self._logs.get(conversation_id, ())[-count:], follows=False)

    async def append(self, conversation_id: str, after: bytes, entries: Sequence[bytes]) -> Tail | None:
        log = self._logs.get(conversation_id, ())
        if self._is_refused(conversation_id) or after != (log[-1][:STAMP_SIZE] if log else START):
            return self._tail(conversation_id, after)
        self._logs[conversation_id] = (*log, *entries)[-KEPT_TURNS:]
        return None

    async def delete(self, conversation_id: str) -> None:
        self._logs.pop(conversation_id, None)
        key = _digest(conversation_id)
        if key not in self._deletions and len(self._deletions) >= self._deletions.maxsize:
            self._incomplete_until = self._clock() + DELETION_SECONDS
        self._deletions[key] = _Deletion(new_deletion_id(), self._clock() + self._ttl)

    async def deletion_id(self, conversation_id: str) -> str:
        return self._deletions.get(_digest(conversation_id), _NO_DELETION).id

    async def may_restore(self, conversation_id: str, known_deletion_id: str) -> bool:
        last = await self.deletion_id(conversation_id)
        return last == known_deletion_id if last else self._clock() > self._incomplete_until

    async def check(self) -> None:
        """Memory always answers. Being asked regularly, it lets go of what has expired even when no one talks."""
        self._logs.expire()
        self._deletions.expire()

    async def close(self) -> None:
        """There are no connections."""

    def _is_refused(self, conversation_id: str) -> bool:
        return self._clock() < self._deletions.get(_digest(conversation_id), _NO_DELETION).refused_until

    def _tail(self, conversation_id: str, after: bytes) -> Tail:
        if self._is_refused(conversation_id):
            return DELETED
        log = self._logs.get(conversation_id, ())
        for position in reversed(range(len(log))):
            if log[position][:STAMP_SIZE] == after:
                return Tail(log[position + 1 :], follows=True)
        return Tail(log, follows=False)


def _digest(conversation_id: str) -> bytes:
    """An id can be long, and can name a person who asked to be forgotten."""
    return hashlib.blake2b(conversation_id.encode(), digest_size=15).digest()
