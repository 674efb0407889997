"""The bundled example, trained for real."""

import random
import re
import string
import subprocess
import sys
from collections import Counter

import pytest

from harness.tiny_models import EXAMPLE
from nlu_data.corpus import read_conversations
from nlu_data.scoring import evaluate
from nlu_data.turns import OUT_OF_SCOPE, Turn
from nlu_server.pipeline import Pipeline


@pytest.fixture(scope="module")
def pipeline(example_model):
    return Pipeline.load(example_model)


def answer(pipeline, question, reply):
    before = [Turn(text=question, speaker="bot")] if question else []
    return pipeline.label([[*before, Turn(text=reply, speaker="user")]])[0].intent


def test_the_demo_prints_the_conversation_and_labels_that_the_readme_shows(example_model):
    def without_confidences(text):
        return re.sub(r" +[01]\.\d\d$", "", text, flags=re.MULTILINE)

    printed = subprocess.check_output([sys.executable, EXAMPLE.parent / "demo.py", example_model], text=True)
    assert re.findall(r"yes please +(\w+)", printed) == ["confirm_booking", "accept_reminder"]
    assert OUT_OF_SCOPE in printed.splitlines()[-1]
    assert without_confidences(printed) in without_confidences((EXAMPLE.parents[1] / "README.md").read_text())


def test_yes_no_and_a_correction_are_told_apart_in_wording_that_training_never_saw(pipeline, example):
    unseen = read_conversations([EXAMPLE / "test.csv"])
    trained = {turn.text.casefold() for turns in example for turn in turns}
    assert not trained & {turn.text.casefold() for turns in unseen for turn in turns}
    scores = evaluate(pipeline, unseen)
    for intent in ("confirm_booking", "decline_booking", "change_booking"):
        assert scores.intents[intent].f1 >= 0.75, intent
    assert scores.accuracy >= 0.85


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


def test_nonsense_is_often_rejected_and_otherwise_taken_for_a_name_and_not_a_request(pipeline):
    chance = random.Random(0)
    texts = [" ".join("".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(3)) for _ in range(200)]
    intents = Counter(answer(pipeline, None, text) for text in texts)
    assert intents[OUT_OF_SCOPE] >= 50 and intents[OUT_OF_SCOPE] + intents["give_name"] >= 180, intents
