"""What release 0.1.0 wrote must go on working. README.md says how the files were made."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from google.protobuf.json_format import ParseDict

from nlu_cli.main import main
from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.manifest import Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer.training import train
from tests.server.calls import all_agree, offline, say, stored, turn
from tests.servers import PATIENCE
from tests.tiny import EXAMPLE, assert_same_answers, tiny_recipe

HERE = Path(__file__).parent
ROWS = [json.loads(line) for line in (HERE / "answers.jsonl").read_text().splitlines()]
TALK = [turn("released", row["text"], n, row["speaker"], turn_id=f"t{n}") for n, row in enumerate(ROWS, start=1)]
ANSWERS = {kind: [ParseDict(row[kind], pb.Prediction()) for row in ROWS] for kind in ("fitted", "threshold_45")}


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result


def copy_of(kind, folder):
    shutil.copytree(HERE / "model", folder, dirs_exist_ok=True)
    if kind != "fitted":
        shutil.copy(HERE / f"{kind}.json", folder / "model.json")
    return folder


@pytest.fixture(params=ANSWERS)
def kind(request):
    return request.param


@pytest.fixture
def folder(tmp_path, kind):
    return copy_of(kind, tmp_path / "model")


def test_the_folder_serves_the_same_answers_under_the_same_version(start_server, folder, kind):
    server = start_server(folder)
    answers = [say(server, request) for request in TALK]
    assert_same_answers(answers, ANSWERS[kind])
    assert {answer.model_version for answer in answers} == {ANSWERS[kind][0].model_version}


def test_the_folder_labels_with_the_same_answers_and_without_the_trainers_files(tmp_path, folder, kind):
    for name in ("examples.jsonl", "weights.safetensors", "architecture.json", "bert.json"):
        (folder / name).unlink()
    assert all_agree(ANSWERS[kind], offline(Pipeline.load(folder), TALK))
    rows = [json.dumps({"conversation_id": "c", "speaker": said.speaker, "text": said.text}) for said in TALK]
    (tmp_path / "talk.jsonl").write_text("\n".join(rows))
    lines = run("label", tmp_path / "talk.jsonl", "--model", folder).stdout.splitlines()
    assert [json.loads(line)["predicted_intent"] or "" for line in lines] == [each.intent for each in ANSWERS[kind]]


def test_the_folder_exports_under_the_same_names_even_with_a_new_threshold(tmp_path, folder, kind):
    names = {f"nlu_{ANSWERS[kind][0].model_version}_{graph}" for graph in ("rmcnn", "bert", "context", "fusion")}
    run("export", folder, "--triton-repo", tmp_path / "repository")
    assert {path.name for path in (tmp_path / "repository").iterdir()} == names


def test_the_folders_own_examples_feed_the_report(tmp_path, folder):
    run("evaluate", EXAMPLE / "test.csv", "--model", folder, "--report", tmp_path / "report.html")
    assert '<table class="near">' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_folder_takes_a_threshold(folder):
    run("threshold", folder, "10%")
    run("threshold", folder, "45%")
    assert all_agree(ANSWERS["threshold_45"], offline(Pipeline.load(folder), TALK))


def test_the_folder_can_be_trained_into(folder, example, tiny_encoder):
    train(example[:200], folder, tiny_recipe(tiny_encoder, steps=2))
    assert len(Manifest.read(folder).intents) > 4


def test_the_conversation_reads_back_replays_and_continues(start_server, start_redis):
    redis, kept = start_redis(), json.loads((HERE / "conversation.json").read_text())
    redis.client.rpush(kept["key"], *map(bytes.fromhex, kept["entries"]))
    server = start_server(HERE / "model", redis=redis.url, redis_timeout=PATIENCE)
    turns, answers = stored(server, "released").turns, ANSWERS["fitted"]
    assert [(each.speaker, each.text) for each in turns] == [(said.speaker, said.text) for said in TALK[:5]]
    assert [say(server, request) for request in TALK[:5]] == answers[:5]
    assert_same_answers([say(server, request) for request in TALK[5:]], answers[5:])
