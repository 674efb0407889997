from functools import partial

import openpyxl
import pytest
from click.testing import CliRunner

from nlu_cli.main import main
from tests.data.fakes import Echo, run_cli

LABELLED = "text,intent\nhi,greet\nyes,confirm\nyes,\n,\nrefuse,other\n"


@pytest.fixture
def label(monkeypatch):
    return partial(run_cli, monkeypatch, Echo(), "label")


def sample(*arguments):
    return CliRunner().invoke(main, ["sample", *map(str, arguments)], catch_exceptions=False)


def assert_refused(command, source, out):
    before = out.read_bytes()
    result = command(source, "--out", out)
    assert (result.exit_code, out.read_bytes()) == (2, before)
    assert "may hold labels" in result.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sheet.csv", LABELLED),
        ("sheet.csv", "text,intent,predicted_intent,confidence\nbye,leave,x,0.5\n"),
        ("sheet.csv", "what time is it,ask_time\nbook a table,book\n"),
        ("sheet.csv", "text;Label\ncafé;order\n".encode("cp1252")),
        ("sheet.jsonl", [{"said": "hi", "tag": "greet"}]),
        ("sheet.json", [{"messages": [{"role": "user", "content": "hi", "intent": "greet"}]}]),
    ],
)
def test_no_command_replaces_a_file_that_may_hold_labels(label, save, name, content):
    for command in (label, sample):
        assert_refused(command, save("a.csv", LABELLED), save(name, content))


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv.gz", "out.xlsx", "out.parquet"])
def test_label_replaces_its_own_output_whose_labels_are_the_inputs(label, save, tmp_path, name):
    source, out = save("a.csv", LABELLED.replace("text", "Said") + "a,b,c\n"), tmp_path / name
    for _ in range(2):
        assert "2 failed" in label(source, "--out", out, "--text-column", "Said").stderr
    assert_refused(partial(label, "--text-column", "Said"), save("b.csv", "Said\nhi\n"), out)
    assert_refused(sample, source, out)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv.gz", "out.xlsx", "out.parquet"])
def test_label_runs_again_from_a_pipe_that_still_has_the_labels(label, tmp_path, name):
    for content in ("text\nhi\n", "text\nbye\n", "text,intent\nhi,greet\n", "text,intent\nhi,greet\nbye,leave\n"):
        assert label("--out", tmp_path / name, input=content).exit_code == 0
    assert_refused(partial(label, input="text,intent\nhi,greet\n"), "-", tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_label_that_is_a_number_is_the_same_label_in_any_format(label, save, tmp_path, name):
    source = save("a.jsonl", '{"text": "hi", "label": 1.50}\n{"text": "bye", "label": 2}\n')
    assert [label(source, "--out", tmp_path / name).exit_code for _ in range(2)] == [0, 0]


def typed_into(path, cells):
    book = openpyxl.load_workbook(path)
    for cell, value in cells.items():
        book.active[cell] = value
    book.save(path)


@pytest.mark.parametrize("cells", [{"B4": "confirm"}, {"B2": "hello"}])
def test_what_was_typed_into_an_output_is_never_lost(label, save, tmp_path, cells):
    source, out = save("a.csv", LABELLED), tmp_path / "out.xlsx"
    label(source, "--out", out)
    typed_into(out, cells)
    assert_refused(label, source, out)


def test_labels_that_are_saved_during_a_run_are_never_lost(monkeypatch, save, tmp_path):
    class Slow(Echo):
        def label_runs(self, runs, ranking_size):
            save("out.csv", LABELLED)
            return super().label_runs(runs, ranking_size)

    result = run_cli(monkeypatch, Slow(), "label", save("a.csv", "text\nhi\n"), "--out", tmp_path / "out.csv")
    assert (result.exit_code, (tmp_path / "out.csv").read_text()) == (2, LABELLED)
