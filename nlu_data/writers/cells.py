"""A field's value as a table's cell."""

from decimal import Decimal

from nlu_data.formats.json_values import Number, to_json


def as_text(value: object) -> str:
    """Lists and objects become JSON."""
    if value is None or value != value:
        return ""
    return str(value) if isinstance(value, str | float) else to_json(value).decode()


def as_number(text: str) -> int | float | Number:
    """The 64-bit number that has every digit written, or else the digits themselves."""
    if text.removeprefix("-").isdecimal():
        return int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**63 else Number(text)
    number = float(text)
    if repr(number) == text:
        return number
    # Decimal refuses an exponent of 19 digits.
    if len(text.lower().partition("e")[2]) > 4:
        return Number(text)
    written = Decimal(text)
    rounded = f"{number:.{len(written.as_tuple().digits)}g}"
    return number if written in (Decimal(repr(number)), Decimal(rounded)) else Number(text)
