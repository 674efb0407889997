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
from nlu_trainer.network.heads import ContextHead
from nlu_trainer.network.model import Network


class Dial(NamedTuple):
    """A weight from 0 to `most`, which stays at `usual` until the rows show better."""

    usual: float
    most: float


# The fusion head's own share beside the first head's logits; and the weight of cosines to the nearest prototypes.
SHARE = Dial(usual=0.5, most=1.0)
VOTE = Dial(usual=8.0, most=32.0)

# How many rows' worth of evidence it takes to move the temperature from 1, or a dial from its usual setting.
_PRIOR_ROWS = 4.0


def fit_blend(base: Array, effects: Sequence[Array], dials: Sequence[Dial], labels: Array) -> tuple[float, list[float]]:
    """Return the temperature and each dial's setting, for logits of `base` plus each setting times its effect."""
    usual = np.array([dial.usual / dial.most for dial in dials])
    parts = [dial.most * effect.astype(np.float64) for dial, effect in zip(dials, effects, strict=True)]

    def cost(point: Array) -> float:
        logits = sum((turn * part for turn, part in zip(point[1:], parts, strict=True)), base.astype(np.float64))
        surprise = -log_softmax(logits / np.exp(point[0]), axis=1)[np.arange(len(labels)), labels].sum()
        return float(surprise + _PRIOR_ROWS * (point[0] ** 2 + ((point[1:] - usual) ** 2).sum()))

    best = minimize(cost, [0.0, *usual], bounds=[(-2, 2), *[(0, 1)] * len(dials)]).x
    return float(np.exp(best[0])), [float(dial.most * turn) for dial, turn in zip(dials, best[1:], strict=True)]


def calibrate(pipeline: Pipeline, network: Network, validation: Sequence[Conversation]) -> Manifest:
    """Return the pipeline's manifest with its thresholds fitted, and set the dials of the network that it runs."""
    manifest, recipe, fusion = pipeline.manifest, network.recipe, network.fusion
    windows, labels = _in_scope_windows(pipeline, validation)
    last, nearness, cascade = Calibration(), np.empty(0), manifest.cascade
    first = last
    if windows:
        dials = [(network.context.prototypes.vote, VOTE)] if isinstance(network.context, ContextHead) else []
        first, outputs = _fit_head(lambda: pipeline.run_context(windows), dials, labels)
        last, nearness = first, outputs["nearness"][:, 0]
        if fusion and cascade:
            vectors = pipeline.vectors([window[-1].text for window in windows])
            dials = [(fusion.share, SHARE), (fusion.prototypes.vote, VOTE)]
            last, fused = _fit_head(lambda: pipeline.run_fusion(outputs["state"], vectors), dials, labels)
            nearness = fused["nearness"][:, 0]
            cascade = cascade.model_copy(update={"calibration": last})
            if recipe.cascade:
                scores = Scores.of(outputs, first), Scores.of(fused, last)
                confidence, scope = fit_gate(*scores, recipe.closed_set)
                cascade = cascade.model_copy(update={"min_confidence": confidence, "min_scope_score": scope})
    threshold = None if recipe.closed_set else fit_scope_threshold(nearness, last)
    thresholds = {"scope_threshold": threshold, "fitted_threshold": threshold}
    return manifest.model_copy(update={"calibration": first, "cascade": cascade, **thresholds})


def copy_dials(source: Network, target: Network) -> None:
    for name, dial in source.named_buffers():
        if name.endswith((".share", ".vote")):
            target.get_buffer(name).copy_(dial)


def _fit_head(
    run: Callable[[], Tensors], dials: Sequence[tuple[Tensor, Dial]], labels: Array
) -> tuple[Calibration, Tensors]:
    """The logits are linear in each dial, so one run with each turned up tells what it does."""

    def run_at(settings: Sequence[float]) -> Tensors:
        for (buffer, _), setting in zip(dials, settings, strict=True):
            buffer.fill_(setting)
        return run()

    base = run_at([0.0] * len(dials))["logits"]
    effects = [run_at(settings.tolist())["logits"] - base for settings in np.eye(len(dials))]
    temperature, settings = fit_blend(base, effects, [dial for _, dial in dials], labels)
    outputs = run_at(settings)
    return fit_scope_scale(outputs["nearness"][:, 0], temperature), outputs


def _in_scope_windows(pipeline: Pipeline, conversations: Sequence[Conversation]) -> tuple[list[Window], Array]:
    """The windows that end in a turn with a trained intent, and its number."""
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
