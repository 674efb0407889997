"""Times to sort by, for conversations during which the clock started again."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise, repeat
from typing import Any, NamedTuple

from nlu_data.formats.records import Row
from nlu_data.formats.source import Source
from nlu_data.order.clocks import Time, cycles, elapsed
from nlu_data.order.moments import Moment, is_time_of_day, read_moment
from nlu_data.order.names import date_column
from nlu_data.scratch import Scratch


class _Turn(NamedTuple):
    position: int
    line: int
    time: Time
    # From a column of its own, beside a time of day.
    date: Moment | None


class Timelines:
    """Collects each conversation's times on disk, since only all of them together show where its clock restarted."""

    def __init__(self, source: Source, column: str) -> None:
        self._source = source
        self._column = column
        self._disk = Scratch("times (id TEXT, position INTEGER, turn BLOB, PRIMARY KEY (id, position)) WITHOUT ROWID")

    def add(self, row: Row, value: object, moment: Moment) -> None:
        if ":" in (text := str(value).strip()):
            dates = date_column(tuple(row.fields)) if is_time_of_day(text) else None
            turn = row.line, text, tuple(moment), read_moment(row.fields[dates]) if dates else None
            self._disk.run("INSERT INTO times VALUES (?, ?, ?)", row.conversation_id, row.position, pickle.dumps(turn))

    def corrections(self) -> Iterator[tuple[Any, ...]]:
        """Yield what to add to a row's two readings, and its position. Raises `DataError` if that would be a guess."""
        for _, stored in groupby(self._stored(), key=lambda each: each[0]):
            turns = [turn for _, turn in stored]
            days: defaultdict[Moment | None, list[_Turn]] = defaultdict(list)
            for turn in turns:
                days[turn.date].append(turn)
            if len(days) == 1 or None in days:
                shifts = zip(self._shifts(turns, dated=None not in days), turns, strict=True)
                yield from ((shift, shift, turn.position) for shift, turn in shifts if shift)
                continue
            for date, day in days.items():
                for shift, turn in zip(_in_order([turn.time for turn in day], True) or repeat(0), day, strict=False):
                    yield *(reading and reading + shift for reading in date or ()), turn.position

    def close(self) -> None:
        self._disk.close()

    def _stored(self) -> Iterator[tuple[str, _Turn]]:
        for conversation, position, stored in self._disk.stream("SELECT * FROM times ORDER BY id, position"):
            line, text, moment, date = pickle.loads(stored)
            yield conversation, _Turn(position, line, Time(text, Moment(*moment)), date)

    def _shifts(self, turns: Sequence[_Turn], dated: bool) -> list[float]:
        times = [turn.time for turn in turns]
        in_order = _in_order(times, dated)
        if in_order and not any(in_order):
            return in_order
        offsets = [time.moment.since(times[0].moment) for time in times]
        before, after = max(pairwise(sorted(offsets)), key=lambda pair: pair[1] - pair[0])
        # How long the conversation took, if it began after its widest gap and the clock then started again.
        lengths = {each: each.period - (after - before) for each in frozenset.intersection(*map(cycles, times))}
        possible = [cycle for cycle, length in lengths.items() if length <= cycle.possible_pause]
        for cycle in possible:
            if lengths[cycle] <= cycle.pause:
                return [cycle.period * (offset <= before) for offset in offsets]
        if in_order:
            return in_order
        if possible:
            early, late = turns[offsets.index(before)], turns[offsets.index(after)]
            raise self._source.error(
                early.line,
                f"{self._column!r} does not show whether {early.time.text} came before {late.time.text} on line "
                f"{late.line}, or after it, once the clock had started again: write whole dates and times, "
                "as 2024-01-31T23:59:00Z, or give --file-order if the turns are in order",
            )
        # A long conversation with a few turns out of place, as opposed to a shuffled one.
        pauses = ((abs(elapsed(*pair, dated)), cycles(pair[0])) for pair in pairwise(times))
        if all(any(pause <= cycle.pause for cycle in known) or not known for pause, known in pauses):
            return _restarts(times, dated)
        return [0] * len(times)


def _in_order(times: Sequence[Time], dated: bool) -> list[float] | None:
    """The shifts for turns that are listed oldest first, or plainly newest first across a restart of the clock."""
    if all(elapsed(*pair, dated) >= 0 for pair in pairwise(times)):
        return _restarts(times, dated)
    backwards = times[::-1]
    if all(elapsed(*pair, dated) >= 0 for pair in pairwise(backwards)) and any(shifts := _restarts(backwards, dated)):
        return shifts[::-1]
    return None


def _restarts(times: Sequence[Time], dated: bool) -> list[float]:
    """How much the clock has lost by each turn. Rounding keeps equal times equal."""
    lost = (round(elapsed(then, now, dated) - now.moment.since(then.moment)) for then, now in pairwise(times))
    return list(accumulate(lost, initial=0))
