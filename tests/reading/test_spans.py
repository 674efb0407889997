import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nlu_data.corpus import read_conversations
from nlu_data.entities import Span
from nlu_data.errors import DataError
from nlu_data.readers.options import ReadOptions
from nlu_data.readers.rows import read_rows


def span(start, end, entity="city", **more):
    return {"entity": entity, "start": start, "end": end, **more}


def row(text, *entities):
    return {"text": text, "intent": "go", "entities": list(entities)}


def examples(path, **options):
    return [turn for turns in read_conversations([path], ReadOptions(**options)) for turn in turns]


def words(example):
    return [(each.entity, example.text[each.start : each.end]) for each in example.entities]


def table(rows, encode):
    text = io.StringIO()
    csv.writer(text).writerows(
        [["Text", "Intent", "Entities"], *([r["text"], "go", encode(r["entities"])] for r in rows)]
    )
    return text.getvalue()


@pytest.mark.parametrize("form", ["jsonl", "json", "nested", "json cell", "pandas cell", "parquet"])
def test_offsets_count_in_the_text_as_the_file_has_it(form, save, tmp_path):
    rows = [row("  😀 Oslo to NYC ", span(11, 16, role="to", value="New York"), span(4, 8)), row("hello")]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    path = {
        "jsonl": save("a.jsonl", rows),
        "json": save("a.json", json.dumps(rows)),
        "nested": save("b.jsonl", [{"messages": rows}]),
        "json cell": save("a.csv", table(rows, json.dumps)),
        "pandas cell": save("b.csv", table(rows, repr)),
        "parquet": tmp_path / "a.parquet",
    }[form]
    first, second = examples(path)
    assert first.text == "😀 Oslo to NYC"
    assert [each[:5] for each in first.entities] == [("city", 2, 6, "", None), ("city", 10, 13, "to", "New York")]
    assert first.entities[0].place.startswith(f"{path}, line ")
    assert second.entities == ()


def test_a_value_keeps_its_json_type(save):
    [example] = examples(save("a.jsonl", [row("6 $1.5", span(0.0, 1.0, value=6), span(2, 6, value={"amount": 1.5}))]))
    assert [each.value for each in example.entities] == [6, {"amount": 1.5}]


def test_only_a_source_that_marks_an_entity_says_that_an_example_has_none(save, caplog):
    caplog.set_level("INFO")
    paths = save("a.jsonl", [row("hi")]), save("b.jsonl", [{"text": "hi", "intent": "go"}, row("Oslo", span(0, 4))])
    found = [example.entities for [example] in read_conversations(paths)]
    assert found == [None, (), (Span("city", 0, 4, place=f"{paths[1]}, line 2"),)]
    assert "2 examples of 1 intent, 1 span of 1 entity" in caplog.text


def test_of_overlapping_spans_the_longer_is_kept_and_then_the_first(save, caplog):
    rows = [
        row("Oslo", span(0, 4), span(0, 4)),
        row("in an hour", span(3, 5, "short"), span(0, 10, "time"), span(0, 10, "date")),
        row("abcdef", span(0, 2, "a"), span(1, 4, "b"), span(4, 6, "c")),
    ]
    found = map(words, examples(save("a.jsonl", rows)))
    assert list(found) == [[("city", "Oslo")], [("time", "in an hour")], [("b", "bcd"), ("c", "ef")]]
    assert "line 2: entities cannot overlap, so the longer span is kept, or else the first; 3 left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "bad", "cause"),
    [
        ("to Oslo", span(3, 9), "from 3 to 9 lies outside the text, of 7 characters: correct it"),
        ("to Oslo", span(-4, 7), "outside the text"),
        ("to Oslo", span(5, 3), "ends before it starts"),
        ("to Oslo", span(2, 3), "is empty"),
        ("for 6", span(4, 4), "inclusive"),
        ("to Oslo", span(3, 6, text="Oslo"), "covers 'Osl'.*inclusive"),
        ("😀 Oslo", span(3, 7), "UTF-16"),
        ("😀 Oslo now", span(3, 7, text="Oslo"), "UTF-16"),
        ("på Ås", span(4, 7), "count bytes"),
        ("to Oslo", span(3, 6.5), "whole number as its 'end', and it is '6.5'"),
        ("to Oslo", span(True, 7), "whole number as its 'start'"),
        ("to Oslo", {"entity": "city", "start": 3}, "'end', and it has none"),
        ("to Oslo", span(3, 7, " "), "has no name"),
        ("to Oslo", {"label": "city", "start": 3, "end": 7}, "'entities' must be a list such as"),
        ("to Oslo", [3, 7, "city"], "'entities' must be a list such as"),
    ],
)
def test_a_bad_span_is_an_error_with_its_line_and_its_likely_cause(save, text, bad, cause):
    path = save("a.jsonl", [row("Oslo", span(0, 4)), row(text, bad)])
    with pytest.raises(DataError, match=f"a.jsonl, line 2: .*{cause}"):
        examples(path)
    assert [example.entities for example in examples(path, no_entities=True)] == [None, None]
    assert not any(each.problem for each in read_rows(path))


def test_a_cell_of_broken_json_is_an_error(save):
    with pytest.raises(DataError, match="line 2: 'entities' is not valid JSON"):
        examples(save("a.csv", table([row("Oslo", span(0, 4))], lambda value: json.dumps(value)[:-1])))


@pytest.mark.parametrize(("end", "warns"), [(6, True), (7, False)])
def test_inclusive_ends_inside_the_text_get_a_warning(save, caplog, end, warns):
    examples(save("a.jsonl", [row("to Oslo now", span(3, end))] * 3))
    assert ("line 1: 3 of the 3 spans stop one character short" in caplog.text) is warns


@pytest.mark.parametrize(
    "other", ["Oslo; Bergen", "[sic", 3, ["Oslo"], {"hashtags": []}, [{"entity": "city", "value": "Oslo"}]]
)
def test_a_column_of_that_name_with_other_content_is_reported_and_not_read(save, caplog, other):
    [example] = examples(save("a.jsonl", [row("Oslo") | {"entities": other}]))
    assert example.entities is None
    assert "line 1: 'entities' is not a list such as" in caplog.text


def test_the_entities_of_a_whole_record_are_not_those_of_its_messages(save, caplog):
    caplog.set_level("INFO")
    record = {"entities": [span(0, 4)], "messages": [{"text": "hello", "intent": "greet"}]}
    assert examples(save("a.jsonl", [record]))[0].entities is None
    assert "the entities of a whole conversation" in caplog.text


MARKED = "for [six](party_size), see [us](https://a.io)"
PLAIN = "for six, see [us](https://a.io)"


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.tsv", f"text\tintent\n {MARKED}\tgo"), ("a.yml", f"nlu:\n- intent: go\n  examples: |\n    - {MARKED}")],
)
def test_markup_is_read_in_a_table_and_in_yaml_unless_it_is_turned_off(save, name, content):
    path = save(name, content)
    [example] = examples(path)
    assert (example.text, words(example)) == (PLAIN, [("party_size", "six")])
    assert examples(path, no_markup=True) == [(MARKED, "", "go", None, None)]
    assert examples(path, no_entities=True) == [(PLAIN, "", "go", None, None)]


def test_markup_stays_text_in_a_table_to_label_and_in_json(save, caplog):
    caplog.set_level("INFO")
    assert [each.text for each in read_rows(save("a.tsv", f"text\tintent\n{MARKED}\tgo"))] == [MARKED]
    assert examples(save("a.jsonl", [row(MARKED)]))[0].text == MARKED
    assert "markup in JSON" in caplog.text


def test_each_row_has_the_time_in_its_named_column_or_its_own_problem(save, read):
    times = ["2027-03-12T19:30:00+01:00", "2027-03-12t18:30:00.5z", "", "2027-03-12 19:30", "2027-02-30T00:00:00Z"]
    path = save("a.csv", "text,Sent At\n" + "".join(f"hi,{time}\n" for time in times))
    first, second, blank, *bad = read(path, "now", now_column="sent_at")
    assert (first.isoformat(), second, blank) == (times[0], datetime(2027, 3, 12, 18, 30, 0, 500_000, UTC), None)
    assert [each.partition(" is not")[0] for each in bad] == [
        f"line {n + 2}: in 'Sent At', {times[n]!r}" for n in (3, 4)
    ]
    assert read(path, "now") == [None] * 5
    with pytest.raises(DataError, match="--now-column names 'when', and there is no such column"):
        read(path, now_column="when")


def test_a_typed_timestamp_keeps_the_date_and_the_time_that_it_shows(tmp_path):
    late = datetime(2027, 3, 12, 23, 30)
    zoned = late.replace(tzinfo=timezone(timedelta(hours=-5)))
    columns = {"text": ["hi"], "intent": ["go"], "naive": [late]}
    zone = {"zoned": pa.array([zoned], pa.timestamp("ns", "America/New_York"))}
    pq.write_table(pa.table(columns | zone), tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    book.active.append(list(columns))
    book.active.append(["hi", "go", late])
    book.save(tmp_path / "a.xlsx")
    assert examples(tmp_path / "a.parquet", now_column="zoned")[0].now.isoformat() == zoned.isoformat()
    for name in ("a.parquet", "a.xlsx"):
        assert examples(tmp_path / name, now_column="naive")[0].now == late.replace(tzinfo=UTC)


def tagged(save_folder, text, tags):
    return save_folder("train", {"seq.in": f"hi\n{text}\n", "label": "a\nb\n", "seq.out": f"O\n{tags}"})


@pytest.mark.parametrize("tags", ["O B-a I-a B-a B-b", "O I-a I-a B-a I-b", "O B-a E-a S-a S-b", "O B-a L-a U-a U-b"])
def test_seq_out_marks_words_in_any_common_scheme(save_folder, tags):
    first, second = examples(tagged(save_folder, " to  new york oslo now", tags))
    assert (first.entities, words(second)) == ((), [("a", "new york"), ("a", "oslo"), ("b", "now")])


@pytest.mark.parametrize(
    ("tags", "cause"), [("O", "2 words.* 1 tags"), ("O city", "'city', which is no tag"), ("", "no label")]
)
def test_tags_that_do_not_fit_are_an_error_only_where_entities_are_wanted(save_folder, tags, cause):
    folder = tagged(save_folder, "to oslo", tags)
    with pytest.raises(DataError, match=f"line 2: .*{cause}.*--no-entities"):
        examples(folder)
    assert len(examples(folder, no_entities=True)) == len(list(read_rows(folder))) == 2
