"""The training examples that are nearest to each mistake."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nlu_data.results import Result
from nlu_server.model.graphs import Array
from nlu_trainer.folder.training_data import TrainingExample

_NEAREST = 3
_MAX_EXAMPLES = 12_000

Encode = Callable[[Sequence[str]], Array]


class Neighbour(NamedTuple):
    text: str
    intent: str | None
    place: str
    similarity: float


# By a mistake's text and its true intent.
Neighbours = dict[tuple[str, str], list[Neighbour]]


def nearest_examples(mistakes: Sequence[Result], training: Sequence[TrainingExample], encode: Encode) -> Neighbours:
    """For each mistake the nearest few, and the nearest of its true intent if that is not among them."""
    if not mistakes:
        return {}
    known = _sample(training)
    intents = np.array([each.intent for each in known], object)
    similarities = encode([each.example.text for each in mistakes]) @ encode([each.text for each in known]).T
    found = {}
    for mistake, row in zip(mistakes, similarities, strict=True):
        order = np.argsort(-row, kind="stable")
        positions: dict[int, None] = dict.fromkeys([*order[:_NEAREST], *order[intents[order] == mistake.truth][:1]])
        found[mistake.example.text, mistake.truth] = [
            Neighbour(*known[position], float(row[position])) for position in positions
        ]
    return found


def _sample(training: Sequence[TrainingExample]) -> list[TrainingExample]:
    """The distinct examples. If there are too many, the most frequent intents are downsampled."""
    distinct = list({(each.text, each.intent): each for each in reversed(training)}.values())
    random.Random(0).shuffle(distinct)
    seen: Counter[str | None] = Counter()
    ranks = {}
    for each in distinct:
        seen[each.intent] += 1
        ranks[each] = seen[each.intent]
    return sorted(distinct, key=ranks.__getitem__)[:_MAX_EXAMPLES]
