"""The mistakes, grouped by what would cure them, each with its nearest training examples."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

import numpy as np

from nlu_data.results import TURNS_SHOWN, Result, Results
from nlu_data.turns import OUT_OF_SCOPE, Example, Refusal
from nlu_server.model.graphs import Array
from nlu_trainer.folder.training_data import TrainingExample

MOST_GROUPS = 150
MOST_SHOWN = 500

_NEAREST = 3
_MOST_EXAMPLES = 12_000

Encode = Callable[[Sequence[str]], Array]


class Cause(NamedTuple):
    """`names` are intents, but for a refusal's reason and a silent speaker."""

    kind: Literal["refused", "silent", "unknown", "rejected", "accepted", "confused"]
    names: tuple[str, ...]


class Mistake(NamedTuple):
    result: Result
    # How many examples look the same on the page.
    times: int


@dataclass(frozen=True)
class Group:
    cause: Cause
    results: list[Result]
    shown: list[Mistake]

    @property
    def left_out(self) -> int:
        return len(self.results) - sum(mistake.times for mistake in self.shown)

    @property
    def ranked_first(self) -> int:
        """How many would be right if the model rejected nothing."""
        return sum(each.top_ranked == each.truth for each in self.results)

    def examples_of(self, intent: str) -> int:
        return sum(each.truth == intent for each in self.results)


def group_mistakes(results: Results) -> list[Group]:
    """Return the largest groups, largest first. They take turns to show a mistake, until the page is full."""
    found: defaultdict[Cause, list[Result]] = defaultdict(list)
    for each in results.examples:
        if not each.right:
            found[_cause(each, results)].append(each)
    largest = sorted(found, key=lambda cause: (-len(found[cause]), cause))[:MOST_GROUPS]
    queues = [[(cause, mistake) for mistake in _distinct(found[cause])] for cause in largest]
    shown: defaultdict[Cause, list[Mistake]] = defaultdict(list)
    for cause, mistake in islice((entry for lap in zip_longest(*queues) for entry in lap if entry), MOST_SHOWN):
        shown[cause].append(mistake)
    return [Group(cause, found[cause], shown[cause]) for cause in largest]


def count_kinds(results: Results) -> Counter[str]:
    """A kind of mistake can be the commonest, and be spread too thinly over the intents to make a large group."""
    return Counter(_cause(each, results).kind for each in results.examples if not each.right)


def _cause(result: Result, results: Results) -> Cause:
    if isinstance(result.answer, Refusal):
        return Cause("refused", (result.answer.message,))
    if result.served is None:
        return Cause("silent", (result.example.speaker,))
    if results.is_unknown(result.truth):
        # One group for all, or data with another set of labels would crowd out every other cause.
        return Cause("unknown", ())
    if result.served == OUT_OF_SCOPE:
        return Cause("rejected", (result.truth,))
    if not result.in_scope:
        return Cause("accepted", (result.served,))
    return Cause("confused", tuple(sorted((result.truth, result.served))))


def _distinct(results: Sequence[Result]) -> list[Mistake]:
    """The most frequent first, then the most confident, which is likeliest to be a wrong label."""
    keys = [(*each.before(TURNS_SHOWN), each.example, each.served) for each in results]
    one_of = dict(zip(keys, results, strict=True))
    mistakes = [Mistake(one_of[key], times) for key, times in Counter(keys).items()]
    return sorted(mistakes, key=lambda each: (-each.times, -each.result.label.confidence))


class Neighbour(NamedTuple):
    text: str
    intent: str | None
    place: str
    similarity: float


def nearest_examples(
    mistakes: Sequence[Result], training: Sequence[TrainingExample], encode: Encode
) -> dict[Example, list[Neighbour]]:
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
        found[mistake.example] = [Neighbour(*known[position], float(row[position])) for position in positions]
    return found


def _sample(training: Sequence[TrainingExample]) -> list[TrainingExample]:
    """Distinct examples, each at its first place. Where there are too many, the commonest intents give up theirs."""
    distinct = list({(each.text, each.intent): each for each in reversed(training)}.values())
    random.Random(0).shuffle(distinct)
    seen: Counter[str | None] = Counter()
    ranks = {}
    for each in distinct:
        seen[each.intent] += 1
        ranks[each] = seen[each.intent]
    return sorted(distinct, key=ranks.__getitem__)[:_MOST_EXAMPLES]
