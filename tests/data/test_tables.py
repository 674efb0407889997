import csv
import gzip
import io
import logging
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlu_data.errors import DataError
from nlu_data.readers.formats.delimited import read_delimited
from nlu_data.readers.lines import Line
from nlu_data.readers.options import DEFAULTS, ReadOptions
from nlu_data.readers.rows import read_rows
from nlu_data.readers.source import Source

CLEAN = 'text,intent\n"Hi, Zoë\nHello",greet\n"say ""no""; go",deny\n'

SAVED_OTHERWISE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": 'text;intent\n"Hi, Zoë\nHello";greet\n"say ""no""; go";deny\n',
    "tabs": 'text\tintent\n"Hi, Zoë\nHello"\tgreet\nsay "no"; go\tdeny\n',
    "title": "Our intents,\nExported 1 May,\n,\n" + CLEAN,
    "title that is a column name": "Transcript\n\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "blank rows": CLEAN.replace("greet\n", "greet\n\n,\n  \n") + ",\n",
    "stray spaces": ' text ,intent \n " Hi, Zoë\nHello ", greet \n"say ""no""; go",\u00a0deny\n',
    "spaces after quotes": 'text,intent\n"Hi, Zoë\nHello" ,greet\n"say ""no""; go"  ,"deny" \n',
    "empty columns": ',text,intent,,\n,"Hi, Zoë\nHello",greet,,\n,"say ""no""; go",deny,,\n',
    "repeated header": CLEAN.replace("greet\n", "greet\n\ufefftext,intent\n"),
}


def read(path):
    return [
        (row.line, row.problem) if row.problem else (row.text, row.intent) for row in read_rows(path, with_intents=True)
    ]


@pytest.mark.parametrize("variant", SAVED_OTHERWISE)
def test_a_table_reads_the_same_however_it_was_saved(save, variant):
    assert read(save("a.csv", SAVED_OTHERWISE[variant])) == [("Hi, Zoë\nHello", "greet"), ('say "no"; go', "deny")]


def test_lines_that_are_not_read_as_rows_are_reported(save, caplog):
    read(save("a.csv", "Title\ntext,intent\nhi,greet\ntext,intent\n"))
    assert "line 2: this is the header" in caplog.text
    assert "line 4: the header is repeated" in caplog.text


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"well, hello,greet", "has 3 cells and the header names 2"),
        (b"well, hello,", "has 3 cells and the header names 2"),
        (b"hello", "has 1 of the header's 2 cells"),
        (b'"hello,greet', "quote"),
        (b'"hello" she said,greet', "quote"),
        (b"caf\xe9,greet", "not UTF-8"),
        pytest.param(b"x" * 200_000 + b",greet", "limit of 131,072 characters", id="long"),
    ],
)
@pytest.mark.parametrize("last", ["plain", '"quoted, too"', 'a screen of 5"'])
def test_a_bad_row_fails_alone_and_swallows_no_other(save, bad, cause, last):
    first, (line, problem), *rest = read(save("a.csv", b"text,intent\na,x\n%b\nb,y\n%b,z\n" % (bad, last.encode())))
    assert line == 3
    assert cause in problem
    assert [first, *rest] == [("a", "x"), ("b", "y"), (last[1:-1] if last[0] == '"' else last, "z")]


@pytest.mark.parametrize("text", ["Hi,\nplease help", "Hi,\n\nhelp,\nthanks", "pay 1,000\nor 2,000"])
@pytest.mark.parametrize("table", ['text,intent\n"{}",x\n', 'id,text,intent\n1,"{}",x\n'])
def test_a_cell_of_several_lines_may_have_commas(save, table, text):
    assert read(save("a.csv", table.format(text))) == [(text, "x")]


def test_a_row_that_slipped_under_a_nameless_column_is_bad(save):
    [(line, problem)] = read(save("a.csv", "text,intent,\nwell,hello,greet\n"))
    assert line == 2
    assert "give every column a name" in problem


def test_line_numbers_count_the_line_breaks_in_cells(save):
    assert [row.line for row in read_rows(save("a.csv", 'text,id\n"a\nb\nc",1\n\nd,2\n'))] == [2, 6]


def test_a_table_of_one_column_keeps_its_commas(save):
    assert read(save("a.csv", 'text\nwell, hi\n"a, b"\ntext\n')) == [("well, hi", None), ("a, b", None), ("text", None)]


def test_a_table_of_one_column_may_have_a_title_if_a_blank_line_follows_it(save):
    assert read(save("a.csv", "May's calls\n\ntext\nhi\n")) == [("hi", None)]


def test_a_first_row_whose_label_could_name_a_column_is_never_silently_the_header(save, caplog):
    path = save("a.csv", "what time is it,question\nbook a table,request\n")
    with pytest.raises(DataError, match=r"line 1: this could be the header or a row.*--text-column 'question'"):
        read(path)
    assert [row.text for row in read_rows(path, ReadOptions(text_column="question"))] == ["request"]
    caplog.set_level(logging.INFO)
    assert read(save("b.csv", "Date and time,message\n1 May 10:15 AM,hi\n")) == [("hi", None)]
    assert "line 1: this is taken for the header, and 'message' for the text" in caplog.text


def test_a_first_row_of_punctuation_is_a_row(save):
    assert read(save("a.csv", "text\n;\nhi\n")) == [(";", None), ("hi", None)]


def test_tsv_that_was_written_without_quoting_keeps_its_quotes(save):
    path = save("a.tsv", 'text\tintent\n"Hi" he said\tgreet\n"unclosed\tx\nbye\tleave\n')
    assert read(path) == [('"Hi" he said', "greet"), ('"unclosed', "x"), ("bye", "leave")]


@settings(deadline=None, database=None, derandomize=True)
@given(st.lists(st.lists(st.text('ab ,;\t"\n').map("a{}".format), min_size=3, max_size=3)), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back_or_reported(rows, delimiter):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, lineterminator="\n").writerows([["id", "text", "note"], *rows])
    lines = map(Line._make, enumerate(written.getvalue().splitlines(keepends=True), start=1))
    records = list(read_delimited(Source.at(Path("a.csv"), DEFAULTS), lines))
    problems = [record.problem for record in records if record.problem]
    if problems:
        assert "look like whole rows" in problems[0]
    else:
        assert [list(record.fields.values()) for record in records] == rows
