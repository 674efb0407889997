"""The messages and the errors of JSON over HTTP."""

import subprocess
import sys

import pytest
from google.protobuf.json_format import ParseDict

from nlu_client.v1 import nlu_pb2 as pb
from tests.server.calls import new_id, stored
from tests.web.calls import PREFIX, get, post, turn


def test_a_turn_sent_as_json_is_the_turn_that_grpc_reads_back(shared_server):
    name = new_id()
    question = post(shared_server, "LabelTurn", turn(name, "Shall I book it?", "bot")).body
    answer = post(shared_server, "LabelTurn", turn(name, "sí 👍")).body
    turns = stored(shared_server, name).turns
    assert [said.text for said in turns] == ["Shall I book it?", "sí 👍"]
    for body, said in zip([question, answer], turns, strict=True):
        assert ParseDict(body, pb.LabelTurnResponse()).prediction == said.prediction


def test_every_field_is_there_under_its_name_in_the_proto_even_when_it_is_empty(shared_server):
    reply = post(shared_server, "LabelTurn", turn(new_id(), context_only=True))
    assert reply.headers["Content-Type"] == "application/json"
    assert set(reply.body["prediction"]) == set(pb.Prediction.DESCRIPTOR.fields_by_name)
    assert (reply.body["prediction"]["intent"], reply.body["prediction"]["ranking"]) == ("", [])


@pytest.mark.parametrize("copies", [1, 100], ids=["small", "large"])
def test_a_batch_gets_the_answers_that_grpc_gives_and_a_bad_turn_fails_alone(shared_server, copies):
    run = {"turns": [{"speaker": "bot", "text": "How many?"}, {"speaker": "user", "text": "six"}]}
    request = {"texts": ["hello", " "] * copies, "runs": [run] * copies, "ranking_size": 2}
    reply = post(shared_server, "LabelBatch", request)
    assert reply.body["texts"][1]["error"]["reason"] == "ERROR_REASON_INVALID"
    over_grpc = shared_server.stub.LabelBatch(ParseDict(request, pb.LabelBatchRequest()))
    assert ParseDict(reply.body, pb.LabelBatchResponse()) == over_grpc


def test_the_order_rules_fail_with_a_status_and_a_turn_error(shared_server):
    name = new_id()
    first = post(shared_server, "LabelTurn", turn(name, turn_id="m1"))
    assert post(shared_server, "LabelTurn", turn(name, turn_id="m1")).body == first.body
    assert post(shared_server, "LabelTurn", turn(name, "no", turn_id="m1")).failure == (409, "conflict")
    assert post(shared_server, "LabelTurn", turn(name, " ")).failure == (400, "invalid")
    gap = post(shared_server, "LabelTurn", turn(name, turn_number=5))
    assert (gap.failure, gap.body["error"]["expected_turn_number"]) == ((409, "gap"), 2)
    assert post(shared_server, "GetConversation", {"conversation_id": name}).body["next_turn_number"] == 2
    assert post(shared_server, "DeleteConversation", {"conversation_id": name}).body == {}
    assert post(shared_server, "LabelTurn", turn(name)).failure == (410, "deleted")


@pytest.mark.parametrize(
    ("call", "body", "hint"),
    [
        ("LabelTurn", b"", "not JSON"),
        ("LabelTurn", b'{"turn": zanzibar', "line 1, column 10"),
        ("LabelTurn", b'{"turn": {"text": "zanzibar \xff"}}', "UTF-8"),
        ("LabelTurn", b"[" * 100_000, "not JSON"),
        ("LabelTurn", turn("c", "zanzibar \ud83d"), "UTF-8"),
        ("LabelTurn", ["zanzibar"], "not a JSON object"),
        ("LabelTurn", {"text": "zanzibar"}, "no field text"),
        ("LabelTurn", {"turn": "zanzibar"}, "turn has a value of the wrong type"),
        ("LabelTurn", {"turn": 7}, "turn has a value of the wrong type"),
        ("LabelTurn", turn("c", txet="zanzibar"), "no field turn.txet"),
        ("LabelTurn", turn("c", turn_number="zanzibar"), "turn.turn_number has"),
        ("LabelTurn", turn("c", turn_number=-1), "turn.turn_number has"),
        ("LabelTurn", turn("c", ["zanzibar"]), "turn.text has"),
        ("LabelTurn", {}, "conversation_id is required"),
        ("LabelBatch", {"texts": "zanzibar"}, "texts has"),
        ("LabelBatch", {"texts": ["zanzibar"] * 1025}, "the limit is 1024"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_body_is_invalid_and_the_error_names_the_field_but_quotes_no_text(shared_server, call, body, hint):
    reply = post(shared_server, call, body)
    assert reply.failure == (400, "invalid")
    assert hint in reply.body["error"]["message"]
    assert "zanzibar" not in str(reply.body)


@pytest.mark.parametrize("value", [b'""', b"{}"])
def test_a_body_of_countless_values_is_refused_before_it_is_parsed(shared_server, value):
    # The body is never closed, so a parser would have another complaint.
    reply = post(shared_server, "LabelBatch", b'{"texts":[' + (value + b",") * 1_000_000)
    assert reply.failure == (400, "invalid")
    assert "JSON values, and the limit is 262144" in reply.body["error"]["message"]


def test_punctuation_within_texts_is_not_taken_for_values(shared_server):
    texts = ["\\", '"' + ",[{" * 3000] * 40
    reply = post(shared_server, "LabelBatch", {"texts": texts})
    assert ["prediction" in result for result in reply.body["texts"]] == [True] * len(texts)


def test_a_wrong_path_or_method_is_told_the_right_one(shared_server):
    for reply in [post(shared_server, "StreamTurns", {}), get(shared_server, "/")]:
        assert reply.failure == (404, "invalid")
        assert f"{PREFIX}LabelTurn" in reply.body["error"]["message"]
    reply = get(shared_server, f"{PREFIX}LabelTurn")
    assert (reply.failure, reply.headers["Allow"]) == ((405, "invalid"), "POST")


def test_a_server_imports_aiohttp_only_if_it_serves_http():
    code = "import sys, nlu_server.server; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
