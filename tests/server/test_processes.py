"""Several processes as one server: their ports, signals, metrics and failures."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest

from harness.servers import LOOPBACK, PATIENCE, point, serve_command, wait_until
from nlu_client.v1 import nlu_pb2_grpc
from nlu_server.processes.resources import process_count
from nlu_server.settings import MEGABYTE, Settings
from tests.server.calls import OpenStream, all_agree, new_id, offline, say, turn, turns_of, version_of
from tests.web import calls as web

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux spreads connections over processes")


@pytest.fixture
def start_pair(start_server, shared_redis, tiny_model):
    def start(model=tiny_model, **options):
        server = start_server(model, redis=shared_redis.url, redis_timeout=PATIENCE, processes=2, **options)
        server.pids = {record["pid"] for record in server.events("model loaded")}
        assert len(server.pids) == 2
        return server

    return start


def on_a_new_connection(server, call, *arguments):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(server.address, options) as channel:
        return call(SimpleNamespace(stub=nlu_pb2_grpc.IntentServiceStub(channel)), *arguments)


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_conversation_goes_from_process_to_process_and_metrics_count_it_whole(start_pair, tiny, long_talk):
    server = start_pair(http_port=0)
    talk = turns_of(new_id(), long_talk[:40])
    assert all_agree([on_a_new_connection(server, say, request) for request in talk], offline(tiny, talk))
    assert {web.post(server, "LabelTurn", web.turn(new_id())).status for _ in range(10)} == {200}
    assert server.metric('nlu_turns_total{kind="committed"}') == 50
    assert server.metric('nlu_latency_seconds_bucket{kind="committed",le="+Inf"}') == 50
    assert server.metric('nlu_dependency_up{dependency="store"}') == 1
    assert server.metric(f'nlu_model_info{{version="{tiny.manifest.model_version}"}}') == 1
    assert len(server.events("listening")) == 1


def test_every_process_takes_connections(start_pair):
    server = start_pair(http_port=0)
    for pid in server.pids:
        os.kill(pid, signal.SIGSTOP)
        answered = []
        try:
            while len(set(answered)) < 2:
                assert len(answered) < 40
                with socket.create_connection((LOOPBACK, server.http_port), timeout=1) as connection:
                    connection.sendall(b"GET /ready HTTP/1.0\r\n\r\n")
                    try:
                        answered.append(bool(connection.recv(1)))
                    except TimeoutError:
                        answered.append(False)
        finally:
            os.kill(pid, signal.SIGCONT)


def test_sighup_reaches_every_process_and_sigterm_drains_them_all(start_pair, tmp_path, tiny_model, other_model, other):
    point(tmp_path / "current", tiny_model)
    server = start_pair(tmp_path / "current", reload_interval=0)
    point(tmp_path / "current", other_model)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.metric('nlu_model_loads_total{outcome="taken"}') == 2, "both to take the model")
    assert {on_a_new_connection(server, version_of) for _ in range(10)} == {other.manifest.model_version}
    with OpenStream(server) as stream:
        assert stream.ask(turn(new_id())).turn_number == 1
        assert server.stop() == 0
    assert {record["pid"] for record in server.events("stopped")} == server.pids


def test_when_one_process_dies_the_others_drain_and_the_server_fails(start_pair):
    server = start_pair()
    victim, survivor = server.pids
    os.kill(victim, signal.SIGKILL)
    assert server.process.wait(PATIENCE) == 1
    assert f"process {victim} failed" in server.output
    assert [record["pid"] for record in server.events("stopped")] == [survivor]


def test_a_process_that_hangs_is_killed():
    code = """
import contextlib, time
from nlu_server.processes import supervisor
supervisor._HANG_SECONDS = supervisor._PULSE_SECONDS = 0.1
with contextlib.closing(supervisor.Supervisor(1, lambda line: time.sleep(600))) as running:
    running.watch(0)
"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE)
    assert "failed, with status -9" in ended.stderr


def test_killing_the_server_leaves_no_process_and_frees_its_port(start_pair):
    server = start_pair()
    server.kill()
    wait_until(lambda: all(map(has_ended, server.pids)), "the processes to end")
    server.start()
    assert say(server, turn(new_id())).turn_number == 1


def test_what_stops_it_from_starting_is_said_once(start_pair, shared_redis, tiny_model, tmp_path):
    taken = start_pair().port
    for options, status, words in [
        ({"port": taken}, 1, f"cannot listen on {LOOPBACK}:{taken}"),
        ({"model": tmp_path}, 1, str(tmp_path)),
        ({"redis": None}, 2, "needs --redis"),
    ]:
        command = serve_command(**{"model": tiny_model, "port": 0, "redis": shared_redis.url, "processes": 2} | options)
        ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert (ended.returncode, ended.stderr.count("Error:")) == (status, 1)
        assert words in ended.stderr


@pytest.mark.parametrize(
    ("options", "files", "wanted"),
    [
        ({}, {}, 7),
        ({"redis": None}, {}, 1),
        ({"processes": 12}, {"cpu.max": "100000 100000"}, 12),
        ({}, {"cpu.max": "400000 100000", "memory.max": "max"}, 3),
        ({}, {"cpu.max": "50000 100000"}, 1),
        ({}, {"memory.max": str(1100 * MEGABYTE)}, 2),
        ({}, {"memory.max": str(100 * MEGABYTE)}, 1),
    ],
)
def test_the_default_count_fits_the_cores_and_the_memory(tiny_model, tmp_path, monkeypatch, options, files, wanted):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr("os.sysconf", lambda _: 2**18)
    for name, content in files.items():
        (tmp_path / name).write_text(content + "\n")
    assert process_count(Settings(tiny_model, **{"redis": "redis://127.0.0.1"} | options), tmp_path) == wanted
