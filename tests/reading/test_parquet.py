import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nlu_data.errors import DataError
from nlu_data.readers.json_values import to_json
from nlu_data.readers.rows import read_rows


@pytest.fixture
def table(tmp_path):
    def table(columns, metadata=None):
        pq.write_table(pa.table(columns, metadata=metadata), tmp_path / "a.parquet", compression="zstd")
        return tmp_path / "a.parquet"

    return table


def test_every_type_of_column_can_be_written_back(table):
    columns = {
        "text": [b"hi"],
        "session": [7.0],
        "speaker": [float("nan")],
        "at": pa.array([1], pa.timestamp("ns")),
        "price": [Decimal("1.50")],
        "audio": [{"bytes": b"\xff"}],
    }
    [row] = read_rows(table(columns))
    assert (row.text, row.conversation_id, row.speaker) == ("hi", "7", "")
    assert to_json(row.fields).endswith(b'00:00:00.000000001","price":1.50,"audio":{"bytes":{"base64":"/w=="}}}')


def test_numbered_labels_get_the_names_that_the_file_holds(table, read):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["greet", "leave"]}}}})}
    assert read(table({"text": ["bye", "hm"], "label": [1, -1]}, metadata)) == [("bye", "leave"), ("hm", None)]


def test_a_column_of_messages_holds_conversations(table, read):
    path = table({"messages": [[{"role": "user", "content": "a"}, {"role": "bot", "content": "b"}]]})
    assert read(path, "conversation_id speaker text") == [("record 1", "user", "a"), ("record 1", "bot", "b")]


@pytest.mark.parametrize("text", [["a" * 9_000_000], pa.array(["a" * 200_000] * 100).dictionary_encode()])
def test_a_file_that_expands_too_far_is_refused(table, read, text):
    with pytest.raises(DataError, match="limit of 200 times its size"):
        read(table({"text": text}))
