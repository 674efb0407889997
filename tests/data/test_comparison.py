"""`--compare` and `--fail-under`."""

import json
from contextlib import nullcontext

import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

from nlu_cli.main import main
from nlu_cli.options import ModelSource
from nlu_data.evaluation.comparison import compare, p_value
from tests.data.fakes import Echo, run_cli
from tests.data.scripted import Scripted, answers

# `Echo` answers the second turn with "yes" if it reads one turn, and with "ready?|yes" if it reads two.
DIALOGUES = [
    {"conversation_id": number, "speaker": speaker, "text": text, "intent": intent if speaker == "user" else None}
    for number, intent in enumerate(["ready?|yes", "ready?|yes", "yes", "\x1b[2Jneither"], 1)
    for speaker, text in [("bot", "ready?"), ("user", "yes")]
] + [{"text": "same", "intent": "same"}]


@pytest.fixture
def run_both(monkeypatch, save):
    models = {"new": Echo(2), "old": Echo(1)}
    monkeypatch.setattr(ModelSource, "labeller", lambda source: nullcontext(models[source.model.name]))
    arguments = ["evaluate", str(save("turns.jsonl", DIALOGUES)), "--model", "new", "--compare", "old"]
    return lambda *more: CliRunner().invoke(main, [*arguments, *more], catch_exceptions=False)


def test_json_lists_every_changed_turn_with_both_answers(run_both):
    figures = json.loads(run_both("--json").stdout)
    found = figures["comparison"]
    assert (figures["accuracy"], found["baseline"]["accuracy"]) == (3 / 5, 2 / 5)
    assert (found["broken"], found["fixed"], found["still_wrong"]) == (1, 2, 1)
    assert [change["change"] for change in found["changes"]] == ["broken", "fixed", "fixed", "still_wrong"]
    broken = found["changes"][0]
    assert (broken["intent"], broken["baseline_intent"], broken["predicted_intent"]) == ("yes", "yes", "ready?|yes")
    assert broken["preceding_turns"] == [{"speaker": "bot", "text": "ready?"}]


def test_the_tables_list_changed_turns_and_escape_terminal_codes(run_both):
    output = run_both().stdout
    assert "Broken: 1\n  yes -> ready?|yes\n    bot: ready?\n    user: yes\n" in output
    assert ["Accuracy", "40.0%", "60.0%", "+20.0"] in [line.split() for line in output.splitlines()]
    assert r"(should be \x1b[2Jneither)" in output


def test_the_floor_is_for_the_model_and_not_for_the_baseline(run_both):
    assert run_both("--fail-under", "0.5").exit_code == 0


@pytest.mark.parametrize(
    ("fixed", "broken", "words"), [(3, 3, "could be chance"), (12, 2, "is better"), (1400, 1600, "is worse")]
)
def test_the_verdict_follows_the_exact_test(fixed, broken, words):
    right, wrong = [("a", "a a 1")], [("a", "b b 1")]
    found = compare(answers(*wrong * fixed, *right * broken), answers(*right * fixed, *wrong * broken))
    assert p_value(found.changes) == pytest.approx(binomtest(fixed, fixed + broken).pvalue)
    assert words in found.verdict


@pytest.mark.parametrize(
    ("floors", "status", "message"),
    [
        (["0.7"], 0, ""),
        (["70%"], 0, ""),
        (["0.7001"], 1, "accuracy is 0.7, under the floor of 0.7001"),
        (["0.5", "macro_f1=50%"], 1, "macro_f1 is 0.411765"),
        (["out_of_scope_recall=0"], 1, "out_of_scope_recall cannot be measured"),
        (["70"], 2, "as 0.9, or a percentage"),
        (["nan"], 2, "not a share"),
        (["f1=0.5"], 2, "use one of accuracy, macro_f1"),
    ],
)
def test_a_floor_sets_the_exit_status(monkeypatch, floors, status, message):
    data = "text,intent\n" + "a a 1,a\n" * 7 + "a a 1,b\n" * 3
    options = [f"--fail-under={floor}" for floor in floors]
    result = run_cli(monkeypatch, Scripted(), "evaluate", "-", "--json", *options, input=data)
    assert result.exit_code == status
    assert message in result.stderr
    assert status == 2 or json.loads(result.stdout)["accuracy"] == 0.7
