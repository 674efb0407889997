"""Keeps the turns that a model rejected or doubted on disk, and counts who said them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from nlu_data.active_learning.select import Candidate
from nlu_data.labelling.shards import stable_hash
from nlu_data.readers.review_sheets import earlier_turns_cell
from nlu_data.spill import TemporaryDatabase
from nlu_data.turns import plain_wording

_BATCH = 4096

_EXAMPLES = "examples (id INTEGER PRIMARY KEY, wording INTEGER, turns INTEGER, text, speaker, earlier, nearest)"
_ADD_EXAMPLE = "INSERT INTO examples VALUES (?, ?, 1, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET turns = turns + 1"
# Beside max(), SQLite takes the other columns from the row that has the maximum.
_WORDINGS = """
CREATE TABLE wordings AS
SELECT wording, conversations, example
FROM (SELECT wording, count(DISTINCT conversation) AS conversations FROM said GROUP BY wording)
JOIN (SELECT wording, id AS example, max(turns) FROM examples GROUP BY wording) USING (wording)
"""
_FIELDS = "wordings.wording, conversations, text, speaker, earlier, nearest"
_WITH_EXAMPLES = "wordings JOIN examples ON id = example"
# A wording's id is a hash, and serves as its random number in priority sampling.
_PRIORITY = "SELECT wording FROM wordings ORDER BY 1.0 * wording / conversations LIMIT ?"
_SIZES = """
SELECT topic, count(DISTINCT conversation) AS size FROM said JOIN topics USING (wording)
GROUP BY topic ORDER BY size DESC, topic
"""


class Wording(NamedTuple):
    """A text, whatever its letter case and spacing, in the context in which it was most often said."""

    id: int
    conversations: int
    text: str
    speaker: str
    earlier_turns: str
    nearest_intent: str


class DoubtedTurns:
    """Holds any number of turns. `add_all` comes first, and `set_topics` before anything about topics."""

    def __init__(self) -> None:
        self._disk = TemporaryDatabase(_EXAMPLES)
        self._disk.execute("CREATE TABLE said (wording INTEGER, conversation INTEGER)")
        self._disk.execute("CREATE TABLE topics (wording INTEGER PRIMARY KEY, topic INTEGER, typicality REAL)")

    def add_all(self, turns: Iterable[Candidate]) -> int:
        """Store the turns, and return their number. One that has no conversation counts as a conversation."""
        rows = map(_stored, turns)
        count = 0
        while batch := list(islice(rows, _BATCH)):
            count += len(batch)
            self._disk.execute_many("INSERT INTO said VALUES (?, ?)", (said for said, _ in batch))
            self._disk.execute_many(_ADD_EXAMPLE, (example for _, example in batch))
        self._disk.execute(_WORDINGS)
        self._disk.execute("CREATE INDEX by_wording ON wordings (wording)")
        return count

    def count_wordings(self) -> int:
        return int(self._disk.execute("SELECT count(*) FROM wordings")[0][0])

    def sample(self, size: int) -> list[Wording]:
        """Draw distinct wordings, each with a chance in proportion to its conversations."""
        query = f"SELECT {_FIELDS} FROM {_WITH_EXAMPLES} WHERE wordings.wording IN ({_PRIORITY}) ORDER BY 1"
        return list(map(Wording._make, self._disk.execute(query, size)))

    def batches(self) -> Iterator[list[Wording]]:
        wordings = map(Wording._make, self._disk.stream(f"SELECT {_FIELDS} FROM {_WITH_EXAMPLES}"))
        while batch := list(islice(wordings, _BATCH // 4)):
            yield batch

    def set_topics(self, rows: Iterable[tuple[int, int, float]]) -> None:
        """Store each wording's id with its topic, and how typical it is of that topic."""
        self._disk.execute_many("INSERT INTO topics VALUES (?, ?, ?)", rows)
        self._disk.execute("CREATE INDEX by_topic ON topics (topic, typicality)")

    def topic_sizes(self) -> dict[int, int]:
        """The number of conversations in each topic, largest first."""
        return dict(self._disk.execute(_SIZES))

    def most_typical(self, topic: int, count: int) -> list[Wording]:
        query = f"SELECT {_FIELDS} FROM {_WITH_EXAMPLES} JOIN topics ON topics.wording = wordings.wording"
        found = self._disk.execute(f"{query} WHERE topic = ? ORDER BY typicality DESC LIMIT ?", topic, count)
        return list(map(Wording._make, found))

    def close(self) -> None:
        self._disk.close()


def _stored(turn: Candidate) -> tuple[tuple[int, int], tuple[int | str, ...]]:
    row, pair = turn.row, turn.pair
    wording = _digest(plain := plain_wording(row.text))
    conversation = _digest(row.conversation_id) if row.conversation_id else -turn.position
    example = _digest(f"{plain}\n{plain_wording(pair.previous)}")
    nearest = turn.label.ranking[0][0] if turn.label.ranking else ""
    return (wording, conversation), (example, wording, row.text, row.speaker, earlier_turns_cell(turn.context), nearest)


def _digest(text: str) -> int:
    """A hash of 63 bits, which SQLite holds as a positive integer."""
    return stable_hash(text) >> 1
