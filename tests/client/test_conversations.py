"""Conversations with nothing going wrong on the way."""

import asyncio
import gc
import subprocess
import sys
import weakref

import pytest

from nlu_client import AsyncClient, ClosedError, ConflictError, DeletedError, InvalidError, Turn
from tests.client.dialogue import ANSWER, OTHER_QUESTION, QUESTION, assert_undisturbed, script, stored


async def test_each_turn_gets_the_pipelines_answer_and_is_stored(client, shared_server, pipeline, example):
    said = script(example, 20)
    conversation = client.conversation()
    predictions = [await conversation.say(*turn) for turn in said]

    assert_undisturbed(pipeline, said, predictions)
    kept = await client.get_conversation(conversation.id)
    assert [(turn.speaker, turn.text) for turn in kept.turns] == said
    assert [turn.prediction for turn in kept.turns] == predictions
    assert kept.next_turn_number == 21


async def test_model_info_describes_the_model_and_the_limits(client, pipeline):
    info = await client.model_info()
    assert (info.model_version, info.intents) == (pipeline.manifest.model_version, pipeline.manifest.intents)
    assert (info.window, info.uses_context, info.context_only_roles) == (16, True, ("bot",))
    assert (info.limits.max_text_characters, info.limits.max_batch_turns) == (10_000, 1024)


async def test_a_turn_can_be_context_only_or_narrowed_to_some_intents(client):
    conversation = client.conversation()
    assert (await conversation.say(*ANSWER, context_only=True)).intent is None
    await conversation.say(*QUESTION)
    [[*_, free]] = await client.label_runs([[Turn(*ANSWER, context_only=True), Turn(*QUESTION), Turn(*ANSWER)]])
    runner_up, in_scope = free.ranking[1], free.confidence / free.ranking[0].confidence
    narrowed = await conversation.say(*ANSWER, allowed_intents=[runner_up.intent])
    assert narrowed.intent == runner_up.intent
    assert narrowed.confidence == pytest.approx(in_scope * runner_up.confidence, abs=1e-3)


async def test_an_interim_turn_is_labelled_in_context_and_not_stored(client, shared_server, pipeline):
    conversation = client.conversation()
    await conversation.say(*QUESTION)
    prediction = await conversation.interim(*ANSWER)

    assert prediction.interim
    assert_undisturbed(pipeline, [QUESTION, ANSWER], [prediction])
    assert stored(shared_server, conversation.id) == [QUESTION]


async def test_interim_turns_that_are_overtaken_give_none(shared_server, pipeline):
    async with AsyncClient(shared_server.address) as client:
        conversation = client.conversation()
        flood = [conversation.interim("user", "yes " * length) for length in range(1, 50)]
        question, *interims, answer = await asyncio.gather(
            conversation.say(*QUESTION), *flood, conversation.say(*ANSWER)
        )
    assert interims == [None] * 49
    assert_undisturbed(pipeline, [QUESTION, ANSWER], [question, answer])


async def test_turns_said_at_once_are_stored_in_the_order_of_the_calls(shared_server, pipeline, example, name):
    said = script(example, 80)
    async with AsyncClient(shared_server.address) as client:
        predictions = await asyncio.gather(*(client.conversation(name).say(*turn) for turn in said))
    assert_undisturbed(pipeline, said, predictions)


async def test_turns_said_at_once_each_get_their_own_prediction(client, shared_server):
    conversation = client.conversation()
    said = [("user", f"a table for {number}") for number in range(30)]
    predictions = await asyncio.gather(*(conversation.say(*turn) for turn in said))
    kept = stored(shared_server, conversation.id)
    assert [kept[prediction.turn_number - 1] for prediction in predictions] == said
    assert len(kept) == 30


async def test_many_conversations_share_one_connection(connect, proxy):
    client = connect(proxy.address)
    await asyncio.gather(*(client.conversation().say(*ANSWER) for _ in range(40)))
    assert proxy.accepted == 1


@pytest.mark.parametrize(
    ("turn", "complaint"),
    [
        ({"text": " "}, "blank"),
        ({"text": "a" * 10_001}, "10001 characters"),
        ({"text": "a" * 60_000_000}, "60000... bytes"),
        ({"text": "half \ud83d"}, "Unicode"),
        ({"text": "yes", "allowed_intents": ["no_such"]}, "no_such"),
        ({"text": "yes", "allowed_intents": "confirm_booking"}, "not one string"),
        ({"text": "yes", "turn_id": "x" * 300}, "turn_id"),
        ({"text": "yes", "turn_id": "x" * 100_000}, "the limit is 256"),
        ({"text": "yes", "turn_id": "x" * 100_001}, "100001 characters"),
    ],
    ids=["blank", "long", "huge", "surrogate", "unknown intent", "one string", "long id", "longest id", "huge id"],
)
async def test_a_bad_turn_fails_alone_and_takes_no_number(connect, proxy, pipeline, turn, complaint):
    conversation = connect(proxy.address).conversation()
    question = await conversation.say(*QUESTION)
    with pytest.raises(InvalidError, match=complaint):
        await conversation.say("user", **turn)
    assert_undisturbed(pipeline, [QUESTION, ANSWER], [question, await conversation.say(*ANSWER)])
    assert proxy.accepted == 1


@pytest.mark.parametrize(
    "bad_id", ["", "x" * 300, "x" * 5_000_000, "half \ud83d"], ids=["empty", "long", "huge", "surrogate"]
)
async def test_a_bad_conversation_id_is_invalid(client, bad_id):
    with pytest.raises(InvalidError):
        await client.conversation(bad_id).say(*ANSWER)
    with pytest.raises(InvalidError):
        await client.get_conversation(bad_id)
    with pytest.raises(InvalidError):
        await client.delete_conversation(bad_id)


async def test_joining_goes_on_after_the_stored_turns_even_with_the_same_words(connect, shared_server, name):
    for number in (1, 2, 3):
        assert (await connect(shared_server.address).conversation(name).say(*ANSWER)).turn_number == number


@pytest.mark.parametrize("shared", [False, True])
async def test_a_turn_id_makes_a_turn_safe_to_repeat_from_any_client(connect, shared_server, name, shared):
    one, other = (connect(shared_server.address).conversation(name, shared=shared) for _ in range(2))
    await other.say(*QUESTION)
    first = await one.say(*ANSWER, turn_id="mine")
    await one.say(*OTHER_QUESTION)

    for conversation in (one, other):
        assert await conversation.say(*ANSWER, turn_id="mine") == first
        with pytest.raises(ConflictError):
            await conversation.say("user", "no", turn_id="mine")
    assert stored(shared_server, name) == [QUESTION, ANSWER, OTHER_QUESTION]


async def test_shared_writers_who_say_the_same_at_once_are_all_stored(connect, shared_server, name):
    async def speak(conversation):
        return [(await conversation.say(*ANSWER)).turn_number for _ in range(8)]

    writers = [connect(shared_server.address).conversation(name, shared=True) for _ in range(3)]
    numbers = await asyncio.gather(*map(speak, writers))
    assert sorted(number for own in numbers for number in own) == list(range(1, 25))


async def test_an_unexpected_writers_identical_turn_is_not_taken_for_ones_own(connect, shared_server, pipeline, name):
    one, other = (connect(shared_server.address).conversation(name) for _ in range(2))
    await one.say(*QUESTION)
    await other.say(*ANSWER)
    await other.say(*QUESTION)

    prediction = await one.say(*ANSWER)
    assert prediction.turn_number == 4
    assert_undisturbed(pipeline, [QUESTION, ANSWER, QUESTION, ANSWER], [prediction])


@pytest.mark.parametrize("missed", [1, 70])
async def test_a_writer_that_was_not_expected_is_caught_up_with(
    connect, shared_server, pipeline, example, name, missed
):
    one, other = (connect(shared_server.address).conversation(name) for _ in range(2))
    said = [ANSWER, *script(example, missed), ANSWER]
    await one.say(*said[0])
    for turn in said[1:-1]:
        await other.say(*turn)

    assert_undisturbed(pipeline, said, [await one.say(*ANSWER)])
    assert_undisturbed(pipeline, [*said, ANSWER], [await other.interim(*ANSWER)])


@pytest.mark.parametrize("shared", [False, True])
async def test_a_deleted_conversation_stays_deleted_for_every_client(connect, shared_server, name, shared):
    one, other = connect(shared_server.address), connect(shared_server.address)
    await one.conversation(name, shared=shared).say(*QUESTION)
    await other.delete_conversation(name)

    for client in (one, other):
        with pytest.raises(DeletedError):
            await client.conversation(name).say(*ANSWER)
    assert (await one.get_conversation(name)).turns == ()


async def test_a_closed_client_refuses_every_call(client):
    conversation = client.conversation()
    await conversation.say(*QUESTION)
    await client.close()
    with pytest.raises(ClosedError):
        await conversation.say(*ANSWER)
    with pytest.raises(ClosedError):
        await client.model_info()


async def test_a_client_remembers_the_conversations_in_use_and_a_bounded_number_more(shared_server):
    async with AsyncClient(shared_server.address, remembered_conversations=5) as client:
        held = client.conversation()
        others = []
        for _ in range(30):
            others.append(weakref.ref(client.conversation()))
            await others[-1]().say(*ANSWER)
        gc.collect()
        assert [other() is not None for other in others] == [False] * 25 + [True] * 5
        assert client.conversation(held.id) is held


async def test_a_conversation_that_nobody_holds_is_forgotten_once_idle(shared_server, monkeypatch):
    monkeypatch.setattr("nlu_client.client.IDLE_SECONDS", 0)
    client = AsyncClient(shared_server.address)
    idle = weakref.ref(client.conversation())
    assert idle() is not None
    client.conversation()
    assert idle() is None


def test_the_sdk_imports_none_of_the_servers_libraries():
    code = "import sys, nlu_client; print(*{name.split('.')[0] for name in sys.modules})"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "nlu_client" in imported
    assert not {"numpy", "pydantic", "redis", "rich", "click", "nlu_server", "nlu_data"} & set(imported)
