import random

import pytest

from nlu_data.errors import DataError
from nlu_data.readers.order import check

EARLIER_AND_LATER = [
    ("9", "10"),
    ("9,5", "10,25"),
    ("59:58", "1:00:02"),
    ("11:59 AM", "1:05 PM"),
    ("2024-03-01T10:30:00+02:00", "2024-03-01T09:00:00Z"),
    ("31/01/2024 23:59", "01/02/2024 00:01"),
    ("12.01.2024 23:59", "13.01.2024 00:01"),
    ("1/31/24 11:59 PM", "2/1/24 12:01 AM"),
    ("2024/01/31 23:59", "2024/02/01 00:01"),
    ("Wed, 31 Jan 2024 23:59:00 CST", "Thu, 1 Feb 2024 00:01:00 CST"),
]


def turns(column, *values):
    return [{"conversation_id": "c", column: value, "text": "abcdef"[at]} for at, value in enumerate(values)]


@pytest.mark.parametrize(("earlier", "later"), EARLIER_AND_LATER)
def test_a_turn_that_runs_backwards_is_refused_until_the_user_decides(save, read, earlier, later):
    assert read(save("a.jsonl", turns("Time", earlier, later, later)), "text") == ["a", "b", "c"]
    path = save("b.jsonl", turns("Time", later, earlier))
    assert read(path, "text")[1].startswith(
        f"line 2: 'Time' runs backwards in this conversation, from {later} on line 1"
    )
    assert read(path, "text", order_by="time") == ["b", "a"]
    assert read(path, "text", file_order=True) == ["a", "b"]


@pytest.mark.parametrize(
    "column", ["Turn #", "Turn No.", "Timestamp (UTC)", "Date/Time", "message_time", "createdAt", "msg_seq", "order"]
)
def test_a_column_of_order_is_known_as_people_name_it(save, read, column):
    assert "runs backwards" in read(save("a.jsonl", turns(column, 2, 1)), "text")[1]


@pytest.mark.parametrize("column", ["response_time", "order_number", "updated_at", "message_length"])
def test_other_numbers_may_fall(save, read, column):
    assert read(save("a.jsonl", turns(column, 2, 1)), "text") == ["a", "b"]


def test_no_turn_is_given_a_later_one_as_context(save, read):
    assert [len(text) == 1 for text in read(save("a.jsonl", turns("turn", 3, 1, 2, 4)), "text")] == [1, 0, 0, 1]


def test_a_row_with_no_number_does_not_hide_that_the_numbers_fall(save, read):
    path = save("a.csv", "session,turn,time,text\n1,5,,a\n1,,10:00,b\n1,2,,c\n")
    assert "from 5 on line 2 to 2" in read(path, "text")[2]


def test_a_date_decides_before_a_time_and_lone_rows_have_no_order(save, read):
    path = save("a.csv", "session,time,date,text\n1,23:59,2024-01-01,a\n1,00:01,2024-01-02,b\n,9:00,,c\n,8:00,,d\n")
    assert read(path, "text") == ["a", "b", "c", "d"]


def test_a_time_that_cannot_be_read_is_reported(save, read, caplog):
    assert read(save("b.jsonl", turns("order", "pizza", "pasta")), "text") == ["a", "b"] and not caplog.text
    path = save("a.jsonl", turns("time", "noon", "1"))
    assert read(path, "text") == ["a", "b"]
    assert "line 1: 'time' holds 'noon'" in caplog.text
    assert read(path, "text", order_by="time")[0].startswith("line 1: 'time' holds 'noon'")


def test_a_conversation_that_left_memory_is_not_forgotten(save, read, monkeypatch):
    monkeypatch.setattr(check, "CACHED_CONVERSATIONS", 2)
    rows = [{"session": session, "turn": turn, "text": "a"} for turn in (1, 3, 2) for session in range(7)]
    assert ["from 3" in text for text in read(save("a.jsonl", rows), "text")] == [False] * 14 + [True] * 7


def test_sorting_moves_turns_only_within_their_conversation(save, read):
    rows = [{"session": turn % 7 or None, "n": turn, "text": str(turn)} for turn in range(600)]
    random.Random(0).shuffle(rows)
    waiting = {key: sorted(row["n"] for row in rows if row["session"] == key) for key in range(1, 7)}
    expected = [str(waiting[row["session"]].pop(0) if row["session"] else row["n"]) for row in rows]
    assert read(save("a.jsonl", rows), "text", order_by="n") == expected


@pytest.mark.parametrize(("times", "order"), [((2, 2, 1, 1), "dcba"), ((2, 2, 1, 3), "cabd")])
def test_equal_times_follow_the_direction_of_their_conversation(save, read, times, order):
    assert read(save("a.jsonl", turns("t", *times)), "text", order_by="t") == list(order)


@pytest.mark.parametrize(
    ("dates", "cause"), [(("01/02/2024", "02/01/2024"), "day or the month first"), (("13/1/24", "1/13/24"), "mixes")]
)
def test_an_order_that_rests_on_a_guess_is_an_error(save, read, dates, cause):
    with pytest.raises(DataError, match=cause):
        read(save("a.jsonl", turns("t", *dates)), order_by="t")
