"""What a taught model answers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from harness.tiny_models import EXAMPLE
from nlu_data.corpus import read_conversations
from nlu_data.results import label_examples
from nlu_data.turns import Label
from nlu_server.model.manifest import Manifest
from nlu_server.pipeline import Deferred, Pipeline
from nlu_trainer.teaching import heads
from tests.teaching.lessons import TAKEAWAY, ask, contents, run, teach, window

RELEASED = Path(__file__).parents[1] / "released" / "model"
BOOK, REMIND = "Shall I book the table?", "Would you like a reminder text?"


@pytest.fixture(scope="module")
def validation():
    return read_conversations([EXAMPLE / "validation.csv"])


@pytest.fixture(params=["cascade", "one pass", "format 1"])
def any_model(request, tmp_path, tiny_model, other_model):
    source = {"cascade": tiny_model, "one pass": other_model, "format 1": RELEASED}[request.param]
    return shutil.copytree(source, tmp_path / "model")


def test_corrections_rejections_and_new_intents_get_their_answers_from_the_same_network(any_model):
    before = Manifest.read(any_model)
    rows = [("when do you close", "book_table"), ("cancel my booking now", "out_of_scope"), *TAKEAWAY]
    assert all(ask(any_model, text).intent != intent for text, intent in rows)
    teach(any_model, rows)
    pipeline = Pipeline.load(any_model)
    for text, intent in rows:
        for label in (ask(pipeline, text), ask(pipeline, text.upper()), ask(pipeline, BOOK, text)):
            assert label.intent == intent and 0.9 < label.confidence <= 1
            assert sum(share for _, share in label.ranking) == pytest.approx(1, abs=1e-4)
    assert pipeline.manifest.intents == (*before.intents, "takeaway")
    assert pipeline.manifest.network_version == before.network_version
    assert pipeline.manifest.model_version != before.model_version


def test_a_correction_leaves_other_turns_their_answers_and_the_fast_path(model, validation):
    before = [result.label for result in label_examples(Pipeline.load(model), validation).examples]
    teach(model, [("is there somewhere to park", "talk_to_human")])
    after = [result.label for result in label_examples(Pipeline.load(model), validation).examples]
    assert sum(old.intent != new.intent for old, new in zip(before, after, strict=True)) <= 1
    fast = [new for old, new in zip(before, after, strict=True) if not old.used_bert]
    assert len(fast) > 10 and sum(label.used_bert for label in fast) <= len(fast) / 10


def test_the_first_pass_does_not_answer_over_a_taught_turn(model, validation):
    pipeline = Pipeline.load(model)
    texts = [turns[0].text for turns in validation if turns[0].intent]
    text = next(text for text in texts if not ask(pipeline, text).used_bert)
    teach(model, [(text, "out_of_scope")])
    assert isinstance(Pipeline.load(model).first_pass([window(text)])[0], Deferred)


def test_a_turn_that_bert_finds_out_of_an_examples_reach_keeps_the_first_pass_answer(model):
    teach(model, [("is there somewhere to park", "talk_to_human")])
    pipeline, first = Pipeline.load(model), Label("thanks", 0.5)
    windows = [window("is there somewhere to park"), window("goodbye")]
    deferred = map(Deferred, windows, pipeline.run_context(windows)["state"], [first, first])
    assert [label.intent for label in pipeline.second_pass(list(deferred))] == ["talk_to_human", "thanks"]


def test_a_reply_holds_only_after_the_question_that_it_was_taught_with(model):
    others = [(REMIND, "yes"), ("yes",), (BOOK, "when do you close")]
    before = [ask(model, *texts).intent for texts in others]
    teach(model, [(BOOK, "yes", "join_club")])
    assert ask(model, BOOK, "yes").intent == ask(model, "Hello!", BOOK, "Yes").intent == "join_club"
    assert [ask(model, *texts).intent for texts in others] == before


def test_a_reply_in_its_context_outranks_a_lone_example_of_the_same_words(model):
    teach(model, [(BOOK, "with bells on", "join_club"), ("with bells on", "affirm")])
    assert [ask(model, each, "with bells on").intent for each in (BOOK, REMIND)] == ["join_club", "affirm"]
    assert ask(model, BOOK, "with bells on").confidence > 0.9


@pytest.mark.parametrize("intent", ["out_of_scope", "affirm"])
def test_a_yes_that_is_taught_without_a_question_does_not_answer_every_question(model, intent):
    before = [ask(model, each, "yes").intent for each in (BOOK, REMIND)]
    assert 'only where none was asked: "yes"' in teach(model, [("yes", intent)])
    assert ask(model, "yes").intent == intent
    assert [ask(model, each, "yes").intent for each in (BOOK, REMIND)] == before


def test_a_taught_name_stands_for_other_names_after_its_question(model):
    cake, booking = "Who is the birthday cake for?", "What name is the booking under?"
    teach(model, [(cake, "Maria Smith", "give_cake_name")])
    assert Pipeline.load(model).taught.examples.is_stock_reply[0]
    assert ask(model, cake, "Anna Smith").intent == "give_cake_name"
    assert ask(model, booking, "Anna Smith").intent != "give_cake_name"


def test_punctuation_makes_no_other_turn_of_a_taught_one(model):
    texts = ["are you open on mondays", "Are you open on Mondays?", "are you open, on mondays"]
    for intent, text in [("talk_to_human", texts[0]), ("goodbye", texts[1])]:
        teach(model, [(text, intent)], f"{intent}.csv")
        assert [ask(model, each).intent for each in texts] == [intent] * len(texts)


def test_the_later_intent_wins_and_an_intent_left_without_examples_goes(model):
    teach(model, [("take the food away", "takeaway")])
    teach(model, [("Take the food away", "ask_menu")], "second.csv")
    assert ask(model, "take the food away").intent == "ask_menu" and "takeaway" not in Manifest.read(model).intents
    output = teach(model, [("hello there", "thanks"), ("hello there", "goodbye")], "third.csv")
    assert ask(model, "hello there").intent == "goodbye" and "not thanks: a later row overrules it" in output


def test_allowed_intents_may_name_a_new_intent_or_rule_it_out(model):
    teach(model, TAKEAWAY)
    text = TAKEAWAY[0][0]
    assert ask(model, text, allowed_intents=["takeaway", "greet"]).intent == "takeaway"
    ruled_out = ask(model, text, allowed_intents=["greet"])
    assert ruled_out.intent == "greet" and ruled_out.confidence < 0.1


@pytest.mark.parametrize("share", ["0", "50%"])
def test_any_threshold_keeps_what_was_taught(model, share):
    rows = [("cancel my booking", "out_of_scope"), *TAKEAWAY]
    teach(model, rows)
    run("threshold", model, share)
    assert [ask(model, text).intent for text, _ in rows] == [intent for _, intent in rows]


def test_a_long_taught_turn_is_not_searched_for_another_request(model):
    text = "I would like to book a table. " + "We were there last week and the food was very good. " * 6
    teach(model, [(text, "out_of_scope")])
    assert ask(model, text).intent == "out_of_scope"


def test_an_answer_does_not_depend_on_the_batch(model):
    teach(model, [(BOOK, "yes", "join_club"), ("cancel my booking", "out_of_scope"), *TAKEAWAY])
    pipeline = Pipeline.load(model)
    asked = [(BOOK, "yes"), (REMIND, "yes"), ("cancel my booking please",), ("take food home",), ("hello",)]
    for together, texts in zip(pipeline.label([window(*texts) for texts in asked]), asked, strict=True):
        alone = ask(pipeline, *texts)
        assert (together.intent, together.confidence) == (alone.intent, pytest.approx(alone.confidence, abs=1e-3))


def edited(model, **fields):
    (model / "model.json").write_bytes(Manifest.read(model).model_copy(update=fields).to_json())
    return contents(model)


def test_a_closed_set_takes_new_intents_and_refuses_rejections(model):
    before = edited(model, scope_threshold=None, fitted_threshold=None)
    assert "--closed-set" in teach(model, [*TAKEAWAY, ("what", "out_of_scope")], status=1)
    assert contents(model) == before
    teach(model, TAKEAWAY)
    assert ask(model, TAKEAWAY[0][0]).intent == "takeaway"


def test_a_model_that_reads_one_turn_is_not_taught_a_reply(model):
    edited(model, window=1)
    assert "ignores earlier turns" in teach(model, [(BOOK, "yes", "join_club")], status=1)
    assert "ignores earlier turns" in teach(model, [(BOOK, "yes", "join_club"), (BOOK, *TAKEAWAY[0])])
    assert ask(model, "yes").intent != "join_club" and ask(model, TAKEAWAY[0][0]).intent == "takeaway"


def test_the_regression_agrees_with_that_of_scikit_learn():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [40, 20, 5])
    vectors = random.normal(size=(3, 8))[labels] + random.normal(size=(len(labels), 8))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    features = np.pad(vectors, ((0, 0), (0, 1)), constant_values=1)
    reference = LogisticRegression(C=1 / heads._L2, fit_intercept=False, tol=1e-8, max_iter=1000)
    reference.fit(features, labels, 1 / np.bincount(labels)[labels])
    np.testing.assert_allclose(heads.fit_softmax(vectors, labels), reference.coef_.T, atol=0.05)
