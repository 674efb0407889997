"""The API's protobuf messages to the pipeline's records, and predictions and errors back."""

import logging

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Label, Turn
from nlu_server import metrics
from nlu_server.errors import UnavailableError

# How the service answers one turn.
Answer = pb.Prediction | pb.TurnError

_log = logging.getLogger(__name__)

# An id far past the limit, echoed whole, would be more than a client takes, and end its stream.
_LONGEST_ECHO = 100_000

_COUNTERS = {
    reason: metrics.ERRORS.labels(name.removeprefix("ERROR_REASON_").lower())
    for name, reason in pb.ErrorReason.items()
    if reason != pb.ERROR_REASON_UNSPECIFIED
}


def turn_of(request: pb.Turn) -> Turn:
    return Turn(
        text=request.text,
        speaker=request.speaker,
        context_only=request.context_only,
        allowed_intents=tuple(request.allowed_intents),
        interim=request.interim,
    )


def prediction_of(label: Label, request: pb.Turn, turn_number: int, model_version: str) -> pb.Prediction:
    """Count the label, and describe it to the client that sent the turn."""
    metrics.count_label(label)
    prediction = pb.Prediction(
        conversation_id=request.conversation_id,
        turn_number=turn_number,
        turn_id=request.turn_id,
        interim=request.interim,
        intent=label.intent or "",
        confidence=label.confidence,
        truncated=label.truncated,
        model_version=model_version,
        scope_score=label.scope_score,
        used_bert=label.used_bert,
        unknown_speaker=label.unknown_speaker,
    )
    add = prediction.ranking.add
    for intent, confidence in label.ranking:
        add(intent=intent, confidence=confidence)
    return prediction


class RefusedError(Exception):
    """A turn or a call failed. The message never holds a turn's text."""

    def __init__(self, reason: pb.ErrorReason.ValueType, message: str, expected_turn_number: int = 0) -> None:
        super().__init__(message)
        self.reason = reason
        self.expected_turn_number = expected_turn_number

    @classmethod
    def of(cls, error: BaseException) -> "RefusedError":
        """What the client is told of any failure. One that nobody foresaw is logged."""
        if isinstance(error, RefusedError):
            return error
        if isinstance(error, UnavailableError):
            return cls(pb.ERROR_REASON_UNAVAILABLE, str(error))
        _log.error("unexpected failure", exc_info=error)
        return cls(pb.ERROR_REASON_UNAVAILABLE, "the server failed unexpectedly; its log says where")

    def report(self, turn: pb.Turn | None = None) -> pb.TurnError:
        """Count the failure, and describe it to the client that sent the turn."""
        _COUNTERS[self.reason].inc()
        turn = turn or pb.Turn()
        return pb.TurnError(
            conversation_id=turn.conversation_id[:_LONGEST_ECHO],
            turn_number=turn.turn_number,
            turn_id=turn.turn_id[:_LONGEST_ECHO],
            interim=turn.interim,
            reason=self.reason,
            message=str(self),
            expected_turn_number=self.expected_turn_number,
        )


def refuse_if_invalid(problem: str | None) -> None:
    if problem:
        raise RefusedError(pb.ERROR_REASON_INVALID, problem)
