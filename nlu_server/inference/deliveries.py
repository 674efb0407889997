"""Lets answers leave the server before the next batch takes the event loop."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

# A distant store, or a client that does not read, holds up a batch for no longer than this.
_MAX_WAIT_SECONDS = 0.006


class Deliveries:
    """The trips to the store and the writes to streams that are under way.

    An answer needs about ten iterations of the event loop to leave. If each of those could run a first pass, it would
    wait for several. Waiting for it instead also fills the next batch, since gRPC hands over a stream's backlog one
    message at a time, at about the pace at which it writes.
    """

    def __init__(self) -> None:
        self._pending: set[object] = set()
        self._finished: asyncio.Event | None = None

    async def track(self, step: Awaitable[T]) -> T:
        self._pending.add(step)
        try:
            return await step
        finally:
            self._pending.discard(step)
            if self._finished and not self._pending:
                self._finished.set()
                self._finished = None

    async def wait(self) -> None:
        """Return once none is under way. Those that outlast the longest wait are not waited for again."""
        if not self._pending:
            return
        try:
            async with asyncio.timeout(_MAX_WAIT_SECONDS):
                while self._pending:
                    self._finished = self._finished or asyncio.Event()
                    await self._finished.wait()
                    # The write that follows a trip to the store starts in the next iteration.
                    await asyncio.sleep(0)
        except TimeoutError:
            self._pending.clear()
