"""The second stage: trains the heads, jointly with any encoder that the first stage did not train."""

from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from nlu_server.model.graphs import BERT_GRAPH, RMCNN_GRAPH
from nlu_trainer.data.dataset import TrainingSet
from nlu_trainer.data.samplers import conversation_batches
from nlu_trainer.device import take
from nlu_trainer.fit.distillation import Teacher
from nlu_trainer.fit.embedding import encode
from nlu_trainer.fit.loop import minimise
from nlu_trainer.network.heads.context import ContextHead
from nlu_trainer.network.losses import mined_triplet_loss
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Effort

# How many made-up examples the stage aims to show.
_MADE_UP = 16_000
# A distilled RMCNN is fine-tuned at this share of the head's learning rate.
_DISTILLED_RATE = 0.15


def fit_head(
    network: Network, dataset: TrainingSet, frozen: dict[str, Tensor], teacher: Teacher | None, reporter: Reporter
) -> None:
    """`frozen` holds every turn's embedding from each encoder that is already trained."""
    recipe, head, fusion = network.recipe, network.context, network.fusion
    mined = recipe.triplets.sampling == "mined"
    trainable = {name: encoder for name, encoder in network.encoders.items() if name not in frozen}
    efforts: dict[nn.Module, Effort] = {module: recipe.head.effort for module in (head, fusion) if module}
    efforts |= {encoder: recipe.head.effort if mined else recipe.effort(name) for name, encoder in trainable.items()}
    # The costliest module comes last, and sets the number of steps and the batch size.
    effort = list(efforts.values())[-1]
    if teacher:
        efforts[trainable[RMCNN_GRAPH]] = replace(effort, learning_rate=_DISTILLED_RATE * effort.learning_rate)
    if teacher and fusion and isinstance(head, ContextHead):
        for classifier in (head.classifier, fusion.classifier):
            classifier.centres.data = teacher.centres.clone()
    steps = effort.steps(len(dataset))
    random = np.random.default_rng(recipe.seed)
    batches = conversation_batches(dataset, effort.batch_size, random)

    def loss() -> Tensor:
        windows = dataset.windows(dataset.with_made_up(next(batches), _MADE_UP / steps, random), random)
        # Each distinct turn is encoded once, however many windows hold it.
        turns, indices = np.unique(windows.turns, return_inverse=True)
        last = indices[:, -1]
        vectors = {name: take(embeddings, turns) for name, embeddings in frozen.items()}
        losses = []
        for name, encoder in trainable.items():
            rows = dataset.with_typos(name, turns)
            synthetic, targets = teacher.sample(effort.batch_size, random) if teacher else ([], None)
            encoded = encode(encoder, rows + synthetic)
            vectors[name] = encoded[: len(rows)]
            if teacher and targets is not None:
                losses.append(teacher.loss(encoded, [vectors[BERT_GRAPH], targets]))
        batch = windows.head_batch(take(network.turn_vectors(vectors), indices))
        head_loss, state = head.loss(batch)
        for name in trainable if mined else ():
            losses.append(mined_triplet_loss(take(vectors[name], last), batch.last_labels, recipe.triplets.margin))
        if fusion:
            # BERT was fine-tuned on these rows, so this loss is too easy to be backpropagated into the first pass.
            bert, rmcnn = take(vectors[BERT_GRAPH], last), take(vectors[RMCNN_GRAPH], last)
            logits = fusion.classify(bert, rmcnn.detach(), state.detach())
            losses.append(fusion.classifier.loss(logits, batch))
        return sum(losses, head_loss)

    stage = " and ".join([*(name.upper() for name in trainable), "the head"])
    minimise(loss, efforts, steps, reporter.track(range(steps), f"Training {stage}"))
