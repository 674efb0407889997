import json
import random
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from nlu_cli.main import main
from nlu_cli.options import ModelSource
from nlu_data.entities import Entity, Span
from nlu_data.scoring import evaluate
from nlu_data.span_matching import match_spans, same_value
from nlu_data.turns import OUT_OF_SCOPE, Example
from tests.data.fakes import Echo, run_cli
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


SHEET = "text,intent\n[six](party_size:6),book\n[many](party_size:9),book\n[York](city),book\n[Bergen](city),book\n"


def test_the_command_prints_the_scores_of_entities_as_tables_and_as_json(monkeypatch):
    lines = [line.split() for line in run_cli(monkeypatch, Finder(), "evaluate", "-", input=SHEET).stdout.splitlines()]
    assert ["party_size", "100.0%", "100.0%", "100.0%", "50.0%", "2"] in lines
    assert ["city", "100.0%", "50.0%", "66.7%", "-", "2"] in lines
    assert ["Span", "F1", "85.7%"] in lines
    found = json.loads(run_cli(monkeypatch, Finder(), "evaluate", "-", "--json", input=SHEET).stdout)["entities"]
    assert (found["f1"], found["value_accuracy"], found["by_entity"]["city"]["recall"]) == (6 / 7, 0.5, 0.5)


def test_the_command_mentions_entities_only_if_the_data_or_the_model_has_them(monkeypatch):
    assert "the model has none" in run_cli(monkeypatch, Echo(), "evaluate", "-", input=SHEET).stderr
    assert "entit" not in run_cli(monkeypatch, Echo(), "evaluate", "-", "--json", input="text,intent\na,a\n").output


@pytest.mark.parametrize(("figure", "reached"), [("span_f1", 0.85), ("value_accuracy", 0.5), ("frame_accuracy", 0.75)])
def test_entities_have_floors(monkeypatch, figure, reached):
    def status(labeller, floor):
        return run_cli(monkeypatch, labeller, "evaluate", "-", f"--fail-under={figure}={floor}", input=SHEET).exit_code

    assert [status(Finder(), reached), status(Finder(), reached + 0.01), status(Echo(), 0)] == [0, 1, 1]


def test_a_comparison_lists_the_turns_whose_entities_were_broken(monkeypatch):
    models = {"new": Finder("city"), "old": Finder()}
    monkeypatch.setattr(ModelSource, "labeller", lambda source: nullcontext(models[source.model.name]))
    arguments = ["evaluate", "-", "--model", "new", "--compare", "old"]
    shown = CliRunner().invoke(main, arguments, input=SHEET).stdout
    assert 'Broken entities: 1\n  city "York" -> none\n    York\n' in shown
    assert ["Span", "F1", "85.7%", "66.7%", "-19.0"] in [line.split() for line in shown.splitlines()]
    assert "the same intent to every example" in shown and "fixes 0 and breaks 1" in shown
    found = json.loads(CliRunner().invoke(main, [*arguments, "--json"], input=SHEET).stdout)["comparison"]
    [change] = found["entities"]["changes"]
    assert (found["broken"], change["predicted_entities"], change["baseline_entities"][0]["value"]) == (0, [], "York")


def test_relative_dates_count_from_the_rows_moment_or_else_from_the_jobs(monkeypatch, save):
    early, late = "2027-03-01T09:00:00+01:00", "2027-03-05T09:00:00-05:00"
    rows = [
        {
            "text": "today",
            "intent": "book",
            "at": at,
            "entities": [{"entity": "day", "start": 0, "end": 5, "value": day}],
        }
        for at, day in [(early, early), (None, late)]
    ]
    arguments = "evaluate", save("rows.jsonl", rows), "--json", "--now-column", "at"
    given, default = (run_cli(monkeypatch, Finder(), *arguments, *more) for more in (["--now", late], []))
    assert [json.loads(each.stdout)["entities"]["value_accuracy"] for each in (given, default)] == [1, 0.5]
    assert ["dates count from" in each.stderr for each in (given, default)] == [False, True]
