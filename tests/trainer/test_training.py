import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness.tiny_models import tiny_recipe
from nlu_cli.main import main
from nlu_data.turns import Example, Run, Turn
from nlu_server.errors import ModelError
from nlu_server.pipeline import Pipeline
from nlu_trainer.folder import save
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import MULTILINGUAL_ENCODER
from nlu_trainer.training import train

ROWS = [[Example(f"{text} {end}", "", text)] for text in ("yes", "no") for end in ("please", "thanks", "now", "sorry")]


@pytest.fixture
def quick(tiny_encoder):
    return tiny_recipe(tiny_encoder, steps=8)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def label(folder, *texts):
    return Pipeline.load(folder).label_runs([Run([Turn(text=text) for text in texts])])[0]


def test_the_same_seed_gives_the_same_model_and_another_seed_does_not(tmp_path, example, quick):
    first, again, other = (
        train(example[:120], tmp_path / name, replace(quick, seed=seed)).manifest
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert contents(tmp_path / "first") == contents(tmp_path / "again")
    assert first.model_version == again.model_version != other.model_version


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError("No space left on device")])
def test_a_run_that_fails_while_saving_leaves_the_old_model_as_it_was(
    tmp_path, tiny_model, quick, monkeypatch, failure
):
    def fail(*_):
        raise failure

    folder = shutil.copytree(tiny_model, tmp_path / "model")
    monkeypatch.setattr(save, "write_network", fail)
    with pytest.raises((KeyboardInterrupt, ModelError)):
        train(ROWS, folder, quick)
    assert contents(folder) == contents(tiny_model)
    assert list(tmp_path.iterdir()) == [folder]


def test_training_replaces_a_model_but_never_a_users_file(tmp_path, tiny_model, quick):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match=r"notes\.txt"):
        train(ROWS, folder, quick)
    (folder / "notes.txt").unlink()
    train(ROWS, folder, quick)
    assert Pipeline.load(folder).manifest.intents == ("no", "yes")


def test_a_model_trained_without_dialogues_ignores_history(tmp_path, quick):
    assert not train(ROWS, tmp_path / "model", quick).manifest.uses_context
    alone, after = label(tmp_path / "model", "yes now")[0], label(tmp_path / "model", "no thanks", "yes now")[1]
    assert (after.intent, after.confidence) == (alone.intent, pytest.approx(alone.confidence, abs=1e-5))


def test_a_closed_set_model_never_answers_out_of_scope(tmp_path, quick):
    train(ROWS, tmp_path / "model", replace(quick, closed_set=True))
    assert {answer.intent for answer in label(tmp_path / "model", "vbq zzkt", "🙂", "menu")} <= {"yes", "no"}


def test_the_command_trains_on_one_example_an_intent_and_warns_by_name(tmp_path, tiny_encoder):
    data = tmp_path / "data.jsonl"
    data.write_text("\n".join(json.dumps({"text": text, "intent": text}) for text in ("yes", "no")))
    result = CliRunner().invoke(
        main, ["train", str(data), "--out", str(tmp_path / "m"), "--encoder", str(tiny_encoder)]
    )
    assert result.exit_code == 0, result.output
    assert "'no' (1); 'yes' (1)" in result.stderr
    assert "ignores earlier turns" in result.stdout and "not calibrated" in result.stdout
    assert [answer.intent for answer in label(tmp_path / "m", "yes", "no")] == ["yes", "no"]


def test_an_encoder_folder_that_holds_no_model_is_named(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("text,intent\nhello,greet\nbye,leave\n")
    (tmp_path / "empty").mkdir()
    arguments = ["train", str(data), "--out", str(tmp_path / "m"), "--encoder", str(tmp_path / "empty")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "cannot load the encoder" in result.stderr
    assert not (tmp_path / "m").exists()


def test_training_says_when_the_encoder_cannot_read_the_script_and_names_one_that_can(tmp_path, quick, capsys):
    thai = [[Example("จองโต๊ะ", "", "book")], [Example("ยกเลิก", "", "cancel")]]
    train(thai, tmp_path / "model", quick, reporter=Reporter())
    assert f"cannot read the script of this data. --encoder {MULTILINGUAL_ENCODER}" in capsys.readouterr().err


def test_intents_seen_only_in_lone_rows_are_recognised_in_the_middle_of_a_conversation(tmp_path, example, tiny_encoder):
    alone = ("ask_hours", "ask_menu", "ask_location")
    rows = [turns[0]._replace(speaker="") for turns in example if len(turns) == 1 and turns[0].intent in alone]
    dialogues = [turns for turns in example if len(turns) > 1 and not any(turn.intent in alone for turn in turns)]
    validation = [[Example("when do you open up", "", "ask_hours")]]
    train([*dialogues, *([row] for row in rows)], tmp_path / "model", tiny_recipe(tiny_encoder, steps=200), validation)

    history = [Turn(text="a table for two please", speaker="user"), Turn(text="Shall I book it?", speaker="bot")]
    labels = Pipeline.load(tmp_path / "model").label([[*history, Turn(text=row.text, speaker="user")] for row in rows])
    assert sum(label.ranking[0][0] == row.intent for label, row in zip(labels, rows, strict=True)) > 0.6 * len(rows)


@pytest.mark.parametrize(
    ("validation", "warning"),
    [(ROWS, "Leaving 8 examples out of validation"), ([[Example("oh yes", "", "Yes")]], "data: Yes")],
)
def test_validation_data_that_cannot_calibrate_is_named_and_rows_are_held_out(
    tmp_path, quick, capsys, validation, warning
):
    trained = train(ROWS, tmp_path / "model", quick, validation, Reporter())
    assert warning in capsys.readouterr().err
    assert trained.validation.examples == 2 and not trained.validation.unknown_intents


def test_a_model_that_cannot_be_put_in_place_is_kept_and_so_is_the_old_one(tmp_path, tiny_model, quick, monkeypatch):
    folder, rename = shutil.copytree(tiny_model, tmp_path / "model"), Path.rename

    def refuse_the_new_model(path, target):
        if (path.name, target) == ("new", folder):
            raise OSError("Device or resource busy")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", refuse_the_new_model)
    with pytest.raises(ModelError, match="the new model is in") as raised:
        train(ROWS, folder, quick)
    assert contents(folder) == contents(tiny_model)
    (kept,) = set(tmp_path.iterdir()) - {folder}
    assert str(kept) in str(raised.value) and Pipeline.load(kept).manifest.intents == ("no", "yes")


def test_the_working_directory_is_refused_as_a_model_folder(tmp_path, quick, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="working directory"):
        train(ROWS, Path(), quick)


def test_without_the_cascade_bert_reads_every_turn(tmp_path, example, tiny_encoder):
    trained = train(example, tmp_path / "model", tiny_recipe(tiny_encoder, steps=100, cascade=False))
    assert trained.validation.bert_share == 1
    assert trained.manifest.cascade.gate == ()
