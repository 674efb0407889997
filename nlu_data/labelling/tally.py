"""The counts that a command reports at its end."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nlu_data.labelling.batch import Answer, Answered
from nlu_data.readers.rows import Row
from nlu_data.readers.source import place
from nlu_data.turns import Refusal

_ERRORS_KEPT = 5
# A file of a million customers' names must not become a million counters.
_SPEAKERS_KEPT = 1000


@dataclass
class Tally:
    """What happened to a file's rows."""

    rows: int = 0
    intents: Counter[str] = field(default_factory=Counter)
    context_only: int = 0
    truncated: int = 0
    relabelled: int = 0
    errors: int = 0
    first_errors: list[str] = field(default_factory=list)
    unknown_speakers: Counter[str] = field(default_factory=Counter)

    def add(self, source: Path, row: Row, answer: Answer) -> None:
        self.rows += 1
        if isinstance(answer, Refusal):
            self.errors += 1
            if len(self.first_errors) < _ERRORS_KEPT:
                self.first_errors.append(f"{place(source, row.line)}: {answer.message}")
            return
        self.truncated += answer.truncated
        if answer.intent is None:
            self.context_only += 1
        else:
            self.intents[answer.intent] += 1
        speakers = self.unknown_speakers
        if answer.unknown_speaker and (row.speaker in speakers or len(speakers) < _SPEAKERS_KEPT):
            speakers[row.speaker] += 1


def counted(
    results: Iterable[Answered], source: Path, tally: Tally, advance: Callable[[int], None]
) -> Iterator[Answered]:
    """Pass the chunks on. Each is counted once it has been dealt with, so that no answer waits for that."""
    for answered in results:
        yield answered
        for row, answer in answered:
            tally.add(source, row, answer)
        advance(len(answered))
