"""Typed values, from a format that has them into another."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.fakes import Echo, run_cli

INSTANT = pa.timestamp("ns", "Europe/Oslo")
COLUMNS = {
    "text": pa.array(["a", "refuse", "c"], pa.large_string()),
    "session": pa.array([1, 2, 1], pa.int16()),
    "n": pa.array([3, 2, 1], pa.uint8()),
    "zoned": pa.array([1_700_000_000_123_456_789, None, -1], INSTANT),
    "naive": pa.array([1_700_000_000_123_456_000, None, 1], pa.timestamp("ns")),
    "far": pa.array([10**15, None, 0], pa.timestamp("ms")),
    "day": pa.array([date(1, 1, 1), None, date(2024, 2, 29)]),
    "clock": pa.array([1, None, 86_399_999], pa.time32("ms")),
    "fine": pa.array([1, None, 1000], pa.time64("ns")),
    "span": pa.array([-1, None, 5000], pa.duration("ns")),
    "price": pa.array([Decimal("1.50"), None, Decimal("-1e-10")], pa.decimal128(38, 10)),
    "bytes": pa.array([b"\xff\x00", None, b"text"]),
    "four": pa.array([b"\xff\x00ab", None, b"text"], pa.binary(4)),
    "huge": pa.array([2**64 - 1, None, 0], pa.uint64()),
    "single": pa.array([0.1, float("nan"), float("-inf")], pa.float32()),
    "half": pa.array([0.1, None, 2], pa.float32()).cast(pa.float16()),
    "flag": [True, None, False],
    "nothing": pa.nulls(3),
    "no dates": pa.nulls(3, pa.date32()),
    " spaced ": pa.array([1, 2, 3], pa.int8()),
    "empty": ["", None, "007"],
    "vector": pa.array([[0.1, 2], [3, 4], [5, None]], pa.list_(pa.float32(), 2)),
    "times": pa.array([[1, None], None, []], pa.large_list(INSTANT)),
    "struct": pa.array(
        [{"at": 1, "raw": [b"\xff"], "base64": "x"}, None, {}],
        pa.struct({"at": INSTANT, "raw": pa.list_(pa.binary()), "base64": pa.string()}),
    ),
    "map": pa.array([[(1, date(2024, 1, 1)), (2, None)], None, []], pa.map_(pa.int8(), pa.date32())),
    "grade": pa.DictionaryArray.from_arrays(pa.array([2, None, 0], pa.int8()), ["low", "mid", "high"], ordered=True),
    "tags": pa.array([["x"], None, ["y", "x"]], pa.list_(pa.dictionary(pa.int32(), pa.string()))),
    "tensor": pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.int8(), [2]), pa.array([[1, 2]] * 3, pa.list_(pa.int8(), 2))
    ),
    "confidence": pa.array([1, 2, 3], pa.int8()),
}
if hasattr(pa, "uuid"):
    COLUMNS["uuid"] = pa.array([b"\xff" * 16, None, b"a" * 16], pa.uuid())
ANSWER = ["predicted_intent", "confidence", "error"]


@pytest.fixture
def label(monkeypatch, tmp_path):
    def label(source, name, *options):
        if isinstance(source, pa.Table):
            pq.write_table(source, tmp_path / "in.parquet", row_group_size=100)
            source = tmp_path / "in.parquet"
        monkeypatch.setattr("nlu_server.look_ahead.LookAhead", lambda pipeline: pipeline)
        run_cli(monkeypatch, Echo(), "label", source, "--out", tmp_path / name, *options)
        return pq.read_table(tmp_path / name) if name.endswith(".parquet") else tmp_path / name

    return label


def assert_same_columns(got, wanted):
    for field, column in zip(wanted.schema, wanted.columns, strict=True):
        name = f"input.{field.name}" if field.name in ANSWER else field.name
        assert got.schema.field(name) == field.with_name(name)
        # NaN equals nothing.
        assert str(got[name]) == str(column) if name == "single" else got[name].equals(column), name


@pytest.mark.parametrize("options", [[], ["--order-by", "n"], ["--look-ahead"]])
def test_parquet_keeps_every_columns_type_and_values(label, tmp_path, options):
    got = label(pa.table(COLUMNS), "out.parquet", *options)
    assert_same_columns(got, pq.read_table(tmp_path / "in.parquet"))
    assert got["predicted_intent"].to_pylist() == (["c|a", None, "c"] if "n" in options else ["a", None, "a|c"])


def test_every_shard_and_a_file_of_no_rows_have_the_same_schema(label):
    whole = label(pa.table(COLUMNS), "out.parquet", "--details")
    shards = [label(pa.table(COLUMNS), f"{n}.parquet", "--details", "--shard", f"{n}/3") for n in range(3)]
    shards.append(label(pa.table(COLUMNS).slice(0, 0), "none.parquet", "--details"))
    assert sum(map(len, shards)) == 3
    assert [shard.schema for shard in shards] == [whole.schema] * 4


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.xlsx"])
def test_every_type_of_parquet_can_be_written_in_the_other_formats(label, name):
    assert label(pa.table(COLUMNS), name).stat().st_size


def test_numbered_labels_stay_numbers_and_the_file_keeps_their_names(label):
    metadata = {b"huggingface": json.dumps({"info": {"features": {"label": {"names": ["a", "b"]}}}}).encode()}
    got = label(pa.table({"text": ["x", "y"], "label": [1, -1]}, metadata=metadata), "out.parquet")
    assert (got["label"].to_pylist(), got.schema.metadata) == ([1, -1], metadata)


def test_row_groups_may_together_have_more_categories_than_their_index_holds(label, tmp_path):
    kind = pa.dictionary(pa.int8(), pa.string())
    groups = [pa.array([f"{group} {n}" for n in range(100)], kind) for group in range(3)]
    table = pa.table({"text": pa.chunked_array(groups)})
    got = label(table, "out.parquet")["text"]
    assert got.type == pq.read_table(tmp_path / "in.parquet")["text"].type
    assert got.to_pylist() == table["text"].to_pylist()


def test_messages_keep_the_types_of_their_own_fields_and_their_dialogues(label):
    message = pa.struct({"content": pa.string(), "at": INSTANT, "id": pa.int8()})
    messages = pa.array([[{"content": "hi", "at": 1, "id": 2}]] * 2, pa.list_(message))
    got = label(
        pa.table({"conversation_id": [7, None], "id": [date(2024, 1, 1)] * 2, "messages": messages}), "o.parquet"
    )
    assert [got[name].type for name in ("at", "id", "record.id")] == [INSTANT, pa.int8(), pa.date32()]
    assert got["conversation_id"].to_pylist() == ["7", "record 2"]


TYPED = [datetime(2024, 3, 5, 19, 30, 1, 250_000), time(19, 30), timedelta(hours=30), 7, 0.25, True, "007"]


def test_a_workbooks_values_keep_their_types(label, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["text", *"abcdefg"])
    book.active.append(["hi", *TYPED])
    book.save(tmp_path / "in.xlsx")
    [row] = label(tmp_path / "in.xlsx", "out.parquet").to_pylist()
    [_, cells] = openpyxl.load_workbook(label(tmp_path / "in.xlsx", "out.xlsx")).active.values
    for values in (list(row.values()), cells):
        assert [(type(value), value) for value in values[1:8]] == [(type(value), value) for value in TYPED]


def test_what_excel_cannot_hold_exactly_is_text(label):
    columns = {
        "text": ["hi"],
        "day": [date(2024, 3, 5)],
        "price": [Decimal("1.50")],
        "sum": [0.1 + 0.2],
        "old": [date(1800, 1, 1)],
        "fine": pa.array([1], pa.timestamp("us")),
        "zoned": pa.array([0], pa.timestamp("ms", "UTC")),
    }
    [_, cells] = openpyxl.load_workbook(label(pa.table(columns), "out.xlsx")).active.values
    assert cells[1:5] == (datetime(2024, 3, 5), 1.5, 0.1 + 0.2, "1800-01-01")
    assert cells[5:7] == ("1970-01-01 00:00:00.000001", "1970-01-01 00:00:00.000Z")


def test_jsons_lists_and_objects_are_parquets_unless_no_type_holds_them(label, save):
    rows = (
        '{"text": "a", "v": [1, 0.50, 1E-5], "o": {"k": [true]}, "mixed": [1, "x"], "none": {}, '
        '"pi": 3.14159265358979323846}\n'
        '{"text": "b", "v": [], "o": {"n": 2}, "mixed": [], "pi": 1e99999999999999999999}\n'
    )
    got = label(save("in.jsonl", rows), "out.parquet").to_pydict()
    assert got["v"] == [[1.0, 0.5, 1e-5], []]
    assert got["o"] == [{"k": [True], "n": None}, {"k": None, "n": 2}]
    assert (got["mixed"], got["none"]) == (['[1,"x"]', "[]"], ["{}", None])
    assert got["pi"] == ["3.14159265358979323846", "1e99999999999999999999"]
