"""The wrong spans, grouped by their entity and by what is wrong, and cut up to be shown in their text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nlu_data.entities import Entity, Span, with_role
from nlu_data.results import Result, Results
from nlu_data.scoring import matched_spans
from nlu_data.span_matching import Match, Outcome

MAX_GROUPS = 60
MAX_SHOWN = 6

# A long turn is shown from this many characters before the wrong span, and for this many in all.
_MARGIN = 80
_WIDTH = 280


class Piece(NamedTuple):
    """A stretch of a turn's text. `name` is empty between spans."""

    text: str
    name: str = ""
    # Whether this is the span that the mistake is about.
    at_issue: bool = False


class WrongSpan(NamedTuple):
    result: Result
    match: Match
    # How many examples look the same on the page.
    times: int

    @property
    def as_marked(self) -> list[Piece]:
        return list(self._pieces(self.result.example.entities or (), self.match.marked))

    @property
    def as_found(self) -> list[Piece]:
        return list(self._pieces(self.result.label.entities, self.match.found))

    def _pieces(self, spans: Sequence[Span | Entity], at_issue: Span | Entity | None) -> Iterator[Piece]:
        text = self.result.example.text
        first = min(each.start for each in (self.match.marked, self.match.found) if each)
        position = max(0, min(first - _MARGIN, len(text) - _WIDTH))
        end = position + _WIDTH
        yield Piece("…" if position else "")
        for span in spans:
            if position < span.end and span.start < end:
                yield Piece(text[position : span.start])
                yield Piece(text[max(position, span.start) : min(span.end, end)], with_role(span), span is at_issue)
                position = span.end
        yield Piece(text[position:end] + ("…" if end < len(text) else ""))


@dataclass(frozen=True)
class SpanGroup:
    outcome: Outcome
    # The entity, and for a wrong name also what it was taken for.
    names: tuple[str, ...]
    size: int
    shown: list[WrongSpan]

    @property
    def left_out(self) -> int:
        return self.size - sum(each.times for each in self.shown)


@dataclass(frozen=True)
class WrongSpans:
    outcomes: Counter[Outcome]
    # The largest, largest first.
    groups: list[SpanGroup]


def wrong_spans(results: Results) -> WrongSpans:
    found: defaultdict[tuple[Outcome, tuple[str, ...]], list[tuple[Result, Match]]] = defaultdict(list)
    outcomes: Counter[Outcome] = Counter()
    for result, matches in matched_spans(results):
        for match in matches:
            if (outcome := match.outcome) != "right":
                names = dict.fromkeys(with_role(each) for each in (match.marked, match.found) if each)
                found[outcome, tuple(names)].append((result, match))
                outcomes[outcome] += 1
    largest = sorted(found, key=lambda cause: (-len(found[cause]), cause))[:MAX_GROUPS]
    return WrongSpans(outcomes, [SpanGroup(*cause, len(found[cause]), _to_show(found[cause])) for cause in largest])


def _to_show(mistakes: Sequence[tuple[Result, Match]]) -> list[WrongSpan]:
    """The most frequent first, then the most confident, which is likeliest to be marked wrongly in the data."""
    keys = [
        (
            *(turn.text for turn in (*result.before(1), result.example)),
            *(each and (each.start, each.end) for each in (match.marked, match.found)),
        )
        for result, match in mistakes
    ]
    one_of = dict(zip(keys, mistakes, strict=True))
    distinct = [WrongSpan(*one_of[key], times) for key, times in Counter(keys).items()]
    distinct.sort(key=lambda each: (-each.times, -each.match.found.confidence if each.match.found else 0))
    return distinct[:MAX_SHOWN]
