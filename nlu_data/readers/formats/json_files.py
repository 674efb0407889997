"""Reads JSON Lines and JSON documents, streaming a top-level list of any length."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import count

from nlu_data.errors import DataError
from nlu_data.readers.json_values import DECODER, UNUSABLE, check_value, syntax_problem
from nlu_data.readers.lines import MAX_DOCUMENT_CHARACTERS, Line, text_problem
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source

_NON_SPACE = re.compile(r"\S")
_READ_CHARACTERS = 1 << 16
# Only a string token can be longer, so an error further than this from the buffer's end is a real syntax error.
_TOKEN_CHARACTERS = 32


def read_jsonl(source: Source, lines: Iterable[Line]) -> Iterator[Record]:
    for number, text in lines:
        if not text.strip():
            continue
        try:
            value = DECODER.decode(text.rstrip())
        except json.JSONDecodeError as error:
            problem = f"{syntax_problem(error, error.colno)}: each line must be one whole object"
            yield Record.unreadable(number, text, text_problem(text) or problem)
        except RecursionError:
            yield Record.unreadable(number, text, UNUSABLE)
        else:
            yield _record(number, text, value)


def _record(line: int, text: str, value: object, part: str = "") -> Record:
    """Make a record of the `value` that `text` was decoded to."""
    try:
        if problem := text_problem(text):
            raise DataError(problem)
        check_value(value)
        if not isinstance(value, dict):
            raise DataError('not a JSON object: write each row as {"text": "..."}')
    except DataError as error:
        return Record.unreadable(line, text, str(error), part)
    return Record(line, value, part=part)


def read_json(source: Source, pieces: Iterable[Line]) -> Iterator[Record]:
    scanner = _Scanner(source, iter(pieces))
    if not scanner.take("["):
        while scanner.peek():
            yield _record(*scanner.value())
            scanner.take(",")
        return
    for number in count(1):
        if scanner.take("]"):
            break
        line, text, value = scanner.value()
        yield _record(line, text, {"text": value} if type(value) is str else value, f"item {number}")
        if not scanner.take(",") and scanner.peek() != "]":
            raise scanner.error(f"not valid JSON (a comma or ] must follow item {number}): is the file cut short?")
    if scanner.peek():
        raise scanner.error('more follows the list: write one list of rows, or each dialogue as {"messages": [...]}')


class _Scanner:
    """A sliding buffer over the text, from which `json` decodes one value at a time, with its line number."""

    def __init__(self, source: Source, pieces: Iterator[Line]) -> None:
        self._source = source
        self._pieces = pieces
        self._line, self._text = next(pieces)
        self._at = 0
        # How many characters of the current line have left the buffer.
        self._columns_dropped = 0

    def error(self, cause: str) -> DataError:
        return self._source.error(self._line, cause)

    def peek(self) -> str:
        """Move to the next character that is not a space, and return it. At the end there is none."""
        while not (found := _NON_SPACE.search(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> tuple[int, str, object]:
        """Return the next value's line, its text and the value."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _TOKEN_CHARACTERS
                if not (cut and self._read_more()):
                    self._move_to(error.pos)
                    raise self.error(syntax_problem(error, self._column() + 1)) from error
            except RecursionError as error:
                raise self.error(UNUSABLE) from error
        found = self._line, self._text[self._at : end], value
        self._move_to(end)
        return found

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _column(self) -> int:
        line_end = self._text.rfind("\n", 0, self._at)
        return self._at - line_end - 1 + (self._columns_dropped if line_end < 0 else 0)

    def _read_more(self) -> bool:
        """Extend the buffer. Doubling it keeps the total cost linear when a long value is decoded again and again."""
        held = len(self._text) - self._at
        if held > MAX_DOCUMENT_CHARACTERS:
            raise self.error(
                f"the value that starts here is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters: "
                "write the rows as a top-level list, or as JSON Lines"
            )
        wanted = max(_READ_CHARACTERS, min(held, MAX_DOCUMENT_CHARACTERS - held))
        more = []
        while wanted > 0 and (piece := next(self._pieces, None)):
            more.append(piece.text)
            wanted -= len(piece.text)
        if more:
            self._columns_dropped = self._column()
            self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return bool(more)
