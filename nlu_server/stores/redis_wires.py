"""Round trips to one Redis, on connections that are kept in hand.

Borrowing a connection from redis-py's pool, and the task and timers of its pipeline, cost more than the trip itself.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any

from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection

Command = tuple[str | bytes | int, ...]


class Wires:
    """The pool opens the connections, and gets back only those that are given up.

    When one connection fails, all of its generation go with it. After a failover behind one address they still lead to
    the old master, which goes on answering reads, and only a new connection finds the new one.
    """

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        # Making one also finds a misspelt option now, without connecting.
        self._timeout = pool.make_connection().socket_timeout  # type: ignore[no-untyped-call]
        self._generation = 0
        # They are used in turn, so that the health check's write comes to each.
        self._idle: deque[tuple[AbstractConnection, int]] = deque()

    async def execute(self, commands: Sequence[Command]) -> list[Any]:
        while self._idle:
            connection, generation = self._idle.popleft()
            if generation != self._generation or not self.is_current(connection):
                await self._give_up(connection)
                continue
            try:
                replies, sound = await self._exchange(connection, commands)
            except exceptions.ConnectionError:
                # It may have died while idle. A timeout is not retried, so that a turn fails promptly.
                continue
            if sound:
                return replies
        connection = await self._pool.get_connection()  # type: ignore[no-untyped-call]
        # `_exchange` has one timer for the whole trip.
        connection.socket_timeout = None
        return (await self._exchange(connection, commands))[0]

    def is_current(self, connection: AbstractConnection) -> bool:
        """Whether it still leads to the server that takes writes."""
        return True

    async def close(self) -> None:
        await self._pool.disconnect()

    async def _exchange(self, connection: AbstractConnection, commands: Sequence[Command]) -> tuple[list[Any], bool]:
        """Return the replies, and whether they are those of a master in good order."""
        generation, sound = self._generation, False
        replies = []
        try:
            async with asyncio.timeout(self._timeout):
                await connection.send_packed_command(connection.pack_commands(commands))
                for _ in commands:
                    try:
                        replies.append(await connection.read_response())
                    except exceptions.ResponseError as error:
                        replies.append(error)
            sound = _are_sound(replies)
        except TimeoutError:
            raise exceptions.TimeoutError from None
        finally:
            if sound:
                self._idle.append((connection, generation))
            else:
                self._generation += 1
                # Also, replies that are still on their way must never reach another caller.
                await self._give_up(connection)
        return replies, sound

    async def _give_up(self, connection: AbstractConnection) -> None:
        connection.socket_timeout = self._timeout
        await connection.disconnect(nowait=True)
        await self._pool.release(connection)


def _are_sound(replies: Sequence[Any]) -> bool:
    # A script's reply is a list, in which each key may have an error of its own.
    for reply in replies:
        for part in reply if isinstance(reply, list) else (reply,):
            if isinstance(part, Exception) and not _is_ordinary(part):
                return False
    return True


def _is_ordinary(error: Exception) -> bool:
    """A deposed master's errors (READONLY, MASTERDOWN, NOREPLICAS and more) vary, so the others are listed."""
    kinds = (exceptions.NoScriptError, exceptions.ClusterCrossSlotError, exceptions.OutOfMemoryError)
    return isinstance(error, kinds) or str(error).startswith("WRONGTYPE")
