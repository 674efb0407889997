"""The trade-off between rejecting turns and answering them wrongly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nlu_data.errors import UserError
from nlu_data.results import Result
from nlu_data.turns import OUT_OF_SCOPE

_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_CURVE_POINTS = 101


class OperatingPoint(NamedTuple):
    """What happens if every turn that scores under `threshold` is rejected."""

    threshold: float
    rejected_share: float
    right: int
    wrong: int

    @property
    def wrong_share(self) -> float | None:
        """Of the answers that are still given."""
        return self.wrong / (self.right + self.wrong) if self.right + self.wrong else None


@dataclass(frozen=True)
class RejectionCurves:
    # At round confidence thresholds. The first rejects only what the model itself does.
    table: list[OperatingPoint]
    by_confidence: list[OperatingPoint]
    # As if the model's own threshold were moved.
    by_scope: list[OperatingPoint]


def rejection_curves(results: Sequence[Result]) -> RejectionCurves:
    labelled = [each for each in results if each.served]
    answered = [each for each in labelled if each.served != OUT_OF_SCOPE]
    if not answered:
        raise UserError("the model gave no example an intent")
    by_confidence = [(each.label.confidence, each.right) for each in answered]
    by_scope = [(each.label.scope_score, each.top_ranked == each.truth) for each in labelled]
    return RejectionCurves(
        _operating_points(by_confidence, len(labelled), _THRESHOLDS),
        _operating_points(by_confidence, len(labelled)),
        _operating_points(by_scope, len(labelled)),
    )


def _operating_points(
    answers: Sequence[tuple[float, bool]], total: int, thresholds: Sequence[float] = ()
) -> list[OperatingPoint]:
    """One point for each of `thresholds`, or else for evenly spaced quantiles of the answers' scores."""
    scores, right = (np.array(column) for column in zip(*answers, strict=True))
    thresholds = thresholds or np.unique(np.quantile(scores, np.linspace(0, 1, _CURVE_POINTS), method="lower")).tolist()
    points = []
    for threshold in thresholds:
        kept = right[scores >= threshold]
        points.append(OperatingPoint(threshold, 1 - len(kept) / total, int(kept.sum()), int((~kept).sum())))
    return points
