"""The speed benchmark's own sections, on the tiny model. Nothing here depends on how long anything takes."""

import sys

import pytest

from benchmarks.speed import labelling, streaming
from benchmarks.speed.bench import Bench
from benchmarks.speed.page.tables import tables
from benchmarks.speed.width import calls, flatness
from benchmarks.speed.workload import read_rows, write_rows
from benchmarks.trials.runner import filled_page
from harness.tiny_models import EXAMPLE
from nlu_data.corpus import read_conversations
from nlu_data.results import label_examples
from nlu_server.pipeline import Pipeline


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_each_interface_is_scored_on_the_distinct_labelled_turns(tiny_model, tmp_path):
    (tmp_path / "sgd").mkdir()
    for split in ("train", "validation", "test"):
        write_rows(read_rows(EXAMPLE / f"{split}.csv"), tmp_path / "sgd" / f"{split}.jsonl")
    bench = Bench(tmp_path, tmp_path, tmp_path, {"sgd": tiny_model}, ("sgd",), repeats=1, scale=0.01)
    sections = labelling.section, streaming.section, calls.section, flatness.section
    results = {trial: figures for section in sections for trial, figures in section(bench)}

    answers = label_examples(Pipeline.load(tiny_model), read_conversations([EXAMPLE / "test.csv"])).examples
    firsts = {each.example.text.lower(): each.top_ranked == each.truth for each in reversed(answers)}
    assert results["label/sgd"]["turns"] == len(firsts) < len(answers) < results["label/sgd"]["rows"]
    for trial in ("label", "stream", "one client", "half load"):
        assert results[f"{trial}/sgd"]["accuracy"] == pytest.approx(sum(firsts.values()) / len(firsts))

    results["yardstick/sgd"] = {"rate": results["stream/sgd"]["rate"] / 2, "median_ms": 1, "accuracy": 0.5}
    page = filled_page("performance", lambda _: tables(results))
    assert "| 2.00x | ≥ 3x | **no** |" in page
    assert "| HTTP `LabelBatch`, large | 10 |" in page
    assert "| Live conversations, 1 to 100 |" in page
