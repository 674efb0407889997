"""The figures behind the page, on cases small enough to count."""

import numpy as np
import pytest

from nlu_data.active_learning.ngrams import ngram_vectors
from nlu_data.results import label_examples
from nlu_data.turns import OUT_OF_SCOPE, Example
from nlu_trainer.folder.training_data import TrainingExample
from nlu_trainer.report import context, maps, mislabelled, mistakes, neighbours
from nlu_trainer.report.confusion import Pair, confused_pairs, confusion_matrix, count_answers
from nlu_trainer.report.rejections import OperatingPoint, rejection_curves
from tests.data.fakes import Echo
from tests.data.scripted import answers


def test_each_mistake_has_one_cause_and_the_largest_comes_first():
    results = answers(
        *[("a", "b b 0.6"), ("b", "a a 0.9"), ("b", "a a 0.8"), ("a", "b b 0.7"), ("a", "b b 0.7"), ("a", "a a 1")],
        *[("c", "out_of_scope c 1"), ("c", "out_of_scope a 1"), (OUT_OF_SCOPE, "b b 1")],
        *[("z", "out_of_scope a 1"), ("a", "refuse"), ("c", "a a 1")],
    )
    groups = mistakes.group_mistakes(results)
    assert [(*group.cause, len(group.results)) for group in groups] == [
        ("confused", ("a", "b"), 5),
        ("rejected", ("c",), 2),
        ("accepted", ("b",), 1),
        ("missed", ("c",), 1),
        ("refused", ("too long",), 1),
        ("unknown", ("z",), 1),
    ]
    assert [(each.times, each.result.label.confidence) for each in groups[0].shown[:2]] == [(2, 0.7), (1, 0.9)]
    assert mistakes.fixes_for(groups)[1].ranked_first == 1


@pytest.mark.parametrize(
    ("others", "kind"),
    [([("c", "c c 1")] * 20, "swallowed"), ([("c", "c c 1")] * 200, "missed"), ([("c", "d d 1")] * 4, "missed")],
)
def test_an_intent_swallows_others_unless_it_is_merely_large_or_loses_as_many(others, kind):
    results = answers(*[("a", "c c 1")] * 4, *[("b", "c c 1")] * 2, *others, intents="abcd")
    assert {group.cause.kind for group in mistakes.group_mistakes(results)} == {kind}


def test_a_row_among_another_intents_rows_is_named_whether_or_not_all_are_encoded(monkeypatch):
    subjects = {"park": "where can I park my car", "dogs": "may my dog come along", "wifi": "what is the wifi code"}
    rows = [TrainingExample(f"{text} {n}", intent, "") for intent, text in subjects.items() for n in range(30)]
    rows += [TrainingExample(f"may my dog come along to the {n}th moon", OUT_OF_SCOPE, "") for n in range(2)]
    rows.append(TrainingExample("may my dog come along too", "wifi", "line 9"))
    rows.append(TrainingExample("may my dog come along then", "park", "", is_reply=True))
    encoded = []

    def encode(texts):
        encoded.append(len(texts))
        return ngram_vectors(texts)

    monkeypatch.setattr(mislabelled, "_SUSPECTS_ENCODED", 3)
    for most in (1000, 10):
        monkeypatch.setattr(mislabelled, "_MOST_ENCODED", most)
        [suspect] = mislabelled.mislabelled_rows(rows, encode)
        assert (suspect.example.place, suspect.rival.intent) == ("line 9", "dogs")
    assert encoded[0] == 91 and encoded[1] <= 21


def test_a_large_group_leaves_room_for_the_small_ones():
    many = [("a", f"b b 1 {number}") for number in range(2000)]
    large, small = mistakes.group_mistakes(answers(*many, ("b", "c c 1")))
    assert (len(large.shown), len(small.shown)) == (mistakes.MAX_SHOWN - 1, 1)
    assert large.left_out == 2000 - len(large.shown)


def test_the_matrix_keeps_confused_intents_together_and_loses_no_example():
    pairs = [("a", "d")] * 5 + [("d", "a")] + [("b", "c")] * 2 + [("b", "a"), ("b", "b"), ("e", "e")]
    counts = count_answers(answers(*((truth, f"{served} a 1") for truth, served in pairs)).examples)
    rejected = count_answers(answers(*[("a", "out_of_scope a 1")] * 9).examples)
    assert confused_pairs(counts + rejected, 2) == [Pair("a", "d", 5, 1), Pair("b", "c", 2, 0)]
    assert confusion_matrix(counts, 9).intents == list("adbce")
    rows = confusion_matrix(counts, 3).rows
    assert rows == [("a", [0, 5, 0], 0, 5), ("d", [1, 0, 0], 0, 1), ("b", [1, 0, 1], 2, 4)]


def test_a_threshold_trades_right_answers_for_mistakes():
    curves = rejection_curves(
        answers(
            ("a", "a a 0.95 scope=0.9"),
            ("a", "a a 0.55 scope=0.8"),
            (OUT_OF_SCOPE, "a a 0.65 scope=0.3"),
            ("a", "out_of_scope a 0.99 scope=0.1"),
        ).examples
    )
    points = {point.threshold: point[1:] for point in curves.table}
    assert [points[threshold] for threshold in (0, 0.6, 0.95, 0.99)] == [
        (0.25, 2, 1),
        (0.5, 1, 1),
        (0.75, 1, 0),
        (1, 0, 0),
    ]
    assert curves.by_scope == [
        OperatingPoint(0.1, 0, 3, 1),
        OperatingPoint(0.3, 0.25, 2, 1),
        OperatingPoint(0.8, 0.5, 2, 0),
        OperatingPoint(0.9, 0.75, 1, 0),
    ]


def test_context_is_measured_by_asking_again_without_it(monkeypatch):
    dialogues = [[Example("q", "bot", None), Example("yes", "", intent)] for intent in ["q|yes"] * 3 + ["yes"]]
    results = label_examples(Echo(), [*dialogues, [Example("lone", "", "lone")]])
    gain = context.context_gain(Echo(), results)
    assert (gain.eligible, gain.accuracy, gain.comparison.baseline.accuracy) == (4, 3 / 4, 1 / 4)
    assert gain.intents == [("q|yes", 3, 0, 3), ("yes", 1, 1, 0)]
    monkeypatch.setattr(context, "MAX_EXAMPLES", 2)
    assert context.context_gain(Echo(), results).comparison.baseline.examples == 2


def by_angle(texts):
    angles = np.radians([float(text.split()[-1]) for text in texts])
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def test_the_nearest_examples_include_one_of_the_true_intent():
    known = [("80", "a"), ("60", "a"), ("30", "b"), ("10", "b"), ("10", "b"), ("20", "c"), ("40", "c")]
    training = neighbours.distinct_sample([TrainingExample(text, intent, "") for text, intent in known])
    [near] = neighbours.nearest_examples(answers(("a", "b b 1 0")).examples, training, by_angle).values()
    assert [each.example.text for each in near] == ["10", "20", "30", "60"]
    assert near[-1].similarity == pytest.approx(0.5)


def test_of_many_examples_only_a_shortlist_is_encoded_slowly(monkeypatch):
    training = [TrainingExample(str(angle / 7), "a" if angle > 1000 else "b", "") for angle in range(1200)]
    wrong = answers(("a", "b b 1 3.1"), ("a", "b b 1 90.1")).examples
    encoded = []
    monkeypatch.setattr(neighbours, "SHORTLIST", 20)
    found = neighbours.nearest_examples(
        wrong, training, lambda texts: by_angle(encoded.extend(texts) or texts), by_angle
    )
    assert found == neighbours.nearest_examples(wrong, training, by_angle)
    assert len(encoded) == 22

    encoded.clear()
    monkeypatch.setattr(neighbours, "SHORTLIST", 1000)
    assert found == neighbours.nearest_examples(
        wrong, training, lambda texts: by_angle(encoded.extend(texts) or texts), by_angle
    )
    assert len(encoded) < 100


def test_the_map_draws_rare_intents_too_and_a_bounded_number_of_points():
    sample = maps.map_sample(answers(*(("a", f"a a 1 {n}") for n in range(3000)), *[("b", "b b 1")] * 2).examples)
    assert (len(sample), sum(each.truth == "b" for each in sample)) == (maps.MAX_POINTS, 1)


def test_the_map_puts_like_vectors_together_and_survives_identical_ones():
    sample = answers(*(("ab"[number % 2], f"a a 1 {number}") for number in range(40))).examples
    drawn = maps.draw_map(sample, np.tile(np.eye(2, dtype=np.float32), (20, 1)))
    first, second = (np.array([point[:2] for point in cluster.points]) for cluster in drawn.clusters)
    assert drawn.agreement == 1
    assert np.linalg.norm(first - first[0], axis=1).max() < np.linalg.norm(second - first[0], axis=1).min()
    flat = maps.draw_map(sample, np.full((40, 4), 0.5, np.float32))
    assert all(0 <= x <= 1 and 0 <= y <= 1 for cluster in flat.clusters for x, y, _ in cluster.points)
