"""Carries the service's calls and failures over HTTP."""

from collections.abc import Mapping
from http import HTTPStatus

from aiohttp import hdrs, web
from google.protobuf.message import Message

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.refusals import RefusedError
from nlu_server.service import Service
from nlu_server.settings import Settings
from nlu_server.unary import SERVICE_NAME, UnaryCall, unary_calls
from nlu_server.web.bodies import error_json, read_json, write_json
from nlu_server.web.guard import check_caller
from nlu_server.web.uploads import JSON, Uploads

_STATUSES = {
    pb.ERROR_REASON_INVALID: HTTPStatus.BAD_REQUEST,
    pb.ERROR_REASON_CONFLICT: HTTPStatus.CONFLICT,
    pb.ERROR_REASON_GAP: HTTPStatus.CONFLICT,
    pb.ERROR_REASON_TOO_OLD: HTTPStatus.CONFLICT,
    pb.ERROR_REASON_SUPERSEDED: HTTPStatus.CONFLICT,
    pb.ERROR_REASON_DELETED: HTTPStatus.GONE,
    pb.ERROR_REASON_OVERLOADED: HTTPStatus.TOO_MANY_REQUESTS,
    pb.ERROR_REASON_UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}


class Handler:
    """Answers a POST to a call's gRPC path. Every failure has a `TurnError` for its body."""

    def __init__(self, settings: Settings, service: Service, uploads: Uploads) -> None:
        self._settings = settings
        self._limits = settings.limits
        self._uploads = uploads
        self._calls = {f"/{SERVICE_NAME}/{name}": call for name, call in unary_calls(service).items()}

    async def handle(self, request: web.Request) -> web.Response:
        try:
            check_caller(request, self._settings)
        except web.HTTPError as refusal:
            # The guard has counted it under a reason that the API lacks, so it is not reported again.
            error = pb.TurnError(reason=pb.ERROR_REASON_INVALID, message=refusal.text or "")
            return await _failure(error, refusal.status, refusal.headers)
        try:
            answer = await self._answer(request)
        except web.HTTPError as refusal:
            error = RefusedError(pb.ERROR_REASON_INVALID, refusal.text or "").report()
            return await _failure(error, refusal.status, refusal.headers)
        except Exception as failure:
            answer = RefusedError.of(failure).report()
        if isinstance(answer, pb.TurnError):
            return await _failure(answer, _STATUSES[answer.reason], {})
        return web.Response(body=await write_json(answer), content_type=JSON)

    async def _answer(self, request: web.Request) -> Message:
        call = self._find(request)
        return await call.answer(await read_json(await self._uploads.read(request), call.request, self._limits))

    def _find(self, request: web.Request) -> UnaryCall:
        if request.path not in self._calls:
            raise web.HTTPNotFound(text=f"the paths are {', '.join(self._calls)}")
        if request.method != hdrs.METH_POST:
            raise web.HTTPMethodNotAllowed(request.method, [hdrs.METH_POST], text="every call is a POST")
        return self._calls[request.path]


async def _failure(error: pb.TurnError, status: int, headers: Mapping[str, str]) -> web.Response:
    response = web.Response(body=await error_json(error), status=status, headers=headers)
    response.content_type = JSON
    return response
