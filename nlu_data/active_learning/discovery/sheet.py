"""Runs `nlu-cli discover`: labels the turns again, and writes the topics of those that the model is not sure of."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from nlu_data.active_learning.discovery import MIN_CONFIDENCE
from nlu_data.active_learning.discovery.caching import CachingLabeller
from nlu_data.active_learning.discovery.doubted import DoubtedTurns
from nlu_data.active_learning.discovery.topics import Topic, find_topics
from nlu_data.active_learning.select import Candidate, Encode, with_context
from nlu_data.file_formats import MARKUP_FORMATS
from nlu_data.labelling.batch import label_chunks
from nlu_data.labelling.chunks import full_chunks
from nlu_data.labelling.stats import LabellingStats, with_stats
from nlu_data.markup import with_markup
from nlu_data.readers.options import DEFAULTS, ReadOptions
from nlu_data.readers.records import Fields
from nlu_data.readers.review_sheets import EARLIER_TURNS, TOPIC, TOPIC_SIZE, TOPIC_WORDS
from nlu_data.readers.rows import joined_source, rows_of
from nlu_data.results import TURNS_SHOWN
from nlu_data.turns import ANSWERING_SPEAKERS, OUT_OF_SCOPE, Labeller
from nlu_data.writers.output import open_output, output_format
from nlu_data.writers.table import Layout

# Shows a step's progress, given its name and its size if that is known.
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]

_COLUMNS: dict[str, type] = {
    **{TOPIC: int, TOPIC_SIZE: int, TOPIC_WORDS: str, "nearest_intent": str},
    **{EARLIER_TURNS: str, "speaker": str, "text": str, "intent": str, "said_by": int},
}
_WIDTHS = {TOPIC: 6, TOPIC_SIZE: 10, TOPIC_WORDS: 32, EARLIER_TURNS: 45, "speaker": 9, "text": 60, "said_by": 8}
_ANSWERED_KEPT = 2000
TURNS_PER_TOPIC = 20


@dataclass
class Discovery:
    stats: LabellingStats = field(default_factory=LabellingStats)
    # Turns that ask for an intent, and those of them that the model rejected or doubted.
    judged: int = 0
    doubted: int = 0
    topics: list[Topic] = field(default_factory=list)
    smaller_topics: int = 0

    def notes(self) -> Iterator[str]:
        stats = self.stats
        yield (
            f"Rows: {stats.rows:,} read, {self.doubted:,} rejected or doubted, {self.judged - self.doubted:,} "
            f"answered, {stats.rows - stats.errors - self.judged:,} context only, {stats.errors:,} bad."
        )
        yield from stats.first_errors
        if not self.topics:
            yield "There is no topic, so the sheet has no rows."
            return
        yield f"Topics: {len(self.topics)} in the sheet, {self.smaller_topics:,} smaller and left out."
        yield (
            "Delete the rows that do not belong, type an intent on any one row of each topic that you want, and give "
            "the sheet to `nlu-cli teach`."
        )


def discover_topics(
    paths: Sequence[Path],
    out: Path | None,
    labeller: Labeller,
    encode: Encode,
    min_confidence: float = MIN_CONFIDENCE,
    reading: ReadOptions = DEFAULTS,
    progress: Progress = lambda *_: nullcontext(lambda _: None),
) -> Discovery:
    """Write the sheet to `out`, or else to standard output. Any answers or intents in the input are ignored."""
    found = Discovery()
    source = joined_source(paths, reading)
    chunks = full_chunks(rows_of(source, with_intents=False, labeller=labeller))
    layout = Layout(_COLUMNS, for_editing=True, properties=source.properties, widths=_WIDTHS)
    answered: set[str] = set()
    with open_output(out, layout) as write, closing(DoubtedTurns()) as doubted:
        with (
            progress("Labelling", None) as advance,
            closing(label_chunks(CachingLabeller(labeller), chunks, ranking_size=1)) as results,
        ):
            rows = chain.from_iterable(with_stats(results, source.path, found.stats, advance))
            found.doubted = doubted.add_all(_doubted(with_context(rows, TURNS_SHOWN), min_confidence, found, answered))
        source.warn_of_skipped()
        with progress("Grouping", doubted.count_wordings()) as advance:
            found.topics, found.smaller_topics = find_topics(doubted, encode, answered, advance)
        write(_sheet_rows(found.topics, markup=output_format(out) in MARKUP_FORMATS))
    return found


def _doubted(
    turns: Iterable[Candidate], min_confidence: float, found: Discovery, answered: set[str]
) -> Iterator[Candidate]:
    """Yield the turns that are rejected or doubted, and keep the first texts of the others in `answered`."""
    for turn in turns:
        label = turn.label
        # A model that was trained without dialogues labels a bot's turns too.
        if label.intent is None or turn.row.speaker.casefold() in ANSWERING_SPEAKERS:
            continue
        found.judged += 1
        # Only a turn that was taught to be out of scope scores 0, and its owner has dealt with it.
        if label.scope_score > 0 if label.intent == OUT_OF_SCOPE else label.confidence < min_confidence:
            yield turn
        elif len(answered) < _ANSWERED_KEPT:
            answered.add(turn.row.text)


def _sheet_rows(topics: Sequence[Topic], markup: bool) -> Iterator[Fields]:
    for number, topic in enumerate(topics, start=1):
        for turn in topic.turns[:TURNS_PER_TOPIC]:
            # A text's own brackets must not be read as an entity's.
            text = with_markup(turn.text, ()) if markup else turn.text
            of_topic = number, topic.conversations, ", ".join(topic.words), topic.nearest_intent
            of_turn = turn.earlier_turns, turn.speaker, text, "", turn.conversations
            yield dict(zip(_COLUMNS, (*of_topic, *of_turn), strict=True))
