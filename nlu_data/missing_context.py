"""Telling the user, once, that their rows have no conversations or no speakers, where that matters."""

import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from nlu_data.columns import Columns, list_names, option_for
from nlu_data.formats.records import Row
from nlu_data.formats.source import TABLE_FORMATS, Source
from nlu_data.speakers import ANSWERING_SPEAKERS, unknown_answering_speakers
from nlu_data.turns import Labeller

# A pipe may never end, so this many turns of conversations are enough to show that they have no speakers.
_TURNS_TO_JUDGE = 8

_log = logging.getLogger(__name__)


@dataclass
class _Command:
    """What a command's readers have to say. It is held back, since the model may turn out to ignore context."""

    lone_rows: list[str] = field(default_factory=list)
    has_labelled: bool = False


# Not a context variable, since a pipe is read on a thread of its own.
_command: _Command | None = None


@contextmanager
def judged_by_model() -> Iterator[None]:
    """Within this, the first model to label any rows decides what is worth a warning.

    Later runs, as for a baseline or a report, and those outside it, as in training, are not the user's input.
    """
    global _command
    _command = _Command()
    try:
        yield
    finally:
        _command = None


def check_source(source: Source, rows: Iterator[Row], with_intents: bool) -> Iterator[Row]:
    """A transcript whose ids are under an unknown name would lose all its context, and nothing would show it."""
    spoken: Row | None = None
    # The lack of a column that the user has named is an error of its own.
    if "conversation_id" in source.columns.named:
        yield from rows
        return
    for row in rows:
        if not row.problem:
            if _has_ids(source.columns, tuple(row.fields)):
                yield row
                break
            spoken = spoken or (row if row.speaker or source.options.order_by else None)
            # In JSON a later row may bring an id, though hardly after a bot has spoken without one.
            settled = source.format in (*TABLE_FORMATS, "text") or row.speaker.casefold() in ANSWERING_SPEAKERS
            if settled and (spoken or (_command and not with_intents)):
                _report_lone_rows(source, row)
                yield row
                break
        yield row
    else:
        if spoken:
            _report_lone_rows(source, spoken)
    yield from rows


def check_model_input(labeller: Labeller, chunks: Iterable[Sequence[Row]]) -> Generator[Sequence[Row], None, None]:
    """Pass the chunks on, and warn of what this model needs and they lack."""
    if _command is None or _command.has_labelled:
        yield from chunks
        return
    _command.has_labelled = True
    check = _ModelInput(labeller, _command.lone_rows)
    try:
        for rows in chunks:
            check.add(rows)
            yield rows
    finally:
        check.end()


class _ModelInput:
    def __init__(self, labeller: Labeller, lone_rows: list[str]) -> None:
        self._uses_context = labeller.window > 1
        self._taken_for_users = unknown_answering_speakers(labeller)
        self._lone_rows = lone_rows
        self._first: Row | None = None
        self._turns_of_conversations = 0
        self._has_speakers = False
        self._warned = False

    def add(self, rows: Sequence[Row]) -> None:
        if self._taken_for_users:
            self._check_roles(rows)
        if not self._uses_context:
            return
        self._pass_on_lone_rows()
        if self._warned or (self._has_speakers and self._turns_of_conversations):
            return
        good = [row for row in rows if not row.problem]
        self._first = self._first or next(iter(good), None)
        self._turns_of_conversations += sum(bool(row.conversation_id) for row in good)
        self._has_speakers = self._has_speakers or any(row.speaker for row in good)
        if self._turns_of_conversations >= _TURNS_TO_JUDGE:
            self.end()

    def end(self) -> None:
        if not self._uses_context:
            return
        self._pass_on_lone_rows()
        if self._warned or self._first is None:
            return
        found = f" (found {list_names(self._first.fields)})" if self._first.fields else ""
        if not self._turns_of_conversations:
            self._warn(
                f"The model reads earlier turns, but no row is in a conversation{found}, so each row stands alone: "
                f"if they are turns of dialogues, {_advice(self._has_speakers)}"
            )
        elif not self._has_speakers:
            self._warn(
                f"The model reads earlier turns, but no speakers were found{found}, so a bot's turns are taken for "
                f"a user's: name the column of speakers with {option_for('speaker')}"
            )

    def _pass_on_lone_rows(self) -> None:
        while self._lone_rows:
            self._warn(self._lone_rows.pop(0))

    def _warn(self, message: str) -> None:
        self._warned = True
        _log.warning("%s", message)

    def _check_roles(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.speaker.casefold() in self._taken_for_users and not row.intent:
                self._taken_for_users = frozenset()
                _log.warning(
                    "The model has no role %r, so it labels that speaker's turns as it does a user's: to make them "
                    "context only, train it on dialogues in which they have no intent",
                    row.speaker,
                )
                return


@lru_cache(maxsize=64)
def _has_ids(columns: Columns, names: tuple[str, ...]) -> bool:
    return "conversation_id" in map(columns.field_of, names)


def _report_lone_rows(source: Source, row: Row) -> None:
    advice = _advice(bool(row.speaker))
    if source.format == "text":
        advice = f"for dialogues, give a table or JSON, and {advice}"
    message = (
        f"{source.name} has no conversation_id (found {list_names(row.fields)}), so each row stands alone: {advice}"
    )
    if _command:
        _command.lone_rows.append(message)
    else:
        _log.warning("%s", message)


def _advice(has_speakers: bool) -> str:
    speakers = "" if has_speakers else f", and that of speakers with {option_for('speaker')}"
    return f"name the column of ids with {option_for('conversation_id')}{speakers}"
