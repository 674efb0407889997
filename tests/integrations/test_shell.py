"""The manual's curl and grpcurl lines, as they are written."""

import json
import os
import shutil
import subprocess

import pytest

from harness.servers import LOOPBACK, PATIENCE
from tests.integrations.manual import ROOT, blocks
from tests.server.calls import stored


def run(block, server, path=os.environ["PATH"]):
    script = block.replace("localhost:8080", f"{LOOPBACK}:{server.http_port}")
    script = script.replace("localhost:50051", server.address)
    return subprocess.check_output(["sh", "-ec", script], text=True, timeout=PATIENCE, env={"PATH": path})


def objects(text):
    """The JSON objects that follow one another in a text."""
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield value


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_curl_lines_get_the_answers_that_the_manual_shows(shared_server):
    turns, [booking], batch = (list(objects(run(block, shared_server))) for block in blocks("sh", "curl"))
    shown, answer = json.loads(blocks("json")[0])["prediction"], turns[1]["prediction"]
    assert {name: type(value) for name, value in answer.items()} == {name: type(value) for name, value in shown.items()}
    assert (answer["turn_number"], answer["turn_id"]) == (shown["turn_number"], shown["turn_id"])
    unsure = {"confidence": None}
    assert [each | unsure for each in booking["prediction"]["entities"]] == [
        each | unsure for each in json.loads(blocks("json")[1])
    ]
    assert len(batch[0]["texts"][0]["prediction"]["ranking"]) == 3
    assert [bool(result["prediction"]["intent"]) for result in batch[0]["runs"][0]["turns"]] == [False, True]


@pytest.mark.slow
def test_the_grpcurl_lines_describe_the_service_and_stream_a_conversation(shared_server):
    path = f"{ROOT / '.tools/grpcurl/bin'}{os.pathsep}{os.environ['PATH']}"
    described, streamed = (run(block, shared_server, path) for block in blocks("sh", "grpcurl"))
    assert "rpc StreamTurns" in described
    assert '"confirm_booking"' in described
    question, answer = (response["prediction"] for response in objects(streamed))
    assert "intent" not in question
    assert answer["intent"] == stored(shared_server, "chat-9").turns[1].prediction.intent
