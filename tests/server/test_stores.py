"""What each store promises beyond the rules of order: expiry, bounds and keys."""

import asyncio
import hashlib
import os

import pytest

from harness.servers import free_port, wait_until
from nlu_client.transcript import RESTORE_SECONDS
from nlu_data.errors import UserError
from nlu_server.errors import UnavailableError
from nlu_server.stores import DELETED, DELETION_SECONDS, START, Tail
from nlu_server.stores.memory import MemoryStore
from tests.server.calls import new_id
from tests.server.parts import memory_store, once_available, redis_store


def entry(size=32):
    return os.urandom(size)


async def test_a_reader_gets_only_what_it_has_not_seen(store):
    entries = [entry() for _ in range(70)]
    assert await store.append("c", START, entries) is None
    for after, wanted in [
        (entries[-1], Tail([], follows=True)),
        (entries[-3], Tail(entries[-2:], follows=True)),
        (entries[0], Tail(entries[-64:], follows=False)),
        (START, Tail(entries[-64:], follows=False)),
    ]:
        tail = await store.read("c", after[:16])
        assert tail._replace(entries=list(tail.entries)) == wanted


async def test_in_memory_a_conversation_and_a_deletion_expire_once_idle():
    now = 0
    store, first = memory_store(ttl=10, clock=lambda: now), entry()
    await store.append("c", START, [first])
    await store.delete("gone")
    now = 9
    await store.append("c", first[:16], [entry()])
    assert (await store.read("gone")).deleted
    now = 18
    assert len((await store.read("c")).entries) == 2
    assert not (await store.read("gone")).deleted
    now = 20
    assert not (await store.read("c")).entries
    now = RESTORE_SECONDS + 60
    assert await store.deletion_id("gone") and not await store.deletion_id("c")
    now = DELETION_SECONDS
    assert not await store.deletion_id("gone")


async def test_in_redis_every_write_sets_the_time_to_live_afresh(shared_redis):
    prefix, first = new_id(), entry()
    store = redis_store(shared_redis.url, prefix, ttl=1800)
    await store.append("c", START, [first])
    (key,) = shared_redis.client.keys(f"{prefix}:*")
    for write in (store.append("c", first[:16], [entry()]), store.delete("c")):
        assert 1700 < shared_redis.client.ttl(key) <= 1800
        shared_redis.client.expire(key, 100)
        await write
    assert 1700 < shared_redis.client.ttl(key) <= 1800
    assert RESTORE_SECONDS < shared_redis.client.ttl(key + b":deletion") <= DELETION_SECONDS
    await store.close()


async def test_a_full_memory_store_drops_the_longest_idle_and_remembers_deletions():
    store = MemoryStore(600, max_bytes=100_000)
    await store.delete("gone")
    for number in range(1000):
        await store.append(str(number), START, [entry(1000)])
    kept = [number for number in range(1000) if (await store.read(str(number))).entries]
    assert 20 < len(kept) < 100
    assert kept == list(range(1000 - len(kept), 1000))
    assert (await store.read("gone")).deleted


async def test_a_memory_store_that_had_to_forget_a_deletion_goes_on_deleting_and_restores_nothing():
    now = 0
    store = MemoryStore(600, max_bytes=100_000, clock=lambda: now)
    assert await store.may_restore("0", "")
    for number in range(1000):
        await store.delete(str(number))
    assert (await store.read("999")).deleted and not await store.deletion_id("0")
    assert not await store.may_restore("0", "")
    now = DELETION_SECONDS + 1
    assert await store.may_restore("0", "")


async def test_an_old_deletion_that_redis_lost_erases_what_another_process_restored_meanwhile(start_redis):
    redis = start_redis()
    deleter, other = redis_store(redis.url, ttl=0.01), redis_store(redis.url)
    await deleter.delete("c")
    await asyncio.sleep(0.05)
    redis.client.flushall()
    await other.append("c", START, [entry()])
    await deleter.check()
    assert not (await other.read("c")).entries and not await other.may_restore("c", "")
    for store in (deleter, other):
        await store.close()


async def test_no_id_reaches_another_key_or_another_deployments_conversation(shared_redis):
    prefix = new_id()
    outer, inner = redis_store(shared_redis.url, prefix), redis_store(shared_redis.url, f"{prefix}:b")
    await inner.append("c", START, [entry()])
    await outer.check()
    for name in ["c", "b:c", ":b:c", "*", "{c}", "health", "c\r\nPING"]:
        assert await outer.append(name, START, [entry()]) is None
        await outer.delete(name)
    assert len((await inner.read("c")).entries) == 1
    await asyncio.gather(outer.close(), inner.close())


async def test_calls_that_share_a_run_of_the_script_succeed_and_fail_each_by_itself(shared_redis):
    prefix, first, three = new_id(), entry(), [entry() for _ in range(3)]
    store = redis_store(shared_redis.url, prefix)
    shared_redis.client.set(f"{prefix}:{hashlib.sha256(b'broken').hexdigest()}", "not a list")
    await store.delete("gone")
    won, broken, lost, gone, many, read = await asyncio.gather(
        store.append("c", START, [first]),
        store.append("broken", START, [entry()]),
        store.append("c", START, [entry()]),
        store.append("gone", START, [entry()]),
        store.append("d", START, three),
        store.read("d", three[0][:16]),
        return_exceptions=True,
    )
    assert (won, type(broken), lost, gone, many) == (None, UnavailableError, Tail([first], False), DELETED, None)
    assert read == Tail(three[1:], follows=True)
    await store.close()


async def test_a_cluster_behind_one_address_is_sent_one_key_at_a_time(start_redis):
    redis = start_redis("cluster-enabled yes", f"cluster-port {free_port()}")
    redis.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    wait_until(lambda: redis.client.cluster("INFO")["cluster_state"] == "ok", "the cluster to form")
    store = redis_store(redis.url)
    assert await asyncio.gather(*(store.append(name, START, [entry()]) for name in "abc")) == [None] * 3
    await store.close()


async def test_a_reply_that_comes_after_its_timeout_reaches_no_other_call(start_redis):
    redis, first = start_redis(), entry()
    store = redis_store(redis.url, timeout=0.3)
    await once_available(store.append, "c", START, [first])
    with redis.frozen(), pytest.raises(UnavailableError, match="did not answer in time"):
        await store.read("c")
    assert not (await once_available(store.read, "other")).entries
    await store.close()


async def test_a_connection_that_died_while_idle_and_forgotten_scripts_fail_no_call(start_redis):
    redis, first = start_redis(), entry()
    store = redis_store(redis.url)
    await store.append("c", START, [first])
    assert redis.client.client_kill_filter(_type="normal", skipme=True) == 1
    redis.client.script_flush()
    assert await store.append("c", first[:16], [entry()]) is None
    await store.close()


async def test_a_full_redis_refuses_turns_fails_its_check_and_still_deletes(start_redis):
    redis, first = start_redis(), entry()
    store = redis_store(redis.url)
    await store.append("c", START, [first])
    redis.client.config_set("maxmemory", 1)
    for call in (store.check(), store.append("c", first[:16], [entry()])):
        with pytest.raises(UnavailableError, match="out of memory"):
            await call
    await store.delete("c")
    assert (await store.read("c")).deleted
    await store.close()


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:6379",
        "http://:hunter2@127.0.0.1",
        "redis://:hunter2/x@127.0.0.1",
        "redis://:hunter2@127.0.0.1?no_such_option=1",
        "redis+sentinel://:hunter2@127.0.0.1",
        "redis+sentinel://:hunter2@127.0.0.1/main?no_such_option=1",
        "redis+cluster://:hunter2@127.0.0.1/3",
        "redis+cluster://:hunter2@",
    ],
)
def test_a_bad_url_is_explained_without_its_password(url):
    with pytest.raises(UserError, match="redis\\+sentinel://") as failure:
        redis_store(url)
    assert "hunter2" not in str(failure.value)
