"""Prevents CSV injection: escapes cells that a spreadsheet would run as formulas, and unescapes them on reading."""

import re
from functools import cache

from nlu_data.file_formats import DELIMITERS

# A formula is escaped with a leading apostrophe. A text that already has one gets another, so that unescaping is
# lossless.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NUMBER = r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?"
_QUOTED_NUMBER = re.compile(f"'*{_NUMBER}")
_DECIMAL_COMMA = re.compile(r"[+-][0-9.]+,[0-9]+")
# A number, a smiley and a bullet point are common after a comma or a line break, and cannot run anything.
_HARMLESS = rf"{_NUMBER}[\]}}]*(?:[{DELIMITERS}\r\n]|\Z)|[=-]\)|- [^(|\r\n]*+(?![(|])"
_INNER_FORMULA = rf"""'*"*(?!{_HARMLESS})(?: *=|[+\-@])"""
# This matches wherever a formula might start, in a row whose cells are each prefixed with NUL.
_SUSPECT = re.compile(rf"""[\0{DELIMITERS}\r\n](?:['"=+\-@\uff1d\uff0b\uff0d\uff20]| +=|(?<=\0)\s)""")


def escape_row(cells: list[str], delimiter: str) -> list[str]:
    """Escape each cell. Most rows have nothing to escape, which one search of the whole row shows."""
    return [escape_cell(cell, delimiter) for cell in cells] if _SUSPECT.search("\0" + "\0".join(cells)) else cells


def escape_cell(text: str, delimiter: str) -> str:
    """Put an apostrophe before a formula at the start of the text, or after another delimiter or a line break in it.

    A spreadsheet splits at its own locale's delimiter. If that is not the file's, quotes no longer protect a cell, and
    a formula could start in the middle of it.
    """
    text = _inner_formula_pattern(delimiter, "").sub(r"\1'", text)
    return f"'{text}" if _is_formula(text) and not _DECIMAL_COMMA.fullmatch(text) else text


def unescape_cell(cell: str, delimiter: str) -> str:
    """Undo `escape_cell`."""
    if "'" not in cell:
        return cell
    return _inner_formula_pattern(delimiter, "'").sub(
        r"\1", cell[1:] if cell.startswith("'") and _is_formula(cell) else cell
    )


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _QUOTED_NUMBER.fullmatch(text)


@cache
def _inner_formula_pattern(delimiter: str, apostrophe: str) -> re.Pattern[str]:
    return re.compile(rf"([{DELIMITERS.replace(delimiter, '')}\r\n]){apostrophe}(?={_INNER_FORMULA})")
