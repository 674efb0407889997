from click.testing import CliRunner

from nlu_cli.main import main


def export(model, repository, *options):
    return CliRunner().invoke(main, ["export", str(model), "--triton-repo", str(repository), *options])


def test_prune_removes_other_versions_and_nothing_else(tmp_path, tiny_model):
    old = [tmp_path / f"nlu_0123456789ab_{graph}" for graph in ("bert", "context")]
    foreign = [tmp_path / name for name in ("asr", "nlu_my_model", "my_nlu_0123456789ab_bert", "nlu_0123456789abc_x")]
    for folder in (*old, *foreign):
        (folder / "1").mkdir(parents=True)
    foreign += [tmp_path / "nlu_0123456789ab_notes", tmp_path / "nlu_0123456789ab_link"]
    foreign[-2].touch()
    foreign[-1].symlink_to("asr")

    result = export(tiny_model, tmp_path, "--prune")

    assert result.exit_code == 0, result.output
    assert set(map(str, tmp_path.iterdir())) == {*result.stdout.splitlines(), *map(str, foreign)}
    assert len(result.stdout.splitlines()) == 6 and (tmp_path / "asr" / "1").is_dir()
    assert result.stderr.splitlines() == [f"Removed {folder}" for folder in old]


def test_nothing_is_pruned_when_the_model_cannot_be_exported(tmp_path):
    (old := tmp_path / "nlu_0123456789ab_bert").mkdir()
    assert export(tmp_path, tmp_path, "--prune").exit_code == 1
    assert old.exists()
