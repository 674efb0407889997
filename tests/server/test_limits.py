"""Bad input is refused with the field, the limit and the value, and fails alone."""

import grpc
import pytest

from harness.servers import Server, wait_until
from nlu_client.v1 import nlu_pb2 as pb
from tests.server.calls import OpenStream, error_of, new_id, reason, say, stream, turn


@pytest.fixture(scope="module")
def strict(tiny_model):
    limits = {"max_text_characters": 20, "max_identifier_characters": 40, "max_streams": 2}
    with Server(tiny_model, env={"NLU_MAX_BATCH_TURNS": "3"}, **limits) as server:
        yield server


def earlier(*numbers, **fields):
    return [pb.Turn(turn_number=number, **{"text": "hi", **fields}) for number in numbers]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"text": ""}, "text is blank"),
        ({"text": " \n"}, "text is blank"),
        ({"text": "é" * 21}, "text has 21 characters, and the limit is 20"),
        ({"speaker": "s" * 41}, "speaker has 41 characters, and the limit is 40"),
        ({"turn_id": "t" * 41}, "turn_id has 41 characters, and the limit is 40"),
        ({"number": 2**32 - 1}, "turn_number is 4294967295"),
        ({"allowed_intents": ["no_such"]}, "allowed_intents[0] is not an intent"),
        ({"allowed_intents": ["greet"] * 10_001}, "allowed_intents has 10001 names, and the limit is 10000"),
        ({"number": 66, "history": earlier(*range(1, 66))}, "history has 65 turns, and the limit is 64"),
        ({"number": 4, "history": earlier(1, 2)}, "history[0].turn_number is 1"),
        ({"history": earlier(1, 3)}, "history[1].turn_number is 3"),
        ({"history": earlier(0)}, "history[0].turn_number is 0"),
        ({"history": earlier(1, text="x" * 21)}, "history[0].text has 21 characters"),
        ({"history": earlier(1, interim=True)}, "history[0].interim"),
        ({"history": earlier(1, conversation_id="other")}, "history[0].conversation_id"),
    ],
)
def test_an_invalid_turn_says_why_and_its_stream_goes_on(strict, fields, message):
    name = new_id()
    error, prediction = stream(strict, [turn(name, **fields), turn(name, "é" * 20)])
    assert (reason(error), error.conversation_id) == ("invalid", name)
    assert message in error.message
    assert (reason(prediction), prediction.turn_number) == (None, 1)


@pytest.mark.parametrize("name", ["", "c" * 41, "c" * 100_000], ids=len)
def test_every_call_refuses_a_missing_or_long_conversation_id(strict, name):
    for call in [
        strict.stub.LabelTurn.future(pb.LabelTurnRequest(turn=turn(name))),
        strict.stub.GetConversation.future(pb.GetConversationRequest(conversation_id=name)),
        strict.stub.DeleteConversation.future(pb.DeleteConversationRequest(conversation_id=name)),
    ]:
        assert call.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert error_of(call).message.startswith("conversation_id")


def test_a_text_past_grpcs_usual_message_size_is_refused_like_any_other(shared_server):
    assert "has 5000000 characters" in say(shared_server, turn(new_id(), "x" * 5_000_000)).message


def test_an_empty_request_and_text_that_is_not_utf8_fail_alone(strict):
    good = pb.StreamTurnsRequest(turn=turn(new_id(), "cafe")).SerializeToString()
    call = strict.channel.stream_stream("/nlu.v1.IntentService/StreamTurns")
    responses = call(iter([b"", good.replace(b"cafe", b"caf\xe9"), good]))
    kinds = [pb.StreamTurnsResponse.FromString(response).WhichOneof("result") for response in responses]
    assert kinds == ["error", "error", "prediction"]


def test_a_batch_past_the_limit_is_refused_whole(strict):
    run = pb.Run(turns=[turn("c"), turn("c")])
    assert strict.stub.LabelBatch(pb.LabelBatchRequest(texts=["a"], runs=[run])).runs
    call = strict.stub.LabelBatch.future(pb.LabelBatchRequest(texts=["a", "b"], runs=[run]))
    assert (call.code(), call.details()) == (
        grpc.StatusCode.INVALID_ARGUMENT,
        "texts and runs have 4 turns, and the limit is 3",
    )


def test_runs_past_the_limit_are_refused_without_a_look_inside_each(strict):
    call = strict.stub.LabelBatch.future(pb.LabelBatchRequest(runs=[pb.Run(turns=[turn("c"), turn("c")])] * 4))
    assert call.details() == "texts and runs have 4 entries, and the limit is 3 turns"


def test_a_turn_of_a_batch_with_countless_allowed_intents_fails_alone(strict):
    run = pb.Run(turns=[turn("c", allowed_intents=["greet"] * 10_001), turn("c")])
    refused, labelled = strict.stub.LabelBatch(pb.LabelBatchRequest(runs=[run])).runs[0].turns
    assert refused.error.message.startswith("allowed_intents has 10001 names")
    assert labelled.HasField("prediction")


def test_a_stream_past_the_limit_is_refused_until_another_is_dropped(strict):
    with OpenStream(strict) as first, OpenStream(strict) as second:
        assert first.ask(turn(new_id())).intent == second.ask(turn(new_id())).intent
        with OpenStream(strict) as third:
            assert third.call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            assert "max_streams is 2" in third.call.details()
    wait_until(lambda: strict.metric("nlu_open_streams") == 0)
    assert reason(stream(strict, [turn(new_id())])[0]) is None


def test_the_limits_that_were_set_are_published(strict):
    assert strict.stub.GetModelInfo(pb.GetModelInfoRequest()).limits == pb.Limits(
        max_text_characters=20, max_identifier_characters=40, max_batch_turns=3, max_streams=2
    )
