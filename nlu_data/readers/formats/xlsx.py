"""Reads one sheet of an Excel workbook, row by row. Messages give a row's number as its line."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time, timedelta
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.utils.exceptions import InvalidFileException

from nlu_data.errors import DataError
from nlu_data.readers.columns import list_names
from nlu_data.readers.formats.header import column_names, find_header, is_repeated_header
from nlu_data.readers.json_values import TypedText
from nlu_data.readers.lines import Line
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source

MAX_ROWS = 1_048_576
UNSAVED_FORMULA = "a formula with no saved result"

Cells = list[object]

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
# A formula whose result is the empty string has the type "str".
_UNSAVED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>')
_OVERLAP_BYTES = 1 << 14


def read_xlsx(source: Source, stream: IO[bytes]) -> Iterator[Record]:
    # The warnings concern styles and extensions that would be lost on saving, and nothing is saved here.
    warnings.filterwarnings("ignore", module=r"openpyxl\.")
    try:
        with closing(load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as workbook:
            yield from _records(source, *_choose_sheet(source, workbook.worksheets))
    except (InvalidFileException, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise DataError(f"cannot read {source.name} as xlsx ({str(error)[:200]}): save it again") from error


def _choose_sheet(source: Source, sheets: list[Any]) -> tuple[Any, int]:
    """Return the one sheet that holds a table, and its header's row."""
    if wanted := source.options.sheet:
        candidates = [sheet for sheet in sheets if sheet.title.strip().casefold() == wanted.strip().casefold()]
        if not candidates:
            raise DataError(f"{source.name} has no sheet {wanted!r} (found {list_names(s.title for s in sheets)})")
    else:
        candidates = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tables, errors = [], []
    for sheet in candidates:
        try:
            if found := find_header(source, _as_lines(source, sheet)):
                tables.append((sheet, found[0].number))
        except DataError as error:
            errors.append(DataError(f"{error} (in sheet {sheet.title!r})"))
    if not tables:
        raise errors[0] if errors else DataError(f"{source.name} has no rows")
    if len(tables) > 1:
        titles = list_names(sheet.title for sheet, _ in tables)
        raise DataError(f"{source.name} has a table in each of the sheets {titles}: choose one with --sheet")
    for sheet in sheets:
        if not wanted and sheet is not tables[0][0] and next(_nonempty_rows(source, sheet), None):
            source.skip(f"sheet {sheet.title!r}")
    return tables[0]


def _as_lines(source: Source, sheet: Any) -> Iterator[Line]:
    """Render the rows as TSV lines, so that the header is found as in a text file."""
    for number, cells in _nonempty_rows(source, sheet):
        yield Line(number, "\t".join(" ".join(str(cell or "").replace('"', "").split()) for cell in cells))


def _records(source: Source, sheet: Any, header: int) -> Iterator[Record]:
    rows = (row for row in _unmerged_rows(source, sheet) if row[0] >= header)
    try:
        names = column_names(["" if cell is None else str(cell) for cell in next(rows)[1]])
    except DataError as error:
        raise source.error(header, str(error)) from error
    source.properties.names = names
    read = [name for name in names if source.columns.field_of(name)]
    for number, cells in rows:
        fields = dict.fromkeys(names, None) | dict(zip(names, cells, strict=False))
        if is_repeated_header(source, number, fields):
            continue
        # Unlike in CSV, a cell cannot end up in the wrong column, so one beyond the header is kept as an extra field.
        beyond = enumerate(cells[len(names) :], start=len(names) + 1)
        fields.update((f"column {get_column_letter(at)}", cell) for at, cell in beyond if cell is not None)
        broken = next((name for name in read if fields[name] in (*ERROR_CODES, UNSAVED_FORMULA)), None)
        problem = broken and f"{broken!r} holds {fields[broken]}: correct it, and save the workbook in a spreadsheet"
        yield Record(number, fields, problem)


def _nonempty_rows(source: Source, sheet: Any) -> Iterator[tuple[int, Cells]]:
    """Yield the rows that hold anything, with their numbers."""
    return (row for row in _all_rows(source, sheet) if _is_filled(row[1]))


def _unmerged_rows(source: Source, sheet: Any) -> Iterator[tuple[int, Cells]]:
    """Like `_nonempty_rows`, but repeat a vertically merged cell in each of its rows, and mark unsaved formulas."""
    merged, unsaved = _scan(sheet)
    carried: dict[int, tuple[int, object]] = {}
    for number, cells in _all_rows(source, sheet):
        for column in unsaved.get(number, ()):
            _put(cells, column, UNSAVED_FORMULA)
        filled = _is_filled(cells)
        for column, (last, value) in carried.items():
            if number <= last:
                _put(cells, column, value)
        for column, last in merged.get(number, {}).items():
            carried[column] = last, cells[column - 1] if column <= len(cells) else None
        if filled:
            yield number, cells


def _all_rows(source: Source, sheet: Any) -> Iterator[tuple[int, Cells]]:
    # Some programs declare too small a size, and openpyxl would stop at it.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
        if number > MAX_ROWS:
            raise source.error(number, f"the sheet is longer than Excel's limit of {MAX_ROWS:,} rows: save it as CSV")
        yield number, list(map(_value, cells))


def _value(cell: object) -> object:
    if isinstance(cell, str):
        return unescape(cell).replace("\r\n", "\n") if "_x" in cell or "\r" in cell else cell
    return TypedText(str(cell), cell) if isinstance(cell, date | time | timedelta) else cell


def _is_filled(cells: Cells) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def _put(cells: Cells, column: int, value: object) -> None:
    cells.extend([None] * (column - len(cells)))
    cells[column - 1] = value


def _scan(sheet: Any) -> tuple[dict[int, dict[int, int]], dict[int, set[int]]]:
    """Find vertically merged cells and formulas with no saved result, by row.

    When it streams, openpyxl shows both as empty cells, which would silently lose a label or a conversation's id.
    """
    merged: defaultdict[int, dict[int, int]] = defaultdict(dict)
    unsaved: defaultdict[int, set[int]] = defaultdict(set)
    block = b""
    with sheet._get_source() as xml:
        while more := xml.read(1 << 20):
            block = block[-_OVERLAP_BYTES:] + more
            for first, last_row in _MERGED.findall(block):
                row, column = coordinate_to_tuple(first.decode())
                merged[row][column] = int(last_row)
            for cell in _UNSAVED.findall(block) if b"<f" in block else ():
                row, column = coordinate_to_tuple(cell.decode())
                unsaved[row].add(column)
    return merged, unsaved
