"""A conversation to say, and checks on what became of it."""

import asyncio

from harness.servers import PATIENCE, wait_until
from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Run, Turn
from tests.answers import assert_same_answers

QUESTION = ("bot", "Shall I book the table?")
OTHER_QUESTION = ("bot", "Shall I cancel your reservation?")
ANSWER = ("user", "yes please")


def script(example, length, start=0):
    """Consecutive (speaker, text) pairs of the example."""
    return [(turn.speaker, turn.text) for turns in example for turn in turns][start : start + length]


def stored(server, conversation_id):
    """Read the store without the SDK."""
    response = server.stub.GetConversation(pb.GetConversationRequest(conversation_id=conversation_id), timeout=PATIENCE)
    return [(turn.speaker, turn.text) for turn in response.turns]


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


def assert_undisturbed(pipeline, said, predictions):
    """The predictions are those of the last turns said, each in its full context and under its own number."""
    [labels] = pipeline.label_runs([Run([Turn(text=text, speaker=speaker) for speaker, text in said])])
    first = len(said) - len(predictions)
    assert [prediction.turn_number for prediction in predictions] == list(range(first + 1, len(said) + 1))
    assert_same_answers(predictions, labels[first:])
