"""The first stage: tunes BERT so that an intent's examples lie together, and everything else lies away from them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag, normalize

from nlu_trainer.alterations import Alterations
from nlu_trainer.batches import paired_batches
from nlu_trainer.encoding import encode, encode_all
from nlu_trainer.lessons import Lessons
from nlu_trainer.network.classifier import Classifier
from nlu_trainer.network.context import Context
from nlu_trainer.network.model import Network
from nlu_trainer.optimiser import minimise, reduced_precision
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Recipe
from nlu_trainer.triplets import triplet_loss

_EXAMPLES_PER_CENTRE = 32
_NONSENSE_PER_BATCH = 4
# What belongs to no intent is pushed until its cosine to every centre is below this.
_FAR = 0.2
_HEAD_RATE = 2e-3


def fit_bert(
    network: Network, lessons: Lessons, alterations: Alterations, recipe: Recipe, reporter: Reporter
) -> Tensor:
    """Tune `network.bert`, and return the intents' centres in its space.

    BERT is trained beside a throw-away context that reads bags of tokens. Alone, it would have to memorise the labels
    that depend on earlier turns.
    """
    device, sizes, bert = network.device, network.architecture.sizes, network.bert
    random = np.random.default_rng(recipe.seed)
    bags = _bags_of_tokens(lessons, bert.table)
    context = Context(bags.shape[1], network.architecture.roles, sizes.context_size).to(device)
    classifier = Classifier(bert.size, bert.size, sizes.context_size, sizes.head_size, lessons.out_of_scope).to(device)
    classifier.centres.data = _starting_centres(network, lessons, random, reporter)
    batches = paired_batches(lessons, recipe.bert.batch_size, random)

    def loss() -> Tensor:
        examples = next(batches)
        rows = [lessons.ids[turn] for turn in lessons.turns[examples]]
        longest = max(map(len, rows))
        nonsense = [alterations.nonsense(longest) for _ in range(0 if recipe.closed_set else _NONSENSE_PER_BATCH)]
        with reduced_precision(device):
            vectors, strays = encode(bert, rows + nonsense, device).split([len(rows), len(nonsense)])
        labels = torch.from_numpy(lessons.labels[examples]).to(device)
        inside = labels != lessons.out_of_scope
        if lessons.window > 1:
            turns, speakers, roles, _ = lessons.windows(examples, random, device)
            logits = classifier(vectors, vectors, context(bags[turns], speakers, roles)[1])
        else:
            logits = classifier.scale * classifier.cosines(vectors)
        too_near = (classifier.cosines(torch.cat([vectors[~inside], strays])).amax(1) - _FAR).relu()
        return (
            cross_entropy(logits[inside], labels[inside], reduction="sum") / len(labels)
            + triplet_loss(vectors[inside], labels[inside], recipe.triplet_margin)
            + too_near.sum() / max(1, len(too_near))
        )

    steps = recipe.bert.steps(len(lessons))
    rates: dict[nn.Module, float] = {bert: recipe.bert.learning_rate, context: _HEAD_RATE, classifier: _HEAD_RATE}
    minimise(loss, rates, steps, reporter.track(range(steps), "Training BERT"))
    return normalize(classifier.centres.detach(), dim=1)


def _starting_centres(network: Network, lessons: Lessons, random: np.random.Generator, reporter: Reporter) -> Tensor:
    """Each intent's mean vector before tuning, so that the first steps do not undo what BERT already knows."""
    chosen = [
        random.permutation(lessons.turns[lessons.labels == label])[:_EXAMPLES_PER_CENTRE]
        for label in range(lessons.out_of_scope)
    ]
    rows = [lessons.ids[turn] for turn in np.concatenate(chosen)]
    vectors = encode_all(network.bert, rows, network.device, reporter, "Placing the intents")
    return normalize(torch.stack([part.mean(0) for part in vectors.split([len(turns) for turns in chosen])]), dim=1)


def _bags_of_tokens(lessons: Lessons, table: Tensor) -> Tensor:
    tokens = torch.tensor([token for ids in lessons.ids for token in ids], device=table.device)
    offsets = torch.tensor([0, *map(len, lessons.ids[:-1])], device=table.device).cumsum(0)
    bags = embedding_bag(tokens, table, offsets)
    return normalize(bags - bags.mean(0), dim=1)
