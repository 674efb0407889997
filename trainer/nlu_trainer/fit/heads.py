"""The second stage: trains the heads, together with each encoder that has had no stage of its own."""

import numpy as np
from torch import Tensor, nn

from nlu_trainer.data.dataset import Lessons
from nlu_trainer.data.samplers import stretch_batches
from nlu_trainer.fit.distillation import Teacher
from nlu_trainer.fit.encoding import encode, take
from nlu_trainer.fit.loop import minimise
from nlu_trainer.network.heads import ContextHead
from nlu_trainer.network.losses import mined_triplet_loss, surprise
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Effort


def fit_head(
    network: Network, lessons: Lessons, fixed: dict[str, Tensor], teacher: Teacher | None, reporter: Reporter
) -> None:
    """`fixed` holds every turn's vector by each encoder that is already trained."""
    recipe, head, fusion = network.recipe, network.context, network.fusion
    mined = recipe.triplets.sampling == "mined"
    learners = {name: encoder for name, encoder in network.encoders.items() if name not in fixed}
    efforts: dict[nn.Module, Effort] = {module: recipe.head.effort for module in (head, fusion) if module}
    efforts |= {encoder: recipe.head.effort if mined else recipe.effort(name) for name, encoder in learners.items()}
    # The costliest part sets the length of the stage, and it comes last.
    effort = list(efforts.values())[-1]
    if teacher and fusion and isinstance(head, ContextHead):
        for classifier in (head.classifier, fusion.classifier):
            classifier.centres.data = teacher.centres.clone()
    random = np.random.default_rng(recipe.seed)
    batches = stretch_batches(lessons, effort.batch_size, random)

    def loss() -> Tensor:
        windows = lessons.windows(next(batches), random)
        turns, places = np.unique(windows.turns, return_inverse=True)
        own = places[:, -1]
        vectors = {name: take(known, turns) for name, known in fixed.items()}
        losses = []
        for name, encoder in learners.items():
            rows = lessons.with_typos(name, turns)
            made_up, taught = teacher.draw(len(own), random) if teacher else ([], None)
            read = encode(encoder, rows + made_up)
            vectors[name] = read[: len(rows)]
            if teacher and taught is not None:
                losses.append(teacher.loss(read, [vectors["bert"], taught]))
        lesson = windows.lesson(take(network.turn_vectors(vectors), places))
        head_loss, state = head.loss(lesson)
        for name in learners if mined else ():
            losses.append(mined_triplet_loss(take(vectors[name], own), lesson.last_labels, recipe.triplets.margin))
        if fusion:
            # BERT has seen these rows, so this loss is too easy to be allowed to shape the first path.
            logits = fusion.classify(take(vectors["bert"], own), take(vectors["rmcnn"], own).detach(), state.detach())
            losses.append(surprise(logits, lesson.last_labels))
        return sum(losses, head_loss)

    steps = effort.steps(len(lessons))
    stage = " and ".join([*(name.upper() for name in learners), "the head"])
    minimise(loss, efforts, steps, reporter.track(range(steps), f"Training {stage}"))
