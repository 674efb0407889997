"""Distillation of the fine-tuned BERT into the RMCNN, on the training text, synthetic text and unlabelled turns."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import kl_div, linear

from nlu_server.model.graphs import BERT_GRAPH, RMCNN_GRAPH
from nlu_server.model.tokenizer import Ids
from nlu_trainer.data.dataset import TrainingSet
from nlu_trainer.data.token_augment import TokenAugmenter
from nlu_trainer.device import take
from nlu_trainer.fit.embedding import encode, encode_all
from nlu_trainer.fit.loop import minimise
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Recipe

_COSINE_WEIGHT = 4.0
# The shares of the synthetic texts that are gibberish, and that draw on the made-up examples too.
_GIBBERISH_SHARE, _GENERAL_SHARE = 0.05, 0.15
# An unlabelled turn is drawn this many times as often as a synthetic text.
_REAL_WEIGHT = 3
# Lower than the classifier's scale, like a higher temperature, so that the student also learns the runners-up.
_SCALE = 10.0


def transfer_set(
    own: TokenAugmenter, general: TokenAugmenter, unlabelled: list[Ids], turns: int, recipe: Recipe
) -> list[Ids]:
    """The texts, beyond the training set's, on which the student imitates the teacher. `turns` counts the user's."""
    count = min(recipe.rmcnn.imitations_per_turn * (turns + len(unlabelled)), recipe.rmcnn.most_imitations)
    rows = [own.gibberish(16) for _ in range(0 if recipe.closed_set else round(_GIBBERISH_SHARE * count))]
    rows += [general.perturbed() for _ in range(round(_GENERAL_SHARE * count))]
    rows += [own.perturbed() for _ in range(count - len(rows))]
    return rows + _REAL_WEIGHT * unlabelled


class Teacher:
    """BERT's embeddings of the transfer set, computed once, and the intents' centres in BERT's space."""

    def __init__(self, bert: BertEncoder, centres: Tensor, rows: list[Ids], reporter: Reporter) -> None:
        self.centres = centres
        self.rows = rows
        self._vectors = encode_all(bert, rows, reporter, BERT_GRAPH, "synthetic text") if rows else centres[:0]

    def sample(self, count: int, random: np.random.Generator) -> tuple[list[Ids], Tensor]:
        """Return random texts, and BERT's embeddings of them."""
        chosen = random.integers(max(1, len(self.rows)), size=count if self.rows else 0)
        return [self.rows[number] for number in chosen], take(self._vectors, chosen)

    def loss(self, vectors: Tensor, targets: list[Tensor]) -> Tensor:
        """The cosine distance to BERT's embeddings, plus the KL divergence from the intents that they predict."""
        target = torch.cat(targets)
        student, teacher = (linear(_SCALE * rows, self.centres).log_softmax(1) for rows in (vectors, target))
        distance = 1 - (vectors * target).sum(1).mean()
        return _COSINE_WEIGHT * distance + kl_div(student, teacher, reduction="batchmean", log_target=True)


def distil(network: Network, teacher: Teacher, dataset: TrainingSet, targets: Tensor, reporter: Reporter) -> None:
    """Train the RMCNN on the teacher alone. `targets` are BERT's embeddings of the dataset's turns.

    With labels from the start it would memorise the examples, and agree less with BERT on new text.
    """
    rmcnn, effort, random = network.rmcnn, network.recipe.rmcnn.effort, np.random.default_rng(network.recipe.seed)
    assert rmcnn
    texts = len(targets) + len(teacher.rows)
    real = max(1, effort.batch_size * len(targets) // texts)

    def loss() -> Tensor:
        turns = random.integers(len(targets), size=real)
        synthetic, vectors = teacher.sample(effort.batch_size - real, random)
        encoded = encode(rmcnn, dataset.with_typos(RMCNN_GRAPH, turns) + synthetic)
        return teacher.loss(encoded, [take(targets, turns), vectors])

    steps = effort.steps(texts)
    minimise(loss, {rmcnn: effort}, steps, reporter.track(range(steps), "Distilling BERT into the RMCNN"))
