"""The first stage: metric learning, so that an intent's examples lie together and everything else lies apart."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize

from nlu_server.model.tokenizer import Ids
from nlu_trainer.data.augment import Alterations
from nlu_trainer.data.dataset import Lessons, Windows
from nlu_trainer.data.samplers import TripletSampler, paired_batches
from nlu_trainer.fit.encoding import encode, encode_all, take
from nlu_trainer.fit.loop import minimise
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.heads import Classifier, Context
from nlu_trainer.network.losses import NO_LABEL, against_adversary, mined_triplet_loss, surprise, triplet_loss
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Effort

_EXAMPLES_PER_CENTRE = 32
_NONSENSE_PER_BATCH = 4
# What belongs to no intent is pushed until its cosine to every centre is below this.
_FAR = 0.2
_HEAD_RATE = 2e-3


def fit_bert(
    network: Network, bert: BertEncoder, lessons: Lessons, alterations: Alterations, reporter: Reporter
) -> Tensor:
    """Tune the network's BERT, and return the intents' centres in its space.

    BERT is trained beside a throw-away context that reads bags of tokens. Alone, it would have to memorise the labels
    that depend on earlier turns.
    """
    device, recipe, head, ids = network.device, network.recipe, network.recipe.head, lessons.ids["bert"]
    random = np.random.default_rng(recipe.seed)
    bags = _bags_of_tokens(ids, bert.table.detach())
    context = Context(bags.shape[1], network.architecture.roles, head.context_size).to(device)
    classifier = Classifier(bert.size, bert.size, head.context_size, head.size, lessons.out_of_scope).to(device)
    classifier.centres.data = _starting_centres(bert, lessons, random, reporter)
    batches = paired_batches(lessons, recipe.bert.effort.batch_size, random)

    effort = recipe.bert.effort
    steps, head_effort = effort.steps(len(lessons)), replace(effort, learning_rate=_HEAD_RATE)
    adversarial = recipe.bert.adversarial if 2 * steps * effort.batch_size <= effort.most else 0
    adversarial *= bert.table.detach().norm(dim=1).mean().item()

    def loss() -> Tensor:
        windows = lessons.windows(next(batches), random)
        rows = lessons.with_typos("bert", windows.turns[:, -1])
        longest = max(map(len, rows))
        rows += [alterations.nonsense(longest) for _ in range(0 if recipe.closed_set else _NONSENSE_PER_BATCH)]
        of_batch = partial(batch_loss, rows, windows)
        if adversarial:
            return against_adversary(of_batch, bert.transformer.get_input_embeddings(), adversarial)
        return of_batch()

    def batch_loss(rows: list[Ids], windows: Windows) -> Tensor:
        read, count = encode(bert, rows), len(windows.turns)
        vectors, lesson = read[:count], windows.lesson(take(bags, windows.turns))
        if lessons.window > 1:
            logits = classifier(vectors, vectors, context(lesson.vectors, lesson.speakers, lesson.roles)[1])
        else:
            logits = classifier.scale * classifier.cosines(vectors)
        strays = np.append(np.flatnonzero(windows.last_labels == NO_LABEL), np.arange(count, len(rows)))
        too_near = (classifier.cosines(take(read, strays)).amax(1) - _FAR).relu()
        return (
            surprise(logits, lesson.last_labels)
            + mined_triplet_loss(vectors, lesson.last_labels, recipe.triplets.margin)
            + too_near.sum() / max(1, len(too_near))
        )

    efforts: dict[nn.Module, Effort] = {bert: effort, context: head_effort, classifier: head_effort}
    minimise(loss, efforts, steps, reporter.track(range(steps), "Training BERT"))
    return normalize(classifier.centres.detach(), dim=1)


def _starting_centres(bert: BertEncoder, lessons: Lessons, random: np.random.Generator, reporter: Reporter) -> Tensor:
    """Each intent's mean vector before tuning, so that the first steps do not undo what BERT already knows."""
    chosen = [
        random.permutation(lessons.turns[lessons.labels == label])[:_EXAMPLES_PER_CENTRE]
        for label in range(lessons.out_of_scope)
    ]
    rows = [lessons.ids["bert"][turn] for turn in np.concatenate(chosen)]
    vectors = encode_all(bert, rows, reporter, "bert", "each intent")
    return normalize(torch.stack([part.mean(0) for part in vectors.split([len(turns) for turns in chosen])]), dim=1)


def _bags_of_tokens(rows: Sequence[Ids], table: Tensor) -> Tensor:
    tokens = torch.tensor([token for ids in rows for token in ids], device=table.device)
    offsets = torch.tensor([0, *map(len, rows[:-1])], device=table.device).cumsum(0)
    bags = embedding_bag(tokens, table, offsets)
    return normalize(bags - bags.mean(0), dim=1)


def fit_siamese(network: Network, name: str, lessons: Lessons, reporter: Reporter) -> None:
    recipe, encoder, ids = network.recipe, network.encoders[name], lessons.ids[name]
    effort = recipe.effort(name)
    size = min(effort.batch_size, len(lessons))
    sampler = TripletSampler(lessons.labels, lessons.out_of_scope, size, np.random.default_rng(recipe.seed))
    batches = sampler.random() if recipe.triplets.sampling == "random" else sampler.sequential()

    def loss() -> Tensor:
        rows = [ids[turn] for turn in lessons.turns[next(batches).ravel()]]
        anchors, positives, negatives = encode(encoder, rows).chunk(3)
        return triplet_loss(anchors, positives, negatives, recipe.triplets.margin)

    steps = effort.steps(len(lessons))
    minimise(loss, {encoder: effort}, steps, reporter.track(range(steps), f"Training {name.upper()} on triplets"))
