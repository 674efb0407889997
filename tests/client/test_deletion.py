"""A deletion outlasts the refusal of its id, and everything that a client would restore."""

import asyncio

import pytest

from harness.servers import Server
from nlu_client import ContextLostError, DeadlineError, DeletedError, transcript
from nlu_client.v1 import nlu_pb2 as pb
from tests.client.dialogue import ANSWER, OTHER_QUESTION, QUESTION, stored, until
from tests.server.calls import reason, say, turn


@pytest.fixture(scope="module", params=["memory", "redis"])
def server(request, tiny_model, shared_redis):
    """Its conversations and refusals expire within a test."""
    with Server(
        tiny_model, redis=shared_redis.url if request.param == "redis" else None, conversation_ttl=1
    ) as running:
        yield running


async def delete_and_outwait_the_refusal(server, name):
    server.stub.DeleteConversation(pb.DeleteConversationRequest(conversation_id=name))
    await until(lambda: reason(say(server, turn(name, interim=True))) is None)


@pytest.mark.parametrize("shared", [None, False, True])
async def test_a_client_does_not_restore_what_another_deleted(connect, server, name, shared):
    conversation = connect(server.address).conversation(name, shared=shared)
    await conversation.say(*QUESTION)
    await delete_and_outwait_the_refusal(server, name)

    with pytest.raises(DeletedError):
        await conversation.say(*ANSWER)
    assert (await conversation.say(*OTHER_QUESTION)).turn_number == 1
    assert QUESTION not in stored(server, name)


async def test_the_server_refuses_history_from_a_client_that_does_not_know_of_the_deletion(server, name):
    await delete_and_outwait_the_refusal(server, name)
    for interim in (False, True):
        late = turn(name, number=2, history=[turn(name, number=1)], interim=interim)
        assert reason(say(server, late)) == "deleted"
    assert stored(server, name) == []


async def test_a_conversation_that_began_after_the_deletion_is_restored(connect, server, name):
    await delete_and_outwait_the_refusal(server, name)
    conversation = connect(server.address).conversation(name)
    await conversation.say(*QUESTION)
    await until(lambda: not stored(server, name))
    assert (await conversation.say(*ANSWER)).turn_number == 2


@pytest.mark.parametrize("named", [False, True])
async def test_a_first_turn_that_timed_out_is_not_stored_after_the_deletion(connect, server, name, named):
    conversation = connect(server.address).conversation(name if named else None)
    with server.frozen(), pytest.raises(DeadlineError):
        await conversation.say(*QUESTION, timeout=0.2)
    await delete_and_outwait_the_refusal(server, conversation.id)

    with pytest.raises(DeletedError):
        await conversation.say(*ANSWER)
    assert stored(server, conversation.id) == []


async def test_a_client_whose_interim_turn_met_the_deletion_forgets_its_turns(connect, start_server, tiny_model, name):
    server = start_server(tiny_model)
    conversation = connect(server.address).conversation(name)
    await conversation.say(*QUESTION)
    await connect(server.address).delete_conversation(name)
    with pytest.raises(DeletedError):
        await conversation.interim(*ANSWER)
    await asyncio.to_thread(server.restart)
    assert (await conversation.say(*ANSWER)).turn_number == 1


async def test_turns_older_than_a_deletion_is_remembered_are_reported_lost(connect, server, name, monkeypatch):
    conversation = connect(server.address).conversation(name)
    await conversation.say(*QUESTION)
    await until(lambda: not stored(server, name))
    monkeypatch.setattr(transcript, "RESTORE_SECONDS", 0)
    await asyncio.sleep(0.01)

    with pytest.raises(ContextLostError, match="over a day ago"):
        await conversation.say(*ANSWER)
    assert (await conversation.say(*ANSWER)).turn_number == 1
