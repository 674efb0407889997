import numpy as np
import pytest
from scipy.special import softmax

from nlu_server.model.decision import IntentSelector, Scores, chance_in_scope
from nlu_server.model.manifest import Calibration, Manifest
from nlu_trainer.calibration.calibrate import FUSION_SHARE, fit_blend
from nlu_trainer.calibration.gate import fit_gate
from nlu_trainer.calibration.thresholds import fit_familiarity, fit_scope_threshold, with_scope_scale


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
    scale = with_scope_scale(Calibration(), nearness)
    scores = Scores.of({"logits": np.zeros((3, 2)), "nearness": np.array([[0.45], [0.65], [0.1]])}, scale).scope
    assert scores == pytest.approx([0.1, 0.5, 0.0], abs=0.02)


def test_tight_validation_data_does_not_make_a_model_reject_familiar_text(random):
    nearness = random.uniform(0.97, 1.0, 1000)
    scale = with_scope_scale(Calibration(), nearness)
    assert fit_scope_threshold(nearness, scale) < np.interp(0.9, scale.nearness, scale.scope_scores)


def test_ten_validation_rows_are_enough_to_reject_few_in_scope_turns(random):
    fresh, rejected = random.normal(0.72, 0.1, 2000), []
    for nearness in random.normal(0.72, 0.1, (100, 10)):
        scale = with_scope_scale(Calibration(), nearness)
        scope = np.interp(fresh, scale.nearness, scale.scope_scores)
        rejected.append(np.mean(scope < fit_scope_threshold(nearness, scale)))
    assert 0.01 < np.mean(rejected) < 0.12


def test_wrong_labels_in_the_validation_data_do_not_loosen_the_threshold(random):
    clean = 1 - random.gamma(2, 0.04, 2000)
    thresholds = []
    for nearness in (clean, np.append(clean, random.uniform(0.2, 0.6, 20))):
        scale = with_scope_scale(Calibration(), nearness)
        thresholds.append(np.interp(fit_scope_threshold(nearness, scale), scale.scope_scores, scale.nearness))
    assert thresholds[1] == pytest.approx(thresholds[0], abs=0.01)


def test_a_typical_turn_is_surely_in_scope_and_one_at_the_threshold_is_not(random):
    nearness = 1 - random.gamma(2, 0.04, 2000)
    scale = with_scope_scale(Calibration(familiarity=fit_familiarity(nearness)), nearness)
    threshold = np.interp(fit_scope_threshold(nearness, scale), scale.scope_scores, scale.nearness)
    assert chance_in_scope(np.median(nearness), scale) > 0.95
    assert 0.2 < chance_in_scope(threshold, scale) < 0.5


def scores(confidences, nearness):
    return Scores(np.stack([confidences, 1 - confidences], axis=1), nearness, (nearness + 1) / 2)


def passing(model, first, fused, threshold=0.75):
    """Which rows pass, at `threshold`, the gate that is fitted to them for a threshold of 0.75, a nearness of 0.5."""
    manifest = Manifest.read(model).model_copy(update={"calibration": Calibration(), "scope_threshold": 0.75})
    gate = fit_gate(manifest, first, fused, np.ones(len(first.scope), bool))
    cascade = manifest.cascade.model_copy(update={"gate": gate})
    gated = manifest.model_copy(update={"cascade": cascade, "scope_threshold": threshold})
    return np.array(IntentSelector(gated).pass_gate(first))


def test_the_gate_closes_where_the_heads_disagree_on_the_intent(random, tiny_model):
    confidences, nearness = 1 - random.uniform(0, 0.7, 5000) ** 2, random.uniform(0.6, 1, 5000)
    fused = scores(np.where(confidences < 0.7, 0.1, 0.99), nearness)
    passed = passing(tiny_model, scores(confidences, nearness), fused)
    assert passed[confidences < 0.68].mean() < 0.01
    assert passed[confidences > 0.8].mean() > 0.95


@pytest.mark.parametrize("threshold", [0.75, 0.5])
def test_the_gate_closes_around_the_threshold_wherever_its_owner_moves_it(random, tiny_model, threshold):
    both = scores(random.uniform(0.5, 1, 5000), random.uniform(-1, 1, 5000))
    passed, margin = passing(tiny_model, both, both, threshold), both.scope - threshold
    assert not passed[(margin > -0.14) & (margin < 0.03)].any()
    assert passed[margin > 0.04].mean() > 0.99 and passed[margin < -0.16].mean() > 0.99


def test_the_cascade_rejects_no_more_turns_than_bert_where_the_heads_differ_on_scope(random, tiny_model):
    confidences, nearness = random.uniform(0.5, 1, 5000), random.uniform(-1, 1, 5000)
    first = scores(confidences, nearness)
    # BERT accepts a fifth of the turns that are far below the threshold, and rejects a few that are far above it.
    differs = random.uniform(size=5000) < np.where(first.scope < 0.75, 0.2, 0.02)
    fused = scores(confidences, np.where(differs, np.where(first.scope < 0.75, 1, -1), nearness))
    passed = passing(tiny_model, first, fused, 0.75)
    rejected = np.where(passed, first.scope, fused.scope) < 0.75
    assert rejected.sum() <= (fused.scope < 0.75).sum()
    assert (passed & rejected).any()


def test_little_validation_data_opens_the_gate_less(random, tiny_model):
    many = scores(random.uniform(0.5, 1, 5000), random.uniform(0.6, 1, 5000))
    few = Scores(*(column[:20] for column in many))
    assert passing(tiny_model, few, few).mean() < 0.5 < 0.9 < passing(tiny_model, many, many).mean()
