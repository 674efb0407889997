"""Reads Parquet in small batches. Messages give a row's number as its line."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from nlu_data.errors import DataError
from nlu_data.readers.arrow_values import values_of
from nlu_data.readers.compression import check_expansion
from nlu_data.readers.formats.header import column_names
from nlu_data.readers.json_values import TypedText
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source

_BATCH_ROWS = 64
_BATCH_BYTES = 4 << 20
# What Python spends on each value of a list, however few bits the file does.
_VALUE_BYTES = 40
_MAX_CATEGORIES = 100_000


def read_parquet(source: Source, stream: IO[bytes]) -> Iterator[Record]:
    size = stream.seek(0, io.SEEK_END)
    number = 0
    try:
        # Without a buffer, or with `pre_buffer`, a whole row group is held in memory.
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(source.name, size, sum(group.total_byte_size for group in groups))
        names = file.schema_arrow.names
        try:
            # As in JSON, a name stays as it is, even an empty one.
            names = names if len(set(names)) == len(names) else column_names(names)
        except DataError as error:
            raise DataError(f"{source.name}: {error}") from error
        classes = _class_names(source, file.schema_arrow)
        source.properties.names, source.properties.schema = names, file.schema_arrow
        for batch in _batches(file):
            for name, array in zip(names, batch.columns, strict=False):
                if pa.types.is_dictionary(array.type) and 0 < len(array.dictionary) <= _MAX_CATEGORIES:
                    source.properties.categories.setdefault(name, array.dictionary)
            arrays = [each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in batch.columns]
            # The declared sizes count a value once, however many rows repeat it.
            check_expansion(source.name, size, sum(array.nbytes for array in arrays))
            columns = [_values(array, classes.get(name)) for name, array in zip(names, arrays, strict=False)]
            for values in zip(*columns, strict=True):
                number += 1
                if any(value not in (None, "") and value == value for value in values):
                    yield Record(number, dict(zip(names, values, strict=True)))
    except (pa.ArrowException, ValueError, OverflowError) as error:
        where = f"{source.name} after row {number:,}" if number else source.name
        raise DataError(f"cannot read {where} as Parquet: {error}") from error


def _batches(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """Yield batches of bounded memory: the larger a row group's rows, the fewer in each batch."""
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        values = sum(group.column(column).num_values for column in range(group.num_columns))
        rows = _BATCH_BYTES * group.num_rows // (group.total_byte_size + _VALUE_BYTES * values + 1)
        yield from file.iter_batches(max(1, min(rows, _BATCH_ROWS)), [number], use_threads=False)


def _class_names(source: Source, schema: pa.Schema) -> dict[str, dict[int, TypedText]]:
    """Return the label names that Hugging Face keeps in the metadata. Its columns hold numbers, with -1 for none."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            name: {at: TypedText(str(label), at) for at, label in enumerate(["", *feature["names"]], start=-1)}
            for name, feature in features.items()
            if source.columns.field_of(name) and "names" in feature and pa.types.is_integer(schema.field(name).type)
        }
    return {}


def _values(column: pa.Array, classes: dict[int, TypedText] | None) -> list[object]:
    values = values_of(column)
    return [classes.get(value, value) for value in values] if classes else values
