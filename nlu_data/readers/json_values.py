"""Decodes and encodes JSON without loss: every number is written back exactly as it was read."""

import json
from collections import Counter
from decimal import Decimal
from typing import Self

import orjson

from nlu_data.errors import DataError
from nlu_data.readers.records import Fields

UNUSABLE = "the JSON holds half of a \\u surrogate pair, or is nested too deeply"


class RawNumber(str):
    """A JSON number as it was written, so that `1.50` keeps its zero and a long id all its digits."""

    __slots__ = ()


class TypedText(str):
    """The text of a value that JSON has no type for, such as a date. A writer that has the type writes `value`."""

    __slots__ = ("value",)
    value: object

    def __new__(cls, text: str, value: object = None) -> Self:
        typed = super().__new__(cls, text)
        typed.value = value
        return typed


class _Repeated(Fields):
    """An object with a duplicate key. `check_value` refuses it after decoding, so that the reader can continue."""

    key = ""


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_as_written, option=orjson.OPT_PASSTHROUGH_SUBCLASS)


def check_value(value: object) -> None:
    """Raise `DataError` for a value that is ambiguous or cannot be written back, while only its own row would fail."""
    try:
        to_json(value)
    except orjson.JSONEncodeError as error:
        raise DataError(str(error.__cause__) if isinstance(error.__cause__, DataError) else UNUSABLE) from error


def syntax_problem(error: json.JSONDecodeError, column: int) -> str:
    return f"not valid JSON ({error.msg.removesuffix(' at')} at column {column})"


def _as_written(value: RawNumber | TypedText | _Repeated) -> object:
    if isinstance(value, _Repeated):
        raise DataError(f"the key {value.key[:40]!r} appears twice: keep one")
    if isinstance(value, TypedText) and not isinstance(value.value, Decimal):
        return str(value) or None
    return orjson.Fragment(value.encode())


def _object(pairs: list[tuple[str, object]]) -> Fields:
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return fields
    repeated = _Repeated(fields)
    [(repeated.key, _)] = Counter(name for name, _ in pairs).most_common(1)
    return repeated


# NaN is how pandas writes a missing value.
DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=RawNumber, parse_float=RawNumber, parse_constant=lambda _: None, strict=False
)
