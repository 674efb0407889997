import gzip
import io
import sys

import pytest

from nlu_data.errors import DataError
from nlu_data.readers.rows import read_rows
from nlu_data.readers.source import STANDARD_INPUT

SHAPES = {
    "a.csv": "Export\n\ntext;intent\nhi;greet\n",
    "a.tsv": "Utterance\tLabel\nhi\tgreet\n",
    "a.jsonl": '{"text": "hi", "intent": "greet"}\n',
    "a.json": '[\n  {"text": "hi",\n "intent": "greet"}\n]',
    "b.json": '{\n"rasa_nlu_data": {"common_examples": [{"text": "hi", "intent": "greet"}]}}',
    "a.yml": "# Mine\nnlu:\n- intent: greet\n  examples: |\n    - hi\n",
}


class Trickle(io.RawIOBase):
    """A pipe that is written one line at a time."""

    def __init__(self, *lines):
        self.lines = list(lines)

    def readable(self):
        return True

    def readinto(self, buffer):
        line = self.lines.pop(0) if self.lines else b""
        buffer[: len(line)] = line
        return len(line)


@pytest.fixture
def pipe(monkeypatch):
    def pipe(*lines):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(raw := Trickle(*lines))))
        return raw

    return pipe


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_format_is_told_by_name_or_shape_packed_or_piped(save, read, pipe, name, encoding):
    content = SHAPES[name].replace("\n", "\r\n").encode(encoding)
    pipe(gzip.compress(content))
    paths = save(name, content), save("odd.dat", content), save(f"{name}.gz", gzip.compress(content)), STANDARD_INPUT
    assert [read(path) for path in paths] == [[("hi", "greet")]] * 4


@pytest.mark.parametrize("lines", [["hi, you", "well, no"], ["hi", "question", "sorry, question"], ["[laughs] 1,000"]])
def test_plain_lines_are_utterances_whatever_words_and_commas_they_hold(save, read, lines):
    assert read(save("a.txt", "\n".join(lines)), "text") == lines


def test_a_plain_line_from_a_pipe_is_read_before_the_next_arrives(pipe):
    raw = pipe(b"hi\n", b"bye\n")
    assert next(read_rows(STANDARD_INPUT)).text == "hi"
    assert raw.lines == [b"bye\n"]


def test_a_header_that_arrives_after_its_title_is_not_taken_for_an_utterance(pipe, read):
    pipe(b"Export\n", b"text,intent\n")
    with pytest.raises(DataError, match=r"line 2: .*--format csv"):
        read(STANDARD_INPUT)


def test_a_table_with_no_familiar_header_is_not_taken_for_plain_text(save, read):
    path = save("a.txt", "hi\tgreet\nbye\tleave\n")
    with pytest.raises(DataError, match=r"--text-column.*--format text"):
        read(path)
    assert read(path, "text", format="text") == ["hi\tgreet", "bye\tleave"]


def test_another_encoding_is_read_when_it_is_named(save, read):
    assert read(save("a.csv", "text\n予約したい\n".encode("shift_jis")), "text", encoding="shift_jis") == ["予約したい"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(gzip.compress(b"text\nhi\nbye\n")[:-12], "cut short", id="cut"),
        pytest.param(gzip.compress(b" " * 9_000_000), "limit of 600 times its size", id="expands"),
        pytest.param("text\nhi\n".encode("utf-16")[:-1], "not utf-16 text", id="half a character"),
    ],
)
def test_bytes_that_cannot_be_read_are_an_error_that_says_why(save, read, content, cause):
    with pytest.raises(DataError, match=rf"a\.csv\.gz.*{cause}"):
        read(save("a.csv.gz", content))
