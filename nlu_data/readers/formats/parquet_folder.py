"""Reads a folder of Parquet files as one table, as Spark, Hive, pandas, Polars and DuckDB write it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from nlu_data.errors import DataError
from nlu_data.file_formats import FORMATS
from nlu_data.readers.columns import list_names
from nlu_data.readers.folders import walk
from nlu_data.readers.records import Fields, Record
from nlu_data.readers.source import FileProperties, Source

_NULL = "__HIVE_DEFAULT_PARTITION__"
# An id such as 007 stays text.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DIGITS = re.compile(r"([0-9]+)")
_SPLIT = re.compile(r"(?:^|/)(?:split=)?(train|test|validation|valid|val|dev)(?=[-./]|_\d)")
# These keep files of rows that were since changed or deleted, and only their logs tell which are current.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def read_parts(source: Source, parts: Sequence[Path], read: Callable[[Source], Iterator[Record]]) -> Iterator[Record]:
    """Yield the parts' records, each with the columns that its folders name, as in `day=2027-03-12/`."""
    import pyarrow as pa

    _check_one_table(source, parts)
    partitions = _typed([_partition(path.relative_to(source.path)) for path in parts])
    for number, (path, partition) in enumerate(zip(parts, partitions, strict=True), start=1):
        found = FileProperties()
        for record in read(replace(source, path=path, properties=found, id_prefix=f"{source.id_prefix}{number}.")):
            added = {name: value for name, value in partition.items() if name not in record.fields}
            yield record._replace(fields=record.fields | added, file=str(path))
        for name, value in partition.items():
            if found.schema is not None and name not in found.schema.names:
                found.schema = found.schema.append(pa.field(name, pa.scalar(value).type))
        if number == 1:
            source.properties.schema = found.schema
            source.properties.names = source.properties.names or list(dict.fromkeys([*found.names, *partition]))
        source.properties.include(found)


def find_parts(source: Source) -> list[Path]:
    """List the folder's Parquet files by name, with numbers in their order, and count its other files as skipped."""
    parts: list[Path] = []
    others: list[str] = []
    for folder, folders, names in walk(source.path):
        links = [name for name in folders if Path(folder, name).is_symlink()]
        others += [f"{name}/" for name in folders if name in links or name == "_temporary"]
        folders[:] = filter(_is_data, folders)
        for path in (Path(folder, name) for name in filter(_is_data, names)):
            if _is_parquet(path):
                parts.append(path)
            else:
                others.append(f"{path.suffix[:40]} file that is not Parquet".lstrip())
    source.skipped.update(others if parts else ())
    return sorted(parts, key=lambda path: [_in_natural_order(name) for name in path.parts])


def _is_data(name: str) -> bool:
    """Spark's rule, which leaves out `_SUCCESS`, `_metadata` and the checksums in `.part-0.parquet.crc`."""
    return not name.startswith(".") and (not name.startswith("_") or "=" in name)


def _is_parquet(path: Path) -> bool:
    """A damaged part counts, so that it is reported. Hive and Trino write parts with no extension."""
    if path.suffix.lower() in FORMATS["parquet"].extensions:
        return True
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def _in_natural_order(name: str) -> list[str | int]:
    return [int(piece) if position % 2 else piece for position, piece in enumerate(_DIGITS.split(name))]


def _check_one_table(source: Source, parts: Sequence[Path]) -> None:
    for pattern, product in _TABLE_LOGS.items():
        if any(source.path.glob(pattern)):
            raise DataError(
                f"{source.name} is a table of {product}, whose files may hold deleted rows: export it as plain Parquet"
            )
    splits = {name for path in parts for name in _SPLIT.findall(path.relative_to(source.path).as_posix())}
    if len(splits) > 1:
        raise DataError(f"{source.name} holds several splits ({list_names(sorted(splits))}): name those to read")


def _partition(part: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in part.parent.parts if "=" in folder)
    return {unquote(name): None if value == _NULL else unquote(value) for name, value in pairs}


def _typed(partitions: list[dict[str, str | None]]) -> list[Fields]:
    """Make numbers of each column that holds only whole ones."""
    text = {name for each in partitions for name, value in each.items() if not _INTEGER.fullmatch(value or "0")}
    return [
        {name: int(value) if value and name not in text else value for name, value in each.items()}
        for each in partitions
    ]
