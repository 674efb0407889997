"""What batch labelling gives a labeller that looks ahead."""

import json
import random
import tracemalloc

import pytest
from click.testing import CliRunner

from nlu_cli.main import main
from nlu_data.errors import DataError
from nlu_data.labelling import context
from nlu_data.labelling.batch import label_chunks
from nlu_data.labelling.chunks import full_chunks
from nlu_data.readers.records import Row
from nlu_data.turns import Label, Refusal
from tests.data.fakes import Echo, run_cli


class LookAheadEcho:
    """Answers with the turn, the two before it and the two after."""

    window = 3
    call_turns = 128
    problem = Echo.problem
    entity_types = Echo.entity_types

    def label_runs(self, runs, ranking_size):
        return [list(self._answer(run)) for run in runs]

    def _answer(self, run):
        assert len(run.future) < self.window
        texts = [turn.text for turn in (*run.history, *run.turns, *run.future)]
        for at in range(len(run.history), len(run.history) + len(run.turns)):
            yield Label("|".join(texts[max(at - 2, 0) : at + 3]))


@pytest.mark.parametrize("chunk_rows", [1, 7, 500])
def test_each_row_is_read_between_its_own_conversations_good_rows(chunk_rows, monkeypatch):
    monkeypatch.setattr(context, "MEMORY_BYTES", 2000)
    chance = random.Random(0)
    ids = [chance.choice([None, "long", "long", f"c{chance.randrange(40)}"]) for _ in range(800)]
    rows = [Row(n, {}, str(n), "", ids[n], problem="bad" if chance.random() < 0.1 else None) for n in range(800)]

    def around(row):
        texts = [each.text for each in rows if each.conversation_id == row.conversation_id and not each.problem]
        at = texts.index(row.text)
        return "|".join(texts[max(at - 2, 0) : at + 3]) if row.conversation_id else row.text

    cut = (rows[start : start + chunk_rows] for start in range(0, len(rows), chunk_rows))
    got = [pair for chunk in label_chunks(LookAheadEcho(), cut, look_ahead=True) for pair in chunk]
    assert got == [(row, Refusal("bad") if row.problem else Label(around(row))) for row in rows]


def test_without_look_ahead_no_later_turn_is_given_even_of_a_long_conversation():
    [answered] = label_chunks(LookAheadEcho(), [[Row(n, {}, str(n), "", "c") for n in range(130)]])
    assert answered[127][1].intent == "125|126|127"


def test_the_rows_are_spooled_to_disk():
    rows = (Row(n, {}, f"{n:5000}", "", str(n % 7)) for n in range(2000))
    tracemalloc.start()
    count = sum(map(len, label_chunks(LookAheadEcho(), ([row] for row in rows), look_ahead=True)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000 and peak < 2_000_000


def test_the_rows_before_a_failure_to_read_come_first():
    def failing():
        yield Row(1, {}, "a", "", "c")
        raise DataError("torn")

    answers = label_chunks(LookAheadEcho(), full_chunks(failing()), look_ahead=True)
    assert next(answers)[0][1] == Label("a")
    with pytest.raises(DataError, match="torn"):
        next(answers)


def test_the_command_looks_ahead_in_standard_input(monkeypatch):
    monkeypatch.setattr("nlu_server.look_ahead.LookAhead", lambda pipeline: LookAheadEcho())
    monkeypatch.setattr("nlu_data.labelling.chunks.MAX_ROWS", 1)
    result = run_cli(monkeypatch, Echo(), "label", "--look-ahead", input="conversation_id,text\n1,a\n2,x\n1,b\n")
    assert [json.loads(line)["predicted_intent"] for line in result.stdout.splitlines()] == ["a|b", "x", "a|b"]


@pytest.mark.parametrize("chunk_rows", [1, 2, 100])
def test_a_refused_turn_takes_no_later_turns_place(monkeypatch, chunk_rows):
    monkeypatch.setattr("nlu_server.look_ahead.LookAhead", lambda pipeline: LookAheadEcho())
    monkeypatch.setattr("nlu_data.labelling.chunks.MAX_ROWS", chunk_rows)
    result = run_cli(monkeypatch, Echo(), "label", "--look-ahead", input="session,text\n1,a\n1,refuse\n1,b\n1,c\n")
    rows = map(json.loads, result.stdout.splitlines())
    assert [row.get("predicted_intent") or row["error"] for row in rows] == ["a|b|c", "line 3: refused", *["a|b|c"] * 2]


def test_a_server_cannot_look_ahead():
    result = CliRunner().invoke(main, ["label", "--look-ahead", "--server", "unused"], input="text\nhi\n")
    assert result.exit_code == 2
    assert "--look-ahead goes with --model" in result.stderr
