"""A row's own fields, with those that hold its answer."""

from itertools import count

from nlu_data.batch import Answer
from nlu_data.formats.json_values import to_json
from nlu_data.formats.records import Fields, Row
from nlu_data.turns import Refusal

_PREDICTION = {"predicted_intent": str, "confidence": float}
_DETAILS = {"ranking": str, "scope_score": float, "used_bert": bool}
OUR_FIELDS = frozenset((*_PREDICTION, *_DETAILS, "error"))

# Single precision holds no more, and a seventh digit would only show rounding.
_DIGITS = 6


def answer_columns(details: bool) -> dict[str, type]:
    """Each with the type that it has in a table."""
    return {**_PREDICTION, **(_DETAILS if details else {}), "error": str}


def has_prediction(fields: Fields) -> bool:
    return "predicted_intent" in fields and "confidence" in fields


def with_answer(row: Row, answer: Answer, details: bool, replacing: bool = False, ragged: bool = False) -> Fields:
    """With `replacing`, the row is known to hold an earlier answer. `ragged` rows need not share their fields."""
    ours = _answer_fields(row, answer, details)
    if OUR_FIELDS.isdisjoint(row.fields):
        return row.fields | ours
    # Nothing is lost by replacing an answer with itself.
    same = ragged and to_json({name: row.fields[name] for name in row.fields if name in OUR_FIELDS}) == to_json(ours)
    return making_room(row.fields, replacing or same) | ours


def making_room(fields: Fields, replacing: bool) -> Fields:
    """No name or value shows whose a field is: another product has a `predicted_intent` and a `confidence` too."""
    if replacing:
        return {name: value for name, value in fields.items() if name not in OUR_FIELDS}
    return {_free_name(name, fields) if name in OUR_FIELDS else name: value for name, value in fields.items()}


def _free_name(name: str, fields: Fields) -> str:
    names = (f"input.{name}.{number}" if number > 1 else f"input.{name}" for number in count(1))
    return next(each for each in names if each not in fields)


def _answer_fields(row: Row, answer: Answer, details: bool) -> Fields:
    if isinstance(answer, Refusal):
        return {"error": f"line {row.line}: {answer.message}"}
    fields: Fields = {"predicted_intent": answer.intent, "confidence": round(answer.confidence, _DIGITS)}
    if details:
        fields.update(
            ranking=[{"intent": intent, "confidence": round(share, _DIGITS)} for intent, share in answer.ranking],
            scope_score=round(answer.scope_score, _DIGITS),
            used_bert=answer.used_bert,
        )
    return fields
