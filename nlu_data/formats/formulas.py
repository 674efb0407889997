"""The apostrophe that keeps a spreadsheet from running a cell of CSV as a formula: put on, and taken off again."""

import re
from functools import cache

# A text that has such an apostrophe of its own gets one more, so that taking one off gives every text back.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NUMBER = r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?"
_QUOTED_NUMBER = re.compile(f"'*{_NUMBER}")
_DECIMAL_COMMA = re.compile(r"[+-][0-9.]+,[0-9]+")

_DELIMITERS = ",;\t|"
# These are common after a comma or a line break, and can run nothing: a number, a smiley and a bullet point.
_HARMLESS = rf"{_NUMBER}[\]}}]*(?:[{_DELIMITERS}\r\n]|\Z)|[=-]\)|- [^(|\r\n]*+(?![(|])"
_INNER_FORMULA = rf"""'*"*(?!{_HARMLESS})(?: *=|[+\-@])"""
# Matches wherever either kind of formula might start, in cells that each follow a NUL.
_SUSPECT = re.compile(rf"""[\0{_DELIMITERS}\r\n](?:['"=+\-@\uff1d\uff0b\uff0d\uff20]| +=|(?<=\0)\s)""")


def disarm_row(cells: list[str], delimiter: str) -> list[str]:
    """One search clears most rows."""
    return [disarm(cell, delimiter) for cell in cells] if _SUSPECT.search("\0" + "\0".join(cells)) else cells


def disarm(text: str, delimiter: str) -> str:
    """A spreadsheet splits at its own locale's delimiter. If that is not the file's, quotes no longer hold a cell."""
    text = _inner(delimiter, "").sub(r"\1'", text)
    return f"'{text}" if _is_formula(text) and not _DECIMAL_COMMA.fullmatch(text) else text


def restore(cell: str, delimiter: str) -> str:
    if "'" not in cell:
        return cell
    return _inner(delimiter, "'").sub(r"\1", cell[1:] if cell.startswith("'") and _is_formula(cell) else cell)


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _QUOTED_NUMBER.fullmatch(text)


@cache
def _inner(delimiter: str, apostrophe: str) -> re.Pattern[str]:
    return re.compile(rf"([{_DELIMITERS.replace(delimiter, '')}\r\n]){apostrophe}(?={_INNER_FORMULA})")
