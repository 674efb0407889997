"""`sample`: a file of unlabelled turns in, and a sheet of those most worth labelling out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from nlu_data.active_learning.ngrams import spelling_vectors
from nlu_data.active_learning.select import Candidate, Encode, Wording, choose, with_context
from nlu_data.corpus import read_conversations
from nlu_data.errors import DataError
from nlu_data.labelling.batch import Answer, Answered, label_chunks
from nlu_data.labelling.chunks import full_chunks
from nlu_data.labelling.tally import Tally, counted
from nlu_data.readers.options import DEFAULTS, ReadOptions
from nlu_data.readers.records import Fields
from nlu_data.readers.rows import Row, rows_of
from nlu_data.readers.source import Source, source_name
from nlu_data.turns import ANSWERING_SPEAKERS, Label, Labeller, Refusal
from nlu_data.writers.output import open_output
from nlu_data.writers.table import Layout

COLUMNS: dict[str, type] = dict.fromkeys(("conversation_id", "speaker", "text", "intent", "to_label", "found_at"), str)
GUESS: dict[str, type] = {"predicted_intent": str, "confidence": float}

# A model refuses more, and a shortlist of such turns would not fit in memory.
_MOST_CHARACTERS = 10_000


def sheet_rows(pick: Candidate, with_guess: bool) -> Iterator[Fields]:
    """The pick under its context, as a conversation of its own, so that turns that were apart never seem adjacent."""
    row = pick.row
    excerpt = f"{row.conversation_id}#{pick.position}" if row.conversation_id else None
    blank: Fields = dict.fromkeys((*COLUMNS, *(GUESS if with_guess else ()))) | {"conversation_id": excerpt}
    for turn in pick.context:
        yield blank | {"speaker": turn.speaker or None, "text": turn.text}
    fields = blank | {
        "speaker": row.speaker or None,
        "text": row.text,
        "to_label": "yes",
        "found_at": f"line {row.line}",
    }
    if with_guess:
        fields.update(predicted_intent=pick.label.intent, confidence=round(pick.label.confidence, 3))
    yield fields


def labelled_wordings(path: Path, reading: ReadOptions, with_context: bool) -> list[Wording]:
    return [
        Wording(turn.text, turns[at - 1].text if at and with_context else "")
        for turns in read_conversations([path], reading)
        for at, turn in enumerate(turns)
        if turn.intent
    ]


@dataclass(frozen=True)
class Request:
    """What to pick."""

    count: int = 200
    context: int = 4
    # If empty, everyone but `ANSWERING_SPEAKERS`.
    speakers: Sequence[str] = ()
    labelled: Sequence[Path] = ()
    seed: int = 0


@dataclass
class Outcome:
    tally: Tally = field(default_factory=Tally)
    passed_over: Counter[str] = field(default_factory=Counter)
    picks: list[Candidate] = field(default_factory=list)

    def notes(self) -> Iterator[str]:
        tally, context = self.tally, sum(len(pick.context) for pick in self.picks)
        yield f"Rows: {tally.rows:,} read, {len(self.picks):,} picked, {context:,} as context, {tally.errors:,} bad."
        if self.passed_over:
            names = ", ".join(f"{name!r} ({count:,})" for name, count in self.passed_over.most_common())
            yield f"Taken as context only: {names}. To have others' turns picked, name them with --speaker."
        yield from tally.first_errors
        if self.picks:
            yield "Fill in `intent` where `to_label` says yes, and give the sheet to `nlu-cli train`."


def sample_file(
    source: Path,
    out: Path | None,
    request: Request,
    labeller: Labeller | None = None,
    encode: Encode = spelling_vectors,
    reading: ReadOptions = DEFAULTS,
    advance: Callable[[int], None] = lambda _: None,
) -> Outcome:
    """Write the sheet to `out`, or else standard output. With a `labeller`, pick among its least sure turns."""
    outcome = Outcome()
    labelled = [
        wording
        for path in request.labelled
        # The options describe the input, and would not fit a sheet.
        for wording in labelled_wordings(path, reading if path == source else DEFAULTS, request.context > 0)
    ]
    read = Source.at(source, reading)
    chunks = full_chunks(rows_of(read, with_intents=False, labeller=labeller))
    results = label_chunks(labeller, chunks, ranking_size=2) if labeller else map(_unranked, chunks)
    with open_output(out, Layout(COLUMNS | (GUESS if labeller else {}), for_editing=True, form=read.form)) as write:
        answered = chain.from_iterable(counted(results, source, outcome.tally, advance))
        candidates = with_context(answered, request.context)
        wanted = _of_speakers(candidates, request.speakers, outcome.passed_over)
        outcome.picks = choose(wanted, request.count, encode, labelled, labeller is not None, request.seed)
        read.warn_of_passed_over()
        if not outcome.picks:
            cause = "each is bad, labelled already, or context only"
            raise DataError("\n".join([f"{source_name(source)} has no turn to pick: {cause}", *outcome.notes()]))
        write(fields for pick in outcome.picks for fields in sheet_rows(pick, labeller is not None))
    return outcome


def _unranked(rows: Sequence[Row]) -> Answered:
    def answer(row: Row) -> Answer:
        if len(row.text) > _MOST_CHARACTERS:
            return Refusal(f"text has {len(row.text)} characters, and the limit is {_MOST_CHARACTERS}")
        return Refusal(row.problem) if row.problem else Label("")

    return [(row, answer(row)) for row in rows]


def _of_speakers(candidates: Iterable[Candidate], speakers: Sequence[str], others: Counter[str]) -> Iterator[Candidate]:
    wanted = {speaker.strip().casefold() for speaker in speakers}
    for candidate in candidates:
        speaker = candidate.row.speaker.casefold()
        if wanted and speaker not in wanted:
            continue
        # A model gives no intent to a role that it was never taught to label.
        if not wanted and (speaker in ANSWERING_SPEAKERS or candidate.label.intent is None):
            others[speaker] += 1
        else:
            yield candidate
