"""Writes JSON Lines and JSON, and CSV and TSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import BinaryIO

from nlu_data.readers.formats.delimited import disarm_row
from nlu_data.readers.json_values import to_json
from nlu_data.readers.records import Fields, WriteRow
from nlu_data.writers.table import Layout, WaitingRows, as_text, waiting_rows

_FRACTION = re.compile(r"[+-]?\d+([.,])\d+")


@contextmanager
def write_jsonl(stream: BinaryIO, layout: Layout) -> Iterator[WriteRow]:
    def write(fields: Fields) -> None:
        stream.write(to_json(fields) + b"\n")

    yield write


@contextmanager
def write_json(stream: BinaryIO, layout: Layout) -> Iterator[WriteRow]:
    joints = chain([b"\n"], repeat(b",\n"))

    def write(fields: Fields) -> None:
        stream.write(next(joints) + to_json(fields))

    stream.write(b"[")
    yield write
    stream.write(b"\n]\n")


@contextmanager
def write_delimited(stream: BinaryIO, layout: Layout, delimiter: str) -> Iterator[WriteRow]:
    with waiting_rows(layout) as rows:
        yield lambda fields: rows.add({n: v if type(v) is str else as_text(v) for n, v in fields.items()})
        if delimiter == ",":
            delimiter = layout.form.delimiter or delimiter
        columns = rows.columns
        fractions = [name for name, kind in layout.last_columns.items() if kind is float]
        with_comma = fractions if delimiter == ";" and _has_decimal_commas(rows, layout) else []
        text = io.TextIOWrapper(stream, encoding=_encoding(rows, layout, delimiter), newline="")
        try:
            table = csv.writer(text, delimiter=delimiter)
            text.write("\ufeff" * text.encoding.startswith("utf-16"))
            table.writerow(disarm_row(columns, delimiter))
            for row in rows:
                cells = row | {name: row.get(name, "").replace(".", ",") for name in with_comma} if with_comma else row
                table.writerow(disarm_row([cells.get(name, "") for name in columns], delimiter))
        finally:
            text.detach()


def _has_decimal_commas(rows: WaitingRows, layout: Layout) -> bool:
    """Where the comma is the decimal mark, Excel saves with semicolons and takes a point to part thousands.

    The file's own numbers decide. If it has none, only a sign that Excel saved it is a reason to trouble programs.
    """
    cells = (cell for row in rows for name, cell in row.items() if name not in layout.last_columns)
    marks = {found[1] for found in map(_FRACTION.fullmatch, cells) if found}
    return "," in marks if marks else bool(layout.form.marked or layout.form.code_page)


def _encoding(rows: WaitingRows, layout: Layout, delimiter: str) -> str:
    """Without a byte-order mark Excel garbles all but ASCII. Programs, on the other hand, trip over one."""
    form = layout.form
    if form.marked:
        # Excel splits UTF-16 at tabs alone.
        return form.marked if form.marked != "utf-8" and delimiter == "\t" else "utf-8-sig"
    for_excel = layout.for_editing or form.code_page
    return "utf-8-sig" if for_excel and not all(as_text(row).isascii() for row in rows) else "utf-8"
