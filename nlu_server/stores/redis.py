"""Keeps conversations in Redis: one list for each, changed only by the scripts in `redis_scripts.py`."""

import asyncio
import hashlib
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from redis import exceptions

from nlu_server.batcher import Batcher
from nlu_server.errors import UnavailableError
from nlu_server.stores import DELETED, DELETION_SECONDS, KEPT_TURNS, START, Tail, new_deletion_id
from nlu_server.stores.redis_connections import Command, RedisConnection
from nlu_server.stores.redis_scripts import (
    APPEND_OR_READ,
    APPENDED,
    DELETE,
    FOLLOWS,
    PROBE,
    READ_DELETION,
    RECORD_DELETION,
    WAS_DELETED,
    Script,
)

# Redis serves nobody else while a script runs.
_MOST_CALLS = 128
_DELETION_SUFFIX = b":deletion"
# About 25 MB.
_REMEMBERED_DELETIONS = 100_000

_FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)

# Redis's own messages can quote a command's arguments, which hold text and passwords, so they are never passed on.
_EXPLANATIONS: dict[type[Exception], str] = {
    exceptions.AuthenticationError: "refused the user name or password",
    exceptions.NoPermissionError: "does not let this user run scripts on these keys",
    exceptions.TimeoutError: "did not answer in time",
    exceptions.ConnectionError: "cannot be reached",
    exceptions.OutOfMemoryError: "is out of memory",
    exceptions.ReadOnlyError: "is a read-only replica",
    exceptions.MovedError: "is a cluster, whose URL begins redis+cluster://",
}


class _Call(NamedTuple):
    # None is a plain LRANGE, which costs Redis far less than passing the entries through Lua.
    script: Script | None
    key: bytes
    arguments: Sequence[bytes] = ()


class _Deletion(NamedTuple):
    key: bytes
    id: bytes
    time: float


class RedisStore:
    """Calls that are made at about the same time share one round trip and, outside a cluster, one run of the script."""

    def __init__(self, connection: RedisConnection, prefix: str, ttl: float) -> None:
        self._connection = connection
        self._prefix = f"{prefix}:".encode()
        self._ttl_seconds, self._ttl = ttl, _milliseconds(ttl)
        self._deletions: deque[_Deletion] = deque(maxlen=_REMEMBERED_DELETIONS)
        self._repeating = asyncio.Lock()
        self._calls = Batcher(self._send, _MOST_CALLS, concurrency=2)

    async def read(self, conversation_id: str, after: bytes = START) -> Tail:
        if after == START:
            return await self.read_last(conversation_id, KEPT_TURNS)
        return _tail(await self._call(APPEND_OR_READ, self._key(conversation_id), b"\0" + after))

    async def read_last(self, conversation_id: str, count: int) -> Tail:
        entries = await self._call(None, self._key(conversation_id), b"-%d" % count, b"-1")
        return DELETED if entries == [b"deleted"] else Tail(entries, follows=False)

    async def append(self, conversation_id: str, after: bytes, entries: Sequence[bytes]) -> Tail | None:
        reply = await self._call(APPEND_OR_READ, self._key(conversation_id), b"%c%b" % (len(entries), after), *entries)
        return None if reply[0] == APPENDED else _tail(reply)

    async def delete(self, conversation_id: str) -> None:
        await self._repeat_lost_deletions()
        deletion = _Deletion(self._key(conversation_id), new_deletion_id().encode(), time.monotonic())
        await self._apply(deletion)
        self._deletions.append(deletion)

    async def deletion_id(self, conversation_id: str) -> str:
        found: bytes = await self._call(READ_DELETION, self._key(conversation_id) + _DELETION_SUFFIX)
        return found.decode()

    async def may_restore(self, conversation_id: str, known_deletion_id: str) -> bool:
        await self._repeat_lost_deletions()
        return await self.deletion_id(conversation_id) in ("", known_deletion_id)

    async def check(self) -> None:
        try:
            await self._connection.check_servers()
        except _FAILURES as error:
            raise _unavailable(error) from None
        await self._call(PROBE, self._prefix + b"health")
        await self._repeat_lost_deletions()

    async def close(self) -> None:
        # A call whose connection is closed under it would open another, and wait out its timeout there.
        await self._calls.abandon()
        await self._connection.close()

    async def _repeat_lost_deletions(self) -> None:
        """Redis can lose a deletion as it can a turn, and clients restore only turns. It loses the newest first."""
        while self._deletions and time.monotonic() - self._deletions[0].time > DELETION_SECONDS:
            self._deletions.popleft()
        if not self._deletions or await self._is_recorded(self._deletions[-1]):
            return
        async with self._repeating:
            deletions = list(self._deletions)
            # Another caller may have done it meanwhile.
            if deletions and not await self._is_recorded(deletions[-1]):
                for start in range(0, len(deletions), _MOST_CALLS):
                    await asyncio.gather(*map(self._repeat_if_lost, deletions[start : start + _MOST_CALLS]))

    async def _is_recorded(self, deletion: _Deletion) -> bool:
        return bool(await self._call(READ_DELETION, deletion.key + _DELETION_SUFFIX))

    async def _repeat_if_lost(self, deletion: _Deletion) -> None:
        # The log is erased however old the deletion is, since a client may just have restored it through another
        # process. A newer conversation under the same id was lost with the record, and its client can restore it.
        if not await self._is_recorded(deletion):
            await self._apply(deletion)

    async def _apply(self, deletion: _Deletion) -> None:
        age = time.monotonic() - deletion.time
        await self._call(DELETE, deletion.key, _milliseconds(self._ttl_seconds - age))
        lifetime = _milliseconds(DELETION_SECONDS - age)
        await self._call(RECORD_DELETION, deletion.key + _DELETION_SUFFIX, deletion.id, lifetime)

    def _key(self, conversation_id: str) -> bytes:
        # A digest has one length and no punctuation: no id can spell another prefix's key or pick a cluster slot.
        return self._prefix + hashlib.sha256(conversation_id.encode()).hexdigest().encode()

    async def _call(self, script: Script | None, key: bytes, *arguments: bytes) -> Any:
        reply = await self._calls.submit(_Call(script, key, arguments))
        if isinstance(reply, Exception):
            raise _unavailable(reply)
        return reply

    async def _send(self, calls: Sequence[_Call]) -> list[Any]:
        runs: list[list[_Call]] = []
        joins = self._connection.takes_many_keys
        for call in calls:
            if runs and joins and call.script is runs[-1][0].script is APPEND_OR_READ:
                runs[-1].append(call)
            else:
                runs.append([call])
        outcomes = await self._pipeline(runs, with_source=False)
        # Some hosted services hide a cluster behind one address. Sending a call again is safe.
        if joins and any(isinstance(outcome, exceptions.ClusterCrossSlotError) for outcome in outcomes):
            self._connection.takes_many_keys = False
            return await self._send(calls)
        # A node forgets its scripts on restart or failover. EVAL both runs one and teaches it to the key's node.
        unknown = [index for index, outcome in enumerate(outcomes) if isinstance(outcome, exceptions.NoScriptError)]
        if unknown:
            again = await self._pipeline([runs[index] for index in unknown], with_source=True)
            for index, outcome in zip(unknown, again, strict=True):
                outcomes[index] = outcome
        replies: list[Any] = []
        for run, outcome in zip(runs, outcomes, strict=True):
            replies += outcome if run[0].script and not isinstance(outcome, Exception) else [outcome] * len(run)
        return replies

    async def _pipeline(self, runs: Sequence[Sequence[_Call]], with_source: bool) -> list[Any]:
        try:
            return await self._connection.execute([self._command(run, with_source) for run in runs])
        except _FAILURES as error:
            raise _unavailable(error) from None

    def _command(self, run: Sequence[_Call], with_source: bool) -> Command:
        script, keys = run[0].script, [call.key for call in run]
        arguments = [argument for call in run for argument in call.arguments]
        if script is None:
            return ("LRANGE", *keys, *arguments)
        verb, name = ("EVAL", script.source) if with_source else ("EVALSHA", script.digest)
        return (verb, name, len(keys), *keys, self._ttl, *arguments)


def _milliseconds(seconds: float) -> bytes:
    return b"%d" % max(1, seconds * 1000)


def _tail(reply: Sequence[Any]) -> Tail:
    return DELETED if reply[0] == WAS_DELETED else Tail(reply[1:], follows=reply[0] == FOLLOWS)


def _unavailable(error: Exception) -> UnavailableError:
    known = (words for kind, words in _EXPLANATIONS.items() if isinstance(error, kind))
    return UnavailableError(f"Redis {next(known, 'failed')} ({type(error).__name__})")
