"""The faults. Each calls `lands` at the moment when it takes effect, and returns once its processes are back."""

import random
import time
from collections.abc import Callable, Sequence

from benchmarks.reliability.deployment import Deployment, Route
from harness.servers import wait_until

# Takes the routes whose turns the fault can harm.
Lands = Callable[[Sequence[Route]], None]
Strike = Callable[[Deployment, random.Random, Lands], None]

# Time for some turns to be stored while their answers, or their copies on the replica, go missing.
_LOSS_SECONDS = 0.15
_FREEZE_SECONDS = 0.5


def kill_a_server(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    _replace_a_server(deployment, chance, lands, gently=False)


def drain_a_server(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    _replace_a_server(deployment, chance, lands, gently=True)


def freeze_a_server(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    """It wakes with turns in hand that its clients have since sent to the other."""
    server = chance.choice(deployment.servers)
    routes = deployment.routes_to(server)
    with server.frozen():
        lands(routes)
        deployment.divert(routes)
        for route in routes:
            route.proxy.cut()
        time.sleep(_FREEZE_SECONDS)


def cut_connections(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    """Answers are dropped first, so that the cut finds turns that are stored and not acknowledged."""
    routes = chance.sample(deployment.routes, chance.randint(1, len(deployment.routes)))
    for route in routes:
        route.proxy.lose_responses()
    lands(routes)
    time.sleep(_LOSS_SECONDS)
    deployment.divert(routes[::2])
    for route in routes:
        route.proxy.cut()


def restart_redis_empty(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    redis = deployment.redis
    redis.replica.kill()
    lands(deployment.routes)
    redis.master.restart()
    redis.replica.start()
    redis.mend()


def fail_over_sentinel(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    """The replica that is promoted lacks the newest turns, which were acknowledged."""
    redis = deployment.redis
    with redis.replica_cut_off():
        time.sleep(_LOSS_SECONDS)
        lands(deployment.routes)
        redis.master.kill()
    redis.wait_for_promotion()
    redis.master.start()
    redis.mend()


def fail_over_one_address(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    """The old master becomes a replica and keeps its connections. What it took since the promotion is lost."""
    redis = deployment.redis
    redis.ask_for_failover()
    lands(deployment.routes)
    redis.wait_for_promotion()
    redis.mend()
    wait_until(lambda: redis.endpoint.ports_in_use() == {redis.master.port}, "the server to leave the old master")


def restart_triton(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    assert deployment.triton
    server = deployment.servers[0]
    lands(deployment.routes_to(server))
    deployment.triton.kill()
    deployment.triton.start()
    wait_until(server.is_serving, "the server to find Triton again")


def silence_triton(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    """Its connection stays open and carries nothing, while a new one would be answered."""
    endpoint, server = deployment.triton_endpoint, deployment.servers[0]
    assert endpoint
    accepted = endpoint.accepted
    endpoint.go_silent()
    lands(deployment.routes_to(server))
    wait_until(lambda: endpoint.accepted > accepted and server.is_serving(), "the server to connect to Triton again")


def fail_every_model_call(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    """It lasts until the server's health says so."""
    assert deployment.triton
    server = deployment.servers[0]
    with deployment.triton.failing():
        lands(deployment.routes_to(server))
        wait_until(lambda: not server.is_serving("routing"), "the server to notice")
    wait_until(server.is_serving, "the server to recover")


def swap_the_model(deployment: Deployment, chance: random.Random, lands: Lands) -> None:
    server = chance.choice(deployment.servers)
    deployment.link.swap(server)
    lands(deployment.routes_to(server))


NEED_TRITON: tuple[Strike, ...] = (restart_triton, silence_triton, fail_every_model_call)


def _replace_a_server(deployment: Deployment, chance: random.Random, lands: Lands, gently: bool) -> None:
    server = chance.choice(deployment.servers)
    routes = deployment.routes_to(server)
    deployment.count_repairs(server)
    deployment.divert(routes)
    lands(routes)
    if gently and server.stop() != 0:
        raise RuntimeError(f"the server did not stop cleanly:\n{server.output}")
    server.restart()
