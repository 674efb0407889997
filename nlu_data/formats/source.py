"""A file, a folder or standard input, and what has been learnt while reading it."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nlu_data.columns import Columns
from nlu_data.errors import DataError
from nlu_data.excerpts import name_some
from nlu_data.formats.lines import place, source_name
from nlu_data.read_options import ReadOptions

# Every row of these has the same columns.
TABLE_FORMATS = ("csv", "tsv", "xlsx")
# These have no columns for a user to name.
FIXED_FORMATS = ("text", "rasa", "dialogflow", "seq-in", "dailydialog")

_log = logging.getLogger(__name__)


@dataclass
class Form:
    """How a file was saved, so that its rows can be written back alike."""

    # The first record's fields, or the header of a table that has no rows.
    names: list[str] = field(default_factory=list)
    # Of a CSV file.
    delimiter: str = ""
    # Of CSV or TSV: the encoding that its byte-order mark shows, and whether the user had to name one.
    marked: str = ""
    code_page: bool = False
    # Of Parquet: its Arrow schema, and the values of its dictionary columns, in their order.
    schema: Any = None
    categories: dict[str, Any] = field(default_factory=dict)


@dataclass
class Source:
    path: Path
    options: ReadOptions
    columns: Columns
    format: str = ""
    # Whatever is not read as a row, counted by kind, so that nothing is dropped silently.
    passed_over: Counter[str] = field(default_factory=Counter)
    form: Form = field(default_factory=Form)

    @classmethod
    def at(cls, path: Path, options: ReadOptions) -> "Source":
        return cls(path, options, Columns(options))

    @property
    def name(self) -> str:
        return source_name(self.path)

    def place(self, line: int) -> str:
        return place(self.path, line)

    def error(self, line: int, cause: str) -> DataError:
        return DataError(f"{self.place(line)}: {cause}")

    def warn_of_passed_over(self) -> None:
        if self.passed_over:
            _log.warning("%s: %s", self.name, self.describe_passed_over())

    def describe_passed_over(self) -> str:
        kinds = [kind if count == 1 else f"{kind} ({count:,})" for kind, count in self.passed_over.items()]
        return f"passed over: {name_some(kinds)}"
