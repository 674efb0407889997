"""Answers LabelBatch requests. All of it is too slow for the event loop, and runs on a worker thread."""

from collections import defaultdict
from collections.abc import Sequence

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Label, Refusal, Run
from nlu_server.limits import Limits, allowed_intents_problem
from nlu_server.messages import RefusedError, prediction_of, turn_of
from nlu_server.pipeline import RANKING_SIZE, Pipeline


def label_batches(pipeline: Pipeline, requests: Sequence[pb.LabelBatchRequest]) -> list[pb.LabelBatchResponse]:
    """Answer several requests, whose turns share the model's batches."""
    responses = [pb.LabelBatchResponse() for _ in requests]
    # By ranking size: each run, with the places in its response that its turns' results go to.
    runs: dict[int, list[list[tuple[pb.Turn, pb.TurnResult]]]] = defaultdict(list)
    for request, response in zip(requests, responses, strict=True):
        alike = runs[request.ranking_size if request.HasField("ranking_size") else RANKING_SIZE]
        alike += [[(pb.Turn(text=text), response.texts.add())] for text in request.texts]
        for run in request.runs:
            results = response.runs.add().turns
            slots = [(turn, results.add()) for turn in run.turns]
            alike.append([slot for slot in slots if _accept(*slot, pipeline.limits)])

    for ranking_size, alike in runs.items():
        answers = pipeline.label_runs([Run([turn_of(turn) for turn, _ in slots]) for slots in alike], ranking_size)
        for slots, labels in zip(alike, answers, strict=True):
            for (turn, result), label in zip(slots, labels, strict=True):
                _fill(result, turn, label, pipeline.manifest.model_version)
    return responses


def _accept(turn: pb.Turn, result: pb.TurnResult, limits: Limits) -> bool:
    """Check what the pipeline does not: the fields that are only echoed, and the number of allowed intents."""
    problem = (
        limits.identifier_problem("conversation_id", turn.conversation_id)
        or limits.identifier_problem("turn_id", turn.turn_id)
        or allowed_intents_problem(turn.allowed_intents)
    )
    if problem:
        _refuse(result, turn, problem)
    return problem is None


def _fill(result: pb.TurnResult, turn: pb.Turn, label: Label | Refusal, model_version: str) -> None:
    if isinstance(label, Refusal):
        _refuse(result, turn, label.message)
    else:
        result.prediction.CopyFrom(prediction_of(label, turn, turn.turn_number, model_version))


def _refuse(result: pb.TurnResult, turn: pb.Turn, problem: str) -> None:
    result.error.CopyFrom(RefusedError(pb.ERROR_REASON_INVALID, problem).report(turn))
