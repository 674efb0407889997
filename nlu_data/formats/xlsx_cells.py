"""A sheet's cells as a person sees them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any

from openpyxl.utils import coordinate_to_tuple
from openpyxl.utils.escape import unescape

from nlu_data.formats.json_values import Typed
from nlu_data.formats.source import Source

MAX_ROWS = 1_048_576
UNSAVED_FORMULA = "a formula with no saved result"

Cells = list[object]

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
# A formula whose result is the empty string has the type "str".
_UNSAVED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>')
_OVERLAP_BYTES = 1 << 14


def plain_rows(source: Source, sheet: Any) -> Iterator[tuple[int, Cells]]:
    """Yield the rows that hold anything, with their numbers."""
    return (row for row in _all_rows(source, sheet) if _is_filled(row[1]))


def filled_rows(source: Source, sheet: Any) -> Iterator[tuple[int, Cells]]:
    """As `plain_rows`, where a cell that is merged down several rows is in each of them."""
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
    return Typed(str(cell), cell) if isinstance(cell, date | time | timedelta) else cell


def _is_filled(cells: Cells) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def _put(cells: Cells, column: int, value: object) -> None:
    cells.extend([None] * (column - len(cells)))
    cells[column - 1] = value


def _scan(sheet: Any) -> tuple[dict[int, dict[int, int]], dict[int, set[int]]]:
    """Find by row the merges that start there, and the formulas never worked out.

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
