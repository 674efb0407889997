"""A caller for each interface. Each raises if a turn is refused, since a refusal is quick."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from typing import NamedTuple, TypeVar

from google.protobuf.json_format import MessageToJson, Parse
from google.protobuf.message import Message

from benchmarks.speed.driver import in_step, turn_of
from benchmarks.speed.serving import Service
from benchmarks.speed.workload import Row, conversations_of
from harness.servers import LOOPBACK
from nlu_client import AsyncClient, Client, ClientError, Turn
from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.service.calls import SERVICE_NAME

Call = Callable[[Sequence[Row]], object]
M = TypeVar("M", bound=Message)


class Callers(NamedTuple):
    service: Service
    http: HTTPConnection
    client: Client
    loop: asyncio.Runner
    async_client: AsyncClient

    @classmethod
    @contextmanager
    def of(cls, service: Service) -> Iterator["Callers"]:
        http = HTTPConnection(LOOPBACK, service.server.http_port, timeout=60)
        with closing(http), Client(service.address) as client, asyncio.Runner() as loop:
            async_client = AsyncClient(service.address)
            try:
                client.model_info()
                loop.run(async_client.model_info())
                yield cls(service, http, client, loop, async_client)
            finally:
                loop.run(async_client.close())

    def by_turn(self) -> dict[str, Call]:
        stub = self.service.server.stub
        return {
            "`StreamTurns`": self.stream,
            "`LabelTurn`": lambda rows: [stub.LabelTurn(_turn(row)) for row in rows],
            "HTTP `LabelTurn`": lambda rows: [self._post("LabelTurn", _turn(r), pb.LabelTurnResponse()) for r in rows],
            "`Client`, `say`": self._say,
            "`AsyncClient`, `say`": lambda rows: self.loop.run(self._say_async(rows)),
        }

    def by_batch(self) -> dict[str, Call]:
        stub, answer = self.service.server.stub, pb.LabelBatchResponse
        return {
            "`LabelBatch`": lambda rows: _check_batch(stub.LabelBatch(_batch(rows))),
            "HTTP `LabelBatch`": lambda rows: _check_batch(self._post("LabelBatch", _batch(rows), answer())),
            "`Client`, `label_runs`": lambda rows: _check_runs(self.client.label_runs(_runs(rows))),
            "`AsyncClient`, `label_runs`": lambda rows: _check_runs(
                self.loop.run(self.async_client.label_runs(_runs(rows)))
            ),
        }

    def by_conversation(self) -> dict[str, Call]:
        client = self.client
        return {
            "`GetModelInfo`": lambda rows: [client.model_info() for _ in rows],
            "`GetConversation`": lambda rows: [client.get_conversation(row.conversation_id) for row in rows],
            "`DeleteConversation`": lambda rows: list(
                map(client.delete_conversation, (row.conversation_id for row in rows))
            ),
        }

    def stream(self, rows: Sequence[Row]) -> None:
        in_step(self.service.address, rows, 1)

    def _say(self, rows: Sequence[Row]) -> None:
        for turns in conversations_of(rows):
            conversation = self.client.conversation()
            for row in turns:
                conversation.say(row.speaker, row.text)

    async def _say_async(self, rows: Sequence[Row]) -> None:
        for turns in conversations_of(rows):
            conversation = self.async_client.conversation()
            for row in turns:
                await conversation.say(row.speaker, row.text)

    def _post(self, call: str, request: Message, answer: M) -> M:
        body = MessageToJson(request, indent=None).encode()
        self.http.request("POST", f"/{SERVICE_NAME}/{call}", body, {"Content-Type": "application/json"})
        response = self.http.getresponse()
        if response.status != HTTPStatus.OK:
            raise RuntimeError(f"{call} failed: {response.read()!r}")
        return Parse(response.read(), answer)


def _turn(row: Row) -> pb.LabelTurnRequest:
    return pb.LabelTurnRequest(turn=turn_of(row))


def _batch(rows: Sequence[Row]) -> pb.LabelBatchRequest:
    return pb.LabelBatchRequest(runs=[pb.Run(turns=map(turn_of, turns)) for turns in conversations_of(rows)])


def _runs(rows: Sequence[Row]) -> list[list[Turn]]:
    return [[Turn(row.speaker, row.text) for row in turns] for turns in conversations_of(rows)]


def _check_batch(response: pb.LabelBatchResponse) -> None:
    if errors := [result.error for run in response.runs for result in run.turns if result.HasField("error")]:
        raise RuntimeError(f"a turn was refused: {errors[0]}")


def _check_runs(runs: Iterable[Iterable[object]]) -> None:
    if errors := [result for results in runs for result in results if isinstance(result, ClientError)]:
        raise errors[0]
