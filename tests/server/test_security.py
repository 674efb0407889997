"""The guard, TLS, and what the log and the metrics give away."""

import json
import logging
from dataclasses import fields
from pathlib import Path

import grpc
import pytest
from click.testing import CliRunner
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness.servers import PATIENCE, Redis, Server, wait_until
from nlu_cli.serve import serve
from nlu_client.v1 import nlu_pb2 as pb
from nlu_client.v1.nlu_pb2_grpc import IntentServiceStub
from nlu_data.errors import UserError
from nlu_server.logs import Formatter
from nlu_server.service.auth import tls_context
from nlu_server.settings import Settings
from tests.server.calls import turn

TOKEN, OLD_TOKEN, PASSWORD = "token-of-today", "token-of-yesterday", "password-of-redis"
METHODS = [f"/nlu.v1.IntentService/{method.name}" for method in pb.DESCRIPTOR.services_by_name["IntentService"].methods]
METHODS.append("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def tls_channel(server, ca, key=None, cert=None):
    pems = [file and file.read_bytes() for file in (ca, key, cert)]
    return grpc.secure_channel(server.address, grpc.ssl_channel_credentials(*pems))


def status_of(channel, method=METHODS[-2], metadata=None):
    call = channel.stream_stream(method)(iter([b""]), metadata=metadata, timeout=PATIENCE)
    try:
        list(call)
    except grpc.RpcError as failure:
        return failure.code()
    return grpc.StatusCode.OK


@pytest.fixture(scope="module")
def guarded(tiny_model, certificates):
    """A server with tokens and TLS, its Redis, and a channel to it."""
    secrets = {"NLU_TOKEN": f"{TOKEN} {OLD_TOKEN}", "NLU_REDIS_PASSWORD": PASSWORD}
    tls = {"tls_cert": certificates.server_cert, "tls_key": certificates.server_key}
    with (
        Redis(password=PASSWORD) as redis,
        Server(tiny_model, redis=f"redis://{redis.address}", env=secrets, **tls) as server,
        tls_channel(server, certificates.ca) as channel,
    ):
        yield server, redis, channel


@pytest.mark.parametrize("method", METHODS)
def test_every_call_but_health_needs_a_token(guarded, method):
    channel = guarded[2]
    for metadata in [None, bearer(""), bearer(TOKEN[:-1]), bearer(TOKEN + "x"), [("authorization", TOKEN)]]:
        assert status_of(channel, method, metadata) == grpc.StatusCode.UNAUTHENTICATED
    for token in (TOKEN, OLD_TOKEN):
        assert status_of(channel, method, bearer(token)) in (grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT)


def test_health_needs_no_token(guarded):
    response = health_pb2_grpc.HealthStub(guarded[2]).Check(health_pb2.HealthCheckRequest())
    assert response.status == health_pb2.HealthCheckResponse.SERVING


def test_a_tls_server_takes_no_plain_call(guarded):
    assert status_of(guarded[0].channel, metadata=bearer(TOKEN)) == grpc.StatusCode.UNAVAILABLE
    assert all(line.startswith("{") for line in guarded[0].output.splitlines())


def test_mutual_tls_admits_only_its_authoritys_clients_and_its_health_port_serves_nothing_else(
    start_server, tiny_model, certificates, tmp_path
):
    ours, theirs = certificates, type(certificates).make(tmp_path)
    server = start_server(tiny_model, tls_cert=ours.server_cert, tls_key=ours.server_key, tls_client_ca=ours.ca)
    for identity, code in [
        ((ours.client_key, ours.client_cert), grpc.StatusCode.OK),
        ((theirs.client_key, theirs.client_cert), grpc.StatusCode.UNAVAILABLE),
        ((), grpc.StatusCode.UNAVAILABLE),
    ]:
        with tls_channel(server, ours.ca, *identity) as channel:
            assert status_of(channel) == code
    with grpc.insecure_channel(f"127.0.0.1:{server.events('listening')[0]['health_port']}") as channel:
        assert {status_of(channel, method) for method in METHODS} == {grpc.StatusCode.UNIMPLEMENTED}


def test_no_log_error_or_metric_holds_text_a_token_or_the_password(guarded):
    server, redis, channel = guarded
    stub, said = IntentServiceStub(channel), []

    def send(request, token=TOKEN):
        call = stub.LabelTurn.future(pb.LabelTurnRequest(turn=request), metadata=bearer(token))
        said.append(f"{call.details()} {call.trailing_metadata()}")
        return call.code()

    assert send(turn("c", "zanzibar", 1, speaker="zanzibar")) == grpc.StatusCode.OK
    assert send(turn("c", "zanzibar again", 1)) == grpc.StatusCode.ALREADY_EXISTS
    assert send(turn("c", "zanzibar" * 2000)) == grpc.StatusCode.INVALID_ARGUMENT
    assert send(turn("c", "zanzibar"), token=f"{TOKEN}x") == grpc.StatusCode.UNAUTHENTICATED
    redis.client.config_set("requirepass", "changed")
    redis.client.client_kill_filter(_type="normal")
    assert send(turn("c", "zanzibar")) == grpc.StatusCode.UNAVAILABLE
    wait_until(lambda: server.events("not ready"))
    redis.client.config_set("requirepass", PASSWORD)
    wait_until(server.is_serving)

    everything = "\n".join([*said, server.output, server.metrics()])
    assert [secret for secret in ("zanzibar", TOKEN, PASSWORD) if secret in everything] == []


def test_an_unexpected_exception_is_logged_by_type_and_place_without_its_message():
    with pytest.raises(ValueError) as caught:
        int("zanzibar")
    record = logging.makeLogRecord({"msg": "failed on %s", "args": ("zanzibar",), "exc_info": caught._excinfo})
    line = Formatter(as_json=True).format(record)
    assert "zanzibar" not in line
    assert json.loads(line)["exception"] == "ValueError"
    assert Path(__file__).name in json.loads(line)["stack"][0]


@pytest.mark.parametrize(
    ("options", "safe"),
    [
        ({}, True),
        ({"host": "localhost"}, True),
        ({"host": "::1"}, True),
        ({"host": "0.0.0.0"}, False),
        ({"host": "::"}, False),
        ({"host": "0.0.0.0", "tls_cert": "c", "tls_key": "k"}, False),
        ({"host": "0.0.0.0", "token": ("",)}, False),
        ({"host": "0.0.0.0", "tls_client_ca": "a"}, False),
        ({"host": "0.0.0.0", "token": ("t",)}, True),
        ({"host": "0.0.0.0", "tls_cert": "c", "tls_key": "k", "tls_client_ca": "a"}, True),
        ({"host": "0.0.0.0", "trusted_network": True}, True),
    ],
)
def test_beyond_loopback_it_needs_a_token_mutual_tls_or_a_trusted_network(options, safe):
    assert (Settings(Path("model"), **options).problem() is None) == safe


def test_an_unguarded_public_address_is_wrong_usage(tmp_path):
    result = CliRunner().invoke(serve, ["--model", str(tmp_path)], env={"NLU_HOST": "0.0.0.0", "NLU_TOKEN": ""})
    assert result.exit_code == 2
    assert "--trusted-network" in result.output


def test_a_key_that_is_not_the_certificates_is_named(certificates):
    with pytest.raises(UserError, match=r"client_key\.pem"):
        tls_context(Settings(Path("model"), tls_cert=certificates.server_cert, tls_key=certificates.client_key))


def test_every_setting_is_an_option_and_a_variable_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    assert {option.envvar for option in serve.params} == {f"NLU_{field.name.upper()}" for field in fields(Settings)}
    assert [option.opts[0] for option in serve.params if f"`{option.opts[0]}" not in manual] == []
