"""Finding a table's header, and from it the delimiter."""

import csv
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from nlu_data.columns import USUAL_NAMES, field_of, list_names
from nlu_data.errors import DataError
from nlu_data.formats.lines import NOT_UTF8, Line, is_text, place

MAX_TITLE_LINES = 20

_DELIMITERS = ",;\t|"
# A table of one column has no delimiter, so its commas are text. No line of text holds this character.
_NO_DELIMITER = "\x00"

_log = logging.getLogger(__name__)


def header_delimiter(line: Line, above: Sequence[Line] = ()) -> str | None:
    """Return the table's delimiter if this line is its header."""
    delimiter, cells = _split(line)
    fields = set(map(field_of, cells)) - {None}
    if "text" not in fields:
        return None
    # Under rows as wide as itself, a line with one familiar word in it is one more row of a table that has no header.
    if len(fields) == 1 and any(len(_split(title)[1]) >= len(cells) for title in above):
        return None
    return delimiter if delimiter in line.text else _NO_DELIMITER


def find_header(path: Path, lines: Iterator[Line]) -> tuple[Line, str] | None:
    """Consume the lines up to the header, and return it with the delimiter. A file with nothing in it has neither."""
    above: list[Line] = []
    for line in lines:
        if delimiter := header_delimiter(line, above):
            if above:
                _log.warning("%s: this is the header; the lines above it are not read", place(path, line.number))
            return line, delimiter
        if line.text.strip(_DELIMITERS + ' "\n'):
            above.append(line)
        if len(above) > MAX_TITLE_LINES:
            break
    if not above:
        return None
    likeliest = max(above, key=lambda line: len(set(map(field_of, _split(line)[1])) - {None}))
    if not is_text(likeliest.text):
        raise DataError(f"{place(path, likeliest.number)}: {NOT_UTF8}")
    raise DataError(
        f"{place(path, likeliest.number)}: no header names a text column (found {list_names(_split(likeliest)[1])}): "
        f"start the table with a header in which one column is named text, {', '.join(USUAL_NAMES['text'])}"
    )


def column_names(cells: Sequence[str]) -> list[str]:
    """Name the columns up to the last that has a name. Spreadsheets pad rows with nameless ones after it."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise DataError(f"{count} columns are named {name[:40]!r}: give each a name of its own")
    return [name or f"column {number}" for number, name in enumerate(names, start=1)]


def _split(line: Line) -> tuple[str, list[str]]:
    """Return the delimiter that finds the most familiar names, or else the most cells, and the filled cells."""
    text = line.text[: csv.field_size_limit()]
    splits = {
        delimiter: [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
        for delimiter in _DELIMITERS
    }
    best = max(splits, key=lambda each: (sum(field_of(cell) is not None for cell in splits[each]), len(splits[each])))
    return best, list(filter(None, splits[best]))
