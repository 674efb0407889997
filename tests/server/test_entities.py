"""Entities and `now`, over bare gRPC and HTTP."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import grpc
import pytest
from click.testing import CliRunner
from google.protobuf.json_format import MessageToDict

import nlu_client
from harness.servers import PATIENCE
from nlu_cli.main import main
from nlu_client import ModelInfo, Prediction
from nlu_client.batch import Batch
from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.entities import Entity
from nlu_data.turns import Label, Run, Turn
from nlu_server.inference.label_batch import BatchCall, label_batches
from nlu_server.messages import prediction_of
from nlu_server.web.bodies import write_json
from tests.answers import BOOKING, NEXT_MONTH, NOW, assert_same_entities, values_of
from tests.server.calls import all_agree, new_id, offline, reason, say, stored, stream, turn, turns_of
from tests.web.calls import post

# The zones that are furthest apart, whose dates always differ.
EAST, WEST = "Pacific/Kiritimati", "Pacific/Pago_Pago"


def values(prediction):
    return values_of(Prediction.decode(prediction))


def batch(server, **fields):
    return server.stub.LabelBatch(pb.LabelBatchRequest(**fields), timeout=PATIENCE)


def tomorrow_in(zone):
    return str(datetime.now(ZoneInfo(zone)).date() + timedelta(days=1))


@pytest.mark.parametrize(
    "value",
    [
        6,
        0,
        -3,
        2.5,
        2**53,
        1e300,
        None,
        "",
        "6",
        "2027-03-12",
        {"amount": 20, "currency": None},
        {"from": "a", "to": "b"},
    ],
    ids=repr,
)
async def test_a_value_reaches_the_sdk_and_json_as_it_was(value):
    entity = Entity("e", "to", 0, 1, "x", value, (value, 7), 0.5)
    sent = prediction_of(Label("i", entities=[entity]), pb.Turn(), 1, "v")
    assert repr(Prediction.decode(pb.Prediction.FromString(sent.SerializeToString())).entities) == repr((entity,))
    response = pb.LabelBatchResponse(runs=[pb.RunResult(turns=[pb.TurnResult(prediction=sent)])])
    [written] = json.loads(await write_json(response))["runs"][0]["turns"][0]["prediction"]["entities"]
    assert repr(Entity(**written)) == repr(entity._replace(alternatives=[value, 7]))


@pytest.mark.parametrize(
    "before", ["", "👩‍👩‍👧 🎉 ", "cafe\u0301 Zoe\u0308 ", "  İ ﬁ\t\u00a0"], ids=["plain", "emoji", "marks", "folded"]
)
def test_every_call_gives_the_pipelines_entities_at_their_code_points(shared_server, tiny, before):
    text, name = f"{before}{BOOKING}", new_id()
    [[label]] = tiny.label_runs([Run([Turn(text=text, speaker="user", now=NOW)])])
    assert text.index("tomorrow") in [entity.start for entity in label.entities]
    assert all(text[entity.start : entity.end] == entity.text for entity in label.entities)

    def request(conversation_id, **fields):
        return turn(conversation_id, text, now=NOW.isoformat(), **fields)

    answers = [
        say(shared_server, request(name)),
        stored(shared_server, name).turns[0].prediction,
        *stream(shared_server, [request(new_id())]),
        batch(shared_server, runs=[pb.Run(turns=[request("")])]).runs[0].turns[0].prediction,
    ]
    for answer in answers:
        assert_same_entities(Prediction.decode(answer).entities, label.entities)
    over_http = post(shared_server, "LabelTurn", {"turn": MessageToDict(request(new_id()))}).body["prediction"]
    assert_same_entities([Entity(**entity) for entity in over_http["entities"]], label.entities)

    [[partial]] = tiny.label_runs([Run([Turn(text=text, speaker="user", now=NOW, interim=True)])])
    interim = Prediction.decode(say(shared_server, request(new_id(), interim=True)))
    assert interim.entities
    assert_same_entities(interim.entities, partial.entities)


def test_every_answer_over_http_writes_a_whole_number_without_a_point(shared_server):
    said = {"conversation_id": new_id(), "speaker": "user", "text": BOOKING}
    both = post(shared_server, "LabelBatch", {"texts": [BOOKING], "runs": [{"turns": [said]}]}).body
    results = [
        post(shared_server, "LabelTurn", {"turn": said}).body,
        post(shared_server, "GetConversation", {"conversation_id": said["conversation_id"]}).body["turns"][0],
        both["texts"][0],
        both["runs"][0]["turns"][0],
    ]
    assert [repr(result["prediction"]["entities"][0]["value"]) for result in results] == ["4"] * 4


def test_the_models_entities_are_listed_with_their_types(shared_server):
    listed = post(shared_server, "GetModelInfo", {}).body["entities"]
    assert (listed["party_size"], listed["day"], listed["name"]) == ("number", "date", "")


@pytest.mark.parametrize(
    ("now", "tomorrow"),
    [
        ("2027-03-09T23:30:00-08:00", "2027-03-10"),
        ("2027-03-10T07:30:00Z", "2027-03-11"),
        ("2027-12-31t00:00:00.123456789z", "2028-01-01"),
        ("9999-12-31T23:59:59-23:59", None),
        ("0001-01-01T00:00:00+14:00", "0001-01-02"),
    ],
)
def test_tomorrow_follows_the_date_on_the_speakers_clock(shared_server, now, tomorrow):
    assert values(say(shared_server, turn(new_id(), BOOKING, now=now)))["day"] == tomorrow


@pytest.mark.parametrize(
    "now",
    ["2027-03-09", "2027-03-09T18:30:00", "2027-02-30T18:30:00Z", "1804613400", "zanzibar", "9" * 100_000],
    ids=len,
)
def test_a_malformed_now_fails_its_turn_alone(shared_server, now):
    name = new_id()
    turns = [turn(name, now=now), turn(name, BOOKING, now=NOW.isoformat())]
    results = batch(shared_server, runs=[pb.Run(turns=turns)]).runs[0].turns
    for refused, labelled in (stream(shared_server, turns), (results[0].error, results[1].prediction)):
        assert reason(refused) == "invalid"
        assert refused.message == "now is not an RFC 3339 time with its offset, such as 2027-03-09T18:30:00+01:00"
        assert values(labelled)["day"] == "2027-03-10"
    assert [kept.text for kept in stored(shared_server, name).turns] == [BOOKING]
    restoring = say(shared_server, turn(new_id(), number=2, history=[turn("", number=1, now=now)]))
    assert restoring.message.startswith("history[0].now is not")


def test_a_batchs_now_serves_the_turns_that_have_none(shared_server):
    runs = [pb.Run(turns=[turn("", BOOKING)]), pb.Run(turns=[turn("", BOOKING, now=NEXT_MONTH.isoformat())])]
    response = batch(shared_server, texts=[BOOKING], runs=runs, now=NOW.isoformat())
    results = [response.texts[0], *(run.turns[0] for run in response.runs)]
    assert [values(result.prediction)["day"] for result in results] == ["2027-03-10", "2027-03-10", "2027-04-10"]
    with pytest.raises(grpc.RpcError, match="now is not an RFC 3339 time"):
        batch(shared_server, texts=[BOOKING], now="today")


@pytest.mark.parametrize(
    ("variables", "zone"), [({"TZ": WEST, "NLU_TIMEZONE": EAST}, EAST), ({"TZ": EAST}, EAST), ({"TZ": WEST}, WEST)]
)
def test_a_turn_without_now_takes_the_servers_time_zone_or_else_the_machines(start_server, tiny_model, variables, zone):
    server = start_server(tiny_model, env=variables)
    before = tomorrow_in(zone)
    answers = [say(server, turn("c", BOOKING)), batch(server, texts=[BOOKING]).texts[0].prediction]
    assert {values(answer)["day"] for answer in answers} <= {before, tomorrow_in(zone)}


@pytest.mark.parametrize("zone", ["Oslo", "Europe", "+01:00", "../UTC", ""])
def test_an_unknown_time_zone_is_named(zone):
    result = CliRunner().invoke(main, ["serve", "--model", "model", "--timezone", zone])
    assert result.exit_code == 2
    assert f"{zone!r} is not an IANA time zone" in result.stderr


def test_a_replayed_turn_keeps_its_first_values_on_a_replica_with_another_model_and_clock(
    shared_server, shared_redis, start_server, other_model
):
    name = new_id()
    replica = start_server(other_model, redis=shared_redis.url, redis_timeout=PATIENCE)
    first = say(shared_server, turn(name, BOOKING, 1, turn_id="t1", now=NOW.isoformat()))
    assert values(first) == {"party_size": 4, "day": "2027-03-10"}
    for server in (shared_server, replica):
        assert say(server, turn(name, BOOKING, turn_id="t1", now=NEXT_MONTH.isoformat())) == first
        assert say(server, turn(name, BOOKING, 1, turn_id="t1")) == first
        assert [kept.prediction for kept in stored(server, name).turns] == [first]
    assert not say(replica, turn(name, BOOKING, 2, now=NOW.isoformat())).entities


def test_a_long_turn_with_hundreds_of_entities_is_answered_stored_and_replayed_whole(shared_server):
    text = f"🎉 {BOOKING}. " * 294
    request = turn(new_id(), text, 1)
    [answer] = stream(shared_server, [request])
    assert len(answer.entities) > 500 and answer.entities[-1].end > 9900
    assert all(text[each.start : each.end] == each.text for each in answer.entities)
    assert say(shared_server, request) == stored(shared_server, request.conversation_id).turns[0].prediction == answer


def test_a_batch_stops_at_its_limit_of_entities_which_the_sdk_never_reaches(tiny, shared_server, monkeypatch):
    def answer(*requests):
        return label_batches(tiny, [BatchCall(request, NOW) for request in requests])

    for module in ("nlu_server.inference.label_batch", "nlu_client.batch"):
        monkeypatch.setattr(f"{module}.MAX_BATCH_ENTITIES", 5)
    full, beside = answer(pb.LabelBatchRequest(texts=[BOOKING] * 5), pb.LabelBatchRequest(texts=[BOOKING]))
    assert [len(result.prediction.entities) for result in (*full.texts, *beside.texts)] == [2, 2, 2, 0, 0, 2]
    assert "entities: send the rest in another batch" in full.texts[3].error.message

    split = Batch([[nlu_client.Turn("user", BOOKING)]] * 5, 1, NOW)
    info = ModelInfo.decode(shared_server.stub.GetModelInfo(pb.GetModelInfoRequest(), timeout=PATIENCE))
    while piece := split.next_piece(info):
        piece.record(*answer(piece.request))
    assert [len(prediction.entities) for [prediction] in split.results] == [2] * 5


def test_a_run_that_is_labelled_in_parts_keeps_its_context(tiny, long_talk, monkeypatch):
    monkeypatch.setattr("nlu_server.inference.label_batch._CHARACTERS_AT_ONCE", 50)
    turns = turns_of("", long_talk)
    [response] = label_batches(tiny, [BatchCall(pb.LabelBatchRequest(runs=[pb.Run(turns=turns)]), NOW)])
    assert all_agree([result.prediction for result in response.runs[0].turns], offline(tiny, turns))


def test_no_log_error_or_metric_holds_an_entitys_text_or_value(start_server, tiny_model):
    server = start_server(tiny_model, http_port=0)
    text, now = BOOKING, "2041-03-09T18:30:00Z"
    assert values(say(server, turn("c", text, 1, now=now)))["day"] == "2041-03-10"
    batch(server, texts=[text], now=now)
    refusals = [
        say(server, turn("c", f"{text}!", 1, now=now)).message,
        say(server, turn("c", text, now="QZ481516")).message,
        post(server, "LabelTurn", {"turn": {"text": text, "now": ["QZ481516"]}}).body["error"]["message"],
    ]
    everything = "\n".join([*refusals, server.metrics()])
    server.stop()
    assert [secret for secret in ("QZ481516", "2041-03", "tomorrow") if secret in everything + server.output] == []
