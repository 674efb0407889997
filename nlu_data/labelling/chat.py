"""Runs `nlu-cli chat`: labels a conversation that is typed line by line."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from importlib import import_module

from rich.console import Console
from rich.text import Text

from nlu_data.entities import describe_entity
from nlu_data.errors import UserError
from nlu_data.excerpts import excerpt
from nlu_data.labelling.dialogue import Dialogue
from nlu_data.turns import OUT_OF_SCOPE, Label, Labeller, Turn, unknown_answering_speakers

RUNNERS_UP = 2
NEW, QUIT = "/new", "/quit"

_ENTITY_LENGTH = 300

# A name starts with a letter, and a space or a letter follows its colon, so that "7:30" and "https://" stay text.
_SPEAKER = re.compile(r"([^\W\d][\w-]*):(?:\s+|$|(?=[^\W\d]))")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Chat:
    """Prints one line to `answers` for each turn, and everything else to `notes`."""

    def __init__(self, labeller: Labeller, speaker: str, answers: Console, notes: Console) -> None:
        self._labeller = labeller
        self._speaker = speaker
        self._answers = answers
        self._notes = notes
        self._dialogue = self._new_dialogue()
        self._unknown_speakers: set[str] = set()
        self._context_only = unknown_answering_speakers(labeller) - {speaker.strip().casefold()}

    def prompt(self) -> Iterator[str]:
        """Explain the commands, then read lines from the terminal until Ctrl-D or Ctrl-C."""
        self._note(f"Type a turn. 'bot: Shall I book it?' speaks as another, {NEW} starts afresh, Ctrl-D leaves.")
        with suppress(ImportError):
            # Where it exists, importing it gives `input` line editing and recall.
            import_module("readline")
        prompt = f"{self._speaker}> "
        # `input` would write its prompt among the answers when those go to a file.
        on_screen = self._answers.is_terminal
        while True:
            if not on_screen:
                self._notes.print(Text(prompt), end="")
            try:
                yield input(prompt if on_screen else "")
            except (EOFError, KeyboardInterrupt):
                self._notes.line()
                return

    def run(self, lines: Iterable[str]) -> bool:
        """Answer each line, and return whether every turn was labelled."""
        if self._labeller.window == 1:
            self._note("This model was trained without dialogues, so it ignores earlier turns.")
        complete = True
        for line in map(str.strip, lines):
            if line == QUIT:
                break
            if line == NEW:
                self._dialogue = self._new_dialogue()
                self._note("A new conversation.")
            elif line:
                complete &= self._answer(self._parse(line))
        return complete

    def _new_dialogue(self) -> Dialogue:
        return Dialogue(self._labeller, RUNNERS_UP + 1)

    def _parse(self, line: str) -> Turn:
        named = _SPEAKER.match(line)
        if not named:
            return Turn(text=line, speaker=self._speaker)
        return Turn(text=line[named.end() :], speaker=named[1], context_only=named[1].casefold() in self._context_only)

    def _answer(self, turn: Turn) -> bool:
        try:
            now = datetime.now().astimezone()
            label = self._dialogue.say(turn.speaker, turn.text, context_only=turn.context_only, now=now)
        except UserError as error:
            # A server or Triton may come back, and the conversation so far is worth keeping.
            self._answers.print(Text(_printable(f"not labelled: {error}"), "red"), soft_wrap=True)
            return False
        self._answers.print(_describe(label), soft_wrap=True)
        if label.truncated:
            self._note("That turn was too long for the model, which read its start and its end.")
        if label.unknown_speaker and turn.speaker not in self._unknown_speakers:
            self._unknown_speakers.add(turn.speaker)
            self._note(f"The model does not know the speaker '{turn.speaker}', and may do better with a trained role.")
        return True

    def _note(self, message: str) -> None:
        self._notes.print(Text(_printable(message), "dim"), soft_wrap=True)


def _describe(label: Label) -> Text:
    """Format an answer. It uses `Text` and never markup, since the intents' names come from users' data."""
    if label.intent is None:
        return Text("(context only)", "dim")
    others = [f"{intent} {confidence:.2f}" for intent, confidence in label.ranking if intent != label.intent]
    return Text.assemble(
        (_printable(label.intent), "bold yellow" if label.intent == OUT_OF_SCOPE else "bold green"),
        f" {label.confidence:.2f}",
        (_printable(f"  ({', '.join(others[:RUNNERS_UP])})") if others else "", "dim"),
        *((f"  | {excerpt(describe_entity(entity), _ENTITY_LENGTH)}", "cyan") for entity in label.entities),
    )


def _printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text)
