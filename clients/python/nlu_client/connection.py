"""The way to the server: connections that are replaced when they fail, and requests repeated until a deadline."""

import logging
import threading
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any, TypeVar

from google.protobuf.message import Message

from nlu_client.endpoint import Endpoint
from nlu_client.errors import ClosedError, DeadlineError, RetryableError, UnansweredError, UnavailableError
from nlu_client.runtime import Channel, Runtime
from nlu_client.stream import Stream
from nlu_client.timing import Deadline, Silence, patience_after, pause_after
from nlu_client.v1 import nlu_pb2 as pb

T = TypeVar("T")

_log = logging.getLogger("nlu_client")


class Connection:
    """Holds two connections, each opened on first use.

    The stream has its own, so that a large batch does not delay turns, and so that a stream which the server ends to
    rebalance can land on another replica without disturbing the calls in progress.
    """

    def __init__(self, runtime: Runtime, endpoint: Endpoint, timeout: float, stall_timeout: float) -> None:
        self.runtime = runtime
        self.timeout = timeout
        self._endpoint = endpoint
        self._stall_timeout = stall_timeout
        # Never held across a wait, so it suits both runtimes.
        self._guard = threading.Lock()
        self._stream: Stream | None = None
        self._channel: tuple[Channel, dict[str, Silence]] | None = None
        # Channels given up since the last answer. All calls heed it, or each new one would cut off those that wait.
        self._stalls = 0
        self._closed = False

    def deadline(self, timeout: float | None) -> Deadline:
        return Deadline(self.timeout if timeout is None else timeout)

    async def retry(self, attempt: Callable[[], Awaitable[T]], deadline: Deadline) -> T:
        """Repeat an attempt, with growing pauses, until it succeeds or fails for good."""
        failures = count()
        cause = ""
        while deadline.remaining:
            try:
                return await attempt()
            except RetryableError as error:
                if not isinstance(error, UnansweredError):
                    cause = f": {error}"
                _log.debug("%s failed: %s", self._endpoint.address, error)
            self._check_open()
            await self.runtime.sleep(min(pause_after(next(failures)), deadline.remaining))
        raise self.overdue(deadline, cause)

    def overdue(self, deadline: Deadline, cause: str) -> DeadlineError:
        return DeadlineError(f"no answer from {self._endpoint.address} within {deadline.seconds:g} s{cause}")

    async def exchange(self, turn: pb.Turn, deadline: Deadline) -> pb.Prediction:
        """Send a turn once."""
        with self._guard:
            self._check_open()
            if self._stream is None or self._stream.is_spent:
                self._stream = Stream(self.runtime, self._endpoint, self._stall_timeout, self._stream)
            stream = self._stream
        return await stream.exchange(turn, deadline)

    async def call(self, method: str, request: Message, deadline: Deadline, effort: float = 1) -> Any:
        """Make a unary call that is safe to repeat. It may take `effort` times as long as a turn without hanging."""
        patience = self._stall_timeout * effort

        async def attempt() -> Any:
            nonlocal patience
            channel, silence = self._open_channel(method)
            patience = max(patience, patience_after(self._stalls, self._stall_timeout))
            silence.asked()
            try:
                response = await channel.call(method, request, min(patience, deadline.remaining))
            except (UnansweredError, UnavailableError) as error:
                if silence.has_lasted(patience):
                    await self._drop_channel(channel)
                if isinstance(error, UnansweredError):
                    # The server may only be slow, and would then never finish in the same time.
                    patience *= 2
                raise
            silence.answered()
            self._stalls = 0
            return response

        return await self.retry(attempt, deadline)

    async def close(self) -> None:
        with self._guard:
            self._closed = True
            stream, channel = self._stream, self._channel
        if stream:
            await stream.close()
        if channel:
            await self._drop_channel(channel[0])

    def _open_channel(self, method: str) -> tuple[Channel, Silence]:
        """Each method has its own silence, since a replica that has lost its store still answers some."""
        with self._guard:
            self._check_open()
            if self._channel is None:
                self._channel = self.runtime.channel(self._endpoint), {}
            channel, silences = self._channel
            return channel, silences.setdefault(method, Silence())

    async def _drop_channel(self, channel: Channel) -> None:
        with self._guard:
            if self._channel is None or self._channel[0] is not channel:
                return
            self._channel = None
            self._stalls += 1
        await channel.close()

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError("the client is closed")
