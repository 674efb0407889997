"""Redis alone, under Sentinel and as a cluster, with and without a password and TLS, and through failovers."""

import asyncio
import os
import signal
import tempfile
from contextlib import closing
from functools import partial

import pytest

from harness.proxy import Proxy
from harness.servers import LOOPBACK, PATIENCE, free_port, wait_until
from harness.topologies import sentinel_config, url_of, wait_for_copy
from nlu_server.errors import UnavailableError
from nlu_server.stores import START
from tests.server.parts import once_available, redis_store

PASSWORD = "hunter2"


async def append_to_each(store, stamps):
    """Add an entry to many conversations at once, and return their new stamps."""
    entries = {name: os.urandom(16) for name in stamps}
    results = await asyncio.gather(*(store.append(name, stamps[name], [entries[name]]) for name in stamps))
    assert results == [None] * len(stamps)
    return entries


@pytest.fixture(params=["secured and killed", "plain and hung"])
def trial(request, start_redis, certificates):
    """How to start a node, and the signal by which one fails."""
    if request.param == "plain and hung":
        return start_redis, signal.SIGSTOP
    return partial(start_redis, password=PASSWORD, tls=certificates), signal.SIGKILL


async def test_a_redis_on_a_unix_socket_works(start_redis):
    with tempfile.TemporaryDirectory() as folder:
        start_redis(f"unixsocket {folder}/socket")
        store = redis_store(f"unix://{folder}/socket")
        await append_to_each(store, {"c": START})
        await store.close()


async def test_a_lone_redis_needs_the_right_password_and_a_trusted_certificate(start_redis, certificates):
    url = start_redis(password=PASSWORD, tls=certificates).url
    right, wrong, untrusting = map(redis_store, [url, url.replace(PASSWORD, "hunter3"), url.partition("?")[0]])
    await append_to_each(right, {"c": START})
    with pytest.raises(UnavailableError, match="refused the user name or password") as failure:
        await wrong.read("c")
    assert "hunter" not in str(failure.value)
    with pytest.raises(UnavailableError):
        await untrusting.read("c")
    await asyncio.gather(right.close(), wrong.close(), untrusting.close())


@pytest.fixture
async def behind_one_address(start_redis):
    """A store with two connections to `old` through `address`, and the stamps that its replica `new` has too."""
    old = start_redis()
    new = start_redis(f"replicaof {LOOPBACK} {old.port}")
    with closing(Proxy(old.port)) as address:
        store = redis_store(f"redis://{address.address}")
        # More calls than one trip takes.
        stamps = await append_to_each(store, dict.fromkeys(map(str, range(200)), START))
        assert address.accepted == 2
        wait_for_copy(old, new)
        new.client.replicaof("NO", "ONE")
        address.target = new.port
        yield store, stamps, address, old, new
        await store.close()


@pytest.mark.parametrize("answer", ["READONLY", "MASTERDOWN", "NOREPLICAS", "LOADING"])
async def test_after_a_failover_behind_one_address_no_turn_is_refused_whatever_the_old_master_answers(
    behind_one_address, answer
):
    store, stamps, address, old, new = behind_one_address
    if answer == "NOREPLICAS":
        old.client.config_set("min-replicas-to-write", 1)
    elif answer == "LOADING":
        new.client.mset({f"filler{number}": os.urandom(2048) for number in range(2 * PATIENCE)})
        new.client.config_set("repl-backlog-size", 1)
        old.client.set("a write of its own, so that it must load everything", 1)
        old.client.config_set("key-load-delay", 500_000, "loading-process-events-interval-bytes", 1024)
        old.client.replicaof(LOOPBACK, new.port)
        wait_until(lambda: old.client.info("persistence")["loading"], "the old master to load")
    else:
        old.client.config_set("replica-serve-stale-data", "yes" if answer == "READONLY" else "no")
        old.client.replicaof(LOOPBACK, free_port())

    stamps = await append_to_each(store, stamps)
    assert [(await store.read_last(name, 1)).entries for name in stamps] == [[stamp] for stamp in stamps.values()]
    wait_until(lambda: address.ports_in_use() == {new.port}, "every connection to move")


async def test_after_a_failover_behind_one_address_a_store_that_only_reads_moves_at_its_next_check(behind_one_address):
    store, stamps, address, old, _ = behind_one_address
    old.client.replicaof(LOOPBACK, free_port())
    writer = redis_store(f"redis://{address.address}")
    stamps = await append_to_each(writer, stamps)
    await writer.close()

    await store.check()
    tails = await asyncio.gather(*(store.read_last(name, 1) for name in stamps))
    assert [tail.entries for tail in tails] == [[stamp] for stamp in stamps.values()]


async def test_an_address_that_still_leads_to_a_replica_is_said_to_and_is_tried_again(behind_one_address):
    store, stamps, address, old, new = behind_one_address
    old.client.replicaof(LOOPBACK, new.port)
    wait_for_copy(new, old)
    address.target = old.port
    with pytest.raises(UnavailableError, match="read-only replica"):
        await store.append("new", START, [os.urandom(16)])
    address.target = new.port
    await append_to_each(store, stamps)


async def test_under_sentinel_conversations_follow_the_master(trial):
    start, fault = trial
    master = start()
    replica = start(f"replicaof {LOOPBACK} {master.port}")
    watch = sentinel_config(master)
    wait_for_copy(master, replica)
    sentinel, hung = start(*watch, password="other", sentinel=True), start(password="other", sentinel=True)
    url = url_of("sentinel", [master, sentinel], "/main/0", "sentinel_password=other")
    store = redis_store(url.replace(master.address, hung.address), timeout=2)

    with hung.frozen():
        await once_available(store.check)
    stamps = await append_to_each(store, dict.fromkeys("abc", START))
    wait_for_copy(master, replica)
    wait_until(lambda: sentinel.client.sentinel_slaves("main"), "Sentinel to find the replica")
    master.process.send_signal(fault)
    await once_available(store.check)
    stamps = await append_to_each(store, stamps)

    sentinel.kill()
    hung.kill()
    await store.check()
    await append_to_each(store, stamps)
    await store.close()


async def test_in_a_cluster_conversations_spread_over_the_shards_and_survive_the_loss_of_one(trial):
    start, fault = trial
    buses = [free_port() for _ in range(3)]
    config = ["cluster-enabled yes", "cluster-node-timeout 2000"]
    left, right, spare = nodes = [start(*config, f"cluster-port {bus}") for bus in buses]
    left.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
    right.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
    for first, second in [(0, 1), (0, 2), (1, 2)]:
        nodes[first].client.execute_command("CLUSTER", "MEET", LOOPBACK, nodes[second].port, buses[second])

    def all_see_a_whole_cluster():
        return all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in nodes)

    wait_until(all_see_a_whole_cluster, "the cluster to form")
    spare.client.execute_command("CLUSTER", "REPLICATE", right.client.execute_command("CLUSTER", "MYID"))
    store = redis_store(url_of("cluster", [right, left]), timeout=2)

    await once_available(store.check)
    stamps = await append_to_each(store, dict.fromkeys(map(str, range(40)), START))
    assert min(left.client.dbsize(), right.client.dbsize()) > 5

    mistaken = redis_store(left.url)
    answers = await asyncio.gather(*map(mistaken.read, stamps), return_exceptions=True)
    assert any("redis+cluster://" in str(answer) for answer in answers)

    wait_for_copy(right, spare)
    right.process.send_signal(fault)
    with pytest.raises(UnavailableError):
        await store.check()
    spare.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
    nodes.remove(right)
    wait_until(all_see_a_whole_cluster, "the cluster to heal")
    await once_available(store.check)
    await append_to_each(store, stamps)
    await asyncio.gather(store.close(), mistaken.close())
