"""Keeps conversations in Redis: one list for each, changed only by the scripts below."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from redis import exceptions

from nlu_server.batcher import Batcher
from nlu_server.errors import UnavailableError
from nlu_server.stores import DELETED, KEPT_TURNS, STAMP_SIZE, START, Tail
from nlu_server.stores.redis_links import Link


class _Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


_APPENDED, _FOLLOWS, _WHOLE, _DELETED = range(4)

# Arguments: the stamp that the caller saw last, the time to live, and the entries to append, if any.
_APPEND_OR_READ = _Script(f"""
local key, after = KEYS[1], ARGV[1]
local entry = redis.call('LINDEX', key, -1)
if entry == 'deleted' then return {{{_DELETED}}} end
if #ARGV > 2 and string.sub(entry or '', 1, {STAMP_SIZE}) == after then
  if redis.call('RPUSH', key, unpack(ARGV, 3)) > {KEPT_TURNS} then redis.call('LTRIM', key, -{KEPT_TURNS}, -1) end
  redis.call('PEXPIRE', key, ARGV[2])
  return {{{_APPENDED}}}
end
if after == '' then return {{{_WHOLE}, unpack(redis.call('LRANGE', key, 0, -1))}} end
local unseen = {{}}
while entry and string.sub(entry, 1, {STAMP_SIZE}) ~= after do
  table.insert(unseen, 1, entry)
  entry = redis.call('LINDEX', key, -1 - #unseen)
end
return {{entry and {_FOLLOWS} or {_WHOLE}, unpack(unseen)}}
""")

# A full Redis lets a script that began by freeing memory go on, so deleting works even then.
_DELETE = _Script("""
redis.call('DEL', KEYS[1])
redis.call('RPUSH', KEYS[1], 'deleted')
return redis.call('PEXPIRE', KEYS[1], ARGV[1])
""")

# A replica, or a Redis that is full, answers PING and yet takes no turn.
_PROBE = _Script("return redis.call('SET', KEYS[1], '', 'PX', 10000)")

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
    script: _Script
    key: str
    arguments: Sequence[bytes]


class RedisStore:
    """Calls that are made at about the same time share one round trip."""

    def __init__(self, link: Link, prefix: str, ttl: float) -> None:
        self._link = link
        self._prefix = prefix
        self._ttl = b"%d" % max(1, ttl * 1000)
        self._calls = Batcher(self._send, max_size=256, concurrency=2)

    async def read(self, conversation_id: str, after: bytes = START) -> Tail:
        return _tail(await self._call(_APPEND_OR_READ, self._key(conversation_id), after))

    async def append(self, conversation_id: str, after: bytes, entries: Sequence[bytes]) -> Tail | None:
        reply = await self._call(_APPEND_OR_READ, self._key(conversation_id), after, self._ttl, *entries)
        return None if reply[0] == _APPENDED else _tail(reply)

    async def delete(self, conversation_id: str) -> None:
        await self._call(_DELETE, self._key(conversation_id), self._ttl)

    async def check(self) -> None:
        try:
            await self._link.survey()
        except _FAILURES as error:
            raise _unavailable(error) from None
        await self._call(_PROBE, f"{self._prefix}:health")

    async def close(self) -> None:
        # A call whose connection is closed under it would open another, and wait out its timeout there.
        await self._calls.abandon()
        await self._link.close()

    def _key(self, conversation_id: str) -> str:
        # A digest has one length and no punctuation: no id can spell another prefix's key or pick a cluster slot.
        return f"{self._prefix}:{hashlib.sha256(conversation_id.encode()).hexdigest()}"

    async def _call(self, script: _Script, key: str, *arguments: bytes) -> Any:
        reply = await self._calls.submit(_Call(script, key, arguments))
        if isinstance(reply, Exception):
            raise _unavailable(reply)
        return reply

    async def _send(self, calls: Sequence[_Call]) -> list[Any]:
        replies = await self._pipeline(calls, with_source=False)
        # A node forgets its scripts on restart or failover. EVAL both runs one and teaches it to the key's node.
        unknown = [position for position, reply in enumerate(replies) if isinstance(reply, exceptions.NoScriptError)]
        if unknown:
            again = await self._pipeline([calls[position] for position in unknown], with_source=True)
            for position, reply in zip(unknown, again, strict=True):
                replies[position] = reply
        return replies

    async def _pipeline(self, calls: Sequence[_Call], with_source: bool) -> list[Any]:
        pipeline = self._link.client.pipeline(transaction=False)
        for script, key, arguments in calls:
            command = ("EVAL", script.source) if with_source else ("EVALSHA", script.digest)
            pipeline.execute_command(*command, 1, key, *arguments)
        try:
            return await pipeline.execute(raise_on_error=False)
        except _FAILURES as error:
            raise _unavailable(error) from None


def _tail(reply: Sequence[Any]) -> Tail:
    return DELETED if reply[0] == _DELETED else Tail(reply[1:], follows=reply[0] == _FOLLOWS)


def _unavailable(error: Exception) -> UnavailableError:
    known = (words for kind, words in _EXPLANATIONS.items() if isinstance(error, kind))
    return UnavailableError(f"Redis {next(known, 'failed')} ({type(error).__name__})")
