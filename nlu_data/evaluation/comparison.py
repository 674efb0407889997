"""What changed between two models' answers to the same examples."""

from dataclasses import dataclass
from math import exp, lgamma, log
from typing import Literal, NamedTuple

from nlu_data.results import Result, Results
from nlu_data.scoring import FIGURE_NAMES, Evaluation, score

Kind = Literal["broken", "fixed", "still_wrong"]

KIND_NAMES: dict[Kind, str] = {"broken": "Broken", "fixed": "Fixed", "still_wrong": "Wrong in another way"}

_SIGNIFICANT = 0.05


class Change(NamedTuple):
    """An example to which the two models give different answers."""

    baseline: Result
    now: Result


@dataclass(frozen=True)
class Comparison:
    baseline: Evaluation
    changes: dict[Kind, list[Change]]

    @property
    def p_value(self) -> float:
        """McNemar's exact test of whether the two models are equally accurate."""
        fixed, broken = len(self.changes["fixed"]), len(self.changes["broken"])
        total = fixed + broken
        tail = sum(
            exp(lgamma(total + 1) - lgamma(count + 1) - lgamma(total - count + 1) - total * log(2))
            for count in range(min(fixed, broken) + 1)
        )
        return min(1.0, 2 * tail)

    @property
    def verdict(self) -> str:
        if not any(self.changes.values()):
            return "The model and the baseline give the same answer to every example."
        fixed, broken = len(self.changes["fixed"]), len(self.changes["broken"])
        chance = self.p_value
        if chance >= _SIGNIFICANT:
            judgement = "The difference could be chance"
        else:
            judgement = f"It is {'better' if fixed > broken else 'worse'} by more than chance explains"
        odds = "p < 0.001" if chance < 0.001 else f"p = {chance:.3f}"
        return f"Against the baseline, the model fixes {fixed:,} and breaks {broken:,}. {judgement} ({odds})."

    def figures(self, evaluation: Evaluation) -> list[tuple[str, float, float]]:
        """Return each metric's name, the baseline's value and the model's, where both have one."""
        rows = [(name, self.baseline.figure(key), evaluation.figure(key)) for key, name in FIGURE_NAMES.items()]
        return [(name, before, after) for name, before, after in rows if before is not None and after is not None]


def compare(baseline: Results, results: Results) -> Comparison:
    """Compare two models' results, which must come from the same conversations."""
    changes: dict[Kind, list[Change]] = {kind: [] for kind in KIND_NAMES}
    for was, now in zip(baseline.examples, results.examples, strict=True):
        if was.served != now.served:
            changes["broken" if was.right else "fixed" if now.right else "still_wrong"].append(Change(was, now))
    return Comparison(score(baseline), changes)
