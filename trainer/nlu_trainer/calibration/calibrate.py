"""Fits the temperature, the heads' blend weights, the out-of-scope threshold and the gate, on validation data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from nlu_data.turns import OUT_OF_SCOPE, Conversation, Turn
from nlu_server.model.context import Window
from nlu_server.model.decision import Scores
from nlu_server.model.graphs import Array, Tensors
from nlu_server.model.manifest import Calibration, Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer.calibration.thresholds import fit_gate, fit_scope_scale, fit_scope_threshold
from nlu_trainer.data.labels import label_numbers
from nlu_trainer.network.heads.context import ContextHead
from nlu_trainer.network.model import Network


class BlendWeight(NamedTuple):
    """The range, from 0, of a weight with which a term is added to the logits, and its value without evidence."""

    default: float
    maximum: float


# The fusion head's weight against the context head's logits.
FUSION_SHARE = BlendWeight(default=0.5, maximum=1.0)
# The weight of the cosines to the nearest prototypes.
PROTOTYPE_VOTE = BlendWeight(default=8.0, maximum=32.0)

# The strength, in validation rows, of the prior that holds the temperature at 1 and each weight at its default.
_PRIOR_ROWS = 4.0


def calibrate(pipeline: Pipeline, network: Network, validation: Sequence[Conversation]) -> Manifest:
    """Return the pipeline's manifest with its thresholds fitted, and set the blend weights in its `network`."""
    manifest, recipe, fusion = pipeline.manifest, network.recipe, network.fusion
    windows, labels = _in_scope_windows(pipeline, validation)
    first = last = Calibration()
    nearness, cascade = np.empty(0), manifest.cascade
    if windows:
        head = network.context
        weights = [(head.prototypes.vote, PROTOTYPE_VOTE)] if isinstance(head, ContextHead) else []
        first, outputs = _fit_head(lambda: pipeline.run_context(windows), weights, labels)
        last, nearness = first, outputs["nearness"][:, 0]
        if fusion and cascade:
            vectors = pipeline.vectors([window[-1].text for window in windows])
            weights = [(fusion.share, FUSION_SHARE), (fusion.prototypes.vote, PROTOTYPE_VOTE)]
            last, fused = _fit_head(lambda: pipeline.run_fusion(outputs["state"], vectors), weights, labels)
            nearness = fused["nearness"][:, 0]
            cascade = cascade.model_copy(update={"calibration": last})
            if recipe.cascade:
                scores = Scores.of(outputs, first), Scores.of(fused, last)
                confidence, scope = fit_gate(*scores, recipe.closed_set)
                cascade = cascade.model_copy(update={"min_confidence": confidence, "min_scope_score": scope})
    threshold = None if recipe.closed_set else fit_scope_threshold(nearness, last)
    thresholds = {"scope_threshold": threshold, "fitted_threshold": threshold}
    return manifest.model_copy(update={"calibration": first, "cascade": cascade, **thresholds})


def copy_blend_weights(source: Network, target: Network) -> None:
    """Give a retrained network the weights that were calibrated on the first one."""
    for name, buffer in source.named_buffers():
        if name.endswith((".share", ".vote")):
            target.get_buffer(name).copy_(buffer)


def _fit_head(
    run: Callable[[], Tensors], weights: Sequence[tuple[Tensor, BlendWeight]], labels: Array
) -> tuple[Calibration, Tensors]:
    """Calibrate one head. Its logits are linear in each blend weight, so one run for each gives that weight's term."""

    def run_at(values: Sequence[float]) -> Tensors:
        for (buffer, _), value in zip(weights, values, strict=True):
            buffer.fill_(value)
        return run()

    base = run_at([0.0] * len(weights))["logits"]
    terms = [run_at(values.tolist())["logits"] - base for values in np.eye(len(weights))]
    temperature, values = fit_blend(base, terms, [weight for _, weight in weights], labels)
    outputs = run_at(values)
    return fit_scope_scale(outputs["nearness"][:, 0], temperature), outputs


def fit_blend(
    base: Array, terms: Sequence[Array], weights: Sequence[BlendWeight], labels: Array
) -> tuple[float, list[float]]:
    """Fit the temperature and the weights by maximum a posteriori, for logits of `base + sum(weight * term)`."""
    default = np.array([weight.default / weight.maximum for weight in weights])
    parts = [weight.maximum * term.astype(np.float64) for weight, term in zip(weights, terms, strict=True)]

    def cost(point: Array) -> float:
        logits = sum((share * part for share, part in zip(point[1:], parts, strict=True)), base.astype(np.float64))
        negative_log_likelihood = -log_softmax(logits / np.exp(point[0]), axis=1)[np.arange(len(labels)), labels].sum()
        return float(negative_log_likelihood + _PRIOR_ROWS * (point[0] ** 2 + ((point[1:] - default) ** 2).sum()))

    best = minimize(cost, [0.0, *default], bounds=[(-2, 2), *[(0, 1)] * len(weights)]).x
    values = [float(weight.maximum * share) for weight, share in zip(weights, best[1:], strict=True)]
    return float(np.exp(best[0])), values


def _in_scope_windows(pipeline: Pipeline, conversations: Sequence[Conversation]) -> tuple[list[Window], Array]:
    """The windows that end in a turn with a trained intent, and their labels."""
    numbers = label_numbers(pipeline.manifest.intents)
    del numbers[OUT_OF_SCOPE]
    windows: list[Window] = []
    labels = []
    for conversation in conversations:
        turns = [Turn(text=example.text, speaker=example.speaker) for example in conversation]
        for end, example in enumerate(conversation, start=1):
            if example.intent in numbers:
                windows.append(turns[max(0, end - pipeline.window) : end])
                labels.append(numbers[example.intent])
    return windows, np.array(labels, np.int64)
