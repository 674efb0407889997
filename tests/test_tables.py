"""The tables of results, and the command that fills them."""

import json
import sys

import pytest

from benchmarks.speed.page.tables import tables as speed_tables
from benchmarks.trials import accuracy_tables, accuracy_trials, paper_tables, paper_trials, runner
from benchmarks.trials.accuracy_measures import thorough
from benchmarks.trials.trial import Trial
from harness.tiny_models import tiny_settings
from nlu_trainer.config import load_recipe

PAGES = [("accuracy", accuracy_trials, accuracy_tables), ("papers", paper_trials, paper_tables)]


@pytest.mark.parametrize(("name", "trials", "tables"), PAGES, ids=["accuracy", "papers"])
def test_a_page_holds_the_results_of_trials_that_can_be_run_again(name, trials, tables):
    assert runner.filled_page(name, tables.tables) == runner.page_file(name).read_text()
    recipes = {trial.name: load_recipe(trial.preset, None, *trial.settings) for trial in trials.trials()}
    assert runner.read_results(runner.results_file(name)).keys() <= recipes.keys()


def test_the_performance_page_holds_the_saved_results():
    made = speed_tables(runner.read_results(runner.results_file("speed")))
    assert runner.filled_page("performance", lambda _: made) == runner.page_file("performance").read_text()


def test_a_second_run_does_only_what_the_first_left(tmp_path, example, tiny_encoder, monkeypatch):
    (tmp_path / "toy").mkdir()
    for split, conversations in (("train", example[::2]), ("test", example[1::2])):
        rows = (turn._asdict() | {"conversation_id": at} for at, turns in enumerate(conversations) for turn in turns)
        (tmp_path / "toy" / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    results = tmp_path / "results.jsonl"
    results.write_text('{"trial": "done"}\n')
    settings = tiny_settings(tiny_encoder, steps=40), {"retrain_below": 0}
    trials = [Trial("done", "missing", thorough), Trial("new", "toy", thorough, settings=settings)]
    monkeypatch.setattr(sys, "argv", ["tables", str(tmp_path), "--results", str(results)])

    assert runner.main("unused", None, trials, dict) == 0
    done, new = map(json.loads, results.read_text().splitlines())
    assert (done, new["trial"]) == ({"trial": "done"}, "new")
    assert new["top_ranked_accuracy"] > 2 / 19 and 0 < new["changes"] < 1
