"""From a tagger's log-probabilities to spans.

With `n` classes, tag 0 is outside any span, tag `1 + c` begins a span of class `c`, and tag `1 + n + c` continues one.
"""

from collections.abc import Container
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nlu_server.model.graphs import Array

OUTSIDE = 0


class TokenSpan(NamedTuple):
    """Tokens from `first` up to `last`, their class, and the probability of the least sure of their tags."""

    first: int
    last: int
    number: int
    probability: float


def decode(log_probabilities: Array, inside_word: Array, repeated: Container[int]) -> tuple[list[TokenSpan], float]:
    """Return the likeliest valid spans, and the probability of the least sure tag of all.

    Only the `repeated` classes may have two spans side by side. Those of any other are joined.
    """
    classes = log_probabilities.shape[1] // 2
    tags: list[int] = log_probabilities.argmax(axis=1).tolist()
    if not _is_valid(tags, inside_word.tolist(), classes):
        tags = _viterbi(log_probabilities, inside_word, classes)
    for at, (before, tag) in enumerate(pairwise(tags), start=1):
        if OUTSIDE < tag <= classes and before in (tag, tag + classes) and tag - 1 not in repeated:
            tags[at] += classes
    chances: list[float] = np.exp(log_probabilities[np.arange(len(tags)), tags]).tolist()
    spans = []
    for first, tag in enumerate(tags):
        if OUTSIDE < tag <= classes:
            last = first + 1
            while last < len(tags) and tags[last] == tag + classes:
                last += 1
            goes_on = float(np.exp(log_probabilities[last, tag + classes])) if last < len(tags) else 0.0
            spans.append(TokenSpan(first, last, tag - 1, min(*chances[first:last], 1 - goes_on)))
    return spans, min(chances, default=1.0)


def _is_valid(tags: list[int], inside_word: list[bool], classes: int) -> bool:
    before = OUTSIDE
    for tag, is_inside in zip(tags, inside_word, strict=True):
        if (is_inside or tag > classes) and tag != (before + classes if OUTSIDE < before <= classes else before):
            return False
        before = tag
    return True


def _viterbi(log_probabilities: Array, inside_word: Array, classes: int) -> list[int]:
    """No transition has a score of its own, so a step is linear in the number of tags."""
    begins, continues = slice(1, classes + 1), slice(classes + 1, None)
    totals = np.full((len(log_probabilities) + 1, 2 * classes + 1), -np.inf)
    totals[0, OUTSIDE] = 0
    for before, after, scores, is_inside in zip(totals, totals[1:], log_probabilities, inside_word, strict=False):
        if is_inside:
            after[OUTSIDE] = before[OUTSIDE]
        else:
            after[: classes + 1] = before.max()
        np.maximum(before[begins], before[continues], out=after[continues])
        after += scores
    tags = [int(totals[-1].argmax())]
    for before, is_inside in zip(totals[-2:0:-1], inside_word[:0:-1], strict=True):
        tag = tags[-1]
        if tag > classes:
            tags.append(tag if before[tag] > before[tag - classes] else tag - classes)
        else:
            tags.append(OUTSIDE if is_inside else int(before.argmax()))
    return tags[::-1]
