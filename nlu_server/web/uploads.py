"""Reads requests' bodies, within a size and a time, and within a bound on all that are arriving."""

import asyncio

from aiohttp import web
from aiohttp.http import HttpProcessingError

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.admission import UPLOAD_SECONDS
from nlu_server.refusals import RefusedError

JSON = "application/json"

# As many bodies of the largest size may be arriving at once. Small ones, which live turns are, are never turned away.
_LARGEST_AT_ONCE = 2
_SMALL_BYTES = 64 << 10


class Uploads:
    def __init__(self) -> None:
        self._deadlines: set[asyncio.Timeout] = set()
        self._bytes = 0
        self.stopping = False

    async def read(self, request: web.Request) -> bytes:
        # A web page may send any other type, or none, without its browser asking the server first.
        if request.content_type != JSON:
            raise web.HTTPUnsupportedMediaType(text=f"send 'Content-Type: {JSON}'")
        try:
            return await self._read_in_time(request)
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            if self.stopping:
                raise RefusedError(pb.ERROR_REASON_UNAVAILABLE, "the server is stopping: send it again") from None
            raise web.HTTPRequestTimeout(
                text=f"the body broke off, or took more than {UPLOAD_SECONDS} seconds"
            ) from None

    def stop(self) -> None:
        """Give up on bodies that are still arriving. Once aiohttp is closing it reads no more, so they never would."""
        self.stopping = True
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)

    async def _read_in_time(self, request: web.Request) -> bytes:
        body, limit = bytearray(), request.client_max_size
        async with asyncio.timeout(0 if self.stopping else UPLOAD_SECONDS) as deadline:
            self._deadlines.add(deadline)
            try:
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._bytes += len(chunk)
                    if len(body) > limit:
                        raise web.HTTPRequestEntityTooLarge(limit, text=f"the body is past the limit of {limit} bytes")
                    if len(body) > _SMALL_BYTES and self._bytes > _LARGEST_AT_ONCE * limit:
                        raise RefusedError(pb.ERROR_REASON_OVERLOADED, "too many large bodies are arriving at once")
                return bytes(body)
            finally:
                self._bytes -= len(body)
                self._deadlines.discard(deadline)
