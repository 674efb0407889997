"""CSV that opens as its input did, and safely under any delimiter."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlu_data.active_learning.ngrams import ngram_vectors
from nlu_data.csv_formulas import escape_cell, escape_row, unescape_cell
from nlu_data.readers.rows import read_rows
from tests.data.fakes import Echo, run_cli


@pytest.fixture
def written(monkeypatch, save, tmp_path):
    def written(content, *options, name="a.csv", command="label"):
        monkeypatch.setattr(Echo, "vectors", staticmethod(ngram_vectors), raising=False)
        run_cli(monkeypatch, Echo(), command, save(name, content), "--out", tmp_path / "out.csv", *options)
        return (tmp_path / "out.csv").read_bytes()

    return written


@pytest.mark.parametrize("command", ["label", "sample"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("delimiter", ",;|\t")
def test_the_inputs_delimiter_and_byte_order_mark_are_kept(written, delimiter, mark, command):
    first = "text" if command == "label" else "conversation_id"
    assert (
        written(f"{mark}text{delimiter}n\nhi{delimiter}1\n", command=command)
        .decode()
        .startswith(mark + first + delimiter)
    )


def test_other_encodings_come_back_so_that_excel_reads_them(written):
    assert written("text\tn\né\t1\n".encode("utf-16")).decode("utf-16").startswith("text\tn\t")
    assert written("text;n\né;1\n".encode("cp1252"), "--encoding", "cp1252").startswith(b"\xef\xbb\xbftext;n;")


def test_a_table_of_no_rows_keeps_its_header(written):
    assert written("message;error\n", name="b.csv") == b"message;input.error;predicted_intent;confidence;error\r\n"


def test_tsv_that_is_asked_for_as_csv_has_commas(written):
    assert written("text\tn\nhi\t1\n", name="a.tsv").startswith(b"text,n,")


@pytest.mark.parametrize(
    ("mark", "number", "confidence"),
    [("\ufeff", "1", "0,75"), ("", "1", "0.75"), ("", "-1,5", "0,75"), ("\ufeff", "-1.5", "0.75")],
)
def test_between_semicolons_the_confidence_has_the_files_decimal_mark(written, mark, number, confidence):
    assert written(f"{mark}text;n\nv1.5;{number}\n").decode().splitlines()[1] == f"v1.5;{number};v1.5;{confidence};"


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_in_a_spreadsheet_of_any_locale(written, tmp_path, delimiter):
    texts = [f"ok{mark}{formula}{mark}x" for mark in ",;\t\n" for formula in ("=1+1", '"=A1', "-2+3", "@A1", "- a(1)")]
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([["n", "text"], *enumerate(texts)])
    content = written(table.getvalue()).decode()
    for locale in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(content, newline=""), delimiter=locale) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert [row.text for row in read_rows(tmp_path / "out.csv")] == texts


@pytest.mark.parametrize("text", ["fine ;-)", "Hi, @sam", "list:\n- one\n- two", "[1,-0.5,-2e-3]", "a, -b"])
def test_ordinary_text_gets_no_apostrophe(text):
    assert {escape_cell(text, delimiter) for delimiter in ",;\t"} == {text}


@settings(deadline=None, database=None, derandomize=True, max_examples=2000)
@given(st.text("'\"=-,;|\n\t 1a()", max_size=8), st.sampled_from(",;|\t"))
def test_unescaping_gives_every_text_back(text, delimiter):
    assert unescape_cell(escape_cell(text, delimiter), delimiter) == text
    assert escape_row(["a", text], delimiter) == ["a", escape_cell(text, delimiter)]
