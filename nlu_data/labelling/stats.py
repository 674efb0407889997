"""The counts that `label`, `sample` and `discover` report at the end."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nlu_data.labelling.batch import Answer, Answered
from nlu_data.readers.records import Row
from nlu_data.readers.source import place
from nlu_data.turns import Refusal

_ERRORS_KEPT = 5
# This bounds the counter when the speaker column holds a million customers' names.
_SPEAKERS_KEPT = 1000


@dataclass
class LabellingStats:
    """What happened to a file's rows."""

    rows: int = 0
    intents: Counter[str] = field(default_factory=Counter)
    context_only: int = 0
    truncated: int = 0
    relabelled: int = 0
    errors: int = 0
    first_errors: list[str] = field(default_factory=list)
    unknown_speakers: Counter[str] = field(default_factory=Counter)

    def add(self, path: Path, row: Row, answer: Answer) -> None:
        self.rows += 1
        if isinstance(answer, Refusal):
            self.errors += 1
            if len(self.first_errors) < _ERRORS_KEPT:
                self.first_errors.append(f"{place(Path(row.file or path), row.line)}: {answer.message}")
            return
        self.truncated += answer.truncated
        if answer.intent is None:
            self.context_only += 1
        else:
            self.intents[answer.intent] += 1
        speakers = self.unknown_speakers
        if answer.unknown_speaker and (row.speaker in speakers or len(speakers) < _SPEAKERS_KEPT):
            speakers[row.speaker] += 1


def with_stats(
    results: Iterable[Answered], path: Path, stats: LabellingStats, advance: Callable[[int], None]
) -> Iterator[Answered]:
    """Yield the chunks, and count each after the caller has handled it, so that counting delays no output."""
    for answered in results:
        yield answered
        for row, answer in answered:
            stats.add(path, row, answer)
        advance(len(answered))
