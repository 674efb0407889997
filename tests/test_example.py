"""The bundled example, trained for real."""

import random
import re
import string
import subprocess
import sys
from datetime import datetime

import pytest

from harness.tiny_models import EXAMPLE
from nlu_data.corpus import read_conversations
from nlu_data.scoring import evaluate
from nlu_data.turns import OUT_OF_SCOPE, Turn
from nlu_server.pipeline import Pipeline

MONDAY = datetime.fromisoformat("2027-03-08T10:00:00+00:00")


@pytest.fixture(scope="module")
def pipeline(example_model):
    return Pipeline.load(example_model)


def label(pipeline, question, reply, **fields):
    before = [Turn(text=question, speaker="bot")] if question else []
    return pipeline.label([[*before, Turn(text=reply, speaker="user", **fields)]])[0]


def answer(pipeline, question, reply):
    return label(pipeline, question, reply).intent


def values(pipeline, question, reply):
    return [(found.entity, found.value) for found in label(pipeline, question, reply, now=MONDAY).entities]


def acted_on(pipeline, question, replies):
    labels = {reply: label(pipeline, question, reply) for reply in replies}
    return [reply for reply, each in labels.items() if each.intent != OUT_OF_SCOPE and each.confidence >= 0.5]


def test_the_demo_prints_the_conversation_and_labels_that_the_readme_shows(example_model):
    def steady(text):
        """Confidences depend on the machine, and dates on the day."""
        return re.sub(r" +([01]\.\d\d|\d{4}-\d\d-\d\d( or \d{4}-\d\d-\d\d)*)$", "", text, flags=re.MULTILINE)

    printed = subprocess.check_output([sys.executable, EXAMPLE.parent / "demo.py", example_model], text=True)
    assert re.findall(r"yes please +(\w+)", printed) == ["confirm_booking", "accept_reminder"]
    assert "six -> party_size = 6\n" in printed
    assert OUT_OF_SCOPE in printed.splitlines()[-1]
    assert steady(printed) in steady((EXAMPLE.parents[1] / "README.md").read_text())


def test_yes_no_and_a_correction_are_told_apart_in_wording_that_training_never_saw(pipeline, example):
    unseen = read_conversations([EXAMPLE / "test.csv"])
    trained = {turn.text.casefold() for turns in example for turn in turns}
    assert not trained & {turn.text.casefold() for turns in unseen for turn in turns}
    scores = evaluate(pipeline, unseen)
    for intent in ("confirm_booking", "decline_booking", "change_booking"):
        assert scores.intents[intent].f1 >= 0.75, intent
    assert scores.accuracy >= 0.85


@pytest.mark.parametrize("question", ["Shall I book it?", "Do you want me to book that?"])
def test_a_question_that_repeats_no_detail_is_still_about_booking(pipeline, question):
    assert [answer(pipeline, question, reply) for reply in ("yes", "no")] == ["confirm_booking", "decline_booking"]


def test_an_unheard_of_name_is_in_scope_after_a_question_for_it(pipeline):
    assert answer(pipeline, "Which name?", "Zbigniew") == "give_name"


@pytest.mark.parametrize("question", [None, "Shall I book it?", "Which name?"])
def test_other_topics_are_out_of_scope_whatever_was_asked(pipeline, question):
    texts = [
        "what is the square root of 81",
        "who won the world cup in 1998",
        "my laptop will not charge",
        "translate this page into Greek",
        "why do cats purr",
        "is gold a good investment",
    ]
    assert [answer(pipeline, question, text) for text in texts].count(OUT_OF_SCOPE) >= 4


def test_nonsense_is_seldom_acted_on(pipeline):
    chance = random.Random(0)
    texts = [" ".join("".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(3)) for _ in range(200)]
    assert len(acted_on(pipeline, None, texts)) <= 40


def test_the_models_own_out_of_scope_examples_are_rejected(pipeline, example):
    assert evaluate(pipeline, example).out_of_scope_recall >= 0.98


@pytest.mark.parametrize("question", ["Shall I cancel your table?", "Shall I go ahead and book that?"])
def test_a_reply_that_answers_nothing_is_not_taken_for_a_yes_or_a_no(pipeline, question):
    replies = ["hmmmm", "??", "errr", "just a tick", "sorry, come again", "....", "so if I", "ummm well", "wait a sec"]
    assert len(acted_on(pipeline, question, replies)) <= 1


def test_a_negated_request_is_not_the_request_and_a_negative_word_does_not_undo_one(pipeline):
    refusals = ["do not cancel our table", "I don't want to book anything", "please don't change my reservation"]
    assert not acted_on(pipeline, None, refusals)
    assert answer(pipeline, None, "I haven't been before, can I book a table") == "book_table"
    assert answer(pipeline, None, "we won't make it, please cancel the booking") == "cancel_booking"


RAMBLE = (
    "It has been a very long week at the office and my manager kept adding meetings. "
    "My sister has just moved abroad, and the dog has been at the vet twice since spring. "
)


@pytest.mark.parametrize("repeats", [1, 8])
def test_a_request_in_the_middle_of_a_long_turn_is_found_and_talk_alone_is_rejected(pipeline, repeats):
    talk = RAMBLE * repeats
    found = label(pipeline, None, f"{talk}I need to cancel my reservation. {talk}")
    assert (found.intent, found.truncated) == ("cancel_booking", repeats > 1)
    assert answer(pipeline, None, talk + talk) == OUT_OF_SCOPE


def test_confidence_counts_the_chance_of_no_intent_and_of_the_rest_of_an_interim_turn(pipeline):
    final, interim = (label(pipeline, "Shall I book it?", "no", interim=flag) for flag in (False, True))
    assert final.intent == interim.intent and final.ranking == interim.ranking
    assert interim.confidence < final.confidence
    typical = label(pipeline, None, "I'd like to book a table")
    assert 0.8 < typical.confidence < typical.ranking[0][1]


def test_a_courtesy_is_not_the_intent_of_a_long_turn_and_allowed_intents_raise_no_confidence(pipeline):
    assert answer(pipeline, None, f"{2 * RAMBLE}Thank you very much for your help.") == OUT_OF_SCOPE
    text = f"{2 * RAMBLE}I want to book a table. What time do you close? {RAMBLE}"
    free = label(pipeline, None, text)
    [other] = {"book_table", "ask_hours"} - {free.intent}
    assert label(pipeline, None, text, allowed_intents=[other]).confidence < 0.5 <= free.confidence


@pytest.mark.parametrize("question", [None, "How can I help?"])
def test_one_spoken_request_gives_every_detail_of_a_booking(pipeline, question):
    found = label(pipeline, question, "table for four on friday at seven under okafor", now=MONDAY)
    size, day, time, name = found.entities
    assert found.intent == "book_table"
    assert [each.entity for each in found.entities] == ["party_size", "day", "time", "name"]
    assert (size.value, day.value, name.value) == (4, "2027-03-12", "okafor")
    assert {time.value, *time.alternatives} == {"07:00", "19:00"}


def test_a_yes_with_another_value_is_a_correction(pipeline):
    question = "Shall I book a table for four on Friday at 7 pm?"
    assert answer(pipeline, question, "yes, but for five") == "change_booking"
    assert values(pipeline, question, "yes, but for five") == [("party_size", 5)]


@pytest.mark.parametrize(("word", "number"), [("six", 6), ("eight", 8), ("7", 7)])
def test_a_one_word_answer_is_read_by_the_question_before_it(pipeline, word, number):
    assert values(pipeline, "How many people?", word) == [("party_size", number)]
    [time] = label(pipeline, "What time?", word).entities
    assert (time.entity, {time.value, *time.alternatives}) == ("time", {f"{number:02}:00", f"{number + 12}:00"})


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("bye, see you on tuesday", "goodbye"),
        ("thanks a thousand times", "thanks"),
        ("are you ten minutes from the station", "ask_location"),
        ("can I speak to Marco the manager", "talk_to_human"),
        ("who won the match on saturday", OUT_OF_SCOPE),
    ],
)
def test_an_intent_that_never_has_entities_gets_none(pipeline, text, intent):
    found = label(pipeline, None, text)
    assert (found.intent, list(found.entities)) == (intent, [])


@pytest.mark.parametrize(
    ("question", "reply", "words", "expected"),
    [
        ("Which name?", "it's Wojciechowski", "wojciechowski", ("name", "Wojciechowski")),
        ("Which name?", "my name is temperance obuya", "obuya", ("name", "temperance obuya")),
        ("How many people?", "nineteen of us", "nineteen", ("party_size", 19)),
        ("Which day?", "October 23rd", "october", ("day", "2027-10-23")),
        ("What time?", "at 21:35 please", "21:35", ("time", "21:35")),
        (None, "is any of the food kosher", "kosher", ("diet", "kosher")),
        (None, "please cancel RV559023", "rv559023", ("booking_ref", "RV559023")),
    ],
)
def test_a_value_that_training_never_saw_is_found(pipeline, example, question, reply, words, expected):
    assert not any(words in turn.text.casefold() for turns in example for turn in turns)
    assert values(pipeline, question, reply) == [expected]


def test_speech_without_capitals_or_punctuation_gives_the_spans_of_written_text(pipeline):
    written = "Hello, this is Ines Carvalho. Could I book for three on Thursday at half past six?"
    for text in (written, re.sub(r"[,.?]", "", written).lower()):
        assert [(found.entity, found.text.lower()) for found in label(pipeline, None, text).entities] == [
            ("name", "ines carvalho"),
            ("party_size", "three"),
            ("day", "thursday"),
            ("time", "half past six"),
        ]
