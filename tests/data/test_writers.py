import csv
import gzip
import json
import zipfile

import openpyxl
import pyarrow.parquet
import pytest
from openpyxl.utils.escape import unescape

from nlu_data.readers.rows import read_rows
from nlu_data.writers import xlsx
from nlu_data.writers.output import WRITERS
from tests.data.fakes import Echo, run_cli

TRICKY = [
    "=1+1",
    "+A1",
    "@SUM(A1)",
    "{=A1}",
    "007",
    "1e5",
    "TRUE",
    "#N/A",
    "https://example.com",
    "a\x1bb\nc",
    "a_x0041_",
    "สวัสดี 你好 😀",
    "<r></r></is><f>1+1</f><is><r></r>",
    "<r>a_x0041_\x1b</r>",
]


@pytest.fixture
def written(monkeypatch, save, tmp_path):
    def written(name, rows, *options):
        run_cli(monkeypatch, Echo(), "label", save("in.jsonl", rows), "--out", tmp_path / name, *options)
        assert {path.name for path in tmp_path.iterdir() if path.name.startswith(".")} == set()
        return tmp_path / name

    return written


def sheets(path):
    return [[[cell.value for cell in row] for row in sheet] for sheet in openpyxl.load_workbook(path)]


def read_back(path):
    """With each format's own library, and none of this project's readers."""
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        [[header, *rows]] = sheets(path)
        return [dict(zip(header, row, strict=True)) for row in rows]
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as stream:
        match path.suffixes[0]:
            case ".json":
                return json.load(stream)
            case ".jsonl" | ".ndjson":
                return list(map(json.loads, stream))
            case extension:
                return list(csv.DictReader(stream, delimiter="," if extension == ".csv" else "\t"))


@pytest.mark.parametrize("extension", WRITERS)
def test_every_format_holds_the_rows_in_order_and_none_for_no_input(written, extension):
    rows = read_back(written(f"out{extension}", [{"text": "é,\tb"}, {"text": "refuse", "late": "x"}]))
    assert [{name: str(value) for name, value in row.items() if value} for row in rows] == [
        {"text": "é,\tb", "predicted_intent": "é,\tb", "confidence": "0.75"},
        {"text": "refuse", "late": "x", "error": "line 2: refused"},
    ]
    empty = written(f"out{extension}", [])
    assert read_back(empty) == list(read_rows(empty)) == []


def test_text_stays_text_in_a_workbook(written):
    path = written("out.xlsx", [{"text": text, "=A1": text} for text in TRICKY])
    [header, *rows] = openpyxl.load_workbook(path).active
    assert (header[1].value, header[1].data_type) == ("=A1", "s")
    assert [unescape(row[0].value) for row in rows] == TRICKY
    assert {(cell.data_type, cell.number_format, cell.hyperlink) for row in rows for cell in row[:3]} == {
        ("s", "@", None)
    }
    assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")


def test_a_workbook_rounds_no_number(written):
    row = {"text": "hi", "small": 7, "share": 0.25, "id": 1234567890123456789, "flag": True, "tags": [1]}
    [got] = read_back(written("out.xlsx", [row]))
    assert list(got.values())[:6] == ["hi", 7, 0.25, "1234567890123456789", True, "[1]"]


def test_what_a_cell_or_a_sheet_cannot_hold_goes_on_in_the_next(written, monkeypatch):
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 3)
    long = "😀" * 20_000 + "end"
    first, second = sheets(written("out.xlsx", [{"text": "a", "note": long}, {"text": "b"}, {"text": "c"}]))
    assert first[0][:3] == ["text", "note", "note (part 2)"] and second[0] == first[0]
    assert first[1][1] + first[1][2] == long
    assert [row[0] for row in first[1:] + second[1:]] == ["a", "b", "c"]


def test_a_parquet_column_has_the_type_that_holds_all_its_values(written):
    first = {"text": "007", "id": 2**62 + 1, "share": 1, "flag": True, "mixed": 1, "wide": 2**62 + 1}
    second = {"text": "8", "id": 2, "share": 0.5, "flag": None, "mixed": "x", "wide": 0.5}
    table = pyarrow.parquet.read_table(written("out.parquet", [first, second], "--details")).to_pydict()
    assert [table[name] for name in first] == [
        ["007", "8"],
        [2**62 + 1, 2],
        [1.0, 0.5],
        [True, None],
        ["1", "x"],
        [str(2**62 + 1), "0.5"],
    ]
    assert json.loads(table["ranking"][0])[0] == {"intent": "007", "confidence": 0.75}
