"""What changed between two models' answers to the same examples."""

from dataclasses import dataclass
from math import exp, lgamma, log
from typing import Literal, NamedTuple

from nlu_data.results import Result, Results
from nlu_data.scoring import FIGURE_NAMES, Evaluation, matched_spans, score

Kind = Literal["broken", "fixed", "still_wrong"]

KIND_NAMES: dict[Kind, str] = {"broken": "Broken", "fixed": "Fixed", "still_wrong": "Wrong in another way"}

_SIGNIFICANT = 0.05


class Change(NamedTuple):
    """An example to which the two models give different answers."""

    baseline: Result
    now: Result


Changes = dict[Kind, list[Change]]


@dataclass(frozen=True)
class Comparison:
    baseline: Evaluation
    changes: Changes
    # The examples whose spans and values are all right for one model only. It is empty unless both are scored on them.
    entity_changes: Changes

    @property
    def verdict(self) -> str:
        if any(self.changes.values()):
            verdict = f"Against the baseline, the model {_judge(self.changes)}"
        else:
            what = "intent" if self.entity_changes else "answer"
            verdict = f"The model and the baseline give the same {what} to every example."
        if any(self.entity_changes.values()):
            verdict += f" Counting the turns whose entities are all right, it {_judge(self.entity_changes)}"
        return verdict

    def figures(self, evaluation: Evaluation) -> list[tuple[str, float, float]]:
        """Return each metric's name, the baseline's value and the model's, where both have one."""
        rows = [(name, self.baseline.figure(key), evaluation.figure(key)) for key, name in FIGURE_NAMES.items()]
        return [(name, before, after) for name, before, after in rows if before is not None and after is not None]


def compare(baseline: Results, results: Results) -> Comparison:
    """Compare two models' results, which must come from the same conversations."""
    changes: Changes = {kind: [] for kind in KIND_NAMES}
    for was, now in zip(baseline.examples, results.examples, strict=True):
        if was.served != now.served:
            changes["broken" if was.right else "fixed" if now.right else "still_wrong"].append(Change(was, now))
    return Comparison(score(baseline), changes, _entity_changes(baseline, results))


def p_value(changes: Changes) -> float:
    """McNemar's exact test of whether the two models are equally accurate."""
    fixed, broken = len(changes["fixed"]), len(changes["broken"])
    total = fixed + broken
    tail = sum(
        exp(lgamma(total + 1) - lgamma(count + 1) - lgamma(total - count + 1) - total * log(2))
        for count in range(min(fixed, broken) + 1)
    )
    return min(1.0, 2 * tail)


def _entity_changes(baseline: Results, results: Results) -> Changes:
    if not (baseline.entity_types and results.entity_types):
        return {}
    before, after = (
        [(each, all(match.outcome == "right" for match in matches)) for each, matches in matched_spans(one)]
        for one in (baseline, results)
    )
    changes: Changes = {"broken": [], "fixed": []}
    for (was, was_right), (now, right) in zip(before, after, strict=True):
        if was_right != right:
            changes["fixed" if right else "broken"].append(Change(was, now))
    return changes if after else {}


def _judge(changes: Changes) -> str:
    fixed, broken = len(changes["fixed"]), len(changes["broken"])
    chance = p_value(changes)
    if chance >= _SIGNIFICANT:
        judgement = "The difference could be chance"
    else:
        judgement = f"It is {'better' if fixed > broken else 'worse'} by more than chance explains"
    odds = "p < 0.001" if chance < 0.001 else f"p = {chance:.3f}"
    return f"fixes {fixed:,} and breaks {broken:,}. {judgement} ({odds})."
