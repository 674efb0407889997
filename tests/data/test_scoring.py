import io
import json
import random
import sys

import pytest
from sklearn import metrics

from nlu_data.errors import DataError
from nlu_data.evaluation.render import show_evaluation
from nlu_data.labelling.chunks import MAX_ROWS
from nlu_data.results import RANKING_KEPT, label_examples
from nlu_data.scoring import IntentScore, evaluate
from nlu_data.turns import OUT_OF_SCOPE, Example
from tests.data.fakes import Echo, run_cli
from tests.data.scripted import Scripted, answers


def score(*pairs):
    return evaluate(Scripted(), [[Example(text, "", intent)] for intent, text in pairs])


def test_the_figures_agree_with_scikit_learn():
    chance = random.Random(0)
    labels = ["a", "b", "c", OUT_OF_SCOPE]
    truth, served = chance.choices(labels, k=300), chance.choices(labels[1:], k=300)
    result = score(*((true, f"{answer} a 0.5") for true, answer in zip(truth, served, strict=True)))
    assert result.accuracy == pytest.approx(metrics.accuracy_score(truth, served))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(truth, served, average="macro"))
    expected = metrics.precision_recall_fscore_support(truth, served, labels=labels, zero_division=0)
    for label, *figures in zip(labels, *expected, strict=True):
        found = result.intents[label]
        assert [found.precision, found.recall, found.f1, found.examples] == pytest.approx(figures)


def test_a_rejection_is_wrong_as_served_and_may_be_right_as_ranked():
    result = score(
        ("a", "a a 0.9"),
        ("a", "out_of_scope a 0.9 bert"),
        ("b", "a a 0.9"),
        (OUT_OF_SCOPE, "out_of_scope b 0.9 bert"),
        (OUT_OF_SCOPE, "b b 0.9 bert"),
    )
    assert (result.examples, result.accuracy, result.top_ranked_accuracy) == (5, 2 / 5, 2 / 3)
    assert (result.bert_share, result.out_of_scope_share, result.out_of_scope_recall) == (3 / 5, 2 / 5, 1 / 2)
    assert (result.in_scope_accuracy, result.in_scope_rejected_share) == (1 / 3, 1 / 3)


def test_the_auroc_agrees_with_scikit_learn_where_scores_tie():
    chance = random.Random(0)
    inside = [chance.random() < 0.7 for _ in range(300)]
    scopes = [round(chance.random() + 0.3 * each, 1) for each in inside]
    pairs = [("a" if each else OUT_OF_SCOPE, f"a a 1 scope={at}") for each, at in zip(inside, scopes, strict=True)]
    assert score(*pairs, ("a", "refuse")).out_of_scope_auroc == pytest.approx(metrics.roc_auc_score(inside, scopes))
    assert score(("a", "a a 1")).out_of_scope_auroc is None


def test_each_result_has_its_example_the_turns_before_it_and_its_answer():
    turns = [Example(text, "", intent) for text, intent in [("p", "x"), ("q", None), ("r", None), ("s", "r|s")]]
    # Enough lone turns for the conversation to straddle two chunks.
    lone = [[Example("hi", "", "hi")]] * (MAX_ROWS - 3)
    *_, first, last = label_examples(Echo(2), iter([*lone, turns])).examples
    assert (first.example, first.before(), first.right) == (turns[0], [], False)
    assert (last.example, last.before(), last.before(2), last.right) == (turns[3], turns[:3], turns[1:3], True)


def test_a_ranking_is_kept_short_and_every_intent_is_still_known():
    results = answers(("z", "a a 1"), intents="abcdefghz")
    assert len(results.examples[0].label.ranking) == RANKING_KEPT
    assert (results.is_unknown("z"), results.is_unknown("y")) == (False, True)


def test_an_intent_with_no_examples_is_listed_and_not_averaged():
    result = score(("a", "a a 1.0"), ("a", "out_of_scope a 1.0"))
    assert result.intents[OUT_OF_SCOPE] == IntentScore(0, 0, 0, examples=0, predicted=1)
    assert result.macro_f1 == pytest.approx(2 / 3)
    assert result.out_of_scope_recall is None
    assert score((OUT_OF_SCOPE, "a a 1.0")).top_ranked_accuracy is None


def test_calibration_error_weighs_each_bins_gap_by_its_examples():
    result = score(("a", "a a 1.0"), ("a", "a a 0.95"), ("b", "a a 0.99"), ("a", "a a 0.3"), ("a", "refuse"))
    assert result.expected_calibration_error == pytest.approx(3 / 4 * (0.98 - 2 / 3) + 1 / 4 * 0.7)


def test_examples_that_the_model_cannot_get_right_are_reported_and_count_as_wrong():
    turns = [("a a 1", "", "a"), ("a a 1", "", "z"), ("refuse", "", "c"), ("hi", "bot", "a"), ("refuse", "", None)]
    result = evaluate(Scripted(), [[Example(*turn) for turn in turns]])
    assert (result.examples, result.accuracy, result.top_ranked_accuracy) == (4, 1 / 4, 1 / 4)
    assert result.unknown_intents == {"z": 1}
    assert result.refusals == {"too long": 1}
    assert result.context_only_speakers == {"bot": 1}


def test_turns_with_no_intent_are_context_for_their_own_conversation_and_are_not_scored():
    conversations = [[Example(question, "bot", None), Example("yes", "Ann", f"{question}|yes")] for question in "pq"]
    result = evaluate(Echo(), conversations)
    assert (result.examples, result.accuracy, result.unknown_speakers) == (2, 1.0, {"Ann": 2})


def test_nothing_to_score_is_an_error():
    with pytest.raises(DataError, match="no row has an intent"):
        score((None, "a a 1.0"))


def test_the_command_prints_json_and_fails_if_an_example_was_refused(monkeypatch, save):
    files = save("a.csv", "text,intent\na a 1,a\n"), save("b.jsonl", [{"text": "refuse", "intent": "b"}])
    result = run_cli(monkeypatch, Scripted(), "evaluate", *files, "--json")
    figures = json.loads(result.stdout)
    assert (result.exit_code, figures["accuracy"], figures["intents"]["a"]["f1"]) == (1, 0.5, 1.0)
    assert "'too long' (1)" in result.stderr


def test_the_command_prints_tables_in_which_a_label_is_never_markup(monkeypatch):
    result = run_cli(monkeypatch, Scripted(), "evaluate", "-", input="text,intent\na a 1,a\na a 1,[/bold]\n")
    lines = [line.split() for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert ["Accuracy", "50.0%"] in lines
    assert ["[/bold]", "-", "0.0%", "0.0%", "1"] in lines
    assert "no such intent: '[/bold]' (1)" in result.stderr


def test_a_label_that_the_terminal_cannot_show_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    show_evaluation(score(("café", "a a 1")))
    assert rb"caf\xe9" in sys.stdout.buffer.getvalue()


def test_the_command_reads_folders_and_takes_the_reading_options(monkeypatch, save, tmp_path):
    save("seq.in", "a a 1\nb b 1\n"), save("label", "a\na\n")
    assert json.loads(run_cli(monkeypatch, Scripted(), "evaluate", tmp_path, "--json").stdout)["accuracy"] == 0.5
    options = "--json", "--intent-column", "gold"
    result = run_cli(monkeypatch, Scripted(), "evaluate", "-", *options, input="text,intent,gold\na a 1,b,a\n")
    assert json.loads(result.stdout)["accuracy"] == 1
