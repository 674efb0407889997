"""Sends turns through the SDK or one plain stream, and times their answers. Any refusal ends the measurement."""

import asyncio
import random
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from itertools import accumulate, cycle
from typing import Any, NamedTuple
from uuid import uuid4

import grpc
import uvloop

from benchmarks.speed.workload import Row
from nlu_client import AsyncClient, AsyncConversation
from nlu_client.v1 import nlu_pb2 as pb
from nlu_client.v1.nlu_pb2_grpc import IntentServiceStub
from nlu_server.allocator import collecting_rarely

CONVERSATIONS = 64
CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0)]
_DEADLINE_SECONDS = 600


class Answer(NamedTuple):
    top_ranked: str | None
    sent: float
    received: float

    @property
    def wait_ms(self) -> float:
        return 1000 * (self.received - self.sent)


# Each row's place when it is to be sent, and the moment from which its wait counts, if that is not now.
Schedule = AsyncIterator[tuple[int, float | None]]
Sender = Callable[[str, Sequence[Row], Schedule, Callable[[Row], None]], Coroutine[Any, Any, list[Answer]]]


def turn_of(row: Row, turn_id: str = "") -> pb.Turn:
    return pb.Turn(
        conversation_id=row.conversation_id,
        speaker=row.speaker,
        text=row.text,
        turn_id=turn_id,
        context_only=row.context_only,
    )


async def plain(
    address: str, rows: Sequence[Row], schedule: Schedule, on_answer: Callable[[Row], None]
) -> list[Answer]:
    """StreamTurns, which has a message for each turn."""
    # An id that a conversation has seen would get its stored answer.
    run = uuid4().hex[:8]
    prepared = [pb.StreamTurnsRequest(turn=turn_of(row, f"{run}-{place}")) for place, row in enumerate(rows)]
    sent: dict[int, float] = {}
    answers: dict[int, Answer] = {}

    async def requests() -> AsyncIterator[pb.StreamTurnsRequest]:
        async for place, due in schedule:
            sent[place] = due or time.perf_counter()
            yield prepared[place]

    async with grpc.aio.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        await asyncio.wait_for(channel.channel_ready(), _DEADLINE_SECONDS)
        async for response in IntentServiceStub(channel).StreamTurns(requests(), timeout=_DEADLINE_SECONDS):
            received, prediction = time.perf_counter(), response.prediction
            if response.HasField("error"):
                raise RuntimeError(f"a turn was refused: {response.error}")
            place = int(prediction.turn_id.rpartition("-")[2])
            best = prediction.ranking[0].intent if prediction.ranking else None
            answers[place] = Answer(best, sent[place], received)
            on_answer(rows[place])
    return [answers[place] for place in range(len(rows))]


async def sdk(
    address: str, rows: Sequence[Row], schedule: Schedule, on_answer: Callable[[Row], None], clients: int = 1
) -> list[Answer]:
    """Deals the conversations to so many `AsyncClient`s. They get new ids, so a later run does not continue them."""
    answers: dict[int, Answer] = {}

    async def say(conversation: AsyncConversation, place: int, sent: float) -> None:
        row = rows[place]
        ranking = (await conversation.say(row.speaker, row.text, context_only=row.context_only)).ranking
        answers[place] = Answer(ranking[0].intent if ranking else None, sent, time.perf_counter())
        on_answer(row)

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        opened = [await stack.enter_async_context(AsyncClient(address)) for _ in range(clients)]
        for client in opened:
            await client.conversation().say("", "connect", context_only=True)
        in_turn = cycle(opened)
        conversations: dict[str, AsyncConversation] = defaultdict(lambda: next(in_turn).conversation())
        async for place, due in schedule:
            tasks.create_task(say(conversations[rows[place].conversation_id], place, due or time.perf_counter()))
    return [answers[place] for place in range(len(rows))]


def closed_loop(address: str, rows: Sequence[Row], at_once: int, sender: Sender = plain) -> list[Answer]:
    """So many conversations at once, each of which sends its next turn when its last is answered."""
    by_name: dict[str, deque[int]] = defaultdict(deque)
    for place, row in enumerate(rows):
        by_name[row.conversation_id].append(place)
    unopened = iter(by_name.values())
    due = asyncio.Queue[tuple[int, float | None]]()

    def send_next(turns: deque[int] | None = None) -> None:
        if turns := turns or next(unopened, None):
            due.put_nowait((turns.popleft(), None))

    async def schedule() -> Schedule:
        for _ in rows:
            yield await due.get()

    for _ in range(at_once):
        send_next()
    return _run(sender(address, rows, schedule(), lambda row: send_next(by_name[row.conversation_id])))


def open_loop(address: str, rows: Sequence[Row], per_second: float, sender: Sender) -> list[Answer]:
    """In order, at random moments, whatever has been answered. A wait counts from when the turn was due."""
    chance = random.Random(0)
    moments = list(accumulate(chance.expovariate(per_second) for _ in rows))

    async def schedule() -> Schedule:
        started = time.perf_counter()
        for place, moment in enumerate(moments):
            if (early := started + moment - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            # The loop's timers are good to a millisecond, and may wake before the moment.
            yield place, min(started + moment, time.perf_counter())

    return _run(sender(address, rows, schedule(), lambda row: None))


def _run(sending: Coroutine[Any, Any, list[Answer]]) -> list[Answer]:
    # One full collection here stalls over a hundredth of a run's turns, and would pass for the server's p99.
    with collecting_rarely():
        return uvloop.run(sending)
