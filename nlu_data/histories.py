"""The last turns of every conversation met so far, in bounded memory."""

from collections import OrderedDict

import orjson

from nlu_data.scratch import Scratch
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
        return [Turn(text, speaker) for text, speaker in orjson.loads(found[0][0])]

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
