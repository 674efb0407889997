"""Real `redis-server` and `nlu-cli serve` processes on free loopback ports."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import grpc
import redis
from grpc_health.v1 import health_pb2, health_pb2_grpc
from redis.backoff import NoBackoff
from redis.retry import Retry

from nlu_client.v1 import nlu_pb2_grpc

ROOT = Path(__file__).parent.parent
CLI = Path(sys.executable).with_name("nlu-cli")
LOOPBACK = "127.0.0.1"
# Only a test that is about to fail waits this long, so it can allow for a very busy machine.
PATIENCE = 60

# Below the ports that the kernel deals out, so that no socket is given one between its choice and its use, or while its
# server restarts. The order is unseeded so that two runs on one machine do not choose alike.
_PORTS = range(20_000, 32_768)
_next_ports = cycle(random.SystemRandom().sample(_PORTS, len(_PORTS)))


def free_port():
    """A port that nothing listens on, and that no earlier call has returned."""
    for port in islice(_next_ports, len(_PORTS)):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            return port
    raise OSError("no port is free")


def wait_until(condition, what="the condition", patience=None):
    """Return the condition's first true value."""
    deadline = time.monotonic() + (patience or PATIENCE)
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def wait_for_stop(process):
    """After SIGSTOP, a process's other threads go on answering until one of them has been given a core to take it."""
    os.waitpid(process.pid, os.WUNTRACED)


def point(link, folder):
    """Make or move a symbolic link in one step, as a rollout does."""
    aside = link.with_name("aside")
    aside.symlink_to(folder)
    aside.replace(link)


class Certificates(NamedTuple):
    """PEM files: an authority, and the keys and certificates that it gave a loopback server and a client."""

    ca: Path
    server_cert: Path
    server_key: Path
    client_cert: Path
    client_key: Path

    @classmethod
    def make(cls, folder):
        import trustme

        files = cls(*(folder / f"{name}.pem" for name in cls._fields))
        authority = trustme.CA()
        server, client = authority.issue_cert("localhost", LOOPBACK), authority.issue_cert("client.test")
        pems = [pem for leaf in (server, client) for pem in (leaf.cert_chain_pems[0], leaf.private_key_pem)]
        for pem, file in zip([authority.cert_pem, *pems], files, strict=True):
            pem.write_to_path(file)
        return files


class Process:
    """Runs from entry to exit of a `with` block. `kill` and then `start` bring it back on the same port."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nlu-test-"))
        self.process = None
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)

    @property
    def address(self):
        return f"{LOOPBACK}:{self.port}"

    @property
    def output(self):
        """All that it has written since it last started."""
        return (self.folder / "output").read_text()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    @contextmanager
    def frozen(self):
        """It keeps its connections and answers nothing."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            wait_for_stop(self.process)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _spawn(self, command, env=None):
        with (self.folder / "output").open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env
            )

    def _wait_until(self, condition, what):
        def alive_and_true():
            assert self.process.poll() is None, f"the process ended:\n{self.output}"
            return condition()

        return wait_until(alive_and_true, what)


class Redis(Process):
    """Saves nothing, so it restarts empty. `config` is lines of redis.conf, and `tls` is `Certificates`."""

    def __init__(self, *config, password=None, tls=None, sentinel=False):
        self.port = free_port()
        self.password, self.tls = password, tls
        self._config, self._sentinel = config, sentinel
        self.url = f"redis{'s' if tls else ''}://{f':{password}@' if password else ''}{self.address}"
        self.url += f"?ssl_ca_certs={tls.ca}" if tls else ""
        self.client = redis.Redis.from_url(self.url, protocol=2, socket_timeout=PATIENCE, retry=Retry(NoBackoff(), 1))

    def start(self):
        lines = [f"bind {LOOPBACK}", f"dir {self.folder}", f"port {0 if self.tls else self.port}"]
        if not self._sentinel:
            lines += ['save ""', "repl-diskless-sync-delay 0"]
        if self.password:
            lines += [f"requirepass {self.password}", f"masterauth {self.password}"]
        if self.tls:
            lines += [f"tls-port {self.port}", "tls-auth-clients no", "tls-replication yes", "tls-cluster yes"]
            lines += [f"tls-cert-file {self.tls.server_cert}", f"tls-key-file {self.tls.server_key}"]
            lines += [f"tls-ca-cert-file {self.tls.ca}"]
        (self.folder / "dump.rdb").unlink(missing_ok=True)
        (self.folder / "redis.conf").write_text("\n".join([*lines, *self._config, ""]))
        self._spawn(["redis-server", self.folder / "redis.conf", *(["--sentinel"] if self._sentinel else [])])
        self._wait_until(self._answers, "Redis to answer")

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


class Server(Process):
    """`nlu-cli serve`. Each keyword is an option: `max_streams=2`, `trusted_network=True`.

    `stub` is a plain connection with no token. With `ready=False`, starting waits only until it listens. It is one
    process unless told otherwise, so that freezing or measuring that process covers the whole server.
    """

    def __init__(self, model, *, ready=True, env=None, **options):
        ports = {"port": free_port(), "health_port": 0, "metrics_port": 0}
        self.options = {"model": model, **ports, "processes": 1, **options}
        self._ready, self._env = ready, env or {}
        self._channels = ExitStack()

    def start(self):
        env = {name: value for name, value in os.environ.items() if not name.startswith("NLU_")} | self._env
        self._spawn(serve_command(**self.options), env)
        listening = self._wait_until(lambda: self.events("listening"), "the server to listen")[0]
        self.port = self.options["port"] = listening["port"]
        self.metrics_port = listening["metrics_port"]
        self.http_port = listening.get("http_port")
        self.channel = self._connect(self.port)
        self.stub = nlu_pb2_grpc.IntentServiceStub(self.channel)
        self._health = health_pb2_grpc.HealthStub(self._connect(listening["health_port"]))
        if self._ready:
            self._wait_until(self.is_serving, "the server to be ready")

    def kill(self):
        super().kill()
        self._channels.close()

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def is_serving(self, service=""):
        response = self._health.Check(health_pb2.HealthCheckRequest(service=service), timeout=PATIENCE)
        return response.status == health_pb2.HealthCheckResponse.SERVING

    def events(self, name):
        """The log's records of one event."""
        records = [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [record for record in records if record["event"] == name]

    def metrics(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{LOOPBACK}:{self.metrics_port}/metrics", timeout=PATIENCE) as response:
            return response.read().decode()

    def metric(self, sample):
        """The value of a sample such as `nlu_errors_total{reason="gap"}`, or None."""
        found = re.search(rf"^{re.escape(sample)} (\S+)$", self.metrics(), re.MULTILINE)
        return found and float(found[1])

    def _connect(self, port):
        # A pool of its own, so that it inherits no back-off from a channel to a server that was killed.
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        return self._channels.enter_context(grpc.insecure_channel(f"{LOOPBACK}:{port}", options))


def serve_command(**options):
    command = [str(CLI), "serve"]
    for name, value in options.items():
        if value is not None:
            command += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
    return command
