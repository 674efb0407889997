"""Builds an output row: the input's own fields, followed by the fields of the answer."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count

from nlu_data.entities import CONFIDENCE_DIGITS, Entity, entity_fields
from nlu_data.errors import DataError
from nlu_data.file_formats import TABLE_FORMATS
from nlu_data.labelling.batch import Answer
from nlu_data.readers.detect import read_records
from nlu_data.readers.records import Fields, Row
from nlu_data.readers.source import Source
from nlu_data.turns import Refusal
from nlu_data.writers.table import cell_text

_PREDICTION = {"predicted_intent": str, "confidence": float}
_ENTITIES = "predicted_entities"
_DETAILS = {"ranking": str, "scope_score": float, "used_bert": bool}
# These match an answer's fields as any format reads them back. They tell an earlier run's answer from a user's field of
# the same name.
_VALUE_PATTERNS = {
    "predicted_intent": re.compile(r".*", re.DOTALL),
    "confidence": re.compile(r"0([.,]\d+)?|1([.,]0+)?|\d([.,]\d+)?[eE]-\d+"),
    # The end of a long list is in a workbook's next columns. pandas saves a list with Python's quotes.
    _ENTITIES: re.compile(r"""\[\]|\[\{["'](entity|alternatives)["']:.*"""),
    "ranking": re.compile(r'\[\]|\[\{"(intent|confidence)":.*\}\]'),
    "scope_score": re.compile(r"-?\d+([.,]\d+)?([eE]-\d+)?"),
    "used_bert": re.compile(r"true|false", re.IGNORECASE),
    "error": re.compile(r"(line \d+|row): .*", re.DOTALL),
}
ANSWER_NAMES = frozenset(_VALUE_PATTERNS)
_MORE_ENTITIES = f"{_ENTITIES} (part "


class AnswerFields:
    """Adds answers to one source's rows. An earlier answer is replaced, and a field of the user's own is renamed."""

    def __init__(self, source: Source, details: bool, entities: bool, as_written: Callable[[str], str]) -> None:
        """`entities` is whether the model has any, and `as_written` gives a text as the output will hold it."""
        self._source = source
        self._details = details
        self._entities = entities
        self._as_written = as_written
        self._names = frozenset(name for name in _VALUE_PATTERNS if entities or name != _ENTITIES)
        # The name and type of each column that an answer adds to a table.
        self.columns: dict[str, type] = {
            **_PREDICTION,
            **({_ENTITIES: Entity} if entities else {}),
            **(_DETAILS if details else {}),
            "error": str,
        }
        self.replaced = 0

    def add(self, row: Row, answer: Answer) -> Fields:
        fields = dict(row.fields) if self._names.isdisjoint(row.fields) else self.without_name_clashes(row.fields)
        fields.update(self.of(row, answer))
        return fields

    def of(self, row: Row, answer: Answer) -> Fields:
        """The answer's own fields. A row of a distributed table has no line."""
        if isinstance(answer, Refusal):
            place = (f"line {row.line}" if row.line else "row") + (row.file and f": in {row.file}")
            return {"error": f"{place}: {answer.message}"}
        fields: Fields = {"predicted_intent": answer.intent, "confidence": round(answer.confidence, CONFIDENCE_DIGITS)}
        if self._entities:
            fields[_ENTITIES] = self._entity_fields(row, answer.entities) if answer.entities else []
        if self._details:
            fields.update(
                ranking=[
                    {"intent": intent, "confidence": round(share, CONFIDENCE_DIGITS)}
                    for intent, share in answer.ranking
                ],
                scope_score=round(answer.scope_score, CONFIDENCE_DIGITS),
                used_bert=answer.used_bert,
            )
        return fields

    def without_name_clashes(self, fields: Fields) -> Fields:
        """Drop an earlier run's answer, or rename the user's own fields that have an answer's names."""
        if self._is_answer(fields) and not self._has_user_column:
            self.replaced += bool(cell_text(fields.get("confidence")))
            # An earlier model's entities go with its intent, even if this model has none.
            earlier = self._names | {_ENTITIES} if _fits(_ENTITIES, cell_text(fields.get(_ENTITIES))) else self._names
            # A turn log names the model that gave the earlier answer.
            if "logged_at" in fields:
                earlier |= {"model_version"}
            return {n: value for n, value in fields.items() if n not in earlier and not n.startswith(_MORE_ENTITIES)}
        return {_free_name(name, fields) if name in self._names else name: value for name, value in fields.items()}

    def kept_columns(self, names: Sequence[str]) -> dict[str, str]:
        """As `without_name_clashes`, for a whole table: each column that stays, and the name that it then has."""
        cells: Fields = dict.fromkeys(names)
        if _ENTITIES in cells and not self._entities:
            given = (cell_text(record.fields[_ENTITIES]) for record in read_records(self._source))
            cells[_ENTITIES] = next((cell for cell in given if not _fits(_ENTITIES, cell)), None)
        kept = self.without_name_clashes(cells)
        # Columns are either dropped or renamed, and never both.
        return dict(zip(names if len(kept) == len(names) else kept, kept, strict=True))

    def _entity_fields(self, row: Row, entities: Sequence[Entity]) -> list[Fields]:
        """The model read the text stripped, and the offsets must fit it as it is written."""
        column = self._source.columns.find(tuple(row.fields), "text")
        given = row.fields[column] if column else None
        offsets = _offsets(row.text, self._as_written(str(given) if isinstance(given, str) else row.text))
        return [
            entity_fields(entity) | {"start": offsets[entity.start], "end": offsets[entity.end - 1] + 1}
            for entity in entities
        ]

    @cached_property
    def _has_user_column(self) -> bool:
        """Whether a table's column with an answer's name holds the user's data in any row.

        A column is renamed in all rows or in none, so this scans the whole file. A pipe cannot be read twice, and its
        rows are judged one by one.
        """
        source = self._source
        is_table = source.members or source.format in (*TABLE_FORMATS, "parquet", "table")
        if is_table and not source.is_read_once:
            with suppress(DataError):
                records = read_records(source.again())
                return any(
                    not (self._names.isdisjoint(each.fields) or self._is_answer(each.fields)) for each in records
                )
        return False

    def _is_answer(self, fields: Fields) -> bool:
        """Whether all the fields that have an answer's names could have been written by `add`."""
        cells = {name: cell_text(fields[name]) for name in self._names.intersection(fields)}
        if not all(_fits(name, cell) for name, cell in cells.items()):
            return False
        if cells.get("error"):
            return not any(cell for name, cell in cells.items() if name != "error")
        return cells.keys() - {"error", _ENTITIES} in (_PREDICTION.keys(), _PREDICTION.keys() | _DETAILS.keys())


def _fits(name: str, cell: str) -> bool:
    return not cell or bool(_VALUE_PATTERNS[name].fullmatch(cell))


def _offsets(text: str, written: str) -> Sequence[int]:
    """Return where each character of a text is in `written`, which has them all in order, and perhaps others."""
    if (start := written.find(text)) >= 0:
        return range(start, start + len(text))
    offset = -1
    return [offset := written.index(character, offset + 1) for character in text]


def _free_name(name: str, fields: Fields) -> str:
    names = (f"input.{name}.{number}" if number > 1 else f"input.{name}" for number in count(1))
    return next(each for each in names if each not in fields)
