"""Reads requests' bodies within limits, and converts between JSON and the API's messages."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf import json_format
from google.protobuf.message import Message

from nlu_client.records import decode_value
from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.limits import Limits
from nlu_server.messages import RefusedError, refuse_if_invalid

JSON = "application/json"

_UPLOAD_SECONDS = 60
# As many bodies of the largest size may be arriving at once. Small ones, which live turns are, are never turned away.
_LARGEST_AT_ONCE = 2
_SMALL_UPLOAD_BYTES = 64 << 10

_Result = TypeVar("_Result")

# Protobuf converts JSON in Python, so a large body would hold up every other turn if it ran on the event loop.
_SMALL_BYTES = 4096
# One thread, since more would only take the interpreter from the event loop more often.
_THREAD = ThreadPoolExecutor(1, "json")
# Room for each turn of a full batch to have its fields and a long list of allowed intents.
_VALUES_PER_TURN = 256

_FIELD = re.compile(r"Failed to parse (\w+) field: ")
_UNKNOWN_FIELD = re.compile(r'Message type "[\w.]+" has no field named "(\w{2,64})" at ')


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
                text=f"the body broke off, or took more than {_UPLOAD_SECONDS} seconds"
            ) from None

    def stop(self) -> None:
        """Give up on bodies that are still arriving. Once aiohttp is closing it reads no more, so they never would."""
        self.stopping = True
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)

    async def _read_in_time(self, request: web.Request) -> bytes:
        body, limit = bytearray(), request.client_max_size
        async with asyncio.timeout(0 if self.stopping else _UPLOAD_SECONDS) as deadline:
            self._deadlines.add(deadline)
            try:
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._bytes += len(chunk)
                    if len(body) > limit:
                        raise web.HTTPRequestEntityTooLarge(limit, text=f"the body is past the limit of {limit} bytes")
                    if len(body) > _SMALL_UPLOAD_BYTES and self._bytes > _LARGEST_AT_ONCE * limit:
                        raise RefusedError(pb.ERROR_REASON_OVERLOADED, "too many large bodies are arriving at once")
                return bytes(body)
            finally:
                self._bytes -= len(body)
                self._deadlines.discard(deadline)


async def read_json(body: bytes, kind: type[Message], limits: Limits) -> Message:
    most_values = _VALUES_PER_TURN * max(limits.max_batch_turns, Limits.max_batch_turns)
    return await _convert(len(body), lambda: _parse(body, kind, most_values))


async def write_json(message: Message) -> bytes:
    return await _convert(message.ByteSize(), lambda: _dump(message))


async def error_json(error: pb.TurnError) -> bytes:
    """In the shape that a stream gives it, so that `prediction` or `error` tells a client which it has."""
    return await write_json(pb.StreamTurnsResponse(error=error))


async def _convert(size: int, work: Callable[[], _Result]) -> _Result:
    return work() if size <= _SMALL_BYTES else await asyncio.get_running_loop().run_in_executor(_THREAD, work)


def _dump(message: Message) -> bytes:
    fields = json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    _rewrite_values(message, fields)
    return orjson.dumps(fields)


def _rewrite_values(message: Any, fields: dict[str, Any]) -> None:
    """Give the entities of each prediction the values that the SDK does. Protobuf alone would write 6 as 6.0."""
    if "prediction" in fields and (entities := fields["prediction"]["entities"]):
        for entity, written in zip(message.prediction.entities, entities, strict=True):
            written["value"] = decode_value(entity.value)
            written["alternatives"] = list(map(decode_value, entity.alternatives))
    for name in fields.keys() & ("texts", "runs", "turns"):
        for part, written in zip(getattr(message, name), fields[name], strict=True):
            _rewrite_values(part, written)


def _count_values(body: bytes, most: int) -> int:
    """Count, without parsing, the commas and opening brackets outside strings. Past `most` the count is rough."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value has two quotation marks at most, and so has its key.
    structure = b"".join(unescaped.split(b'"', 4 * most)[::2])
    return sum(structure.count(mark) for mark in b",[{")


def _parse(body: bytes, kind: type[Message], most_values: int) -> Message:
    # Converting takes time for each value, and the service can apply its limits only after that.
    if len(body) > most_values and (values := _count_values(body, most_values)) > most_values:
        refuse_if_invalid(f"the body has about {values} JSON values, and the limit is {most_values}")
    try:
        fields = orjson.loads(body)
        if isinstance(fields, dict):
            return json_format.ParseDict(fields, kind())
        problem = "it is not a JSON object"
    except orjson.JSONDecodeError as error:
        problem = f"it is not JSON in UTF-8, from line {error.lineno}, column {error.colno}"
    except json_format.ParseError as error:
        problem = _without_values(str(error))
    raise RefusedError(pb.ERROR_REASON_INVALID, f"the body is not a {kind.__name__}: {problem}")


def _without_values(complaint: str) -> str:
    """Keep only the field's name from protobuf's complaint, whose other words may quote a turn."""
    path = []
    while field := _FIELD.match(complaint):
        path.append(field[1])
        complaint = complaint[field.end() :]
    if unknown := _UNKNOWN_FIELD.match(complaint):
        return f"there is no field {'.'.join([*path, unknown[1]])}"
    return f"{'.'.join(path) or 'a field'} has a value of the wrong type, or out of range"
