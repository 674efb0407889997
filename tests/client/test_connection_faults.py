"""Connections that are cut or hang, and what follows a deadline or a cancellation."""

import asyncio
import random
from contextlib import suppress

import pytest

from harness.servers import PATIENCE
from nlu_client import AsyncClient, ClosedError, DeadlineError, TooOldError
from tests.client.dialogue import ANSWER, OTHER_QUESTION, QUESTION, assert_undisturbed, script, stored, until

SHORT = 0.1

either_kind_of_writer = pytest.mark.parametrize("shared", [False, True], ids=["alone", "shared"])


async def time_out(conversation, turn, timeout=SHORT):
    with pytest.raises(DeadlineError):
        await conversation.say(*turn, timeout=timeout)


async def start_unheard_answer(conversation, proxy, server):
    """Return the task of a turn that is stored, and whose prediction never arrives."""
    await conversation.say(*QUESTION)
    # In a shared conversation the read before the turn must get through, and it has the other connection.
    proxy.lose_responses(only_last=True)
    task = asyncio.ensure_future(conversation.say(*ANSWER))
    await until(lambda: stored(server, conversation.id) == [QUESTION, ANSWER])
    return task


@either_kind_of_writer
async def test_a_turn_whose_answer_was_lost_is_stored_once(connect, proxy, shared_server, pipeline, shared):
    conversation = connect(proxy.address).conversation(shared=shared)
    task = await start_unheard_answer(conversation, proxy, shared_server)
    proxy.cut()
    assert_undisturbed(pipeline, [QUESTION, ANSWER], [await task])
    assert stored(shared_server, conversation.id) == [QUESTION, ANSWER]


@either_kind_of_writer
async def test_a_lost_answer_that_the_store_has_dropped_is_an_error_and_not_a_second_turn(
    connect, proxy, client, shared_server, shared
):
    conversation = connect(proxy.address).conversation(shared=shared)
    task = await start_unheard_answer(conversation, proxy, shared_server)
    for _ in range(65):
        await client.conversation(conversation.id).say(*OTHER_QUESTION)
    proxy.cut()
    with pytest.raises(TooOldError):
        await task
    assert (await conversation.say(*ANSWER)).turn_number == 68


@either_kind_of_writer
async def test_random_cuts_lose_double_and_reorder_nothing(connect, proxy, shared_server, pipeline, example, shared):
    client = connect(proxy.address)
    chance = random.Random(0)

    async def speak(start):
        conversation, said, predictions = client.conversation(shared=shared), script(example, 20, start), []
        for turn in said:
            if chance.random() < 0.1:
                proxy.cut()
            predictions.append(await conversation.say(*turn))
        return conversation.id, said, predictions

    for conversation_id, said, predictions in await asyncio.gather(*map(speak, range(0, 100, 20))):
        assert_undisturbed(pipeline, said, predictions)
        assert stored(shared_server, conversation_id) == said
    assert proxy.accepted > 2


async def test_connections_that_hang_are_replaced(connect, proxy, pipeline, name):
    client = connect(proxy.address, stall_timeout=0.2)
    await client.conversation(name).say(*QUESTION)
    proxy.lose_requests()
    assert_undisturbed(pipeline, [QUESTION, ANSWER], [await client.conversation(name).say(*ANSWER)])
    assert (await client.get_conversation(name)).next_turn_number == 3


async def test_a_hang_is_noticed_by_calls_that_each_give_up_sooner(connect, proxy, shared_server):
    conversation = connect(proxy.address, stall_timeout=3 * SHORT).conversation()
    await conversation.say(*QUESTION)
    proxy.lose_requests()
    for _ in range(200):
        with suppress(DeadlineError):
            await conversation.say(*ANSWER, timeout=SHORT)
            break
    assert stored(shared_server, conversation.id) == [QUESTION, ANSWER]


async def test_an_outage_gives_a_deadline_error_with_its_cause_and_few_connections(connect, proxy):
    proxy.go_down()
    client = connect(proxy.address)
    calls = [client.conversation().say(*ANSWER, timeout=1) for _ in range(5)] + [client.model_info(timeout=1)]
    errors = await asyncio.gather(*calls, return_exceptions=True)
    assert all(isinstance(error, DeadlineError) and proxy.address in str(error) for error in errors)
    assert any("UNAVAILABLE" in str(error) for error in errors)
    assert proxy.accepted < 25


@either_kind_of_writer
@pytest.mark.parametrize("fault", ["lose_requests", "lose_responses"])
async def test_a_turn_that_timed_out_is_context_for_the_next(connect, proxy, shared_server, pipeline, fault, shared):
    conversation = connect(proxy.address).conversation(shared=shared)
    await conversation.say(*QUESTION)
    getattr(proxy, fault)(only_last=True)
    await time_out(conversation, OTHER_QUESTION)
    proxy.cut()

    said = [QUESTION, OTHER_QUESTION, ANSWER]
    assert_undisturbed(pipeline, said, [await conversation.say(*ANSWER)])
    assert stored(shared_server, conversation.id) == said


@pytest.mark.parametrize("interim_between", [False, True])
async def test_saying_a_turn_again_after_a_deadline_stores_it_once(connect, proxy, shared_server, interim_between):
    conversation = connect(proxy.address).conversation()
    await conversation.say(*QUESTION)
    proxy.lose_responses()
    await time_out(conversation, ANSWER)
    await time_out(conversation, ANSWER)
    proxy.cut()
    if interim_between:
        assert (await conversation.interim(*ANSWER)).turn_number == 3

    assert (await conversation.say(*ANSWER)).turn_number == 2
    assert (await conversation.say(*ANSWER)).turn_number == 3


async def test_a_long_outage_keeps_the_last_turns_and_skips_the_bad(connect, proxy, shared_server):
    conversation = connect(proxy.address).conversation()
    proxy.go_down()
    said = [("user", f"a table for {number}") for number in range(100)]
    for turn in [*said, ("user", " ")]:
        await time_out(conversation, turn, timeout=0)
    proxy.target = shared_server.port

    assert (await conversation.say(*ANSWER)).turn_number == 64
    assert stored(shared_server, conversation.id) == [*said[-63:], ANSWER]


async def test_cancelled_turns_are_stored_once_and_in_order(proxy, shared_server, pipeline):
    async with AsyncClient(proxy.address, stall_timeout=PATIENCE) as client:
        conversation = client.conversation()
        in_flight = await start_unheard_answer(conversation, proxy, shared_server)
        waiting = asyncio.create_task(conversation.say(*OTHER_QUESTION))
        await asyncio.sleep(0)
        for task in (waiting, in_flight):
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        proxy.cut()

        said = [QUESTION, ANSWER, OTHER_QUESTION, ANSWER]
        assert_undisturbed(pipeline, said, [await conversation.say(*ANSWER)])
        assert stored(shared_server, conversation.id) == said


async def test_a_cancelled_unary_call_is_not_retried(proxy):
    async with AsyncClient(proxy.address) as client:
        await client.model_info()
        proxy.lose_requests()
        task = asyncio.create_task(client.model_info())
        await asyncio.sleep(SHORT)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


async def test_closing_ends_the_calls_in_progress(connect, proxy, shared_server):
    client = connect(proxy.address)
    await client.model_info()
    turn = await start_unheard_answer(client.conversation(), proxy, shared_server)
    proxy.lose_requests()
    info = asyncio.ensure_future(client.model_info())
    await asyncio.sleep(SHORT)
    await client.close()
    assert [type(error) for error in await asyncio.gather(turn, info, return_exceptions=True)] == [ClosedError] * 2
