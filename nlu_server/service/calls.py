"""The calls of IntentService, apart from any transport. A call that fails as a whole raises; see `RefusedError.of`."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from google.protobuf.message import Message

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server import metrics
from nlu_server.conversations.log import ConversationLog
from nlu_server.conversations.sequencer import Outcome, Sequencer
from nlu_server.inference.label_batch import BatchCall
from nlu_server.inference.reloader import ModelReloader
from nlu_server.messages import Answer, RefusedError, parse_now, refuse_if_invalid
from nlu_server.service.admission import Queue, admit, conversation_id_problem, count_batch, queue_cost, read_ahead_cost
from nlu_server.service.streams import TurnStream, Write
from nlu_server.settings import Settings

# In connection ages. gRPC retires a connection within a tenth of its age, so a stream that ends later than that is
# reopened on a new one. The spread keeps streams that began together from ending together.
STREAM_AGES = (1.1, 1.3)

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["IntentService"].full_name


class _Traffic:
    """One kind of turn. Each has its own queue, so that a flood of one kind never has another refused."""

    def __init__(self, kind: str, limit: int) -> None:
        self.queue = Queue(kind, limit)
        self._turns = metrics.TURNS.labels(kind)
        self._latency = metrics.LATENCY.labels(kind)

    def count(self, turns: int, arrival: float) -> None:
        self._turns.inc(turns)
        self._latency.observe(time.perf_counter() - arrival)


class Service:
    def __init__(self, settings: Settings, models: ModelReloader, conversations: ConversationLog) -> None:
        self._limits = settings.limits
        self._max_connection_age = settings.max_connection_age
        self._timezone = settings.timezone
        self._models = models
        self._conversations = conversations
        self._sequencer = Sequencer(lambda request, turn: conversations.answer(request, turn, models.current))
        self._committed = _Traffic("committed", settings.max_queued_turns)
        self._interim = _Traffic("interim", settings.max_queued_turns)
        self._batch = _Traffic("batch", settings.max_queued_turns)
        self._streams: set[TurnStream] = set()
        self._draining = False
        metrics.STREAMS.set_function(lambda: len(self._streams))

    async def stream_turns(self, requests: AsyncIterator[pb.Turn | pb.TurnError], write: Write) -> None:
        if len(self._streams) >= self._limits.max_streams:
            message = f"{len(self._streams)} streams are open, and max_streams is {self._limits.max_streams}"
            raise RefusedError(pb.ERROR_REASON_OVERLOADED, message)
        stream = TurnStream(requests, partial(self._submit, in_order=True), self._read_ahead_cost)
        self._streams.add(stream)
        if self._draining:
            stream.stop_reading()
        age = self._max_connection_age * random.uniform(*STREAM_AGES)
        timer = asyncio.get_running_loop().call_later(age, stream.stop_reading) if age else None
        deliveries = self._models.current.deliveries
        try:
            ended_by_client = await stream.write_all(lambda answers: deliveries.track(write(answers)))
        finally:
            stream.stop_reading()
            self._streams.discard(stream)
            if timer:
                timer.cancel()
        if not ended_by_client:
            cause = "the server is stopping" if self._draining else "the stream has reached its age limit"
            raise RefusedError(pb.ERROR_REASON_UNAVAILABLE, f"{cause}: open another, and resend unanswered turns")

    async def label_turn(self, request: pb.LabelTurnRequest) -> Answer:
        """A turn that has been accepted is carried through even if its caller leaves."""
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._submit(request.turn, lambda result: None if answer.cancelled() else answer.set_result(result))
        return await answer

    def refuse_batch_if_full(self) -> None:
        self._batch.queue.refuse_if_full()

    async def label_batch(self, request: pb.LabelBatchRequest) -> pb.LabelBatchResponse:
        arrival, turns = time.perf_counter(), count_batch(request, self._limits)
        now = parse_now(request.now) if request.now else datetime.now(UTC).astimezone(self._timezone)
        cost = queue_cost(request, turns or 1)
        self._batch.queue.enter(cost)
        try:
            return await self._models.current.label_batch(BatchCall(request, now), turns)
        finally:
            self._batch.queue.leave(cost)
            self._batch.count(turns, arrival)

    async def get_conversation(self, request: pb.GetConversationRequest) -> pb.GetConversationResponse:
        refuse_if_invalid(conversation_id_problem(request.conversation_id, self._limits))
        return await self._conversations.read(request.conversation_id)

    async def delete_conversation(self, request: pb.DeleteConversationRequest) -> pb.DeleteConversationResponse:
        refuse_if_invalid(conversation_id_problem(request.conversation_id, self._limits))
        await self._conversations.delete(request.conversation_id)
        return pb.DeleteConversationResponse()

    async def get_model_info(self, request: pb.GetModelInfoRequest) -> pb.GetModelInfoResponse:
        manifest = self._models.current.pipeline.manifest
        return pb.GetModelInfoResponse(
            model_version=manifest.model_version,
            intents=manifest.intents,
            roles=manifest.roles,
            context_only_roles=manifest.context_only_roles,
            uses_context=manifest.uses_context,
            window=manifest.window,
            closed_set=manifest.scope_threshold is None,
            limits=pb.Limits(**asdict(self._limits)),
            entities=manifest.entity_types,
        )

    async def drain(self) -> None:
        """End the streams, and return once every turn that was accepted has been answered."""
        self._draining = True
        for stream in self._streams:
            stream.stop_reading()
        while self._streams or any(traffic.queue.depth for traffic in (self._committed, self._interim, self._batch)):
            await asyncio.sleep(0.01)

    def _read_ahead_cost(self, request: pb.Turn) -> int:
        return read_ahead_cost(request, bool(self._models.current.pipeline.entity_types))

    def _submit(self, request: pb.Turn, reply: Callable[[Answer], None], in_order: bool = False) -> None:
        """With `in_order`, as on a stream, even a refusal waits for the answers to the committed turns before it."""
        arrival, cost = time.perf_counter(), queue_cost(request)
        traffic = self._interim if request.interim else self._committed

        def answer(outcome: Outcome) -> None:
            traffic.count(1, arrival)
            reply(outcome.report(request) if isinstance(outcome, RefusedError) else outcome)

        def leave(outcome: Outcome) -> None:
            traffic.queue.leave(cost)
            answer(outcome)

        try:
            turn = admit(request, self._limits, datetime.now(self._timezone) if self._timezone else None)
            traffic.queue.enter(cost)
        except RefusedError as refusal:
            if in_order and not request.interim:
                self._sequencer.refuse_in_order(request, refusal, answer)
            else:
                answer(refusal)
        else:
            self._sequencer.submit(request, turn, leave)


class UnaryCall(NamedTuple):
    """`answer` returns the call's response, or a `TurnError` if its turn failed."""

    request: type[Message]
    answer: Callable[[Any], Awaitable[Message]]
    # Lets a transport refuse a request that may be large before it spends memory on reading it.
    refuse_if_full: Callable[[], None] = lambda: None


def unary_calls(service: Service) -> dict[str, UnaryCall]:
    async def label_turn(request: pb.LabelTurnRequest) -> Message:
        answer = await service.label_turn(request)
        return pb.LabelTurnResponse(prediction=answer) if isinstance(answer, pb.Prediction) else answer

    return {
        "LabelTurn": UnaryCall(pb.LabelTurnRequest, label_turn),
        "LabelBatch": UnaryCall(pb.LabelBatchRequest, service.label_batch, service.refuse_batch_if_full),
        "GetConversation": UnaryCall(pb.GetConversationRequest, service.get_conversation),
        "DeleteConversation": UnaryCall(pb.DeleteConversationRequest, service.delete_conversation),
        "GetModelInfo": UnaryCall(pb.GetModelInfoRequest, service.get_model_info),
    }
