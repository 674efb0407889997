"""How near a turn lies to the training examples."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


class Prototypes(nn.Module):
    """A bounded summary of the training vectors: as many for each intent, and last those that are out of scope."""

    vectors: Tensor
    vote: Tensor

    def __init__(self, intents: int, each: int, size: int) -> None:
        super().__init__()
        self.allowance = 0.5
        self.each = each
        self.labels = intents + 1
        self.register_buffer("vectors", torch.zeros(self.labels * each, size))
        # What the nearest prototypes add to the logits. Only held-out rows can tell, so calibration sets this.
        self.register_buffer("vote", torch.tensor(0.0))

    def cosines(self, vector: Tensor) -> Tensor:
        """To the nearest prototype of each label."""
        return (normalize(vector, dim=1) @ self.vectors.t()).reshape(-1, self.labels, self.each).amax(2)

    def votes(self, cosines: Tensor) -> Tensor:
        return self.vote * cosines[:, :-1]

    def forward(self, cosines: Tensor, expected: Tensor) -> Tensor:
        """Return the cosine to the nearest in-scope prototype, less any lead that an out-of-scope one has.

        The distance to an intent shrinks as far as it is the `expected` answer, both to the earlier turns and in the
        head's view of this one: an unheard-of name is in scope after "Which name?", and the weather is not.
        """
        best = (1 - (1 - cosines[:, :-1]) * (1 - self.allowance * expected)).amax(1, keepdim=True)
        return best - (cosines[:, -1:] - best).relu()
