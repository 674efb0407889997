"""The faults. Each calls `on_effect` at the moment when it takes effect, and returns once its processes are back."""

import random
import time
from collections.abc import Callable, Sequence

from benchmarks.reliability.deployment import Deployment, Route
from harness.servers import wait_until

# Takes the routes whose turns the fault can harm.
OnEffect = Callable[[Sequence[Route]], None]
Fault = Callable[[Deployment, random.Random, OnEffect], None]

# Time for some turns to be stored while their answers, or their copies on the replica, go missing.
_LOSS_SECONDS = 0.15
_FREEZE_SECONDS = 0.5


def kill_a_server(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    _replace_a_server(deployment, chance, on_effect, gently=False)


def drain_a_server(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    _replace_a_server(deployment, chance, on_effect, gently=True)


def freeze_a_server(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    """It wakes with turns in hand that its clients have since sent to the other."""
    server = chance.choice(deployment.servers)
    routes = deployment.routes_to(server)
    with server.frozen():
        on_effect(routes)
        deployment.divert(routes)
        for route in routes:
            route.proxy.cut()
        time.sleep(_FREEZE_SECONDS)


def cut_connections(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    """Answers are dropped first, so that the cut finds turns that are stored and not acknowledged."""
    routes = chance.sample(deployment.routes, chance.randint(1, len(deployment.routes)))
    for route in routes:
        route.proxy.lose_responses()
    on_effect(routes)
    time.sleep(_LOSS_SECONDS)
    deployment.divert(routes[::2])
    for route in routes:
        route.proxy.cut()


def restart_redis_empty(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    redis = deployment.redis
    redis.replica.kill()
    on_effect(deployment.routes)
    redis.master.restart()
    redis.replica.start()
    redis.restore_replication()


def fail_over_sentinel(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    """The replica that is promoted lacks the newest turns, which were acknowledged."""
    redis = deployment.redis
    with redis.replica_cut_off():
        time.sleep(_LOSS_SECONDS)
        on_effect(deployment.routes)
        redis.master.kill()
    redis.wait_for_promotion()
    redis.master.start()
    redis.restore_replication()


def fail_over_one_address(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    """The old master becomes a replica and keeps its connections. What it took since the promotion is lost."""
    redis = deployment.redis
    redis.ask_for_failover()
    on_effect(deployment.routes)
    redis.wait_for_promotion()
    redis.restore_replication()
    wait_until(lambda: redis.endpoint.ports_in_use() == {redis.master.port}, "the server to leave the old master")


def restart_triton(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    assert deployment.triton
    server = deployment.servers[0]
    on_effect(deployment.routes_to(server))
    deployment.triton.kill()
    deployment.triton.start()
    wait_until(server.is_serving, "the server to find Triton again")


def silence_triton(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    """Its connection stays open and carries nothing, while a new one would be answered."""
    endpoint, server = deployment.triton_endpoint, deployment.servers[0]
    assert endpoint
    accepted = endpoint.accepted
    endpoint.go_silent()
    on_effect(deployment.routes_to(server))
    wait_until(lambda: endpoint.accepted > accepted and server.is_serving(), "the server to connect to Triton again")


def fail_every_model_call(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    """It lasts until the server's health says so."""
    assert deployment.triton
    server = deployment.servers[0]
    with deployment.triton.failing():
        on_effect(deployment.routes_to(server))
        wait_until(lambda: not server.is_serving("routing"), "the server to notice")
    wait_until(server.is_serving, "the server to recover")


def swap_the_model(deployment: Deployment, chance: random.Random, on_effect: OnEffect) -> None:
    server = chance.choice(deployment.servers)
    deployment.link.swap(server)
    on_effect(deployment.routes_to(server))


NEED_TRITON: tuple[Fault, ...] = (restart_triton, silence_triton, fail_every_model_call)


def _replace_a_server(deployment: Deployment, chance: random.Random, on_effect: OnEffect, gently: bool) -> None:
    server = chance.choice(deployment.servers)
    routes = deployment.routes_to(server)
    deployment.count_repairs(server)
    deployment.divert(routes)
    on_effect(routes)
    if gently and server.stop() != 0:
        raise RuntimeError(f"the server did not stop cleanly:\n{server.output}")
    server.restart()
