"""Builds the HTTP server, binds its port, and stops it."""

import asyncio
import logging
import time
from http import HTTPStatus
from typing import Any
from weakref import WeakKeyDictionary

from aiohttp import web

from nlu_data.errors import UserError
from nlu_server.rpc.health import Health
from nlu_server.service.admission import largest_request
from nlu_server.service.auth import tls_context
from nlu_server.service.calls import Service
from nlu_server.settings import Settings
from nlu_server.web.bodies import Uploads
from nlu_server.web.handlers import Handler

_CONNECTION_OPTIONS: dict[str, Any] = {
    "access_log": None,
    # A small compressed body can unpack to a huge one.
    "auto_decompress": False,
    # The rest of a refused body is read for this long, so that its sender sees the answer. A drain waits for that.
    "lingering_time": 2,
    # It is the caller of `drain` that keeps the time.
    "shutdown_timeout": None,
}


class HttpListener:
    def __init__(self, settings: Settings, service: Service, health: Health) -> None:
        self._settings = settings
        self._health = health
        self._uploads = Uploads()
        # aiohttp runs one task for each connection.
        self._first_answers: WeakKeyDictionary[asyncio.Task[None], float] = WeakKeyDictionary()
        self._handler = Handler(settings, service, self._uploads)
        app = web.Application(client_max_size=largest_request(settings.limits))
        app.router.add_get("/ready", self._ready)
        app.router.add_route("*", "/{path:.*}", self._call)
        self._runner = web.AppRunner(app, **_CONNECTION_OPTIONS)
        # It logs an error for every malformed request. The handler logs the failures that are the server's own.
        logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)

    async def start(self, port: int, shared: bool) -> int:
        """Return the port that was bound."""
        await self._runner.setup()
        host, tls = str(self._settings.address), tls_context(self._settings)
        site = web.TCPSite(self._runner, host, port, ssl_context=tls, reuse_port=shared)
        try:
            await site.start()
        except OSError as error:
            raise UserError(f"cannot listen on {self._settings.endpoint(port)}: {error.strerror}") from error
        return site.port

    async def drain(self) -> None:
        """Take no more requests, and return once those that have been read are answered."""
        self._uploads.stop()
        await self._runner.cleanup()

    async def _ready(self, request: web.Request) -> web.Response:
        return web.Response(status=HTTPStatus.OK if self._health.ready else HTTPStatus.SERVICE_UNAVAILABLE)

    async def _call(self, request: web.Request) -> web.Response:
        response = await self._handler.handle(request)
        now, limit = time.monotonic(), self._settings.max_connection_age
        if self._uploads.stopping or (limit and now - self._first_answers.setdefault(request.task, now) >= limit):
            response.force_close()
        return response
