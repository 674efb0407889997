import random

import pytest

from nlu_data.entities import Entity, Span
from nlu_data.scoring import evaluate
from nlu_data.span_matching import match_spans, same_value
from nlu_data.turns import OUT_OF_SCOPE, Example
from tests.data.fakes import Echo
from tests.data.finder import Finder


def example(text, *marks, intent="book"):
    """Each mark is the words, the entity, and perhaps the role and the value."""
    spans = [Span(name, text.index(words), text.index(words) + len(words), *rest) for words, name, *rest in marks]
    return Example(text, "user", intent, spans)


def score(*examples):
    return evaluate(Finder(), [[each] for each in examples]).entities


def test_a_span_is_right_only_with_its_entity_its_role_and_both_edges():
    found = score(
        example("six to Oslo", ("six", "party_size"), ("Oslo", "city", "to")),
        example("from Oslo", ("Oslo", "city", "from")),
        example("New York", ("New York", "city")),
        example("at six", ("six", "time")),
        example("Bergen", ("Bergen", "city")),
        example("many thanks and many more"),
    )
    assert (found.spans, found.predicted, found.precision, found.recall, found.f1) == (6, 7, 2 / 7, 2 / 6, 4 / 13)
    by_entity = {name: (each.spans, each.predicted, each.f1) for name, each in found.by_entity.items()}
    assert by_entity == {"city": (4, 3, 2 / 7), "party_size": (1, 4, 2 / 5), "time": (1, 0, 0)}


def test_matching_finds_exactly_the_spans_that_both_sides_have():
    chance = random.Random(0)

    def spans():
        edges = sorted(chance.sample(range(9), 5))
        return [(chance.choice("ab"), *edges[at : at + 2]) for at in range(4) if chance.random() < 0.7]

    for _ in range(2000):
        marked, found = [Span(*each) for each in spans()], [Entity(n, "", s, e, "", None) for n, s, e in spans()]
        matches = list(match_spans(marked, found, {}))
        assert [each.marked for each in matches if each.marked] == marked
        assert [each.found for each in matches if each.found] == found
        both = {each[:3] for each in marked} & {(each.entity, each.start, each.end) for each in found}
        assert {each.marked[:3] for each in matches if each.span_right} == both


def test_a_frame_needs_the_intent_and_every_span():
    six = ("six", "party_size")
    found = score(
        example("six", six),
        example("hello"),
        example("maybe six", six),
        example("six", six, intent="cancel"),
        example("six or many", six),
        example("maybe", intent=OUT_OF_SCOPE),
    )
    assert (found.frame_accuracy, found.top_ranked_frame_accuracy) == (3 / 6, 3 / 5)


def test_values_are_scored_on_right_spans_for_which_the_data_gives_one():
    found = score(
        example("six", ("six", "party_size", "", "6")),
        example("seven", ("seven", "time", "", "07:00")),
        example("many", ("many", "party_size", "", 9)),
        example("six", ("six", "party_size")),
        example("six", ("six", "party_size", "", "six")),
        example("six", ("six", "time", "", "18:00")),
    )
    assert (found.values, found.value_accuracy, found.by_entity["party_size"].value_accuracy) == (3, 1 / 3, 1 / 2)


@pytest.mark.parametrize(
    ("given", "found", "same"),
    [
        (6.0, 6, True),
        ("6", 6, True),
        (6, "6", True),
        (6, 7, False),
        ("six", 6, False),
        (0, None, False),
        ("007", "7", False),
        (4111111111111111, 4111111111111112, False),
        ("new  york", "New York", True),
        ("20", {"amount": 20, "currency": "GBP"}, True),
        ({"amount": 20.0}, {"amount": 20, "currency": "GBP"}, True),
        ({"amount": 20, "currency": "USD"}, {"amount": 20, "currency": "GBP"}, False),
        ({"from": "2027-02-01", "to": "2027-02-28"}, "2027-02-01", False),
    ],
)
def test_values_are_compared_by_what_they_mean(given, found, same):
    assert same_value(given, found) == same


def test_the_calibration_error_is_of_the_spans_that_were_found():
    found = score(example("six or many in Bergen", ("six", "party_size"), ("Bergen", "city")))
    assert found.expected_calibration_error == pytest.approx(0.9 - 0.5)


def test_only_turns_with_an_intent_from_a_source_that_marks_entities_are_scored():
    six = ("six", "party_size")
    found = score(example("six", six), example("many", intent=None), Example("many", "user", "book"))
    assert (found.examples, found.f1) == (1, 1)


def test_the_spans_of_a_refused_turn_and_of_an_unknown_entity_are_missed():
    found = score(example("refuse six", ("six", "party_size")), example("thai", ("thai", "cuisine")))
    assert (found.spans, found.recall, found.unknown_entities) == (2, 0, {"cuisine": 1})


def test_entities_are_not_scored_unless_both_the_data_and_the_model_have_them():
    marked, plain = [[example("six", ("six", "party_size"))]], [[Example("six", "", "book")]]
    found = evaluate(Echo(), marked), evaluate(Finder(), plain), evaluate(Echo(), plain)
    assert [each.entities for each in found] == [None] * 3
    assert "the model has none" in found[0].entities_not_scored
    assert "the data marks none" in found[1].entities_not_scored
    assert found[2].entities_not_scored is None
