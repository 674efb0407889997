"""Writes JSON Lines and JSON, and CSV and TSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, repeat
from typing import BinaryIO

from nlu_data.csv_formulas import escape_row
from nlu_data.readers.json_values import to_json
from nlu_data.readers.records import Fields
from nlu_data.writers.table import Layout, SpooledRows, WriteRow, cell_text, output_delimiter, spooled_rows

_FRACTION = re.compile(r"[+-]?\d+([.,])\d+")


@contextmanager
def write_jsonl(stream: BinaryIO, layout: Layout) -> Iterator[WriteRow]:
    def write(fields: Fields) -> None:
        stream.write(to_json(fields) + b"\n")

    yield write


@contextmanager
def write_json(stream: BinaryIO, layout: Layout) -> Iterator[WriteRow]:
    separators = chain([b"\n"], repeat(b",\n"))

    def write(fields: Fields) -> None:
        stream.write(next(separators) + to_json(fields))

    stream.write(b"[")
    yield write
    stream.write(b"\n]\n")


def write_csv(stream: BinaryIO, layout: Layout) -> AbstractContextManager[WriteRow]:
    return _write_delimited(stream, layout, ",")


def write_tsv(stream: BinaryIO, layout: Layout) -> AbstractContextManager[WriteRow]:
    return _write_delimited(stream, layout, "\t")


@contextmanager
def _write_delimited(stream: BinaryIO, layout: Layout, delimiter: str) -> Iterator[WriteRow]:
    with spooled_rows(layout) as rows:
        yield lambda fields: rows.add({n: v if type(v) is str else cell_text(v) for n, v in fields.items()})
        delimiter = output_delimiter(delimiter, layout.properties)
        columns = rows.columns
        fractions = [name for name, kind in layout.last_columns.items() if kind is float]
        with_comma = fractions if delimiter == ";" and _has_decimal_commas(rows, layout) else []
        text = io.TextIOWrapper(stream, encoding=_encoding(rows, layout, delimiter), newline="")
        try:
            table = csv.writer(text, delimiter=delimiter)
            text.write("\ufeff" * text.encoding.startswith("utf-16"))
            table.writerow(escape_row(columns, delimiter))
            for row in rows:
                cells = row | {name: row.get(name, "").replace(".", ",") for name in with_comma} if with_comma else row
                table.writerow(escape_row([cells.get(name, "") for name in columns], delimiter))
        finally:
            text.detach()


def _has_decimal_commas(rows: SpooledRows, layout: Layout) -> bool:
    """Whether to write confidences with a decimal comma, as Excel needs in locales that separate cells by semicolons.

    The input's own numbers decide. If it has none, commas are used only if its encoding suggests that Excel saved it,
    since other programs expect a point.
    """
    cells = (cell for row in rows for name, cell in row.items() if name not in layout.last_columns)
    marks = {found[1] for found in map(_FRACTION.fullmatch, cells) if found}
    return "," in marks if marks else bool(layout.properties.bom_encoding or layout.properties.legacy_encoding)


def _encoding(rows: SpooledRows, layout: Layout, delimiter: str) -> str:
    """Choose the encoding. Excel garbles non-ASCII text without a byte-order mark, but other programs trip over one."""
    properties = layout.properties
    if properties.bom_encoding:
        # Excel splits UTF-16 at tabs alone.
        return properties.bom_encoding if properties.bom_encoding != "utf-8" and delimiter == "\t" else "utf-8-sig"
    for_excel = layout.for_editing or properties.legacy_encoding
    return "utf-8-sig" if for_excel and not all(cell_text(row).isascii() for row in rows) else "utf-8"
