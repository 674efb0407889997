"""What is refused at once: a request that is malformed, is past a limit, or finds its queue full."""

from datetime import datetime

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Turn
from nlu_server import metrics
from nlu_server.limits import Limits, allowed_intents_problem
from nlu_server.messages import RefusedError, refuse_if_invalid, turn_of
from nlu_server.settings import MEGABYTE
from nlu_server.stores import KEPT_TURNS

# Leaves room in the API's 32 bits for the number that comes next.
_MAX_TURN_NUMBER = 2**31 - 1
_BYTES_PER_UNIT = 16 * 1024
# A text that is nothing but entities has an answer about this many times its size.
_ENTITY_GROWTH = 64


def conversation_id_problem(conversation_id: str, limits: Limits) -> str | None:
    if not conversation_id:
        return "conversation_id is required"
    return limits.identifier_problem("conversation_id", conversation_id)


def admit(request: pb.Turn, limits: Limits, default_now: datetime | None) -> Turn:
    """Check all that needs no model, and return the turn as the pipeline takes it.

    The names in `allowed_intents` are checked later, since a turn sent again is answered whatever the model.
    """
    refuse_if_invalid(conversation_id_problem(request.conversation_id, limits))
    turn = _checked_turn(request, limits, default_now)
    if request.history:
        _check_history(request, limits)
    return turn


def _checked_turn(request: pb.Turn, limits: Limits, default_now: datetime | None = None) -> Turn:
    if request.turn_number > _MAX_TURN_NUMBER:
        refuse_if_invalid(f"turn_number is {request.turn_number}, and the limit is {_MAX_TURN_NUMBER}")
    problem = limits.identifier_problem("turn_id", request.turn_id) or allowed_intents_problem(request.allowed_intents)
    refuse_if_invalid(problem)
    turn = turn_of(request, default_now)
    refuse_if_invalid(limits.turn_problem(turn))
    return turn


def _check_history(request: pb.Turn, limits: Limits) -> None:
    history = request.history
    if len(history) > KEPT_TURNS:
        refuse_if_invalid(f"history has {len(history)} turns, and the limit is {KEPT_TURNS}")
    first = request.turn_number - len(history) if request.turn_number else history[0].turn_number
    for position, earlier in enumerate(history):
        prefix = f"history[{position}]."
        if first < 1 or earlier.turn_number != first + position:
            refuse_if_invalid(f"{prefix}turn_number is {earlier.turn_number}: history must count up to this turn")
        if earlier.interim:
            refuse_if_invalid(f"{prefix}interim is set: history holds only committed turns")
        if earlier.conversation_id not in ("", request.conversation_id):
            refuse_if_invalid(f"{prefix}conversation_id names another conversation")
        try:
            _checked_turn(earlier, limits)
        except RefusedError as refusal:
            refuse_if_invalid(f"{prefix}{refusal}")


def count_batch(request: pb.LabelBatchRequest, limits: Limits) -> int:
    """Return a batch's turns, or refuse it. An empty run counts as one, since it too must be answered."""
    limit = limits.max_batch_turns
    # One message can hold millions of runs, and looking into each would hold up the event loop for seconds.
    if len(request.runs) > limit:
        entries = len(request.texts) + len(request.runs)
        refuse_if_invalid(f"texts and runs have {entries} entries, and the limit is {limit} turns")
    turns = len(request.texts) + sum(len(run.turns) or 1 for run in request.runs)
    if turns > limit:
        refuse_if_invalid(f"texts and runs have {turns} turns, and the limit is {limit}")
    return turns


def largest_request(limits: Limits) -> int:
    """Bytes for any request within the limits, so that it is the service that refuses one, and says why."""
    turn = 4 * (limits.max_text_characters + 3 * limits.max_identifier_characters)
    return turn * max(limits.max_batch_turns, KEPT_TURNS + 1) + 4 * MEGABYTE


def queue_cost(request: pb.Turn | pb.LabelBatchRequest, turns: int = 1) -> int:
    """How much of a queue a request takes, in turns. A large one takes more, so that a queue's limit bounds memory."""
    return turns + request.ByteSize() // _BYTES_PER_UNIT


def read_ahead_cost(request: pb.Turn, finds_entities: bool) -> int:
    """As `queue_cost`, for a turn whose answer may have to wait for its client to read it."""
    return 1 + request.ByteSize() * (_ENTITY_GROWTH if finds_entities else 1) // _BYTES_PER_UNIT


class Queue:
    """Counts the work that has been accepted and not answered."""

    def __init__(self, name: str, limit: int) -> None:
        self.depth = 0
        self._name = name
        self._limit = limit
        metrics.QUEUE_DEPTH.labels(name).set_function(lambda: self.depth)

    def refuse_if_full(self) -> None:
        # Any room admits any request, or a large one could wait for ever behind small ones.
        if self.depth >= self._limit:
            message = f"the queue of {self._name} turns holds {self.depth}, and max_queued_turns is {self._limit}"
            raise RefusedError(pb.ERROR_REASON_OVERLOADED, message)

    def enter(self, cost: int) -> None:
        self.refuse_if_full()
        self.depth += cost

    def leave(self, cost: int) -> None:
        self.depth -= cost
