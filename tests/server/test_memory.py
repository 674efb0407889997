"""Floods of calls, and very large ones, are answered or refused in bounded memory."""

import re
import sys
import threading
from collections import Counter
from pathlib import Path

import grpc
import pytest

from harness.servers import PATIENCE, wait_until
from nlu_client.v1 import nlu_pb2 as pb
from tests.server.calls import new_id, turn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the server's peak memory from /proc")

OK, INVALID, OVERLOADED = grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED
PATH = "/nlu.v1.IntentService/"
# A model with entities reads the whole of each text, and would take minutes over the largest batches.
WITHOUT_ENTITIES = Path(__file__).parents[1] / "released" / "model"


def peak_megabytes(server):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024


def call_at_once(server, method, requests):
    call = server.channel.unary_unary(PATH + method)
    futures = [call.future(request, timeout=5 * PATIENCE) for request in requests]
    return Counter(future.code() for future in futures)


def field(number, content):
    """A length-delimited field, written without building its millions of messages here."""
    return bytes([number << 3 | 2]) + pb.Turn(text="x" * len(content)).SerializeToString()[1 : -len(content)] + content


def test_millions_of_tiny_parts_are_refused_before_they_are_parsed(start_server, tiny_model):
    server, count = start_server(tiny_model), 5_000_000
    before = peak_megabytes(server)
    a_turn = pb.Turn(text="hi").SerializeToString()
    for method, request in [
        ("LabelBatch", field(2, field(1, a_turn)) * count),
        ("LabelBatch", field(2, field(1, a_turn) * count)),
        ("LabelTurn", field(1, field(9, a_turn) * count)),
    ]:
        refused = server.channel.unary_unary(PATH + method).future(request, timeout=PATIENCE)
        assert refused.code() == INVALID and "fields, which is the limit" in refused.details()
    assert peak_megabytes(server) - before < 250


def test_a_large_request_with_fields_of_a_later_api_is_answered(shared_server):
    varint, fixed64, fixed32 = b"\x78\xff\x01", b"\x71" + bytes(8), b"\x6d" + bytes(4)
    request = pb.LabelBatchRequest(runs=[pb.Run(turns=[turn("c", "yes " * 100)] * 50)]).SerializeToString()
    requests = [request + varint + fixed64 + fixed32 + field(12, b"later"), request[:-1], request + b"\xff"]
    assert call_at_once(shared_server, "LabelBatch", requests) == {OK: 1, INVALID: 2}


def test_many_large_batches_at_once_share_one_bound(start_server):
    server = start_server(WITHOUT_ENTITIES, max_queued_turns=1024)
    before = peak_megabytes(server)
    request = pb.LabelBatchRequest(texts=["word " * 2000] * 1000).SerializeToString()
    codes = call_at_once(server, "LabelBatch", [request] * 60)
    assert codes[OK] and codes.keys() <= {OK, OVERLOADED}
    assert peak_megabytes(server) - before < 250


def test_many_turns_that_are_far_too_long_are_not_all_read_at_once(start_server, tiny_model):
    server = start_server(tiny_model)
    before = peak_megabytes(server)
    request = pb.LabelTurnRequest(turn=turn("c", "x" * 10_000_000)).SerializeToString()
    codes = call_at_once(server, "LabelTurn", [request] * 60)
    assert codes[INVALID] and codes.keys() <= {INVALID, OVERLOADED}
    assert peak_megabytes(server) - before < 250


def test_a_batch_of_long_texts_without_spaces_is_tokenized_a_part_at_a_time(start_server):
    server = start_server(WITHOUT_ENTITIES)
    before = peak_megabytes(server)
    assert len(server.stub.LabelBatch(pb.LabelBatchRequest(texts=["退款" * 5000] * 300), timeout=PATIENCE).texts) == 300
    assert peak_megabytes(server) - before < 250


def test_a_full_batch_of_nothing_but_entities_is_answered_only_up_to_its_limit(start_server, tiny_model):
    server = start_server(tiny_model)
    before = peak_megabytes(server)
    request = pb.LabelBatchRequest(texts=["for four tomorrow " * 555] * 1000)
    results = server.stub.LabelBatch(request, timeout=5 * PATIENCE).texts
    assert 50_000 <= sum(len(result.prediction.entities) for result in results) < 52_000
    assert "limit of 50000 entities" in results[-1].error.message
    assert peak_megabytes(server) - before < 250


def test_batches_that_never_arrive_do_not_keep_others_out(start_server, tiny_model):
    server, done = start_server(tiny_model), threading.Event()
    never = iter(done.wait, True)
    stalled = [server.channel.stream_unary(PATH + "LabelBatch").future(never, timeout=PATIENCE) for _ in range(6)]
    try:
        assert server.stub.LabelTurn(pb.LabelTurnRequest(turn=turn("c")), timeout=PATIENCE).prediction.intent
        assert server.stub.LabelBatch(pb.LabelBatchRequest(texts=["hello"]), timeout=PATIENCE).texts
        wait_until(lambda: any(call.done() and call.code() == OVERLOADED for call in stalled))
    finally:
        done.set()


def test_thousands_of_unary_calls_at_once_are_answered_or_refused_as_overloaded(start_server, tiny_model):
    requests = [pb.LabelTurnRequest(turn=turn(new_id())).SerializeToString() for _ in range(5000)]
    codes = call_at_once(start_server(tiny_model), "LabelTurn", requests)
    assert codes.keys() <= {OK, OVERLOADED} and codes[OK] > 1000
