"""The two clients that a fault run compares."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

import grpc

from benchmarks.reliability.scripts import Said
from nlu_client import AsyncClient, ClientError, Prediction
from nlu_client.endpoint import CHANNEL_OPTIONS
from nlu_client.timing import Deadline, pause_after
from nlu_client.v1 import nlu_pb2 as pb
from nlu_client.v1.nlu_pb2_grpc import IntentServiceStub

T = TypeVar("T")

# Longer than any fault lasts, so that a turn without an answer is a finding.
TIMEOUT = 300


class Caller(Protocol):
    async def say(self, conversation_id: str, said: Said, interim: bool) -> Prediction | None:
        """Return the turn's prediction, or raise `ClientError`."""

    async def close(self) -> None: ...


class SdkCaller:
    def __init__(self, address: str) -> None:
        self._client = AsyncClient(address, timeout=TIMEOUT)

    async def say(self, conversation_id: str, said: Said, interim: bool) -> Prediction | None:
        conversation = self._client.conversation(conversation_id, shared=False)
        return await (conversation.interim(*said) if interim else conversation.say(*said))

    async def close(self) -> None:
        await self._client.close()


class PlainCaller:
    """The bare stubs. It sends a call again until it is answered, and a turn with no number, id or history."""

    def __init__(self, address: str) -> None:
        self._channel = grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = IntentServiceStub(self._channel)

    async def say(self, conversation_id: str, said: Said, interim: bool) -> Prediction | None:
        turn = pb.Turn(conversation_id=conversation_id, speaker=said.speaker, text=said.text, interim=interim)
        response = await _insist(lambda: self._stub.LabelTurn(pb.LabelTurnRequest(turn=turn), timeout=TIMEOUT))
        return Prediction.decode(response.prediction)

    async def read(self, conversation_id: str) -> list[Said]:
        request = pb.GetConversationRequest(conversation_id=conversation_id)
        response = await _insist(lambda: self._stub.GetConversation(request, timeout=TIMEOUT))
        return [Said(turn.speaker, turn.text) for turn in response.turns]

    async def close(self) -> None:
        await self._channel.close()


async def _insist(call: Callable[[], Awaitable[T]]) -> T:
    deadline, failures = Deadline(TIMEOUT), 0
    while True:
        try:
            return await call()
        except grpc.RpcError as error:
            if not deadline.remaining:
                raise ClientError(error.details()) from None
        await asyncio.sleep(pause_after(failures))
        failures += 1
