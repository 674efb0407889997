"""Sends turns down one stream, as the SDK does, and times their answers. Any refusal ends the measurement."""

import asyncio
import random
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Sequence
from itertools import accumulate
from typing import NamedTuple
from uuid import uuid4

import grpc
import uvloop

from benchmarks.speed.workload import Row
from nlu_client.v1 import nlu_pb2 as pb
from nlu_client.v1.nlu_pb2_grpc import IntentServiceStub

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


def turn_of(row: Row, turn_id: str = "") -> pb.Turn:
    return pb.Turn(
        conversation_id=row.conversation_id,
        speaker=row.speaker,
        text=row.text,
        turn_id=turn_id,
        context_only=row.context_only,
    )


def closed_loop(address: str, rows: Sequence[Row], at_once: int) -> list[Answer]:
    """So many conversations at once, each of which sends its next turn when its last is answered."""
    by_name: dict[str, deque[int]] = defaultdict(deque)
    for place, row in enumerate(rows):
        by_name[row.conversation_id].append(place)
    unopened = iter(by_name.values())
    due = asyncio.Queue[tuple[int, float | None]]()

    def send_next(turns: deque[int] | None = None) -> None:
        if turns := turns or next(unopened, None):
            due.put_nowait((turns.popleft(), None))

    async def schedule() -> AsyncIterator[tuple[int, float | None]]:
        for _ in rows:
            yield await due.get()

    for _ in range(at_once):
        send_next()
    return uvloop.run(_stream(address, rows, schedule(), lambda row: send_next(by_name[row.conversation_id])))


def open_loop(address: str, rows: Sequence[Row], per_second: float) -> list[Answer]:
    """In order, at random moments, whatever has been answered. A wait counts from when the turn was due."""
    chance = random.Random(0)
    moments = list(accumulate(chance.expovariate(per_second) for _ in rows))

    async def schedule() -> AsyncIterator[tuple[int, float | None]]:
        started = time.perf_counter()
        for place, moment in enumerate(moments):
            if (early := started + moment - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            # The loop's timers are good to a millisecond, and may wake before the moment.
            yield place, min(started + moment, time.perf_counter())

    return uvloop.run(_stream(address, rows, schedule(), lambda row: None))


async def _stream(
    address: str,
    rows: Sequence[Row],
    schedule: AsyncIterator[tuple[int, float | None]],
    on_answer: Callable[[Row], None],
) -> list[Answer]:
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
