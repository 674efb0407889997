"""The server's real parts in this process, where a test can hold one of them still."""

import asyncio
import threading
from contextlib import contextmanager

from harness.servers import PATIENCE
from nlu_server.conversations.log import ConversationLog
from nlu_server.errors import UnavailableError
from nlu_server.inference.reloader import ModelReloader
from nlu_server.inference.scheduler import ThreadPools
from nlu_server.messages import RefusedError, turn_of
from nlu_server.service.calls import Service
from nlu_server.settings import MEGABYTE, Settings
from nlu_server.stores.memory import MemoryStore
from nlu_server.stores.redis import RedisStore
from nlu_server.stores.redis_connections import open_connection


def memory_store(ttl=600, **options):
    return MemoryStore(ttl, 64 * MEGABYTE, **options)


def redis_store(url, prefix="nlu", ttl=600, timeout=PATIENCE):
    return RedisStore(open_connection(url, None, timeout), prefix, ttl)


def log_on(store, cache_bytes=MEGABYTE):
    return ConversationLog(store, 600, cache_bytes)


async def answer(log, request, model):
    """Return the prediction or the TurnError."""
    try:
        return await log.answer(request, turn_of(request), model)
    except RefusedError as refusal:
        return refusal.report(request)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.002)


async def once_available(call, *arguments):
    """Repeat a store's call through an outage, or through a short timeout that a busy machine made it miss."""
    async with asyncio.timeout(PATIENCE):
        while True:
            try:
                return await call(*arguments)
            except UnavailableError:
                await asyncio.sleep(0.05)


class Valve:
    """Stands before a backend's `run`, records the calls, and holds up those that it is told to."""

    def __init__(self, backend):
        self.calls = []
        self.held = 0
        self._holds = lambda graph, thread: False
        self._open = threading.Event()
        self._run, backend.run = backend.run, self._pass

    @contextmanager
    def holding(self, graph=None, stage=""):
        self._open.clear()
        self._holds = lambda called, thread: graph in (None, called) and thread.startswith(stage)
        try:
            yield
        finally:
            self._open.set()

    def _pass(self, graph, inputs):
        self.calls.append((graph, len(next(iter(inputs.values())))))
        if self._holds(graph, threading.current_thread().name):
            self.held += 1
            self._open.wait(PATIENCE)
        return self._run(graph, inputs)


@contextmanager
def service_with_valve(model, **options):
    """It has one thread for each stage, so that holding one call holds its whole stage."""
    settings, pools = Settings(model, **options), ThreadPools(1)
    models = ModelReloader(settings, pools)
    try:
        yield Service(settings, models, log_on(memory_store())), Valve(models.current.pipeline.backend)
    finally:
        pools.close()
