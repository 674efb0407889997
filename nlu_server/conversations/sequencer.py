"""Lines up each conversation's turns, so that they go one at a time and no conversation waits for another."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.messages import RefusedError

Outcome = pb.Prediction | RefusedError


class _Job(NamedTuple):
    request: pb.Turn
    reply: Callable[[Outcome], None]


@dataclass(slots=True)
class _Lane:
    # Committed turns in order, and then one interim turn at most.
    waiting: deque[_Job] = field(default_factory=deque)
    worker: asyncio.Task[None] | None = None
    running_interim: asyncio.Task[Outcome] | None = None


class Lanes:
    """An interim turn waits for the committed turns before it, which are its context, and never holds one up."""

    def __init__(self, answer: Callable[[pb.Turn], Coroutine[Any, Any, pb.Prediction]]) -> None:
        self._answer = answer
        self._lanes: dict[str, _Lane] = {}

    def submit(self, request: pb.Turn, reply: Callable[[Outcome], None]) -> None:
        """Take a turn, and call `reply` exactly once."""
        lane = self._lanes.get(request.conversation_id)
        if lane is None:
            lane = self._lanes[request.conversation_id] = _Lane()
            lane.worker = asyncio.create_task(self._work(request.conversation_id, lane))
        if lane.waiting and lane.waiting[-1].request.interim:
            lane.waiting.pop().reply(_superseded())
        # A later interim turn lets the running one finish, or a fast talker would never get an answer.
        if lane.running_interim and not request.interim:
            lane.running_interim.cancel()
        lane.waiting.append(_Job(request, reply))

    async def _work(self, conversation_id: str, lane: _Lane) -> None:
        while lane.waiting:
            request, reply = lane.waiting.popleft()
            outcome = await (self._run_interim(request, lane) if request.interim else self._run(request))
            reply(outcome)
            if isinstance(outcome, RefusedError) and outcome.reason == pb.ERROR_REASON_UNAVAILABLE:
                # Those behind would each sit through the same timeout, or else be stored ahead of this turn's retry.
                while lane.waiting:
                    lane.waiting.popleft().reply(outcome)
        del self._lanes[conversation_id]

    async def _run_interim(self, request: pb.Turn, lane: _Lane) -> Outcome:
        task = lane.running_interim = asyncio.create_task(self._run(request))
        await asyncio.wait([task])
        lane.running_interim = None
        return _superseded() if task.cancelled() else task.result()

    async def _run(self, request: pb.Turn) -> Outcome:
        try:
            return await self._answer(request)
        except Exception as error:
            # Its frames would keep a replaced model alive until the next garbage collection.
            return RefusedError.of(error).with_traceback(None)


def _superseded() -> RefusedError:
    return RefusedError(pb.ERROR_REASON_SUPERSEDED, "a later turn overtook this interim one")
