"""Reads labelled files as conversations, and finds what in them would hurt training."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from nlu_data.errors import DataError
from nlu_data.excerpts import name_some
from nlu_data.readers.columns import USUAL_NAMES, list_names, name_key, option_for
from nlu_data.readers.formats.text import text_file_of
from nlu_data.readers.options import DEFAULTS, ReadOptions
from nlu_data.readers.rows import Row, rows_of
from nlu_data.readers.source import Source
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example, count_intents, plain_wording

_log = logging.getLogger(__name__)

FEW_EXAMPLES = 5

# What other products call a text that fits no intent. Their own files are read so, but a table has lost its origin.
_FALLBACKS = ("nlufallback", "defaultfallbackintent", "fallbackintent", "amazon.fallbackintent", "fallback", "oos")
_NAMED = 10
_QUOTED_CHARACTERS = 60


def read_conversations(paths: Sequence[Path], options: ReadOptions = DEFAULTS) -> list[Conversation]:
    """Read each source's conversations, in the order of their first rows. An id holds within its own source only.

    Logs what each source held. Raises `DataError` for the first bad row, and for a source with no intent in it.
    """
    return [conversation for _, conversations in read_sources(paths, options) for conversation in conversations]


def read_sources(paths: Sequence[Path], options: ReadOptions) -> list[tuple[Path, list[Conversation]]]:
    """As `read_conversations`, with each source apart."""
    return [(path, _read_source(Source.at(path, options))) for path in distinct_sources(paths)]


def distinct_sources(paths: Sequence[Path]) -> list[Path]:
    """`corpus/*` names a text and also its labels, which are read with it."""
    return [path for path in paths if text_file_of(path) not in paths]


def _read_source(source: Source) -> list[Conversation]:
    # A lone row's key is its position, which no id can equal.
    conversations: dict[str | int, Conversation] = {}
    unused: list[int] = []
    last: Row | None = None
    for position, row in enumerate(rows_of(source, with_intents=True)):
        if row.problem:
            raise DataError(f"{source.place(row.line)}: {row.problem}")
        last = row
        if row.conversation_id or row.intent:
            example = Example(row.text, row.speaker, row.intent)
            conversations.setdefault(row.conversation_id or position, []).append(example)
        else:
            unused.append(row.line)
    passed_over = f"; {source.describe_passed_over()}" if source.passed_over else ""
    if last is None:
        raise DataError(f"{source.name} has no rows{passed_over}")
    intents = count_intents(conversations.values())
    if not intents:
        raise DataError(
            f"{source.name}: no row has an intent (found {list_names(last.fields)}), read as {source.format}: "
            f"put the labels in a column named intent, {', '.join(USUAL_NAMES['intent'])}, "
            f"or name theirs with {option_for('intent')}{passed_over}"
        )
    dialogues = sum(len(conversation) > 1 for conversation in conversations.values())
    _log.info("%s (%s): %s%s", source.name, source.format, _describe(intents, dialogues), passed_over)
    if unused:
        _log.warning(
            "%s: a row with no intent and no conversation_id is neither an example nor context; %d left out",
            source.place(unused[0]),
            len(unused),
        )
    return list(conversations.values())


def _describe(intents: Counter[str], dialogues: int) -> str:
    parts = [f"{_count(intents.total(), 'example')} of {_count(len(intents.keys() - {OUT_OF_SCOPE}), 'intent')}"]
    if OUT_OF_SCOPE in intents:
        parts.append(f"{intents[OUT_OF_SCOPE]:,} of the examples out of scope")
    if dialogues:
        parts.append(f"with {_count(dialogues, 'dialogue')}")
    return ", ".join(parts)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def find_problems(conversations: Sequence[Conversation], validation: Sequence[Conversation] | None = None) -> list[str]:
    """Return one warning for each kind of problem found, which names its first few cases."""
    counts = count_intents(conversations)
    held_out = count_intents(validation or [])
    found = [
        (
            "the same text stands alone under different intents",
            _conflicts(conversations),
            "Keep one intent for each, or put it in the conversation that tells them apart.",
        ),
        (
            f"too few examples to learn well (under {FEW_EXAMPLES})",
            [
                f"{_quote(intent)} ({count})"
                for intent, count in reversed(counts.most_common())
                if count < FEW_EXAMPLES and intent != OUT_OF_SCOPE
            ],
            "Add examples, or merge these intents with others.",
        ),
        (
            "labels that differ only by case, spaces, _ or - are different intents",
            _near_twins([*counts, *held_out]),
            "Spell each one way.",
        ),
        (
            "labels that look like a fallback are trained as ordinary intents",
            [_quote(intent) for intent in counts if name_key(intent) in _FALLBACKS],
            f"Rename them {OUT_OF_SCOPE} if their texts fit no intent.",
        ),
        (
            "validation examples are also in the training data",
            _shared(conversations, validation) if validation else [],
            "Remove them from one side, or accuracy and confidence will be too high.",
        ),
    ]
    return [f"{problem}: {name_some(cases, _NAMED, '; ')}. {advice}" for problem, cases, advice in found if cases]


def _conflicts(conversations: Sequence[Conversation]) -> list[str]:
    """In a dialogue the same words may rightly mean two things, so only lone turns count."""
    first: dict[tuple[str, str], Example] = {}
    intents: defaultdict[Example, dict[str, None]] = defaultdict(dict)
    for turn, *later in filter(None, conversations):
        if turn.intent and not later:
            earlier = first.setdefault((plain_wording(turn.text), turn.speaker.casefold()), turn)
            if earlier.intent and earlier.intent != turn.intent:
                intents[earlier].update({earlier.intent: None, turn.intent: None})
    return [f"{_quote(turn.text)} ({name_some([*map(_quote, names)], 3)})" for turn, names in intents.items()]


def _near_twins(intents: Sequence[str]) -> list[str]:
    spellings: defaultdict[str, dict[str, None]] = defaultdict(dict)
    # Only this exact spelling has its special meaning, so one that is close to it has a twin even when alone.
    for intent in [OUT_OF_SCOPE, *intents]:
        spellings[name_key(intent)][intent] = None
    return [name_some([*map(_quote, names)], 3, " and ") for names in spellings.values() if len(names) > 1]


def _shared(conversations: Sequence[Conversation], validation: Sequence[Conversation]) -> list[str]:
    trained = {key for key, _ in _in_context(conversations)}
    return [_quote(text) for key, text in _in_context(validation) if key in trained]


def _in_context(conversations: Sequence[Conversation]) -> Iterator[tuple[int, str]]:
    """Key each example by all that was said up to it: "yes" in two different dialogues is no leak."""
    for conversation in conversations:
        key = 0
        for turn in conversation:
            key = hash((key, plain_wording(turn.text)))
            if turn.intent:
                yield key, turn.text


def _quote(text: str) -> str:
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "...")
