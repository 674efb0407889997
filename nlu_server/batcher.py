"""Gathers single requests into batches."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence, Sized
from typing import Generic, TypeVar

from nlu_server.errors import UnavailableError

Item = TypeVar("Item")
Result = TypeVar("Result")

# A message that is already waiting is handed over sooner than this, in seconds. The loop's timers count whole
# milliseconds, which is longer than a lone turn takes, so a lull is polled for.
_LULL = 0.0002
# Once a crowd is this share of an ample batch, turns queue for longer than a timer takes, and polling wastes the core.
_LARGE_CROWD = 0.3
_TICK = 0.001
# Or a steady flow that never lulls would hold every turn until its batch was ample.
_LONGEST_WAIT = 0.006


class Batcher(Generic[Item, Result]):
    """Runs whatever has arrived as soon as it can, so that batches grow with the load.

    Where each run has a cost of its own, `ample` is the size that makes up for it. A smaller batch does not start
    beside another and, if the last had company, waits out a rush.
    """

    def __init__(
        self, run: Callable[[list[Item]], Awaitable[Sequence[Result]]], max_size: int, concurrency: int, ample: int = 1
    ) -> None:
        self._run = run
        self._ample = ample
        self._crowd = 0
        self._max_size = max_size
        self._concurrency = concurrency
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._workers: set[asyncio.Task[None] | None] = set()

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Queue an item. Cancelling the future withdraws it, unless its batch has started."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, future))
        if not self._workers or (len(self._workers) < self._concurrency and len(self._waiting) >= self._ample):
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
                await wait_out(self._waiting, self._ample, self._crowd)
                taken = [self._waiting.popleft() for _ in range(min(self._max_size, len(self._waiting)))]
                if batch := [member for member in taken if not member[1].cancelled()]:
                    await self._settle(batch)
                    self._crowd = len(batch) + len(self._waiting)
                if len(self._workers) > 1 and len(self._waiting) < self._ample:
                    return
        finally:
            self._workers.discard(asyncio.current_task())

    async def _settle(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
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
                await self._settle([member])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)


def _fail(futures: Iterable[asyncio.Future[Result]], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)


async def wait_out(queue: Sized, ample: int, crowd: int) -> None:
    """Return at the first lull in the queue's growth, once it is ample, or when the wait is too long.

    `crowd` counts the last batch and what waited behind it.
    """
    if crowd <= 1:
        return
    pause = _TICK if crowd >= _LARGE_CROWD * ample else 0
    size, until, latest = 0, 0.0, time.perf_counter() + _LONGEST_WAIT
    while len(queue) < ample:
        now = time.perf_counter()
        if len(queue) != size:
            size, until = len(queue), min(now + _LULL, latest)
        if now >= until:
            return
        await asyncio.sleep(pause)
