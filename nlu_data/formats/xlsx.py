"""One sheet of an Excel workbook, row by row. A row's number stands for its line."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils import get_column_letter
from openpyxl.utils.exceptions import InvalidFileException

from nlu_data.columns import list_names
from nlu_data.errors import DataError
from nlu_data.formats.header import column_names, find_header, is_repeated_header
from nlu_data.formats.lines import Line
from nlu_data.formats.records import Record
from nlu_data.formats.source import Source
from nlu_data.formats.xlsx_cells import UNSAVED_FORMULA, filled_rows, plain_rows


def read_xlsx(source: Source, stream: IO[bytes]) -> Iterator[Record]:
    # They are about styles and extensions that would be lost on saving, and nothing is saved.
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
        if not wanted and sheet is not tables[0][0] and next(plain_rows(source, sheet), None):
            source.passed_over[f"sheet {sheet.title!r}"] += 1
    return tables[0]


def _as_lines(source: Source, sheet: Any) -> Iterator[Line]:
    """A header is found as in a text file."""
    for number, cells in plain_rows(source, sheet):
        yield Line(number, "\t".join(" ".join(str(cell or "").replace('"', "").split()) for cell in cells))


def _records(source: Source, sheet: Any, header: int) -> Iterator[Record]:
    rows = (row for row in filled_rows(source, sheet) if row[0] >= header)
    try:
        names = column_names(["" if cell is None else str(cell) for cell in next(rows)[1]])
    except DataError as error:
        raise source.error(header, str(error)) from error
    source.form.names = names
    read = [name for name in names if source.columns.field_of(name)]
    for number, cells in rows:
        fields = dict.fromkeys(names, None) | dict(zip(names, cells, strict=False))
        if is_repeated_header(source, number, fields):
            continue
        # Unlike text between delimiters, a cell cannot slip, so one beyond the header is only a note.
        beyond = enumerate(cells[len(names) :], start=len(names) + 1)
        fields.update((f"column {get_column_letter(at)}", cell) for at, cell in beyond if cell is not None)
        broken = next((name for name in read if fields[name] in (*ERROR_CODES, UNSAVED_FORMULA)), None)
        problem = broken and f"{broken!r} holds {fields[broken]}: correct it, and save the workbook in a spreadsheet"
        yield Record(number, fields, problem)
