"""Builds the gRPC servers, with their check of the bearer token, and binds their ports."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from nlu_data.errors import UserError
from nlu_server.rpc.handlers import handlers
from nlu_server.rpc.health import Health
from nlu_server.rpc.requests import FLOW_CONTROL_BYTES
from nlu_server.service.admission import largest_request
from nlu_server.service.auth import TOKEN_ADVICE, admits, tls_context
from nlu_server.service.calls import SERVICE_NAME, STREAM_AGES, Service
from nlu_server.settings import Settings

_MAX_OPTION = 2**31 - 1
# On one connection. A client keeps further calls waiting on its own side, where they cost the server nothing.
_CONCURRENT_CALLS = 1024

_CONNECTION_OPTIONS = {
    # Find clients that vanished, whose streams count against the limit.
    "grpc.keepalive_time_ms": 60_000,
    "grpc.keepalive_timeout_ms": 20_000,
    # By default a client that pings more than once in five minutes is dropped.
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.min_ping_interval_without_data_ms": 500,
    "grpc.http2.max_pings_without_data": 0,
    # By default gRPC cancels calls, with no reason given, once a thousand wait for the event loop or one has waited
    # for 30 seconds. The service's own queues refuse them as overloaded.
    "grpc.server.max_pending_requests": _MAX_OPTION,
    "grpc.server.max_pending_requests_hard_limit": _MAX_OPTION,
    "grpc.server_max_unrequested_time_in_server": 3600,
    # Or the flow control window of every call that has not been read yet would grow to several megabytes.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": FLOW_CONTROL_BYTES,
    # Or gRPC would reset some of the calls that are within `max_concurrent_streams`.
    "grpc.http.overload_protection": 0,
}


async def _refuse(requests: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, TOKEN_ADVICE)


class TokenInterceptor(grpc.aio.ServerInterceptor):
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


class Listener(NamedTuple):
    server: grpc.aio.Server
    port: int


def listen(settings: Settings, port: int, shared: bool, service: Service, status: Health) -> Listener:
    """The service, with health and reflection."""
    options = _options(shared) | {"grpc.max_receive_message_length": largest_request(settings.limits)}
    options["grpc.max_concurrent_streams"] = settings.max_streams + _CONCURRENT_CALLS
    if age := settings.max_connection_age:
        options["grpc.max_connection_age_ms"] = int(age * 1000)
        # The service ends old streams gently. This cuts off only those whose clients have stopped reading.
        options["grpc.max_connection_age_grace_ms"] = int((age * STREAM_AGES[1] + settings.drain_timeout) * 1000)
    server = grpc.aio.server(
        handlers=[handlers(service, settings.limits)],
        interceptors=[TokenInterceptor(settings.token)] if settings.token else None,
        options=[(name, min(value, _MAX_OPTION)) for name, value in options.items()],
    )
    health_pb2_grpc.add_HealthServicer_to_server(status.servicer, server)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return _bind(server, settings.endpoint(port), _credentials(settings))


def listen_for_probes(endpoint: str, shared: bool, status: Health) -> Listener:
    """Health alone and without TLS, which Kubernetes' probes cannot speak."""
    server = grpc.aio.server(options=list(_options(shared).items()))
    health_pb2_grpc.add_HealthServicer_to_server(status.servicer, server)
    return _bind(server, endpoint, None)


def _options(shared: bool) -> dict[str, int]:
    # By default a second server would share the port without a word, and get half of its calls.
    return _CONNECTION_OPTIONS | {"grpc.so_reuseport": int(shared)}


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    # This says what is wrong with the files, of which gRPC would say only that it failed to bind.
    tls_context(settings)
    client_ca = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
    pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
    return grpc.ssl_server_credentials([pair], client_ca, require_client_auth=client_ca is not None)


def _bind(server: grpc.aio.Server, endpoint: str, credentials: grpc.ServerCredentials | None) -> Listener:
    try:
        port = server.add_secure_port(endpoint, credentials) if credentials else server.add_insecure_port(endpoint)
    except RuntimeError as error:
        raise UserError(f"cannot listen on {endpoint}: the port is in use, or is not this user's to take") from error
    return Listener(server, port)
