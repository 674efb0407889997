"""Reads the training examples, synonyms, lookups and regexes in a Rasa YAML file."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from nlu_data.errors import DataError
from nlu_data.readers.formats.rasa import add_listing, marked_example, rasa_intent
from nlu_data.readers.lines import Line, whole_text
from nlu_data.readers.records import Record
from nlu_data.readers.source import Source

_NOT_INTENTS = ("synonym", "regex", "lookup")
# The sections that `rasa_bot.py` reads.
BOT_SECTIONS = ("responses", "forms", "stories", "rules", "slots", "entities", "actions", "pipeline")
# These only list what the others use, or set how Rasa itself runs.
_SETTINGS = ("intents", "session_config", "config", "language", "policies", "recipe", "assistant_id")

MAX_ALIAS_CHARACTERS = 1_000_000
MAX_DEPTH = 100

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_ESCAPED_LETTER = re.compile(r"(?<!\\)\\u(?!00[0-9]|202[89]|d[89a-f]|f[ef]f)[0-9a-f]{4}", re.IGNORECASE)
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


def read_rasa_yaml(source: Source, lines: Iterable[Line]) -> Iterator[Record]:
    lines = iter(lines)
    first = next(lines)
    # The blank lines at the top were skipped, and the parser counts lines for itself.
    text = whole_text(source.path, chain([Line(1, "\n" * (first.number - 1)), first], lines))
    for root in compose(source, text):
        if isinstance(root, SequenceNode):
            raise source.error(_line_of(root), "this is not Rasa training data: put the intents under the key 'nlu'")
        sections = entries(source, root)
        if scalar(sections.get("type")) in ("intent", "entity") and "name" in sections:
            raise source.error(
                _line_of(root), "this is Snips's YAML: make JSON of it with `snips-nlu generate-dataset`"
            )
        for section, node in sections.items():
            if section == "nlu" and isinstance(node, SequenceNode):
                for block in node.value:
                    yield from _block(source, block)
            elif section == "nlu" and "intent" in entries(source, node):
                raise source.error(_line_of(node), "'nlu' must be a list: write '- intent:', with the dash")
            elif source.with_bot and section in BOT_SECTIONS:
                source.rasa_sections.append((section, source, node))
            elif section != "version" and not (source.with_bot and section in _SETTINGS):
                source.skip(section[:40])


def _block(source: Source, node: Node) -> Iterator[Record]:
    block = entries(source, node)
    if "intent" not in block:
        kind = next((key for key in _NOT_INTENTS if key in block), None)
        if kind is None:
            raise source.error(_line_of(node), "an item of 'nlu' needs one of the keys intent, synonym, regex, lookup")
        _listing(source, kind, block)
        return
    name = scalar(block["intent"])
    if not name:
        raise source.error(_line_of(node), "the intent has no name: write one after 'intent:'")
    other_language = _other_language(source, block)
    examples = [line for line in _examples(source, block.get("examples")) if line.text]
    source.skip(f"intent {name[:40]!r}, which has no examples", not examples)
    for number, text in examples:
        if other_language:
            source.skip(f"language {other_language[:40]}")
        else:
            yield marked_example(source, number, text, rasa_intent(name))


def _other_language(source: Source, block: dict[str, Node]) -> str:
    """Return the block's language, if `--language` asks for another."""
    language = scalar(entries(source, block.get("metadata")).get("language"))
    return "" if (source.options.language or "all").casefold() in ("all", language.casefold()) else language


def _listing(source: Source, kind: str, block: dict[str, Node]) -> None:
    if not source.with_entities or _other_language(source, block):
        source.skip(kind)
        return
    line = _line_of(block[kind])
    try:
        texts = [example.text for example in _examples(source, block.get("examples"))]
    except DataError:
        source.skip(f"the {kind} on {source.path.name} line {line}, which needs 'examples: |'")
    else:
        add_listing(source, kind, scalar(block[kind]), texts, source.place(line))


def _examples(source: Source, node: Node | None) -> Iterator[Line]:
    if isinstance(node, SequenceNode):
        for item in node.value:
            text = entries(source, item).get("text") if isinstance(item, MappingNode) else item
            if not isinstance(text, ScalarNode):
                raise source.error(_line_of(item), "this example has no text: write 'examples: |', or give it 'text:'")
            yield Line(_line_of(text), text.value.strip())
    elif isinstance(node, ScalarNode) and (node.style in ("|", '"') or _line_of(node) == node.end_mark.line + 1):
        yield from _listed(source, node)
    elif node and node.value:
        raise source.error(_line_of(node), "these examples would run together: write 'examples: |'")


def _listed(source: Source, node: ScalarNode) -> Iterator[Line]:
    """Yield the examples of a text block. As in Rasa, lines without a dash are skipped, unless no line has one."""
    start = _line_of(node) + (node.style == "|")
    lines = [Line(number, text.strip()) for number, text in enumerate(node.value.split("\n"), start) if text.strip()]
    dashed = any(line.text.startswith("-") for line in lines)
    for number, text in lines:
        if text.startswith("#"):
            source.skip("comment among examples")
        elif dashed and not text.startswith("-"):
            source.skip(f"{source.path.name} line {number}, which has no '- '")
        else:
            yield Line(number, text.removeprefix("-").strip())


def scalar(node: Node | None) -> str:
    return str(node.value).strip() if isinstance(node, ScalarNode) else ""


def compose(source: Source, text: str) -> list[yaml.Node]:
    """Return the root of each document."""
    # Unlike YAML, Rasa takes an emoji escaped as in JSON, and in an ASCII file it takes escapes outside quotes too.
    for escape in (_ESCAPED_LETTER, _SURROGATE_PAIR) if text.isascii() else (_SURROGATE_PAIR,):
        text = escape.sub(lambda found: str(json.loads(f'"{found[0]}"')), text)
    try:
        _check_limits(source, yaml.parse(text, _LOADER))
        return list(yaml.compose_all(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise source.error(line, f"not valid YAML ({error.problem}): check the indentation and quotes") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise source.error(line, f"YAML does not allow the character U+{error.character:04X}: remove it") from error


def _line_of(node: yaml.Node | yaml.Event) -> int:
    return node.start_mark.line + 1 if node.start_mark else 1


def entries(source: Source, node: yaml.Node | None) -> dict[str, yaml.Node]:
    """Return a mapping's values by key, including those that `<<` merges in. Any other node has none."""
    own: dict[str, yaml.Node] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        name = key.value if isinstance(key, yaml.ScalarNode) else "?"
        if name in own:
            raise source.error(_line_of(key), f"the key {name[:40]!r} appears twice: keep one, or add a missing '- '")
        own[name] = value
    merged = own.pop("<<", None)
    for other in merged.value if isinstance(merged, yaml.SequenceNode) else [merged] if merged else []:
        own = entries(source, other) | own
    return own


def _check_limits(source: Source, events: Iterable[yaml.Event]) -> None:
    """Refuse alias bombs without expanding them, and deep nesting before the recursive parser meets it."""
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    size = repeated = 0
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
            repeated += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            # An alias to a collection that is still open would expand without end.
            anchored[event.anchor] = MAX_ALIAS_CHARACTERS + 1
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = opened.pop()
            anchored[anchor] = size - size_before
        if repeated > MAX_ALIAS_CHARACTERS:
            limit = f"{MAX_ALIAS_CHARACTERS:,} characters"
            raise source.error(_line_of(event), f"aliases expand past the limit of {limit}: write the examples out")
        if len(opened) > MAX_DEPTH:
            raise source.error(_line_of(event), f"the YAML is nested past the limit of {MAX_DEPTH} levels")
