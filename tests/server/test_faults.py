"""A running server, while Redis fails and while it is told to stop."""

import subprocess

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness.servers import PATIENCE, Redis, Server, serve_command, wait_until
from nlu_client.v1 import nlu_pb2 as pb
from tests.server.calls import OpenStream, agrees, insist, new_id, offline, reason, say, stored, stream, turn, turns_of


@pytest.fixture(scope="module")
def fragile(tiny_model):
    with Redis() as redis, Server(tiny_model, redis=redis.url, redis_timeout=PATIENCE) as server:
        yield server, redis


def test_with_redis_down_turns_are_refused_health_says_so_and_service_resumes(fragile, tiny, long_talk):
    server, redis = fragile
    *before, last = turns_of(new_id(), long_talk[:4])
    stream(server, before)
    redis.kill()

    assert reason(say(server, last)) == "unavailable"
    assert reason(say(server, turn(last.conversation_id, interim=True))) == "unavailable"
    wait_until(lambda: not server.is_serving() and not server.is_serving("nlu.v1.IntentService"))
    assert server.is_serving("liveness") and server.is_serving("routing")
    assert server.metric('nlu_dependency_up{dependency="store"}') == 0
    assert server.stub.LabelBatch(pb.LabelBatchRequest(texts=["hello"])).texts[0].prediction.intent
    assert server.stub.GetModelInfo(pb.GetModelInfoRequest()).intents

    redis.start()
    wait_until(lambda: server.is_serving() and server.is_serving("nlu.v1.IntentService"))
    error = say(server, last)
    assert (reason(error), error.expected_turn_number) == ("gap", 1)
    last.history.extend(before)
    assert agrees(say(server, last), offline(tiny, [*before, last])[-1])
    assert len(stored(server, last.conversation_id).turns) == 4


def test_with_redis_hung_queued_turns_fail_together_and_their_retries_are_stored_once(
    start_server, start_redis, tiny_model
):
    redis = start_redis()
    server = start_server(tiny_model, redis=redis.url, redis_timeout=1)
    # More turns than could wait out the timeout, one by one, before the call's deadline.
    turns = [turn("c", turn_id=str(number)) for number in range(PATIENCE + 3)]
    insist(server, [turn("c", number=1)])
    with redis.frozen():
        assert {reason(answer) for answer in stream(server, turns)} == {"unavailable"}
        wait_until(lambda: not server.is_serving())
    wait_until(server.is_serving)
    assert [answer.turn_number for answer in insist(server, turns)] == list(range(2, len(turns) + 2))


def test_a_server_started_before_redis_is_alive_but_not_ready(start_server, start_redis, tiny_model):
    redis = start_redis()
    redis.kill()
    server = start_server(tiny_model, redis=redis.url, ready=False)
    wait_until(lambda: server.events("not ready"))
    assert [server.is_serving(name) for name in ("", "routing", "liveness")] == [False, False, True]
    redis.start()
    wait_until(server.is_serving)


def test_sigterm_answers_what_is_in_flight_and_no_idle_call_holds_it_up(start_server, start_redis, tiny_model):
    redis = start_redis()
    # A server that waited for either timeout would outlast the test's patience.
    server = start_server(tiny_model, redis=redis.url, redis_timeout=600, drain_timeout=600)
    watch = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    with OpenStream(server) as idle, OpenStream(server) as busy:
        idle.ask(turn("idle"))
        with redis.frozen():
            busy.send(*[turn("busy")] * 20)
            unary = server.stub.LabelTurn.future(pb.LabelTurnRequest(turn=turn("unary")))
            wait_until(lambda: server.metric('nlu_queue_depth{queue="committed"}') == 21)
            server.process.terminate()
            assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
            assert idle.call.code() == grpc.StatusCode.UNAVAILABLE
            assert server.is_serving("liveness")
        assert [busy.receive().turn_number for _ in range(20)] == list(range(1, 21))
        assert busy.call.code() == grpc.StatusCode.UNAVAILABLE
        assert unary.result().prediction.turn_number == 1
        assert server.process.wait(PATIENCE) == 0
    assert '"level":"error"' not in server.output

    server.start()
    assert say(server, turn("busy")).turn_number == 21


def test_old_streams_end_gently_and_idle_conversations_expire(start_server, tiny_model):
    server = start_server(tiny_model, max_connection_age=1, conversation_ttl=1)
    with OpenStream(server) as old:
        assert old.ask(turn("c", number=1)).turn_number == 1
        assert old.call.code() == grpc.StatusCode.UNAVAILABLE
        assert "age limit" in old.call.details()
    wait_until(lambda: not stored(server, "c").turns)
    error = say(server, turn("c", number=2))
    assert (reason(error), error.expected_turn_number) == ("gap", 1)


def test_a_client_that_pings_often_keeps_its_connection(shared_server):
    pings = [("grpc.keepalive_time_ms", 1000), ("grpc.http2.max_pings_without_data", 0)]
    with grpc.insecure_channel(shared_server.address, pings) as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(), timeout=5.5)
        next(watch)
        # By default the fourth ping would have ended it with UNAVAILABLE.
        assert watch.code() == grpc.StatusCode.DEADLINE_EXCEEDED


def test_a_port_in_use_is_an_error(shared_server, tiny_model):
    command = serve_command(model=tiny_model, port=shared_server.port)
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert f"Error: cannot listen on {shared_server.address}" in result.stderr


def test_a_missing_model_is_an_error(tmp_path):
    result = subprocess.run(serve_command(model=tmp_path, port=0), capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: {tmp_path} is not a model folder")


def test_a_client_that_never_reads_is_in_the_end_not_read_and_stalls_no_one(fragile):
    server, sent = fragile[0], []

    def requests():
        # The error echoes the id, so that a few answers fill the buffers of both sides.
        for number in range(2000):
            sent.append(number)
            yield pb.StreamTurnsRequest(turn=turn("c" * 200_000))

    def has_stalled():
        before = len(sent)
        assert {reason(say(server, turn(new_id()))) for _ in range(50)} == {None}
        return 0 < before == len(sent)

    call = server.stub.StreamTurns(requests())
    wait_until(has_stalled)
    assert len(sent) < 1000
    call.cancel()
    wait_until(lambda: server.metric("nlu_open_streams") == 0)
    assert '"level":"error"' not in server.output
