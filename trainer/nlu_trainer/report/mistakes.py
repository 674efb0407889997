"""The mistakes, grouped by their cause."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from nlu_data.results import TURNS_SHOWN, Result, Results
from nlu_data.turns import OUT_OF_SCOPE, Refusal

MAX_GROUPS = 150
MAX_SHOWN = 500


class Cause(NamedTuple):
    """`names` holds intents, except that it is the reason for a refusal and the speaker of an unanswered turn."""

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
    """Return the largest groups, largest first. The mistakes to show are picked from them round-robin."""
    found: defaultdict[Cause, list[Result]] = defaultdict(list)
    for each in results.examples:
        if not each.right:
            found[_cause(each, results)].append(each)
    largest = sorted(found, key=lambda cause: (-len(found[cause]), cause))[:MAX_GROUPS]
    queues = [[(cause, mistake) for mistake in _distinct(found[cause])] for cause in largest]
    shown: defaultdict[Cause, list[Mistake]] = defaultdict(list)
    for cause, mistake in islice((entry for lap in zip_longest(*queues) for entry in lap if entry), MAX_SHOWN):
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
    keys = [
        (*((turn.text, turn.speaker, turn.intent) for turn in (*each.before(TURNS_SHOWN), each.example)), each.served)
        for each in results
    ]
    one_of = dict(zip(keys, results, strict=True))
    mistakes = [Mistake(one_of[key], times) for key, times in Counter(keys).items()]
    return sorted(mistakes, key=lambda each: (-each.times, -each.result.label.confidence))
