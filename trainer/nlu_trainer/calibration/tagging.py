"""Fits the gate's bar for the first tagger, and the confidence of spans, on validation data."""

from collections.abc import Sequence

import numpy as np

from nlu_data.turns import Example
from nlu_server.entities.extractor import EntityExtractor, Tags
from nlu_server.model.context import Window
from nlu_server.model.decision import log_odds
from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Tagging
from nlu_trainer.calibration.gate import CLEARANCE, highest_bar, least_bert_share
from nlu_trainer.calibration.logistic import fit_logistic

# The share of spans that may differ from those with BERT on every turn. About half of that is lost in span F1.
_TOLERATED_CHANGES = 0.005
_PRIOR_ROWS = 140
# Where few turns have entities, the first tagger is all but certain of every one, and none need go to BERT for that.
_CERTAIN = 0.999
# Made-up spans, as their probability and the chance that they are right, which steady a fit on few real ones.
_PRIOR = [(0.4, 0.3), (0.7, 0.55), (0.9, 0.75), (0.99, 0.9), (0.999, 0.96)] * 4


def fit_tagging(
    tagging: Tagging,
    extractor: EntityExtractor,
    windows: Sequence[Window],
    examples: Sequence[Example],
    probabilities: Array,
    has_gate: bool,
) -> Tagging:
    """`examples` are the windows' last turns, and `probabilities` those of their intents."""
    served = extractor.tag(windows, probabilities, with_bert=True)
    min_certainty = 0.0
    if has_gate and tagging.reads_bert:
        first = extractor.tag(windows, probabilities, with_bert=False)
        doubts = -np.array([tags.certainty for tags in first])
        changes = np.array([len({*_keys(one)} ^ {*_keys(other)}) for one, other in zip(first, served, strict=True)])
        tolerated = _TOLERATED_CHANGES * sum(len(tags.spans) for tags in (*first, *served)) / len(windows)
        bar = -highest_bar(doubts, changes, tolerated, least_bert_share(len(windows), _PRIOR_ROWS))
        min_certainty = min(bar + CLEARANCE / 100, _CERTAIN)
        served = [one if one.certainty >= min_certainty else other for one, other in zip(first, served, strict=True)]
    rows = list(_PRIOR)
    for example, tags in zip(examples, served, strict=True):
        if example.entities is not None:
            truth = {(span.entity, span.role, span.start, span.end) for span in example.entities}
            rows += [(span.confidence, key in truth) for span, key in zip(tags.spans, _keys(tags), strict=True)]
    features, outcomes = np.array([[log_odds(each)] for each, _ in rows]), np.array([right for _, right in rows])
    return tagging.model_copy(update={"min_certainty": min_certainty, "confidence": fit_logistic(features, outcomes)})


def _keys(tags: Tags) -> list[tuple[str, str, int, int]]:
    return [(span.entity, span.role, span.start, span.end) for span in tags.spans]
