"""Records of any format to rows: which field is the text, the speaker, the conversation and the intent."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from nlu_data.errors import DataError
from nlu_data.readers.columns import list_names, name_key, option_for
from nlu_data.readers.detect import read_records
from nlu_data.readers.missing_context import checking_context
from nlu_data.readers.options import DEFAULTS, ReadOptions
from nlu_data.readers.order.check import refuse_backward_turns
from nlu_data.readers.order.sorting import sort_turns
from nlu_data.readers.records import Fields, Record, as_text
from nlu_data.readers.records import Row as Row
from nlu_data.readers.source import FIXED_FORMATS, TABLE_FORMATS, Source, file_status
from nlu_data.turns import Labeller, is_usual_role

_ROWS_TO_FIND_SPEAKERS = 100

_log = logging.getLogger(__name__)


def read_rows(path: Path, options: ReadOptions = DEFAULTS, with_intents: bool = False) -> Iterator[Row]:
    """Yield every row of a file, a folder or `-`, a bad one with its `problem`, and warn of all that is passed over.

    Without `with_intents` the true intent is not even looked at, so it can neither sway nor spoil a row.
    """
    source = Source.at(path, options)
    yield from rows_of(source, with_intents)
    source.warn_of_passed_over()


def rows_of(source: Source, with_intents: bool, labeller: Labeller | None = None) -> Iterator[Row]:
    """Yield the rows, and leave in `source` its format and what was passed over. Warn of context that they lack."""
    rows = checking_context(source, _rows(source, with_intents), labeller)
    if with_intents:
        rows = _with_predictions_named(source, rows)
    if source.options.order_by:
        return sort_turns(source, rows, source.options.order_by)
    return rows if source.options.file_order else refuse_backward_turns(source, rows)


def _rows(source: Source, with_intents: bool) -> Iterator[Row]:
    speakers = _Speakers(source)
    named = {field: name for field, name in source.columns.named.items() if with_intents or field != "intent"}
    records = speakers.looking_ahead(read_records(source))
    for record in _with_named_columns(source, records, named) if named else records:
        try:
            yield _row(source, record, speakers, with_intents)
        except DataError as error:
            yield Row(record.line, record.fields, problem=f"{record.part}: {error}" if record.part else str(error))


class _Speakers:
    """Reads who spoke, as the role that the user has mapped them to."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._roles = {name.casefold(): role for name, role in source.options.speaker_roles}
        self._shown: str | None = None

    def looking_ahead(self, records: Iterator[Record]) -> Iterator[Record]:
        """A file may open with a person's name, and show a role only further on. A pipe's rows cannot wait for that."""
        columns = self._source.columns
        held: list[Record] = []
        try:
            for record in islice(records, _ROWS_TO_FIND_SPEAKERS if file_status(self._source.path) else 0):
                held.append(record)
                names = tuple(record.fields)
                usual = "speaker" in map(columns.field_of, names) or columns.find(names, "speaker")
                if usual or not columns.possible_speakers(names) or self._shown_by_values(record.fields):
                    break
        except DataError:
            yield from held
            raise
        yield from chain(held, records)

    def read(self, fields: Fields, column: str | None) -> str:
        column = column or self._shown_by_values(fields)
        if not column:
            return self._roles.get("*", "")
        value = fields[column]
        # Under a name that is not the speaker's own, a list or an object is something else, and spoils no row.
        is_other = type(value) in (list, dict) and not self._source.columns.field_of(column)
        speaker = "" if is_other else as_text(column, value)
        return self._roles.get(speaker.casefold()) or self._roles.get("*", speaker) if self._roles else speaker

    def _shown_by_values(self, fields: Fields) -> str | None:
        """A column such as `from` holds speakers once it has been seen to hold a role."""
        if self._shown is None:
            for name in self._source.columns.possible_speakers(tuple(fields)):
                if is_usual_role(fields[name]) or str(fields[name]).strip().casefold() in self._roles:
                    self._shown = name
                    _log.info("%s: %r is taken for the speaker", self._source.name, name)
                    break
        return self._shown if self._shown in fields else None


def _row(source: Source, record: Record, speakers: _Speakers, with_intents: bool) -> Row:
    if record.problem:
        raise DataError(record.problem)
    fields = record.fields
    text_at, speaker_at, conversation_at, intent_at = source.columns.of_row(tuple(fields), with_intents)
    if text_at is None:
        raise DataError(
            f"the row has no text (found {list_names(fields) or 'no fields'}): "
            f"name that field 'text', or give {option_for('text')}"
        )
    text = as_text(text_at, fields[text_at])
    if not text:
        raise DataError("text is blank: fill it in or remove the row")
    speaker = speakers.read(fields, speaker_at)
    conversation_id = conversation_at and as_text(conversation_at, fields[conversation_at])
    intent = intent_at and as_text(intent_at, fields[intent_at])
    return Row(record.line, fields, text, speaker, conversation_id or None, intent or None)


def _with_predictions_named(source: Source, rows: Iterator[Row]) -> Iterator[Row]:
    """Of Rasa's files, only trackers hold conversations."""
    for row in rows:
        yield row
        if source.format == "rasa" and row.conversation_id and row.intent:
            _log.warning(
                "%s: a tracker's intents are Rasa's predictions, mistakes included: for true ones, label a sheet "
                "from `nlu-cli sample`",
                source.name,
            )
            break
    yield from rows


def _with_named_columns(source: Source, records: Iterable[Record], named: dict[str, str]) -> Iterator[Record]:
    """Fail on a name that the file lacks, which would otherwise lose that field from every row."""
    missing = dict(named)
    names: tuple[str, ...] = ()
    for record in records:
        if missing and not record.problem:
            names = tuple(record.fields)
            keys = set(map(name_key, names))
            missing = {field: name for field, name in missing.items() if name_key(name) not in keys}
            # A table shows all its columns at once. In JSON, the last row may bring another.
            if source.format in TABLE_FORMATS:
                _report_missing(source, missing, names)
                missing = {}
        yield record
    if names and source.format not in FIXED_FORMATS:
        _report_missing(source, missing, names)


def _report_missing(source: Source, missing: dict[str, str], names: tuple[str, ...]) -> None:
    for field, name in missing.items():
        problem = f"{source.name}: {option_for(field)} names {name!r}, and there is no such column"
        if not (instead := source.columns.find(names, field)):
            raise DataError(f"{problem} (found {list_names(names)})")
        _log.warning("%s, so %r is read", problem, instead)
