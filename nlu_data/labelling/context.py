"""Keeps the turns before and after each row of a file, in bounded memory."""

import pickle
from collections import OrderedDict
from collections.abc import Generator, Iterable, Sequence

import orjson

from nlu_data.errors import DataError
from nlu_data.readers.records import Row
from nlu_data.spill import TemporaryDatabase
from nlu_data.turns import Turn

MEMORY_BYTES = 64 << 20
# Most files never return to a conversation once they leave it, and need only this share of the memory.
_INITIAL_SHARE = 1 / 16

# Roughly what Python spends on a turn, or on a conversation's entry, beyond its contents.
_OVERHEAD_BYTES = 250


class HistoryCache:
    """An LRU cache of each conversation's recent turns, which spills to a temporary database.

    Only the text is spilled, because embeddings are about twenty times larger and can be recomputed. The cache grows to
    the whole of `MEMORY_BYTES` only once a spilled conversation has resumed.
    """

    def __init__(self) -> None:
        self._free_bytes = int(MEMORY_BYTES * _INITIAL_SHARE)
        self._reserve_bytes = MEMORY_BYTES - self._free_bytes
        self._recent: OrderedDict[str, tuple[list[Turn], int]] = OrderedDict()
        self._disk = TemporaryDatabase("history (id TEXT PRIMARY KEY, turns BLOB)")

    def take(self, conversation_id: str) -> list[Turn]:
        """Remove and return a conversation's turns. The caller must `put` them back before it takes them again."""
        if conversation_id in self._recent:
            turns, size = self._recent.pop(conversation_id)
            self._free_bytes += size
            return turns
        found = self._disk.execute("SELECT turns FROM history WHERE id = ?", conversation_id)
        if not found:
            return []
        self._free_bytes, self._reserve_bytes = self._free_bytes + self._reserve_bytes, 0
        return [Turn(text=text, speaker=speaker) for text, speaker in orjson.loads(found[0][0])]

    def put(self, conversation_id: str, turns: list[Turn]) -> None:
        size = _OVERHEAD_BYTES + len(conversation_id)
        size += sum(_OVERHEAD_BYTES + len(turn.text) + len(turn.speaker) + len(turn.vector or b"") for turn in turns)
        self._recent[conversation_id] = turns, size
        self._free_bytes -= size
        while self._free_bytes < 0:
            oldest, (turns, size) = self._recent.popitem(last=False)
            self._free_bytes += size
            texts = orjson.dumps([(turn.text, turn.speaker) for turn in turns])
            self._disk.execute("REPLACE INTO history VALUES (?, ?)", oldest, texts)

    def close(self) -> None:
        self._disk.close()


class FollowingTurns:
    """Finds later turns for look-ahead. It stores the whole input on disk, since any conversation may resume."""

    def __init__(self) -> None:
        self._chunks = TemporaryDatabase("chunk (number INTEGER PRIMARY KEY, rows BLOB)")
        self._turns = TemporaryDatabase("turn (chunk INTEGER, id TEXT, text TEXT, speaker TEXT)")
        self._current = 0

    def replay(self, chunks: Iterable[Sequence[Row]]) -> Generator[Sequence[Row], None, None]:
        """Store all the chunks, then yield them. If reading fails, the rows read so far are yielded first."""
        failure = None
        try:
            for number, rows in enumerate(chunks):
                self._chunks.execute("INSERT INTO chunk VALUES (?, ?)", number, pickle.dumps(rows))
                turns = (row for row in rows if row.conversation_id and not row.problem)
                self._turns.execute_many(
                    "INSERT INTO turn VALUES (?, ?, ?, ?)",
                    ((number, row.conversation_id, row.text, row.speaker) for row in turns),
                )
        except DataError as error:
            failure = error
        self._turns.execute("CREATE INDEX by_conversation ON turn (id, chunk)")
        while found := self._chunks.execute("SELECT rows FROM chunk WHERE number = ?", self._current):
            yield pickle.loads(found[0][0])
            self._current += 1
        if failure:
            raise failure

    def after(self, conversation_id: str, limit: int) -> list[Turn]:
        """Return a conversation's first `limit` turns in the chunks after the one last yielded."""
        query = "SELECT text, speaker FROM turn WHERE id = ? AND chunk > ? ORDER BY chunk, rowid LIMIT ?"
        found = self._turns.execute(query, conversation_id, self._current, limit)
        return [Turn(text=text, speaker=speaker) for text, speaker in found]

    def close(self) -> None:
        self._chunks.close()
        self._turns.close()
