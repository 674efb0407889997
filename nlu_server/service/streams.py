"""One stream of turns: reads ahead within a bound, and writes each conversation's answers in order."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.messages import Answer
from nlu_server.service.admission import places_for

# With this many turns read and not written back, reading stops: that is all a client that never reads can cost.
READ_AHEAD = 512

Submit = Callable[[pb.Turn, Callable[[Answer], None]], None]
Write = Callable[[Answer], Awaitable[None]]


@dataclass(slots=True)
class _Slot:
    places: int
    answer: Answer | None = None


class TurnStream:
    """Starts reading at once. A request that is an error, having failed to parse, is its own answer."""

    def __init__(self, requests: AsyncIterator[pb.Turn | pb.TurnError], submit: Submit) -> None:
        self._submit = submit
        self._unwritten = 0
        # A turn that is refused at once must still be answered after the committed turns before it.
        self._lines: dict[str, deque[_Slot]] = {}
        self._ready: deque[tuple[Answer, int]] = deque()
        self._news = asyncio.Event()
        self._room = asyncio.Event()
        self._reader = asyncio.create_task(self._read(requests))
        self._reader.add_done_callback(lambda _: self._news.set())

    def wind_down(self) -> None:
        """Read no more. The turns that have been read are still answered."""
        self._reader.cancel()

    async def write_all(self, write: Write) -> bool:
        """Write every answer. Return whether it was the client that ended the stream."""
        while self._unwritten or not self._reader.done():
            if not self._ready:
                self._news.clear()
                await self._news.wait()
                continue
            answer, places = self._ready.popleft()
            await write(answer)
            self._unwritten -= places
            self._room.set()
        if self._reader.cancelled():
            return False
        self._reader.result()
        return True

    async def _read(self, requests: AsyncIterator[pb.Turn | pb.TurnError]) -> None:
        async for request in requests:
            places = places_for(request) if isinstance(request, pb.Turn) else 1
            self._unwritten += places
            if isinstance(request, pb.TurnError):
                self._release(places, request)
            elif request.interim:
                self._submit(request, partial(self._release, places))
            else:
                slot = _Slot(places)
                self._lines.setdefault(request.conversation_id, deque()).append(slot)
                self._submit(request, partial(self._release_in_order, request.conversation_id, slot))
            while self._unwritten >= READ_AHEAD:
                self._room.clear()
                await self._room.wait()

    def _release_in_order(self, conversation_id: str, slot: _Slot, answer: Answer) -> None:
        slot.answer = answer
        line = self._lines[conversation_id]
        while line and (first := line[0].answer) is not None:
            self._release(line.popleft().places, first)
        if not line:
            del self._lines[conversation_id]

    def _release(self, places: int, answer: Answer) -> None:
        self._ready.append((answer, places))
        self._news.set()
