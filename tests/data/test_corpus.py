import pytest

from nlu_data.corpus import read_conversations
from nlu_data.errors import DataError
from nlu_data.readers.lines import MAX_LINE_CHARACTERS
from nlu_data.turns import Example


def test_rows_that_share_an_id_are_one_conversation_adjacent_or_not(save):
    path = save("a.csv", "conversation_id,speaker,text,intent\n1,bot,Day?,\n,,hi,greet\n2,user,no,deny\n1,user,Fri,day")
    assert read_conversations([path]) == [
        [Example("Day?", "bot", None), Example("Fri", "user", "day")],
        [Example("hi", "", "greet")],
        [Example("no", "user", "deny")],
    ]


def test_the_same_id_in_two_files_is_two_conversations(save):
    rows = [{"conversation_id": "c", "text": "hi", "intent": "greet"}]
    assert read_conversations([save("a.jsonl", rows), save("b.jsonl", rows)]) == [[Example("hi", "", "greet")]] * 2


@pytest.mark.parametrize("word", ["yes", "no", "007", "null", "NaN", "N/A", "1.50", "TRUE"])
def test_a_word_that_looks_like_a_value_stays_text(save, word):
    assert read_conversations([save("a.csv", f"text,intent\n{word},{word}\n")]) == [[Example(word, "", word)]]


def test_a_json_number_is_read_as_it_was_written(save):
    path = save(
        "a.jsonl",
        '{"conversation_id": 0, "speaker": 1, "text": 1.50, "intent": 0}\n'
        '{"conversation_id": "0", "text": true, "intent": NaN}\n'
        '{"conversation_id": 123456789012345678901234567890, "text": "a", "intent": "x"}\n'
        '{"conversation_id": 123456789012345678901234567891, "text": "b", "intent": "x"}\n',
    )
    assert read_conversations([path]) == [
        [Example("1.50", "1", "0"), Example("true", "", None)],
        [Example("a", "", "x")],
        [Example("b", "", "x")],
    ]


@pytest.mark.parametrize(
    "header",
    ["Dialogue ID,Role,Utterance,Label", "conversationId,SENDER,sentence,category", "session-id,author,Text,act"],
)
def test_usual_column_names_are_understood_in_any_letter_case(save, header):
    path = save("a.csv", f"{header}\n1,bot,Sure?,\n1,user,yes,affirm\n")
    assert read_conversations([path]) == [[Example("Sure?", "bot", None), Example("yes", "user", "affirm")]]


def test_a_fields_own_name_beats_its_other_names(save):
    path = save("a.csv", "category,intent,message,text\nORDER,cancel,m1,stop it\n")
    assert read_conversations([path]) == [[Example("stop it", "", "cancel")]]


def test_json_lines_may_have_byte_order_marks_crlf_and_blank_lines(save):
    line = '\ufeff{"text": "a\u2028b", "intent": "x"}\r\n'
    assert read_conversations([save("a.jsonl", f"{line}\r\n{line}")]) == [[Example("a\u2028b", "", "x")]] * 2


@pytest.mark.parametrize("content", ['\n{"text": "hi", "intent": "greet"}', "Export\n\ntext\tintent\nhi\tgreet"])
def test_a_file_with_no_known_extension_is_read_by_its_content(save, content):
    assert read_conversations([save("data.txt", content)]) == [[Example("hi", "", "greet")]]


def test_a_lone_row_with_no_intent_is_left_out_with_a_warning(save, caplog):
    assert read_conversations([save("a.csv", "text,intent\nhi,greet\nhmm,\nwell,\n")]) == [[Example("hi", "", "greet")]]
    assert "a.csv, line 3" in caplog.text
    assert "2 left out" in caplog.text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "hi",}', "not valid JSON"),
        (b'"hi"', "not a JSON object"),
        (b'{"words": "hi"}', r"no text \(found 'words'\)"),
        (b'{"text": " "}', "text is blank"),
        (b'{"text": null}', "text is blank"),
        (b'{"text": "hi", "intent": ["a", "b"]}', "'intent' holds a list"),
        (b'{"text": "hi", "text": "bye"}', "'text' appears twice"),
        (b'{"text": "hi", "label": "a", "category": "b"}', "'label' and 'category' could each be the intent"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        (b'{"text": "a\x00"}', "NUL"),
        (rb'{"text": "\ud83d"}', "surrogate"),
        pytest.param(b'{"text": "hi", "x": ' + b"[" * 50_000, "nested too deeply", id="nested"),
        pytest.param(b"x" * (MAX_LINE_CHARACTERS + 1), "limit of 10,000,000 characters", id="endless"),
    ],
)
def test_a_bad_row_is_an_error_that_names_file_line_and_cause(save, line, cause):
    path = save("a.jsonl", b'{"text": "hi", "intent": "greet"}\n\n' + line)
    with pytest.raises(DataError, match=rf"a\.jsonl, line 3: .*{cause}"):
        read_conversations([path])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "has no rows"),
        ("a.csv", "text,intent\n", "has no rows"),
        ("a.csv", "text,topic\nhi,greet\n", r"no row has an intent \(found 'text', 'topic'\)"),
        ("a.csv", "Export\nwords;intent\nhi;greet\n", r"line 2: no header names a text column \(found 'words', 'int"),
        ("a.csv", "hi,greet\nsend a note,message\nbye,leave\n", "line 2: this could be the header or a row"),
        ("a.csv", "text,intent,intent\nhi,a,b\n", "line 1: 2 columns are named 'intent'"),
        ("a.csv", "text,intent\ncafé,order\n".encode("cp1252"), "line 2: not UTF-8.*CSV UTF-8.*--encoding cp1252"),
        ("a.xlsx", b"PK\x03\x04\x14\x00\xff\n\x00", "damaged or cut short"),
        ("a.xlsx", "text,intent\nhi,greet\n", "not a valid xlsx file"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as .xlsx"),
        ("a.parquet", b"PAR1\x15\x04 and no more", "as Parquet"),
        ("a.png", b"\x89PNG\r\n", "line 1: not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_used_is_an_error_that_says_why(save, name, content, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        read_conversations([save(name, content)])


def test_a_missing_file_is_an_error_that_names_it(tmp_path):
    with pytest.raises(DataError, match=r"cannot read .*gone\.csv: No such file"):
        read_conversations([tmp_path / "gone.csv"])
