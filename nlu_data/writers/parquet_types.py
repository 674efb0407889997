"""Infers the Arrow type of a column that did not come from a Parquet file."""

from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa

from nlu_data.readers.json_values import RawNumber, TypedText
from nlu_data.writers.table import as_number

# Objects with more keys than this are lookup tables, and a struct would give every row every key.
_MAX_MEMBERS = 256
# Readers of Parquet refuse a deep schema.
_MAX_DEPTH = 16


class _Long:
    """A whole number that a float would round."""


# Each type, and the kinds of value that it holds exactly.
_SCALARS: dict[pa.DataType, set[type]] = {
    pa.string(): {str},
    pa.bool_(): {bool},
    pa.int64(): {int, _Long},
    pa.float64(): {int, float},
    pa.timestamp("us"): {datetime},
    pa.date32(): {date},
    pa.time64("us"): {time},
    pa.duration("us"): {timedelta},
}


class InferredType:
    """Finds the Arrow type that holds all the values added so far."""

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._kinds: set[type] = set()
        # By key, or under None for the items of lists.
        self._inner: dict[str | None, InferredType] = {}

    def add(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        if TypedText in kinds:
            # A time that is held as a tick count must not become an integer column.
            held = {type(value.value) for value in values if type(value) is TypedText}
            kinds = kinds - {TypedText} | {TypedText if kind is int else kind for kind in held}
        if int in kinds and any(type(value) is int and abs(value) > 2**53 for value in values):
            kinds.add(_Long)
        self._kinds |= kinds
        if self._depth == _MAX_DEPTH:
            return
        inner: dict[str | None, list[Any]] = {}
        if self._kinds == {list}:
            inner[None] = [item for value in values if value for item in value]
        elif self._kinds == {dict} and len(self._inner) <= _MAX_MEMBERS:
            for name, member in (pair for value in values if value for pair in value.items()):
                inner.setdefault(name, []).append(member)
        for name, members in inner.items():
            self._inner.setdefault(name, InferredType(self._depth + 1)).add(members)

    @property
    def type(self) -> pa.DataType | None:
        """None if no type holds all the values."""
        if self._kinds not in ({list}, {dict}):
            return next((kind for kind, held in _SCALARS.items() if self._kinds <= held), None)
        inner = {name: each.type for name, each in self._inner.items()}
        if not 0 < len(inner) <= _MAX_MEMBERS or any(kind is None for kind in inner.values()):
            return None
        return pa.list_(inner[None]) if None in inner else pa.struct(inner)


def with_numbers(value: Any) -> object:
    """Convert each `RawNumber` in a value to an int or a float, where that loses no digit."""
    kind = type(value)
    if kind is list:
        return list(map(with_numbers, value))
    if kind is dict:
        return {name: with_numbers(member) for name, member in value.items()}
    return as_number(str(value)) if kind is RawNumber else value
