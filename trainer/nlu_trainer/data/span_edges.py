"""Lines marked spans up with tokens, and learns the edges of those that begin or end inside one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nlu_data.entities import Span
from nlu_data.turns import Example
from nlu_server.entities.features import Featurizer, TaggerText, token_ranges


class SpanEdges(NamedTuple):
    """The trims are those of a manifest's `Tagging`."""

    start_trims: dict[int, int]
    end_trims: dict[int, int]
    # The spans that tags and trims cannot give exactly.
    inexact: list[tuple[Example, Span]]


def word_ranges(text: TaggerText, spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """Each span's tokens, widened to whole words."""
    inside_word = [*text.inside_word.tolist(), False]
    for first, last in token_ranges(text.offsets, [(span.start, span.end) for span in spans]):
        while first < last and inside_word[first]:
            first -= 1
        while first < last and inside_word[last]:
            last += 1
        yield first, last


def find_span_edges(examples: Iterable[Example], featurizer: Featurizer) -> SpanEdges:
    """A Thai token may hold the end of one word and the start of the next, and is always cut at the same place."""
    inexact = []
    # For each span, its first and its last token, each with the number of characters that the span leaves out there.
    edges = []
    for example in examples:
        if example.entities:
            text = featurizer.read(example.text)
            for span, (first, last) in zip(example.entities, word_ranges(text, example.entities), strict=True):
                # A whole token such as a plural's "s" is never trimmed, since many a value ends with it.
                if first == last or span.start >= text.offsets[first][1] or span.end <= text.offsets[last - 1][0]:
                    inexact.append((example, span))
                    continue
                start = text.ids[first], span.start - text.offsets[first][0]
                end = text.ids[last - 1], text.offsets[last - 1][1] - span.end
                edges.append((example, span, start, end))
    starts, ends = _usual_trims(start for *_, start, _ in edges), _usual_trims(end for *_, end in edges)
    inexact += [
        (example, span) for example, span, start, end in edges if not (_fits(starts, *start) and _fits(ends, *end))
    ]
    return SpanEdges(starts, ends, inexact)


def _usual_trims(edges: Iterable[tuple[int, int]]) -> dict[int, int]:
    """A trim that occurs once may be a slip."""
    counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for token, trim in edges:
        counts[token][trim] += 1
    usual = {token: (*trims.most_common(1)[0], trims.total()) for token, trims in sorted(counts.items())}
    return {token: trim for token, (trim, count, total) in usual.items() if trim > 0 and 2 * count > max(total, 2)}


def _fits(trims: Mapping[int, int], token: int, trim: int) -> bool:
    return trims.get(token, 0) == trim
