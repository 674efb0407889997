"""What is refused at once: a request that is malformed, is past a limit, or finds its queue full."""

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Turn
from nlu_server import metrics
from nlu_server.limits import Limits
from nlu_server.messages import RefusedError, refuse_if_invalid
from nlu_server.settings import MEGABYTE
from nlu_server.stores import KEPT_TURNS

# Leaves room in the API's 32 bits for the number that comes next.
_MAX_TURN_NUMBER = 2**31 - 1
# Far more than a model has intents. Names may repeat, and each is looked up on the event loop.
_MAX_ALLOWED_INTENTS = 10_000
_BYTES_PER_PLACE = 16 * 1024
# How long one request may take to arrive.
UPLOAD_SECONDS = 60


def conversation_id_problem(conversation_id: str, limits: Limits) -> str | None:
    if not conversation_id:
        return "conversation_id is required"
    return limits.identifier_problem("conversation_id", conversation_id)


def turn_problem(request: pb.Turn, limits: Limits) -> str | None:
    """Judge all that needs no model. `allowed_intents` waits: a turn sent again is answered whatever the model."""
    return (
        conversation_id_problem(request.conversation_id, limits)
        or _content_problem(request, limits)
        or (_history_problem(request, limits) if request.history else None)
    )


def _content_problem(request: pb.Turn, limits: Limits) -> str | None:
    if request.turn_number > _MAX_TURN_NUMBER:
        return f"turn_number is {request.turn_number}, and the limit is {_MAX_TURN_NUMBER}"
    return (
        limits.identifier_problem("turn_id", request.turn_id)
        or allowed_intents_problem(request)
        or limits.turn_problem(Turn(request.text, request.speaker), ())
    )


def allowed_intents_problem(request: pb.Turn) -> str | None:
    if (names := len(request.allowed_intents)) > _MAX_ALLOWED_INTENTS:
        return f"allowed_intents has {names} names, and the limit is {_MAX_ALLOWED_INTENTS}"
    return None


def _history_problem(request: pb.Turn, limits: Limits) -> str | None:
    history = request.history
    if len(history) > KEPT_TURNS:
        return f"history has {len(history)} turns, and the limit is {KEPT_TURNS}"
    first = request.turn_number - len(history) if request.turn_number else history[0].turn_number
    for position, earlier in enumerate(history):
        if first < 1 or earlier.turn_number != first + position:
            return f"history[{position}].turn_number is {earlier.turn_number}: history must count up to this turn"
        if earlier.interim:
            return f"history[{position}].interim is set: history holds only committed turns"
        if earlier.conversation_id not in ("", request.conversation_id):
            return f"history[{position}].conversation_id names another conversation"
        if problem := _content_problem(earlier, limits):
            return f"history[{position}].{problem}"
    return None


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


def places_for(request: pb.Turn | pb.LabelBatchRequest, turns: int = 1) -> int:
    """How much of a queue a request takes. A bulky one takes more, so that bounding places bounds memory."""
    return turns + request.ByteSize() // _BYTES_PER_PLACE


class Queue:
    """Counts the work that has been accepted and not answered."""

    def __init__(self, name: str, limit: int) -> None:
        self.depth = 0
        self._name = name
        self._limit = limit
        metrics.QUEUE_DEPTH.labels(name).set_function(lambda: self.depth)

    def enter(self, places: int) -> None:
        # Any room admits any request, or a large one could wait for ever behind small ones.
        if self.depth >= self._limit:
            message = f"the queue of {self._name} turns holds {self.depth}, and max_queued_turns is {self._limit}"
            raise RefusedError(pb.ERROR_REASON_OVERLOADED, message)
        self.depth += places

    def leave(self, places: int) -> None:
        self.depth -= places
