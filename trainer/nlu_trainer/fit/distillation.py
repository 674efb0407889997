"""Tuned BERT as the RMCNN's teacher, on the training text and on made-up text."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import kl_div, linear

from nlu_server.model.tokenizer import Ids
from nlu_trainer.data.augment import Alterations
from nlu_trainer.data.dataset import Lessons
from nlu_trainer.fit.encoding import encode_all, take
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Recipe

_WEIGHT = 4.0
_NONSENSE_SHARE = 0.1
# Softer than the classifier's own scale, so that the RMCNN also learns which intents are runners-up.
_SCALE = 10.0


class Teacher:
    def __init__(
        self,
        bert: BertEncoder,
        centres: Tensor,
        lessons: Lessons,
        alterations: Alterations,
        recipe: Recipe,
        reporter: Reporter,
    ) -> None:
        self.centres = centres
        count = min(recipe.rmcnn.imitations_per_turn * lessons.turn_count, recipe.rmcnn.most_imitations)
        nonsense = 0 if recipe.closed_set else round(_NONSENSE_SHARE * count)
        self._rows = [alterations.nonsense(16) if at < nonsense else alterations.altered() for at in range(count)]
        self._vectors = encode_all(bert, self._rows, reporter, "bert", "made-up text") if count else centres[:0]

    def draw(self, count: int, random: np.random.Generator) -> tuple[list[Ids], Tensor]:
        """Made-up texts, and BERT's vectors of them."""
        chosen = random.integers(max(1, len(self._rows)), size=count if self._rows else 0)
        return [self._rows[number] for number in chosen], take(self._vectors, chosen)

    def loss(self, vectors: Tensor, targets: list[Tensor]) -> Tensor:
        """Pulls the RMCNN's vectors to BERT's, and hardest in the directions that tell intents apart."""
        wanted = torch.cat(targets)
        learnt, taught = (linear(_SCALE * rows, self.centres).log_softmax(1) for rows in (vectors, wanted))
        distance = 1 - (vectors * wanted).sum(1).mean()
        return _WEIGHT * distance + kl_div(learnt, taught, reduction="batchmean", log_target=True)
