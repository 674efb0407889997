import csv
import json
from functools import partial

import pytest

from nlu_data.errors import UserError
from tests.data.fakes import Echo, run_cli


@pytest.fixture
def label(monkeypatch):
    return partial(run_cli, monkeypatch, Echo(), "label")


def printed(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def table(path, delimiter=","):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream, delimiter=delimiter))


def test_rows_come_back_in_order_with_all_their_fields(label, save):
    rows = [
        {"Role": "bot", "dialogue_id": 1, "Utterance": "Sure?", "extra": {"tags": [1, None]}},
        {"Utterance": " hi ", "intent": ["never", "read"]},
        {"Role": "user", "dialogue_id": 1, "Utterance": "yes"},
    ]
    result = label(save("a.jsonl", rows))
    assert result.exit_code == 0
    assert printed(result) == [
        rows[0] | {"predicted_intent": None, "confidence": 0.0},
        rows[1] | {"predicted_intent": "hi", "confidence": 0.75},
        rows[2] | {"predicted_intent": "Sure?|yes", "confidence": 0.75},
    ]


def test_numbers_come_back_as_they_were_written(label):
    fields = '{"text":1.50,"id":123456789012345678901234567890,"at":[1e400]'
    assert label(input=fields + "}").stdout.startswith(fields + ",")


def test_details_add_the_ranking_the_scope_score_and_the_path(label):
    [row] = printed(label("-", "--details", input="text\nhi\n"))
    assert row["ranking"] == [{"intent": "hi", "confidence": 0.75}, {"intent": "other", "confidence": 0.25}]
    assert (row["scope_score"], row["used_bert"]) == (0.5, False)


def test_a_bad_row_gets_an_error_and_is_never_context(label):
    turns = [json.dumps({"conversation_id": "c", "text": text}) for text in ("a", "", "refuse", "b")]
    result = label(input="\n".join(["not json", *turns]))
    rows = printed(result)
    assert result.exit_code == 1
    assert [row.get("predicted_intent") for row in rows] == [None, "a", None, None, "a|b"]
    assert rows[0]["raw_row"] == "not json"
    assert rows[3] == {"conversation_id": "c", "text": "refuse", "error": "line 4: refused"}
    assert "standard input, line 3: text is blank" in result.stderr
    assert "3 failed" in result.stderr


@pytest.mark.parametrize("error", ["timeout on leg 2", "line 2: static", ""])
def test_another_products_answers_are_kept_beside_ours(label, save, error):
    theirs = {"predicted_intent": "other.hours", "confidence": "0.71", "error": error, "ranking": "gold"}
    result = label(save("a.csv", f"text,{','.join(theirs)}\nhi,{','.join(theirs.values())}\n"))
    kept = {f"input.{name}": value for name, value in theirs.items()}
    assert printed(result) == [{"text": "hi", **kept, "predicted_intent": "hi", "confidence": 0.75}]
    assert "replaced" not in result.stderr


def test_one_row_shows_that_a_tables_columns_are_another_products(label, save):
    rows = printed(label(save("a.csv", "text,predicted_intent,confidence,error\na,x,0.5,\nb,y,0.5,timeout\n")))
    assert [row["input.predicted_intent"] for row in rows] == ["x", "y"]


def test_a_renamed_field_never_takes_anothers_name(label, save):
    [row] = printed(label(save("a.jsonl", [{"error": "a", "input.error": "b", "text": "hi"}])))
    assert (row["input.error"], row["input.error.2"]) == ("b", "a")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.xlsx", "out.parquet"])
def test_the_answers_in_a_file_that_label_wrote_are_replaced(monkeypatch, label, save, tmp_path, name):
    rows = [{"session": "c", "text": text, "error": "theirs"} for text in "ab"]
    label(save("a.jsonl", rows), "--details", "--out", tmp_path / name)
    result = run_cli(monkeypatch, Echo(window=1), "label", tmp_path / name)
    assert run_cli(monkeypatch, Echo(window=1), "label", input=(tmp_path / name).read_bytes()).stdout == result.stdout
    assert printed(result)[1] == {
        "session": "c",
        "text": "b",
        "input.error": "theirs",
        "predicted_intent": "b",
        "confidence": 0.75,
    }
    assert "were replaced: 2." in result.stderr


def test_json_that_is_labelled_again_with_the_same_answers_is_unchanged(label):
    first = label(input="text\nhi\n")
    assert label(input=first.stdout).stdout == first.stdout


def test_the_users_own_confidence_and_error_are_kept_however_often_the_file_is_labelled(label):
    first = label(input="text,confidence,error\nhi,0.31,noise\nrefuse,0.9,\n")
    assert printed(first) == [
        {
            "text": "hi",
            "input.confidence": "0.31",
            "input.error": "noise",
            "predicted_intent": "hi",
            "confidence": 0.75,
        },
        {"text": "refuse", "input.confidence": "0.9", "input.error": "", "error": "line 3: refused"},
    ]
    assert [row["input.confidence"] for row in printed(label(input=first.stdout))] == ["0.31", "0.9"]


def test_sorted_turns_are_labelled_in_their_order_and_written_in_the_files(label, save, monkeypatch):
    monkeypatch.setattr("nlu_data.readers.order.sorting._PAGE_ROWS", 2)
    path = save("a.csv", "session,n,text\n1,3,c\n2,2,y\n,,lone\n1,soon,bad\n1,1,a\n2,1,x\n1,2,b\n")
    rows = printed(label(path, "--order-by", "n"))
    assert [row["text"] for row in rows] == ["c", "y", "lone", "bad", "a", "x", "b"]
    assert [row.get("predicted_intent") for row in rows] == ["a|b|c", "x|y", "lone", None, "a", "x", "a|b"]
    shards = [printed(label(path, "--order-by", "n", "--shard", f"{number}/3")) for number in range(3)]
    assert sum(map(len, shards)) == len(rows)
    assert all(shard == [row for row in rows if row in shard] for shard in shards)


def test_the_summary_counts_intents_and_unknown_speakers_and_obeys_no_markup(label):
    result = label(input="speaker,text\n[/b],[red]x :smile:\n[/b],[red]x :smile:\nuser,\x1b[2J\nbot,hm\n")
    lines = [line.split() for line in result.stderr.splitlines()]
    assert ["[red]x", ":smile:", "2", "66.7%"] in lines
    assert "'[/b]' (2)" in result.stderr
    assert "4 read, 3 labelled, 1 context only, 0 failed" in result.stderr
    assert "\x1b" not in result.stderr


def test_empty_input_gives_empty_output(label):
    result = label(input="")
    assert (result.exit_code, result.stdout) == (0, "")


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("OUT.TSV", "\t")])
def test_a_table_has_a_column_for_every_field_of_any_row(label, save, tmp_path, name, delimiter):
    path = save("a.jsonl", [{"text": "a,\t\nb"}, {"text": "refuse", "late": {"n": [1, True]}}])
    assert label(path, "--out", tmp_path / name).stdout == ""
    assert table(tmp_path / name, delimiter) == [
        ["text", "late", "predicted_intent", "confidence", "error"],
        ["a,\t\nb", "", "a,\t\nb", "0.75", ""],
        ["refuse", '{"n":[1,true]}', "", "", "line 2: refused"],
    ]


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1"])
def test_no_cell_becomes_a_formula(label, save, tmp_path, formula):
    label(save("a.jsonl", [{"text": formula, formula: -1.5}]), "--out", tmp_path / "out.csv")
    header, row = table(tmp_path / "out.csv")
    assert header[1] == "'" + formula
    assert row[:3] == ["'" + formula, "-1.5", "'" + formula.strip()]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.parquet"])
def test_a_table_that_was_written_is_read_back_as_the_same_rows(label, save, tmp_path, name):
    texts = ["=1", "'=1", "''@a", "'-5", "'tis", "- one,\n- two"]
    parts = [{"content": [{"type": "text", "text": "in parts"}]}]
    source = save("a.jsonl", [{"chat_id": "+44 20", "messages": [{"content": text} for text in texts] + parts}])
    label(source, "--out", tmp_path / name)
    again = printed(label(tmp_path / name))
    assert [(row["chat_id"], row["content"]) for row in again] == [("+44 20", text) for text in [*texts, "in parts"]]
    assert again[-1]["predicted_intent"].endswith("|in parts")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv.gz", "out.xlsx", "out.parquet"])
@pytest.mark.parametrize("failure", [UserError("the server is gone"), KeyboardInterrupt()])
def test_a_run_that_fails_leaves_the_old_output_and_nothing_else(monkeypatch, save, tmp_path, name, failure):
    class Failing(Echo):
        def label_runs(self, runs, ranking_size):
            if any(run.turns[0].text == "last" for run in runs):
                raise failure
            return super().label_runs(runs, ranking_size)

    source, out = save("a.csv", "text\n" + "hi\n" * 5000 + "last\n"), save(name, "old")
    assert run_cli(monkeypatch, Failing(), "label", source, "--out", out).exit_code == 1
    assert out.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, out}


def test_an_output_that_is_replaced_keeps_its_permissions(label, save):
    out = save("out.jsonl", "old")
    out.chmod(0o600)
    label("--out", out, input="text\nhi\n")
    assert json.loads(out.read_text())["predicted_intent"] == "hi"
    assert out.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("a.csv", 2, "is the input itself"),
        ("link.csv", 2, "is the input itself"),
        ("out.docx", 2, "one of .jsonl"),
        ("missing/out.csv", 1, "cannot write"),
    ],
)
def test_an_output_that_cannot_be_used_is_refused(label, save, tmp_path, name, status, cause):
    source = save("a.csv", "text\nhi\n")
    (tmp_path / "link.csv").symlink_to(source)
    result = label(source, "--out", tmp_path / name)
    assert result.exit_code == status
    assert cause in result.stderr
    assert source.read_text() == "text\nhi\n"


def test_the_output_may_not_be_in_the_input_folder(label, save, tmp_path):
    source = save("a.json", "kept")
    result = label(tmp_path, "--out", source)
    assert (result.exit_code, source.read_text()) == (2, "kept")
    assert "is in the input folder" in result.stderr
