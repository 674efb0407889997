import numpy as np
import pytest
from scipy.special import softmax

from nlu_server.model.decision import Scores
from nlu_trainer.calibration.calibrate import FUSION_SHARE, fit_blend
from nlu_trainer.calibration.thresholds import fit_gate, fit_scope_scale, fit_scope_threshold


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_blend_finds_the_true_temperature_and_the_head_that_knows(random):
    true = 2 * random.normal(size=(4000, 5))
    labels = np.array([random.choice(5, p=row) for row in softmax(true, axis=1)])
    noise = 6 * random.normal(size=true.shape)
    temperature, [share] = fit_blend(noise, [3 * true - noise], [FUSION_SHARE], labels)
    assert temperature == pytest.approx(3, rel=0.1)
    assert share > 0.95


def test_a_scope_score_is_a_quantile_of_the_in_scope_turns_nearness(random):
    nearness = random.uniform(0.4, 0.9, 5000)
    scale = fit_scope_scale(nearness, 1.0)
    scores = Scores.of({"logits": np.zeros((3, 2)), "nearness": np.array([[0.45], [0.65], [0.1]])}, scale).scope
    assert scores == pytest.approx([0.1, 0.5, 0.0], abs=0.02)


def test_tight_validation_data_does_not_make_a_model_reject_familiar_text(random):
    nearness = random.uniform(0.97, 1.0, 1000)
    scale = fit_scope_scale(nearness, 1.0)
    assert fit_scope_threshold(nearness, scale) < np.interp(0.9, scale.nearness, scale.scope_scores)


def test_ten_validation_rows_are_enough_to_reject_few_in_scope_turns(random):
    fresh, rejected = random.normal(0.62, 0.1, 2000), []
    for nearness in random.normal(0.62, 0.1, (100, 10)):
        scale = fit_scope_scale(nearness, 1.0)
        scope = np.interp(fresh, scale.nearness, scale.scope_scores)
        rejected.append(np.mean(scope < fit_scope_threshold(nearness, scale)))
    assert 0.01 < np.mean(rejected) < 0.045


def scores(confidences, scope):
    return Scores(np.stack([confidences, 1 - confidences], axis=1), scope)


def test_the_gate_closes_where_the_heads_disagree_and_on_unfamiliar_turns(random):
    confidences, scope = random.uniform(0.5, 1, 5000), random.uniform(0, 1, 5000)
    fused = scores(np.where(confidences < 0.85, 0.1, 0.9), scope)
    min_confidence, min_scope = fit_gate(scores(confidences, scope), fused, closed_set=False)
    assert min_confidence == pytest.approx(0.85, abs=0.03)
    assert 0.05 < min_scope < 0.2


def test_little_validation_data_opens_the_gate_less(random):
    agreeing = scores(random.uniform(0.5, 1, 5000), random.uniform(0, 1, 5000))
    few = Scores(agreeing.probabilities[:20], agreeing.scope[:20])
    assert all(np.greater(fit_gate(few, few, False), fit_gate(agreeing, agreeing, False)))
