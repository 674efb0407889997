"""Whether a file may be replaced. Labels are hours of someone's work, which running a command must not undo."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from nlu_data.answer_fields import OUR_FIELDS
from nlu_data.columns import Columns
from nlu_data.errors import DataError, OutputError
from nlu_data.formats import read_records
from nlu_data.formats.json_values import to_json
from nlu_data.formats.lines import STANDARD_INPUT
from nlu_data.formats.records import Fields, as_text
from nlu_data.formats.source import Source
from nlu_data.provenance import origin_of, provenance
from nlu_data.read_options import DEFAULTS, ReadOptions
from nlu_data.scratch import Scratch

# With nothing to set a label apart from its text, a few words hold none.
_PLACEHOLDER = re.compile(rb"[\w ]*\s*")
_PLACEHOLDER_BYTES = 100
_USUAL = Columns(DEFAULTS)


def check_replaceable(out: Path, source: Source | None) -> None:
    """Raise unless every label in `out` came from `source`, whose rows are to be written there again."""
    if not out.is_file() or (out.stat().st_size < _PLACEHOLDER_BYTES and _PLACEHOLDER.fullmatch(out.read_bytes())):
        return
    known = provenance(out)
    if source and known.unchanged and known.origin == origin_of(source.path):
        return
    try:
        with closing(Scratch("labels (label TEXT, old INTEGER)")) as disk:
            _compare(out, source, known.edited, disk)
    except DataError as error:
        raise OutputError(f"{out} exists and may hold labels ({error}): write to another file, or remove it") from error


def _compare(out: Path, source: Source | None, edited: bool, disk: Scratch) -> None:
    given = source.options if source else DEFAULTS
    # The other options describe the input, and would not fit its output.
    old = Source.at(out, ReadOptions(text_column=given.text_column, intent_column=given.intent_column))
    disk.run_each("INSERT INTO labels VALUES (?, 1)", ((label,) for label in _old_labels(old, edited)))
    if not disk.run("SELECT 1 FROM labels LIMIT 1"):
        return
    # A pipe cannot be read twice.
    if source and source.path != STANDARD_INPUT and (source.path.is_file() or source.path.is_dir()):
        records = read_records(Source.at(source.path, given))
        labels = ((label,) for record in records for label in _labels(old.columns, record.fields))
        disk.run_each("INSERT INTO labels VALUES (?, -1)", labels)
    if disk.run("SELECT 1 FROM labels GROUP BY label HAVING sum(old) > 0 LIMIT 1"):
        raise DataError("some would not be written again")


def _old_labels(old: Source, edited: bool) -> Iterator[str]:
    """Yield the labels in rows that were labelled, and raise at any other sign of someone's work."""
    for record in read_records(old):
        fields, at = record.fields, f"line {record.line}"
        names = list(fields)
        answered = "predicted_intent" in fields or "error" in fields
        if record.problem or not (answered or old.columns.find(tuple(names), "text")):
            raise DataError(f"{at} cannot be read")
        if "predicted_intent" in fields:
            if edited:
                raise DataError("it has been edited since it was written")
            # The answer's columns were written last.
            for name in names[names.index("predicted_intent") :]:
                if name not in OUR_FIELDS and _is_filled(fields[name]):
                    raise DataError(f"{at} has {name[:40]!r} after its answer")
        for label in _labels(old.columns, fields):
            if not answered:
                raise DataError(f"{at} has one")
            yield label
    if old.passed_over:
        raise DataError(old.describe_passed_over())


def _labels(columns: Columns, fields: Fields) -> Iterator[str]:
    """Each with its text, in a form that every format reads back alike."""
    for name, value in fields.items():
        if "intent" in (columns.field_of(name), _USUAL.field_of(name)) and _is_filled(value):
            text = [_plain(fields[each]) for each in fields if columns.field_of(each) == "text"]
            yield repr((name, _plain(value), sorted(filter(None, text))))


def _is_filled(value: object) -> bool:
    return bool(_plain(value))


def _plain(value: object) -> str:
    from_table = to_json(value).decode() if isinstance(value, list | dict) else as_text("", value)
    return " ".join(from_table.split())
