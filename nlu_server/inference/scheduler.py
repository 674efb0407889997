"""Runs a pipeline in batches: what is quick on the event loop, and the rest on threads."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Label
from nlu_server import metrics
from nlu_server.batcher import Batcher, Item, Result
from nlu_server.inference.deliveries import Deliveries
from nlu_server.inference.label_batch import BatchCall, label_batches
from nlu_server.model.context import Window
from nlu_server.model.graphs import CONTEXT_GRAPH, MAX_BATCH
from nlu_server.pipeline import Deferred, Pipeline

# A first pass, and the trip to the store after it, cost as much to start as to run for several turns.
_FIRST_PASS_TARGET_SIZE = 32
# These bound how long a batch holds the event loop.
_MAX_BATCH_ON_LOOP = 64
_MAX_CHARACTERS_ON_LOOP = 400
# Iterations of the event loop that take a batch's answers to the store, or from there to their streams.
_LOOP_ITERATIONS = 4
# BERT gains little from a larger batch, and every turn in it waits for the last.
_SECOND_PASS_BATCH = 32
# A trip to Triton, though, costs as much as BERT does for several turns.
_TRITON_TARGET_SIZE = 8
# A LabelBatch call this small is somebody's live turn with its context, not a bulk job.
_SMALL_CALL_TURNS = 64
_SMALL_CALLS_BATCH = 16


class ThreadPools:
    """Threads for each stage of work, which outlive models.

    No stage queues behind another: however long BERT or a bulk call takes, a turn that passes the gate shares only
    the cores with it. A thread is started when its stage first needs it. `use_loop` lets quick work run on the event
    loop.
    """

    def __init__(self, threads: int, use_loop: bool = False) -> None:
        self.use_loop = use_loop
        self.deliveries = Deliveries()
        self._threads = threads
        self._pools: dict[str, ThreadPoolExecutor] = {}

    def batcher(
        self, stage: str, run: Callable[[list[Item]], Sequence[Result]], max_size: int, target_size: int = 1
    ) -> Batcher[Item, Result]:
        if stage not in self._pools:
            self._pools[stage] = ThreadPoolExecutor(self._threads, stage)
        pool, sizes = self._pools[stage], metrics.BATCH_SIZE.labels(stage)

        def start(items: list[Item]) -> asyncio.Future[Sequence[Result]]:
            sizes.observe(len(items))
            return asyncio.get_running_loop().run_in_executor(pool, run, items)

        return Batcher(start, max_size, self._threads, target_size)

    def loop_batcher(self, stage: str, run: Callable[[list[Item]], Sequence[Result]]) -> Batcher[Item, Result]:
        """For work that is mostly Python. On a thread it would contend for the GIL with the loop at every step."""
        sizes = metrics.BATCH_SIZE.labels(stage)

        async def start(items: list[Item]) -> Sequence[Result]:
            sizes.observe(len(items))
            return run(items)

        async def give_way(waiting: int) -> None:
            if waiting < _FIRST_PASS_TARGET_SIZE:
                await self.deliveries.wait()
            else:
                # Under this load the loop cannot afford to stand idle for a trip to the store.
                for _ in range(_LOOP_ITERATIONS):
                    await asyncio.sleep(0)

        return Batcher(start, _MAX_BATCH_ON_LOOP, 1, _FIRST_PASS_TARGET_SIZE, give_way)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(wait=False, cancel_futures=True)


class ServedModel:
    """One pipeline, for asynchronous callers. Whoever holds it may go on using it after a newer one has come."""

    def __init__(self, pipeline: Pipeline, pools: ThreadPools) -> None:
        self.pipeline = pipeline
        self.deliveries = pools.deliveries
        self.version = pipeline.manifest.model_version
        # BERT costs so much for each turn that nothing is gained by waiting for more.
        is_light = not pipeline.runs_bert_first
        target_size = _FIRST_PASS_TARGET_SIZE if is_light else 1
        second_size = _TRITON_TARGET_SIZE if pipeline.backend.remote_graphs else 1
        self._passes = {
            interim: (
                pools.batcher(f"{kind}_first_pass", pipeline.first_pass, MAX_BATCH, target_size),
                pools.batcher(f"{kind}_second_pass", pipeline.second_pass, _SECOND_PASS_BATCH, second_size),
            )
            for interim, kind in ((False, "committed"), (True, "interim"))
        }
        self._on_loop: Batcher[Window, Label | Deferred] | None = None
        # The loop must never wait for Triton.
        if pools.use_loop and is_light and CONTEXT_GRAPH not in pipeline.backend.remote_graphs:
            self._on_loop = pools.loop_batcher("committed_first_pass", pipeline.first_pass)
        self._small_calls = pools.batcher("small_calls", partial(label_batches, pipeline), _SMALL_CALLS_BATCH)
        self._bulk_calls = pools.batcher("bulk_calls", partial(label_batches, pipeline), 1)

    async def label(self, window: Window, interim: bool) -> Label:
        """Label the window's last turn, and leave on each turn its vector."""
        first_pass, second_pass = self._passes[interim]
        # Interim turns stay on their threads, so that a flood of them cannot take the loop.
        if self._on_loop and not interim and _is_short(window):
            first_pass = self._on_loop
        result = await first_pass.submit(window)
        return await second_pass.submit(result) if isinstance(result, Deferred) else result

    async def label_batch(self, call: BatchCall, turns: int) -> pb.LabelBatchResponse:
        return await (self._small_calls if turns <= _SMALL_CALL_TURNS else self._bulk_calls).submit(call)


def _is_short(window: Window) -> bool:
    """Whether there is little to encode. Turns that another network encoded must all be encoded again."""
    return sum([len(turn.text) for turn in window if turn.vector is None]) <= _MAX_CHARACTERS_ON_LOOP
