"""How near a turn lies to the training examples."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad


class Prototypes(nn.Module):
    """A bounded summary of the training vectors. The label after the last intent marks out-of-scope examples."""

    vectors: Tensor
    labels: Tensor

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.allowance = 0.5
        self.register_buffer("vectors", torch.zeros(count, size))
        self.register_buffer("labels", torch.zeros(count, dtype=torch.long))

    def forward(self, vector: Tensor, expected: Tensor) -> Tensor:
        """Return the cosine to the nearest in-scope prototype, less any lead that an out-of-scope one has.

        The distance to an intent shrinks as far as it is the `expected` answer, both to the earlier turns and in the
        head's view of this one: an unheard-of name is in scope after "Which name?", and the weather is not.
        """
        distances = 1 - normalize(vector, dim=1) @ self.vectors.t()
        nearness = 1 - distances * (1 - self.allowance * pad(expected, [0, 1]).index_select(1, self.labels))
        outside = self.labels == expected.size(1)
        best_inside = nearness.masked_fill(outside, -1.0).amax(1, keepdim=True)
        best_outside = nearness.masked_fill(~outside, -1.0).amax(1, keepdim=True)
        return best_inside - (best_outside - best_inside).relu()
