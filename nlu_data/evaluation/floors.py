"""The minimum scores of `--fail-under`, with which a user's CI rejects a worse model."""

from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple, Self

# The command line imports this file for its help, which must not wait for NumPy.
if TYPE_CHECKING:
    from nlu_data.scoring import Evaluation

# Only metrics for which higher is better can have a floor.
FIGURES = (
    "accuracy",
    "macro_f1",
    "in_scope_accuracy",
    "top_ranked_accuracy",
    "out_of_scope_recall",
    "out_of_scope_auroc",
    "span_f1",
    "value_accuracy",
    "frame_accuracy",
    "top_ranked_frame_accuracy",
)

# A mean of shares can fall short of its exact value by rounding alone.
_ROUNDING = 1e-12


class Floor(NamedTuple):
    figure: str
    least: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `0.9`, `90%` or `macro_f1=0.9`. Raises `ValueError`."""
        figure, _, number = (part.strip() for part in text.rpartition("="))
        if figure and figure not in FIGURES:
            raise ValueError(f"{figure!r} is not a figure: use one of {', '.join(FIGURES)}")
        return cls(figure or "accuracy", parse_share(number))

    def shortfall(self, evaluation: "Evaluation") -> str | None:
        """Describe how the evaluation misses this floor, if it does. An unmeasurable metric counts as a miss."""
        value = evaluation.figure(self.figure)
        if value is None:
            return f"{self.figure} cannot be measured: the data or the model lacks what it needs"
        if value < self.least - _ROUNDING:
            return f"{self.figure} is {value:.6g}, under the floor of {self.least:g}"
        return None


def parse_share(text: str) -> float:
    """Read `0.9` or `90%`. Raises `ValueError`."""
    try:
        share = Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= share <= 1:
            return float(share)
    except ArithmeticError:
        pass
    raise ValueError(f"{text!r} is not a share: write one from 0 to 1, as 0.9, or a percentage, as 90%")
