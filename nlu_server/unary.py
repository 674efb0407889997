"""The calls that have one request and one response, as every transport offers them."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from google.protobuf.message import Message

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.service import Service

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["IntentService"].full_name


class UnaryCall(NamedTuple):
    """`answer` returns the call's response, or a `TurnError` if its turn failed."""

    request: type[Message]
    answer: Callable[[Any], Awaitable[Message]]


def unary_calls(service: Service) -> dict[str, UnaryCall]:
    async def label_turn(request: pb.LabelTurnRequest) -> Message:
        answer = await service.label_turn(request)
        return pb.LabelTurnResponse(prediction=answer) if isinstance(answer, pb.Prediction) else answer

    return {
        "LabelTurn": UnaryCall(pb.LabelTurnRequest, label_turn),
        "LabelBatch": UnaryCall(pb.LabelBatchRequest, service.label_batch),
        "GetConversation": UnaryCall(pb.GetConversationRequest, service.get_conversation),
        "DeleteConversation": UnaryCall(pb.DeleteConversationRequest, service.delete_conversation),
        "GetModelInfo": UnaryCall(pb.GetModelInfoRequest, service.get_model_info),
    }
