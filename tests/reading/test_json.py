import json
import tracemalloc
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlu_data.errors import DataError
from nlu_data.readers import lines
from nlu_data.readers.formats import json_files
from nlu_data.readers.options import DEFAULTS
from nlu_data.readers.rows import read_rows
from nlu_data.readers.source import Source

TURNS = "conversation_id speaker text intent"
MESSAGES = [{"role": "assistant", "content": "Book it?"}, {"role": "user", "content": "yes", "intent": "confirm"}]

VALUES = st.recursive(st.none() | st.booleans() | st.text('a"\\\n]},é😀'), st.lists, max_leaves=4)


@settings(deadline=None, database=None, derandomize=True, max_examples=60)
@given(st.lists(st.fixed_dictionaries({"text": VALUES})), st.sampled_from([None, 1]), st.integers(1, 9))
def test_a_list_reads_the_same_wherever_its_text_is_cut(rows, indent, size):
    text = json.dumps(rows, indent=indent)
    pieces = [lines.Line(1, text[start : start + size]) for start in range(0, len(text), size)]
    with patch.object(json_files, "_READ_CHARACTERS", 1):
        records = list(json_files.read_json(Source.at(Path("a.json"), DEFAULTS), pieces))
    assert [record.fields for record in records] == rows


def test_a_list_on_one_line_is_streamed(save, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 10_000)
    path = save("a.json", json.dumps([{"text": "word " * 400}] * 2000))
    tracemalloc.start()
    try:
        assert sum(not row.problem for row in read_rows(path)) == 2000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


def test_a_bad_item_of_a_list_fails_alone_and_is_named(save, read):
    path = save("a.json", '\n[{"text": 1.50},\n{"text": "a", "text": "b"},\n\n 7, "hi"]')
    first, repeated, number, last = read(path, "text")
    assert (first, last) == ("1.50", "hi")
    assert repeated.startswith("line 3: item 2: the key 'text' appears twice")
    assert number.startswith("line 5: item 3: not a JSON object")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[\n{"text": "a"},\n {"text" "b"}]', "line 3: not valid JSON .* at column 10"),
        ('[\n{"text": "a"}', "line 2: .*cut short"),
        ('[\n{"text": "a"},', "line 2: not valid JSON"),
        ('[{"text": "a"}]\n[{"text": "b"}]', "line 2: more follows the list"),
        pytest.param('[{"text": "' + "a\n" * 200_000, "line 1: .*limit of 100,000 characters", id="endless"),
    ],
)
def test_broken_json_is_an_error_that_names_the_line(save, read, monkeypatch, content, cause):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT_CHARACTERS", 100_000)
    with pytest.raises(DataError, match=cause):
        read(save("a.json", content))


def test_json_lines_named_json_still_survive_a_bad_first_row(save, read):
    assert read(save("a.json", '{"text": "a\n{"text": "b"}\n'), "text")[1:] == ["b"]


@pytest.mark.parametrize(
    "write",
    [
        lambda records: records,
        json.dumps,
        lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
        lambda records: json.dumps({"conversations": records}, indent=2),
    ],
)
def test_each_record_with_messages_is_one_conversation(save, read, write):
    rows = read(save("a.json", write([{"id": 1, "messages": MESSAGES}] * 2)), TURNS)
    assert [row[1:] for row in rows] == [("assistant", "Book it?", None), ("user", "yes", "confirm")] * 2
    assert rows[0][0] == rows[1][0] != rows[2][0] == rows[3][0]


def test_a_conversations_fields_are_kept_but_its_label_is_not_its_messages(save):
    [row] = read_rows(
        save("a.jsonl", [{"chat_id": "c", "label": "sales", "to": "x", "messages": MESSAGES[:1]}]), with_intents=True
    )
    assert (row.conversation_id, row.intent) == ("c", None)
    assert row.fields == {"chat_id": "c", "record.label": "sales", "to": "x", **MESSAGES[0]}


def test_text_parts_are_joined_and_tool_calls_are_skipped_with_a_warning(save, read, caplog):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "image_url"}, {"text": "b"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "{}"},
        {"role": "user", "content": ""},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1"}]},
        {"role": "user", "content": [{"type": "image_url"}]},
    ]
    joined, blank = read(save("a.jsonl", [{"messages": messages}]), "text")
    assert joined == "a\nb"
    assert blank.startswith("line 1: message 4: text is blank")
    assert "tool call or result (2)" in caplog.text
    assert "a picture or a tool's result (2)" in caplog.text


def test_a_row_with_text_of_its_own_is_a_row_whatever_lists_it_has(save, read):
    assert read(save("a.jsonl", [{"text": "hi", "messages": MESSAGES}]), "text") == ["hi"]
