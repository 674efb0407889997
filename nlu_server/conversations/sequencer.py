"""Queues each conversation's turns, so that they go one at a time and no conversation waits for another."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Turn
from nlu_server.messages import RefusedError

Outcome = pb.Prediction | RefusedError
Reply = Callable[[Outcome], None]


class _Job(NamedTuple):
    request: pb.Turn
    # Or why it was not admitted.
    turn: Turn | RefusedError
    reply: Reply

    def fail(self, error: RefusedError) -> None:
        self.reply(self.turn if isinstance(self.turn, RefusedError) else error)


@dataclass(slots=True)
class _Queue:
    committed: deque[_Job] = field(default_factory=deque)
    # Only the newest waits, behind every committed turn.
    interim: _Job | None = None
    running_interim: asyncio.Task[Outcome] | None = None
    worker: asyncio.Task[None] | None = None

    def take(self) -> _Job | None:
        if self.committed:
            return self.committed.popleft()
        job, self.interim = self.interim, None
        return job


class Sequencer:
    """Answers a conversation's committed turns in the order of their arrival, and calls each `reply` exactly once.

    An interim turn waits for the committed turns before it, which are its context, and never holds one up.
    """

    def __init__(self, answer: Callable[[pb.Turn, Turn], Coroutine[Any, Any, pb.Prediction]]) -> None:
        self._answer = answer
        self._queues: dict[str, _Queue] = {}

    def submit(self, request: pb.Turn, turn: Turn, reply: Reply) -> None:
        queue = self._queues.get(request.conversation_id)
        if queue is None:
            queue = self._queues[request.conversation_id] = _Queue()
            queue.worker = asyncio.create_task(self._work(request.conversation_id, queue))
        if queue.interim:
            queue.interim.fail(_superseded())
            queue.interim = None
        if request.interim:
            # The running one is left to finish, or a fast talker would never get an answer.
            queue.interim = _Job(request, turn, reply)
            return
        if queue.running_interim:
            queue.running_interim.cancel()
        queue.committed.append(_Job(request, turn, reply))

    def refuse_in_order(self, request: pb.Turn, refusal: RefusedError, reply: Reply) -> None:
        """Give a committed turn its refusal once the committed turns before it have their answers."""
        queue = self._queues.get(request.conversation_id)
        if queue and (queue.committed or not queue.running_interim):
            queue.committed.append(_Job(request, refusal, reply))
        else:
            reply(refusal)

    async def _work(self, conversation_id: str, queue: _Queue) -> None:
        while job := queue.take():
            outcome = await (self._run_interim(job, queue) if job.request.interim else self._run(job))
            job.reply(outcome)
            if isinstance(outcome, RefusedError) and outcome.reason == pb.ERROR_REASON_UNAVAILABLE:
                # Those behind would each sit through the same timeout, or else be stored ahead of this turn's retry.
                while job := queue.take():
                    job.fail(outcome)
        del self._queues[conversation_id]

    async def _run_interim(self, job: _Job, queue: _Queue) -> Outcome:
        task = queue.running_interim = asyncio.create_task(self._run(job))
        await asyncio.wait([task])
        queue.running_interim = None
        return _superseded() if task.cancelled() else task.result()

    async def _run(self, job: _Job) -> Outcome:
        if isinstance(job.turn, RefusedError):
            return job.turn
        try:
            return await self._answer(job.request, job.turn)
        except Exception as error:
            # Its frames would keep a replaced model alive until the next garbage collection.
            return RefusedError.of(error).with_traceback(None)


def _superseded() -> RefusedError:
    return RefusedError(pb.ERROR_REASON_SUPERSEDED, "a later turn overtook this interim one")
