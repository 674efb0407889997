"""Reads a pandas, Polars or Arrow table as the Parquet reader would read it. A row's number, from 1, is its line."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
from narwhals.exceptions import DuplicateError

from nlu_data.errors import DataError
from nlu_data.readers.arrow_values import values_of
from nlu_data.readers.columns import Columns, column_named, list_names, option_for
from nlu_data.readers.json_values import TypedText
from nlu_data.readers.options import ReadOptions
from nlu_data.readers.order.keys import order_columns
from nlu_data.readers.records import Record
from nlu_data.readers.source import FileProperties, Source

_BATCH_ROWS = 4096
_NOT_ARROW = (pa.ArrowException, OverflowError, TypeError, ValueError)


class _Unreadable(str):
    """Stands for a cell, and says what it holds."""


def as_frame(table: object) -> nw.DataFrame[Any]:
    try:
        frame = nw.from_native(table, pass_through=True)
    except DuplicateError as error:
        raise DataError(f"the table has two columns of one name: rename one. {error}") from error
    if not isinstance(frame, nw.DataFrame):
        raise DataError(
            f"expected a pandas or Polars DataFrame or an Arrow Table, and got a {type(table).__name__}: collect a "
            "lazy table first, make a table of a column or a list, or call label_spark or label_ray"
        )
    return frame


def table_source(frame: nw.DataFrame[Any], options: ReadOptions, also: Collection[str]) -> Source:
    """Make a source whose records have only the columns that a turn is read from, and those named in `also`."""
    series = {str(name): frame.get_column(name) for name in frame.columns} | _index_levels(frame, also)
    columns, names = Columns(options), tuple(series)
    wanted = {*_turn_columns(names, columns, options), *also}
    # Only these make a row fail by holding an odd object.
    strict = [name for name in columns.of_row(names, False) if name]
    read = {name: column for name, column in series.items() if name in wanted}
    records = partial(_records, read, strict)
    return Source(Path("the table"), options, columns, "table", properties=FileProperties(list(names)), table=records)


def column_values(column: nw.Series[Any]) -> list[object]:
    # Arrow would give a column of Python's times one offset, whatever their speakers' were.
    if column.dtype not in (nw.Object, nw.Unknown):
        with suppress(*_NOT_ARROW):
            array = column.to_arrow()
            return [value for chunk in getattr(array, "chunks", [array]) for value in values_of(chunk)]
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return [None if is_null else _cell_value(cell) for cell, is_null in cells]


def _cell_value(cell: object) -> object:
    if isinstance(cell, datetime):
        return TypedText(str(cell), cell)
    try:
        return values_of(pa.array([cell], from_pandas=True))[0]
    except UnicodeError:
        return _Unreadable("half of a surrogate pair")
    except _NOT_ARROW:
        return cell if isinstance(cell, int) else _Unreadable(f"a {type(cell).__name__}")


def _index_levels(frame: nw.DataFrame[Any], ignored: Collection[str]) -> dict[str, nw.Series[Any]]:
    """The named levels of pandas's index, which often hold the conversation and the turn's number."""
    index = nw.maybe_get_index(frame)
    return {
        name: nw.from_native(index.get_level_values(level).to_series(), series_only=True)
        for level, name in enumerate(index.names if index is not None else ())
        if index is not None and isinstance(name, str) and name not in (*frame.columns, *ignored)
    }


def _turn_columns(names: tuple[str, ...], columns: Columns, options: ReadOptions) -> list[str | None]:
    """Raise `DataError` for what would fail every row."""
    named = {option_for(field): name for field, name in columns.named.items()}
    for option, name in (named | {"--now-column": options.now_column, "--order-by": options.order_by}).items():
        if name and not column_named(names, name):
            raise DataError(f"{option} names {name!r}, and the table has no such column (found {list_names(names)})")
    text, speaker, conversation, _ = columns.of_row(names, False)
    if text is None:
        found = list_names(names) or "no columns"
        raise DataError(f"the table has no text (found {found}): name that column 'text', or give {option_for('text')}")
    given = [column_named(names, name) for name in (options.now_column, options.order_by) if name]
    # The order is checked only within conversations, and a time of day is sorted with its date.
    order = order_columns(names) if conversation and not options.file_order else []
    return [text, conversation, *([speaker] if speaker else columns.possible_speakers(names)), *given, *order]


def _records(series: dict[str, nw.Series[Any]], strict: list[str]) -> Iterator[Record]:
    names = list(series)
    for start in range(0, len(series[names[0]]), _BATCH_ROWS):
        columns = [column_values(column[start : start + _BATCH_ROWS]) for column in series.values()]
        problems = {
            row: f"{name!r} holds {value}: give one string"
            for name in strict
            for row, value in enumerate(columns[names.index(name)])
            if type(value) is _Unreadable
        }
        for row, values in enumerate(zip(*columns, strict=True)):
            yield Record(start + row + 1, dict(zip(names, values, strict=True)), problems.get(row))
