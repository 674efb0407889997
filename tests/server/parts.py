"""The server's real parts in this process, where a test can hold one of them still."""

import asyncio
import threading
from contextlib import contextmanager

from harness.servers import PATIENCE
from nlu_server.conversations.log import Ledger
from nlu_server.errors import UnavailableError
from nlu_server.inference.reloader import Models
from nlu_server.inference.scheduler import Workers
from nlu_server.messages import RefusedError
from nlu_server.service.calls import Service
from nlu_server.settings import MEGABYTE, Settings
from nlu_server.stores.memory import MemoryStore
from nlu_server.stores.redis import RedisStore
from nlu_server.stores.redis_connections import open_link


def memory_store(ttl=600, **options):
    return MemoryStore(ttl, 64 * MEGABYTE, **options)


def redis_store(url, prefix="nlu", ttl=600, timeout=PATIENCE):
    return RedisStore(open_link(url, None, timeout), prefix, ttl)


def ledger_on(store, cache_bytes=MEGABYTE):
    return Ledger(store, 600, cache_bytes)


async def answer(ledger, request, model):
    """Return the prediction or the TurnError."""
    try:
        return await ledger.answer(request, model)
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
    settings, workers = Settings(model, **options), Workers(1)
    models = Models(settings, workers)
    try:
        yield Service(settings, models, ledger_on(memory_store())), Valve(models.current.pipeline.backend)
    finally:
        workers.close()
