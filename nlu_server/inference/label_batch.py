"""Answers LabelBatch requests. All of it is too slow for the event loop, and runs on a worker thread."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Refusal, Run, Turn
from nlu_server.limits import Limits, allowed_intents_problem
from nlu_server.messages import RefusedError, prediction_of, refuse_if_invalid, turn_of
from nlu_server.pipeline import RANKING_SIZE, Pipeline


class BatchCall(NamedTuple):
    request: pb.LabelBatchRequest
    # For its texts, and its turns that have none.
    now: datetime


class _Slot(NamedTuple):
    """A turn as it was sent and as the pipeline takes it, and the place of its result in the response."""

    request: pb.Turn
    turn: Turn
    result: pb.TurnResult


def label_batches(pipeline: Pipeline, calls: Sequence[BatchCall]) -> list[pb.LabelBatchResponse]:
    """Answer several calls, whose turns share the model's batches."""
    responses = [pb.LabelBatchResponse() for _ in calls]
    # By ranking size.
    runs: dict[int, list[list[_Slot]]] = defaultdict(list)
    for (request, now), response in zip(calls, responses, strict=True):
        alike = runs[request.ranking_size if request.HasField("ranking_size") else RANKING_SIZE]
        alike += [[_Slot(pb.Turn(), Turn(text=text, now=now), response.texts.add())] for text in request.texts]
        alike += [_accept(run, response.runs.add(), pipeline.limits, now) for run in request.runs]

    version = pipeline.manifest.model_version
    for ranking_size, alike in runs.items():
        answers = pipeline.label_runs([Run([slot.turn for slot in slots]) for slots in alike], ranking_size)
        for slots, labels in zip(alike, answers, strict=True):
            for (sent, _, result), label in zip(slots, labels, strict=True):
                if isinstance(label, Refusal):
                    result.error.CopyFrom(RefusedError(pb.ERROR_REASON_INVALID, label.message).report(sent))
                else:
                    result.prediction.CopyFrom(prediction_of(label, sent, sent.turn_number, version))
    return responses


def _accept(run: pb.Run, results: pb.RunResult, limits: Limits, now: datetime) -> list[_Slot]:
    """Check what the pipeline does not: the fields that are only echoed, the number of allowed intents, and `now`."""
    slots = []
    for turn in run.turns:
        result = results.turns.add()
        try:
            refuse_if_invalid(
                limits.identifier_problem("conversation_id", turn.conversation_id)
                or limits.identifier_problem("turn_id", turn.turn_id)
                or allowed_intents_problem(turn.allowed_intents)
            )
            slots.append(_Slot(turn, turn_of(turn, now), result))
        except RefusedError as refusal:
            result.error.CopyFrom(refusal.report(turn))
    return slots
