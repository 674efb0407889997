"""Dynamic batching: gathers single requests into batches."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Generic, TypeVar

from nlu_server.errors import UnavailableError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Under load a batch starts when no item has come for this long, which means that gRPC has no backlog left. The event
# loop's timers count whole milliseconds, which is longer than a lone turn takes, so the queue is polled.
_IDLE_SECONDS = 0.0002
# Fewer items than this, in a batch and behind it, are no sign of a backlog, and polling would waste the core.
_BACKLOG_ITEMS = 4
# Or a steady flow would hold every item until its batch had the target size.
_MAX_WAIT_SECONDS = 0.006


class Batcher(Generic[Item, Result]):
    """Runs whatever has arrived as soon as it can, so that batches grow with the load.

    Where each run has a fixed cost, `target_size` is the size that makes up for it. A smaller batch does not start
    beside another and, under load, waits briefly for more items. gRPC hands over a stream's messages one at a time, so
    without that wait even a long backlog would be run two or three turns at a time. A lone item never waits.

    `give_way` is awaited before each batch, and told how many items are waiting.
    """

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Result]]],
        max_size: int,
        concurrency: int,
        target_size: int = 1,
        give_way: Callable[[int], Awaitable[None]] | None = None,
    ) -> None:
        self._run = run
        self._max_size = max_size
        self._concurrency = concurrency
        self._target_size = target_size
        self._give_way = give_way
        # The last batch, and what waited behind it.
        self._recent_load = 0
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._workers: set[asyncio.Task[None] | None] = set()

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Queue an item. Cancelling the future withdraws it, unless its batch has started."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, future))
        if not self._workers or (len(self._workers) < self._concurrency and len(self._waiting) >= self._target_size):
            self._workers.add(loop.create_task(self._work()))
        return future

    async def abandon(self) -> None:
        """Stop the batches that are running, and answer nobody: for the end of the process."""
        # Python 3.11's `wait_for`, which redis-py uses, can swallow a cancellation.
        while running := [worker for worker in self._workers if worker and not worker.done()]:
            for worker in running:
                worker.cancel()
            await asyncio.wait(running, timeout=0.01)

    async def _work(self) -> None:
        try:
            while self._waiting:
                if self._give_way:
                    await self._give_way(len(self._waiting))
                if self._recent_load >= _BACKLOG_ITEMS:
                    await self._wait_for_batch()
                taken = [self._waiting.popleft() for _ in range(min(self._max_size, len(self._waiting)))]
                if batch := [member for member in taken if not member[1].cancelled()]:
                    await self._run_batch(batch)
                    self._recent_load = len(batch) + len(self._waiting)
                if len(self._workers) > 1 and len(self._waiting) < self._target_size:
                    return
        finally:
            self._workers.discard(asyncio.current_task())

    async def _wait_for_batch(self) -> None:
        """Return once the queue stops growing or has the target size, or at the longest wait."""
        size, until, latest = 0, 0.0, time.perf_counter() + _MAX_WAIT_SECONDS
        while len(self._waiting) < self._target_size:
            now = time.perf_counter()
            if len(self._waiting) > size:
                size, until = len(self._waiting), min(now + _IDLE_SECONDS, latest)
            if now >= until:
                return
            await asyncio.sleep(0)

    async def _run_batch(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._run([item for item, _ in batch])
        except UnavailableError as error:
            # Those in the queue would each sit through the same timeout, one batch after another.
            _fail((future for _, future in (*batch, *self._waiting)), error)
            self._waiting.clear()
        except Exception as error:
            if len(batch) == 1:
                _fail([batch[0][1]], error)
                return
            # One item may be to blame, and it must fail alone.
            for member in batch:
                await self._run_batch([member])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)


def _fail(futures: Iterable[asyncio.Future[Result]], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)
