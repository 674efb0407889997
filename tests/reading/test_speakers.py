"""Finding who spoke, and noticing a transcript that has no conversations."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TICKET = [{"ticket": 7, "speaker": "Ann", "text": "Sure?"}, {"ticket": 7, "speaker": "Bo", "text": "yes"}]


def spoken_by(column, *values):
    return [{"conversation_id": 1, column: value, "text": "hi"} for value in values]


@pytest.mark.parametrize("column", ["ParticipantRole", "sender_type", "Speaker Label", "author-role", "From", "who"])
def test_speakers_are_found_under_the_names_that_exports_give_them(save, read, column):
    assert read(save("a.jsonl", spoken_by(column, "Ann", "AGENT", "Bo")), "speaker") == ["Ann", "AGENT", "Bo"]


@pytest.mark.parametrize("values", [("Oslo", "Rome"), ("bot@example.com", "user@example.com"), (3, {"id": "bot"})])
def test_a_from_column_of_other_things_is_no_speaker(save, read, values):
    assert read(save("a.jsonl", spoken_by("from", *values)), "speaker") == ["", ""]


def test_a_mapped_name_shows_that_a_column_holds_speakers(save, read):
    path = save("a.jsonl", spoken_by("from", "Desk@example.com", "ann@example.com"))
    assert read(path, "speaker", speaker_roles=(("desk@example.com", "bot"), ("*", "user"))) == ["bot", "user"]


def test_a_less_usual_name_never_competes_with_a_usual_one_or_with_an_option(save, read):
    path = save("a.csv", "session,from,sender_type,ParticipantRole,role,text\n1,bot,a,b,c,hi\n")
    assert (read(path, "speaker"), read(path, "speaker", speaker_column="sender_type")) == (["c"], ["a"])
    assert read(save("b.csv", "from,intent\nbot,greet\n"), "text speaker", text_column="from") == [("bot", "")]


def test_an_object_under_a_less_usual_name_fails_no_row(save, read):
    assert read(save("a.jsonl", spoken_by("speaker_label", {"id": 1})), "text speaker") == [("hi", "")]


@pytest.mark.parametrize("column", ["from", "author_type"])
def test_whoever_opened_a_conversation_is_not_the_speaker_of_each_message(save, read, column):
    assert read(save("a.jsonl", [{column: "customer", "messages": ["Sure?", "yes"]}]), "speaker") == ["", ""]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet"])
def test_a_transcript_with_ids_under_an_unknown_name_is_reported_in_every_format(tmp_path, save, read, caplog, name):
    path = save(name, json.dumps(TICKET) if name == "a.json" else TICKET)
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(TICKET), path)
    read(path, conversation_column="ticket")
    assert not caplog.text
    assert read(path, "text") == ["Sure?", "yes"]
    assert caplog.text.count("(found 'ticket', 'speaker', 'text'), so each row stands alone") == 1


def test_lone_rows_before_the_dialogues_are_no_transcript(save, read, caplog):
    read(save("a.jsonl", [{"speaker": "user", "text": "hi"}, *spoken_by("speaker", "bot", "user")]))
    assert not caplog.text
