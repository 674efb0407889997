"""The tables of results, and the command that fills them."""

import json
import sys

import pytest

from benchmarks import accuracy, papers
from benchmarks.behaviour.cases import TRIAL
from benchmarks.speed.tables import tables as speed_tables
from benchmarks.trials.accuracy import detailed_scores
from benchmarks.trials.results import filled_page, page_file, read_results, results_file
from benchmarks.trials.trial import Trial, main
from harness.tiny_models import tiny_settings
from nlu_trainer.config import load_recipe


@pytest.mark.parametrize(("name", "page"), [("accuracy", accuracy), ("papers", papers)], ids=["accuracy", "papers"])
def test_a_page_holds_the_results_of_trials_that_can_be_run_again(name, page):
    assert filled_page(name, page.tables) == page_file(name).read_text()
    recipes = {trial.name: load_recipe(trial.preset, None, *trial.settings) for trial in page.trials()}
    assert read_results(results_file(name)).keys() <= {*recipes, TRIAL}


def test_the_performance_page_holds_the_saved_results():
    made = speed_tables(read_results(results_file("speed")))
    assert filled_page("performance", lambda _: made) == page_file("performance").read_text()


@pytest.mark.parametrize("tables", [accuracy.tables, papers.tables, speed_tables], ids=["accuracy", "papers", "speed"])
def test_a_trial_without_a_result_is_shown_as_not_run(tables):
    assert "| not run |" in "".join(tables({}).values())


def test_a_second_run_does_only_what_the_first_left(tmp_path, example, tiny_encoder, monkeypatch):
    (tmp_path / "toy").mkdir()
    for split, conversations in (("train", example[::2]), ("test", example[1::2])):
        rows = (
            {"text": turn.text, "speaker": turn.speaker, "intent": turn.intent, "conversation_id": at}
            for at, turns in enumerate(conversations)
            for turn in turns
        )
        (tmp_path / "toy" / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    results = tmp_path / "results.jsonl"
    results.write_text('{"trial": "done"}\n')
    settings = tiny_settings(tiny_encoder, steps=40), {"retrain_below": 0}
    trials = [Trial("done", "missing", detailed_scores), Trial("new", "toy", detailed_scores, settings=settings)]
    monkeypatch.setattr(sys, "argv", ["tables", str(tmp_path), "--results", str(results)])

    assert main("unused", None, trials, dict) == 0
    done, new = map(json.loads, results.read_text().splitlines())
    assert (done, new["trial"]) == ({"trial": "done"}, "new")
    assert new["top_ranked_accuracy"] > 2 / 19 and 0 < new["changes"] < 1
