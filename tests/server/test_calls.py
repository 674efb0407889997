"""Each call of the API, on a server with Redis and default settings."""

import random

import grpc
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from nlu_client.v1 import nlu_pb2 as pb
from tests.server.calls import agrees, all_agree, new_id, offline, reason, say, stored, stream, turn, turns_of


def test_conversations_shuffled_into_one_stream_get_the_answers_that_they_get_offline(shared_server, tiny, dialogues):
    talks = [turns_of(new_id(), dialogue) for dialogue in dialogues[:60]]
    senders = [sender for talk in talks for sender in [iter(talk)] * len(talk)]
    random.Random(0).shuffle(senders)
    answers = stream(shared_server, [next(sender) for sender in senders])

    for talk in talks:
        own = [answer for answer in answers if answer.conversation_id == talk[0].conversation_id]
        assert [answer.turn_number for answer in own] == [request.turn_number for request in talk]
        assert all_agree(own, offline(tiny, talk))
    assert {answer.used_bert for answer in answers if answer.intent} == {True, False}


def test_the_reference_answers_do_depend_on_context(tiny, long_talk):
    talk = turns_of("any", long_talk)
    alone = [offline(tiny, [request])[0].confidence for request in talk]
    assert alone != pytest.approx([label.confidence for label in offline(tiny, talk)], abs=0.01)


def test_unary_and_batch_calls_agree_with_the_pipeline(shared_server, tiny, long_talk):
    talk = turns_of(new_id(), long_talk)
    batch = shared_server.stub.LabelBatch(pb.LabelBatchRequest(texts=["hello there"], runs=[pb.Run(turns=talk)]))
    assert not stored(shared_server, talk[0].conversation_id).turns

    assert all_agree([result.prediction for result in batch.runs[0].turns], offline(tiny, talk))
    assert all_agree([say(shared_server, request) for request in talk], offline(tiny, talk))
    assert agrees(batch.texts[0].prediction, offline(tiny, [pb.Turn(text="hello there")])[0])


def test_a_bad_turn_of_a_batch_fails_alone_and_is_not_context(shared_server, tiny, long_talk):
    good = turns_of("c", long_talk[:4])
    run = pb.Run(turns=[*good[:3], turn("c", " "), turn("c", "no", speaker="bot", turn_id="x" * 257), good[3]])
    response = shared_server.stub.LabelBatch(pb.LabelBatchRequest(texts=["", "hi"], runs=[run, pb.Run()]))

    results = response.runs[0].turns
    assert [result.WhichOneof("result") for result in response.texts] == ["error", "prediction"]
    assert [reason(result.error) for result in results[3:5]] == ["invalid", "invalid"]
    assert all_agree([results[position].prediction for position in (0, 1, 2, 5)], offline(tiny, good))
    assert len(response.runs) == 2


def test_batches_that_arrive_together_each_get_their_own_ranking_size(shared_server):
    sizes = [0, 1, 3, 2] * 5
    calls = [shared_server.stub.LabelBatch.future(pb.LabelBatchRequest(texts=["hi"], ranking_size=n)) for n in sizes]
    assert [len(call.result().texts[0].prediction.ranking) for call in calls] == sizes


def test_a_long_conversation_keeps_its_last_64_turns_and_their_predictions(shared_server, long_talk):
    talk = turns_of(new_id(), long_talk)
    answers = stream(shared_server, talk)
    conversation = stored(shared_server, talk[0].conversation_id)

    assert conversation.next_turn_number == 101
    assert [(kept.speaker, kept.text) for kept in conversation.turns] == [(t.speaker, t.text) for t in talk[-64:]]
    assert [kept.prediction for kept in conversation.turns] == answers[-64:]


def test_the_bots_turns_and_flagged_ones_are_stored_with_no_intent(shared_server):
    name = new_id()
    answers = stream(shared_server, [turn(name, "Anything else?", speaker="BOT"), turn(name, context_only=True)])
    assert [(answer.turn_number, answer.intent) for answer in answers] == [(1, ""), (2, "")]


def test_allowed_intents_narrow_the_choice(shared_server):
    free = say(shared_server, turn(new_id(), "I would like to book a table"))
    second = free.ranking[1]
    narrowed = say(shared_server, turn(new_id(), "I would like to book a table", allowed_intents=[second.intent]))
    in_scope = free.confidence / free.ranking[0].confidence
    assert narrowed.intent == second.intent
    assert narrowed.confidence == pytest.approx(in_scope * second.confidence, abs=1e-3)


@pytest.mark.parametrize("text", ["👍", "हाँ ठीक है", "好的谢谢", "\0", "[SEP]", "word " * 1999])
def test_unusual_text_is_labelled_and_stored_as_sent(shared_server, text):
    name = new_id()
    answer = say(shared_server, turn(name, text))
    assert answer.intent
    assert answer.truncated == (len(text) > 1000)
    assert stored(shared_server, name).turns[0].text == text


def test_model_info_describes_the_model_and_the_limits(shared_server, tiny):
    info = shared_server.stub.GetModelInfo(pb.GetModelInfoRequest())
    assert (info.model_version, tuple(info.intents)) == (tiny.manifest.model_version, tiny.manifest.intents)
    assert (sorted(info.roles), info.context_only_roles) == (["bot", "user"], ["bot"])
    assert (info.uses_context, info.window, info.closed_set) == (True, 16, False)
    assert info.limits == pb.Limits(
        max_text_characters=10_000, max_identifier_characters=256, max_batch_turns=1024, max_streams=1024
    )


def test_reflection_describes_the_service(shared_server):
    database = ProtoReflectionDescriptorDatabase(shared_server.channel)
    assert {"nlu.v1.IntentService", "grpc.health.v1.Health"} <= set(database.get_services())
    assert database.FindFileContainingSymbol("nlu.v1.IntentService").name == pb.DESCRIPTOR.name


def test_each_reason_has_the_status_that_the_proto_gives_it(shared_server, long_talk):
    name, deleted = new_id(), new_id()
    stream(shared_server, turns_of(name, long_talk[:70]))
    shared_server.stub.DeleteConversation(pb.DeleteConversationRequest(conversation_id=deleted))
    for request, code in [
        (turn(name, ""), grpc.StatusCode.INVALID_ARGUMENT),
        (turn(name, "something else", 70), grpc.StatusCode.ALREADY_EXISTS),
        (turn(name, number=72), grpc.StatusCode.FAILED_PRECONDITION),
        (turn(name, number=1), grpc.StatusCode.OUT_OF_RANGE),
        (turn(name, number=70, interim=True), grpc.StatusCode.ABORTED),
        (turn(deleted), grpc.StatusCode.NOT_FOUND),
    ]:
        assert shared_server.stub.LabelTurn.future(pb.LabelTurnRequest(turn=request)).code() == code
