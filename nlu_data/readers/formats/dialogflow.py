"""Reads a Dialogflow ES agent, exported as a zip or unpacked to a folder."""

import json
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import IO, Any

from nlu_data.entities import Definition, EntityType
from nlu_data.errors import DataError
from nlu_data.readers.columns import list_names
from nlu_data.readers.compression import open_zip
from nlu_data.readers.json_values import UNUSABLE, check_value, syntax_problem
from nlu_data.readers.lines import MAX_DOCUMENT_CHARACTERS
from nlu_data.readers.records import WITHOUT_ENTITIES, Fields, Record
from nlu_data.readers.source import Source
from nlu_data.turns import OUT_OF_SCOPE

_PHRASES = re.compile(r"(.+)_usersays_([\w-]+)\.json")
_ENTRIES = re.compile(r"(.+)_entries_([\w-]+)\.json")
# An entry of a composite type refers to other types, as in "@sys.number:count @fruit".
_REFERENCE = re.compile(r"(?<!\S)@\w")
_SYSTEM_TYPES: dict[str, EntityType] = {
    "sys.number": "number",
    "sys.number-integer": "number",
    "sys.cardinal": "number",
    "sys.date": "date",
    "sys.date-period": "period",
    "sys.time": "time",
    "sys.duration": "duration",
    "sys.unit-currency": "money",
}

# For each entity, how often the agent uses it with each entity type.
_Uses = defaultdict[str, Counter[str]]


def is_agent(folder: Path) -> bool:
    return _agent_folder(folder) is not None


def read_zipped_agent(source: Source, stream: IO[bytes]) -> Iterator[Record]:
    return read_agent(source, open_zip(source.name, stream))


def read_agent(source: Source, export: Path | zipfile.ZipFile) -> Iterator[Record]:
    folder = _agent_folder(export if isinstance(export, Path) else zipfile.Path(export))
    if folder is None:
        raise DataError(
            f"{source.name} is neither an xlsx workbook nor a Dialogflow ES export, which has agent.json and intents/: "
            "unpack it, and name the files to read"
        )
    default = str(_load(source, folder / "agent.json", dict).get("language", "en")).casefold()
    wanted = (source.options.language or default).casefold()
    languages = set()
    uses: _Uses = defaultdict(Counter)
    for file, language, intent, phrases in _intents(source, folder / "intents", default):
        languages.add(language)
        if wanted not in ("all", language):
            source.skipped[f"language {language}"] += len(phrases)
        elif isinstance(intent.get("priority"), int) and intent["priority"] < 0:
            source.skipped["phrase of a disabled intent"] += len(phrases)
        else:
            yield from _phrases(source, file, language, intent, phrases, uses)
    if not languages:
        raise DataError(f"{source.name} has no training phrases in intents/: export the agent from Dialogflow ES")
    if wanted not in ("all", *languages):
        found = list_names(sorted(languages))
        raise DataError(f"{source.name} has no phrases in {wanted!r} (found {found}): choose one with --language")
    if source.with_entities:
        try:
            _define(source, uses, dict(_entity_types(source, folder / "entities", wanted)))
        except DataError as error:
            raise DataError(f"{error}, or {WITHOUT_ENTITIES}") from error


def _agent_folder(root: Traversable) -> Traversable | None:
    """Find the folder with agent.json. It is one level down if someone has unpacked the export and zipped it again."""
    inside = [child for child in root.iterdir() if not child.name.startswith((".", "__MACOSX"))]
    for folder in [root, *inside] if len(inside) == 1 else [root]:
        if folder.is_dir() and {"agent.json", "intents"} <= {child.name for child in folder.iterdir()}:
            return folder
    return None


def _json_files(folder: Traversable) -> dict[str, Traversable]:
    return {file.name: file for file in folder.iterdir() if file.name.endswith(".json") and file.name[0] != "."}


def _intents(source: Source, folder: Traversable, default: str) -> Iterator[tuple[str, str, dict[str, Any], list[Any]]]:
    """Yield each file of phrases with its language, its intent and the phrases."""
    files = _json_files(folder)
    with_phrases = {found[1] for name in files if (found := _PHRASES.fullmatch(name))}
    for name, file in sorted(files.items()):
        if found := _PHRASES.fullmatch(name):
            # File names lose the characters that file systems forbid, so the intent's name is read from its own file.
            if f"{found[1]}.json" not in files:
                raise DataError(f"{source.name}: {name} has no {found[1]}.json beside it: export the agent again")
            intent = _load(source, files[f"{found[1]}.json"], dict)
            yield name, found[2].casefold(), intent, _load(source, file, list)
        elif name.removesuffix(".json") not in with_phrases:
            intent = _load(source, file, dict)
            # The first exports kept the phrases inside the intent.
            if isinstance(intent.get("userSays"), list) and intent["userSays"]:
                yield name, default, intent, intent["userSays"]
            else:
                source.skipped[f"intent {name.removesuffix('.json')!r}, which has no phrases"] += 1


def _phrases(
    source: Source, file: str, language: str, intent: dict[str, Any], phrases: list[Any], uses: _Uses
) -> Iterator[Record]:
    # The phrases of a fallback intent are the agent's negative examples.
    name = OUT_OF_SCOPE if intent.get("fallbackIntent") else intent.get("name") or file.partition("_usersays_")[0]
    # The agent may ask for a parameter that no phrase shows.
    for kind in _parameter_types(intent):
        if kind and not kind.startswith("sys."):
            uses[kind][kind] += 0
    for number, phrase in enumerate(phrases, start=1):
        part = f"phrase {number} of {file}"
        try:
            text = "".join(chunk["text"] for chunk in phrase["data"])
        except (KeyError, TypeError) as error:
            raise DataError(f"{source.name}, {part}: it needs 'data', a list of parts with 'text'") from error
        if not text.strip():
            source.skipped["blank phrase"] += 1
        elif phrase.get("isTemplate") and "@" in text:
            source.skipped["template, which names @entities in place of words"] += 1
        else:
            fields = {"text": text, "intent": name, "language": language}
            yield Record(number, fields, part=part, entities=list(_marked(phrase["data"], uses)))


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _parameter_types(intent: dict[str, Any]) -> Iterator[str]:
    for response in _objects(intent.get("responses")):
        yield from (str(each.get("dataType") or "").removeprefix("@") for each in _objects(response.get("parameters")))


def _marked(parts: list[dict[str, Any]], uses: _Uses) -> Iterator[Fields]:
    """Yield a phrase's entities. A parameter is an entity, except that those of a custom type are its roles."""
    end = 0
    for part in parts:
        start, end = end, end + len(part["text"])
        kind, alias = str(part.get("meta") or "").removeprefix("@"), str(part.get("alias") or "")
        if (kind or alias) and kind != "sys.ignore" and part["text"].strip():
            is_custom = kind and not kind.startswith("sys.")
            entity = kind if is_custom else alias or kind.removeprefix("sys.")
            uses[entity][kind] += 1
            yield {"entity": entity, "role": "" if alias == entity else alias, "start": start, "end": end}


def _entity_types(source: Source, folder: Traversable, language: str) -> Iterator[tuple[str, Definition]]:
    files = _json_files(folder) if folder.is_dir() else {}
    entries: defaultdict[str, list[Any]] = defaultdict(list)
    for name, file in sorted(files.items()):
        # A locale such as en-GB adds to the entries of its language.
        if (found := _ENTRIES.fullmatch(name)) and (
            language == "all" or f"{language}-".startswith(f"{found[2].casefold()}-")
        ):
            entries[f"{found[1]}.json"] += _load(source, file, list)
    for name, file in sorted(files.items()):
        if not _ENTRIES.fullmatch(name):
            kind = {"name": name.removesuffix(".json")} | _load(source, file, dict)
            # The first exports kept the entries inside the type.
            yield str(kind["name"]), _definition(source, kind, entries[name] + _objects(kind.get("entries")))


def _definition(source: Source, kind: dict[str, Any], entries: list[Any]) -> Definition:
    values: dict[str, list[str]] = {}
    closed = not kind.get("automatedExpansion")
    for entry in entries:
        value, synonyms = (entry.get("value"), entry.get("synonyms") or []) if isinstance(entry, dict) else (None, [])
        if not (isinstance(value, str) and value.strip() and isinstance(synonyms, list)):
            source.skipped[f"malformed entry of @{kind['name']}"] += 1
        elif kind.get("isEnum") and not kind.get("isRegexp") and _REFERENCE.search(value):
            source.skipped[f"composite entry of @{kind['name']}"] += 1
            closed = False
        else:
            values.setdefault(value.strip(), []).extend(filter(None, (str(each).strip() for each in synonyms)))
    # A type with no entries gets them at run time, as session entities.
    closed = closed and bool(values)
    return (
        Definition(closed=closed, patterns=tuple(values))
        if kind.get("isRegexp")
        else Definition(closed=closed, values=values)
    )


def _define(source: Source, uses: _Uses, custom: dict[str, Definition]) -> None:
    for entity, kinds in uses.items():
        [(kind, _), *others] = kinds.most_common()
        definition = custom.get(kind) or Definition(_SYSTEM_TYPES.get(kind))
        for other, _ in others:
            if not definition.type or _SYSTEM_TYPES.get(other) != definition.type:
                source.skipped[f"the type @{other} of {entity!r}, which is more often @{kind}"] += 1
                definition = replace(definition, closed=False)
        if definition != Definition():
            source.definitions[entity] = definition
        elif kind not in ("", "sys.any", *custom):
            source.skipped[f"the type @{kind}, so the value of {entity!r} is its text"] += 1
    for name in custom:
        if name not in uses:
            source.skipped[f"the type @{name}, which no intent uses"] += 1


def _load(source: Source, file: Traversable, kind: type) -> Any:
    where = f"{source.name}, {file.name}"
    with file.open("rb") as stream:
        content = stream.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(content) > MAX_DOCUMENT_CHARACTERS:
        raise DataError(f"{where}: the file is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} bytes")
    try:
        value = json.loads(content, strict=False)
        check_value(value)
    except json.JSONDecodeError as error:
        raise DataError(f"{where}, line {error.lineno}: {syntax_problem(error, error.colno)}") from error
    except UnicodeError as error:
        raise DataError(f"{where}: not UTF-8 text: export the agent again") from error
    except (RecursionError, ValueError, DataError) as error:
        raise DataError(f"{where}: {UNUSABLE}") from error
    if not isinstance(value, kind):
        raise DataError(f"{where}: this is not a JSON {'list' if kind is list else 'object'}: export the agent again")
    return value
