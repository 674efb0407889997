"""Converts Arrow arrays to Python values that any writer can write, and back again without loss."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any
from uuid import UUID

import pyarrow as pa
from pyarrow import types

from nlu_data.readers.json_values import TypedText

_EPOCH = datetime(1970, 1, 1)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def values_of(array: pa.Array) -> list[Any]:
    """Convert an array to JSON-compatible values. Dates, decimals and the like become `TypedText`."""
    kind = array.type
    if _is_plain(kind):
        return list(array.to_pylist())
    if types.is_dictionary(kind):
        return values_of(array.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return _each(lambda value: TypedText(str(UUID(bytes=value)), value), array.storage)
        return values_of(array.storage)
    if types.is_struct(kind):
        names = [field.name for field in kind]
        members = zip(array.is_valid().to_pylist(), *map(values_of, array.flatten()), strict=True)
        return [dict(zip(names, values, strict=True)) if valid else None for valid, *values in members]
    if types.is_map(kind):
        entries = values_of(array.view(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
        return [each and [list(entry.values()) for entry in each] for each in entries]
    if types.is_nested(kind):
        import pyarrow.compute as pc

        items, lengths = iter(values_of(array.flatten())), pc.list_value_length(array).to_pylist()
        return [None if length is None else list(islice(items, length)) for length in lengths]
    if types.is_temporal(kind):
        return _times(array)
    if types.is_float16(kind):
        return values_of(array.cast(pa.float32()))
    return _each((lambda value: TypedText(str(value), value)) if types.is_decimal(kind) else _from_bytes, array)


def array_of(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Undo `values_of`."""
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, array_of(values, kind.storage_type))
    array = pa.array([_stored(value, kind) for value in values], _buildable(kind))
    return array if array.type == kind else array.cast(kind)


def _is_plain(kind: pa.DataType) -> bool:
    """Whether JSON can represent values of this type as they are."""
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _is_plain(kind.value_type)
    return bool(types.is_integer(kind)) or kind.id in _PLAIN


_PLAIN = {
    kind.id
    for kind in (pa.null(), pa.bool_(), pa.float32(), pa.float64(), pa.string(), pa.large_string(), pa.string_view())
}


def _each(convert: Callable[[Any], object], array: pa.Array) -> list[object]:
    return [None if value is None else convert(value) for value in array.to_pylist()]


def _from_bytes(value: bytes) -> object:
    # Some writers do not mark their strings as text.
    with suppress(UnicodeError):
        return value.decode()
    return {"base64": b64encode(value).decode()}


def _times(array: pa.Array) -> list[TypedText | None]:
    kind = array.type
    ticks = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    values = [None if each is None else _time(each, kind) for each in ticks]
    if types.is_duration(kind):
        texts = [f"{value} {kind.unit}" if isinstance(value, int) else str(value) for value in values]
    else:
        texts = array.cast(pa.string()).to_pylist()
    return [None if value is None else TypedText(text, value) for text, value in zip(texts, values, strict=True)]


def _time(ticks: int, kind: pa.DataType) -> object:
    """Return a Python date or time, or Arrow's tick count for one with a zone, nanoseconds or a year past 9999."""
    with suppress(OverflowError):
        if types.is_date(kind):
            return date(1970, 1, 1) + timedelta(ticks if types.is_date32(kind) else ticks // 86_400_000)
        microseconds, nanoseconds = divmod(ticks * _NANOSECONDS[kind.unit], 1000)
        if not nanoseconds and not getattr(kind, "tz", None):
            span = timedelta(microseconds=microseconds)
            if types.is_duration(kind):
                return span
            return (_EPOCH + span).time() if types.is_time(kind) else _EPOCH + span
    return ticks


def _stored(value: Any, kind: pa.DataType) -> object:
    if isinstance(value, TypedText):
        return value.value
    if not isinstance(value, list | dict) or _is_plain(kind):
        return value
    if isinstance(kind, pa.BaseExtensionType):
        return _stored(value, kind.storage_type)
    if types.is_map(kind):
        return [(_stored(key, kind.key_type), _stored(item, kind.item_type)) for key, item in value]
    if isinstance(value, list):
        item_type = kind.value_type
        return [_stored(item, item_type) for item in value]
    if types.is_struct(kind):
        return {field.name: _stored(value.get(field.name), field.type) for field in kind}
    return b64decode(value["base64"])


def _buildable(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that pyarrow can build from Python values."""

    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(_buildable(field.type))

    if isinstance(kind, pa.BaseExtensionType):
        return _buildable(kind.storage_type)
    if types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted)
    if types.is_nested(kind) and (item := inner(kind.value_field)) != kind.value_field:
        return pa.list_(item, getattr(kind, "list_size", -1))
    return pa.float32() if types.is_float16(kind) else kind
