"""Reads a Dialogflow ES agent."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from nlu_data.entities import Definition
from nlu_data.errors import DataError
from nlu_data.readers.folders import Folder
from nlu_data.readers.formats.exports.dialogflow_types import definition, entity_types, type_name
from nlu_data.readers.formats.exports.entity_types import EntityTypes, Piece
from nlu_data.readers.formats.exports.languages import Languages
from nlu_data.readers.formats.exports.schema import reading_entities
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source
from nlu_data.turns import OUT_OF_SCOPE

_PHRASES = re.compile(r"(.+)_usersays_([\w-]+)\.json")
_ENTRIES = re.compile(r"(.+)_entries_([\w-]+)\.json")


def read_agent(source: Source, agent: Folder) -> Iterator[Record]:
    default = str(agent.load("agent.json").get("language", "en"))
    languages, types = Languages(source, default), entity_types(source)
    folder = agent / "intents"
    intents = {name: folder.load(name) for name in folder.json_files if not _PHRASES.fullmatch(name)}
    for intent in intents.values():
        _note_dialogue(source, intent, types)
    has_phrases = False
    for file, language, intent, phrases in _phrase_files(source, folder, intents, default):
        has_phrases = True
        if not languages.reads(language, len(phrases)):
            continue
        if _is_disabled(intent):
            source.skip("phrase of a disabled intent", len(phrases))
            continue
        # The phrases of a fallback intent are the agent's negative examples.
        name = OUT_OF_SCOPE if intent.get("fallbackIntent") else intent.get("name") or file.partition("_usersays_")[0]
        for number, phrase in enumerate(phrases, start=1):
            part = f"phrase {number} of {file}"
            pieces = _pieces(phrase, f"{source.name}, {part}")
            text = "".join(piece.text for piece in pieces)
            if not text.strip():
                source.skip("blank phrase")
            elif phrase.get("isTemplate") and "@" in text:
                source.skip("template, which names @entities in place of words")
            elif languages.is_new(language, text, str(name)):
                fields = {"text": text, "intent": name, "language": language}
                yield Record(number, fields, part=part, entities=types.joined(pieces)[1])
    if not has_phrases:
        raise DataError(f"{source.name} has no training phrases in intents/: export the agent from Dialogflow ES")
    languages.check()
    if source.with_entities:
        with reading_entities():
            types.define(dict(_custom_types(source, agent / "entities", languages)))


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _is_disabled(intent: dict[str, Any]) -> bool:
    return isinstance(intent.get("priority"), int) and intent["priority"] < 0


def _note_dialogue(source: Source, intent: dict[str, Any], types: EntityTypes) -> None:
    """Count what is not used, and note the parameters, since the agent may ask for one that no phrase shows."""
    source.skip("the contexts that an intent needs, so its phrases stand alone", bool(intent.get("contexts")))
    for response in _objects(intent.get("responses")):
        messages = _objects(response.get("messages"))
        source.skip("response", sum(bool(each.get("speech", True)) for each in messages))
        for parameter in _objects(response.get("parameters")):
            source.skip("the prompts of a parameter", bool(parameter.get("prompts")))
            if (kind := type_name(parameter.get("dataType"))) and not _is_disabled(intent):
                types.use_slot(kind, str(parameter.get("name") or ""))


def _phrase_files(
    source: Source, folder: Folder, intents: dict[str, Any], default: str
) -> Iterator[tuple[str, str, dict[str, Any], list[Any]]]:
    """Yield each file of phrases with its language, its intent and the phrases."""
    with_phrases = {f"{found[1]}.json" for name in folder.json_files if (found := _PHRASES.fullmatch(name))}
    # A root language comes before its locales.
    for name in sorted(folder.json_files, key=lambda name: name.removesuffix(".json")):
        if found := _PHRASES.fullmatch(name):
            # File names lose the characters that file systems forbid, so the intent's name is read from its own file.
            if f"{found[1]}.json" not in intents:
                raise DataError(f"{source.name}: {name} has no {found[1]}.json beside it: export the agent again")
            yield name, found[2].casefold(), intents[f"{found[1]}.json"], folder.load(name, list)
        elif name not in with_phrases:
            # The first exports kept the phrases inside the intent.
            if isinstance(phrases := intents[name].get("userSays"), list) and phrases:
                yield name, default.casefold(), intents[name], phrases
            else:
                source.skip(f"intent {name.removesuffix('.json')!r}, which has no phrases")


def _pieces(phrase: Any, place: str) -> list[Piece]:
    parts = phrase.get("data") if isinstance(phrase, dict) else None
    if not isinstance(parts, list) or not all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in parts):
        raise DataError(f"{place}: it needs 'data', a list of parts with 'text'")
    pieces = (Piece(part["text"], type_name(part.get("meta")), str(part.get("alias") or "")) for part in parts)
    return [Piece(piece.text) if piece.kind == "@sys.ignore" else piece for piece in pieces]


def _custom_types(source: Source, folder: Folder, languages: Languages) -> Iterator[tuple[str, Definition]]:
    entries: defaultdict[str, list[Any]] = defaultdict(list)
    for file in folder.json_files:
        if (found := _ENTRIES.fullmatch(file)) and languages.includes(found[2]):
            entries[f"{found[1]}.json"] += folder.load(file, list)
    for file in folder.json_files:
        if not _ENTRIES.fullmatch(file):
            kind = folder.load(file)
            name = type_name(kind.get("name") or file.removesuffix(".json"))
            # The first exports kept the entries inside the type.
            own = entries[file] + _objects(kind.get("entries"))
            is_list, is_regexp, expands = (bool(kind.get(key)) for key in ("isEnum", "isRegexp", "automatedExpansion"))
            yield name, definition(source, name, own, is_list=is_list, is_regexp=is_regexp, expands=expands)
