"""The processes that a fault run disturbs, all on loopback."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.reliability.models import ModelLink
from benchmarks.reliability.redis_pair import RedisPair
from harness.proxy import Proxy
from harness.servers import Server
from harness.triton import Triton

_ROUTES = 10
_REPAIRS = {"replayed": "nlu_replayed_turns_total", "restored": "nlu_restored_turns_total"}


class Route:
    """One client's way to a server, as through a load balancer."""

    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy
        # Turns that a caller has said and has no answer to.
        self.in_flight = 0


class Deployment:
    """Two servers that share Redis, the first through Sentinel and the second through one address.

    With `with_triton`, the first runs its model there, through `triton_endpoint`.
    """

    def __init__(self, stack: ExitStack, scratch: Path, models: Sequence[Path], with_triton: bool) -> None:
        self.link = ModelLink(scratch, models)
        self.redis = RedisPair(stack)
        self.triton = stack.enter_context(_triton(scratch, models)) if with_triton else None
        self.triton_endpoint = self.triton and stack.enter_context(closing(Proxy(self.triton.port)))
        dependencies = [
            (self.redis.sentinel_url, self.triton_endpoint and self.triton_endpoint.address),
            (f"redis://{self.redis.endpoint.address}", None),
        ]
        # Each takes a new model only when it is told to, so that the two often hold different ones.
        self.servers = [
            stack.enter_context(Server(self.link.path, redis=redis, triton=triton, reload_interval=0))
            for redis, triton in dependencies
        ]
        self.routes = [Route(stack.enter_context(closing(Proxy(None)))) for _ in range(_ROUTES)]
        self.balance()
        self.repairs: Counter[str] = Counter()

    def balance(self) -> None:
        """Give each server half of the routes."""
        for number, route in enumerate(self.routes):
            port = self.servers[number % 2].port
            if route.proxy.target != port:
                route.proxy.target = port
                route.proxy.cut()

    def routes_to(self, server: Server) -> list[Route]:
        return [route for route in self.routes if route.proxy.target == server.port]

    def divert(self, routes: Sequence[Route]) -> None:
        """Send these routes' next connections to the other server."""
        for route in routes:
            route.proxy.target = next(server.port for server in self.servers if server.port != route.proxy.target)

    def count_repairs(self, server: Server) -> None:
        """Add the server's counts to `repairs`. Call it once for each process, before it ends."""
        self.repairs.update({name: int(server.metric(sample)) for name, sample in _REPAIRS.items()})


def _triton(scratch: Path, models: Sequence[Path]) -> Triton:
    from nlu_trainer.export.triton import export

    for model in models:
        export(model, scratch / "repository")
    return Triton(scratch / "repository", scratch)
