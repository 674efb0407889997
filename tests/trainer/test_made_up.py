"""The examples that training makes up, filtered by the real pretrained encoder."""

from random import Random

import pytest

from nlu_data.turns import OUT_OF_SCOPE, Example
from nlu_trainer.data.made_up import Rejection
from nlu_trainer.data.made_up.kinds import make_up_examples
from nlu_trainer.data.made_up.rewriting import REFUSAL, Rewriter
from nlu_trainer.fit.pretrained import FrozenEncoder
from nlu_trainer.recipe import BertSettings

SHOP = {
    "cancel": ["cancel my order", "I want to cancel the order", "please stop my order", "can you drop my order"],
    "track": ["track my parcel", "where is my parcel", "I need to find the parcel", "has the parcel been sent"],
    "login": ["I can't log in", "my password doesn't work", "I am unable to sign in", "it won't let me log in"],
}


@pytest.fixture(scope="module")
def made_up():
    encoder = FrozenEncoder(BertSettings.name)

    def make(intents=(), dialogues=(), is_english=True):
        alone = [[Example(text, "", intent)] for intent, texts in (SHOP | dict(intents)).items() for text in texts]
        kinds = make_up_examples([*alone, *dialogues], encoder.encode, [], is_english, seed=0)
        return [each for kind in kinds for each in kind]

    return make


def rejected(examples):
    return {each.turn.text for each in examples if each.turn.intent == OUT_OF_SCOPE and each.rejection}


def test_hesitations_refusals_other_objects_and_chatter_are_made_and_complaints_are_not_rejected(made_up):
    examples = made_up()
    texts = rejected(examples)
    assert {"hmm", "?", "seen any good films lately"} <= texts
    assert any(REFUSAL.search(text) and text.endswith("cancel my order") for text in texts)
    assert any(text.startswith("cancel my ") and "order" not in text for text in texts)
    assert not [text for text in texts if "log in" in text or "sign in" in text]
    failures = [each for each in examples if each.turn.text.lower().startswith(("i can't cancel", "i cant cancel"))]
    assert failures and all(each.rejection is Rejection.NEITHER for each in failures)


def test_an_intent_for_hesitating_keeps_hesitations_that_it_does_not_list(made_up):
    assert {"uhm", "ummmm", "hm"} <= rejected(made_up())
    assert not {"hmm", "uhm", "ummmm", "hm"} & rejected(made_up({"hesitate": ["hmm", "um", "uh", "erm", "hmmm"]}))


def test_chatter_on_a_subject_that_the_bot_covers_is_left_out(made_up):
    films = {"films": ["recommend a film", "what movies are good", "which films are showing", "best new movies"]}
    assert "seen any good films lately" not in rejected(made_up(films))


def test_a_refusal_that_has_an_intent_is_not_rejected(made_up):
    texts = rejected(
        made_up({"keep": ["don't cancel my order", "do not cancel the order", "please don't stop my order"]})
    )
    assert not [text for text in texts if text.startswith(("don't cancel my order", "please do not cancel my order"))]
    assert any(REFUSAL.search(text) and "parcel" in text for text in texts)


def test_bare_numbers_are_rejected_only_by_a_bot_that_takes_none(made_up):
    assert any(map(str.isdigit, rejected(made_up())))
    assert not any(map(str.isdigit, rejected(made_up({"quantity": ["3 please", "just two"]}))))


def test_other_ways_to_say_yes_take_the_intent_that_follows_the_same_question(made_up):
    asked = {"Shall I send it?": "send", "Shall I refund it?": "refund"}
    dialogues = [
        [Example(question, "bot", None), Example(text, "user", intent)]
        for question, intent in asked.items()
        for text in ("yes", "Sure!")
    ]
    added = [each for each in made_up(dialogues=dialogues) if each.is_typical]
    assert {(each.history[-1].text, each.turn.intent) for each in added} == set(asked.items())
    assert "go ahead" in {each.turn.text for each in added}


def test_two_intents_that_share_a_kind_of_lone_phrase_get_no_more_of_it(made_up):
    examples = made_up({"agree": ["yes", "correct"], "acknowledge": ["ok", "fine"]})
    assert not any(each.is_typical for each in examples)


def test_only_english_is_rewritten(made_up):
    texts = rejected(made_up(is_english=False))
    assert "euh" in texts and not any("my order" in text for text in texts)


@pytest.mark.parametrize("text", ["why is my order late", "I don't want to cancel", "thanks", "I want to know more"])
def test_what_is_no_plain_request_is_not_negated(text):
    assert Rewriter([text], Random(0)).negated(text) is None


def test_a_noun_that_varies_is_a_value_and_is_not_swapped():
    texts = ["play the blues", "play the anthem", "play the podcast", "skip the song", "stop the song", "like the song"]
    rewriter = Rewriter(texts, Random(0))
    assert rewriter.with_object("play the blues", ["kettle"]) is None
    assert rewriter.with_object("Skip the song please", ["kettle"]) == "skip the kettle please"
