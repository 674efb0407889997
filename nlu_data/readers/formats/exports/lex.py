"""Reads an Amazon Lex V2 bot. Its sample utterances have placeholders, which are filled and marked."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import AliasChoices, Field

from nlu_data.entities import Definition
from nlu_data.readers.folders import Folder
from nlu_data.readers.formats.exports.entity_types import EntityTypes, Piece, listed
from nlu_data.readers.formats.exports.languages import Languages
from nlu_data.readers.formats.exports.lex_types import BUILT_IN, PREFIX, built_in_wordings
from nlu_data.readers.formats.exports.schema import Schema, load
from nlu_data.readers.formats.exports.templates import Fillers, filled, wordings
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source
from nlu_data.turns import OUT_OF_SCOPE

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class _Utterance(Schema):
    utterance: str


class _Intent(Schema):
    name: str
    parent_intent_signature: str = ""
    sample_utterances: list[_Utterance] = []
    input_contexts: list[Any] = []
    intent_confirmation_setting: Any = None


class _Elicitation(Schema):
    prompt_specification: Any = None
    sample_utterances: list[Any] = []


class _Slot(Schema):
    name: str
    slot_type_name: str = ""
    value_elicitation_setting: _Elicitation = _Elicitation()


class _Wording(Schema):
    value: str


class _Value(Schema):
    sample_value: _Wording
    synonyms: list[_Wording] = []


class _Filter(Schema):
    pattern: str


class _Selection(Schema):
    resolution_strategy: str = ""
    regex_filter: _Filter | None = None


class _SlotType(Schema):
    name: str = Field(validation_alias=AliasChoices("name", "slotTypeName"))
    slot_type_values: list[_Value] = []
    value_selection_setting: _Selection = _Selection()

    def definition(self, other_locales: Definition) -> Definition:
        own = ((each.sample_value.value, [s.value for s in each.synonyms]) for each in self.slot_type_values)
        values = listed([*other_locales.values.items(), *own])
        selection = self.value_selection_setting
        patterns = (*other_locales.patterns, *([selection.regex_filter.pattern] if selection.regex_filter else ()))
        # Exports write TOP_RESOLUTION, and the API TopResolution.
        restricts = selection.resolution_strategy.casefold().startswith("top")
        return Definition(values=values, patterns=patterns, closed=bool(patterns or (values and restricts)))


def read_bot(source: Source, bot: Folder) -> Iterator[Record]:
    locales = (bot / "BotLocales").folders
    roots = [locale.name.partition("_")[0] for locale in locales]
    # A bot has no default locale.
    languages = Languages(source, "en" if "en" in roots or not roots else roots[0])
    types = EntityTypes(source, BUILT_IN, PREFIX)
    custom: dict[str, Definition] = {}
    source.skip("the bot's responses and its flow")
    for locale in locales:
        intents = [(load(_Intent, each, "Intent.json"), each) for each in (locale / "Intents").folders]
        if languages.reads(locale.name, sum(len(intent.sample_utterances) for intent, _ in intents)):
            fillers = _fillers(locale, custom)
            for intent, folder in intents:
                yield from _examples(source, intent, folder, types, fillers, languages, locale.name)
    languages.check()
    if source.with_entities:
        types.define(custom)


def _fillers(locale: Folder, custom: dict[str, Definition]) -> Fillers:
    """Return what fills a locale's placeholders, and add its slot types to `custom`."""
    own = {}
    for folder in (locale / "SlotTypes").folders:
        kind = load(_SlotType, folder, "SlotType.json")
        own[kind.name] = kind.definition(Definition())
        custom[kind.name] = kind.definition(custom.get(kind.name, Definition()))

    def wordings_of(kind: str) -> Sequence[str]:
        return wordings(own[kind]) if kind in own else built_in_wordings(kind, locale.name.startswith("en"))

    return Fillers(wordings_of)


def _examples(
    source: Source,
    intent: _Intent,
    folder: Folder,
    types: EntityTypes,
    fillers: Fillers,
    languages: Languages,
    language: str,
) -> Iterator[Record]:
    name = OUT_OF_SCOPE if intent.parent_intent_signature == "AMAZON.FallbackIntent" else intent.name
    source.skip("the contexts that an intent needs, so its utterances stand alone", bool(intent.input_contexts))
    source.skip("the confirmation of an intent", bool(intent.intent_confirmation_setting))
    source.skip(f"intent {intent.name[:40]!r}, which has no utterances", not intent.sample_utterances)
    kinds = {}
    for slot in (load(_Slot, each, "Slot.json") for each in (folder / "Slots").folders):
        kinds[slot.name] = slot.slot_type_name
        types.use_slot(slot.slot_type_name, slot.name)
        source.skip("the prompts of a slot", bool(slot.value_elicitation_setting.prompt_specification))
        source.skip("sample answer to a slot's prompt", len(slot.value_elicitation_setting.sample_utterances))

    def fill(slot: str) -> Piece:
        return fillers.piece(kinds.get(slot, ""), slot)

    for number, sample in enumerate(intent.sample_utterances, start=1):
        if not languages.is_new(language, sample.utterance, name):
            continue
        pieces = filled(sample.utterance, _PLACEHOLDER, fill)
        if unfilled := [piece.slot for piece in pieces if piece.slot and not piece.text]:
            source.skip(f"utterance with {{{unfilled[0][:40]}}}, whose type has no values to fill it with")
            continue
        text, entities = types.joined(pieces)
        part = f"utterance {number} of {folder.path('Intent.json')}"
        yield Record(number, {"text": text, "intent": name, "language": language}, None, part, entities)
