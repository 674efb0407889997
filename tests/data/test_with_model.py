"""The commands over a real model."""

import json
import random

import pytest
from click.testing import CliRunner

from harness.tiny_models import EXAMPLE, write_unmarked
from nlu_cli.main import main
from nlu_data.labelling import batch, context
from nlu_data.labelling.chunks import full_chunks
from nlu_data.readers.rows import read_rows
from nlu_data.turns import Run, Turn
from nlu_server.pipeline import Pipeline

DATA = EXAMPLE / "test.csv"


@pytest.fixture(scope="module")
def pipeline(tiny_model):
    return Pipeline.load(tiny_model)


def test_interleaved_and_spilled_conversations_get_the_answers_that_they_get_alone(pipeline, monkeypatch):
    monkeypatch.setattr(context, "MEMORY_BYTES", 10_000)
    conversations = {}
    for row in read_rows(DATA):
        conversations.setdefault(row.conversation_id or row.line, []).append(row)
    alone = {}
    for rows in conversations.values():
        [labels] = pipeline.label_runs([Run([Turn(text=row.text, speaker=row.speaker) for row in rows])])
        alone |= {row.line: label for row, label in zip(rows, labels, strict=True)}
    order = [key for key, rows in conversations.items() for _ in rows]
    random.Random(0).shuffle(order)
    mixed = [conversations[key].pop(0) for key in order]
    chunks = [mixed[start : start + 50] for start in range(0, len(mixed), 50)]
    for answered in batch.label_chunks(pipeline, chunks):
        for row, label in answered:
            expected = alone.pop(row.line)
            assert (label.intent, label.confidence) == (expected.intent, pytest.approx(expected.confidence, abs=1e-3))
    assert not alone


def test_the_answers_are_identical_on_any_number_of_cores(pipeline, monkeypatch):
    def on(cores):
        monkeypatch.setattr(batch, "usable_cores", lambda: cores)
        return list(batch.label_chunks(pipeline, full_chunks(read_rows(DATA)), batch.ALL_INTENTS))

    assert on(1) == on(4)


def test_evaluate_scores_what_label_answers(tiny_model, pipeline, tmp_path):
    data = write_unmarked("test.csv", tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(main, [*arguments, str(data), "--model", str(tiny_model)], catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    rows = [row for row in map(json.loads, run("label", "--details").splitlines()) if row["intent"]]
    figures = json.loads(run("evaluate", "--json"))
    assert figures["examples"] == len(rows)
    assert figures["accuracy"] == sum(row["predicted_intent"] == row["intent"] for row in rows) / len(rows)
    assert figures["bert_share"] == sum(row["used_bert"] for row in rows) / len(rows)
    assert figures["unknown_intents"] == {}
    assert {entry["intent"] for entry in rows[0]["ranking"]} == set(pipeline.manifest.intents)


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_evaluate_scores_the_entities_that_label_writes(tiny_model, tmp_path):
    output = run_command("label", write_unmarked("test.csv", tmp_path), "--model", tiny_model)
    rows = [row for row in map(json.loads, output.splitlines()) if row["intent"]]
    examples = [row for row in read_rows(DATA, with_intents=True) if row.intent]
    marked = {(at, *span[:4]) for at, row in enumerate(examples) for span in row.entities}
    found = {
        (at, each["entity"], each["start"], each["end"], each["role"])
        for at, row in enumerate(rows)
        for each in row["predicted_entities"]
    }
    figures = json.loads(run_command("evaluate", DATA, "--model", tiny_model, "--json"))["entities"]
    assert 0 < figures["f1"] == 2 * len(marked & found) / (len(marked) + len(found))


def test_a_server_gives_label_the_same_entities_as_the_folder(tiny_model, shared_server, tmp_path):
    def entities(*model):
        output = run_command(
            "label", write_unmarked("test.csv", tmp_path), "--now", "2031-05-06T23:30:00-07:00", *model
        )
        rows = map(json.loads, output.splitlines())
        return [[each | {"confidence": None} for each in row["predicted_entities"]] for row in rows]

    local = entities("--model", tiny_model)
    assert json.dumps(entities("--server", shared_server.address)) == json.dumps(local)
    assert any(str(each["value"]).startswith("2031-05") for row in local for each in row)
