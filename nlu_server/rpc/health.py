"""Keeps the standard health service true."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping

from grpc_health.v1 import health, health_pb2

from nlu_server import metrics
from nlu_server.refusals import RefusedError
from nlu_server.unary import SERVICE_NAME

_log = logging.getLogger(__name__)

LIVENESS = "liveness"

_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING
_INTERVAL_SECONDS = 0.5

Check = Callable[[], Awaitable[None]]


class Health:
    """Ready while every check passes. Alive for as long as the event loop answers."""

    def __init__(self, checks: Mapping[str, Check]) -> None:
        self.servicer = health.aio.HealthServicer()
        self.ready = False
        self._checks = checks
        self._problems: dict[str, str | None] = dict.fromkeys(checks, "not checked yet")

    async def start(self) -> None:
        """Call before listening: the servicer is born saying that all is well."""
        await self.servicer.set(LIVENESS, _SERVING)
        await self.set_ready(False)

    async def watch(self) -> None:
        # Side by side, so that one that hangs does not hide the other's news.
        await asyncio.gather(*(self._watch(name, check) for name, check in self._checks.items()))

    async def set_ready(self, ready: bool) -> None:
        self.ready = ready
        for service in (health.OVERALL_HEALTH, SERVICE_NAME):
            await self.servicer.set(service, _SERVING if ready else _NOT_SERVING)

    async def _watch(self, name: str, check: Check) -> None:
        while True:
            problem = None
            try:
                await check()
            except Exception as error:
                problem = str(RefusedError.of(error))
            metrics.UP.labels(name).set(problem is None)
            if problem != self._problems[name]:
                self._problems[name] = problem
                ready = not any(self._problems.values())
                await self.set_ready(ready)
                if problem:
                    _log.warning("not ready", extra={"dependency": name, "reason": problem})
                elif ready:
                    _log.info("ready")
            await asyncio.sleep(_INTERVAL_SECONDS)
