"""The second stage: trains the RMCNN, the context and both heads together, with BERT fixed as the teacher."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, kl_div, linear

from nlu_server.tokens import Ids
from nlu_trainer.alterations import Alterations
from nlu_trainer.batches import stretch_batches
from nlu_trainer.encoding import encode, encode_all
from nlu_trainer.lessons import Lessons
from nlu_trainer.network.model import Network
from nlu_trainer.optimiser import minimise
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Recipe
from nlu_trainer.triplets import triplet_loss

_IMITATION_WEIGHT = 4.0
_EXPECTATION_WEIGHT = 0.3
_NONSENSE_SHARE = 0.1
# Softer than the classifier's own scale, so that the RMCNN also learns which intents are runners-up.
_IMITATION_SCALE = 10.0


def fit_context(
    network: Network, lessons: Lessons, alterations: Alterations, centres: Tensor, recipe: Recipe, reporter: Reporter
) -> Tensor:
    """Train everything but BERT. Returns BERT's vector for each turn, which the prototypes need too."""
    device, head, fusion = network.device, network.context, network.fusion
    random = np.random.default_rng(recipe.seed)
    texts = lessons.ids + _made_up_texts(lessons, alterations, recipe)
    taught = encode_all(network.bert, texts, device, reporter, "Reading with BERT")
    head.classifier.centres.data = network.turn_vectors(centres, centres).clone()
    if fusion:
        fusion.classifier.centres.data = centres.clone()
    batches = stretch_batches(lessons, recipe.context.batch_size, random)

    def loss() -> Tensor:
        examples = next(batches)
        windows, speakers, roles, in_place = lessons.windows(examples, random, device)
        turns, places = np.unique(windows, return_inverse=True)
        read = np.concatenate([turns, random.integers(len(lessons.ids), len(texts), len(examples))])
        vectors, targets = encode(network.rmcnn, [texts[number] for number in read], device), taught[read]
        total = _imitation_loss(vectors, targets, centres)

        inside = lessons.labels[examples] != lessons.out_of_scope
        if not inside.any():
            return total
        labels = torch.from_numpy(lessons.labels[examples][inside]).to(device)
        places = places[inside]
        vector, state, before = head.context(
            network.turn_vectors(vectors, targets)[places], speakers[inside], roles[inside]
        )
        own = places[:, -1]
        total += cross_entropy(head.classifier(vector, vector, state), labels)
        total += triplet_loss(vectors[own], labels, recipe.triplet_margin)
        if (follows := in_place[inside]).any():
            total += _EXPECTATION_WEIGHT * cross_entropy(head.expectation(before[follows]), labels[follows])
        if fusion:
            # BERT has seen these rows, so this loss is too easy to be allowed to shape the first path.
            total += cross_entropy(fusion.classify(targets[own], vector.detach(), state.detach()), labels)
        return total

    steps = recipe.context.steps(len(lessons))
    rate = recipe.context.learning_rate
    rates: dict[nn.Module, float] = {network.rmcnn: rate, head: rate} | ({fusion: rate} if fusion else {})
    minimise(loss, rates, steps, reporter.track(range(steps), "Training the RMCNN, context and fusion"))
    return taught[: len(lessons.ids)]


def _made_up_texts(lessons: Lessons, alterations: Alterations, recipe: Recipe) -> list[Ids]:
    count = min(recipe.imitations_per_turn * len(lessons.ids), recipe.most_imitations)
    nonsense = 0 if recipe.closed_set else round(_NONSENSE_SHARE * count)
    return [alterations.nonsense(16) if number < nonsense else alterations.altered() for number in range(count)]


def _imitation_loss(vectors: Tensor, targets: Tensor, centres: Tensor) -> Tensor:
    """Pulls the RMCNN's vectors to BERT's, and hardest in the directions that tell intents apart."""
    learnt, taught = (linear(_IMITATION_SCALE * rows, centres).log_softmax(1) for rows in (vectors, targets))
    distance = 1 - (vectors * targets).sum(1).mean()
    return _IMITATION_WEIGHT * distance + kl_div(learnt, taught, reduction="batchmean", log_target=True)
