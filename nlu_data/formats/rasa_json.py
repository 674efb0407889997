"""Rasa's JSON training data, and what its intent names mean here."""

from collections.abc import Iterator

from nlu_data.formats.records import Record
from nlu_data.formats.source import Source
from nlu_data.turns import OUT_OF_SCOPE

RASA_JSON = "rasa_nlu_data"
# Rasa's name for a message that fits no intent.
FALLBACK = "nlu_fallback"


def rasa_intent(name: object) -> object:
    """A retrieval intent keeps its whole name, since its parts are answered differently. Out of scope has no parts."""
    fits_none = isinstance(name, str) and name.strip().partition("/")[0] in (OUT_OF_SCOPE, FALLBACK)
    return OUT_OF_SCOPE if fits_none else name


def read_examples(source: Source, record: Record) -> Iterator[Record]:
    source.format = "rasa"
    sections = record.fields[RASA_JSON]
    if not isinstance(sections, dict):
        raise source.error(record.line, f"{RASA_JSON!r} must be an object that holds 'common_examples'")
    for section, items in sections.items():
        # Early versions also had `intent_examples` and `entity_examples`.
        if not section.endswith("_examples"):
            if items:
                source.passed_over[section[:40]] += 1
            continue
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise source.error(record.line, f"{section[:40]!r} must be a list of objects, each with a text")
        for number, item in enumerate(items, start=1):
            fields = item | {"intent": rasa_intent(item["intent"])} if "intent" in item else item
            yield Record(record.line, fields, part=f"item {number} of {section}")
