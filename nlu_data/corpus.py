"""Labelled files to conversations, for training and evaluation."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from nlu_data.columns import USUAL_NAMES, list_names, option_for
from nlu_data.errors import DataError
from nlu_data.examples import count_intents
from nlu_data.formats.corpora import text_file_of
from nlu_data.formats.source import Source
from nlu_data.read_options import DEFAULTS, ReadOptions
from nlu_data.rows import Row, rows_of
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example

_log = logging.getLogger(__name__)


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
