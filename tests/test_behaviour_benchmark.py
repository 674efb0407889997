"""How the behavioural suite is scored, and that its cases fit its training data."""

import pytest

from benchmarks.behaviour.cases import FOLDER, KINDS, Case, label_cases, read_cases, shares_passed
from nlu_data.corpus import read_conversations
from nlu_data.turns import OUT_OF_SCOPE, Label, count_intents, plain_wording
from nlu_server.local import LocalModel
from nlu_server.pipeline import Pipeline

REQUEST = Case("request", "", "pay now", "pay_bill", [])
NEGATION = Case("negation", "", "don't cancel", "", ["cancel_contract", "cancel_engineer"])
RIGHT, WRONG = Label("pay_bill", 0.1), Label("cancel_engineer", 0.5)


def test_a_case_with_an_intent_passes_on_that_intent_alone():
    assert REQUEST.passes(RIGHT)
    assert not any(map(REQUEST.passes, [WRONG, Label(OUT_OF_SCOPE, 0.9), Label(None)]))


def test_a_forbidden_intent_fails_a_case_from_a_confidence_of_one_half():
    assert not NEGATION.passes(WRONG)
    assert all(map(NEGATION.passes, [Label("cancel_engineer", 0.49), Label("deny", 1.0), Label(None)]))


def test_the_overall_share_counts_cases_and_not_kinds():
    labelled = [(REQUEST, RIGHT), (NEGATION, WRONG), (REQUEST, RIGHT), (REQUEST, WRONG)]
    assert shares_passed(labelled) == {"request": 2 / 3, "negation": 0, "all": 0.5}


def test_a_case_is_labelled_after_its_own_question_and_no_other_turn(tiny_model):
    cases = [Case("non-answer", bot, "well", "", ["cancel_booking"]) for bot in ("Shall I book it?", "", "Name?")]
    model = LocalModel(tiny_model)
    for case, label in label_cases(Pipeline.load(tiny_model), cases):
        conversation = model.conversation()
        if case.bot:
            conversation.say("bot", case.bot)
        assert label.ranking[0][1] == pytest.approx(conversation.say("user", case.text).ranking[0][1], abs=1e-4)


def test_a_model_of_another_domain_is_refused(tiny_model):
    with pytest.raises(ValueError, match="lacks cancel_contract, cancel_engineer"):
        label_cases(Pipeline.load(tiny_model), [NEGATION])


@pytest.mark.parametrize("name", ["development", "test"])
def test_each_case_has_a_known_kind_and_one_rule_about_trained_intents(name):
    cases, intents = read_cases(name), count_intents(read_conversations([FOLDER / "train.csv"])).keys()
    assert OUT_OF_SCOPE not in intents
    assert {case.kind for case in cases} == KINDS.keys()
    for case in cases:
        assert bool(case.intent) != bool(case.never), case
        assert case.intent in {"", OUT_OF_SCOPE, *intents} and intents >= set(case.never), case


def test_no_text_is_in_two_of_the_files():
    training = {plain_wording(turn.text) for turns in read_conversations([FOLDER / "train.csv"]) for turn in turns}
    development, test = ({plain_wording(case.text) for case in read_cases(name)} for name in ("development", "test"))
    assert not (training & development or training & test or development & test)
