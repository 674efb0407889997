"""examples/dialogue_manager.py, against the example's model."""

import re
import subprocess
import sys

import pytest

from examples.dialogue_manager import OPEN, SCRIPT, Booking, Call, Line, simulate
from harness.servers import LOOPBACK, PATIENCE, Server, free_port
from nlu_client import Client, Entity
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


def replies_to(client, *texts):
    call = Call(client.conversation())
    replies = [OPEN.text]
    for text in texts:
        call.on_playback_ended(replies[-1])
        replies.append(call.on_turn_ended(text))
    return replies[1:]


def test_the_call_survives_an_off_topic_turn_and_two_corrections_and_ends_in_a_booking(server):
    command = [sys.executable, "examples/dialogue_manager.py", server.address]
    output = subprocess.check_output(command, cwd=ROOT, text=True, timeout=PATIENCE)
    output = re.sub(r"Friday \d+ \w+", "Friday", output)
    assert (
        "under okafor\n bot: Certainly. Shall I book a table for 4 on Friday at 19:00, in the name of okafor?" in output
    )
    assert "user: how do volcanoes form\n bot: Sorry, I didn't follow. Shall I book a table for 4 " in output
    assert "user: yes, but for five\n bot: Certainly. Shall I book a table for 5 " in output
    assert output.count("[interrupted]") == 1
    assert "[interrupted]\nuser: actually make it half past eight\n" in output
    assert "for 5 on Friday at 20:30, in the name of okafor?\nuser: yes please\n bot: Booked." in output
    assert "user: yes please\n bot: I'll text you on the day." in output
    assert output.endswith(" bot: Goodbye.\n")


def test_only_the_missing_details_are_asked_for_and_a_bare_number_answers_the_question(client):
    replies = replies_to(client, "I'd like to book a table on Saturday", "six", "six", "Lindiwe")
    assert [reply.removeprefix("Certainly. ") for reply in replies[:3]] == [
        "How many people?",
        "What time?",
        "Under what name?",
    ]
    assert re.search(r"for 6 on Saturday .* at 18:00, in the name of Lindiwe\?", replies[3])


def test_a_day_that_has_no_value_and_a_time_when_we_are_closed_are_asked_for_again(client):
    replies = replies_to(client, "a table for two please", "February 30th", "Sunday", "9 am")
    assert replies[1] == "Sorry, I can't book that. Which day?"
    assert replies[3] == "Sorry, I can't book that. What time?"


def said(entity, value, *alternatives, confidence=1.0):
    return Entity(entity, "", 0, 1, "x", value, alternatives, confidence)


@pytest.mark.parametrize("readings", [("08:00", "20:00"), ("20:00", "08:00")])
def test_the_opening_hours_choose_among_the_readings_of_a_time(readings):
    details = [said("party_size", 2), said("day", "2027-03-12"), said("time", *readings), said("name", "Ito")]
    assert "on Friday 12 March at 20:00" in Booking().reply("book_table", details)


@pytest.mark.parametrize(("confidence", "question"), [(0.9, "How many people?"), (0.2, "Which day?")])
def test_a_second_value_for_a_detail_is_asked_about_unless_it_is_doubtful(confidence, question):
    sizes = [said("party_size", 6), said("party_size", 4, confidence=confidence)]
    assert Booking().reply("book_table", sizes).endswith(question)


def test_the_server_stores_the_words_that_were_spoken_and_no_partial_transcript(client, capsys):
    conversation = client.conversation()
    simulate(Call(conversation), SCRIPT)
    printed = capsys.readouterr().out.replace(" [interrupted]", "").splitlines()
    turns = client.get_conversation(conversation.id).turns
    assert [f"{turn.speaker:>4}: {turn.text}" for turn in turns] == printed
    assert not next(turn.text for turn in turns if "for 5" in turn.text).endswith("?")


def test_an_intent_that_the_dialogue_cannot_take_is_a_miss_and_two_in_a_row_reach_a_person(client, capsys):
    script = [Line("I'd like to book a table"), *[Line("please cancel my reservation")] * 2, Line("never said")]
    simulate(Call(client.conversation()), script)
    replies = capsys.readouterr().out.splitlines()[::2]
    assert replies[2:] == [" bot: Sorry, I didn't follow. How many people?", HANDOVER]


def test_without_a_server_the_caller_reaches_a_person(capsys):
    with Client(f"{LOOPBACK}:{free_port()}", timeout=0.05) as client:
        simulate(Call(client.conversation()), [Line("hello", after_words=1), *SCRIPT])
    assert capsys.readouterr().out.splitlines()[4:] == [HANDOVER]
