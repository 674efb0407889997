"""Conversations during which the clock rolls over."""

from datetime import datetime, time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from tests.reading.test_turn_order import turns

ROLLOVERS = [
    "23:59:40|23:59:50|00:00:05|00:00:09",
    "22:30|23:59|0:00|0:01",
    "11:58 PM|11:59 PM|12:00 AM|12:01 AM",
    "23:59:40.25Z|23:59:50.5Z|00:00:05.125Z|00:00:09Z",
    "12:59:40|12:59:50|1:00:05|1:00:09",
    "12:58|12:59|01:00|01:01",
    "59:40|59:58.5|00:02.5|00:09",
    "01:59:40|01:59:50|01:00:05|01:00:09",
    "2024-11-03 01:59:40|2024-11-03 01:59:50|2024-11-03 01:00:05|2024-11-03 01:00:09",
    "27.10.2024 02:57|27.10.2024 02:59|27.10.2024 02:00|27.10.2024 02:01",
    "3 Nov 2024 1:10 AM EDT|3 Nov 2024 1:30 AM EDT|3 Nov 2024 1:05 AM EST|3 Nov 2024 1:20 AM EST",
    "Oct 27 2024 02:30 GMT+0200|Oct 27 2024 02:40 GMT+0200|Oct 27 2024 02:05 GMT+0100|Oct 27 2024 02:35 GMT+0100",
    "1900-01-01 23:59:40|1900-01-01 23:59:50|1900-01-01 00:00:05|1900-01-01 00:00:09",
    "Fri 23:58|Fri 23:59|Sat 00:00|Sat 00:01",
    "Dec 31 23:58|Dec 31 23:59|Jan 1 00:00|Jan 1 00:01",
]
ONLY_IN_ORDER = [
    "2024-03-05 12:59:40|2024-03-05 12:59:50|2024-03-05 01:00:05|2024-03-05 01:00:09",
    "00:58:00|01:59:50|01:00:05|02:10:00",
    "00:10|30:00|59:50|00:05",
    "2024-03-05 01:00:00|2024-03-05 12:59:00|2024-03-05 13:00:00|2024-03-05 23:59:00",
    "08:00:00|22:00:00|22:00:01|22:00:02",
]


@pytest.mark.parametrize("times", ROLLOVERS + ONLY_IN_ORDER)
def test_a_clock_rollover_leaves_the_turns_in_order(save, read, times):
    assert read(save("a.jsonl", turns("time", *times.split("|"))), "text") == list("abcd")


@pytest.mark.parametrize("times", ROLLOVERS)
def test_turns_that_are_out_of_order_around_the_rollover_are_still_refused(save, read, times):
    first, second, third, fourth = times.split("|")
    assert "runs backwards" in read(save("a.jsonl", turns("time", second, first)), "text")[1]
    assert "runs backwards" in read(save("a.jsonl", turns("time", second, fourth, third)), "text")[2]


@pytest.mark.parametrize(
    "times",
    [
        "00:00:05|23:59:50",
        "15:00:00|09:00:00",
        "22:00:00|08:00:00",
        "12:59 PM|1:00 AM",
        "10:59:50|10:00:05",
        "30:00|00:05",
        "2024-03-05 23:59:50|2024-03-05 00:00:05",
        "2024-07-10 01:59:50|2024-07-10 01:00:05",
        "2024-11-03T01:59:50Z|2024-11-03T01:00:05Z",
    ],
)
def test_a_step_back_that_no_clock_explains_is_refused(save, read, times):
    assert "runs backwards" in read(save("a.jsonl", turns("time", *times.split("|"))), "text")[1]


def test_two_times_of_one_date_may_be_a_whole_day_apart(save, read):
    path = save("a.csv", "session,date,time,text\n1,2024-01-01,00:05:00,a\n1,2024-01-01,23:55:00,b\n")
    assert read(path, "text") == ["a", "b"]


def typed_times(tmp_path):
    values = [time(23, 59, 50), time(0, 0, 5)]
    pq.write_table(pa.table({"session": [1, 1], "time": values, "text": ["a", "b"]}), tmp_path / "a.parquet")
    # A sum of times that passes midnight is a day and a bit, which openpyxl gives a date.
    for name, later in {"a.xlsx": values[1], "sum.xlsx": datetime(1900, 1, 1, 0, 0, 5)}.items():
        book = Workbook()
        for row in [("session", "time", "text"), (1, values[0], "a"), (1, later, "b")]:
            book.active.append(row)
        book.save(tmp_path / name)
    return [tmp_path / name for name in ("a.parquet", "a.xlsx", "sum.xlsx")]


def test_times_in_workbooks_and_parquet_pass_midnight_too(tmp_path, read):
    assert [read(path, "text") for path in typed_times(tmp_path)] == [["a", "b"]] * 3
