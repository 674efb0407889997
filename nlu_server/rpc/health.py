"""Keeps the standard health service true."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from grpc_health.v1 import health, health_pb2

from nlu_server import metrics
from nlu_server.messages import RefusedError
from nlu_server.service.calls import SERVICE_NAME

_log = logging.getLogger(__name__)

LIVENESS = "liveness"
ROUTING = "routing"

_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING
_INTERVAL_SECONDS = 0.5

Check = Callable[[], Awaitable[None]]


class Health:
    """Ready while both checks pass. Alive for as long as the event loop answers.

    Worth routing to once it has been ready, for as long as its model runs: all replicas lose the store together, and
    taking them all out of service would stop the calls that need no store.
    """

    def __init__(self, store: Check, model: Check) -> None:
        self.servicer = health.aio.HealthServicer()
        self.ready = False
        self._routable = False
        self._checks = {"store": store, "model": model}
        self._problems: dict[str, str | None] = dict.fromkeys(self._checks, "not checked yet")

    async def start(self) -> None:
        """Call before listening: the servicer is born saying that all is well."""
        await self.servicer.set(LIVENESS, _SERVING)
        await self.withdraw()

    async def watch(self) -> None:
        # Side by side, so that one that hangs does not hide the other's news.
        await asyncio.gather(*(self._watch(name, check) for name, check in self._checks.items()))

    async def withdraw(self) -> None:
        await self._publish(ready=False, routable=False)

    async def _publish(self, ready: bool, routable: bool) -> None:
        self.ready, self._routable = ready, routable
        for service, serving in ((health.OVERALL_HEALTH, ready), (SERVICE_NAME, ready), (ROUTING, routable)):
            await self.servicer.set(service, _SERVING if serving else _NOT_SERVING)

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
                await self._publish(ready, ready or (self._routable and not self._problems["model"]))
                if problem:
                    _log.warning("not ready", extra={"dependency": name, "reason": problem})
                elif ready:
                    _log.info("ready")
            await asyncio.sleep(_INTERVAL_SECONDS)
