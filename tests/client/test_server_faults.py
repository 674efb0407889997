"""Servers that stop, and stores that lose what they held."""

import asyncio
from contextlib import suppress

import pytest

from harness.servers import LOOPBACK, PATIENCE, Server, free_port
from nlu_client import AsyncClient, ContextLostError, DeadlineError, DeletedError
from nlu_client.transcript import Transcript
from nlu_client.v1 import nlu_pb2 as pb
from tests.client.dialogue import ANSWER, OTHER_QUESTION, QUESTION, assert_undisturbed, script, stored, until


@pytest.fixture
def client(connect, fragile_server):
    return connect(fragile_server.address)


@pytest.fixture
def lose_store(fragile_redis):
    return fragile_redis.client.flushall


async def test_a_turn_waits_out_a_redis_that_restarts_empty(client, fragile_server, fragile_redis, pipeline, name):
    await client.conversation(name, shared=False).say(*QUESTION)
    refusals = 'nlu_errors_total{reason="unavailable"}'
    before = fragile_server.metric(refusals)
    fragile_redis.kill()
    task = asyncio.ensure_future(client.conversation(name).say(*ANSWER))
    await until(lambda: fragile_server.metric(refusals) > before)
    await asyncio.to_thread(fragile_redis.start)

    assert_undisturbed(pipeline, [QUESTION, ANSWER], [await task])
    assert stored(fragile_server, name) == [QUESTION, ANSWER]


async def test_a_conversation_longer_than_the_store_keeps_is_restored(
    client, fragile_server, lose_store, pipeline, example
):
    said = [*script(example, 70), QUESTION, ANSWER]
    conversation = client.conversation()
    for turn in said[:-1]:
        await conversation.say(*turn)
    lose_store()

    assert_undisturbed(pipeline, said, [await conversation.interim(*ANSWER)])
    assert_undisturbed(pipeline, said, [await conversation.say(*ANSWER)])
    assert stored(fragile_server, conversation.id) == said[-64:]


async def test_the_newest_turns_that_a_failover_lost_are_restored(client, fragile_server, fragile_redis, name):
    store = fragile_redis.client
    conversation = client.conversation(name)
    await conversation.say(*QUESTION)
    replica = {key: store.dump(key) for key in store.scan_iter()}
    await conversation.say(*OTHER_QUESTION)
    for key, value in replica.items():
        store.restore(key, 0, value, replace=True)
    assert stored(fragile_server, name) == [QUESTION]

    await conversation.say(*ANSWER)
    assert stored(fragile_server, name) == [QUESTION, OTHER_QUESTION, ANSWER]


async def test_a_client_restores_the_turns_that_it_found_on_joining(connect, client, fragile_server, lose_store, name):
    await client.conversation(name).say(*QUESTION)
    joined = connect(fragile_server.address).conversation(name)
    await joined.say(*OTHER_QUESTION)
    lose_store()
    await joined.say(*ANSWER)
    assert stored(fragile_server, name) == [QUESTION, OTHER_QUESTION, ANSWER]


async def test_an_id_that_the_sdk_made_is_restored_though_it_is_looked_up_again(client, fragile_server, lose_store):
    name = client.conversation().id
    await client.conversation(name).say(*QUESTION)
    lose_store()
    await client.conversation(name).say(*ANSWER)
    assert stored(fragile_server, name) == [QUESTION, ANSWER]


@pytest.mark.parametrize("call", ["say", "interim"])
async def test_a_worker_that_looks_a_conversation_up_again_reports_a_loss_and_restores_nothing_stale(
    connect, client, fragile_server, lose_store, name, call
):
    await client.conversation(name).say(*OTHER_QUESTION)
    await connect(fragile_server.address).conversation(name).say(*QUESTION)
    lose_store()

    with pytest.raises(ContextLostError, match="shared=False"):
        await getattr(client.conversation(name), call)(*ANSWER)
    await client.conversation(name).say(*ANSWER)
    assert stored(fragile_server, name) == [ANSWER]


async def test_a_question_that_timed_out_in_the_outage_is_not_stored_after_another_workers(
    connect, client, fragile_server, fragile_redis, name
):
    for turn in (QUESTION, ANSWER):
        await client.conversation(name).say(*turn)
    fragile_redis.kill()
    with pytest.raises(DeadlineError):
        await client.conversation(name).say(*OTHER_QUESTION, timeout=0.2)
    await asyncio.to_thread(fragile_redis.start)
    await connect(fragile_server.address).conversation(name).say("bot", "Would you like a reminder?")

    with pytest.raises(ContextLostError):
        await client.conversation(name).say(*ANSWER)
    await client.conversation(name).say(*ANSWER)
    assert stored(fragile_server, name) == [("bot", "Would you like a reminder?"), ANSWER]


async def test_a_shared_writer_is_told_once_that_others_turns_may_be_lost(connect, fragile_server, lose_store, name):
    bot, user = (connect(fragile_server.address).conversation(name, shared=True) for _ in range(2))
    await bot.say(*QUESTION)
    await user.say(*ANSWER)
    await bot.say(*OTHER_QUESTION)
    lose_store()

    with pytest.raises(ContextLostError, match="other writers"):
        await user.say(*ANSWER)
    assert stored(fragile_server, name) == []
    await user.say(*ANSWER)
    assert stored(fragile_server, name) == [QUESTION, ANSWER, ANSWER]
    with pytest.raises(ContextLostError, match="another writer"):
        await bot.say(*QUESTION)
    assert (await bot.say(*QUESTION)).turn_number == 4


async def test_a_loss_between_a_shared_writers_read_and_its_turn_is_noticed(fragile_server, lose_store, monkeypatch):
    async with AsyncClient(fragile_server.address) as client:
        conversation = client.conversation(shared=True)
        await conversation.say(*ANSWER)
        await conversation.say(*QUESTION)
        compare = Transcript.compare
        monkeypatch.setattr(
            Transcript, "compare", lambda *arguments, **more: (compare(*arguments, **more), lose_store())
        )
        with pytest.raises(ContextLostError):
            await conversation.say(*ANSWER)


async def test_turns_are_not_restored_over_a_strangers(connect, client, fragile_server, lose_store, name):
    for turn in (QUESTION, ANSWER, QUESTION):
        await client.conversation(name).say(*turn)
    lose_store()
    await connect(fragile_server.address).conversation(name).say(*OTHER_QUESTION)
    with pytest.raises(ContextLostError):
        await client.conversation(name).say(*ANSWER)
    assert stored(fragile_server, name) == [OTHER_QUESTION]


def test_a_transcript_with_a_hole_is_not_offered_as_history():
    transcript = Transcript()
    for number in (1, 3):
        transcript.acknowledge(pb.Turn(text="yes", turn_id=str(number)), number)
    with pytest.raises(ContextLostError, match="never saw"):
        transcript.compare(pb.GetConversationResponse(next_turn_number=1))
    assert transcript.request(pb.Turn(text="no", turn_number=1)).history == []


async def test_a_deleted_conversation_is_never_restored(connect, client, fragile_server, lose_store, name):
    other = connect(fragile_server.address)
    await client.conversation(name).say(*QUESTION)
    await other.conversation(name).say(*ANSWER)
    await client.conversation(name).delete()
    with pytest.raises(DeletedError):
        await other.conversation(name).say(*ANSWER)

    for writer in (client, other):
        lose_store()
        with suppress(DeletedError):
            await writer.conversation(name).say(*OTHER_QUESTION)
        assert stored(fragile_server, name) in ([], [OTHER_QUESTION])


async def test_a_deletion_that_redis_lost_is_made_again_before_anything_is_restored(
    connect, client, fragile_server, lose_store, name
):
    conversation = client.conversation(name)
    await conversation.say(*QUESTION)
    await connect(fragile_server.address).delete_conversation(name)
    lose_store()
    with pytest.raises(DeletedError):
        await conversation.say(*ANSWER)
    assert stored(fragile_server, name) == []


async def test_turns_that_a_failover_brought_back_are_erased_again(client, fragile_server, fragile_redis, name):
    store = fragile_redis.client
    await client.conversation(name).say(*QUESTION)
    replica = {key: store.dump(key) for key in store.scan_iter()}
    await client.delete_conversation(name)
    with store.pipeline() as failover:
        failover.flushall()
        for key, value in replica.items():
            failover.restore(key, 0, value or b"")
        failover.execute(raise_on_error=False)
    await until(lambda: stored(fragile_server, name) == [])


async def test_conversations_go_on_while_the_server_drains_and_comes_back(client, fragile_server, pipeline, example):
    said = script(example, 40)
    conversations = [client.conversation() for _ in range(3)]
    for conversation in conversations:
        await conversation.say(*said[0])

    async def go_on(conversation):
        return [await conversation.say(*turn) for turn in said[1:]]

    fragile_server.process.terminate()
    speaking = asyncio.gather(*map(go_on, conversations))
    assert await asyncio.to_thread(fragile_server.process.wait) == 0
    await asyncio.to_thread(fragile_server.restart)

    for conversation, predictions in zip(conversations, await speaking, strict=True):
        last = await conversation.say(*ANSWER)
        assert_undisturbed(pipeline, [*said, ANSWER], [*predictions, last])


async def test_a_stream_that_the_server_ends_to_rebalance_moves_to_another_replica(
    connect, proxy, start_server, shared_server, shared_redis, tiny_model, pipeline
):
    proxy.target = start_server(tiny_model, redis=shared_redis.url, max_connection_age=1).port
    conversation = connect(proxy.address).conversation()
    await conversation.say(*QUESTION)
    proxy.target, connections = shared_server.port, proxy.accepted

    predictions = []
    async with asyncio.timeout(PATIENCE):
        while proxy.accepted == connections:
            predictions.append(await conversation.say(*ANSWER))
            await asyncio.sleep(0.02)
    assert_undisturbed(pipeline, [QUESTION, *[ANSWER] * len(predictions)], predictions)


@pytest.fixture(scope="module")
def storeless_server(tiny_model):
    with Server(tiny_model, redis=f"redis://{LOOPBACK}:{free_port()}", ready=False) as running:
        yield running


@pytest.mark.parametrize("call", ["say", "get_conversation"])
async def test_a_client_leaves_a_replica_that_answers_only_unavailable(
    connect, proxy, storeless_server, shared_server, call
):
    proxy.target = storeless_server.port
    refusals = 'nlu_errors_total{reason="unavailable"}'
    before = storeless_server.metric(refusals)
    client = connect(proxy.address, stall_timeout=0.3)
    task = asyncio.ensure_future(client.conversation().say(*ANSWER) if call == "say" else client.get_conversation("c"))
    await until(lambda: storeless_server.metric(refusals) > before)
    proxy.target = shared_server.port
    # Calls that need no store go on being answered.
    while not task.done():
        await client.model_info()
    assert await task


async def test_a_replica_with_another_model_and_store_takes_over(connect, proxy, small_server):
    conversation = connect(proxy.address).conversation()
    first = await conversation.say(*QUESTION)
    proxy.target = small_server.port
    proxy.cut()
    assert (await conversation.say(*ANSWER)).model_version != first.model_version
    assert stored(small_server, conversation.id) == [QUESTION, ANSWER]
