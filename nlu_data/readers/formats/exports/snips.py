"""Reads a Snips NLU dataset in JSON."""

from collections import defaultdict
from collections.abc import Iterator

from nlu_data.entities import Definition
from nlu_data.readers.formats.exports.entity_types import DATE_OR_TIME, EntityTypes, Piece, listed
from nlu_data.readers.formats.exports.schema import Schema, parse, reading_entities
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source
from nlu_data.turns import plain_wording

_PREFIX = "snips/"
_BUILT_IN: dict[str, Definition] = {
    "snips/number": Definition("number"),
    "snips/date": Definition("date"),
    "snips/datePeriod": Definition("period"),
    "snips/time": Definition("time"),
    "snips/datetime": DATE_OR_TIME,
    "snips/duration": Definition("duration"),
    "snips/amountOfMoney": Definition("money"),
}


class _Chunk(Schema):
    text: str
    entity: str = ""
    slot_name: str = ""


class _Utterance(Schema):
    data: list[_Chunk]


class _Intent(Schema):
    utterances: list[_Utterance]


class _Dataset(Schema):
    intents: dict[str, _Intent]


class _Value(Schema):
    value: str
    synonyms: list[str] = []


class _Entity(Schema):
    data: list[_Value] = []
    use_synonyms: bool = True
    automatically_extensible: bool = True


class _Entities(Schema):
    entities: dict[str, _Entity] = {}


def read_dataset(source: Source, export: Record) -> Iterator[Record]:
    types = EntityTypes(source, _BUILT_IN, _PREFIX)
    marked: defaultdict[str, list[str]] = defaultdict(list)
    for name, intent in parse(_Dataset, export.fields, source.name).intents.items():
        source.skip(f"intent {name[:40]!r}, which has no utterances", not intent.utterances)
        for number, utterance in enumerate(intent.utterances, start=1):
            text, spans = types.joined(Piece(chunk.text, chunk.entity, chunk.slot_name) for chunk in utterance.data)
            for chunk in utterance.data:
                marked[chunk.entity].append(chunk.text)
            yield Record(
                export.line, {"text": text, "intent": name}, None, f"utterance {number} of {name[:40]!r}", spans
            )
    if source.with_entities:
        with reading_entities():
            entities = parse(_Entities, export.fields, source.name).entities.items()
        types.define({name: _definition(each, marked[name]) for name, each in entities if not name.startswith(_PREFIX)})


def _definition(entity: _Entity, marked: list[str]) -> Definition:
    values = listed((each.value, each.synonyms if entity.use_synonyms else ()) for each in entity.data)
    if entity.automatically_extensible:
        return Definition(values=values)
    # Snips takes what the utterances mark for values too.
    known = set(map(plain_wording, Definition(values=values).listed_texts))
    values |= listed((text, ()) for text in marked if plain_wording(text) not in known)
    return Definition(values=values, closed=bool(values))
