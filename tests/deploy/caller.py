"""One conversation that goes on for as long as a deployment changes under it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import grpc

from harness.servers import PATIENCE, wait_until
from nlu_client.v1 import nlu_pb2, nlu_pb2_grpc

TOKEN = "token-of-the-test"
REDIS_PASSWORD = "password-of-the-test"


class Caller:
    """Sends each turn to the next of `addresses()`. It never retries, so one refusal or lost turn fails the test."""

    def __init__(self, addresses):
        self._addresses = addresses
        self._versions = []
        self._done = threading.Event()

    def __enter__(self):
        self._talking = ThreadPoolExecutor(1).submit(self._talk)
        return self

    def __exit__(self, *_):
        self._done.set()
        self._talking.result()

    @property
    def versions(self):
        """The models that have answered, in order."""
        return [version for version, _ in groupby(self._versions)]

    def expect(self, version):
        """Wait for that model to answer the next turns."""
        start = len(self._versions)

        def answered():
            assert not self._talking.done(), self._talking.result()
            return self._versions[start:][-4:] == [version] * 4

        wait_until(answered, f"model {version} to answer")

    def _talk(self):
        while not self._done.wait(0.1):
            number, addresses = len(self._versions) + 1, self._addresses()
            turn = nlu_pb2.Turn(conversation_id="call", speaker="user", text="a table for two", turn_number=number)
            with grpc.insecure_channel(addresses[number % len(addresses)], [("grpc.enable_http_proxy", 0)]) as channel:
                answer = nlu_pb2_grpc.IntentServiceStub(channel).LabelTurn(
                    nlu_pb2.LabelTurnRequest(turn=turn), PATIENCE, [("authorization", f"Bearer {TOKEN}")]
                )
            assert answer.prediction.intent
            self._versions.append(answer.prediction.model_version)
