"""The turns before and after each row of a file, in bounded memory."""

import pickle
from collections import OrderedDict
from collections.abc import Generator, Iterable, Sequence

import orjson

from nlu_data.errors import DataError
from nlu_data.readers.rows import Row
from nlu_data.spill import Scratch
from nlu_data.turns import Turn

MEMORY_BYTES = 64 << 20
# Most files are done with a conversation once they leave it, and need only this share of the memory.
_FIRST_SHARE = 1 / 16

# Roughly what Python spends on a turn, or on a conversation's entry, beyond its contents.
_OVERHEAD_BYTES = 250


class Histories:
    """Keeps recent conversations as they are, with their vectors, and moves the others' words to a temporary file.

    Vectors are left behind because they are some twenty times the size of the words, and can be made again.
    All of `memory_bytes` is used only once a conversation that was moved has resumed.
    """

    def __init__(self, memory_bytes: int = MEMORY_BYTES) -> None:
        self._room = int(memory_bytes * _FIRST_SHARE)
        self._reserve = memory_bytes - self._room
        self._recent: OrderedDict[str, tuple[list[Turn], int]] = OrderedDict()
        self._disk = Scratch("history (id TEXT PRIMARY KEY, turns BLOB)")

    def take(self, conversation_id: str) -> list[Turn]:
        """Return the turns last put, if any. The caller puts them back, with any new ones, before it takes again."""
        if conversation_id in self._recent:
            turns, size = self._recent.pop(conversation_id)
            self._room += size
            return turns
        found = self._disk.run("SELECT turns FROM history WHERE id = ?", conversation_id)
        if not found:
            return []
        self._room, self._reserve = self._room + self._reserve, 0
        return [Turn(text=text, speaker=speaker) for text, speaker in orjson.loads(found[0][0])]

    def put(self, conversation_id: str, turns: list[Turn]) -> None:
        size = _OVERHEAD_BYTES + len(conversation_id)
        size += sum(_OVERHEAD_BYTES + len(turn.text) + len(turn.speaker) + len(turn.vector or b"") for turn in turns)
        self._recent[conversation_id] = turns, size
        self._room -= size
        while self._room < 0:
            oldest, (turns, size) = self._recent.popitem(last=False)
            self._room += size
            words = orjson.dumps([(turn.text, turn.speaker) for turn in turns])
            self._disk.run("REPLACE INTO history VALUES (?, ?)", oldest, words)

    def close(self) -> None:
        self._disk.close()


class Futures:
    """Reads all the rows into a temporary file first, since a conversation may resume on the last line."""

    def __init__(self) -> None:
        self._chunks = Scratch("chunk (number INTEGER PRIMARY KEY, rows BLOB)")
        self._turns = Scratch("turn (chunk INTEGER, id TEXT, text TEXT, speaker TEXT)")
        self._current = 0

    def replay(self, chunks: Iterable[Sequence[Row]]) -> Generator[Sequence[Row], None, None]:
        """Yield the same chunks, once all have been read. If reading fails, the rows before the failure come first."""
        failure = None
        try:
            for number, rows in enumerate(chunks):
                self._chunks.run("INSERT INTO chunk VALUES (?, ?)", number, pickle.dumps(rows))
                turns = (row for row in rows if row.conversation_id and not row.problem)
                self._turns.run_each(
                    "INSERT INTO turn VALUES (?, ?, ?, ?)",
                    ((number, row.conversation_id, row.text, row.speaker) for row in turns),
                )
        except DataError as error:
            failure = error
        self._turns.run("CREATE INDEX by_conversation ON turn (id, chunk)")
        while found := self._chunks.run("SELECT rows FROM chunk WHERE number = ?", self._current):
            yield pickle.loads(found[0][0])
            self._current += 1
        if failure:
            raise failure

    def after(self, conversation_id: str, most: int) -> list[Turn]:
        """A conversation's first turns in the chunks after the one last yielded."""
        query = "SELECT text, speaker FROM turn WHERE id = ? AND chunk > ? ORDER BY chunk, rowid LIMIT ?"
        found = self._turns.run(query, conversation_id, self._current, most)
        return [Turn(text=text, speaker=speaker) for text, speaker in found]

    def close(self) -> None:
        self._chunks.close()
        self._turns.close()
