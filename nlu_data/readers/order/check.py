"""Refusing a turn whose own number or time puts it before an earlier row of its conversation."""

import logging
import pickle
from collections.abc import Iterable, Iterator
from contextlib import closing

from nlu_data.readers.order.clocks import Time, elapsed
from nlu_data.readers.order.keys import date_column, is_time_of_day, may_hold_words, order_columns, read_moment
from nlu_data.readers.records import Row
from nlu_data.readers.source import Source
from nlu_data.spill import Scratch

HELD_CONVERSATIONS = 50_000

# By column: a line, and what it holds there.
_Mark = dict[str, tuple[int, Time]]

_log = logging.getLogger(__name__)


def refuse_backward_turns(source: Source, rows: Iterable[Row]) -> Iterator[Row]:
    unread: set[str] = set()
    with closing(_Latest()) as latest:
        for row in rows:
            if (conversation := row.conversation_id) and (names := order_columns(tuple(row.fields))):
                earlier, mark = latest.get(conversation) or {}, _mark(source, row, names, unread)
                if problem := _backwards(earlier, mark):
                    row = Row(row.line, row.fields, problem=problem)
                elif mark:
                    # An empty cell leaves its column's last value standing.
                    earlier.update(mark)
                    latest.put(conversation, earlier)
            yield row


def _mark(source: Source, row: Row, names: list[str], unread: set[str]) -> _Mark:
    moments = {}
    for name in names:
        value = row.fields[name]
        if moment := read_moment(value):
            moments[name] = row.line, Time(str(value).strip(), moment)
        elif str(value or "").strip() and name not in unread and not may_hold_words(name):
            unread.add(name)
            _log.warning(
                "%s: %r holds %r, which is no number or time, so it cannot show the order of such turns",
                *(source.place(row.line), name, str(value)[:40]),
            )
    return moments


def _backwards(earlier: _Mark, mark: _Mark) -> str | None:
    dated = date_column(tuple(mark)) in earlier
    for name, (_, time) in mark.items():
        if name not in earlier:
            continue
        line, earlier_time = earlier[name]
        step = elapsed(earlier_time, time, dated)
        if step > 0:
            break
        if step < 0:
            return (
                f"{name!r} runs backwards in this conversation, from {earlier_time.text} on line {line} to "
                f"{time.text}: give --order-by {_to_sort_by(mark, name)!r} to sort the turns, "
                "or --file-order if they are in order"
            )
    return None


def _to_sort_by(mark: _Mark, name: str) -> str:
    """Dates alone would leave each day's turns unsorted, and times of day are sorted together with their dates."""
    if name != date_column(tuple(mark)):
        return name
    return next((other for other, (_, time) in mark.items() if is_time_of_day(time.text)), name)


class _Latest:
    """Each conversation's latest mark. Those that memory has no room for move to disk, and none is forgotten."""

    def __init__(self) -> None:
        self._held: dict[str, _Mark] = {}
        # Most files never return to a conversation, so few are held until one does.
        self._most = HELD_CONVERSATIONS // 16
        self._disk: Scratch | None = None

    def get(self, conversation: str) -> _Mark | None:
        mark = self._held.get(conversation)
        if mark is None and self._disk:
            for (stored,) in self._disk.run("SELECT mark FROM marks WHERE id = ?", conversation):
                mark, self._most = pickle.loads(stored), HELD_CONVERSATIONS
        return mark

    def put(self, conversation: str, mark: _Mark) -> None:
        self._held[conversation] = mark
        if len(self._held) > self._most:
            self._disk = self._disk or Scratch("marks (id TEXT PRIMARY KEY, mark BLOB) WITHOUT ROWID")
            stored = ((key, pickle.dumps(self._held[key])) for key in sorted(self._held))
            self._disk.run_each("REPLACE INTO marks VALUES (?, ?)", stored)
            self._held.clear()

    def close(self) -> None:
        if self._disk:
            self._disk.close()
