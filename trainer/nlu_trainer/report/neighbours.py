"""The training examples that are nearest to each mistake."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from nlu_data.results import Result
from nlu_server.model.graphs import Array
from nlu_trainer.folder.training_data import TrainingExample

_NEAREST = 3
_MAX_EXAMPLES = 12_000
# Running BERT on all the examples would take longer than the rest of the page.
SHORTLIST = 1500
_SHORTLIST_PER_MISTAKE = 40

Encode = Callable[[Sequence[str]], Array]


class Neighbour(NamedTuple):
    example: TrainingExample
    similarity: float


# By a mistake's text and its true intent.
Neighbours = dict[tuple[str, str], list[Neighbour]]


def nearest_examples(
    mistakes: Sequence[Result], known: Sequence[TrainingExample], encode: Encode, quick: Encode | None = None
) -> Neighbours:
    """For each mistake the nearest few, and the nearest of its true intent if that is not among them.

    Of many examples, only those that the `quick` encoder puts nearest to some mistake are considered.
    """
    if not mistakes:
        return {}
    if quick and len(known) > SHORTLIST:
        # Every mistake's first choice comes before any mistake's second.
        rankings = [ranking for ranking, _ in _rankings(mistakes, known, quick, _SHORTLIST_PER_MISTAKE)]
        by_rank = dict.fromkeys(row for rank in zip_longest(*rankings) for row in rank if row is not None)
        known = [known[row] for row in islice(by_rank, SHORTLIST)]
    found = {}
    for mistake, (ranking, similarities) in zip(mistakes, _rankings(mistakes, known, encode, _NEAREST), strict=True):
        near = (Neighbour(known[row], float(similarities[row])) for row in dict.fromkeys(ranking))
        found[mistake.example.text, mistake.truth] = sorted(near, key=lambda each: -each.similarity)
    return found


def _rankings(
    mistakes: Sequence[Result], known: Sequence[TrainingExample], encode: Encode, count: int
) -> Iterator[tuple[list[int], Array]]:
    """Yield each mistake's nearest row of its true intent and its `count` nearest of all, with every similarity."""
    intents = np.array([each.intent for each in known], object)
    similarities = encode([each.example.text for each in mistakes]) @ encode([each.text for each in known]).T
    for mistake, row in zip(mistakes, similarities, strict=True):
        order = np.argsort(-row)
        yield [*order[intents[order] == mistake.truth][:1].tolist(), *order[:count].tolist()], row


def distinct_sample(training: Sequence[TrainingExample]) -> list[TrainingExample]:
    """The distinct examples. If there are too many, the most frequent intents are downsampled."""
    distinct = list({(each.text, each.intent): each for each in reversed(training)}.values())
    random.Random(0).shuffle(distinct)
    seen: Counter[str | None] = Counter()
    ranks = {}
    for each in distinct:
        seen[each.intent] += 1
        ranks[each] = seen[each.intent]
    return sorted(distinct, key=ranks.__getitem__)[:_MAX_EXAMPLES]
