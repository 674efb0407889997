"""`--order-by`, for conversations during which the clock rolls over."""

import random
from itertools import permutations

import pytest

from nlu_data.errors import DataError
from tests.reading.test_clock_rollovers import ONLY_IN_ORDER, ROLLOVERS, typed_times
from tests.reading.test_turn_order import turns


@pytest.mark.parametrize("times", ROLLOVERS)
def test_turns_are_sorted_across_the_rollover_however_they_are_listed(save, read, times):
    rows = turns("time", *times.split("|"))
    # Listed from the restart on, the times rise as they are written, and the rows may well be in order.
    orders = [each for each in permutations(rows) if each != (*rows[2:], *rows[:2])]
    listings = [[row | {"conversation_id": number} for row in each] for number, each in enumerate(orders)]
    path = save("a.jsonl", [row for together in zip(*listings, strict=True) for row in together])
    assert read(path, "text", order_by="time") == sorted("abcd" * len(listings))


@pytest.mark.parametrize("times", ONLY_IN_ORDER)
def test_sorting_leaves_turns_that_are_in_order_as_they_are(save, read, times):
    assert read(save("a.jsonl", turns("time", *times.split("|"))), "text", order_by="time") == list("abcd")


def test_times_in_workbooks_and_parquet_are_sorted_across_midnight(tmp_path, read):
    assert [read(path, "text", order_by="time") for path in typed_times(tmp_path)] == [["a", "b"]] * 3


@pytest.mark.parametrize("minutes", [5, 13, 23, 59])
def test_shuffled_offsets_are_not_taken_for_a_clock_rollover(save, read, minutes):
    seconds = list(range(0, minutes * 60 + 59, 7))
    rows = [{"session": 1, "time": f"{each // 60:02}:{each % 60:02}", "text": str(each)} for each in seconds]
    random.Random(0).shuffle(rows)
    assert read(save("a.jsonl", rows), "text", order_by="time") == list(map(str, seconds))


def test_a_call_of_several_hours_with_two_turns_swapped_is_sorted(save, read):
    seconds = list(range(0, 9000, 5))
    rows = [{"session": 1, "time": f"{each // 60 % 60:02}:{each % 60:02}", "text": str(each)} for each in seconds]
    rows[5], rows[6] = rows[6], rows[5]
    assert read(save("a.jsonl", rows), "text", order_by="time") == list(map(str, seconds))


@pytest.mark.parametrize("times", [("22:00:00", "08:00:00"), ("11:30", "1:15"), ("10:00 PM", "7:00 AM", "9:00 PM")])
def test_an_order_that_depends_on_whether_the_clock_rolled_over_is_an_error(save, read, times):
    with pytest.raises(DataError, match=r"line 2: 'time' does not show whether.*--file-order"):
        read(save("a.jsonl", turns("time", *times)), order_by="time")


def test_times_of_day_are_sorted_together_with_their_dates(save, read):
    rows = "1,14/01/2024,09:00,c\n1,13/01/2024,15:00,b\n1,13/01/2024,14:00,a\n"
    path = save("a.csv", "session,date,time,text\n" + rows)
    assert "give --order-by 'time'" in read(path, "text")[1]
    assert read(path, "text", order_by="time") == list("abc")
