"""The API's messages to the pipeline's turns, and its labels back."""

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Label, Turn
from nlu_server import metrics

# How the service answers one turn.
Answer = pb.Prediction | pb.TurnError


def turn_of(request: pb.Turn) -> Turn:
    return Turn(request.text, request.speaker, request.context_only, tuple(request.allowed_intents))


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
