import errno
import os
import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from benchmarks.trials.trial import without_gate
from harness.tiny_models import EXAMPLE, tiny_recipe
from nlu_cli.main import main
from nlu_data.corpus import read_conversations
from nlu_data.results import label_examples
from nlu_data.scoring import evaluate
from nlu_data.turns import Example
from nlu_server.model.manifest import Logistic, Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer import training
from nlu_trainer.progress import Reporter
from nlu_trainer.training import train


def threshold(folder, *share):
    return CliRunner().invoke(main, ["threshold", str(folder), *share])


def test_the_share_that_is_set_is_the_share_of_validation_turns_rejected(tmp_path, tiny_model):
    folder, versions = shutil.copytree(tiny_model, tmp_path / "model"), {Manifest.read(tiny_model).model_version}
    validation = read_conversations([EXAMPLE / "validation.csv"])
    for text, share in (("0", 0), ("10%", 0.1), ("0.35", 0.35)):
        assert f"about {share:.1%}" in threshold(folder, text).stdout
        assert evaluate(Pipeline.load(folder), validation).in_scope_rejected_share == pytest.approx(share, abs=0.03)
        versions.add(Manifest.read(folder).model_version)
    assert len(versions) == 4
    assert threshold(folder).stdout == threshold(folder, "35%").stdout


@pytest.mark.parametrize("share", ["0", "45%"])
def test_the_gate_still_finds_the_turns_that_need_bert_at_another_threshold(tmp_path, tiny_model, example, share):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    threshold(folder, share)
    pipeline, unseen = Pipeline.load(folder), read_conversations([EXAMPLE / "test.csv"])
    open_gate = pipeline.manifest.cascade.model_copy(update={"gate": (Logistic(weights=(0, 0, 0, 0), bias=-1),)})
    first_alone = pipeline.replaced(pipeline.manifest.model_copy(update={"cascade": open_gate, "tagging": None}))
    ungated = label_examples(without_gate(pipeline), unseen).examples

    def differences(labeller):
        results = zip(label_examples(labeller, unseen).examples, ungated, strict=True)
        return sum(one.served != other.served for one, other in results)

    # The tiny model's heads have many near ties, which the gate lets pass, so the count is judged against no gate.
    assert 2 * differences(pipeline) < differences(first_alone)
    assert not all(each.label.used_bert for each in label_examples(pipeline, example).examples)


@pytest.mark.parametrize(("share", "status", "message"), [("5", 2, "as 90%"), ("60%", 1, "from 0 to 50%")])
def test_a_bad_share_changes_nothing(tmp_path, tiny_model, share, status, message):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    result = threshold(folder, share)
    assert result.exit_code == status and message in result.stderr
    assert Manifest.read(folder) == Manifest.read(tiny_model)


@pytest.mark.parametrize(("closed_set", "message"), [(True, "--closed-set"), (False, "nothing to validate on")])
def test_a_model_with_no_scale_of_scope_says_so(tmp_path, tiny_encoder, closed_set, message):
    rows = [[Example(text, "", text)] for text in ("yes", "no")]
    train(rows, tmp_path / "model", replace(tiny_recipe(tiny_encoder, steps=2), closed_set=closed_set))
    assert message in threshold(tmp_path / "model", "5%").stderr
    assert message in threshold(tmp_path / "model").stderr


@pytest.fixture
def retrain(tmp_path, tiny_model, tiny_encoder, example, capsys):
    """Train into a copy of the tiny model. Returns what training gave, and what it said."""
    shutil.copytree(tiny_model, tmp_path / "model")

    def retrain(rows=example[:300], **settings):
        recipe = tiny_recipe(tiny_encoder, steps=2, retrain_below=0, **settings)
        return train(rows, tmp_path / "model", recipe, reporter=Reporter()), capsys.readouterr().err

    return retrain


def test_retraining_keeps_the_users_threshold_until_the_user_goes_back_to_the_fitted_one(tmp_path, retrain):
    folder = tmp_path / "model"
    threshold(folder, "40%")
    for seed in (1, 2):
        trained, said = retrain(seed=seed)
        assert Manifest.read(folder) == trained.manifest and trained.manifest.scope_threshold == 0.4
        assert said.count("Keeping the threshold of 40.0%") == 1
        assert trained.validation.in_scope_rejected_share > 0.25

    threshold(folder, "--fitted")
    assert Manifest.read(folder).scope_threshold == trained.manifest.fitted_threshold != 0.4
    trained, said = retrain(seed=3)
    assert trained.manifest.scope_threshold == trained.manifest.fitted_threshold and "Keeping" not in said


def test_a_threshold_that_is_set_while_training_runs_is_kept(monkeypatch, tmp_path, retrain):
    monkeypatch.setattr(training, "evaluate", lambda *_: threshold(tmp_path / "model", "0"))
    assert retrain()[0].manifest.scope_threshold == 0


@pytest.mark.parametrize(("closed_set", "message"), [(True, "--closed-set"), (False, "nothing to validate on")])
def test_retraining_says_when_it_cannot_keep_the_threshold(tmp_path, retrain, closed_set, message):
    threshold(tmp_path / "model", "40%")
    trained, said = retrain([[Example(text, "", text)] for text in ("yes", "no")], closed_set=closed_set)
    assert trained.manifest.scope_threshold != 0.4
    assert any("40.0%" in line and "is not kept" in line and message in line for line in said.splitlines())


def test_retraining_keeps_who_may_read_the_folder(tmp_path, retrain):
    modes = {tmp_path / "model": 0o2750, tmp_path / "model" / "weights.safetensors": 0o600}
    for path, mode in modes.items():
        path.chmod(mode)
    retrain()
    assert {path: path.stat().st_mode & 0o7777 for path in modes} == modes


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file to any group")
@pytest.mark.parametrize("error", [errno.EPERM, errno.EINVAL])
def test_a_group_that_cannot_be_kept_does_not_pass_its_access_to_another(tmp_path, retrain, monkeypatch, error):
    weights = tmp_path / "model" / "weights.safetensors"
    os.chown(weights, -1, 4321)
    weights.chmod(0o640)
    monkeypatch.setattr(os, "chown", Mock(side_effect=OSError(error, os.strerror(error))))
    retrain()
    assert weights.stat().st_mode & 0o777 == 0o600
