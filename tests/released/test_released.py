"""What release 0.1.0 wrote must go on working. README.md says how the files were made."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from google.protobuf.json_format import ParseDict
from safetensors.numpy import load_file

from harness.servers import PATIENCE, wait_until
from harness.tiny_models import EXAMPLE, tiny_recipe
from nlu_cli.main import main
from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.errors import ModelError
from nlu_server.model.manifest import Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer.training import train
from tests.answers import assert_same_answers
from tests.server.calls import all_agree, new_id, offline, say, stored, turn, version_of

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
    for share in ("10%", "20%"):
        run("threshold", folder, share)
        run("export", folder, "--triton-repo", tmp_path / "repository", "--prune")
        assert {path.name for path in (tmp_path / "repository").iterdir()} == names


def test_the_folders_own_examples_feed_the_report(tmp_path, folder):
    run("evaluate", EXAMPLE / "test.csv", "--model", folder, "--report", tmp_path / "report.html")
    assert '<table class="near">' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_folder_takes_a_threshold(folder):
    run("threshold", folder, "10%")
    run("threshold", folder, "45%")
    assert all_agree(ANSWERS["threshold_45"], offline(Pipeline.load(folder), TALK))


def test_training_into_the_folder_keeps_a_threshold_that_was_set_and_no_example(folder, kind, example, tiny_encoder):
    train(example[:200], folder, tiny_recipe(tiny_encoder, steps=2))
    manifest = Manifest.read(folder)
    assert len(manifest.intents) > 4 and not (folder / "examples.jsonl").exists()
    assert manifest.scope_threshold == (manifest.fitted_threshold if kind == "fitted" else 0.45)


def test_the_fitted_threshold_comes_back_unless_the_release_overwrote_it(folder, kind):
    run("threshold", folder, "30%")
    result = CliRunner().invoke(main, ["threshold", str(folder), "--fitted"])
    if kind == "fitted":
        assert all_agree(ANSWERS[kind], offline(Pipeline.load(folder), TALK))
    else:
        assert result.exit_code == 1 and "no record of its fitted threshold" in result.stderr


def test_the_conversation_reads_back_replays_and_continues(start_server, start_redis):
    redis, kept = start_redis(), json.loads((HERE / "conversation.json").read_text())
    redis.client.rpush(kept["key"], *map(bytes.fromhex, kept["entries"]))
    server = start_server(HERE / "model", redis=redis.url, redis_timeout=PATIENCE)
    turns, answers = stored(server, "released").turns, ANSWERS["fitted"]
    assert [(each.speaker, each.text) for each in turns] == [(said.speaker, said.text) for said in TALK[:5]]
    assert [say(server, request) for request in TALK[:5]] == answers[:5]
    assert_same_answers([say(server, request) for request in TALK[5:]], answers[5:])


def retouch(path):
    """Stand in for another training by that release: halve the context's weights, wherever this file has them."""
    weights = load_file(HERE / "model" / "weights.safetensors")
    content = path.read_bytes()
    found = [each for name, each in weights.items() if name.startswith("context.") and each.size > 3]
    for each in found:
        content = content.replace(each.tobytes(), (each / 2).tobytes()) if each.any() else content
    assert content != path.read_bytes()
    path.write_bytes(content)


def test_a_graph_of_another_training_is_refused_once_the_folder_can_show_it(folder, kind):
    if kind != "fitted":
        run("threshold", folder, "45%")
    retouch(folder / "context.onnx")
    with pytest.raises(ModelError, match=r"context\.onnx.*copy") as raised:
        Pipeline.load(folder)
    assert "upgrade" not in str(raised.value)


@pytest.mark.parametrize("name", ["tokenizer.json", "rmcnn.onnx", "fusion.onnx"])
def test_a_file_of_a_later_model_is_refused(folder, tiny_model, name):
    shutil.copy(tiny_model / name, folder)
    with pytest.raises(ModelError, match=f"{name} belongs to a later model"):
        Pipeline.load(folder)


def test_weights_that_disagree_with_the_graphs_are_not_exported(tmp_path, folder):
    retouch(folder / "weights.safetensors")
    result = CliRunner().invoke(main, ["export", str(folder), "--triton-repo", str(tmp_path / "repository")])
    assert result.exit_code == 1 and "not those of its context.onnx" in result.stderr
    assert not (tmp_path / "repository").exists()


def test_a_server_that_started_on_a_mix_that_it_could_not_see_is_corrected_by_the_finished_copy(start_server, tmp_path):
    folder = copy_of("threshold_45", tmp_path / "model")
    retouch(folder / "context.onnx")
    server = start_server(folder, reload_interval=0.05)
    assert "nlu-cli threshold" in server.events("model cannot be checked")[0]["remedy"]

    def confidences():
        name = new_id()
        return [say(server, turn(name, said.text, speaker=said.speaker)).confidence for said in TALK]

    right = pytest.approx([answer.confidence for answer in ANSWERS["threshold_45"]], abs=1e-3)
    assert confidences() != right
    copy_of("threshold_45", folder)
    wait_until(lambda: confidences() == right)


def test_a_running_server_sees_a_half_copied_folder_whose_threshold_the_release_changed(start_server, tmp_path):
    folder = copy_of("fitted", tmp_path / "model")
    server = start_server(folder, reload_interval=0)
    copy_of("threshold_45", folder)
    retouch(folder / "context.onnx")
    server.process.send_signal(signal.SIGHUP)
    assert "is still that of model" in wait_until(lambda: server.events("new model rejected"))[0]["reason"]

    copy_of("threshold_45", folder)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: version_of(server) == ANSWERS["threshold_45"][0].model_version)
