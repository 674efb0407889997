"""examples/dialogue_manager.py, against the example's model."""

import subprocess
import sys

import pytest

from examples.dialogue_manager import SCRIPT, Call, Line, simulate
from harness.servers import LOOPBACK, PATIENCE, Server, free_port
from nlu_client import Client
from tests.integrations.manual import ROOT

HANDOVER = " bot: I'll put you through to a colleague."


@pytest.fixture(scope="module")
def server(example_model):
    with Server(example_model) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address, timeout=PATIENCE) as connected:
        yield connected


def test_the_call_survives_an_off_topic_turn_and_a_correction_and_ends_in_a_booking(server):
    command = [sys.executable, "examples/dialogue_manager.py", server.address]
    output = subprocess.check_output(command, cwd=ROOT, text=True, timeout=PATIENCE)
    assert "user: how do volcanoes form\n bot: Sorry, I didn't follow. What day and time?" in output
    assert output.count("[interrupted]") == 1
    assert "[interrupted]\nuser: actually make it five people\n bot: Let's go through it again." in output
    assert "for five, Friday at seven, in the name of Okafor?\nuser: yes please\n bot: Booked." in output
    assert "user: yes please\n bot: I'll text you on the day." in output
    assert output.endswith(" bot: Goodbye.\n")


def test_the_server_stores_the_words_that_were_spoken_and_no_partial_transcript(client, capsys):
    conversation = client.conversation()
    simulate(Call(conversation), SCRIPT)
    printed = capsys.readouterr().out.replace(" [interrupted]", "").splitlines()
    turns = client.get_conversation(conversation.id).turns
    assert [f"{turn.speaker:>4}: {turn.text}" for turn in turns] == printed
    assert not next(turn.text for turn in turns if "for four" in turn.text).endswith("?")


def test_an_intent_that_the_dialogue_cannot_take_is_a_miss_and_two_in_a_row_reach_a_person(client, capsys):
    script = [Line("I'd like to book a table"), *[Line("please cancel my reservation")] * 2, Line("never said")]
    simulate(Call(client.conversation()), script)
    replies = capsys.readouterr().out.splitlines()[::2]
    assert replies[2:] == [" bot: Sorry, I didn't follow. How many people?", HANDOVER]


def test_without_a_server_the_caller_reaches_a_person(capsys):
    with Client(f"{LOOPBACK}:{free_port()}", timeout=0.05) as client:
        simulate(Call(client.conversation()), [Line("hello", after_words=1), *SCRIPT])
    assert capsys.readouterr().out.splitlines()[4:] == [HANDOVER]
