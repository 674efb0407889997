"""Refuses every call but health unless it bears a token."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import grpc
from grpc_health.v1 import health

from nlu_server.access import TOKEN_ADVICE, admits


async def _refuse(requests: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, TOKEN_ADVICE)


class TokenGuard(grpc.aio.ServerInterceptor):
    def __init__(self, tokens: Sequence[str]) -> None:
        self._tokens = tokens

    async def intercept_service(
        self,
        continuation: "Callable[[grpc.HandlerCallDetails], Awaitable[grpc.RpcMethodHandler[Any, Any] | None]]",
        handler_call_details: grpc.HandlerCallDetails,
    ) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if handler_call_details.method.startswith(f"/{health.SERVICE_NAME}/"):
            return await continuation(handler_call_details)
        if admits(self._tokens, str(dict(handler_call_details.invocation_metadata).get("authorization", ""))):
            return await continuation(handler_call_details)
        # A streaming handler suits any call, and runs before a stranger's request has been read.
        return grpc.stream_stream_rpc_method_handler(_refuse)
