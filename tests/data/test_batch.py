import random
import tracemalloc
from collections import defaultdict

import pytest

from nlu_data.errors import DataError
from nlu_data.labelling import chunks, context
from nlu_data.labelling.batch import label_chunks
from nlu_data.labelling.chunks import full_chunks, streaming_chunks
from nlu_data.labelling.context import HistoryCache
from nlu_data.readers.records import Row
from nlu_data.turns import Refusal, Turn
from tests.data.fakes import Echo


def mixed_rows(count):
    """Short conversations, a long one, lone rows and bad rows, shuffled together."""
    chance = random.Random(0)
    for number in range(count):
        conversation_id = chance.choice([None, "long", "long", f"c{chance.randrange(40)}"])
        text = "refuse" if chance.random() < 0.1 else str(number)
        yield Row(number, {}, text, "user", conversation_id, problem="bad" if chance.random() < 0.05 else None)


def by_plain_loop(rows, window):
    said = defaultdict(list)
    for row in rows:
        if row.problem or row.text == "refuse":
            yield row, None
        else:
            texts = said[row.conversation_id or row.line]
            texts.append(row.text)
            yield row, "|".join(texts[-window:])


@pytest.mark.parametrize("memory_bytes", [0, 5000, 1 << 20])
@pytest.mark.parametrize("chunk_rows", [1, 7, 500])
@pytest.mark.parametrize("window", [1, 4])
def test_each_row_is_read_after_its_own_conversations_accepted_turns(window, chunk_rows, memory_bytes, monkeypatch):
    monkeypatch.setattr(context, "MEMORY_BYTES", memory_bytes)
    rows = list(mixed_rows(1000))
    cut = [rows[start : start + chunk_rows] for start in range(0, len(rows), chunk_rows)]
    answered = [pair for chunk in label_chunks(Echo(window), cut) for pair in chunk]
    got = [(row, None if isinstance(answer, Refusal) else answer.intent) for row, answer in answered]
    assert got == list(by_plain_loop(rows, window))


@pytest.mark.parametrize(("memory_bytes", "reencoded"), [(1 << 20, []), (0, ["a"])])
def test_a_turn_is_encoded_again_only_if_its_conversation_was_spilled(memory_bytes, reencoded, monkeypatch):
    monkeypatch.setattr(context, "MEMORY_BYTES", memory_bytes)
    labeller = Echo()
    list(label_chunks(labeller, [[Row(1, {}, "a", "", "c")], [Row(2, {}, "b", "", "c")]]))
    assert labeller.reencoded == reencoded


def test_a_labeller_that_asks_for_larger_calls_gets_them_with_texts_of_like_length():
    class Bulk(Echo):
        call_turns = 300

        def label_runs(self, runs, ranking_size):
            calls.append([len(run.turns[0].text) for run in runs])
            return super().label_runs(runs, ranking_size)

    calls = []
    list(label_chunks(Bulk(), [[Row(number, {}, "x" * (1 + number % 2)) for number in range(600)]]))
    assert sorted(calls) == [[1] * 300, [2] * 300]


def test_histories_stay_within_their_memory_and_forget_nothing(monkeypatch):
    monkeypatch.setattr(context, "MEMORY_BYTES", 200_000)
    histories = HistoryCache()
    tracemalloc.start()
    for number in range(5000):
        histories.put(str(number), [Turn(text=f"turn {number}", speaker="Zoë", vector=bytes(1000))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400_000
    assert all(histories.take(str(n))[0].text == f"turn {n}" for n in range(5000))
    assert [(turn.text, turn.speaker, turn.vector) for turn in histories.take("0")] == [("turn 0", "Zoë", None)]
    histories.close()


def test_histories_take_all_their_memory_only_once_a_conversation_has_resumed(monkeypatch):
    def kept_of_fifty(prefix):
        for number in range(50):
            histories.put(f"{prefix}{number}", [Turn(text="hi", vector=bytes(1000))])
        return sum(histories.take(f"{prefix}{number}")[0].vector is not None for number in range(50))

    monkeypatch.setattr(context, "MEMORY_BYTES", 100_000)
    histories = HistoryCache()
    assert (kept_of_fifty("a"), kept_of_fifty("b")) == (4, 50)
    histories.close()


@pytest.mark.parametrize("in_chunks", [full_chunks, streaming_chunks])
def test_chunks_are_bounded_and_the_rows_before_a_failure_come_first(in_chunks, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_ROWS", 10)
    monkeypatch.setattr(chunks, "MAX_CHARACTERS", 100)
    rows = [Row(number, {}, "x" * (50 if number < 20 else 1)) for number in range(95)]

    def failing():
        yield from rows
        raise DataError("torn")

    got = []
    with pytest.raises(DataError, match="torn"):
        for chunk in in_chunks(failing()):
            assert len(chunk) <= 10
            assert sum(len(row.text) for row in chunk) < 150
            got += chunk
    assert got == rows
