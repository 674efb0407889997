"""Cutting runs of any length into LabelBatch requests that the server accepts."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from nlu_client.errors import ClientError, InvalidError, from_turn_error
from nlu_client.records import MAX_BATCH_ENTITIES, MAX_PAYLOAD_BYTES, ModelInfo, Moment, Prediction, Turn, encode_now
from nlu_client.v1 import nlu_pb2 as pb

# The most that a turn adds to a request beyond its own size: a tag and a length for it, and for a run around it.
_FRAMING_BYTES = 10

Result = Prediction | ClientError


@dataclass(slots=True)
class _Progress:
    """One run, answered up to `len(results)`."""

    turns: Sequence[Turn]
    results: list[Result] = field(default_factory=list)

    def context(self, window: int) -> list[pb.Turn]:
        """The last turns that the server accepted. Those that it refused are never context."""
        accepted: list[pb.Turn] = []
        for position in reversed(range(len(self.results))):
            if len(accepted) >= window - 1:
                break
            if isinstance(self.results[position], Prediction):
                turn = self.turns[position]
                accepted.append(Turn(turn.speaker, turn.text, context_only=True).encode())
        return accepted[::-1]


@dataclass(slots=True)
class _Part:
    """What one request holds of one run."""

    run: _Progress
    context_size: int
    # One for each turn, in order: None if it is sent, or why it cannot be.
    refusals: list[InvalidError | None] = field(default_factory=list)


class Piece:
    """One request, filled up to the limits."""

    def __init__(self, info: ModelInfo, ranking_size: int, now: str) -> None:
        self.request = pb.LabelBatchRequest(ranking_size=ranking_size, now=now)
        self.turns = 0
        self._bytes = 0
        self._most_entities = 0
        self._info = info
        self._parts: list[_Part] = []

    def fill(self, run: _Progress) -> bool:
        """Take as much of the run as fits, and return whether that was all of it."""
        context = run.context(self._info.window)
        part = _Part(run, len(context))
        messages: list[pb.Turn] = []
        for position in range(len(run.results), len(run.turns)):
            try:
                adding = [*(() if messages else context), run.turns[position].encode()]
                if self._most_entities >= MAX_BATCH_ENTITIES or not self._reserve(adding):
                    break
            except InvalidError as error:
                part.refusals.append(error)
            else:
                part.refusals.append(None)
                messages += adding
                if self._info.entities:
                    # Each takes a character at least.
                    self._most_entities += len(run.turns[position].text)
        self._parts.append(part)
        if messages:
            self.request.runs.add(turns=messages)
        return len(run.results) + len(part.refusals) == len(run.turns)

    def record(self, response: pb.LabelBatchResponse) -> None:
        runs = iter(response.runs)
        for part in self._parts:
            answers = iter(next(runs).turns[part.context_size :] if None in part.refusals else ())
            part.run.results += [refusal or _decode(next(answers)) for refusal in part.refusals]

    def _reserve(self, turns: Sequence[pb.Turn]) -> bool:
        """Make room for the turns, or return False if they must wait for the next request."""
        size = sum(turn.ByteSize() + _FRAMING_BYTES for turn in turns)
        limit = self._info.limits.max_batch_turns
        if self.turns + len(turns) <= limit and self._bytes + size <= MAX_PAYLOAD_BYTES:
            self.turns += len(turns)
            self._bytes += size
            return True
        if self.turns:
            return False
        raise InvalidError(
            f"the turn and its context are {len(turns)} turns of {size} bytes, "
            f"and the limit of one batch is {limit} turns of {MAX_PAYLOAD_BYTES} bytes"
        )


class Batch:
    """Runs to label. A run that is cut goes on in the next request, after its last turns as context."""

    def __init__(self, runs: Sequence[Sequence[Turn]], ranking_size: int, now: Moment) -> None:
        if not 0 <= ranking_size < 2**32:
            raise InvalidError(f"ranking_size is {ranking_size}, and must be from 0 to {2**32 - 1}")
        self._ranking_size = ranking_size
        self._now = encode_now(now)
        self._runs = [_Progress(run) for run in runs]
        self._unfinished = deque(run for run in self._runs if run.turns)

    @property
    def results(self) -> list[list[Result]]:
        return [run.results for run in self._runs]

    def next_piece(self, info: ModelInfo) -> Piece | None:
        """Plan a request for the first unanswered turns. Nothing changes until the piece records its response."""
        while self._unfinished and len(self._unfinished[0].results) == len(self._unfinished[0].turns):
            self._unfinished.popleft()
        if not self._unfinished:
            return None
        piece = Piece(info, self._ranking_size, self._now)
        for run in self._unfinished:
            if not piece.fill(run):
                break
        return piece


def model_version(response: pb.LabelBatchResponse) -> str | None:
    """Name the model that answered, unless it refused every turn."""
    results = (result for run in response.runs for result in run.turns)
    return next((result.prediction.model_version for result in results if result.HasField("prediction")), None)


def _decode(result: pb.TurnResult) -> Result:
    return from_turn_error(result.error) if result.HasField("error") else Prediction.decode(result.prediction)
