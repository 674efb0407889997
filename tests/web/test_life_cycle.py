"""The HTTP port's limits, metrics, faults and stopping."""

import select
import socket
import subprocess

from harness.servers import LOOPBACK, PATIENCE, serve_command, wait_until
from tests.web.calls import JSON, PREFIX, connect, get, post, receive, send, turn


def start_upload(connection):
    connection.request("POST", f"{PREFIX}LabelTurn", b'{"turn":', JSON | {"Content-Length": "100"})


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, server.http_port)) == 0


def wait_for_a_turn_in_flight(server):
    wait_until(lambda: server.metric('nlu_queue_depth{queue="committed"}') == 1)


def test_sigterm_answers_what_was_read_and_no_idle_or_slow_client_holds_it_up(start_server, start_redis, tiny_model):
    redis = start_redis()
    patient = {"redis_timeout": 600, "drain_timeout": 600}
    server = start_server(tiny_model, http_port=0, redis=redis.url, max_queued_turns=1, **patient)
    with connect(server) as idle, connect(server) as busy, connect(server) as slow:
        send(idle, "LabelTurn", turn("idle"))
        assert receive(idle).headers["Connection"] != "close"
        with redis.frozen():
            start_upload(slow)
            send(busy, "LabelTurn", turn("busy"))
            wait_for_a_turn_in_flight(server)
            assert post(server, "LabelTurn", turn("one too many")).failure == (429, "overloaded")
            server.process.terminate()
            assert receive(slow).failure == (503, "unavailable")
            wait_until(lambda: not is_listening(server))
        reply = receive(busy)
        assert (reply.body["prediction"]["turn_number"], reply.headers["Connection"]) == (1, "close")
        assert server.process.wait(PATIENCE) == 0
    assert '"level":"error"' not in server.output


def test_a_turn_that_hangs_does_not_outlast_the_drain_timeout(start_server, start_redis, tiny_model):
    redis = start_redis()
    server = start_server(tiny_model, http_port=0, redis=redis.url, redis_timeout=600, drain_timeout=0.1)
    with connect(server) as busy, redis.frozen():
        send(busy, "LabelTurn", turn("busy"))
        wait_for_a_turn_in_flight(server)
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
    assert server.events("stopped")
    assert '"level":"error"' not in server.output


def test_limits_and_outages_are_answered_and_counted_and_bad_clients_leave_no_log(
    start_server, start_redis, tiny_model
):
    redis = start_redis()
    limits = {"max_text_characters": 20, "max_batch_turns": 2, "max_connection_age": 0.2}
    server = start_server(tiny_model, http_port=0, redis=redis.url, **limits)
    assert post(server, "LabelTurn", turn("c")).status == 200
    assert "the limit is 20" in post(server, "LabelTurn", turn("c", "x" * 21)).body["error"]["message"]
    assert post(server, "LabelTurn", b" " * 5 * 2**20).failure == (413, "invalid")
    assert server.metric('nlu_turns_total{kind="committed"}') == 2
    assert server.metric('nlu_errors_total{reason="invalid"}') == 2

    with connect(server) as leaving:
        start_upload(leaving)
    with socket.create_connection((LOOPBACK, server.http_port), PATIENCE) as garbled:
        garbled.sendall(b"POST / HTTP/1.1\r\nno header\r\n\r\n")
        assert b" 400 " in garbled.recv(100)
    with connect(server) as old:
        wait_until(lambda: send(old, "GetModelInfo", {}) or receive(old).headers["Connection"] == "close")

    redis.kill()
    wait_until(lambda: get(server, "/ready").status == 503)
    assert post(server, "LabelTurn", turn("c")).failure == (503, "unavailable")
    assert post(server, "LabelBatch", {"texts": ["hello"]}).status == 200
    assert '"level":"error"' not in server.output


def test_an_http_port_in_use_is_an_error(shared_server, tiny_model):
    command = serve_command(model=tiny_model, port=0, http_port=shared_server.http_port)
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert f"cannot listen on {LOOPBACK}:{shared_server.http_port}" in result.stderr
    assert "Traceback" not in result.stderr


def test_large_bodies_that_never_finish_hold_bounded_memory_and_stall_no_small_one(start_server, tiny_model):
    server = start_server(tiny_model, http_port=0, max_text_characters=10, max_batch_turns=1)
    spaces = b" " * 4_000_000
    with connect(server) as first, connect(server) as second, connect(server) as third:
        uploads = {}
        for connection in (first, second, third):
            connection.request("POST", f"{PREFIX}LabelBatch", spaces, JSON | {"Content-Length": "4000001"})
            uploads[connection.sock] = connection
        answered = select.select(uploads, [], [], PATIENCE)[0]
        assert receive(uploads[answered[0]]).failure == (429, "overloaded")
        assert post(server, "LabelBatch", {"texts": ["hello"]}).status == 200
    wait_until(lambda: post(server, "LabelBatch", spaces + b'{"texts": ["hello"]}').status == 200)
