"""Clients of both kinds behind one asyncio interface, so that each test runs on both."""

import asyncio
from contextlib import AsyncExitStack, closing
from functools import partial
from uuid import uuid4

import pytest

from harness.proxy import Proxy
from harness.servers import PATIENCE, Redis, Server
from nlu_client import AsyncClient, Client
from nlu_server.pipeline import Pipeline


class OnThreads:
    """Makes the calls of a blocking client or conversation awaitable."""

    def __init__(self, blocking):
        self._blocking = blocking

    def conversation(self, *args, **options):
        return OnThreads(self._blocking.conversation(*args, **options))

    def __getattr__(self, name):
        value = getattr(self._blocking, name)
        return partial(asyncio.to_thread, value) if callable(value) else value


@pytest.fixture(params=["asyncio", "blocking"])
async def connect(request):
    """Opens a client that lasts as long as the test."""

    def open_client(address, **options):
        options = {"timeout": PATIENCE, "stall_timeout": PATIENCE} | options
        client = (
            AsyncClient(address, **options) if request.param == "asyncio" else OnThreads(Client(address, **options))
        )
        stack.push_async_callback(client.close)
        return client

    async with AsyncExitStack() as stack:
        yield open_client


@pytest.fixture
def client(connect, shared_server):
    return connect(shared_server.address)


@pytest.fixture
def proxy(shared_server):
    with closing(Proxy(shared_server.port)) as running:
        yield running


@pytest.fixture
def name():
    """A conversation id that no other test uses."""
    return uuid4().hex


@pytest.fixture(scope="session")
def pipeline(tiny_model):
    return Pipeline.load(tiny_model)


@pytest.fixture(scope="session")
def small_server(other_model):
    """A window of 4, batches of 7 turns and texts of 200 characters at most, and no Redis."""
    with Server(other_model, max_batch_turns=7, max_text_characters=200) as running:
        yield running


@pytest.fixture(scope="module")
def fragile_redis():
    with Redis() as running:
        yield running


@pytest.fixture(scope="module")
def fragile_server(tiny_model, fragile_redis):
    """For tests that restart it or its Redis. They leave both running."""
    with Server(tiny_model, redis=fragile_redis.url) as running:
        yield running
