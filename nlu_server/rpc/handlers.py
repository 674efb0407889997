"""Carries the service's calls and failures over gRPC."""

from collections.abc import AsyncIterator, Awaitable
from typing import Any, NoReturn

import grpc
from google.protobuf.message import Message
from google.rpc import status_pb2
from grpc_status import rpc_status

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.limits import Limits
from nlu_server.messages import Answer, RefusedError
from nlu_server.rpc.requests import UploadSlots, parse
from nlu_server.service.calls import SERVICE_NAME, Service, UnaryCall, unary_calls

_Context = grpc.aio.ServicerContext[bytes, bytes]

_CODES = {
    pb.ERROR_REASON_INVALID: grpc.StatusCode.INVALID_ARGUMENT,
    pb.ERROR_REASON_CONFLICT: grpc.StatusCode.ALREADY_EXISTS,
    pb.ERROR_REASON_GAP: grpc.StatusCode.FAILED_PRECONDITION,
    pb.ERROR_REASON_TOO_OLD: grpc.StatusCode.OUT_OF_RANGE,
    pb.ERROR_REASON_DELETED: grpc.StatusCode.NOT_FOUND,
    pb.ERROR_REASON_SUPERSEDED: grpc.StatusCode.ABORTED,
    pb.ERROR_REASON_OVERLOADED: grpc.StatusCode.RESOURCE_EXHAUSTED,
    pb.ERROR_REASON_UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
}

# Clients drop a status whose trailers pass 8 KB, and these are sent in base64.
_MAX_ERROR_BYTES = 4096
# Requests that are read at once. Each may be as large as the fullest valid batch.
_BATCH_SLOTS, _OTHER_SLOTS = 4, 6


def handlers(service: Service, limits: Limits) -> "grpc.GenericRpcHandler":
    """The handlers take bytes and parse them, since gRPC would end a whole stream over one malformed request."""

    async def stream_turns(requests: AsyncIterator[bytes], context: _Context) -> None:
        def write(answer: Answer) -> Awaitable[None]:
            if isinstance(answer, pb.Prediction):
                return context.write(pb.StreamTurnsResponse(prediction=answer).SerializeToString())
            return context.write(pb.StreamTurnsResponse(error=answer).SerializeToString())

        try:
            await service.stream_turns(_turns(requests, limits), write)
        except RefusedError as refusal:
            await _abort(context, refusal.report())
        except grpc.aio.InternalError:
            # This is how a write fails when the client has left, which is no fault of the server's.
            return

    # Batches have slots of their own, so that they hold up no live turn.
    batches, others = UploadSlots(_BATCH_SLOTS), UploadSlots(_OTHER_SLOTS)
    methods = {
        name: _unary(call, batches if call.request is pb.LabelBatchRequest else others, limits)
        for name, call in unary_calls(service).items()
    }
    methods["StreamTurns"] = grpc.stream_stream_rpc_method_handler(stream_turns)
    return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)


def _unary(call: UnaryCall, slots: UploadSlots, limits: Limits) -> "grpc.RpcMethodHandler[Any, Any]":
    async def read(context: _Context) -> Message:
        async with slots.take():
            call.refuse_if_full()
            data = await context.read()
            if not isinstance(data, bytes):
                raise RefusedError(pb.ERROR_REASON_INVALID, "the call ended without a request")
            return await parse(call.request, data, limits)

    async def handle(_: AsyncIterator[bytes], context: _Context) -> bytes:
        try:
            response = await call.answer(await read(context))
        except Exception as error:
            response = RefusedError.of(error).report()
        if isinstance(response, pb.TurnError):
            await _abort(context, response)
        return response.SerializeToString()

    # It is the same on the wire. With a unary handler, gRPC would read any number of requests at once.
    return grpc.stream_unary_rpc_method_handler(handle)


async def _turns(requests: AsyncIterator[bytes], limits: Limits) -> AsyncIterator[pb.Turn | pb.TurnError]:
    async for data in requests:
        try:
            yield (await parse(pb.StreamTurnsRequest, data, limits)).turn
        except RefusedError as refusal:
            yield refusal.report()


async def _abort(context: _Context, error: pb.TurnError) -> NoReturn:
    if error.ByteSize() > _MAX_ERROR_BYTES:
        error.conversation_id = error.turn_id = ""
    rich = status_pb2.Status(code=_CODES[error.reason].value[0], message=error.message)
    rich.details.add().Pack(error)
    status = rpc_status.to_status(rich)
    await context.abort(status.code, status.details, status.trailing_metadata)
