"""Writing Parquet. A column that was read from Parquet keeps its type, and any other gets one that fits."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from nlu_data.readers.arrow_values import array_of
from nlu_data.readers.json_values import Number, Typed, to_json
from nlu_data.readers.records import WriteRow
from nlu_data.writers.table import Layout, WaitingRows, as_number, as_text, waiting_rows

_GROUP_BYTES = 32 << 20
_OUR_TYPES = {str: pa.string(), float: pa.float64(), bool: pa.bool_()}
# What a column is called once it has made room for one of the answer's.
_MOVED = re.compile(r"input\.(\w+)(?:\.\d+)?")
_MISFITS = (pa.ArrowException, AttributeError, LookupError, OverflowError, TypeError, ValueError)

# Objects with more keys than this are lookup tables, and a struct would give every row every key.
_MOST_MEMBERS = 256
# Readers of Parquet refuse a deep schema.
_MOST_DEPTH = 16


@contextmanager
def write_parquet(stream: BinaryIO, layout: Layout) -> Iterator[WriteRow]:
    with waiting_rows(layout) as rows:
        yield lambda fields: rows.add(fields if layout.form.schema else {n: with_numbers(v) for n, v in fields.items()})
        columns = rows.columns
        found = {name: _field(name, columns, layout) for name in columns}
        schema = pa.schema(_fitted(rows, found, layout), _metadata(columns, layout))
        with ParquetWriter(stream, schema) as file:
            for batch in rows.batches(_GROUP_BYTES):
                for table in _tables(batch, schema, layout.form.categories):
                    file.write_table(table)


def _field(name: str, columns: Sequence[str], layout: Layout) -> pa.Field | None:
    """The field that a column is declared as, or that it had in the input, even inside a list of messages."""
    if name in layout.last_columns:
        return pa.field(name, _OUR_TYPES[layout.last_columns[name]])
    schema = layout.form.schema
    if schema is None or f"{name}.parts" in columns:
        return None
    outer = {field.name: field for field in schema}
    inner = {member.name: member for field in schema if field.name not in columns for member in _members(field)}
    fields = outer | inner if f"record.{name}" in columns else inner | outer
    fields = {f"record.{each}": field for each, field in outer.items()} | fields
    moved = _MOVED.fullmatch(name)
    field = fields.get(name, fields.get(moved[1] if moved else name.removesuffix(".parts")))
    return None if field is None else field.with_name(name)


def _members(field: pa.Field) -> Iterator[pa.Field]:
    """The fields of a list of structs, and of the lists of structs in those."""
    item = getattr(field.type, "value_type", pa.null())
    for member in item if pa.types.is_struct(item) else ():
        yield member
        yield from _members(member)


def _fitted(rows: WaitingRows, fields: dict[str, pa.Field | None], layout: Layout) -> list[pa.Field]:
    """Infer the types that are missing, or that no longer fit, as when a dialogue with no id was given one."""
    known = {name: field for name, field in fields.items() if field is not None}
    for batch in rows.batches() if layout.form.schema else ():
        for name in known.keys() - layout.last_columns.keys():
            kind = known[name].type.value_type if pa.types.is_dictionary(known[name].type) else known[name].type
            try:
                if array_of([row.get(name) for row in batch], kind).null_count:
                    known[name] = known[name].with_nullable(True)
            except _MISFITS:
                del known[name]
    inferred = {name: InferredType() for name in fields if name not in known}
    for batch in rows.batches() if inferred else ():
        for name, column in inferred.items():
            column.add([row.get(name) for row in batch])
    types = {name: column.type for name, column in inferred.items()}
    known |= {name: pa.field(name, pa.string() if kind is None else kind) for name, kind in types.items()}
    return [known[name] for name in fields]


def _metadata(columns: Sequence[str], layout: Layout) -> dict[bytes, bytes]:
    """Such as pandas's index and Hugging Face's labels. An entry that names a column that has moved would mislead."""
    schema = layout.form.schema
    if schema is None or not schema.metadata:
        return {}
    moved = [to_json(name) for name in schema.names if name not in columns or name in layout.last_columns]
    return {key: entry for key, entry in schema.metadata.items() if not any(name in entry for name in moved)}


def _tables(batch: list[dict[str, Any]], schema: pa.Schema, categories: dict[str, pa.Array]) -> Iterator[pa.Table]:
    try:
        arrays = [
            _array([row.get(each.name) for row in batch], each.type, categories.get(each.name)) for each in schema
        ]
    except pa.ArrowInvalid:
        if len(batch) == 1:
            raise
        # Rows of several row groups may have more values than a dictionary's small index can number.
        yield from _tables(batch[: len(batch) // 2], schema, categories)
        yield from _tables(batch[len(batch) // 2 :], schema, categories)
    else:
        yield pa.Table.from_arrays(arrays, schema=schema)


def _array(values: list[Any], kind: pa.DataType, categories: pa.Array | None) -> pa.Array:
    if kind == pa.string():
        return pa.array([None if value is None else as_text(value) for value in values], kind)
    if categories is not None and pa.types.is_dictionary(kind):
        import pyarrow.compute as pc

        plain = array_of(values, kind.value_type)
        indices = pc.index_in(plain, value_set=categories)
        if indices.null_count == plain.null_count:
            return pa.DictionaryArray.from_arrays(indices.cast(kind.index_type), categories, ordered=kind.ordered)
    return array_of(values, kind)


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


def with_numbers(value: Any) -> object:
    """Read JSON's numbers, which until now were kept as written."""
    kind = type(value)
    if kind is list:
        return list(map(with_numbers, value))
    if kind is dict:
        return {name: with_numbers(member) for name, member in value.items()}
    return as_number(str(value)) if kind is Number else value


class InferredType:
    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._kinds: set[type] = set()
        # By key, or under None for the items of lists.
        self._inner: dict[str | None, InferredType] = {}

    def add(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        if Typed in kinds:
            # A count of ticks is no whole number.
            held = {type(value.value) for value in values if type(value) is Typed}
            kinds = kinds - {Typed} | {Typed if kind is int else kind for kind in held}
        if int in kinds and any(type(value) is int and abs(value) > 2**53 for value in values):
            kinds.add(_Long)
        self._kinds |= kinds
        if self._depth == _MOST_DEPTH:
            return
        inner: dict[str | None, list[Any]] = {}
        if self._kinds == {list}:
            inner[None] = [item for value in values if value for item in value]
        elif self._kinds == {dict} and len(self._inner) <= _MOST_MEMBERS:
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
        if not 0 < len(inner) <= _MOST_MEMBERS or any(kind is None for kind in inner.values()):
            return None
        return pa.list_(inner[None]) if None in inner else pa.struct(inner)
