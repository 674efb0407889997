"""Reads CSV and TSV strictly: a row whose cells may be in the wrong columns is reported, and never guessed at."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from nlu_data.csv_formulas import unescape_cell
from nlu_data.errors import DataError
from nlu_data.readers.columns import column_named
from nlu_data.readers.formats.header import column_names, find_header, given_header, is_repeated_header
from nlu_data.readers.lines import MAX_LINE_CHARACTERS, Line, text_problem
from nlu_data.readers.records import Fields, Record
from nlu_data.readers.source import Source

_BAD_QUOTE = 'a quote is not closed, or more follows it in its cell: write a quote inside a quoted cell as ""'
_ROWS_INSIDE_QUOTES = (
    "a quote opens here and closes on line {}, around what look like whole rows: "
    "close it on this line, or take the line breaks out of the cell"
)


def read_delimited(source: Source, lines: Iterable[Line]) -> Iterator[Record]:
    found = (given_header if source.options.header else find_header)(source, iter(lines))
    if found is None:
        return
    try:
        table = _Table(*found)
    except DataError as error:
        raise source.error(found[0].number, str(error)) from error
    source.properties.names = table.names
    if source.format == "csv" and found[1] in found[0].text:
        source.properties.delimiter = found[1]
    # Entities' offsets count the spaces that start a text, unless the header shows that those belong to the delimiter.
    has_offsets = source.with_entities and column_named(tuple(table.names), "entities")
    keeps_spaces = has_offsets and f"{found[1]} " not in found[0].text
    while True:
        try:
            fields = table.next_fields()
        except StopIteration:
            return
        except _BadRowError as error:
            yield Record.unreadable(table.line, table.raw, str(error))
            continue
        if not is_repeated_header(source, table.line, fields):
            yield Record(table.line, table.with_leading_spaces(fields) if keeps_spaces else fields)


class _BadRowError(DataError):
    """One row is malformed, and reading can continue with the next."""


class _Table:
    """A CSV reader that tracks each row's lines, so that it can reread those that a stray quote enclosed."""

    def __init__(self, header: Line, delimiter: str, lines: Iterator[Line]) -> None:
        self._lines = lines
        self._delimiter = delimiter
        self._pushed_back = deque([header])
        self._taken: list[Line] = []
        self._characters = 0
        self._reader = csv.reader(self, delimiter=delimiter, skipinitialspace=True, strict=True)
        self._quotes = _StrayQuotes(header.text, delimiter)
        self._width = 0
        cells = self._next_cells()
        self._width = len(cells)
        self.names = column_names(cells)

    @property
    def line(self) -> int:
        return self._taken[0].number

    @property
    def raw(self) -> str:
        return "".join(line.text for line in self._taken)

    def next_fields(self) -> Fields:
        cells: list[str] = []
        while not "".join(cells).strip():
            cells = self._next_cells()
        named = len(self.names)
        if len(cells) > self._width or "".join(cells[named:]).strip():
            raise _BadRowError(
                f"the row has {len(cells)} cells and the header names {named}: "
                f"put quotes around a cell that holds {self._delimiter!r}, and give every column a name"
            )
        if len(cells) < named:
            raise _BadRowError(
                f"the row has {len(cells)} of the header's {named} cells: "
                f"keep the {self._delimiter!r} before an empty cell, and put quotes around a cell with a line break"
            )
        return dict(zip(self.names, cells, strict=False))

    def with_leading_spaces(self, fields: Fields) -> Fields:
        """Give the last row's unquoted cells back the spaces that they start with."""
        restored = dict(fields)
        with suppress(csv.Error):
            cells = next(csv.reader((line.text for line in self._taken), delimiter=self._delimiter))
            restored |= {
                name: cell for name, cell in zip(fields, cells, strict=False) if cell.lstrip(" ") == fields[name]
            }
        return restored

    def __iter__(self) -> "_Table":
        return self

    def __next__(self) -> str:
        """Feed the csv reader."""
        if self._characters > MAX_LINE_CHARACTERS:
            raise csv.Error(_BAD_QUOTE)
        line = self._pushed_back.popleft() if self._pushed_back else next(self._lines)
        self._taken.append(line)
        self._characters += len(line.text)
        return line.text

    def _next_cells(self, retried: bool = False) -> list[str]:
        self._taken, self._characters = [], 0
        try:
            cells = next(self._reader)
        except csv.Error as error:
            if not retried and (trimmed := self._quotes.without_spaces_after(self._taken)) != self._taken:
                self._pushed_back.extendleft(reversed(trimmed))
                return self._next_cells(retried=True)
            too_long = len(self._taken) == 1 and "field limit" in str(error)
            limit = f"a cell is longer than the limit of {csv.field_size_limit():,} characters"
            cells = self._first_line_alone(limit if too_long else _BAD_QUOTE)
        if len(self._taken) > 1 and self._quotes.encloses_rows(self._taken, cells, self._width):
            cells = self._first_line_alone(_ROWS_INSIDE_QUOTES.format(self._taken[-1].number))
        raw = self.raw
        if problem := text_problem(raw):
            raise _BadRowError(problem)
        return [unescape_cell(cell, self._delimiter) for cell in cells] if "'" in raw else cells

    def _first_line_alone(self, problem: str) -> list[str]:
        """Fail only the line where the quote opened, and push the lines after it back to be read again."""
        self._pushed_back.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        # Many programs write TSV with no quoting at all, so there a quote that encloses no cell is text.
        if self._delimiter == "\t" and problem == _BAD_QUOTE and self.raw.count("\t") + 1 == self._width:
            return self.raw.removesuffix("\n").split("\t")
        raise _BadRowError(problem)


class _StrayQuotes:
    """Heuristics for quotes that the `csv` module rejects, or takes for a cell of several lines."""

    def __init__(self, header: str, delimiter: str) -> None:
        escaped = re.escape(delimiter)
        # A comma in prose has a space after it. One between cells has not, unless the header shows that habit.
        between_cells = escaped + ("" if delimiter + " " in header else "(?! )")
        self._between_cells = re.compile(between_cells)
        # Prose also has commas at the end of a line, as after "Hi", and in thousands.
        self._unlike_prose = re.compile(rf"(?!(?<=\d),\d{{3}}\b){between_cells}(?!\n)")
        self._quoted_cell = re.compile(rf'("(?:[^"]|"")*+")(?: +(?={escaped}|$))?')

    def without_spaces_after(self, lines: Sequence[Line]) -> list[Line]:
        """Remove spaces after quoted cells, since `csv` allows them only before one."""
        texts = self._quoted_cell.sub(r"\1", "".join(line.text for line in lines)).split("\n")
        return [
            Line(line.number, text + "\n" * line.text.endswith("\n")) for line, text in zip(lines, texts, strict=False)
        ]

    def encloses_rows(self, lines: Sequence[Line], cells: Sequence[str], width: int) -> bool:
        """Whether a row of several lines is likelier rows between two stray quotes than a cell with line breaks."""
        first, last = (len(self._between_cells.findall(line.text)) + 1 for line in (lines[0], lines[-1]))
        return first >= last == width and any("\n" in cell and self._unlike_prose.search(cell) for cell in cells)
