"""Changes that are made to a text before it is tokenized, and the way back to positions in the original."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

# A start and an exclusive end, in code points.
Span = tuple[int, int]


class Edit(NamedTuple):
    """Replaces `text[start:end]`. The edits of one text are in order and do not overlap."""

    start: int
    end: int
    replacement: str


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    parts: list[str] = []
    position = 0
    for start, end, replacement in edits:
        parts += text[position:start], replacement
        position = end
    return "".join([*parts, text[position:]])


def original_spans(spans: Sequence[Span], edits: Sequence[Edit]) -> list[Span]:
    """Map spans of an edited text to the text before the edits.

    A replacement's ends map to the ends of what it replaced, and a position inside it keeps its distance from the
    start as far as that fits. No span takes in text that was deleted beside it.
    """
    starts, shift = [], 0
    for edit in edits:
        starts.append(edit.start + shift)
        shift += len(edit.replacement) - (edit.end - edit.start)

    def original(position: int, character: int) -> int:
        """`character` is the one of the span that lies at this end of it."""
        index = bisect_right(starts, character) - 1
        if index < 0:
            return position
        start, end, replacement = edits[index]
        into = position - starts[index]
        return min(start + into, end) if into < len(replacement) else end + into - len(replacement)

    return [(original(start, start), original(end, max(start, end - 1))) for start, end in spans]
