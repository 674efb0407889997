"""Telling the user, once, that their rows have no conversations or no speakers, where that matters."""

import logging
from collections.abc import Iterator, Sequence

from nlu_data.readers.columns import list_names, option_for
from nlu_data.readers.records import Row
from nlu_data.readers.source import TABLE_FORMATS, Source, may_pause
from nlu_data.turns import ANSWERING_SPEAKERS, Conversation, Labeller, unknown_answering_speakers

# A file may take hours and a pipe may never end, so this many turns, or piped rows, are enough to judge by.
_ENOUGH = 20

_log = logging.getLogger(__name__)


def checking_context(source: Source, rows: Iterator[Row], labeller: Labeller | None) -> Iterator[Row]:
    """Pass the rows on. With no model to judge by, only a transcript that has lost its ids is worth a warning."""
    if labeller is None or labeller.window > 1:
        last, turns, has_speakers = None, 0, False
        piped = may_pause(source.path)
        for number, row in enumerate(rows, start=1):
            yield row
            if row.problem:
                continue
            last, turns, has_speakers = row, turns + bool(row.conversation_id), has_speakers or bool(row.speaker)
            no_column = source.format in TABLE_FORMATS and not source.columns.find(tuple(row.fields), "conversation_id")
            if (turns and has_speakers) or no_column or (number if piped else turns) >= _ENOUGH:
                break
        if last and (labeller or (not turns and (has_speakers or source.options.order_by))):
            _warn(source.name, f" (found {list_names(last.fields)})", turns > 0, has_speakers)
    yield from rows


def checking_roles(rows: Iterator[Row], labeller: Labeller) -> Iterator[Row]:
    for row in rows:
        yield row
        if row.speaker.casefold() in ANSWERING_SPEAKERS:
            if unknown_answering_speakers(labeller):
                _log.warning(
                    "The model has no role %r, so it labels that speaker's turns as it does a user's: to make them "
                    "context only, train it on dialogues in which they have no intent",
                    row.speaker,
                )
            break
    yield from rows


def check_examples(conversations: Sequence[Conversation], labeller: Labeller) -> None:
    """For examples that were read with no model at hand. Reading has warned of speakers with no conversation."""
    if labeller.window > 1 and not any(turn.speaker for turns in conversations for turn in turns):
        _warn("The data", "", any(len(turns) > 1 for turns in conversations), has_speakers=False)


def _warn(name: str, found: str, has_ids: bool, has_speakers: bool) -> None:
    ids, speakers = option_for("conversation_id"), option_for("speaker")
    if not has_ids:
        advice = f"name the column of ids with {ids}" + f", and that of speakers with {speakers}" * (not has_speakers)
        _log.warning("%s has no conversation_id%s, so each row stands alone: for dialogues, %s", name, found, advice)
    elif not has_speakers:
        cause = "so a bot's turns are taken for a user's"
        _log.warning("%s has no speakers%s, %s: name their column with %s", name, found, cause, speakers)
